"""Following a namespace."""
import json
import signal

from harness import NS, PATIENCE_S, id_of, numbers, read_line, record

ONE_ROUND = ("poll", NS, "--json", "--exit", 0)


def next_number(poll):
    return numbers([json.loads(read_line(poll.stdout))])[0]


def test_history_then_late_arrivals_across_an_outage(cosmos, sim):
    cosmos.put([record(1, 180), record(2, 120)])
    poll = cosmos.start("poll", NS, "--json", "--since", "5m", "-Xtimeout=1s")
    assert [next_number(poll), next_number(poll)] == [1, 2]
    containers = ("controls/activations", "controls/activations_query")
    for container in containers:
        sim.control(container, outage="503")
    while "trying again" not in (line := read_line(poll.stderr)):
        assert line
    for container in containers:
        sim.control(container, outage="none")
    cosmos.put([record(3, 600)])
    assert next_number(poll) == 3
    poll.send_signal(signal.SIGTERM)
    assert poll.communicate(timeout=PATIENCE_S)[0] == b""
    assert poll.returncode == 0


def test_a_record_too_large_for_one_document_comes_whole(cosmos):
    logs = [f"{n:01000}" for n in range(3000)]
    cosmos.put([record(1, 5, logs=logs)])
    assert [each["logs"] for each in cosmos.lines(*ONE_ROUND, "--since", "1m")] == [logs]


def test_resuming_misses_nothing_and_repeats_nothing(actstore):
    resume = (*ONE_ROUND, "--resume", "place")
    first = actstore(*resume)
    assert first.stdout == "" and "created the SQLite file" in first.stderr
    actstore.put(record(n, 300 - n) for n in range(250))
    with open("/dev/full", "wb") as full:
        actstore(*resume, stdout=full, status=1)
    assert numbers(actstore.lines(*resume)) == list(range(250))
    assert actstore.lines(*resume) == []
    assert "place: " in actstore(*resume, "--name", "other", status=1).stderr


def test_another_file_is_not_overwritten(actstore, tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("mine\n")
    (tmp_path / "link").symlink_to(notes)
    for name in ("notes", "link", "no/folder"):
        assert name in actstore(*ONE_ROUND, "--resume", name, status=1).stderr
    assert notes.read_text() == "mine\n"


def test_text_and_filters(actstore):
    actstore.put([record(1, start=1700000000000, code=1, logs=["a\tb", "é😀"]),
                  record(2), record(3, code=1, name="other")])
    done = actstore("poll", NS, "--since", 0, "--name", "prune",
                    "--status", "failure", "--exit", 0)
    assert done.stdout == (f"Activation: 'prune' ({id_of(1)}) 2023-11-14 "
                           "22:13:20 application error\n    a\tb\n    é😀\n")


def test_it_ends_when_its_reader_does(actstore):
    actstore.put([record(1)])
    poll = actstore.start("poll", NS, "--json", "--since", "1m")
    assert next_number(poll) == 1
    poll.stdout.close()
    assert poll.wait(PATIENCE_S) == 0
    assert poll.stderr.read() == b""
