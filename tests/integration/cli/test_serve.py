"""The paths, parameters, bodies and errors of OpenWhisk's activations API."""
import email.utils
import json
import re
import sqlite3
import urllib.request
from contextlib import closing

import pytest
from harness import (FIXTURES, NS, PATIENCE_S, Program, eventually, id_of, numbers, read_line,
                     record)
from serving import (KEY, LIST, OTHER_KEY, OTHER_NS, Server, read_reply,
                     refusal, scrape)

RESULT = {"big": 2**63 - 1, "text": "\u0000\u6728"}
NAME_RULE = "Parameter may be a 'simple' name or 'package-name/simple' name: "
TIME_RULE = "Parameter is not a valid value for epoch seconds: "


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Program(tmp_path_factory.mktemp("api"), "a.db")) as program:
        program.put([
            record(1, 30, logs=["one"],
                   response={"statusCode": 0, "result": RESULT}),
            record(2, 20, name="a b&c"), record(3, 10),
            record(9, namespace=OTHER_NS)])
        with Server(program) as running:
            yield running


@pytest.mark.parametrize("query, expected", [
    ("", [3, 2, 1]), ("limit=2", [3, 2]), ("limit=0&skip=1", [2, 1]),
    ("limit=%2B1&limit=x", [3]), ("%6cimit=1&&other&sort=x", [3]),
    ("name=prune", [3, 1]), ("name=/prune/", [3, 1]), ("name=", [3, 2, 1]),
    ("name=+", [3, 2, 1]), ("name=a+b%26c", [2]), ("name=a%20b%26c", [2]),
    ("since=-5", [3, 2, 1]), ("upto=-5", []), (f"since={2**63 - 1}", []),
    (f"since={2**53 - 1}", []), (f"upto={2**63 - 1}", [3, 2, 1]),
    ("skip=100000", [])])
def test_parameters(server, query, expected):
    assert server.listed(query) == expected
    if "imit" not in query:
        count = server.json(f"?count=true&limit=1&{query}")
        assert count == {"activations": len(expected)}


def test_bodies(server):
    whole = server.json(f"/{id_of(1)}")
    assert whole["response"] == {"result": RESULT, "status": "success",
                                 "success": True}
    assert server.json(f"/{id_of(1)}/") == whole
    assert server.json(f"/{id_of(1)}/result") == whole["response"]
    assert server.json(f"/{id_of(1)}/logs") == {"logs": ["one"]}
    assert server.json("/?docs=TRUE")[-1] == whole
    assert "logs" not in server.json("?docs=false")[-1]


@pytest.mark.parametrize("query, text", [
    ("limit=201", "The value '201' is not in the range of 0 to 200 for "
                  "activations."),
    ("limit=-1", "The value '-1' is not in the range of 0 to 200 for "
                 "activations."),
    ("skip=-1", "The value '-1' is not greater than or equal to 0 for "
                "activations."),
    ("skip=100001", "The value '100001' is not in the range of 0 to 100000 "
                    "for activations."),
    ("limit=x", "The value 'x' is not an integer for activations."),
    ("limit=", "The value '' is not an integer for activations."),
    ("limit=1%00", "The value '1%00' is not an integer for activations."),
    ("skip=2147483648", "The value '2147483648' is not an integer for "
                        "activations."),
    ("since=x", TIME_RULE + "x"), ("since=15m", TIME_RULE + "15m"),
    (f"upto={2**63}", TIME_RULE + str(2**63)),
    ("name=a/b/c", NAME_RULE + "a/b/c"), ("name=a%00b", NAME_RULE + "a%00b"),
    ("name=%22%5C%0A%ff%", NAME_RULE + '"\\%0A%FF%'),
    ("name=" + "a" * 257, NAME_RULE + "a" * 257),
    ("docs=maybe", "'maybe' is not a valid Boolean value")])
def test_malformed_parameters(server, query, text):
    key = query.split("=")[0]
    assert refusal(server.ask(f"{LIST}?{query}")) == (
        400, f"The query parameter '{key}' was malformed:\n{text}")


