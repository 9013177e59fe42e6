"""Real persisters against cosmos-sim and an Apache Kafka broker. tests/peers.sh runs them."""

import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import (AclBinding, AclOperation, AclPermissionType, AlterConfigOpType,
                                   ConfigEntry, ConfigResource, NewPartitions, OffsetSpec,
                                   ResourcePatternType, ResourceType)

from kafka_broker import PASSWORD, Broker, finish
from rig import NAMESPACES, PATIENCE_S, Rig, record, stop, wait_until

topic_numbers = itertools.count()


class KafkaRig(Rig):
    """Each has a topic of its own."""

    def __init__(self, folder, broker):
        super().__init__(folder)
        self.broker = broker
        self.use_topic(broker.addresses["PLAINTEXT"], f"activations-{next(topic_numbers)}")
        self.log_numbers = itertools.count()

    def set_up(self, partitions=1, writers="actstore", settings=None):
        self.init(writers)
        self.broker.create_topic(self.topic, partitions, settings or {})

    def producer(self, settings=None):
        return Producer({**self.broker.client_settings, "message.max.bytes": 20000000,
                         **(settings or {})})

    def send(self, producer, records, **options):
        failures = []
        for each in records:
            producer.produce(self.topic, json.dumps(each), **options,
                             on_delivery=lambda error, _: error and failures.append(error))
        assert producer.flush(PATIENCE_S) == 0 and not failures

    def source_at(self, listener):
        return f"kafka://{self.broker.addresses[listener]}/{self.topic}"

    def member(self, sink, listener="PLAINTEXT"):
        """A persister whose log is kept."""
        path = self.folder / f"persister-{next(self.log_numbers)}.log"
        with open(path, "w") as log:
            persister = self.persist(self.source_at(listener), sink, stderr=log)
        persister.log = path
        return persister

    def drain(self, *settings, listener="PLAINTEXT", status=0):
        """Runs a persister until it is idle, and gives its counts and its log."""
        out, err = self.run("persist", "--from", self.source_at(listener), "--to", "both",
                            "--until-idle", *(f"-Xkafka.{each}" for each in settings),
                            status=status)
        assert PASSWORD not in out + err
        return out and json.loads(out), err

    def change_topic(self, name, value):
        entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        finish(self.broker.admin.incremental_alter_configs(
            [ConfigResource(ResourceType.TOPIC, self.topic, incremental_configs=[entry])]))

    def first_offset(self):
        [found] = finish(self.broker.admin.list_offsets(
            {TopicPartition(self.topic, 0): OffsetSpec.earliest()}))
        return found.offset

    def stored_numbers(self):
        lines = (line for ns in NAMESPACES for line in self.run("export", ns)[0].splitlines())
        return sorted(int(json.loads(line)["activationId"], 16) for line in lines)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    made = Broker(tmp_path_factory.mktemp("broker"))
    yield made
    made.kill()


@pytest.fixture
def rig(tmp_path, broker):
    made = KafkaRig(tmp_path, broker)
    yield made
    made.close()
    for log in sorted(tmp_path.glob("*.log")):
        print(f"{log.name}:\n{log.read_text()}")


def shares(*persisters):
    """How many partitions each was last given."""
    found = (re.findall(r"reading (\d+) partition", each.log.read_text()) for each in persisters)
    return [int(counts[-1]) if counts else None for counts in found]


def records(*numbers):
    return [record(n) for n in range(*numbers)]


def test_rebalances_lose_nothing(rig):
    """Members join, die and leave, each time with records in flight."""
    rig.set_up(partitions=6, writers="any")
    rig.sim("account", {"latency_ms": 20})
    view, first = rig.member("view"), rig.member("primary")
    rig.produce(range(1000))
    wait_until(lambda: shares(view, first) == [6, 6])

    second, third, second_view = rig.member("primary"), rig.member("primary"), rig.member("view")
    rig.produce(range(1000, 2000))
    wait_until(lambda: shares(first, second, third, view, second_view) == [2, 2, 2, 3, 3])

    rig.produce(range(2000, 3000))
    first.kill()
    view.kill()
    wait_until(lambda: shares(second, third, second_view) == [3, 3, 6])

    rig.produce(range(3000, 4000))
    stop(second)
    wait_until(lambda: rig.copies() >= 4000 and rig.view_counts(4000))
    assert shares(third) == [6]
    stop(third, second_view)
    assert rig.stored_numbers() == list(range(4000))
    assert not (rig.folder / "actstore-rejects").exists()


