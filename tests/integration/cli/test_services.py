"""What serve and persist tell those who watch them: health checks, metrics and JSON logs."""
import json
import re
from datetime import datetime

from harness import NS, eventually, read_line, record
from serving import LIST, Server, scrape


def sample(text, series):
    return float(re.search(rf"^actstore_{re.escape(series)} (\S+)$", text, re.M)[1])


def ready(port):
    reply = scrape(port, "/ready")
    return reply.status, reply.body.decode().strip()


def test_ready_follows_the_store_while_nobody_lists(cosmos, sim):
    persist = cosmos.start("persist", "--from", "changes", "--to", "view", "--metrics", 0)
    while not (found := re.search(r":(\d+)/metrics", read_line(persist.stderr))):
        pass
    with Server(cosmos) as server:
        ports = server.port, server.metrics_port, int(found[1])
        eventually(lambda: {ready(port) for port in ports} == {(200, "ready")})
        key = sim.connection.split("AccountKey=")[1].rstrip(";")
        sim.control("keys", slot="primary", key=None)
        eventually(lambda: {ready(port) for port in ports} == {(503, "denied")})
        assert sample(server.metrics(), "ready") == 0
        assert {scrape(port, "/ping").body for port in ports} == {b"pong"}
        server.await_log("warning: not ready: ")
        sim.control("keys", slot="primary", key=key)
        eventually(lambda: {ready(port) for port in ports} == {(200, "ready")})
        assert sample(scrape(ports[2]).body.decode(), "persist_active") == 1


def test_replies_are_counted_but_health_checks_are_not(cosmos):
    cosmos.put([record(1)])
    with Server(cosmos) as server:
        server.listed()
        server.ask(LIST + "/" + "f" * 32)
        server.ask(key=None)
        server.ask("/ready", key=None)
        server.ask("/ping", key=None)
        text = server.metrics()
    counted = dict(re.findall(r'^actstore_http_requests_total\{code="(\w+)"\} ([1-9])', text, re.M))
    assert counted == {"200": "1", "401": "1", "404": "1"}
    assert sample(text, "http_request_duration_seconds_count") == 3
    assert sample(text, 'operation_failures_total{status="not_found"}') == 1
    assert sample(text, f'namespace_request_units_total{{tenant="{NS}"}}') > 0


def messages(log):
    lines = [json.loads(line) for line in log.splitlines()]
    assert all(list(line) == ["time", "level", "message"] for line in lines)
    assert all(datetime.strptime(line["time"], "%Y-%m-%dT%H:%M:%S.%fZ") for line in lines)
    return [(line["level"], line["message"]) for line in lines]


def test_every_message_can_be_json(actstore):
    (actstore.folder / "keys").write_text("")
    with Server(actstore, "--log-format", "json", "--keys", "keys") as server:
        pass
    assert ("warning", "read 0 keys from keys") in messages(server.log)
    assert ("info", "stopping after the requests in flight") in messages(server.log)

    actstore.env["ACTSTORE_LOG_FORMAT"] = "json"
    assert messages(actstore("persist", status=2).stderr) == [
        ("error", "both --from and --to are needed")]
    [(level, message), _] = messages(actstore("put", 'a"\\\n\x1b\udcffé', status=1).stderr)
    assert level == "error" and 'a"\\\\n\\u001b\\xffé' in message
    assert actstore("persist", "--log-format", "text", status=2).stderr.endswith("--help'.\n")
    assert "text or json" in actstore("status", "--log-format", "xml", status=2).stderr