@pytest.mark.parametrize("path, status, text", [
    ("_/activations?count=true&docs=true", 400,
     "The parameter 'docs' is not permitted with 'count'."),
    ("_/activations/abc", 400, "Activation id length is 3 but must be 32."),
    (f"_/activations/{id_of(1)}%00", 400,
     "Activation id length is 33 but must be 32."),
    ("_/activations/" + "A" * 32, 400, "The activation id is not valid."),
    *((f"{ns}/activations", 400, "The namespace contains illegal characters.")
      for ns in ("a*", f"{NS}%00x", f"{NS}%2Fx", "%2e%2e", "a" * 2000)),
    ("guest/activations", 403,
     "The supplied authentication is not authorized to access 'guest'."),
    (f"guest/activations/{id_of(1)}/logs", 403,
     "The supplied authentication is not authorized to access "
     f"'guest/{id_of(1)}'."),
    (f"_/activations/{id_of(7)}", 404,
     "The requested resource does not exist."),
    *((path, 404, "The requested resource could not be found.")
      for path in ("_/actions", "_/activationsx", "_%2Factivations",
                   "_/activations//", f"_/activations/{id_of(1)}/logs/",
                   f"_/activations/{id_of(1)}/other"))])
def test_refusals(server, path, status, text):
    assert refusal(server.ask("/api/v1/namespaces/" + path)) == (status, text)


@pytest.mark.parametrize("method", ["PUT", "POST", "DELETE"])
def test_nothing_can_be_changed(server, method):
    reply = server.ask(f"{LIST}/{id_of(1)}", method=method)
    assert (refusal(reply)[0], reply.headers["Allow"]) == (405, "GET")


def test_credentials_are_required(server):
    missing = server.ask(key=None)
    assert refusal(missing) == (401, "The resource requires authentication, "
                                     "which was not supplied with the request")
    assert missing.headers["WWW-Authenticate"].startswith(
        'Basic realm="OpenWhisk secure realm"')
    mixed = KEY.split(":")[0] + ":" + OTHER_KEY.split(":")[1]
    replies = [server.ask(key=key) for key in (
        KEY[:-1], KEY + "k", KEY + "\0", mixed, "plain", ":", KEY * 9)]
    replies += [server.ask(headers={"Authorization": "Basic " + token})
                for token in ("!!!!", "==", "QQ")]
    assert set(map(refusal, replies)) == {
        (401, "The supplied authentication is invalid")}


def test_tenants_see_only_their_own(server):
    theirs = "/api/v1/namespaces/pat%40example.org_Test%20Space/activations"
    assert server.listed(key=OTHER_KEY) == [9]
    assert numbers(server.ask(theirs, OTHER_KEY).body) == [9]
    assert server.ask(theirs).status == 403
    assert server.ask(f"{theirs}/{id_of(9)}").status == 403
    assert server.ask(f"{LIST}/{id_of(9)}").status == 404
    assert server.listed(f"name={NS}/prune", OTHER_KEY) == []


def test_cors_and_health(server):
    replies = [server.ask(key=None, method="OPTIONS"),
               server.ask("/ping", None), server.ask(), server.ask(key=None)]
    assert [reply.status for reply in replies] == [200, 200, 200, 401]
    for _, headers, _ in replies:
        assert headers["Access-Control-Allow-Origin"] == "*"
        assert headers["Access-Control-Allow-Headers"] == (
            "Authorization, Origin, X-Requested-With, Content-Type, Accept, "
            "User-Agent")
        assert headers["Access-Control-Allow-Methods"] == (
            "GET, DELETE, POST, PUT, HEAD")


def test_request_ids(server):
    def id_for(given):
        return server.ask(key=None,
                          headers={"X-Request-ID": given}).body["code"]

    assert id_for("trace-1.a") == "trace-1.a"
    made = {id_for(given) for given in ("", 'a"b', "a\x1b[2J", "a" * 129)}
    assert len(made) == 4
    assert all(re.fullmatch("[0-9a-f]{32}", each) for each in made)


