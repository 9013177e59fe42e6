"""Who the caller is: from a keys file, or from the controller."""
import signal
from contextlib import closing

import pytest
from harness import NS, eventually, record
from serving import (KEY, OTHER_KEY, OTHER_NS, Controller, Server, basic,
                     make_certificate, read_reply, refusal)


@pytest.fixture
def stocked(actstore):
    actstore.put([record(1), record(2, namespace=OTHER_NS)])
    return actstore


@pytest.fixture
def controller():
    with Controller() as running:
        yield running


def test_a_keys_file_from_any_editor(stocked):
    keys = stocked.folder / "keys"
    keys.write_bytes(f"\ufeff{KEY}\t{NS}\r\n\r\n  # rotating\r\n{KEY}2 {NS}\n"
                     f" {OTHER_KEY}   {OTHER_NS} ".encode())
    with Server(stocked, "--keys", keys) as server:
        assert server.listed() == server.listed(key=KEY + "2") == [1]
        assert server.listed(key=OTHER_KEY) == [2]


@pytest.mark.parametrize("line, complaint", [
    ("u:secret", "keys:2: expected 'uuid:key namespace'"),
    ("guest u:secret", "keys:2: expected 'uuid:key namespace'"),
    ("u: secret", "keys:2: expected 'uuid:key namespace'"),
    ("u:k u:secret", "keys:2: the namespace is not"),
    ("u:secret _", "keys:2: the namespace is not"),
    ("u:secret a\0b", "keys:2: the line is too long, or is not UTF-8"),
    ("u:secret " + "a" * 5000, "keys:2: the line is too long"),
    ("a:secret two", "lines 1 and 2 give one key two namespaces")],
    ids=range(8))
def test_a_bad_line_is_named_but_not_shown(actstore, line, complaint):
    (actstore.folder / "keys").write_text(f"a:secret one\n{line}\n")
    run = actstore("serve", "--listen", 0, "--keys", "keys", status=1)
    assert complaint in run.stderr and "secret" not in run.stderr


def test_sighup_reads_the_keys_again(stocked):
    keys = stocked.folder / "keys"
    with Server(stocked) as server:
        keys.write_text("half a line")
        server.process.send_signal(signal.SIGHUP)
        server.await_log("stays in force")
        assert server.listed() == [1]
        keys.write_text(f"new:key {NS}\n")
        server.process.send_signal(signal.SIGHUP)
        server.await_log("read 1 key ")
        assert server.listed(key="new:key") == [1]
        assert server.ask().status == 401


@pytest.mark.parametrize("arguments, complaint", [
    ("", "either --keys"),
    ("--keys k --controller http://127.0.0.1", "either --keys"),
    ("--keys k --remember 5", "need --controller"),
    ("--controller http://controller.invalid", "must be https"),
    ("--controller http://127.0.0.1.invalid", "must be https"),
    ("--controller ftp://127.0.0.1", "must be https"),
    ("--controller ftp://127.0.0.1 --controller-plain-http", "must be https"),
    ("--keys k --controller-plain-http", "need --controller"),
    ("--controller https://127.0.0.1 --controller-cert c", "go together"),
    ("--controller http://127.0.0.1 --controller-cert c --controller-key k", "need an https"),
    ("--controller http://127.0.0.1 --controller-address 127.0.0.2:1", "need an https"),
    ("--controller https://u:secret@controller.invalid", "no user"),
    ("--controller controller.invalid", "takes a URL")])
def test_unsafe_options_are_refused(actstore, arguments, complaint):
    run = actstore("serve", "--listen", 0, *arguments.split(), status=2)
    assert complaint in run.stderr and "secret" not in run.stderr


def test_the_controller_is_asked_once_for_each_caller(stocked, controller):
    with Server(stocked, "--controller", controller.url + "/") as server:
        controller.gate.clear()
        waiting = [server.send() for _ in range(20)]
        assert server.ask("/ping").status == 200
        controller.gate.set()
        for connection in waiting:
            with closing(connection):
                assert read_reply(connection).status == 200
        assert server.listed() == [1]
        assert server.listed(key=OTHER_KEY) == [2]
        assert server.ask(f"/api/v1/namespaces/{NS}/activations",
                          OTHER_KEY).status == 403
        assert server.ask(key="no colon").status == 401
    assert controller.asked == ["/api/v1/namespaces"] * 2


