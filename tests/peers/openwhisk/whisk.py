"""A real OpenWhisk controller and `wsk` as processes. README.md says where they come from."""
import functools
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "integration/cli"))
from harness import BUILD, NS, ROOT, SIM_KEY, eventually  # noqa: E402
from serving import KEY, LIST, basic, read_reply  # noqa: E402

LIB = os.environ.get("OPENWHISK_LIB", "")
TEST_LIB = os.environ.get("OPENWHISK_TEST_LIB", "")
WSK = os.environ.get("WSK", "")
BINDING = ROOT / "bindings/openwhisk"
OUTPUT = BUILD / "openwhisk"
PACKAGE = "org.apache.openwhisk.core.database.actstore"
PROVIDER = {"whisk.spi.ActivationStoreProvider": f"{PACKAGE}.ActstoreProvider"}
JVM_PATIENCE_S = 300
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
RUNTIMES = {"runtimes": {"nodejs": [
    {"kind": "nodejs:20", "default": True, "image": {"name": "none"}}]}}


def make(product, sources, command):
    """Runs `command`, unless `product` is newer than all its sources and OpenWhisk's jars."""
    newest = max(path.stat().st_mtime for path in [*sources, *Path(LIB).glob("*.jar")])
    if not product.exists() or product.stat().st_mtime < newest:
        subprocess.run(command, check=True)
    return product


@functools.cache
def provider_jars():
    make(OUTPUT / "ext-lib/actstore-openwhisk.jar",
         [*BINDING.rglob("*.*"), *ROOT.glob("bindings/java/*/*")],
         [BINDING / "build.sh", LIB, OUTPUT / "ext-lib"])
    return f"{OUTPUT}/ext-lib/*"


def compiled(name, *jars):
    """The jar of NAME.scala."""
    source, product = HERE / f"{name}.scala", OUTPUT / f"{name}.jar"
    OUTPUT.mkdir(exist_ok=True)
    return make(product, [source], [BINDING / "scalac.sh", LIB, ":".join(map(str, jars or [HERE])),
                                    "-d", product, source])


def start_jvm(folder, settings, *arguments, classpath=(), options=(), environment=()):
    """Runs a main class with lone.conf and `settings`. Its output goes to folder/log."""
    folder.mkdir()
    (folder / "conf").write_text(f'include file("{HERE}/lone.conf")\n' + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    # With a hosts file of its own, the JVM asks no name server.
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    jars = [f"{LIB}/*", provider_jars(), compiled("LoneController"), *classpath]
    with open(folder / "log", "wb") as log:
        return subprocess.Popen(
            ["java", *options, f"-Dconfig.file={folder}/conf",
             f"-Djdk.net.hosts.file={folder}/hosts", "-cp", ":".join(map(str, jars)), *arguments],
            cwd=folder, stdout=log, stderr=log,
            env={"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(BUILD), **dict(environment)})


def cosmos_settings(endpoint):
    return {"whisk.cosmosdb": {"endpoint": endpoint, "key": SIM_KEY, "db": "whisks"}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RealController:
    """Leaving the `with` block stops it with SIGTERM. `tls` is a certificate and its key."""

    def __init__(self, folder, settings, options=QUICK_START, tls=None):
        self.folder = folder
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.context = tls and ssl.create_default_context(cafile=tls[0])
        if tls:
            self.context.check_hostname = False
            self.context.load_cert_chain(*tls)
            settings = {**settings, **mutual_tls_settings(tls)}
        limits = ("ACTIONS_INVOKES_PERMINUTE", "ACTIONS_INVOKES_CONCURRENT",
                  "ACTIONS_SEQUENCE_MAXLENGTH", "TRIGGERS_FIRES_PERMINUTE")
        self.process = start_jvm(
            folder, settings, f"{PACKAGE}.test.LoneController", NS, KEY, options=options,
            environment={"PORT": str(self.port), "RUNTIMES_MANIFEST": json.dumps(RUNTIMES),
                         "WHISK_API_HOST_PROTO": self.url.partition(":")[0],
                         "WHISK_API_HOST_NAME": "127.0.0.1", "WHISK_API_HOST_PORT": str(self.port),
                         "CONTROLLER_INSTANCES": "1",
                         **{f"LIMITS_{limit}": "10000" for limit in limits}})

    def __enter__(self):
        deadline = time.monotonic() + JVM_PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            if self.is_listening():
                return self
            time.sleep(0.2)
            if 'Exception in thread "main"' in self.log():
                break
        self.process.kill()
        raise AssertionError(self.log())

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(JVM_PATIENCE_S)
        finally:
            self.process.kill()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def connect(self):
        if self.context:
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.context)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=JVM_PATIENCE_S)

    def ask(self, target, method="GET", body=None):
        with closing(self.connect()) as connection:
            connection.request(method, target, None if body is None else json.dumps(body),
                               {"Authorization": basic(KEY), "Content-Type": "application/json"})
            return read_reply(connection)

    def json(self, suffix=""):
        reply = self.ask(LIST + suffix)
        assert reply.status == 200, (reply.body, self.log())
        return reply.body

    def stored(self, activation_id):
        """Waits for the record, which OpenWhisk stores after it has answered the invocation."""
        eventually(lambda: self.ask(f"{LIST}/{activation_id}").status == 200)
        return self.json(f"/{activation_id}")

    def invoke(self, **arguments):
        """Runs an action that returns its arguments, and gives the activation's id."""
        action = "/api/v1/namespaces/_/actions/echo"
        self.ask(action, "PUT", {"exec": {"kind": "nodejs:20", "code": "unused"}})
        reply = self.ask(action + "?blocking=true", "POST", arguments)
        assert "response" in reply.body, (reply.body, self.log())
        return reply.body["activationId"]


def mutual_tls_settings(tls):
    """As OpenWhisk's playbooks have it: the controller trusts only its own certificate."""
    keystore = tls[0].with_suffix(".p12")
    subprocess.run(["openssl", "pkcs12", "-export", "-in", tls[0], "-inkey", tls[1],
                    "-out", keystore, "-passout", "pass:public"], check=True)
    return {"whisk.controller.protocol": "https",
            "whisk.controller.https": {"keystore-path": str(keystore), "keystore-flavor": "PKCS12",
                                       "keystore-password": "public", "client-auth": "true"}}


class Wsk:
    """The `wsk` program, talking to `url`."""

    def __init__(self, folder, url):
        self.folder = folder
        self.env = {"HOME": str(folder), "WSK_CONFIG_FILE": str(folder / "wskprops")}
        (folder / "wskprops").write_text(f"APIHOST={url}\nAUTH={KEY}\n")

    def start(self, *arguments):
        return subprocess.Popen([WSK, *arguments], cwd=self.folder, env=self.env, bufsize=0,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def __call__(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output = process.communicate(timeout=JVM_PATIENCE_S)[0].decode()
        assert (process.returncode == 0) == succeeds, output
        return output

    def json(self, *arguments):
        output = self(*arguments)
        return json.loads(output[output.index("{"):])
