"""`actstore serve` as a process, and a stand-in for OpenWhisk's controller."""
import base64
import http.client
import http.server
import json
import re
import socket
import ssl
import subprocess
import threading
from collections import namedtuple
from contextlib import closing
from urllib.parse import urlsplit

from harness import NS, PATIENCE_S, numbers, read_line

OTHER_NS = "pat@example.org_Test Space"
KEY = "11111111-1111-4111-8111-111111111111:" + "k" * 64
OTHER_KEY = "22222222-2222-4222-8222-222222222222:" + "o" * 64
LIST = "/api/v1/namespaces/_/activations"

Reply = namedtuple("Reply", "status headers body")


def basic(key):
    return "Basic " + base64.b64encode(key.encode()).decode()


def read_reply(connection):
    reply = connection.getresponse()
    body = reply.read()
    if body and reply.headers["Content-Type"] == "application/json":
        body = json.loads(body)
    return Reply(reply.status, reply.headers, body)


def refusal(reply):
    """The status and text of an error in OpenWhisk's form."""
    assert list(reply.body) == ["error", "code"]
    assert reply.body["code"] == reply.headers["X-Request-ID"]
    return reply.status, reply.body["error"]


def make_certificate(folder, name="tls", ip="127.0.0.1"):
    """The paths of a new self-signed certificate and its key."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
         "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}",
         "-addext", f"subjectAltName=IP:{ip}",
         "-out", paths[0], "-keyout", paths[1]],
        check=True, capture_output=True)
    return paths


class Server:
    """Leaving the `with` block stops it, and checks that it ended well."""

    def __init__(self, program, *arguments, tls=None, **options):
        if not {"--keys", "--controller"} & set(arguments):
            keys = program.folder / "keys"
            keys.write_text(f"{KEY} {NS}\n{OTHER_KEY} {OTHER_NS}\n")
            arguments += ("--keys", keys)
        if tls:
            arguments += ("--cert", tls[0], "--key", tls[1])
        self.context = tls and ssl.create_default_context(cafile=tls[0])
        self.process = program.start("serve", "--listen", 0, "--metrics", 0,
                                     *arguments, **options)
        self.log = ""
        self.url = read_line(self.process.stdout).strip()
        self.metrics_port = int(self.await_log(r":(\d+)/metrics")[1])
        self.port = urlsplit(self.url).port

    def await_log(self, pattern):
        while True:
            line = read_line(self.process.stderr)
            assert line, self.log
            self.log += line
            if match := re.search(pattern, line):
                return match

    def connect(self):
        if self.context:
            return http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE_S,
                context=self.context)
        return http.client.HTTPConnection("127.0.0.1", self.port,
                                          timeout=PATIENCE_S)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)

    def send(self, target=LIST, key=KEY, method="GET", headers=None):
        """Sends a request on a new connection, and returns that."""
        connection = self.connect()
        given = {"Authorization": basic(key)} if key else {}
        connection.request(method, target,
                           headers={**given, **(headers or {})})
        return connection

    def ask(self, *arguments, **options):
        with closing(self.send(*arguments, **options)) as connection:
            return read_reply(connection)

    def json(self, suffix="", key=KEY):
        reply = self.ask(LIST + suffix, key)
        assert reply.status == 200, reply.body
        return reply.body

    def listed(self, query="", key=KEY):
        return numbers(self.json("?" + query, key))

    def metrics(self):
        return scrape(self.metrics_port).body.decode()

    def wait(self):
        if self.process.returncode is None:
            self.log += self.process.communicate(
                timeout=PATIENCE_S)[1].decode()
        assert self.process.returncode == 0, self.log
        assert "k" * 16 not in self.log and basic(KEY)[6:] not in self.log

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.terminate()
        if not failure:
            self.wait()


def scrape(port, target="/metrics"):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", target)
        return read_reply(connection)


class Controller(http.server.ThreadingHTTPServer):
    """Answers GET /api/v1/namespaces, once `gate` is set."""

    request_queue_size = 64

    def __init__(self, tls=None, client_certificate=None):
        super().__init__(("127.0.0.1", 0), ControllerHandler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            if client_certificate:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://127.0.0.1:{self.server_port}"
        self.namespaces = {basic(KEY): NS, basic(OTHER_KEY): OTHER_NS}
        self.scripted = None  # a status and a body, whoever asks
        self.asked = []
        self.gate = threading.Event()
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()


class ControllerHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        controller = self.server
        controller.asked.append(self.path)
        controller.gate.wait()
        ns = controller.namespaces.get(self.headers["Authorization"])
        status, body = controller.scripted or (
            (200, json.dumps([ns])) if ns else (401, "{}"))
        self.send_response(status)
        self.send_header("Location", controller.url + "/elsewhere")
        # Without it the body ends with the connection, which newer libcurl refuses over TLS.
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
