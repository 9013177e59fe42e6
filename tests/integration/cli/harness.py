"""The program and the simulator as processes, and made-up records."""
import json
import os
import select
import subprocess
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FIXTURES = ROOT / "tests" / "fixtures"
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
SANITIZED = bool(os.environ.get("SANITIZE"))
PATIENCE_S = 60
NS = "orchard"
SIM_KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"


def id_of(number):
    return f"{number:032x}"


def record(number, age_s=0, code=0, **fields):
    """A record in stored form that started `age_s` ago."""
    start = fields.get("start", int((time.time() - age_s) * 1000))
    return {
        "namespace": NS, "name": "prune", "activationId": id_of(number),
        "subject": "orchard-ci", "version": "0.0.1", "publish": False,
        "start": start, "end": start + 40, "duration": 40,
        "annotations": [], "logs": [], "response": {"statusCode": code},
        **fields,
    }


def json_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records).encode()


def numbers(records):
    return [int(each["activationId"], 16) for each in records]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def read_line(pipe):
    """The next line of an unbuffered pipe."""
    assert select.select([pipe], [], [], PATIENCE_S)[0], "no line came"
    return pipe.readline().decode()


class Program:
    """Runs actstore in `folder`, on the store that `connection` names."""

    def __init__(self, folder, connection):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items()
                    if not name.lower().startswith(("actstore_", "azure_", "identity_"))
                    and not name.lower().endswith("_proxy")}
        self.env.update(ACTSTORE_CONNECTION=connection, TZ="UTC")
        self.processes = []

    def start(self, *arguments, **options):
        """Starts a process with unbuffered pipes; close() ends it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [BUILD / "actstore", *map(str, arguments)], bufsize=0,
            cwd=self.folder, env=self.env, **{**pipes, **options})
        self.processes.append(process)
        return process

    def __call__(self, *arguments, input=b"", status=0, **options):
        """Runs to the end, checks the status, and gives the output as text."""
        process = self.start(*arguments, **options)
        out, err = process.communicate(input if process.stdin else None,
                                       timeout=PATIENCE_S)
        out, err = (out or b"").decode(), (err or b"").decode()
        assert process.returncode == status, err
        assert "Sanitizer" not in err and "runtime error" not in err, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def put(self, records, *arguments, status=0):
        return self("put", *arguments, input=json_lines(records),
                    status=status)

    def json(self, *arguments):
        return json.loads(self(*arguments).stdout)

    def lines(self, *arguments):
        output = self(*arguments).stdout
        return [json.loads(line) for line in output.split("\n")[:-1]]

    def listed(self, *arguments):
        """The numbers of the records that a list of NS shows."""
        return numbers(self.json("list", NS, "--json", *arguments))

    def count(self, *arguments):
        return self.json("count", NS, *arguments)

    def close(self):
        for process in self.processes:
            with process:
                process.kill()


class Simulator:
    """cosmos-sim on a free loopback port."""

    def __init__(self, ranges=4, options=()):
        self.process = subprocess.Popen(
            [BUILD / "cosmos-sim", "--port", "0", "--ranges", str(ranges), *options],
            env={**os.environ, "COSMOS_SIM_KEY": SIM_KEY},
            stdout=subprocess.PIPE, bufsize=0)
        self.endpoint = read_line(self.process.stdout).strip()
        self.connection = (f"AccountEndpoint={self.endpoint};"
                           f"AccountKey={SIM_KEY};")

    def control(self, path, **body):
        """Calls /_sim/PATH, as docs/reference/simulator.md describes."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        data = json.dumps(body).encode() if body else None
        with opener.open(f"{self.endpoint}_sim/{path}", data) as reply:
            return json.load(reply)

    def close(self):
        with self.process:
            self.process.terminate()
