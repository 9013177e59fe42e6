"""Addresses, TLS, limits, clients that misbehave, and stopping."""
import os
import resource
import select
import signal
import socket
import ssl
import struct
from contextlib import ExitStack, closing, suppress

import pytest
from harness import eventually, id_of, record
from serving import (KEY, LIST, Controller, Server, basic, make_certificate,
                     read_reply)

PING = b"GET /ping HTTP/1.1\r\n\r\n"


def request_for(target):
    return (f"GET {target} HTTP/1.1\r\n"
            f"Authorization: {basic(KEY)}\r\n\r\n").encode()


def talk(server, data):
    """Everything that the server says before it hangs up."""
    received = b""
    with server.socket() as client, suppress(ConnectionError):
        client.sendall(data)
        while piece := client.recv(65536):
            received += piece
    return received


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                      struct.pack("ii", 1, 0))
    client.close()


def descriptors(server):
    return len(os.listdir(f"/proc/{server.process.pid}/fd"))


def put_large(actstore):
    """Makes the whole list larger than the sockets' buffers."""
    actstore.put(record(n, logs=["x" * 900000]) for n in range(6))


@pytest.mark.parametrize("arguments, complaint", [
    ("--listen 0.0.0.0:0", "--plain-http"),
    ("--listen [::]:0", "--plain-http"),
    ("--listen 65536", "HOST:PORT"), ("--listen ::1:0", "HOST:PORT"),
    ("--listen 0 --cert c", "go together"), ("--idle 0", "at least 1"),
    ("--memory 100", "at least 192")])
def test_bad_options(actstore, arguments, complaint):
    run = actstore("serve", "--keys", "none", *arguments.split(), status=2)
    assert complaint in run.stderr


def test_a_bare_port_is_loopback_and_a_busy_one_an_error(actstore):
    with Server(actstore) as server:
        assert server.url == f"http://127.0.0.1:{server.port}"
        for options in (("--listen", server.port),
                        ("--listen", 0, "--metrics", server.port)):
            run = actstore("serve", "--keys", "keys", *options, status=1)
            assert f"{server.port}: Address already in use" in run.stderr


def test_tls(actstore):
    put_large(actstore)
    tls = make_certificate(actstore.folder)
    with Server(actstore, tls=tls) as server:
        assert server.url.startswith("https://")
        assert len(server.listed("docs=true")) == 6
        assert b"HTTP" not in talk(server, request_for(LIST))
        reset(server.send(LIST + "?docs=true").sock)

        make_certificate(actstore.folder)
        server.process.send_signal(signal.SIGHUP)
        server.await_log("read the certificate")
        with pytest.raises(ssl.SSLCertVerificationError):
            server.ask()
        server.context = ssl.create_default_context(cafile=tls[0])
        assert server.ask().status == 200

    stranger = make_certificate(actstore.folder, "stranger")[1]
    run = actstore("serve", "--listen", 0, "--keys", "keys", "--cert", tls[0],
                   "--key", stranger, status=1)
    assert "cannot use the private key" in run.stderr


def test_silent_newcomers_do_not_shut_others_out(actstore):
    with ExitStack() as stack, Server(actstore, tls=make_certificate(actstore.folder)) as server:
        for _ in range(140):
            stack.enter_context(server.socket())
        assert server.ask().status == 200


def test_sizes_are_limited(actstore):
    post = b"POST /ping HTTP/1.1\r\n"
    with Server(actstore, "--idle", 3600) as server:
        long_header = server.ask(headers={"X-Long": "a" * 17000})
        assert long_header.status == 400
        long_body = talk(server, post + b"Content-Length: 17000\r\n\r\n")
        assert b" 413 " in long_body
        assert talk(server, post + b"Transfer-Encoding: chunked\r\n\r\n"
                    + b"0" * 100000) == b""
        assert b" 400 " in talk(server, b"nonsense\r\n\r\n")
        assert server.ask().status == 200


def test_a_body_is_never_taken_for_a_request(actstore):
    head = b"HEAD /ping HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(PING)
    with Server(actstore) as server:
        assert talk(server, head + PING).count(b"HTTP/1.1") == 1
        last = b"GET /ping HTTP/1.1\r\nConnection: close\r\n\r\n"
        pipelined = talk(server, request_for(LIST) * 3 + last)
        assert pipelined.count(b"HTTP/1.1 200") == 4


def test_idle_and_slow_clients_are_dropped(actstore):
    put_large(actstore)
    with Server(actstore, "--idle", 1) as server, ExitStack() as stack:
        before = descriptors(server)
        silent, served, deaf, slow = (stack.enter_context(server.socket())
                                      for _ in range(4))
        served.sendall(PING)
        deaf.sendall(request_for(LIST + "?docs=true"))
        slow.sendall(b"GET /")
        with suppress(ConnectionError):
            while not select.select([slow], [], [], 0.05)[0]:
                slow.sendall(b"a")
        assert silent.recv(1) == b""
        eventually(lambda: descriptors(server) <= before)


def test_clients_past_the_limit_wait(actstore):
    with Server(actstore, "--max-connections", 2) as server:
        with server.socket() as first, server.socket(), \
                server.socket() as third:
            third.sendall(PING)
            server.await_log("too many connections")
            assert not select.select([third], [], [], 0.2)[0]
            first.close()
            assert b" 200 " in third.recv(4096)


def test_running_out_of_descriptors(actstore):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 300))

    with Server(actstore, preexec_fn=lower_limit) as server:
        assert "allows only 150 connections" in server.log
        limit = server.process.pid, resource.RLIMIT_NOFILE
        assert resource.prlimit(*limit, (3, 300)) == (300, 300)
        with server.socket() as client:
            client.sendall(PING)
            server.await_log("cannot accept a connection: Too many open")
            resource.prlimit(*limit, (300, 300))
            assert b" 200 " in client.recv(4096)


def test_clients_that_hang_up_leave_nothing_behind(actstore):
    put_large(actstore)
    with Controller() as controller, \
            Server(actstore, "--controller", controller.url) as server:
        before = descriptors(server)
        controller.gate.clear()
        for leave in (reset, socket.socket.close) * 3:
            for data in (b"", b"GET /pi", request_for(f"{LIST}/{id_of(1)}")):
                client = server.socket()
                client.sendall(data)
                leave(client)
        eventually(lambda: controller.asked)
        controller.gate.set()
        client = server.socket()
        client.sendall(request_for(LIST + "?docs=true"))
        client.recv(1)
        reset(client)
        eventually(lambda: descriptors(server) <= before + 2)
        assert len(server.listed()) == 6


def test_a_stop_answers_what_is_in_flight(actstore):
    actstore.put([record(1)])
    with Controller() as controller, \
            Server(actstore, "--controller", controller.url) as server:
        controller.gate.clear()
        with server.socket() as idle, closing(server.send()) as connection:
            eventually(lambda: controller.asked)
            server.process.terminate()
            assert idle.recv(1) == b""
            controller.gate.set()
            reply = read_reply(connection)
        assert (len(reply.body), reply.headers["Connection"]) == (1, "close")
        server.wait()


def test_a_second_signal_gives_up_on_the_store(cosmos, sim):
    sim.control("controls/activations", outage="hang")
    with Server(cosmos, "-X", "timeout=1h") as server:
        with closing(server.send(f"{LIST}/{id_of(1)}")) as connection:
            assert server.ask("/ping").status == 200  # so the get has been read
            server.process.terminate()
            server.await_log("stopping after")
            server.process.terminate()
            assert read_reply(connection).status == 500
        server.wait()
