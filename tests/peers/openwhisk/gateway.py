"""What OpenWhisk's Cosmos DB client, Microsoft's Java SDK 2.6, needs and the simulator leaves out.

That SDK speaks only TLS and an older version of the API, finds databases and containers by query,
names them by resource id, and asks for the plan of each query across partitions.
This gateway supplies those. Documents pass through untouched, and the simulator runs every query.
"""
import base64
import hmac
import http.client
import http.server
import json
import re
import ssl
import subprocess
import threading
from contextlib import closing
from email.utils import formatdate
from urllib.parse import quote, unquote, urlsplit

from harness import SIM_KEY
from serving import make_certificate

DATABASE, PRIMARY = "dbs/whisks", "dbs/whisks/colls/activations"
RIDS = {DATABASE: "AQAAAA==", PRIMARY: "AQAAAIAAAAE="}
PRIMARY_BY_RID = f"dbs/{RIDS[DATABASE]}/colls/{RIDS[PRIMARY]}"
LOOKUPS = {"dbs": ("Databases", DATABASE), f"{DATABASE}/colls": ("DocumentCollections", PRIMARY)}
RANGE = "x-ms-documentdb-partitionkeyrangeid"
RANGE_COUNT = "SELECT VALUE COUNT(1)"
PER_HOP = {"host", "content-length", "connection", "transfer-encoding", "accept-encoding",
           "authorization", "x-ms-date", "x-ms-content-path", "date", "server"}


def signature(method, path):
    parts = path.split("/")
    kind = parts[(len(parts) - 1) // 2 * 2]
    link = "/".join(parts[:len(parts) // 2 * 2])
    date = formatdate(usegmt=True)
    text = f"{method.lower()}\n{kind}\n{link}\n{date.lower()}\n\n"
    digest = base64.b64encode(hmac.digest(base64.b64decode(SIM_KEY), text.encode(), "sha256"))
    return {"x-ms-date": date,
            "Authorization": quote("type=master&ver=1.0&sig=" + digest.decode(), safe="")}


def query_plan(sql):
    """For the two shapes of query that OpenWhisk makes."""
    if count := re.fullmatch(r"SELECT TOP 1 VALUE COUNT\(r\) (FROM .*)", sql):
        info = {"top": 1, "aggregates": ["Count"], "hasSelectValue": True,
                "rewrittenQuery": f"{RANGE_COUNT} {count[1]}"}
    else:
        shape = r"SELECT (?:TOP (\d+) )?(.*) FROM root r WHERE (.*) ORDER BY r.start DESC"
        top, fields, where = re.fullmatch(shape, sql).groups()
        payload = "r" if fields == "*" else '{"view": %s}' % fields.removesuffix(" AS view")
        info = {"top": top and int(top), "orderBy": ["Descending"],
                "orderByExpressions": ["r.start"],
                "rewrittenQuery":
                    f'SELECT r._rid, [{{"item": r.start}}] AS orderByItems, {payload} AS payload '
                    f"FROM root r WHERE ({where}) AND "
                    "({documentdb-formattableorderbyquery-filter}) ORDER BY r.start DESC"}
    return {"partitionedQueryExecutionInfoVersion": 1, "queryInfo": info, "queryRanges": [
        {"min": "", "max": "FF", "isMinInclusive": True, "isMaxInclusive": False}]}


class Gateway(http.server.ThreadingHTTPServer):
    """In front of `sim`. A JVM trusts it when given `jvm_options`."""

    request_queue_size = 64

    def __init__(self, sim, folder):
        super().__init__(("127.0.0.1", 0), GatewayHandler)
        self.sim = sim
        self.endpoint = f"https://127.0.0.1:{self.server_port}/"
        tls = make_certificate(folder, "gateway")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*tls)
        self.socket = context.wrap_socket(self.socket, server_side=True,
                                          do_handshake_on_connect=False)
        subprocess.run(["keytool", "-importcert", "-noprompt", "-file", tls[0], "-keystore",
                        folder / "trusted", "-storepass", "public"], check=True)
        self.jvm_options = [f"-Djavax.net.ssl.trustStore={folder}/trusted",
                            "-Djavax.net.ssl.trustStorePassword=public"]
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class GatewayHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def ask_simulator(self, method, path, headers, body=None):
        address = urlsplit(self.server.sim.endpoint).netloc
        with closing(http.client.HTTPConnection(address)) as connection:
            connection.request(method, "/" + quote(path), body or None,
                               {**headers, **signature(method, path), "x-ms-version": "2018-12-31"})
            reply = connection.getresponse()
            return reply.status, end_to_end(reply.headers), reply.read()

    def definition(self, path):
        _, _, body = self.ask_simulator("GET", path, {})
        return {**json.loads(body), "_rid": RIDS[path], "_self": path + "/"}

    def answer(self):
        path = unquote(urlsplit(self.path).path).strip("/").replace(PRIMARY_BY_RID, PRIMARY)
        asked, given = self.read_body(), end_to_end(self.headers)
        if path in LOOKUPS:
            member, found = LOOKUPS[path]
            return 200, {}, json.dumps({member: [self.definition(found)]}).encode()
        if path in RIDS:
            return 200, {}, json.dumps(self.definition(path)).encode()
        if "x-ms-cosmos-is-query-plan-request" in given:
            return 200, {}, json.dumps(query_plan(json.loads(asked)["query"])).encode()
        if RANGE in given:
            given[RANGE] = given[RANGE].removeprefix(RIDS[PRIMARY] + ",")
        status, headers, body = self.ask_simulator(self.command, path, given, asked)
        if not path:
            body = body.replace(self.server.sim.endpoint.encode(), self.server.endpoint.encode())
        elif RANGE in given and status == 200 and RANGE_COUNT.encode() in asked:
            page = json.loads(body)  # the SDK adds up each range's count from this wrapping
            page["Documents"] = [[{"item": count}] for count in page["Documents"]]
            body = json.dumps(page).encode()
        elif status == 400:
            print("the simulator refused", self.command, path, body, asked[:999], given, sep="\n")
        return status, headers, body

    def relay(self):
        status, headers, body = self.answer()
        self.send_response(status)
        for name, value in {**headers, "content-length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


def end_to_end(headers):
    """Also without empty headers, such as the SDK's continuation for a first page."""
    return {name.lower(): value for name, value in headers.items()
            if value and name.lower() not in PER_HOP}
