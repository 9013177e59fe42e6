"""Files as people have them, bad records, failures and limits."""
import gzip
import json
import resource
import signal
import zlib

import pytest
from harness import (FIXTURES, NS, SANITIZED, SIM_KEY, eventually, id_of,
                     json_lines, read_line, record)

SHAPES = {
    "plain": lambda data: data,
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "gzip": gzip.compress,
    "members": lambda data: (gzip.compress(data[:99])
                             + gzip.compress(data[99:])),
}


def summary(stored, skipped=0, failed=0):
    return f"actstore: stored {stored}, skipped {skipped}, failed {failed}\n"


@pytest.mark.parametrize("shape", SHAPES)
def test_every_fixture(any_store, tmp_path, shape):
    folder = tmp_path / "in" / "hour=01"
    folder.mkdir(parents=True)
    (folder / ".unfinished").write_text("{")
    for fixture in FIXTURES.iterdir():
        data = SHAPES[shape](fixture.read_bytes())
        (folder / fixture.name).write_bytes(data)
    *refusals, last = any_store("put", "in", status=1).stderr.splitlines(True)
    assert last == summary(18, 4, 2)
    assert [line.split(" ")[1] for line in refusals] == [
        "in/hour=01/summaries.json:2:3:", "in/hour=01/summaries.json:36:3:"]
    assert all("only a summary" in line for line in refusals)
    assert len(any_store.lines("export")) == 18


def test_bad_records_are_reported_in_order_and_good_ones_stored(actstore):
    data = (json_lines([record(1), record(1, name="other")]) + b"  sense}\n"
            + json_lines([record(2, version="x"), record(3)]) + b'{"name":')
    done = actstore("put", "-", "absent.json", input=data, status=1)
    *lines, last = done.stderr.splitlines(True)
    assert [line.split(" ")[1].split(":")[:2] for line in lines] == [
        ["<stdin>", "2"], ["<stdin>", "3"], ["<stdin>", "4"],
        ["<stdin>", "6"], ["absent.json", ""]]
    assert "different" in lines[0] and "version" in lines[2]
    assert last == summary(2, failed=5)
    assert sorted(actstore.listed()) == [1, 3]


@pytest.mark.parametrize("result", [1, 2 ** 63], ids=["plain", "packed"])
def test_a_repeat_is_judged_field_by_field(any_store, result):
    first = record(1, response={"statusCode": 0, "result": result, "size": 12})
    without_size = {**first, "response": {"statusCode": 0, "result": result}}
    done = any_store.put([first, without_size, {**first, "logs": ["late"]}], status=1)
    assert done.stderr == (
        f"actstore: <stdin>:3:1: a different activation is already stored as {NS}/{id_of(1)}: "
        "field 'logs' differs\n" + summary(2, failed=1))
    assert any_store.json("get", NS, id_of(1))["response"]["size"] == 12


def test_a_saved_terminal_session_is_stored_and_its_prompts_counted(actstore):
    data = (b"[pat@host ~]$ wsk activation get --last\r\x1b[32mok:\x1b[0m got it\r"
            + json.dumps(record(1), indent=4).replace("\n", "\r").encode()
            + b"\r$ curl $DB/_find\r" + json.dumps({"docs": [record(2)]}).encode() + b"$ ")
    assert actstore("put", input=data).stderr == summary(2, skipped=4)
    assert sorted(actstore.listed()) == [1, 2]
    assert "no JSON" in actstore("put", input=actstore("list", NS).stdout.encode(), status=1).stderr


def test_utf16_is_named(actstore):
    data = json.dumps(record(1)).encode("utf-16")
    assert "UTF-16" in actstore("put", input=data, status=1).stderr


