"""Real persisters against cosmos-sim and librdkafka's mock cluster, with kcat as the producer."""

import base64
import functools
import gzip
import json
import os
import random
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

BUILD = Path(os.environ["BUILD_DIR"])
SIM_KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"
TOPIC = "activations"
NAMESPACES = [f"team{n}" for n in range(16)]
PATIENCE_S = 120


def record(number):
    start = int(time.time() * 1000)
    return {
        "namespace": NAMESPACES[number % len(NAMESPACES)],
        "name": "hello",
        "activationId": f"{number:032x}",
        "subject": "tester",
        "version": "0.0.1",
        "publish": False,
        "start": start,
        "end": start + 5,
        "duration": 5,
        "annotations": [],
        "logs": [],
        "response": {"statusCode": 0, "result": {"n": number}},
    }


def wait_until(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < PATIENCE_S
        time.sleep(0.1)


def fetch(request, data=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, data, PATIENCE_S) as reply:
        return json.load(reply)


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.env = {"PATH": os.environ["PATH"]}
        self.endpoint = self.serve("cosmos-sim", "--port", "0", "--ranges", "32")
        self.brokers = self.serve("kafka-mock", TOPIC, "8")
        self.broker = self.processes[-1]
        self.source = f"kafka://{self.brokers}/{TOPIC}"
        self.env["ACTSTORE_CONNECTION"] = f"AccountEndpoint={self.endpoint};AccountKey={SIM_KEY};"

    def start(self, program, *arguments, **options):
        process = subprocess.Popen([BUILD / program, *arguments], cwd=self.folder, env=self.env,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                   **options)
        self.processes.append(process)
        return process

    def serve(self, program, *arguments):
        return self.start(program, *arguments).stdout.readline().strip()

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def run(self, *arguments, text="", status=0):
        process = self.start("actstore", *arguments, stderr=subprocess.PIPE)
        out, err = process.communicate(text, timeout=PATIENCE_S)
        assert process.returncode == status, err
        return out, err

    def init(self, writers):
        self.run("init", "-X", f"writers={writers}", "-X", "view.fill=all")

    def persist(self, source, sink, *arguments):
        return self.start("actstore", "persist", "--from", source, "--to", sink, *arguments)

    def produce(self, numbers, also=()):
        """Keys spread the messages, since the mock keeps only 5 MB of each partition."""
        messages = [record(n) if n % 2 else {"transid": ["t", 1], "response": record(n)}
                    for n in numbers]
        lines = [*map(json.dumps, messages), *also]
        subprocess.run(["kcat", "-b", self.brokers, "-P", "-t", TOPIC, "-K", "\t"], check=True,
                       input="".join(f"{n}\t{line}\n" for n, line in enumerate(lines)), text=True)

    def sim(self, path, body=None):
        return fetch(f"{self.endpoint}_sim/{path}", body and json.dumps(body).encode())

    def documents(self, container="activations"):
        return self.sim(f"contents/{container}")["documents"]

    def copies(self):
        return self.documents("activations_query")

    def primary_queries(self):
        meters = self.sim("meters/activations")
        return meters["range_queries"]["requests"] + meters["partition_queries"]["requests"]

    @functools.cached_property
    def server(self):
        """The URL of `actstore serve`, which knows each namespace by its name as uuid and key."""
        (self.folder / "keys").write_text("".join(f"{ns}:{ns} {ns}\n" for ns in NAMESPACES))
        return self.serve("actstore", "serve", "--listen", "0", "--keys", "keys",
                          "-X", "limit.max=2000")

    def poll(self, ns):
        since = int(time.time() - 600) * 1000
        token = base64.b64encode(f"{ns}:{ns}".encode()).decode()
        return fetch(urllib.request.Request(
            f"{self.server}/api/v1/namespaces/_/activations?limit=0&since={since}",
            headers={"Authorization": f"Basic {token}"}))

    def view_counts(self, total):
        """Whether pollers get that many records while the primary is sent no query.

        Only a list that a handle was asked before may use a persister's view. So the pollers share
        one server, and the first call is false."""
        before = self.primary_queries()
        found = {each["activationId"] for ns in NAMESPACES for each in self.poll(ns)}
        return len(found) == total and self.primary_queries() == before


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path)
    yield made
    made.close()


def stop(*persisters):
    for persister in persisters:
        persister.send_signal(signal.SIGTERM)
    assert [persister.wait(PATIENCE_S) for persister in persisters] == [0] * len(persisters)


def moment():
    chosen = random.randrange(1000, 10000)
    print(f"killing at {chosen} documents")
    return chosen


