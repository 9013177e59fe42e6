"""Microsoft's Java, Python and Rust SDKs on our simulator, and on actstore's containers.

Each SDK runs in a small program that reads orders and writes answers, one JSON object a line. An
order has a `verb` and a `container`:

    define          document, a container's definition
    create, upsert  key, id, document
    read, delete    key, id
    query           sql, parameters, page, and key unless it is for every range
    changes         page; reads the change feed from its beginning until it has caught up

An answer has a `value`, or the `status` and `message` of a refusal. tests/peers.sh runs these.
"""

import base64
import itertools
import json
import os
import re
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import pytest

from recorder import Recorder
from rig import SIM_KEY, Rig, record

HERE = Path(__file__).parent
PEERS = Path(os.environ["PEERS_DIR"])
COMMANDS = {
    "java": ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
             "-cp", f"{PEERS}/java/*:{PEERS}/classes", "Sdk"],
    "python": [sys.executable, HERE / "python_sdk.py"],
    "rust": [PEERS / "rust" / "debug" / "sdk"],
}
PRIMARY, VIEW = "activations", "activations_query"
NEWEST_IN_PRIMARY = "SELECT TOP 25 * FROM c WHERE c.namespace = @ns ORDER BY c.start DESC"
NEWEST_IN_VIEW = "SELECT TOP 25 * FROM c WHERE c._pk = @ns ORDER BY c._k DESC"

serials = itertools.count()


class Refused(Exception):
    pass


class SdkRig(Rig):
    """One SDK and the program share a store, and all their requests are recorded."""

    def __init__(self, folder, name):
        super().__init__(folder, ranges=4)
        self.name = name
        self.recorder = Recorder(self.endpoint)
        endpoint = self.recorder.endpoint
        self.use_account(endpoint)
        self.sim("account", {"merge_enabled": True})
        self.init("actstore")
        env = {**self.env, "PYTHONPATH": PEERS / "python", "COSMOS_ENDPOINT": endpoint,
               "COSMOS_KEY": SIM_KEY}
        self.sdk = subprocess.Popen(COMMANDS[name], env=env, stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE, encoding="utf-8")
        self.processes.append(self.sdk)

    def order(self, verb, container=PRIMARY, **members):
        print(json.dumps({"verb": verb, "container": container, **members}), file=self.sdk.stdin,
              flush=True)
        answer = json.loads(self.sdk.stdout.readline())
        if "status" in answer:
            raise Refused(f"{answer['status']} {answer['message']}")
        return answer["value"]

    def on_id(self, verb, id, container=PRIMARY, **document):
        """For a container that is partitioned by id."""
        return self.order(verb, container, key=id, id=id, document={"id": id, **document})

    def query(self, container, sql, ns, **scope):
        return self.order("query", container, sql=sql, parameters={"@ns": ns}, page=10, **scope)

    def define(self):
        name = f"own{next(serials)}"
        self.order("define", document={"id": name, "defaultTtl": 3600, "partitionKey": {
            "paths": ["/id"], "kind": "Hash", "version": 1}})
        return name

    def put(self, count, **fields):
        """Stores records of a new namespace, and gives it and them, newest first."""
        ns = f"team {next(serials)}@example.com"
        start = int(time.time() * 1000)
        records = [{**record(n), "namespace": ns, "start": start - n, **fields}
                   for n in range(count)]
        self.run("put", text="".join(json.dumps(each) + "\n" for each in records))
        return ns, records

    def listed(self, ns, *options):
        return json.loads(self.run("list", ns, "--json", "--docs", *options)[0])


@pytest.fixture(scope="module", params=COMMANDS)
def rig(request, tmp_path_factory):
    made = SdkRig(tmp_path_factory.mktemp(request.param), request.param)
    yield made
    made.close()
    made.recorder.shutdown()


def id_of(each):
    return f"{each['namespace']}|{each['activationId']}"


def ids(documents):
    return [each["activationId"] for each in documents]


def holds(document, members):
    return {name: document.get(name) for name in members} == members


# ---- The simulator, as the SDKs find it ----


