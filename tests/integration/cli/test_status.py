"""actstore status. tests/unit/inspect/ has each problem, on virtual time."""
import json
import socket

from harness import NS, eventually, record


def test_a_new_store_is_healthy(any_store):
    any_store.put([record(1), record(2), record(3, namespace="meadow")])
    text = any_store("status").stdout
    assert "writers=actstore" in text and "View     in use" in text
    assert text.index(NS, text.index("Busiest, of 3 records")) < text.index("meadow")
    assert text.endswith("Problems\n  none\n")
    assert any_store.json("status", "--json")["busiest"]["namespaces"][0]["records"] == 2


def test_it_names_the_persister_and_fails_without_one(bare_cosmos):
    def report():
        return json.loads(bare_cosmos.start("status", "--json").communicate()[0])

    bare_cosmos("init", "-X", "writers=any")
    assert "no_persister: " in bare_cosmos("status", status=1).stdout
    persist = bare_cosmos.start("persist", "--from", "changes", "--to", "view")
    eventually(lambda: report()["healthy"])
    assert f"active as {socket.gethostname()}:{persist.pid}" in bare_cosmos("status").stdout
    persist.terminate()
    persist.wait()
    assert "not active" in bare_cosmos("status", status=1).stdout


def test_a_missing_store_is_an_error(actstore):
    assert "does not exist" in actstore("status", status=1).stderr
