"""Real persisters against cosmos-sim and librdkafka's mock cluster, with kcat as the producer."""

import gzip
import json
import random
import signal
import subprocess
import time

import pytest

from rig import NAMESPACES, PATIENCE_S, Rig, stop, wait_until

TOPIC = "activations"


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path)
    made.use_topic(made.serve("kafka-mock", TOPIC, "8"), TOPIC)
    made.broker = made.processes[-1]
    yield made
    made.close()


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
    assert rig.sim("connections")["peak"] <= 256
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