@pytest.mark.parametrize("spoil, cause", [
    (lambda data: data[:-4], "cut short"),
    (lambda data: data[:-8] + bytes(8), "damaged"),
    (lambda data: data + json_lines([record(2)]), "damaged"),
])
def test_a_spoilt_archive_is_an_error(actstore, spoil, cause):
    data = spoil(gzip.compress(json_lines([record(1)])))
    assert cause in actstore("put", input=data, status=1).stderr
    assert actstore.listed() == [1]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_slow_pipe_is_stored_and_reported_as_it_arrives(actstore, zipped):
    actstore("init")
    data = json_lines([record(1), record(1, name="other")])
    if zipped:
        deflater = zlib.compressobj(wbits=31)
        data = deflater.compress(data) + deflater.flush(zlib.Z_SYNC_FLUSH)
    put = actstore.start("put")
    put.stdin.write(data)
    assert "<stdin>:2:1: " in read_line(put.stderr)
    assert actstore.listed() == [1]
    put.send_signal(signal.SIGINT)
    assert "stopped early" in read_line(put.stderr)
    assert read_line(put.stderr) == summary(1, failed=1)
    assert put.wait() == 1


def test_the_first_record_under_a_key_wins(cosmos, sim):
    sim.control("controls/activations", throttle_rate=0.3, retry_after_ms=1)
    inner = {"statusCode": 0, "result": {"activationId": id_of(999)}}  # precedes the record's own
    records = [each for n in range(50) for each in (
        {"response": inner, **record(n, name="first", response=inner)},
        {"transid": ["t", 1], "response": record(n, name="second")})]
    assert cosmos.put(records, status=1).stderr.endswith(summary(50, 0, 50))
    assert cosmos.count("--name", "first") == 50


def test_store_levels(actstore):
    records = [record(code, code=code) for code in range(4)]
    for arguments, stored in [
            ("-X level=STORE_FAILURES", 3),
            ("-X level=STORE_FAILURES_NOT_APPLICATION_ERRORS", 2),
            ("-X level=STORE_FAILURES --extra-logging", 4),
            ("-X level.blocking=STORE_FAILURES", 4),
            ("-X level.blocking=STORE_FAILURES --blocking", 3)]:
        done = actstore.put(records, *arguments.split())
        assert done.stderr == summary(stored, 4 - stored)


def test_a_small_queue_loses_nothing(actstore):
    done = actstore.put(map(record, range(40)), "-X", "queue.max=4")
    assert done.stderr == summary(40)


def test_throttling_is_obeyed_over_few_connections(cosmos, sim):
    sim.control("controls/activations", throttle_every=3, retry_after_ms=5)
    cosmos.put(map(record, range(500)), "-X", "connections=8")
    assert sim.control("meters/activations")["early_retries"] == 0
    assert sim.control("connections")["peak"] <= 8
    assert cosmos.count() == 500


def test_a_failing_write_is_repeated_for_a_bounded_time(cosmos, sim):
    for number, retry_s, status in [(1, 60, 0), (3, 0, 1)]:
        put = cosmos.start("put", "-X", "timeout=1s", "--retry", retry_s)
        put.stdin.write(json_lines([record(number)]))
        eventually(lambda: number in cosmos.listed())
        sim.control("controls/activations", outage="503")
        put.stdin.write(json_lines([record(number + 1)]))
        put.stdin.close()
        if status == 0:
            assert "trying again" in read_line(put.stderr)
            sim.control("controls/activations", outage="none")
        assert put.wait() == status
    sim.control("controls/activations", outage="none")
    assert sorted(cosmos.listed()) == [1, 2, 3]


def assert_stops_early(program, cause, *arguments):
    done = program.put(map(record, range(500)), *arguments, status=1)
    assert done.stderr.count(cause) == 1, done.stderr
    assert "stopped early" in done.stderr and SIM_KEY not in done.stderr
    assert len(done.stderr.splitlines()) < 6


def test_a_store_without_init_stops_it(bare_cosmos):
    assert_stops_early(bare_cosmos, "actstore init")


def test_a_wrong_key_stops_it(cosmos, sim):
    sim.control("keys", slot="primary", key="b3RoZXI=")
    assert_stops_early(cosmos, "401")


