"""A proxy on loopback that keeps the requests which pass through it."""

import http.client
import threading
import urllib.parse
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    status: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        recorder = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server = http.client.HTTPConnection(urllib.parse.urlsplit(recorder.target).netloc)
        server.request(self.command, self.path, body, headers)
        reply = server.getresponse()
        # The account names its own endpoint, to which an SDK would move.
        text = reply.read().replace(recorder.target.encode(), recorder.endpoint.encode())
        server.close()
        recorder.requests.append(Request(self.command, self.path, headers, body, reply.status))

        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("content-length", len(text))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_DELETE = forward


class Recorder(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.endpoint = f"http://127.0.0.1:{self.server_port}/"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients are killed with their connections open."""

    def take(self):
        taken, self.requests = self.requests, []
        return taken