def test_a_new_partition_is_read_from_its_start(rig):
    rig.set_up()
    rig.env["ACTSTORE_KAFKA_TOPIC_METADATA_REFRESH_INTERVAL_MS"] = "500"
    persister = rig.member("both")
    wait_until(lambda: shares(persister) == [1])
    finish(rig.broker.admin.create_partitions([NewPartitions(rig.topic, 2)],
                                              operation_timeout=PATIENCE_S))
    rig.send(rig.producer(), records(50), partition=1)
    wait_until(lambda: rig.documents() == 50)
    stop(persister)


def test_a_persister_outlives_its_broker(rig):
    rig.set_up(partitions=4)
    rig.sim("account", {"latency_ms": 20})
    persister = rig.member("both")
    rig.produce(range(2000))
    wait_until(rig.documents)
    rig.broker.kill()
    rig.broker.start()
    rig.produce(range(2000, 3000))
    wait_until(lambda: rig.documents() == 3000)
    persister.send_signal(signal.SIGTERM)
    counts = json.loads(persister.communicate(timeout=PATIENCE_S)[0])
    assert (persister.returncode, counts["lost"], counts["set_aside"]) == (0, 0, 0)
    rig.drain()
    assert rig.drain()[0]["stored"] == 0
    assert rig.stored_numbers() == list(range(3000))


@pytest.mark.parametrize("forgets_group", [False, True])
def test_what_retention_drops_unread_is_counted_once(rig, forgets_group):
    rig.set_up()
    rig.produce(range(100))
    assert rig.drain()[0]["lost"] == 0
    rig.produce(range(100, 170))
    rig.change_topic("retention.ms", "1")
    wait_until(lambda: rig.first_offset() == 170)
    rig.change_topic("retention.ms", "-1")
    if forgets_group:
        groups = rig.broker.admin.list_consumer_groups().result(PATIENCE_S).valid
        [group] = (each.group_id for each in groups if f"-{rig.topic}-" in each.group_id)
        finish(rig.broker.admin.delete_consumer_groups([group]))
    rig.produce(range(170, 200))

    counts, log = rig.drain(status=1)
    assert (counts["lost"], counts["stored"]) == (70, 30)
    assert "Kafka dropped 70 messages" in log
    assert rig.drain()[0]["lost"] == 0


def test_only_committed_transactions_are_stored_and_their_markers_are_no_loss(rig):
    rig.set_up()
    producer = rig.producer({"transactional.id": rig.topic})
    producer.init_transactions(PATIENCE_S)
    for first, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        rig.send(producer, records(first * 10, first * 10 + 10))
        end(PATIENCE_S)
    producer.begin_transaction()
    rig.send(producer, records(40, 50))

    assert rig.drain()[0]["lost"] == 0
    assert rig.stored_numbers() == [*range(10), *range(20, 30)]
    producer.commit_transaction(PATIENCE_S)
    wait_until(lambda: rig.drain()[0]["stored"] == 10)


def test_every_compression_and_a_message_beyond_the_fetch_size(rig):
    rig.set_up()
    for n, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        rig.send(rig.producer({"compression.type": codec}), records(n * 50, n * 50 + 50))
    large = {**record(200), "logs": ["x" * 1000] * 5000}
    rig.send(rig.producer(), [large])
    assert rig.drain()[0]["stored"] == 201
    found, _ = rig.run("get", large["namespace"], large["activationId"])
    assert json.loads(found)["logs"] == large["logs"]


