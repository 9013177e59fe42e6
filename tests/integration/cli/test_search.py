"""The commands that find out what failed: filters, logs, result, tree, stats, and completions."""
import json
import os
import re
import subprocess

import pytest
from harness import BUILD, NS, ROOT, id_of, numbers, read_line, record
from test_terminal import CONTROLS, NASTY, on_terminal


def step(number, path, code=0, cause=None, **fields):
    fields.update({"cause": id_of(cause)} if cause else {})
    fields.setdefault("annotations", []).append({"key": "path", "value": f"{NS}/{path}"})
    return record(number, 100 - number, code, name=path.split("/")[-1], **fields)


def family():
    return [
        step(1, "harvest", end=0, duration=None, logs=[
            json.dumps({"rule": "a", "action": f"{NS}/ship", "activationId": id_of(2)}),
            json.dumps({"rule": "b", "error": "the action is gone"})]),
        step(2, "ship", 1, annotations=[{"key": "kind", "value": "sequence"}],
             logs=[id_of(3), id_of(9), id_of(4)]),
        step(3, "crates/weigh", 0, 2, logs=["one", "two\tcolumns"],
             annotations=[{"key": "initTime", "value": 7}]),
        step(4, "crates/invoice", 1, 2,
             response={"statusCode": 1, "result": {"error": "read ECONNRESET"}}),
        {**step(5, "crates/weigh"), "namespace": "other"},
    ]


@pytest.fixture(params=["sqlite", "cosmos", "local view"])
def store(request):
    program = request.getfixturevalue("actstore" if request.param == "sqlite" else "cosmos")
    program.put(family())
    if request.param == "local view":
        program.env["ACTSTORE_VIEW_CONNECTION"] = "view.db"
        program("persist", "--from", "changes", "--to", "view", "--until-idle")
    return program


def test_every_command_takes_the_filters(store):
    for option, expected in [(("--package", "crates"), [4, 3]), (("--cause", id_of(2)), [4, 3]),
                             (("--grep", "ECONNRESET"), [4]), (("--grep", "error"), [1])]:
        assert store.listed(*option) == store.listed("--all", *option) == expected
        assert store.count(*option) == len(expected)
        assert numbers(store.lines("export", NS, *option)) == expected
        assert numbers(store.lines("poll", NS, "--since", 0, "--exit", 0, "--json",
                                   *option)) == expected[::-1]
        assert numbers([store.json("get", NS, "--last", *option)]) == expected[:1]
        rows = store.json("stats", NS, "--json", *option)
        assert sum(row["count"] for row in rows) == len(expected)
    exported = store.lines("export", "--name", "crates/weigh", "--since", "1h")
    assert sorted(numbers(exported)) == [3, 5]
    assert [(row["name"], row["count"], row["failures"], row["coldStarts"])
            for row in store.json("stats", "--since", "10m", "--json")] == [
                (NS, 4, 2, 1), ("other", 1, 0, 0)]


def test_logs_and_results(actstore):
    actstore.put(family())
    assert actstore("logs", NS, id_of(3)).stdout == "one\ntwo\tcolumns\n"
    assert actstore("logs", NS, "--last", "--status", "success").stdout == "one\ntwo\tcolumns\n"
    assert actstore.json("result", NS) == {"error": "read ECONNRESET"}
    assert actstore.json("result", NS, id_of(3)) == {}
    assert "did you mean --name 'crates/weigh'" in actstore(
        "logs", NS, "--name", "weigh", status=1).stderr
    for arguments in [("logs", NS, id_of(3), "--last"), ("result", NS, id_of(3), "--grep", "x"),
                      ("get", NS), ("tree", NS), ("get", NS, "--last", "--wait", 1),
                      ("list", NS, "--all", "--limit", 5), ("list", NS, "--cause", ""),
                      ("list", NS, "--package", "a/b"), ("list", "*"), ("stats", "--cursor", "1")]:
        assert actstore(*arguments, status=2).stdout == ""


def test_a_get_waits_for_a_store_that_is_yet_to_be_written(actstore):
    waiting = actstore.start("get", NS, id_of(4), "--wait", 60)
    actstore.put(family())
    assert numbers([json.loads(read_line(waiting.stdout))]) == [4]
    assert "no activation" in actstore("get", NS, id_of(8), "--wait", 1, status=1).stderr


