"""Arguments, settings, exit statuses and failing output."""
import os
import re
import subprocess

import pytest
from harness import BUILD, NS, ROOT, SIM_KEY, id_of, read_line, record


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
    ("list a --since 1700000000", "give 1700000000000"),
    ("count a --upto 300", "as in 300s or 300m"),
    ("poll a --since 1700000000000000", "13 digits"),
    ("list a --since 2h30", "since '2h30'"),
    ("list a --since 30m2h", "since '30m2h'"),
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
    manual = (ROOT / "docs/reference/actstore.1").read_text().replace("\\-", "-")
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


@pytest.mark.parametrize("variable, meant", [
    ("VIEW_MAXLAG", "VIEW_MAX_LAG"), ("CONECTION", "CONNECTION"), ("MAX_LAG", "VIEW_MAX_LAG"),
    ("CONNECTION_STRING", "CONNECTION"), ("SERVICE_HOST", None), ("", None)])
def test_a_mistyped_variable_is_pointed_out(actstore, variable, meant):
    actstore.env[f"ACTSTORE_{variable}"] = SIM_KEY
    warning = (f"actstore: warning: ACTSTORE_{variable} is no setting and is ignored; "
               f"did you mean ACTSTORE_{meant}?\n")
    assert actstore("init").stderr == (warning if meant else "")


def test_a_connection_string_may_name_the_database(bare_cosmos, sim):
    init = ("init", "-X", "writers=actstore")
    bare_cosmos.env["ACTSTORE_CONNECTION"] = f"{sim.connection}Database=grove;"
    bare_cosmos(*init)
    bare_cosmos.put([record(1)])
    assert bare_cosmos.count("-X", "database=grove") == 1
    assert "differ" in bare_cosmos("count", NS, "-X", "database=whisks", status=2).stderr
    bare_cosmos.env["ACTSTORE_CONNECTION"] = f"{sim.connection}Colour=red"
    done = bare_cosmos("count", NS, "-X", "database=grove")
    assert done.stdout == "1\n" and "part 3 of the connection string is ignored" in done.stderr
    bare_cosmos.env["ACTSTORE_CONNECTION"] = (
        f"AccountEndpoint={sim.endpoint};Database=grove AccountKey={SIM_KEY}")
    assert SIM_KEY not in bare_cosmos(*init, status=2).stderr


SERVICES = ["serve --listen 0 --keys /dev/null", "persist --from changes --to view"]


def log_of_start(program, service, *arguments):
    process = program.start(*service.split(), *arguments)
    log = ""
    while " using " not in log:
        line = read_line(process.stderr)
        assert line, log
        log += line
    process.kill()
    return log


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_creates_a_file_only_if_it_is_named(actstore, tmp_path, service):
    del actstore.env["ACTSTORE_CONNECTION"]
    assert "ACTSTORE_CONNECTION is not set" in actstore(*service.split(), status=1).stderr
    assert not any(tmp_path.iterdir())
    named = log_of_start(actstore, service, "-X", "connection=named.db")
    assert named.endswith(f" using the SQLite file {tmp_path / 'named.db'}\n")
    actstore("init")
    assert f"{tmp_path / 'actstore.db'}\n" in log_of_start(actstore, service)


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_names_its_account_without_the_key(cosmos, sim, service):
    log = log_of_start(cosmos, service)
    assert f'using Cosmos DB at {sim.endpoint.rstrip("/")}, database "whisks"' in log
    assert SIM_KEY not in log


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
    assert "stored 89," in output
    assert re.search(r"└─ crates/invoice \w+ application error", output)
    assert re.findall(r"answered by ([a-z ]+) \(", output) == [
        "the view", "the view and the primary"]
    assert not any(actstore.folder.iterdir())
