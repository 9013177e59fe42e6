"""Putting a backup of the primary's documents, some of which are packed."""
import base64
import hashlib
import itertools
import json
import resource

import pytest
from harness import NS, SANITIZED, id_of, json_lines, record

SMALL = record(1, response={"statusCode": 0, "result": {"ticks": 2 ** 63 - 1}})
LARGE = record(2, logs=[f"{n:01000}" for n in range(2200)])


@pytest.fixture
def documents(cosmos, sim):
    """The primary's documents for SMALL and LARGE, and then LARGE's three parts."""
    def find(key):
        return sim.control("find/activations", key=key, id=key)["document"]
    cosmos.put([SMALL, LARGE])
    small, large = (find(f"{NS}|{id_of(number)}") for number in (1, 2))
    return small, large, *(find(f"|part|{large['_packed']['sha256']}|{n}") for n in range(3))


def test_packed_records_are_rebuilt_in_any_order(actstore, documents):
    small, large, *parts = documents
    for number, order in enumerate(itertools.islice(
            itertools.permutations([large, *parts]), 0, None, 5)):
        store = ("-X", f"connection={number}.db")
        done = actstore("put", *store, input=json.dumps({"Documents": [small, *order]}).encode())
        assert done.stderr == "actstore: stored 2, skipped 3, failed 0\n"
        stored = sorted(actstore.lines("export", *store), key=lambda each: each["activationId"])
        assert stored == [SMALL, LARGE]


def test_a_backup_that_lacks_something_stores_nothing_wrong(actstore, documents):
    small, large, *parts = documents
    stripped = [{name: value for name, value in each.items() if name[0] != "_"}
                for each in documents]
    for backup, cause, failed in [
            ([parts[0], large, parts[2]], "<stdin>:2:1: cannot rebuild this packed record: "
                                          "part 2 of 3 is not in this input", 1),
            ([large, parts[0], {**parts[1], "_note": parts[0]["_note"]}, parts[2]], "SHA-256", 1),
            ([{**small, "_bytes": "AAAA"}], "SHA-256", 1),
            ([{**small, "activationId": id_of(3)}], "another record", 1),
            (stripped, "only the shortened copy", 2)]:
        done = actstore.put(backup, status=1)
        assert done.stderr.count(cause) == failed
        assert done.stderr.endswith(f"failed {failed}\n")
    actstore.env["TMPDIR"] = "absent"
    assert "TMPDIR" in actstore.put([large, *parts], status=1).stderr
    assert actstore.count() == 0


def test_the_parts_of_a_deleted_record_are_skipped(actstore, documents):
    _, large, *parts = documents
    tombstone = {"id": large["id"], "_deleted": True, "_packed": large["_packed"]}
    assert actstore.put([tombstone, *parts]).stderr == "actstore: stored 0, skipped 4, failed 0\n"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs more memory than the cap")
def test_waiting_parts_take_no_memory(actstore, tmp_path):
    parts, shortened = [], []
    for number in range(90):
        whole = json.dumps(record(number, logs=["x" * 1000000])).encode()
        sha256 = hashlib.sha256(whole).hexdigest()
        parts.append({"id": f"|part|{sha256}|0", "_note": base64.b64encode(whole).decode()})
        shortened.append(record(number, _packed={"size": len(whole), "sha256": sha256, "parts": 1}))
    (tmp_path / "scratch").mkdir()
    actstore.env["TMPDIR"] = "scratch"
    done = actstore("put", input=json_lines(parts + shortened), preexec_fn=lambda: (
        resource.setrlimit(resource.RLIMIT_DATA, (80 << 20, 80 << 20))))
    assert done.stderr == "actstore: stored 90, skipped 90, failed 0\n"
    assert not any((tmp_path / "scratch").iterdir())