def test_more_callers_than_connections_to_the_controller(stocked, controller):
    keys = [f"{KEY}{number}" for number in range(60)]
    controller.namespaces = {basic(key): NS for key in keys[::2]}
    with Server(stocked, "--controller", controller.url) as server:
        for number, connection in enumerate([server.send(key=key) for key in keys]):
            with closing(connection):
                assert read_reply(connection).status == (401 if number % 2 else 200)


def test_a_refusal_is_remembered_briefly(stocked, controller):
    known = controller.namespaces
    controller.namespaces = {}
    with Server(stocked, "--controller", controller.url) as server:
        assert {server.ask().status for _ in range(20)} == {401}
        assert len(controller.asked) < 20
        controller.namespaces = known
        eventually(lambda: server.ask().status == 200)


def test_a_revoked_key_stops_working(stocked, controller):
    with Server(stocked, "--controller", controller.url,
                "--remember", 0) as server:
        assert server.listed() == [1]
        controller.namespaces.clear()
        assert refusal(server.ask()) == (
            401, "The supplied authentication is invalid")


def test_a_failing_controller_never_grants_access(stocked, controller):
    answers = [(500, f'["{NS}"]'), (302, f'["{NS}"]'), (403, ""), (200, "[]"),
               (200, "<html>"), (200, f'["{NS}","b"]'), (200, f'["{NS}"]x'),
               (200, f'{{"a":"{NS}"}}'), (200, f'["{NS}\\u0000x"]'),
               (200, '["a/b"]'), (200, '["' + "a" * 9000 + '"]')]
    with Server(stocked, "--controller", controller.url) as server:
        for number, controller.scripted in enumerate(answers):
            assert refusal(server.ask(key=f"{KEY}{number}"))[0] == 503
    assert controller.asked == ["/api/v1/namespaces"] * len(answers)
    assert "the controller failed: it answered with status 500" in server.log


@pytest.mark.parametrize("ip, trusted, status", [
    ("127.0.0.1", True, 200), ("127.0.0.1", False, 503),
    ("127.0.0.2", True, 503)])
def test_the_controllers_certificate_is_verified(stocked, ip, trusted, status):
    tls = make_certificate(stocked.folder, ip=ip)
    trust = ("--controller-ca", tls[0]) if trusted else ()
    with Controller(tls) as controller:
        with Server(stocked, "--controller", controller.url, *trust) as server:
            assert server.ask().status == status
        assert len(controller.asked) == (status == 200)


@pytest.mark.parametrize("shown, status", [("known", 200), ("other", 503), (None, 503)])
def test_a_client_certificate_is_shown_to_the_controller(stocked, shown, status):
    tls = make_certificate(stocked.folder)
    clients = {name: make_certificate(stocked.folder, name) for name in ("known", "other")}
    options = ["--controller-ca", tls[0]]
    if shown:
        options += ["--controller-cert", clients[shown][0], "--controller-key", clients[shown][1]]
    with Controller(tls, clients["known"][0]) as controller:
        with Server(stocked, "--controller", controller.url, *options) as server:
            assert server.ask().status == status


def test_a_client_key_that_does_not_fit_stops_the_start(stocked):
    first, second = (make_certificate(stocked.folder, name) for name in "ab")
    run = stocked("serve", "--listen", 0, "--controller", "https://127.0.0.1",
                  "--controller-cert", first[0], "--controller-key", second[1], status=1)
    assert "cannot use the private key" in run.stderr


@pytest.mark.parametrize("named, status", [("127.0.0.2", 200), ("127.0.0.1", 503)])
def test_the_certificate_must_name_the_url_and_not_the_address(stocked, named, status):
    tls = make_certificate(stocked.folder, ip=named)
    with Controller(tls) as controller:
        with Server(stocked, "--controller", "https://127.0.0.2", "--controller-ca", tls[0],
                    "--controller-address", f"127.0.0.1:{controller.server_port}") as server:
            assert server.ask().status == status


def test_plain_http_beyond_loopback_needs_its_option(stocked):
    """No request is made, so nothing is sent to the address."""
    url = "http://0.0.0.0:1"
    refused = stocked("serve", "--listen", 0, "--controller", url, status=2)
    assert "--controller-plain-http" in refused.stderr
    with Server(stocked, "--controller", url, "--controller-plain-http") as server:
        assert server.ask("/ping").status == 200
