"""Arguments, settings, exit statuses and failing output."""
import os
import re
import subprocess

import pytest
from harness import BUILD, NS, ROOT, SIM_KEY, id_of, record


@pytest.mark.parametrize("arguments, cause", [
    ("", "a command is needed"),
    ("lost", "unknown command 'lost'"),
    ("list", "too few"),
    ("list a b", "too many"),
    ("list a --colour", "--colour"),
    ("list a -q", "-q"),
    ("list a --limit", "--limit needs a value"),
    ("list a --json=no", "--json takes no value"),
    ("list a --limit -1", "limit '-1'"),
    ("list a --limit 201", "0 to 200"),
    ("list a --skip 100001", "cursor"),
    ("list a --since 2023-11-14", "since '2023-11-14'"),
    ("list a --name guest/p/a", "without the namespace"),
    ("list a --status fine", "status 'fine'"),
    ("list a --cursor 7", "cursor '7'"),
    ("list a/b", "namespace"),
    ("export a/b", "namespace"),
    ("get a 123", "activation id"),
    (f"get a {id_of(1)} --logs --result", "not both"),
    ("poll a --exit soon", "--exit"),
    ("persist --from changes", "--to"),
    ("persist --from nowhere --to view", "changes"),
    ("-X view.ttl=soon init", "view.ttl"),
    ("init -X colour=red", "colour"),
    ("init -X view.ttl", "KEY=VALUE"),
])
def test_wrong_usage(actstore, arguments, cause):
    done = actstore("-X", "connection=:memory:", *arguments.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == ""


def test_help_and_man_page_cover_every_command_and_option(actstore):
    manual = (ROOT / "docs" / "actstore.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  ([a-z]+) ", actstore("--help").stdout, re.M)
    assert {"init", "put", "get", "delete", "list", "count"} < set(commands)
    for command in commands:
        text = actstore(command, "--help").stdout
        assert text.startswith(f"Usage: actstore {command} ")
        for word in [command, *re.findall(r"^  (--[a-z-]+)", text, re.M)]:
            assert word in manual, word


def test_version_and_settings(actstore):
    assert re.fullmatch(r"actstore [\d.]+\n", actstore("--version").stdout)
    assert "view.ttl = 1h\n" in actstore("--settings").stdout


def test_settings_go_anywhere_and_override_the_environment(actstore):
    actstore.env.update(ACTSTORE_VIEW_TTL="2h", ACTSTORE_PRIMARY_TTL="3d")
    settings = actstore.json("-Xview.ttl=3h", "init", "-X", "view.fill=all")
    assert (settings["view.ttl"], settings["primary.ttl"],
            settings["view.fill"]) == ("3h", "3d", "all")
    actstore.env["ACTSTORE_VIEW_TTL"] = "soon"
    assert "ACTSTORE_VIEW_TTL" in actstore("init", status=2).stderr


def test_a_misplaced_key_is_not_repeated(actstore):
    secret = f"AccountKey={SIM_KEY}"
    for arguments in ([secret], ["init", f"--connection={secret}"],
                      ["init", "-X", secret], ["init", "-X", SIM_KEY]):
        assert SIM_KEY not in actstore(*arguments, status=2).stderr


@pytest.mark.parametrize("arguments", [
    "list a", "count a", "export", "check", f"get a {id_of(1)}",
    f"delete a {id_of(1)}"])
def test_a_missing_file_is_not_an_empty_store(actstore, tmp_path, arguments):
    done = actstore(*arguments.split(), status=1)
    assert '"store.db": does not exist' in done.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [
    "--help", f"list {NS}", "export", f"poll {NS} --since 1h"])
def test_output_that_fails(actstore, arguments):
    actstore.put([record(1)])
    with open("/dev/full", "wb") as full:
        done = actstore(*arguments.split(), stdout=full, status=1)
    assert "No space left" in done.stderr
    reader, writer = os.pipe()
    os.close(reader)
    assert actstore(*arguments.split(), stdout=writer).stderr == ""
    os.close(writer)


def test_closed_standard_output_is_an_error(actstore):
    actstore.put([record(1)])
    done = actstore("export", preexec_fn=lambda: os.close(1), status=1)
    assert "cannot write" in done.stderr
    assert actstore.listed() == [1]


def test_quickstart_shows_both_answers_and_ignores_settings(actstore):
    output = subprocess.check_output(
        [ROOT / "examples" / "quickstart.sh", BUILD / "actstore"], text=True,
        cwd=actstore.folder,
        env={**actstore.env, "ACTSTORE_LEVEL": "STORE_FAILURES"})
    assert "stored 5," in output
    assert re.findall(r"answered by ([a-z ]+) \(", output) == [
        "the view", "the view and the primary"]
    assert not any(actstore.folder.iterdir())
