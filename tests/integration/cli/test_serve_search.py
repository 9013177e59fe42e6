"""What `serve` adds to OpenWhisk's API. Every reply is held to docs/reference/openapi.yaml."""
import json
import re
import signal
import time
from contextlib import ExitStack, closing
from urllib.parse import parse_qsl, quote, urlsplit

import jsonschema
import pytest
import yaml
from harness import NS, ROOT, eventually, id_of, numbers, record
from serving import KEY, LIST, OTHER_KEY, OTHER_NS, Server, read_reply, refusal

SPEC = yaml.safe_load((ROOT / "docs/reference/openapi.yaml").read_text())
RESOLVER = jsonschema.RefResolver.from_schema(SPEC)
PREFIX = "/api/v1/namespaces/{namespace}/activations"


def resolved(node):
    return RESOLVER.resolve(node["$ref"])[1] if "$ref" in node else node


def validate(value, schema):
    jsonschema.Draft202012Validator(schema, resolver=RESOLVER).validate(value)


def operation_of(target):
    """OpenAPI tries a literal path before one with a variable in its place."""
    for path in sorted(SPEC["paths"], key=lambda path: path.count("{")):
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), urlsplit(target).path):
            return SPEC["paths"][path]["get"]
    raise AssertionError(f"the description lacks {target}")


def check(target, reply):
    operation = operation_of(target)
    described = {resolved(each)["name"] for each in operation.get("parameters", [])}
    assert {key for key, _ in parse_qsl(urlsplit(target).query, True)} <= described
    response = resolved(operation["responses"][str(reply.status)])
    validate(reply.body, response["content"][reply.headers["Content-Type"]]["schema"])
    assert "X-Next-Cursor" not in reply.headers or "X-Next-Cursor" in response["headers"]
    return reply


def ask(server, suffix, **options):
    return check(LIST + suffix, server.ask(LIST + suffix, **options))


def step(number, path, cause=None, kind="nodejs:20", **fields):
    annotations = [{"key": "path", "value": f"{NS}/{path}"}, {"key": "kind", "value": kind}]
    fields.update({"cause": id_of(cause)} if cause else {})
    return record(number, 10 - number, name=path.split("/")[-1], annotations=annotations, **fields)


FAMILY = [
    record(1, 9, end=0, duration=None, logs=[json.dumps({"rule": "r", "activationId": id_of(2)})]),
    step(2, "ship", kind="sequence", logs=[id_of(3), id_of(4), id_of(5)]),
    step(3, "crates/weigh", 2, logs=["50% & zoë's \"crate\""]),
    step(4, "crates/invoice", 2, response={"statusCode": 1, "result": {"error": "ECONNRESET"}}),
]


class Events:
    """A client of the stream. It checks each record against the description."""

    def __init__(self, server, query="", last_id=None, key=KEY):
        target = f"{LIST}/events?{query}"
        self.connection = server.send(target, key, headers={"Last-Event-ID": last_id or ""})
        self.reply = self.connection.getresponse()
        assert self.reply.status == 200
        content = operation_of(target)["responses"]["200"]["content"]
        self.schema = content[self.reply.headers["Content-Type"]]["x-data"]
        self.last_id = None
        assert self.next_block() is None and self.last_id

    def next_block(self):
        fields = dict(line.decode().rstrip("\n").split(": ", 1)
                      for line in iter(self.reply.readline, b"\n"))
        self.last_id = fields["id"]
        return json.loads(fields["data"]) if "data" in fields else None

    def take(self, count):
        records = []
        while len(records) < count:
            records += filter(None, [self.next_block()])
        validate(records[0], self.schema)
        return numbers(records)

    def close(self):
        self.reply.close()
        self.connection.close()


@pytest.fixture
def server(any_store):
    any_store.put(FAMILY + [{**FAMILY[3], "namespace": OTHER_NS, "activationId": id_of(5)}])
    with Server(any_store) as server:
        yield server


def test_every_described_path_answers(server):
    for path, item in SPEC["paths"].items():
        if path.startswith(PREFIX) and not path.endswith("events"):
            target = path.format(namespace="_", id=id_of(4))
            assert check(target, server.ask(target)).status == 200
            assert check(target, server.ask(target, key=None)).status == 401
            assert check(target, server.ask(target, key=KEY + "x")).status == 401
            foreign = path.format(namespace=quote(OTHER_NS), id=id_of(5))
            assert check(foreign, server.ask(foreign)).status == 403


def test_filters_and_cursors(server):
    for query, expected in [("status=failure", [4]), ("package=crates&docs=true", [4, 3]),
                            (f"cause={id_of(2)}&name=crates/weigh", [3]), ("grep=ECONNRESET", [4]),
                            ("grep=" + quote("50% & zoë's \"c"), [3]), ("grep=+%26+", [3])]:
        assert numbers(ask(server, "?" + query).body) == expected
    assert ask(server, "?package=crates&count=true").body == {"activations": 2}
    assert "X-Next-Cursor" not in ask(server, "?limit=1").headers
    cursor, pages = "", []
    while cursor is not None:
        reply = ask(server, f"?limit=3&cursor={cursor}")
        pages.append(numbers(reply.body))
        cursor = reply.headers["X-Next-Cursor"]
    assert pages == [[4, 3, 2], [1]]