def test_a_store_that_never_answers_stops_it(cosmos, sim):
    sim.control("controls/activations", outage="hang")
    assert_stops_early(cosmos, "timed out", "-X", "timeout=1s")


def test_a_second_signal_cancels_the_writes_in_flight(cosmos, sim):
    put = cosmos.start("put", "-X", "timeout=10m")
    put.stdin.write(json_lines([record(1)]))
    eventually(lambda: cosmos.listed() == [1])
    sim.control("controls/activations", outage="hang")
    # The report of the bad text shows that the record which came with it has been read.
    put.stdin.write(b"sense}\n" + json_lines([record(2)]))
    assert "<stdin>:2:1: " in read_line(put.stderr)
    put.send_signal(signal.SIGINT)
    put.send_signal(signal.SIGTERM)  # another kind, so that the two cannot merge
    assert "cancelling the writes in flight" in read_line(put.stderr)
    assert "stopped early" in read_line(put.stderr)
    assert read_line(put.stderr) == summary(1, failed=2)
    assert put.wait() == 1


def capped(*limits):
    def apply():
        for limit, most in limits:
            resource.setrlimit(limit, (most, most))
    return apply


SMALL_AND_QUICK = None if SANITIZED else capped((resource.RLIMIT_DATA, 80 << 20),
                                                (resource.RLIMIT_CPU, 20))


def test_a_full_disk_stops_it_and_keeps_what_was_stored(actstore):
    data = json_lines(record(n, logs=["x" * 9000]) for n in range(500))
    done = actstore("put", input=data, status=1,
                    preexec_fn=capped((resource.RLIMIT_FSIZE, 2 << 20)))
    assert done.stderr.count("disk is full") == 1
    stored = int(done.stderr.split("stored ")[-1].split(",")[0])
    assert 0 < stored <= actstore.count() < 500


def test_limits_hold_under_a_cap(actstore):
    deep = b'{"logs":' + b"[" * 100000 + b"]" * 100000 + b"}\n"
    huge = b'{"logs":["' + b"x" * (100 << 20) + b'"]}\n'
    many = json_lines(record(n, logs=["x" * 500000]) for n in range(150))
    done = actstore("put", input=deep + huge + many, status=1, preexec_fn=SMALL_AND_QUICK)
    assert "512" in done.stderr and "16 MiB" in done.stderr
    assert done.stderr.endswith(summary(150, failed=2))


@pytest.mark.parametrize("arguments, limit", [
    (("--skip", 100001), "100000"),
    (("--skip", 2**63 - 1), "100000"),
    (("--limit", 2**31 - 1), "limit.max"),
    (("--limit", 10001, "-X", "limit.max=10001"), "10000"),
    (("--name", "x" * 100000), "256"),
    (("-X", "cluster.id=" + "x" * 100000), "65536"),
], ids=["skip", "vast skip", "limit", "limit.max", "name", "setting"])
def test_a_list_past_a_limit_is_refused_under_a_cap(actstore, arguments, limit):
    actstore("init")
    done = actstore("list", NS, *arguments, status=2, preexec_fn=SMALL_AND_QUICK)
    assert limit in done.stderr and len(done.stderr) < 1000


def test_a_store_moves_to_cosmos_and_back_unchanged(actstore, cosmos):
    actstore("put", FIXTURES / "awkward-values.json")
    large = record(2, logs=[f"{n:01000}" for n in range(3000)])
    actstore.put([record(1), large, record(3, namespace="other")])
    original = actstore("export").stdout
    assert cosmos("put", input=original.encode()).stderr == summary(4)
    assert cosmos.json("get", NS, id_of(2))["logs"] == large["logs"]
    assert len(cosmos.lines("export", "other")) == 1
    back = ("-X", "connection=back.db")
    actstore("put", *back, input=cosmos("export").stdout.encode())

    def values(text):
        records = [json.loads(line) for line in text.split("\n")[:-1]]
        return {each["activationId"]: each for each in records}
    assert values(actstore("export", *back).stdout) == values(original)
