"""get, delete, list, count and check."""
import json
import re
import sqlite3
import time
from contextlib import closing

from harness import FIXTURES, NS, id_of, numbers, record

HOUR_S = 3600


def annotations(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def test_get_and_delete(any_store):
    response = {"statusCode": 1, "result": {"n": 2 ** 63 - 1}}
    stored = record(1, logs=["snip"], response=response)
    any_store.put([stored])
    key = (NS, id_of(1))
    assert any_store.json("get", *key)["start"] == stored["start"]
    assert any_store.json("get", *key, "--logs") == {"logs": ["snip"]}
    assert any_store.json("get", *key, "--result") == {
        "status": "application error", "success": False,
        "result": response["result"]}
    any_store("delete", *key)
    assert any_store("get", *key, status=1).stdout == ""
    any_store("delete", *key, status=1)
    assert "deleted" in any_store.put([stored], status=1).stderr
    assert (any_store.listed(), any_store.count()) == ([], 0)


def test_the_table(actstore):
    cold = annotations(kind="go:1.22", initTime=3, path=f"{NS}/trees/prune")
    actstore.put([
        record(1, start=1700000000000, end=0, name="frost"),
        record(2, start=1700000001000, end=1700000002500, annotations=cold),
        record(3, start=1700000002000, code=2,
               annotations=annotations(kind="python:3")),
    ])
    assert actstore("list", NS).stdout.splitlines() == [
        f"Datetime            {'Activation ID':32} "
        "Kind     Start Duration Status          Entity",
        f"2023-11-14 22:13:22 {id_of(3)} "
        "python:3 warm  40ms     developer error orchard/prune:0.0.1",
        f"2023-11-14 22:13:21 {id_of(2)} "
        "go:1.22  cold  1.500s   success         orchard/trees/prune:0.0.1",
        f"2023-11-14 22:13:20 {id_of(1)} "
        "-        -     -        success         orchard/frost:0.0.1"]
    assert numbers(actstore.lines("list", NS, "--docs")) == [3, 2, 1]


def test_the_cells_of_the_table_can_be_given_back(actstore):
    actstore.env["TZ"] = "CET-1CEST,M3.5.0,M10.5.0/3"
    actstore.put([
        record(1, start=1700000000999, code=1),
        record(2, start=1700000001000, code=2, annotations=annotations(path="other/trees/prune")),
        record(3, start=1690000000500, code=3, annotations=annotations(path=f"{NS}/{NS}/prune")),
        record(4, start=1698539400000, name="frost"),  # in the hour that the clock showed twice
    ])
    rows = actstore("list", NS).stdout.splitlines()[1:]
    assert len(rows) == 4
    for row in rows:
        shown, number, status, entity = re.fullmatch(
            r"(.{19}) (\w+) +- +- +40ms +(.*?) +(\S+)", row).groups()
        for arguments in [("--since", shown, "--upto", shown), ("--status", status),
                          ("--name", entity)]:
            assert actstore.listed(*arguments) == [int(number, 16)], arguments
    assert actstore.listed("--name", f"{NS}/trees/prune") == [2]
    for never_shown in ["2023-03-26 02:30:00", "2023-02-30 12:00:00"]:
        assert "no time" in actstore("list", NS, "--since", never_shown, status=2).stderr


def test_an_age_may_have_several_units(actstore):
    actstore.put([record(1, 2.4 * HOUR_S), record(2, 2.6 * HOUR_S)])
    assert actstore.listed("--since", "2h30m") == [1]
    assert actstore.listed("--upto", "0d2h29m59s999ms") == [2]


def test_a_name_without_its_package_gets_a_hint(actstore):
    actstore.put([record(1, 9, name="charge", annotations=annotations(path=f"{NS}/shop/charge")),
                  record(2, 5), record(3)])
    for command, name, more, hint in [
            ("list", "charge", (), "shop/charge"), ("count", "charge", (), "shop/charge"),
            ("list", f"{NS}/prune", (), "prune"),
            ("list", "charge", ("-X", "limit.max=2"), "PACKAGE/charge"),
            ("list", "absent", (), None), ("list", "shop/charge", (), None)]:
        stderr = actstore(command, NS, "--name", name, *more).stderr
        assert re.findall(r"did you mean --name '(.*)'", stderr) == ([hint] if hint else [])


def test_the_status_code_that_wsk_prints_is_not_believed(actstore):
    actstore("put", FIXTURES / "wsk-get.txt")
    assert actstore.json("list", NS, "--json")[0]["statusCode"] == 3


def test_a_poll_shaped_list_leaves_the_primary_alone(any_store):
    any_store.put([record(1, 10), record(2, 2 * HOUR_S)])
    poll = ("list", NS, "--json", "--limit", 0, "--explain", "--since")
    recent = any_store(*poll, "1m")
    assert numbers(json.loads(recent.stdout)) == [1]
    assert "answered by the view (" in recent.stderr
    assert "queries: view 1, primary 0;" in recent.stderr
    older = any_store(*poll, "3h")
    assert numbers(json.loads(older.stdout)) == [1, 2]
    assert "answered by the view and the primary" in older.stderr


def test_a_backfilled_record_does_not_hide_an_older_write(actstore):
    then_ms = int((time.time() - 2 * HOUR_S) * 1000)
    actstore.put([record(1, 2 * HOUR_S)], "-X", f"clock.now={then_ms}")
    actstore.put([record(2, 3 * HOUR_S)])
    assert actstore.listed("--limit", 1) == [1]
    assert actstore.listed("--limit", 2) == [1, 2]
    assert actstore.json("count", NS, "--json") == {"activations": 2}


def test_limits_and_pages(any_store):
    any_store.put(record(n, 300 - n) for n in range(250))
    first = any_store("list", NS)
    assert len(first.stdout.splitlines()) == 1 + 30
    assert "more records" in first.stderr
    assert len(any_store.listed("--limit", 0)) == 200
    assert len(any_store.listed("--limit", 0, "-X", "limit.max=50")) == 50
    assert any_store.listed("--skip", 248) == [1, 0]
    assert any_store.count("--skip", 10) == 240

    seen, cursor = [], [""]
    while cursor:
        page = any_store("list", NS, "--json", "--limit", 100,
                         "--cursor", cursor[0])
        seen += numbers(json.loads(page.stdout))
        cursor = re.findall(r"--cursor (\S+)", page.stderr)
        any_store.put([record(1000 + len(seen))])
    assert seen == list(range(249, -1, -1))


def test_filters(any_store):
    bound = annotations(path="whisk.system/p1/a", binding=f"{NS}/p2")
    any_store.put([
        record(1, start=1700000000000, name="a", code=3, annotations=bound),
        *(record(n) for n in range(2, 40))])
    for arguments, expected in [
            ("--status failure --limit 1", [1]),
            ("--name p1/a", [1]), ("--name p2/a", []), ("--name a", []),
            ("--since 1700000000000 --upto 2023-11-14T22:13:20Z", [1]),
            ("--upto 0", []), ("--since 0 --status 3", [1])]:
        assert any_store.listed(*arguments.split()) == expected, arguments


def test_check_finds_and_repairs(actstore, tmp_path):
    actstore.put([record(1), record(2)])
    assert "0 missing" in actstore("check").stdout
    with closing(sqlite3.connect(tmp_path / "store.db")) as file, file:
        file.execute("DELETE FROM view_rows WHERE id = ?", [id_of(1)])
    assert f"missing: {NS} {id_of(1)}" in actstore("check", status=1).stdout
    assert "1 repaired" in actstore("check", "--repair").stdout
    assert actstore.json("check", "--json")["missing"] == 0


def test_an_untrusted_view_is_explained(bare_cosmos):
    assert "writers" in bare_cosmos("init", status=2).stderr
    bare_cosmos("init", "-X", "writers=any")
    assert "Nothing was compared" in bare_cosmos("check", status=1).stdout
    explanation = bare_cosmos("list", NS, "--explain").stderr
    assert "answered by the primary (no_watermark)" in explanation


def test_the_default_namespace_of_wsk_is_explained(actstore):
    actstore.put([record(1)])
    done = actstore("count", "_")
    assert done.stdout == "0\n" and "unlike in wsk" in done.stderr
