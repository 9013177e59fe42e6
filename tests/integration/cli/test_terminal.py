"""Other people's text must not steer a terminal, or break a row."""
import json
import os
import pty
import tty
from contextlib import suppress

import pytest
from harness import NS, id_of, json_lines, read_line, record

CONTROLS = "\0\a\b\r\x1b\x7f\x85\x9b\u200f\u2028\u202e\u2066"
NASTY = f'{CONTROLS}\n\ud800"[{{,\\end'


def on_terminal(program, *arguments, status=0):
    """What reaches a terminal that is both standard output and error."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    process = program.start(*arguments, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(65536):
            shown += chunk
    assert process.wait() == status
    return shown.decode()


@pytest.fixture
def nasty(actstore):
    stored = record(1, logs=[NASTY], annotations=[
        {"key": key, "value": NASTY} for key in (NASTY, "kind", "path")])
    odd = record(2, 5, annotations=[{"key": "kind", "value": {"a": []}},
                                    {"key": "path", "value": 10 ** 90}])
    data = json_lines([stored, odd])
    for control in CONTROLS[5:]:  # JSON allows these unescaped
        data = data.replace(b"\\u%04x" % ord(control), control.encode())
    actstore("put", input=data)
    actstore.env["NO_COLOR"] = "1"  # our own escapes would hide the others
    return actstore


@pytest.mark.parametrize("arguments", [
    f"get {NS} {id_of(1)}", f"list {NS}", f"list {NS} --docs",
    f"list {NS} --json", f"list {NS} --all --json", "export", f"poll {NS} --since 0 --exit 0",
    f"poll {NS} --since 0 --exit 0 --json"])
def test_no_control_gets_through(nasty, arguments):
    shown = on_terminal(nasty, *arguments.split())
    assert id_of(1) in shown and "end" in shown
    assert not set(shown) & set(CONTROLS)


def test_escaping_and_indenting_change_no_value(nasty):
    shown = on_terminal(nasty, "get", NS, id_of(1))
    assert '\n    "logs": [\n        "' in shown
    assert json.loads(shown) == nasty.json("get", NS, id_of(1))
    assert json.loads(shown)["logs"] == [NASTY]


def test_rows_stay_whole(nasty):
    heading, *rows = nasty("list", NS).stdout.splitlines()
    assert [row.index("success") for row in rows] == [
        heading.index("Status")] * 2


def test_file_names_and_arguments_are_escaped(actstore, tmp_path):
    name = os.fsdecode(b"a\x1b[2J\n\xff\xc2\x9b")
    (tmp_path / name).write_bytes(b"\x1b[2J\n")
    shown = actstore("put", name, status=1).stderr
    assert "a\\u001b[2J\\n\\xff\\u009b:1:1: " in shown
    shown += actstore(name, status=2).stderr
    shown += actstore("list", name, status=2).stderr
    assert not set(shown) & set(CONTROLS)


def test_progress_shows_on_a_terminal_and_makes_way(actstore):
    ours, theirs = pty.openpty()
    put = actstore.start("put", stderr=theirs)
    os.close(theirs)
    put.stdin.write(json_lines([record(1)]))
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(65536)
        assert shown.startswith(b"actstore: stored 1,") and b"\n" not in shown
        put.stdin.close()
        assert (shown + read_line(terminal).encode()).endswith(
            b"\r\x1b[Kactstore: stored 1, skipped 0, failed 0\r\n")