def test_a_mistyped_topic_is_named_and_not_created(rig):
    rig.init("actstore")
    _, log = rig.drain(status=1)
    assert rig.topic in log
    assert rig.topic not in rig.broker.admin.list_topics(timeout=PATIENCE_S).topics


def tls(rig, trusted="broker", certificate="client"):
    folder = rig.broker.folder
    own = [f"ssl.certificate.location={folder}/{certificate}.crt",
           f"ssl.key.location={folder}/{certificate}.key"]
    return ["security.protocol=SSL", f"ssl.ca.location={folder}/{trusted}.crt",
            *(own if certificate else [])]


def sasl(rig, mechanism="PLAIN", user="reader", password=PASSWORD):
    rig.env["ACTSTORE_KAFKA_SASL_PASSWORD"] = password
    return ["security.protocol=SASL_SSL", f"ssl.ca.location={rig.broker.folder}/broker.crt",
            f"sasl.mechanisms={mechanism}", f"sasl.username={user}"]


def allow_reading(rig):
    """Gives the user "reader" only the rights that docs/reference/kafka.md asks for."""
    finish(rig.broker.admin.create_acls([
        AclBinding(kind, name, pattern, "User:reader", "*", AclOperation.READ,
                   AclPermissionType.ALLOW)
        for kind, name, pattern in [
            (ResourceType.TOPIC, rig.topic, ResourcePatternType.LITERAL),
            (ResourceType.GROUP, "actstore-", ResourcePatternType.PREFIXED)]]))


@pytest.mark.parametrize("listener, way", [("SSL", tls), ("SASL_SSL", sasl)])
def test_a_client_certificate_or_a_password_lets_a_persister_in(rig, listener, way):
    rig.set_up()
    allow_reading(rig)
    rig.produce(range(10))
    assert rig.drain(*way(rig), listener=listener)[0]["stored"] == 10


def test_scram_works_with_a_recent_librdkafka_and_an_old_one_is_blamed(rig):
    rig.set_up()
    allow_reading(rig)
    rig.produce(range(10))
    settings = sasl(rig, "SCRAM-SHA-512")
    if subprocess.run(["pkg-config", "--atleast-version=2.6.1", "rdkafka"]).returncode != 0:
        assert "before 2.6.1" in rig.drain(*settings, listener="SASL_SSL", status=1)[1]

    # Confluent's Python client brings its own librdkafka.
    libraries = Path(os.environ["PEERS_DIR"], "python", "confluent_kafka.libs")
    (rig.folder / "librdkafka.so.1").symlink_to(next(libraries.glob("librdkafka*")))
    rig.env["LD_LIBRARY_PATH"] = f"{rig.folder}:{libraries}"
    assert rig.drain(*settings, listener="SASL_SSL")[0]["stored"] == 10
    wrong = sasl(rig, "SCRAM-SHA-512", password=PASSWORD + "!")
    _, log = rig.drain(*wrong, listener="SASL_SSL", status=1)
    assert "invalid credentials" in log and "before 2.6.1" not in log


def test_a_listener_that_expects_tls_is_suspected(rig):
    rig.set_up()
    persister = rig.member("both", "SSL")
    wait_until(lambda: "security.protocol" in persister.log.read_text())


@pytest.mark.parametrize("listener, way, options, words", [
    ("SSL", tls, {"trusted": "client"}, "certificate verify failed"),
    ("SSL", tls, {"certificate": "broker"}, "certificate"),
    ("SSL", tls, {"certificate": None}, "certificate"),
    ("SASL_SSL", sasl, {"password": PASSWORD + "!"}, "Invalid username or password"),
    ("SASL_SSL", sasl, {"mechanism": "SCRAM-SHA-256"}, "Unsupported SASL mechanism"),
    ("SASL_SSL", sasl, {"user": "stranger"}, "authorization failed"),
])
def test_a_refusal_ends_the_persister_with_its_cause(rig, listener, way, options, words):
    rig.set_up()
    _, log = rig.drain(*way(rig, **options), listener=listener, status=1)
    assert words in log