@pytest.mark.parametrize("id", ["plain", "Zoë a@b|01", "a+b=c&d"])
def test_a_document_is_created_replaced_and_deleted(rig, id):
    own = rig.define()
    rig.on_id("create", id, own, text="nul \0 😀", large=2 ** 53 + 1)
    with pytest.raises(Refused, match="^409"):
        rig.on_id("create", id, own)
    assert holds(rig.on_id("read", id, own), {"text": "nul \0 😀", "large": 2 ** 53 + 1})
    rig.on_id("upsert", id, own, text="other")
    assert rig.on_id("read", id, own)["text"] == "other"
    rig.on_id("delete", id, own)
    with pytest.raises(Refused, match="^404"):
        rig.on_id("read", id, own)


def test_throttling_lagging_replicas_and_short_pages_are_overcome(rig):
    own = rig.define()
    rig.on_id("create", "0", own, n=0)
    rig.sim("account", {"lag_ms": 60000})
    rig.sim(f"controls/{own}", {"throttle_every": 3, "retry_after_ms": 1, "short_page_rate": 0.5,
                                "empty_page_rate": 0.2})
    for n in range(1, 30):
        rig.on_id("create", str(n), own, n=n)
        assert rig.on_id("read", str(n), own)["n"] == n
    rig.sim("account", {"lag_ms": 0})
    found = rig.order("query", own, sql="SELECT * FROM c WHERE c.n >= @n ORDER BY c.n",
                      parameters={"@n": 5}, page=4)
    assert [each["n"] for each in found] == list(range(5, 30))
    assert rig.sim(f"meters/{own}")["throttled"]["requests"] > 20


def test_a_query_and_the_feed_follow_a_split(rig):
    own = rig.define()
    for n in range(30):
        rig.on_id("create", str(n), own, n=n)
    newest = {"sql": "SELECT TOP 20 * FROM c ORDER BY c.n DESC", "parameters": {}, "page": 4}
    before = rig.order("query", own, **newest)
    assert [each["n"] for each in before] == list(range(29, 9, -1))
    # The last, since Python's SDK repeats the rows of the ranges after one that it finds split.
    rig.sim(f"split/{own}", {"range": 3})
    rig.recorder.take()
    assert rig.order("query", own, **newest) == before
    assert 410 in [each.status for each in rig.recorder.take()]
    assert sorted(each["n"] for each in rig.order("changes", own, page=4)) == list(range(30))


# ---- actstore's containers, as the SDKs find them ----


def test_an_sdk_reads_what_actstore_wrote(rig):
    ns, records = rig.put(40, logs=['"Zoë" 😀'], response={"statusCode": 1, "result": {
        "large": 2 ** 53 - 1, "half": 0.5, "empty": {}, "none": None}})
    assert holds(rig.on_id("read", id_of(records[7])), records[7])
    assert holds(rig.order("read", VIEW, key=ns, id=records[7]["activationId"]), records[7])

    ours = ids(rig.listed(ns, "--limit", "25"))
    assert ours == ids(records[:25])
    assert ids(rig.query(VIEW, NEWEST_IN_VIEW, ns, key=ns)) == ours
    assert ids(rig.query(PRIMARY, NEWEST_IN_PRIMARY, ns)) == ours
    changed = [each for each in rig.order("changes", page=50) if each.get("namespace") == ns]
    assert sorted(ids(changed)) == ids(records)


def test_an_sdk_can_unpack_a_packed_record(rig):
    _, [packed] = rig.put(1, response={"statusCode": 0, "result": {"huge": 2 ** 80}})
    found = rig.on_id("read", id_of(packed))
    assert json.loads(base64.b64decode(found["_bytes"])) == packed


def test_an_sdk_counts_as_actstore_does(rig):
    ns, _ = rig.put(40)
    sql = "SELECT VALUE COUNT(1) FROM c WHERE c.namespace = @ns"
    if rig.name == "rust":
        with pytest.raises(Refused, match="aggregates in cross-partition queries"):
            rig.query(PRIMARY, sql, ns)
    else:
        assert rig.query(PRIMARY, sql, ns) == [int(rig.run("count", ns)[0])] == [40]


