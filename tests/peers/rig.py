"""What the tests in this folder share: made-up records, and our programs as processes."""

import base64
import functools
import json
import os
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

BUILD = Path(os.environ["BUILD_DIR"])
SIM_KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"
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


def ask_server(server, ns, parameters):
    token = base64.b64encode(f"{ns}:{ns}".encode()).decode()
    return fetch(urllib.request.Request(f"{server}/api/v1/namespaces/_/activations?{parameters}",
                                        headers={"Authorization": f"Basic {token}"}))


class Processes:
    """Those that a test starts, of the programs in the build folder."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.env = {"PATH": os.environ["PATH"]}

    def use_account(self, endpoint):
        self.env["ACTSTORE_CONNECTION"] = f"AccountEndpoint={endpoint};AccountKey={SIM_KEY};"

    def start(self, program, *arguments, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        process = subprocess.Popen([BUILD / program, *arguments], cwd=self.folder, env=self.env,
                                   text=True, **options)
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

    def persist(self, source, sink, *arguments, **options):
        return self.start("actstore", "persist", "--from", source, "--to", sink, *arguments,
                          **options)

    def start_server(self, *options):
        """The URL of `actstore serve`, which knows each namespace by its name as uuid and key."""
        (self.folder / "keys").write_text("".join(f"{ns}:{ns} {ns}\n" for ns in NAMESPACES))
        return self.serve("actstore", "serve", "--listen", "0", "--keys", "keys",
                          "-X", "limit.max=2000", *options)


class Rig(Processes):
    """A store on the simulator."""

    def __init__(self, folder, ranges=32):
        super().__init__(folder)
        self.endpoint = self.serve("cosmos-sim", "--port", "0", "--ranges", str(ranges))
        self.use_account(self.endpoint)

    def use_topic(self, brokers, topic):
        self.brokers, self.topic = brokers, topic
        self.source = f"kafka://{brokers}/{topic}"

    def produce(self, numbers, also=()):
        """Keys spread the messages, since the mock keeps only 5 MB of each partition."""
        messages = [record(n) if n % 2 else {"transid": ["t", 1], "response": record(n)}
                    for n in numbers]
        lines = [*map(json.dumps, messages), *also]
        subprocess.run(["kcat", "-b", self.brokers, "-P", "-t", self.topic, "-K", "\t"],
                       input="".join(f"{n}\t{line}\n" for n, line in enumerate(lines)), text=True,
                       check=True)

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
        return self.start_server()

    def poll(self, ns):
        return ask_server(self.server, ns, f"limit=0&since={int(time.time() - 600) * 1000}")

    def view_counts(self, total):
        """Whether pollers get that many records while the primary is sent no query.

        Only a list that a handle was asked before may use a persister's view. So the pollers share
        one server, and the first call is false."""
        before = self.primary_queries()
        found = {each["activationId"] for ns in NAMESPACES for each in self.poll(ns)}
        return len(found) == total and self.primary_queries() == before


def stop(*persisters):
    for persister in persisters:
        persister.send_signal(signal.SIGTERM)
    assert [persister.wait(PATIENCE_S) for persister in persisters] == [0] * len(persisters)
