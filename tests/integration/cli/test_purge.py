"""actstore purge. tests/unit/purge/ has the races, on virtual time."""
import os

import pytest
from harness import NS, numbers, record


def test_it_erases_only_when_told_to(actstore):
    actstore.put([record(1), record(2), record(3, namespace="meadow")])
    actstore("persist", "--from", "changes", "--to", "archive:kept", "--until-idle")

    told = actstore("purge", NS, "--archive", "kept").stdout
    assert "2 records" in told and "2 lines" in told and "Add --yes" in told
    assert actstore.count() == 2

    report = actstore.json("purge", NS, "--archive", "kept", "--yes", "--json")
    assert (report["erased"], report["records"], report["archived"]) == (True, 2, 2)
    assert numbers(actstore.lines("export")) == [3]
    assert NS.encode() + b"/" not in (actstore.folder / "store.db").read_bytes()
    restored = ("-X", "connection=restored.db")
    actstore("put", "kept", *restored)
    assert numbers(actstore.lines("export", *restored)) == [3]
    assert "not searched" in actstore("purge", NS, "--yes").stdout


def test_mistakes_erase_nothing(actstore):
    assert "does not exist" in actstore("purge", NS, "--yes", status=1).stderr
    actstore.put([record(1)])
    actstore("purge", "--yes", status=2)
    actstore("purge", "", "--yes", status=2)
    actstore("purge", NS + "|", "--yes", status=2)
    assert "no folder" in actstore("purge", NS, "--yes", "--archive", "gone", status=1).stderr
    assert actstore.count() == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_root_leaves_the_services_files_theirs(cosmos):
    def owners():
        return {path.stat().st_uid for path in cosmos.folder.rglob("*")}

    cosmos.put([record(1), record(2, namespace="meadow")])
    cosmos.env.update(ACTSTORE_VIEW_CONNECTION="view.db")
    for sink in "view", "archive:kept":
        cosmos("persist", "--from", "changes", "--to", sink, "--until-idle")
    for path in cosmos.folder.rglob("*"):
        os.chown(path, 4711, 4711)
    assert cosmos.json("purge", NS, "--yes", "--archive", "kept", "--json")["archived"] == 1
    assert NS.encode() not in (cosmos.folder / "view.db").read_bytes()
    assert owners() == {4711}