def test_a_tree_is_drawn_on_one_time_line(actstore):
    records = family()
    for each, (start, end) in zip(records, [(0, 0), (0, 2400), (100, 600), (1200, 2400)]):
        each.update(start=10**12 + start, end=end and 10**12 + end)
    actstore.put(records)
    assert re.sub(r"0{31}", "", actstore("tree", NS, id_of(4)).stdout).splitlines()[1:] == [
        "harvest (trigger)    1 success                  - █·······················",
        "├─ ship (sequence)   2 application error   2.400s ████████████████████████",
        "│  ├─ crates/weigh   3 success              500ms ·█████··················",
        "│  ├─ ?              9 not stored",
        "│  └─ crates/invoice 4 application error   1.200s ············████████████",
        "└─ rule b failed: the action is gone"]


def test_all_is_one_answer_however_many_batches_it_takes(actstore):
    actstore.put([record(number, start=10**12 + number // 3) for number in range(2500)])
    assert actstore.listed("--all") == list(reversed(range(2500)))
    assert actstore.listed("--all", "--skip", 1500) == list(reversed(range(1000)))
    assert actstore.listed("--all", "--grep", "none") == []
    table = actstore("list", NS, "--all").stdout
    assert (table.count("\n"), table.count("Datetime")) == (2501, 1)
    assert len(actstore.lines("export", "--since", 10**12 + 1, "--upto", 10**12 + 700)) == 2100


def test_an_unfinished_search_fails_and_says_how_to_go_on(actstore):
    actstore.put(family())
    actstore.env["ACTSTORE_SCAN_MAX"] = "1"
    for command in "list", "count", "stats", "logs":
        said = actstore(command, NS, "--grep", "gone", status=3).stderr
        [cursor] = re.findall(r"unfinished.* --cursor (\S+)", said)
    assert "gone" in actstore("logs", NS, "--grep", "gone", "--cursor", cursor).stdout
    assert "unfinished" in actstore("tree", NS, id_of(4), status=3).stderr
    assert actstore.listed("--all", "--grep", "gone") == [1]


def test_a_slow_search_shows_progress_on_a_terminal_only(cosmos, sim):
    cosmos.put([record(number) for number in range(150)])
    sim.control("controls/activations_query", latency_ms=110)
    arguments = "list", NS, "--grep", "none", "--since", "1m"
    assert cosmos(*arguments).stderr == ""
    assert re.search(r"examined \d+ records, back to .*\r\x1b\[K.*Datetime",
                     on_terminal(cosmos, *arguments))


@pytest.mark.parametrize("arguments", [
    f"list {NS}", f"stats {NS}", f"tree {NS} {id_of(4)}", f"poll {NS} --since 0 --exit 0"])
def test_colour_needs_a_terminal_and_no_objection(actstore, arguments):
    actstore.put(family())
    actstore.env.update(NO_COLOR="", TERM="xterm")
    coloured = on_terminal(actstore, *arguments.split())
    assert "\x1b[31m" in coloured and "\x1b" not in actstore(*arguments.split()).stdout
    for objection in {"NO_COLOR": "1"}, {"NO_COLOR": "", "TERM": "dumb"}:
        actstore.env.update(objection)
        assert on_terminal(actstore, *arguments.split()) == re.sub(r"\x1b\[\d+m", "", coloured)


@pytest.mark.parametrize("command", ["logs", "result", "tree"])
def test_no_control_gets_through(actstore, command):
    rule = json.dumps({"rule": NASTY, "error": NASTY})
    actstore.put([record(1, end=0, duration=None, logs=[rule, NASTY],
                         annotations=[{"key": "path", "value": f"a/{NASTY}"}],
                         response={"statusCode": 0, "result": {"a": NASTY}})])
    actstore.env["NO_COLOR"] = "1"
    shown = on_terminal(actstore, command, NS, "--last")
    assert "end" in shown and not set(shown) & set(CONTROLS)


BASH = """source "$0"; COMP_WORDS=(actstore "$@"); COMP_CWORD=$#
_actstore actstore "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
# zsh completes only inside its line editor, so these stand in for what offers the words.
ZSH = """compadd() { print -l -- ${@:#(-S|=|--)} }; _describe() { print -l -- ${${(P)2}%%:*} }
words=(actstore "$@"); CURRENT=$#words; _actstore() { source $1 }; _actstore $0"""


@pytest.mark.parametrize("shell, script", [("bash", BASH), ("zsh", ZSH)], ids=["bash", "zsh"])
def test_completions(shell, script):
    def offered(*words):
        return set(subprocess.check_output(
            [shell, "-c", script, ROOT / f"src/package/completion.{shell}", *words], text=True,
            env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}).replace("=", "").split())

    assert {"stats", "tree", "serve"} <= offered("")
    assert {"--grep", "--all", "--help"} <= offered("-X", "timeout", "list", NS, "--")
    assert "--all" not in offered("count", "--")
    assert "developer_error" in offered("list", "--status", "")
    assert {"view.ttl", "scan.max_ru", "cluster.id"} <= offered("list", "-X", "")