def test_head_leaves_the_connection_usable(server):
    with closing(server.send(method="HEAD")) as connection:
        assert int(read_reply(connection).headers["Content-Length"]) > 100
        connection.request("GET", "/ping")
        assert read_reply(connection).body == b"pong"


def test_metrics_have_their_own_address(server):
    server.listed("since=1")
    assert server.ask("/metrics").status == 404
    assert scrape(server.metrics_port, LIST).status == 404
    text = server.metrics()
    assert re.search(r"^actstore_since_age_seconds_count [1-9]", text, re.M)
    assert NS not in text


def test_a_persister_serves_metrics_too(bare_cosmos, sim):
    bare_cosmos("init", "-X", "writers=any", "-X", "view.fill=all", "-X", "clock.margin=0",
                "-X", "replica.max_lag=0")
    persister = bare_cosmos.start("persist", "--from", "changes", "--to", "view",
                                  "--metrics", 0, "-X", "persist.interval=50ms")
    assert "using Cosmos DB" in read_line(persister.stderr)
    port = int(re.search(r":(\d+)/metrics", read_line(persister.stderr))[1])
    # A record from before the first watermark may come by the backfill instead of the feed.
    eventually(lambda: "ready for polls" in bare_cosmos("list", NS, "--explain").stderr)
    plant(sim, {**record(1), "id": f"{NS}|{id_of(1)}"})
    eventually(lambda: b"actstore_persist_stored_total 1\n" in scrape(port).body)
    assert b"actstore_records_total 1\n" in scrape(port).body
    persister.terminate()
    assert persister.wait(PATIENCE_S) == 0


def test_a_damaged_record(actstore):
    actstore.put([record(1)])
    with closing(sqlite3.connect(actstore.folder / "store.db")) as database:
        database.execute("UPDATE primary_rows SET body = '['")
        database.commit()
    with Server(actstore) as server:
        assert refusal(server.ask(f"{LIST}/{id_of(1)}")) == (
            500, "Resource is corrupted and cannot be read.")


def test_a_key_that_holds_another_entity(cosmos, sim):
    plant(sim, {**record(1), "id": f"{NS}|{id_of(1)}", "entityType": "action"})
    with Server(cosmos) as server:
        assert refusal(server.ask(f"{LIST}/{id_of(1)}")) == (
            409, "Resource by this name exists but is not in this collection.")


def plant(sim, document):
    """Writes into the primary as another program would."""
    sim.control("tokens", token="planter", expires_ms=2**52)
    request = urllib.request.Request(
        sim.endpoint + "dbs/whisks/colls/activations/docs",
        json.dumps(document).encode(),
        {"Authorization": "type%3Daad%26ver%3D1.0%26sig%3Dplanter",
         "Content-Type": "application/json", "x-ms-version": "2018-12-31",
         "x-ms-date": email.utils.formatdate(usegmt=True),
         "x-ms-documentdb-partitionkey": json.dumps([document["id"]])})
    urllib.request.build_opener(
        urllib.request.ProxyHandler({})).open(request).close()


def test_the_requests_of_wsk(actstore):
    """`activation list`, `get|logs|result --last` and `poll`."""
    actstore("put", FIXTURES / "wsk-get-trigger.txt")
    with Server(actstore) as server:
        def wsk(suffix):
            return server.json(suffix, OTHER_KEY)

        last, = wsk("?limit=1&skip=0")
        assert wsk("?limit=30&name=nightly&skip=0") == [last]
        assert wsk("?docs=true&limit=30&skip=0") == [
            wsk("/" + last["activationId"])]
        assert wsk(f"/{last['activationId']}/logs") == {"logs": []}
        assert wsk(f"/{last['activationId']}/result")["success"]

        since = wsk("?docs=true&limit=1&skip=0")[0]["start"] + 1
        for arrivals in ([], [1], [], [3, 2]):
            actstore.put(record(number, 9 - number, namespace=OTHER_NS)
                         for number in arrivals)
            seen = wsk(f"?docs=true&limit=0&since={since}&skip=0")
            assert numbers(seen) == arrivals
            since = seen[0]["start"] + 1 if seen else since
