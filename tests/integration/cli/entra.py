"""A stand-in on loopback for the two places where Azure hands out tokens."""
import http.server
import json
import threading
import time
import urllib.parse

TENANT, CLIENT = "a-tenant", "a-client"
SECRET = "s3cret~with+odd&signs="
HEADER = "platform-s3cret"
JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class Entra(http.server.ThreadingHTTPServer):
    """Gives what `issue(resource, number)` returns to whoever proves the identity."""

    def __init__(self, issue):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.issue = issue
        self.assertion = "projected.token.1"
        self.life_s = 3600
        self.scripted = []  # statuses and bodies, for the next requests
        self.asked = 0
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def variables(self, folder):
        """What Azure would set, for every kind of identity. Both addresses are this server's."""
        (folder / "assertion").write_text(self.assertion + "\n")
        return {"AZURE_AUTHORITY_HOST": self.url + "/", "AZURE_TENANT_ID": TENANT,
                "AZURE_CLIENT_ID": CLIENT, "AZURE_CLIENT_SECRET": SECRET,
                "AZURE_FEDERATED_TOKEN_FILE": str(folder / "assertion"),
                "IDENTITY_ENDPOINT": self.url + "/msi/token", "IDENTITY_HEADER": HEADER}

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(urllib.parse.parse_qsl(
            self.rfile.read(int(self.headers["Content-Length"])).decode()))
        scope = form.pop("scope")
        common = {"grant_type": "client_credentials", "client_id": CLIENT}
        proofs = ({**common, "client_secret": SECRET},
                  {**common, "client_assertion_type": JWT_BEARER,
                   "client_assertion": self.server.assertion})
        self.answer(self.path == f"/{TENANT}/oauth2/v2.0/token" and form in proofs
                    and scope.endswith("/.default"),
                    scope.removesuffix("/.default"), expires_in=self.server.life_s)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        fields = dict(urllib.parse.parse_qsl(query))
        resource = fields.pop("resource")
        self.answer(path == "/msi/token" and self.headers["X-IDENTITY-HEADER"] == HEADER
                    and fields == {"api-version": "2019-08-01", "client_id": CLIENT},
                    resource, expires_on=str(int(time.time()) + self.server.life_s))

    def answer(self, is_proven, resource, **expiry):
        server = self.server
        server.asked += 1
        if server.scripted:
            status, body = server.scripted.pop(0)
        elif is_proven:
            status, body = 200, {"access_token": server.issue(resource, server.asked), **expiry}
        else:
            status, body = 401, {"error_description": "AADSTS7000215: wrong proof.\r\nTrace ID: 1"}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
