"""actstore on the in-memory emulator of Microsoft's Rust SDK, whose splits, merges and regions we
did not write. tests/peers.sh runs these."""

import gzip
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig import BUILD, NAMESPACES, PATIENCE_S, Processes, ask_server, record, stop, wait_until

EMULATOR = Path(os.environ["PEERS_DIR"], "rust", "debug", "emulator")
PRIMARY, VIEW = "activations", "activations_query"
NS = NAMESPACES[0]
BATCH = 25


class Emulator(Processes):
    """Each container starts with the ranges 0 to 3."""

    def __init__(self, folder):
        super().__init__(folder)
        self.emulator = self.start(EMULATOR)
        self.use_account(self.emulator.stdout.readline().strip())
        self.emulator.stdout.readline()

    def order(self, *words):
        print(*words, file=self.emulator.stdin, flush=True)
        return json.loads(self.emulator.stdout.readline())

    def split(self, container, range_id):
        return self.order("split whisks", container, range_id)

    def merge(self, container, left, right):
        return self.order("merge whisks", container, left, right)

    def check(self):
        """The report, even while `check` fails for having nothing to compare."""
        checker = self.start("actstore", "check", "--json", stderr=subprocess.DEVNULL)
        return json.loads(checker.communicate(timeout=PATIENCE_S)[0])


@pytest.fixture
def rig(tmp_path):
    made = Emulator(tmp_path)
    yield made
    made.close()


def numbers(records):
    return [int(each["activationId"], 16) for each in records]


def numbers_in(text):
    """Of the whole lines of JSON."""
    return sorted(numbers(map(json.loads, text.split("\n")[:-1])))


def test_the_contract_holds(rig):
    subprocess.run([BUILD / "test_contract", "endpoint"], check=True, timeout=PATIENCE_S,
                   env={"ACTSTORE_TEST_CONNECTION": rig.env["ACTSTORE_CONNECTION"]})


def split_twice(rig):
    for container in PRIMARY, VIEW:
        children = [rig.split(container, range_id) for range_id in range(4)]
        rig.split(container, children[1][0])


def merge_and_split(rig):
    for container in PRIMARY, VIEW:
        halves = rig.merge(container, 0, 1), rig.merge(container, 2, 3)
        time.sleep(1)
        rig.split(container, rig.merge(container, *halves))


def fail_over(rig):
    rig.order("write-in second")
    time.sleep(2)
    rig.order("write-in first")


@pytest.mark.parametrize("upheaval", [split_twice, merge_and_split, fail_over])
def test_no_record_is_lost_or_doubled(rig, upheaval):
    """Every process starts before the upheaval, so what it knows of the account goes stale."""
    rig.env.update(ACTSTORE_REPLICA_MAX_LAG="1s", ACTSTORE_PERSIST_INTERVAL="500ms")
    rig.init("any")
    began_ms = int(time.time() * 1000)
    followed = rig.folder / "followed"
    writer = rig.start("actstore", "put")
    viewer, archiver = rig.persist("changes", "view"), rig.persist("changes", "archive:archive")
    with open(followed, "w") as out:
        follower = rig.start("actstore", "poll", NS, "--json", "--since", "1h", stdout=out)
    rig.run("persist", "--from", "changes", "--to", "view", "--until-idle",
            "-X", "view.connection=view.db")
    server, local_view = rig.start_server(), rig.start_server("-X", "view.connection=view.db")
    written = 0

    def write_and_list():
        """A later record starts later, so a list counts down."""
        nonlocal written
        for written in range(written + 1, written + BATCH + 1):
            print(json.dumps({**record(written), "namespace": NS, "start": began_ms + written,
                              "end": began_ms + written + 5}), file=writer.stdin, flush=True)
        wait_until(lambda: ask_server(server, NS, "count=true")["activations"] == written)
        newest = list(range(written, 0, -1))[:100]
        assert numbers(ask_server(server, NS, "limit=100")) == newest
        assert numbers(ask_server(local_view, NS, "limit=100")) == newest

    write_and_list()
    wait_until(followed.read_text)
    with ThreadPoolExecutor() as pool:
        changing = pool.submit(upheaval, rig)
        while not changing.done():
            write_and_list()
        changing.result()
    write_and_list()

    everything = list(range(1, written + 1))
    writer.communicate(timeout=PATIENCE_S)
    assert writer.returncode == 0
    assert numbers_in(rig.run("export")[0]) == everything
    wait_until(lambda: len(numbers_in(followed.read_text())) >= written)
    wait_until(lambda: rig.check()["records"] == written)
    rig.run("check")
    stop(follower, viewer, archiver)
    assert numbers_in(followed.read_text()) == everything

    rig.run("persist", "--from", "changes", "--to", "archive:archive", "--until-idle")
    archived = numbers_in("".join(gzip.decompress(path.read_bytes()).decode()
                                  for path in rig.folder.glob("archive/**/*.gz")))
    # The emulator renumbers a merged range's writes, so its feed repeats some.
    assert (sorted({*archived}) if upheaval is merge_and_split else archived) == everything
