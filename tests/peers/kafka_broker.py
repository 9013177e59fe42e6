"""One Apache Kafka node on loopback, which is both broker and controller."""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewTopic

from rig import PATIENCE_S, wait_until

PASSWORD = "pear-orchard-at-dawn"
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
        "-cp", f"{Path(os.environ['PEERS_DIR'], 'kafka')}/*"]

# Anyone may do anything over PLAINTEXT. SASL's users may do only what an ACL allows.
SETTINGS = """
process.roles=broker,controller
node.id=1
log.dirs=data
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{CONTROLLER}
listeners=PLAINTEXT://{PLAINTEXT},SSL://{SSL},SASL_SSL://{SASL_SSL},CONTROLLER://{CONTROLLER}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
message.max.bytes=20000000
log.cleaner.dedupe.buffer.size=2000000

# These only shorten the waits.
group.initial.rebalance.delay.ms=0
log.initial.task.delay.ms=0
log.retention.check.interval.ms=200
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000

ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=client.crt
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required \
    user_reader="{password}" user_stranger="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=client
"""


def free_addresses(*names):
    with ExitStack() as held:
        sockets = {name: held.enter_context(socket.create_server(("127.0.0.1", 0)))
                   for name in names}
        return {name: f"127.0.0.1:{each.getsockname()[1]}" for name, each in sockets.items()}


def finish(futures):
    """Waits for what a call of the admin client returned."""
    return [each.result(PATIENCE_S) for each in futures.values()]


class Broker:
    def __init__(self, folder):
        self.folder = folder
        self.addresses = free_addresses("PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER")
        self.client_settings = {"bootstrap.servers": self.addresses["PLAINTEXT"], "log_level": 0,
                                "reconnect.backoff.max.ms": 200}
        self.certify("broker")
        self.certify("client")
        (folder / "broker.pem").write_text(self.read("broker.key") + self.read("broker.crt"))
        (folder / "settings").write_text(SETTINGS.format(
            **self.addresses, password=PASSWORD, security="org.apache.kafka.common.security"))
        subprocess.run([*JAVA, "kafka.tools.StorageTool", "format", "--config", "settings",
                        "--cluster-id", "YWN0c3RvcmUtdGVzdHMtMA",
                        "--add-scram", f"SCRAM-SHA-512=[name=reader,password={PASSWORD}]"],
                       cwd=folder, check=True)
        self.start()
        self.admin = AdminClient(self.client_settings)

    def read(self, name):
        return (self.folder / name).read_text()

    def certify(self, name):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-out",
                        f"{name}.crt", "-keyout", f"{name}.key"],
                       cwd=self.folder, check=True, capture_output=True)

    def start(self):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen([*JAVA, "kafka.Kafka", "settings"], cwd=self.folder,
                                            stdout=log, stderr=log)
        wait_until(self.has_started)

    def has_started(self):
        assert self.process.poll() is None, self.read("log")[-4000:]
        return "Kafka Server started" in self.read("log")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def create_topic(self, name, partitions, settings):
        finish(self.admin.create_topics([NewTopic(name, partitions, config=settings)],
                                        operation_timeout=PATIENCE_S))
