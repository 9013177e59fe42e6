"""make.py BUILD KAFKA_MOCK: has a build of actstore 0.1.0 write these fixtures. See README.md."""
import base64
import ctypes
import gzip
import hmac
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack, closing
from email.utils import formatdate
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD, KAFKA_MOCK = (Path(argument).resolve() for argument in sys.argv[1:3])
WORK = Path("/tmp/actstore-format-1")  # 0.1.0 names an archive's position after its path
KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"
CONTAINERS = {"activations": "id", "activations_query": "_pk"}
RANGES = 8
MINUTE_MS = 60000
BEGAN_MS = int(time.time()) * 1000
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def record(number, minute, ns="guest", name="hello", code=0, result=None, **fields):
    start = BEGAN_MS + minute * MINUTE_MS + number
    return {"namespace": ns, "name": name, "activationId": f"{number:032x}", "subject": "tester",
            "version": "0.0.1", "publish": False, "start": start, "end": start + 40,
            "duration": 40, "annotations": [{"key": "path", "value": f"{ns}/shop/{name}"}],
            "logs": [f"run {number}"],
            "response": {"statusCode": code, "result": result or {"n": number}}, **fields}


EARLY = [
    record(1, 0, result={"text": "žluť 🐎\0", "third": 1 / 3}),
    record(2, 0, name="charge", code=1, version="0.0.0", subject="abc"),
    record(3, 0, result={"big": 2**63 - 1}),  # packed inside its document
    record(4, 0, logs=["0123456789" * 220000]),  # packed in three parts
    record(5, 0),  # deleted
    record(6, 0, result={"big": 2**63 - 1}, logs=["x" * 300000]),  # deleted with its part
]
HOT = [record(number, 0, ns="hot") for number in range(21, 25)]
IDLE = [record(31, 0, ns="idle")]
RECENT = [record(7, 10), record(8, 10, name="charge", code=2)]
LATE = [record(9, 10), record(10, -120), record(11, 10, name="charge", code=1)]
FOLLOWERS = {"unstarted": {}, "all": {"since": "0"},
             "failures": {"since": "0", "name": "shop/charge", "status": "failure"}}
AFTER_TOKENS = {"unstarted": [7, 8, 9, 10, 11], "all": [9, 10, 11], "failures": [11]}


