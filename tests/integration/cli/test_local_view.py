"""The local view as a new user meets it: beside a primary, with a read-only key."""
import http.client
import http.server
import json
import re
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from harness import (NS, Program, eventually, id_of, numbers, read_line,
                     record)
from serving import Server, scrape

FILL = ("persist", "--from", "changes", "--to", "view")


class ReadOnlyGate(http.server.ThreadingHTTPServer):
    """Stands before the simulator, and refuses writes as a read-only key would."""

    request_queue_size = 64

    def __init__(self, sim):
        super().__init__(("127.0.0.1", 0), GateHandler)
        self.behind = urlsplit(sim.endpoint).netloc
        self.address = f"127.0.0.1:{self.server_port}"
        self.refused = []
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def handle_error(self, *_):
        pass  # a process that ends drops its connections

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class GateHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        gate = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command != "GET" and "query" not in self.headers.get("Content-Type", ""):
            gate.refused.append(self.path)
            self.reply(401, [], b'{"code":"Unauthorized","message":"the key can only read"}')
            return
        with closing(http.client.HTTPConnection(gate.behind)) as sim:
            sim.request(self.command, self.path, body, dict(self.headers))
            reply = sim.getresponse()
            self.reply(reply.status, reply.getheaders(),
                       reply.read().replace(gate.behind.encode(), gate.address.encode()))

    do_POST = do_PUT = do_DELETE = do_GET

    def reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def writer(bare_cosmos):
    """Has the key that can write, and has stored records 1 and 2 in the primary alone."""
    bare_cosmos.env["ACTSTORE_VIEW_CONNECTION"] = ":memory:"
    bare_cosmos("init")
    bare_cosmos.put([record(1, age_s=20), record(2, age_s=10)])
    return bare_cosmos


@pytest.fixture
def gate(sim):
    with ReadOnlyGate(sim) as server:
        yield server


@pytest.fixture
def reader(tmp_path, sim, writer, gate):
    with closing(Program(tmp_path, sim.connection.replace(gate.behind, gate.address))) as program:
        program.env.update(ACTSTORE_VIEW_CONNECTION="view.db",
                           ACTSTORE_PERSIST_INTERVAL="100ms")
        yield program


def queries(sim):
    return sim.control("meters/activations")["range_queries"]["requests"]


def test_questions_need_no_preparation_and_write_nothing(reader, gate):
    assert reader.listed() == [2, 1]
    assert reader.count() == 2
    assert sorted(numbers(reader.lines("export"))) == [1, 2]
    assert reader.json("get", NS, id_of(1))["activationId"] == id_of(1)
    assert not gate.refused


def test_a_filled_view_answers_later_commands(reader, writer, sim, gate):
    assert reader.json(*FILL, "--until-idle")["stored"] == 2
    assert (reader.folder / "view.db").stat().st_mode & 0o777 == 0o600
    writer.put([record(3)])
    writer("delete", NS, id_of(1))
    before = queries(sim)
    assert reader.listed("--limit", 2) == [3, 2]
    assert reader.count("--since", "10m") == 2
    assert queries(sim) == before
    reader("check")
    assert not gate.refused


def test_serve_answers_pollers_from_the_file_and_replaces_it(reader, writer, sim, gate):
    poll = f"docs=true&limit=0&since={int(time.time() * 1000) - 15000}"

    def polled_for_free(expected):
        before = queries(sim)
        return server.listed(poll) == expected and queries(sim) == before

    with Server(reader) as server:
        eventually(lambda: polled_for_free([2]))
        writer.put([record(3)])
        eventually(lambda: polled_for_free([3, 2]))
        (reader.folder / "view.db").unlink()
        writer.put([record(4)])
        assert server.listed() == [4, 3, 2, 1]
        eventually(lambda: polled_for_free([4, 3, 2]))
    assert "warning" not in server.log
    assert not gate.refused


def test_poll_shows_another_programs_record(reader, writer):
    poll = reader.start("poll", NS, "--json", "--since", "1m")
    assert numbers(json.loads(read_line(poll.stdout)) for _ in range(2)) == [1, 2]
    writer.put([record(3)])
    assert numbers([json.loads(read_line(poll.stdout))]) == [3]


def test_persist_keeps_the_file_current_until_it_is_stopped(reader, writer):
    persist = reader.start(*FILL, "--metrics", "127.0.0.1:0")
    while not (port := re.search(r":(\d+)/metrics", read_line(persist.stderr))):
        pass

    def stored():
        text = scrape(int(port[1])).body.decode()
        return int(re.search(r"persist_stored_total (\d+)", text)[1])

    eventually(lambda: stored() == 2)
    writer.put([record(3)])
    eventually(lambda: stored() == 3)
    persist.terminate()
    assert json.loads(persist.communicate()[0])["stored"] == 3
    assert persist.returncode == 0


@pytest.mark.parametrize("command", [("list", NS, "--docs", "--limit", 2), ("check",),
                                     ("init",), (*FILL, "--until-idle")])
def test_a_damaged_file_fails_no_command(reader, command):
    reader(*FILL, "--until-idle")
    path = reader.folder / "view.db"
    path.write_bytes(path.read_bytes().replace(b"orchard-ci", b"orchard-cd"))
    outcome = reader(*command)
    assert "orchard-cd" not in outcome.stdout and "is rebuilt" in outcome.stderr
    assert b"orchard-cd" not in path.read_bytes()


def test_writes_ask_for_another_key(reader):
    assert "read-write key" in reader.put([record(3)], status=1).stderr
    assert "read-write key" in reader("delete", NS, id_of(1), status=1).stderr
    assert reader.listed() == [2, 1]


def test_a_store_is_no_view_and_a_view_is_no_store(reader, actstore):
    actstore.put([record(1)])
    refusal = reader("list", NS, "-X", "view.connection=store.db", status=1).stderr
    assert "a store of its own" in refusal and "view.connection" in refusal
    reader("list", NS)
    assert "a local view, not a store" in actstore(
        "list", NS, "-X", "connection=view.db", status=1).stderr