def test_actstore_reads_what_an_sdk_wrote(rig):
    """The SDK plays OpenWhisk, so only a local view or the primary can know the records."""
    ns = f"written by {rig.name}"
    start = int(time.time() * 1000)
    records = [{**record(n), "namespace": ns, "start": start - n, "logs": ["Zoë 😀 \0"]}
               for n in range(12)]
    for each in records:
        rig.on_id("create", id_of(each), **each, entityType="activation", updated=start)
    found = json.loads(rig.run("get", ns, records[3]["activationId"])[0])
    assert holds(found, {"start": start - 3, "logs": ["Zoë 😀 \0"]})
    assert ids(rig.listed(ns, "-X", "view.connection=:memory:")) == ids(records)
    assert "stored 12" in rig.run("put", text="\n".join(map(json.dumps, records)))[1]


# ---- The same job, side by side ----

# Each takes the rig, a namespace and its records. It gives the arguments with which the program
# does the job, and what makes the SDK do it.
JOBS = {
    "create": lambda rig, ns, records: (
        ["put", write_file(rig, {**records[0], "activationId": "a" * 32})],
        lambda: rig.on_id("create", f"{ns}|{'b' * 32}")),
    "read": lambda rig, ns, records: (
        ["get", ns, records[0]["activationId"]], lambda: rig.on_id("read", id_of(records[0]))),
    "partition": lambda rig, ns, records: (
        ["list", ns, "--docs", "--limit", "25"],
        lambda: rig.query(VIEW, NEWEST_IN_VIEW, ns, key=ns)),
    "ranges": lambda rig, ns, records: (
        ["list", ns, "--docs", "--limit", "25", "--upto", "2020-01-01T00:00:00Z"],
        lambda: rig.query(PRIMARY, NEWEST_IN_PRIMARY, ns)),
    "changes": lambda rig, ns, records: (
        ["persist", "--from", "changes", "--to", "archive:archive", "--until-idle"],
        lambda: rig.order("changes", page=100)),
}
# Where both send one of these, they must mean the same.
SAME_VALUE = ["a-im", "content-type", "prefer", "x-ms-cosmos-intended-collection-rid",
              "x-ms-documentdb-isquery", "x-ms-documentdb-query-enablecrosspartition",
              "x-ms-version"]


def write_file(rig, content):
    (rig.folder / "record.json").write_text(json.dumps(content))
    return "record.json"


def job_of(request):
    """Which of JOBS a request that succeeded does, if any."""
    path = urllib.parse.unquote(request.path).strip("/").split("/")
    if path[4:5] != ["docs"] or request.status >= 400 or (
            "x-ms-cosmos-is-query-plan-request" in request.headers):
        return None
    if "x-ms-documentdb-isquery" in request.headers:
        return "partition" if "x-ms-documentdb-partitionkey" in request.headers else "ranges"
    if path[3] != PRIMARY:
        return None
    return {("POST", 5): "create", ("GET", 5): "changes", ("GET", 6): "read"}.get(
        (request.method, len(path)))


def headers_of(requests, job):
    chosen = [each for each in requests if job_of(each) == job]
    assert chosen
    return {name: value for each in chosen for name, value in each.headers.items()}


@pytest.mark.parametrize("job", JOBS)
def test_every_difference_from_our_request_is_explained(rig, job):
    arguments, ask_sdk = JOBS[job](rig, *rig.put(30))
    rig.recorder.take()
    rig.run(*arguments)
    ours = headers_of(rig.recorder.take(), job)
    ask_sdk()
    theirs = headers_of(rig.recorder.take(), job)

    page = (HERE.parents[1] / "docs" / "internals" / "sdk-requests.md").read_text()
    explained = set(re.findall(r"`([a-z0-9-]+)`", page))
    assert (ours.keys() ^ theirs.keys()) - explained == set()
    for name in ours.keys() & theirs.keys() & {*SAME_VALUE}:
        assert ours[name].lower() == theirs[name].lower(), name
    if job in ("read", "partition"):
        key = "x-ms-documentdb-partitionkey"
        assert json.loads(ours[key]) == json.loads(theirs[key])