def lines_of(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


def write_gzipped(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def follow(settings, terms, token=None, read=True):
    """Reads one round through libactstore, and gives the records' numbers and the token."""
    library = ctypes.CDLL(str(BUILD / "libactstore.so.0"))
    library.actstore_result_json.restype = ctypes.c_char_p
    config, store, query, stream, result = (ctypes.c_void_p() for _ in range(5))

    def call(name, *arguments):
        encoded = [each.encode() if isinstance(each, str) else each for each in arguments]
        assert getattr(library, f"actstore_{name}")(*encoded, None) == 0, name

    call("config_new", ctypes.byref(config))
    for key, value in settings.items():
        call("config_set", config, key, value)
    call("open", config, ctypes.byref(store))
    call("query_new", "guest", ctypes.byref(query))
    for key, value in terms.items():
        call("query_set", query, key, value)
    call("follow", store, query, token, ctypes.byref(stream))
    numbers = []
    while read:
        call("stream_next", stream, ctypes.byref(result))
        batch = json.loads(library.actstore_result_json(result, None))
        numbers += [int(each["activationId"], 16) for each in batch]
        read = library.actstore_result_more(result)
    place = ctypes.c_char_p()
    call("stream_token", stream, ctypes.byref(place))
    library.actstore_close(store)
    return sorted(numbers), place.value.decode()


class Store:
    def run(self, *arguments, text=""):
        options = [f"-X{key}={value}" for key, value in self.settings().items()]
        done = subprocess.run([BUILD / "actstore", *arguments, *options], input=text, text=True,
                              capture_output=True, env={})
        assert done.returncode == 0, done.stderr
        return done

    def put(self, records):
        self.run("put", text=lines_of(records))

    def persist(self, source, sink, *options):
        return self.run("persist", "--from", source, "--to", sink, "--until-idle", *options)

    def fill_partition(self, key):
        pass


class Sqlite(Store):
    def __init__(self):
        self.now_ms = BEGAN_MS

    def settings(self):
        return {"connection": "store.db", "clock.now": str(self.now_ms)}

    def wait(self, seconds):
        self.now_ms += seconds * 1000

    def save(self, folder):
        write_gzipped(folder / "store.db.gz", Path("store.db").read_bytes())

    def close(self):
        pass


class Server:
    """A program that prints its address."""

    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)
        self.address = self.process.stdout.readline().strip()

    def close(self):
        self.process.kill()
        self.process.wait()


class Cosmos(Store, Server):
    def __init__(self):
        Server.__init__(self, BUILD / "cosmos-sim", "--port", "0", "--ranges", str(RANGES))

    def settings(self):
        return {"connection": f"AccountEndpoint={self.address};AccountKey={KEY};"}

    def control(self, path, **body):
        with HTTP.open(f"{self.address}_sim/{path}", json.dumps(body).encode()) as reply:
            return json.load(reply)

    @property
    def now_ms(self):
        return self.control("clock", advance_ms=0)["now_ms"]

    def wait(self, seconds):
        if seconds < 600:
            time.sleep(seconds)  # a follower that has not begun goes by this machine's clock
        else:
            self.control("clock", advance_ms=seconds * 1000)

    def fill_partition(self, key):
        self.control("limit/activations_query", key=key, bytes=1)

    def get(self, container, kind, headers):
        link, date = f"dbs/whisks/colls/{container}", formatdate(usegmt=True)
        text = f"get\n{kind}\n{link}\n{date.lower()}\n\n".encode()
        signature = base64.b64encode(hmac.digest(base64.b64decode(KEY), text, "sha256")).decode()
        request = urllib.request.Request(
            self.address + link + ("/docs" if kind == "docs" else ""),
            headers={"x-ms-date": date, "x-ms-version": "2018-12-31", **headers,
                     "authorization": urllib.parse.quote(f"type=master&ver=1.0&sig={signature}",
                                                         safe="")})
        with HTTP.open(request) as reply:
            return reply.read().decode(), reply.headers["etag"]

    def changes(self, container, range_id):
        """Each document of a range, and its text as it was served."""
        headers = {"A-IM": "Incremental feed", "x-ms-documentdb-partitionkeyrangeid": str(range_id)}
        while True:
            try:
                page, headers["If-None-Match"] = self.get(container, "docs", headers)
            except urllib.error.HTTPError as error:
                assert error.code == 304
                return
            at = page.index("[")
            while page[at] != "]":
                document, end = json.JSONDecoder().raw_decode(page, at + 1)
                yield document, page[at + 1:end]
                at = end

    def save(self, folder):
        entries = []
        for container, key in CONTAINERS.items():
            (folder / f"{container}.json").write_text(self.get(container, "colls", {})[0] + "\n")
            for range_id in range(RANGES):
                last = 0
                for document, text in self.changes(container, range_id):
                    text = re.sub(r',"_lsn":\d+}$', "}", text)
                    head = json.dumps({"container": container, "key": document[key],
                                       "writes": document["_lsn"] - last})
                    entries.append((document["_ts"], f'{head[:-1]}, "document": {text}}}\n'))
                    last = document["_lsn"]
        entries.sort(key=lambda entry: entry[0])
        write_gzipped(folder / "documents.jsonl.gz", "".join(line for _, line in entries).encode())


def make(name):
    kind, filler = name.split("-")
    folder = HERE / name
    for each in WORK, folder:
        shutil.rmtree(each, ignore_errors=True)
        each.mkdir()
    os.chdir(WORK)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Sqlite() if kind == "sqlite" else Cosmos()))
        facts = {"archive": str(WORK / "archive")}
        write = store.put
        store.run("init", "-Xwriters=" + ("actstore" if filler == "direct" else "any"))
        if filler == "kafka":
            broker = stack.enter_context(closing(Server(KAFKA_MOCK, "activations", "1")))
            topic = f"kafka://{broker.address}/activations"

            def write(records):
                subprocess.run(["kcat", "-b", broker.address, "-P", "-t", "activations"],
                               input=lines_of(records), text=True, check=True)
                store.persist(topic, "primary")

        store.put(EARLY + HOT[:2])
        # A namespace whose partition is full is rerouted, and paused if those keys are full too.
        routes = [f"idle|{salt:x}|{slot}" for salt in range(64, 128) for slot in range(4)]
        for key in "hot", "idle", *routes:
            store.fill_partition(key)
        store.put(HOT[2:] + IDLE)
        for number in 5, 6:
            store.run("delete", "guest", f"{number:032x}")
        store.wait(75)  # such a token reaches back by clock.margin
        facts["unstarted"] = follow(store.settings(), {}, read=False)[1]
        store.wait(600)

        write(RECENT)
        store.wait(1)
        if filler == "changes":
            store.persist("changes", "view")
        elif filler == "kafka":
            log = store.persist(topic, "view", "-Xkafka.debug=cgrp,metadata").stderr
            facts["group"] = re.search(r"actstore-view-activations-\w+", log)[0]
            facts["cluster"] = re.search(r"ClusterId: (\w+)", log)[1]
        store.persist("changes", "archive:archive")
        for follower in "all", "failures":
            facts[follower] = follow(store.settings(), FOLLOWERS[follower])[1]

        store.wait(1)
        write(LATE)
        store.wait(10)
        facts["now"] = store.now_ms
        store.save(folder)
        shutil.copytree("archive", folder / "archive")
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
        for follower, terms in FOLLOWERS.items():
            resumed = follow(store.settings(), terms, facts[follower])[0]
            assert resumed == AFTER_TOKENS[follower], (name, follower, resumed)
    shutil.rmtree(WORK)


write_gzipped(HERE / "records.jsonl.gz", lines_of(EARLY + HOT + IDLE + RECENT + LATE).encode())
for each in "sqlite-direct", "sqlite-changes", "cosmos-direct", "cosmos-changes", "cosmos-kafka":
    make(each)