def test_two_persisters_on_a_topic_lose_nothing_to_sigkill(rig):
    rig.init("any")
    primary = rig.persist(rig.source, "primary")
    view = rig.persist(rig.source, "view")
    rig.produce(range(16000))
    kill_at = moment()
    wait_until(lambda: rig.documents() >= kill_at)
    primary.kill()
    killed = time.monotonic()
    primary = rig.persist(rig.source, "primary")
    kill_view_at = random.randrange(kill_at // 2)
    wait_until(lambda: rig.copies() >= kill_view_at)
    view.kill()
    view = rig.persist(rig.source, "view")
    rig.produce(range(16000, 20000))
    stored = rig.documents()
    wait_until(lambda: rig.documents() > stored + 64)
    print(f"Kafka restart: {time.monotonic() - killed:.1f} s")
    wait_until(lambda: rig.copies() >= 20000 and rig.view_counts(20000))
    assert rig.documents() == 20000
    stop(primary, view)
    assert not (rig.folder / "actstore-rejects").exists()


def test_a_standby_takes_over_the_change_feed(rig):
    rig.init("any")
    owner = rig.persist("changes", "view")
    openwhisk = rig.persist(rig.source, "primary")
    rig.produce(range(16000))
    wait_until(lambda: rig.copies() > 10)
    standby = rig.persist("changes", "view")
    kill_at = moment()
    wait_until(lambda: rig.copies() >= kill_at)
    owner.kill()
    killed = time.monotonic()
    rig.produce(range(16000, 20000))
    copied = rig.copies()
    wait_until(lambda: rig.copies() > copied + 64)
    print(f"change feed takeover: {time.monotonic() - killed:.1f} s")
    wait_until(lambda: rig.copies() >= 20000 and rig.view_counts(20000))
    stop(standby, openwhisk)


def test_throttling_and_a_restart_are_no_errors(rig):
    rig.init("actstore")
    for container in "activations", "activations_query":
        rig.sim(f"controls/{container}", {"throttle_every": 3, "retry_after_ms": 2})
    rig.produce(range(5000))
    first = rig.persist(rig.source, "both")
    wait_until(lambda: rig.documents() >= 2500)
    first.kill()
    wait_until(lambda: rig.sim("connections")["open"] == 0)
    rig.sim("reset", {"now": True})
    assert rig.persist(rig.source, "both", "--until-idle").wait(PATIENCE_S) == 0
    assert rig.sim("connections")["peak"] <= 64
    assert rig.sim("meters/activations")["early_retries"] == 0
    assert rig.documents() == 5000
    assert sum(int(rig.run("count", ns, "--since", "10m")[0]) for ns in NAMESPACES) == 5000
    assert not (rig.folder / "actstore-rejects").exists()


def test_sigterm_drains_into_an_archive_that_put_reads_back(rig):
    rig.init("actstore")
    rig.produce(range(500), also=["not JSON"])
    archiver = rig.persist(rig.source, "archive:archive", "-X", "archive.roll=1h")
    wait_until((rig.folder / "actstore-rejects").exists)
    stop(archiver)
    assert list(rig.folder.glob("archive/date=*/hour=*/*.jsonl.gz"))

    # It committed what it stored, so a second run repeats nothing.
    rig.produce(range(500, 600))
    rig.run("persist", "--from", rig.source, "--to", "archive:archive", "--until-idle")
    text = "".join(gzip.decompress(path.read_bytes()).decode()
                   for path in rig.folder.glob("archive/**/*.gz"))
    assert len(text.splitlines()) == 600
    rig.run("put", text=text)
    counts = [rig.run("count", ns, "--since", "10m", "--explain") for ns in NAMESPACES]
    assert sum(int(out) for out, _ in counts) == 600
    assert all("view_complete" in err for _, err in counts)
    [rejects] = rig.folder.glob("actstore-rejects/*")
    assert json.loads(rejects.read_text())["message"] == "not JSON"


def test_retention_that_passes_a_stopped_persister_fails_until_idle(rig):
    rig.init("actstore")
    once = ("persist", "--from", rig.source, "--to", "both", "--until-idle")
    rig.produce(range(100))
    assert json.loads(rig.run(*once)[0])["lost"] == 0
    padded = [json.dumps({"transid": ["t", n], "padding": "x" * 500000}) for n in range(16)]
    subprocess.run(["kcat", "-b", rig.brokers, "-P", "-t", TOPIC, "-p", "0"], check=True,
                   input="\n".join(padded), text=True)
    out, err = rig.run(*once, status=1)
    counts = json.loads(out)
    assert counts["lost"] > 0
    assert counts["lost"] + counts["skipped"] == len(padded)
    assert f"Kafka dropped {counts['lost']} messages" in err


@pytest.mark.parametrize("signals, status, limit_s", [
    ([signal.SIGTERM], 0, 10), ([signal.SIGTERM, signal.SIGINT], 1, 3)])
def test_a_silent_broker_does_not_hold_up_a_stop(rig, signals, status, limit_s):
    rig.init("actstore")
    rig.produce(range(100))
    persister = rig.start("actstore", "persist", "--from", rig.source, "--to", "both",
                          stderr=subprocess.PIPE)
    wait_until(lambda: rig.documents() == 100)
    rig.broker.send_signal(signal.SIGSTOP)
    for each in signals:
        persister.send_signal(each)
        time.sleep(0.5)
    _, log = persister.communicate(timeout=limit_s)
    assert persister.returncode == status
    assert "took too long" not in log  # the library ended it, and not the program's last resort


@pytest.mark.parametrize("setting, words", [
    ("kafka.no.such.key=hunter2", "kafka.no.such.key"),
    ("kafka.security.protocol=hunter2", "kafka.security.protocol"),
    ("kafka.enable.auto.commit=hunter2", "kafka.enable.auto.commit to be false"),
    ("kafka.sasl.mechanisms=hunter2", "SASL"),
])
def test_a_bad_kafka_setting_is_named_but_not_echoed(rig, setting, words):
    rig.init("actstore")
    out, err = rig.run("persist", "--from", rig.source, "--to", "both", "-X",
                       "kafka.security.protocol=sasl_plaintext", "-X", setting, status=2)
    assert words in err
    assert "hunter2" not in out + err
