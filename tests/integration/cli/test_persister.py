"""The persist command around the library's persister: signals, counts and logs."""
import json
import os
import re
import select
import signal

from harness import NS, PATIENCE_S, eventually, read_line, record

FILL_VIEW = ("persist", "--from", "changes", "--to", "view")


def test_it_vouches_for_the_view_until_a_signal_drains_it(bare_cosmos):
    bare_cosmos("init", "-X", "writers=any", "-X", "view.fill=all", "-X", "clock.margin=0",
                "-X", "replica.max_lag=0")
    persister = bare_cosmos.start(*FILL_VIEW, "-X", "persist.interval=1s")
    poll_shaped = ("list", NS, "--since", "1m", "--explain")
    eventually(lambda: "ready for polls" in bare_cosmos(*poll_shaped).stderr)
    persister.send_signal(signal.SIGTERM)
    counts, log = persister.communicate(timeout=PATIENCE_S)
    assert persister.returncode == 0
    assert json.loads(counts)["set_aside"] == 0
    assert b"then stopping" in log
    assert all(re.match(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ", line) for line in log.splitlines())


def test_a_second_signal_cancels_it(cosmos, sim):
    persister = cosmos.start(*FILL_VIEW, "-X", "timeout=10m")
    assert "using Cosmos DB" in read_line(persister.stderr)
    assert "following the change feed" in read_line(persister.stderr)
    sim.control("controls/activations_query", outage="hang")
    persister.send_signal(signal.SIGINT)
    persister.send_signal(signal.SIGTERM)  # another kind, so that the two cannot merge
    counts, log = persister.communicate(timeout=PATIENCE_S)
    assert (persister.returncode, counts) == (1, b"")
    assert b"cancelled" in log


def test_put_reads_an_archive(actstore):
    actstore.put([record(1, 2), record(2, 1)])
    counts = actstore.json("persist", "--from", "changes", "--to", "archive:kept", "--until-idle")
    assert counts["stored"] == 2
    actstore("put", "kept", "-X", "connection=restored.db")
    assert actstore.listed("-X", "connection=restored.db") == [2, 1]


def test_a_log_that_nobody_reads_does_not_hold_up_a_stop(actstore):
    actstore.put([record(1)])
    log, into_log = os.pipe()
    persister = actstore.start(*FILL_VIEW, stderr=into_log)
    with open(log, "rb", buffering=0) as lines, open(into_log, "wb", buffering=0) as filler:
        while "following the change feed" not in read_line(lines):
            pass
        while select.select([], [filler], [], 0)[1]:
            filler.write(b"x" * select.PIPE_BUF)
        persister.send_signal(signal.SIGINT)
        persister.send_signal(signal.SIGTERM)
        assert persister.wait(5) == 1


def test_records_that_expire_unarchived_fail_until_idle(actstore):
    def at(days):
        return "-X", f"clock.now={1700000000000 + days * 86400000}"

    archive = ("persist", "--from", "changes", "--to", "archive:kept", "--until-idle")
    actstore.put([record(1)], *at(0))
    actstore(*archive, *at(0))
    actstore.put([record(2), record(3)], *at(1))
    failed = actstore(*archive, *at(9), status=1)
    assert json.loads(failed.stdout)["lost"] == 2
    assert "up to 2 records" in failed.stderr
    assert actstore.json(*archive, *at(9))["lost"] == 0