def test_bad_values_are_named(actstore):
    actstore.put(FAMILY)
    with Server(actstore) as server:
        for key, value in [("status", "fine"), ("package", "a/b"), ("cause", "12"), ("cursor", "x"),
                           ("grep", "%00"), ("grep", "%ff"), ("grep", "x" * 513),
                           ("grep", "x" * 900)]:
            for path in ["", "/stats"] + ["/events"] * (key != "cursor"):
                status, text = refusal(ask(server, f"{path}?{key}={value}"))
                assert status == 400 and f"'{key}' was malformed" in text
        assert ask(server, f"/{id_of(1)}?wait=61").status == 400
        assert ask(server, "/12/tree").status == 400
        for token in "nonsense", "f2." + "1" * 2000:
            status, text = refusal(ask(server, "/events", headers={"Last-Event-ID": token}))
            assert status == 400 and text.startswith("Last-Event-ID")


def test_trees_and_statistics_stay_in_their_namespace(server):
    tree = ask(server, f"/{id_of(4)}/tree").body
    [sequence] = tree["children"]
    assert numbers([tree, sequence, *sequence["children"]]) == [1, 2, 3, 4, 5]
    assert sequence["children"][2]["missing"]
    assert ask(server, f"/{id_of(4)}/tree", key=OTHER_KEY).status == 404
    [group] = ask(server, "/stats?since=0&status=failure").body
    assert (group["name"], group["count"], group["p50"]) == ("crates/invoice", 1, 40)


def test_an_unfinished_search_does_not_look_whole(actstore):
    actstore.put(FAMILY)
    with Server(actstore, "-X", "scan.max=1") as server:
        reply = ask(server, "?grep=" + id_of(3))
        assert (reply.status, reply.body) == (206, [])
        rest = ask(server, f"?grep={id_of(3)}&cursor={reply.headers['X-Next-Cursor']}")
        assert numbers(rest.body) == [2]
        assert ask(server, "?grep=x&count=true").body["unfinished"]
        assert ask(server, "/stats").status == 206
        assert ask(server, f"/{id_of(4)}/tree").body["unfinished"]


def test_a_get_can_wait(actstore):
    actstore.put(FAMILY)
    with Server(actstore) as server:
        target = f"{LIST}/{id_of(7)}/logs?wait=60"
        with closing(server.send(target)) as waiting, \
                closing(server.send(f"{LIST}/{id_of(8)}?wait=60")) as in_vain:
            assert ask(server, f"/{id_of(7)}?wait=1").status == 404
            actstore.put([record(7, logs=["late"])])
            assert check(target, read_reply(waiting)).body == {"logs": ["late"]}
            server.process.terminate()
            assert read_reply(in_vain).status == 503


def test_events_resume_on_another_server(any_store):
    any_store.put(FAMILY)
    with Server(any_store) as server, closing(Events(server, "since=0")) as events:
        assert events.take(4) == [1, 2, 3, 4]
        any_store.put([record(6, 3600), record(7, 60), record(8, namespace=OTHER_NS)])
        first = events.take(1)
        reply = ask(server, "/events", key=OTHER_KEY, headers={"Last-Event-ID": events.last_id})
        assert "another namespace" in refusal(reply)[1]
        server.process.terminate()
        events.reply.read()  # fails unless the stream ends in good order
    any_store.put([record(9)])
    with Server(any_store) as server, closing(Events(server, last_id=events.last_id)) as events:
        assert sorted(first + events.take(2)) == [6, 7, 9]


def queries(server):
    return sum(map(int, re.findall(r"^actstore_queries_total\S* (\d+)", server.metrics(), re.M)))


def test_followers_share_their_reads(cosmos):
    with Server(cosmos) as server, ExitStack() as stack:
        def follow(*arguments):
            return stack.enter_context(closing(Events(server, *arguments)))

        plain = [follow() for _ in range(20)] + [follow("since=0") for _ in range(3)]
        failures = [follow("status=failure") for _ in range(20)]
        searches = [follow(f"grep=line{number}") for number in range(4)]
        cosmos.put([record(number, 5 - number, code=number % 2, logs=[f"line{number}"])
                    for number in range(4)])
        assert all(sorted(events.take(4)) == [0, 1, 2, 3] for events in plain)
        assert all(sorted(events.take(2)) == [1, 3] for events in failures)
        assert [events.take(1) for events in searches] == [[0], [1], [2], [3]]

        def one_read_a_round():
            before, began = queries(server), time.monotonic()
            time.sleep(1.1)
            return 0 < queries(server) - before <= time.monotonic() - began + 1

        eventually(one_read_a_round)
        cosmos.put([record(9)])
        assert all(events.take(1) == [9] for events in plain)


def test_a_slow_follower_holds_up_nobody_and_misses_nothing(actstore):
    actstore.put([record(0)])
    with Server(actstore, "--idle", "900") as server, \
            closing(Events(server)) as quick, closing(Events(server)) as slow:
        actstore.put([record(number, logs=["x" * 100000]) for number in range(1, 201)])
        assert sorted(quick.take(200)) == sorted(slow.take(200)) == list(range(1, 201))
        actstore.put([record(201)])
        assert quick.take(1) == slow.take(1) == [201]


def test_a_stream_ends_when_its_key_is_withdrawn(actstore):
    actstore.put([record(0)])
    with Server(actstore, "--idle", "5") as server, closing(Events(server)) as events:
        (actstore.folder / "keys").write_text(f"{OTHER_KEY} {OTHER_NS}\n")
        server.process.send_signal(signal.SIGHUP)
        assert b"data" not in events.reply.read()
