"""The memory budget, fair shares, outages, and clients that never pause."""
import re
import socket
import time
from contextlib import ExitStack, closing

import pytest
from harness import id_of, numbers, record
from serving import (KEY, LIST, OTHER_KEY, OTHER_NS, Server, basic, read_reply,
                     refusal)

DOCS = LIST + "?docs=true"
TOO_MANY = 429, "Too many concurrent requests in flight for this namespace."
UNAVAILABLE = 503, ("The server is currently unavailable (because it is "
                    "overloaded or down for maintenance).")
# The lane for large reads then has 4 MB, and nobody waits for it.
TIGHT = "--memory", 192, "--max-wait", 0


def large(number, size=900000, **fields):
    return record(number, logs=["x" * size], **fields)


def stop_reading(server, target=DOCS):
    """A client that has had the first byte of its reply, and takes no more."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", server.port))
    client.sendall(f"GET {target} HTTP/1.1\r\n"
                   f"Authorization: {basic(KEY)}\r\n\r\n".encode())
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


def test_answers_of_every_size_are_whole(any_store):
    sizes = [9000000, 3000000, 900000, 900000, 10]
    any_store.put(large(n, size, age_s=60 - n) for n, size in enumerate(sizes))
    with Server(any_store) as server:
        for limit in 1, 3, 5:
            listed = server.json(f"?docs=true&limit={limit}")
            assert [len(each["logs"][0]) for each in listed] == \
                sizes[::-1][:limit]
        for number, size in enumerate(sizes):
            assert server.json(f"/{id_of(number)}/logs")["logs"] == \
                ["x" * size]


def test_a_large_list_over_more_ranges_than_it_asks_at_once(cosmos, sim):
    for _ in range(2):
        for range_id in sim.control("contents/activations")["ranges"]:
            sim.control("split/activations", range=range_id)
    cosmos.put(large(n, 300000, start=n + 1) for n in range(40))
    with Server(cosmos) as server:
        assert server.listed("docs=true&limit=35") == list(range(39, 4, -1))


def test_a_client_that_does_not_read_holds_up_only_large_reads(actstore):
    actstore.put(large(n) for n in range(12))
    actstore.put(large(n, namespace=OTHER_NS) for n in range(12))
    with Server(actstore, *TIGHT, "--idle", 3600) as server:
        with stop_reading(server):
            own, other = server.ask(DOCS), server.ask(DOCS, OTHER_KEY)
            assert (refusal(own), refusal(other)) == (TOO_MANY, UNAVAILABLE)
            for reply in own, other:
                assert reply.headers["Retry-After"] == "1"
            for key in KEY, OTHER_KEY:
                assert len(server.listed("limit=1", key)) == 1
                assert len(server.listed("docs=true&limit=3", key)) == 3
    assert "its share of --memory" in server.log


def test_it_is_dropped_and_those_who_wait_go_on(actstore):
    actstore.put(large(n) for n in range(12))
    with Server(actstore, "--memory", 192, "--idle", 15,
                "--max-wait", 60) as server, stop_reading(server):
        assert len(server.listed("docs=true")) == 12
        server.await_log("dropped a client: it does not read")


def test_a_client_that_reads_slowly_is_kept(actstore):
    actstore.put(large(n) for n in range(12))
    with Server(actstore, "--idle", 15) as server, \
            closing(server.send(DOCS)) as connection:
        reply = connection.getresponse()
        for _ in range(25):
            assert reply.read(100000)
            time.sleep(0.1)
        assert reply.read().endswith(b"}]")


def test_a_tenant_has_a_share_of_the_reads_in_flight(cosmos, sim):
    cosmos.put([record(1), record(2, namespace=OTHER_NS)])
    sim.control("controls/activations", latency_ms=1000)
    with Server(cosmos, *TIGHT) as server, ExitStack() as stack:
        greedy = [stack.enter_context(closing(server.send(
            f"{LIST}/{id_of(1)}"))) for _ in range(30)]
        assert numbers([server.json(f"/{id_of(2)}", OTHER_KEY)]) == [2]
        assert {read_reply(each).status for each in greedy} == {200, 429}


@pytest.mark.parametrize("outage", ["503", "429"])
def test_a_failing_store_is_a_503_and_its_cause_is_logged_once(
        cosmos, sim, outage):
    sim.control("controls/activations", outage=outage)
    with Server(cosmos, "-X", "timeout=300ms") as server:
        for connection in [server.send(f"{LIST}/{id_of(1)}") for _ in range(5)]:
            with closing(connection):
                reply = read_reply(connection)
                assert refusal(reply) == UNAVAILABLE
                assert reply.headers["Retry-After"] == "1"
    lines = re.findall(r"request \w+ failed.*", server.log)
    assert 1 <= len(lines) <= 2 and all(outage in line for line in lines)


def test_the_wait_that_the_store_asks_for_is_passed_on(cosmos, sim):
    with Server(cosmos, "-X", "timeout=2s") as server:
        assert server.ask(f"{LIST}/{id_of(1)}").status == 404
        sim.control("controls/activations", outage="429", retry_after_ms=6500)
        assert server.ask(f"{LIST}/{id_of(1)}").headers["Retry-After"] == "7"


@pytest.mark.parametrize("settings, status", [
    ((), 503), (("-X", "outage=wait"), 200)])
def test_reads_wait_out_an_outage_only_if_told_to(
        cosmos, sim, settings, status):
    cosmos.put([record(1)])
    with Server(cosmos, "-X", "timeout=1h", *settings) as server:
        assert server.ask(f"{LIST}/{id_of(1)}").status == 200
        sim.control("controls/activations", outage="503")
        with closing(server.send(f"{LIST}/{id_of(1)}")) as connection:
            server.await_log("is down.*503")
            if status == 200:
                sim.control("controls/activations", outage="none")
            assert read_reply(connection).status == status


def test_a_failed_poll_is_held_back(actstore):
    poll = "?docs=true&limit=0&since=1&skip=0"
    with Server(actstore) as server:
        for status, target, key in [
                (401, LIST + poll, KEY + "x"),
                (403, LIST.replace("_", "other") + poll, KEY),
                (400, LIST + poll + "&name=%00", KEY)]:
            began = time.monotonic()
            assert server.ask(target, key).status == status
            assert time.monotonic() - began > 0.8
        server.send(LIST + poll, None).close()
        assert server.json(poll) == []
