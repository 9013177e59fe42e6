"""The archive in Blob storage, against Azurite on loopback."""
import base64
import gzip
import hmac
import json
import os
import re
import signal
import ssl
import subprocess
import time
import urllib.parse
import urllib.request
import uuid
from contextlib import closing

import pytest
from entra import Entra
from harness import NS, ROOT, Program, eventually, json_lines, numbers, read_line, record
from serving import make_certificate

AZURITE = ROOT / "tests/azurite/node_modules/azurite/dist/src/blob/main.js"
ACCOUNT, KEY = "orchard", b"a made-up key that guards nothing"
NOON = 1700049600000  # 2023-11-15T12:00:00Z
HOUR = 3600000


def sas(permissions):
    """For the whole account."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z",
              "sv": "2019-12-12"}
    signed = f"{ACCOUNT}\n{permissions}\nb\nsco\n\n{fields['se']}\n\n\n{fields['sv']}\n"
    signature = base64.b64encode(hmac.digest(KEY, signed.encode(), "sha256"))
    return urllib.parse.urlencode({**fields, "sig": signature})


class Azurite:
    def __init__(self, folder):
        self.certificate, key = make_certificate(folder)
        self.process = subprocess.Popen(
            ["node", AZURITE, "--blobHost", "127.0.0.1", "--blobPort", "0", "--silent",
             "--disableTelemetry", "--inMemoryPersistence", "--oauth", "basic",
             "--cert", self.certificate, "--key", key],
            env={"PATH": os.environ["PATH"],
                 "AZURITE_ACCOUNTS": f"{ACCOUNT}:{base64.b64encode(KEY).decode()}"},
            cwd=folder, stdout=subprocess.PIPE, bufsize=0)
        while not (found := re.search(r"listens on (\S+)", line := read_line(self.process.stdout))):
            assert line, "Azurite has ended"
        self.url = f"{found[1]}/{ACCOUNT}"
        context = ssl.create_default_context(cafile=self.certificate)
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                  urllib.request.HTTPSHandler(context=context))

    def send(self, url, data=None):
        request = urllib.request.Request(
            f"{url}{'&' if '?' in url else '?'}{sas('rwdlc')}", data,
            {"x-ms-blob-type": "BlockBlob", "content-type": "application/gzip"},
            method="GET" if data is None else "PUT")
        with self.opener.open(request) as reply:
            return reply.read()

    def names(self, container):
        return re.findall("<Name>(.*?)</Name>",
                          self.send(f"{container}?restype=container&comp=list").decode())

    def close(self):
        with self.process:
            self.process.kill()


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with closing(Azurite(tmp_path_factory.mktemp("azurite"))) as server:
        yield server


@pytest.fixture
def container(azurite):
    """The URL of one that does not exist yet."""
    return f"{azurite.url}/c{uuid.uuid4().hex}"


@pytest.fixture
def source(actstore, azurite):
    """Four hours of two namespaces. Record n starts n half hours after noon."""
    actstore.env.update(ACTSTORE_TLS_CA_FILE=str(azurite.certificate),
                        ACTSTORE_ARCHIVE_SAS=sas("rwdlc"))
    actstore.put(record(n, start=NOON + n * HOUR // 2, namespace=NS if n % 4 else "other")
                 for n in range(8))
    return actstore


def archive(program, url, status=0):
    return program("persist", "--from", "changes", "--to", f"archive:{url}", "--until-idle",
                   status=status)


def restore(program, *arguments, status=0):
    """The numbers of the records that `put` brings into a new store, and what it said."""
    target = ("-X", f"connection={uuid.uuid4().hex}.db")
    said = program("put", *target, *arguments, status=status).stderr
    return sorted(numbers(program.lines("export", *target))), said


def test_a_second_run_goes_on_from_the_position_in_the_container(source, azurite, container):
    url = f"{container}/a%20b&c/deep"
    assert json.loads(archive(source, url).stdout)["stored"] == 8
    source.put([record(8, start=NOON)])
    assert json.loads(archive(source, url + "/").stdout)["stored"] == 1
    names = azurite.names(container)
    assert names[0] == "a b&amp;c/deep/.actstore.json" and len(names) == 6
    assert re.fullmatch(r".*/deep/date=2023-11-15/hour=12/part-\w{16}-\d{6}\.jsonl\.gz", names[1])
    assert restore(source, url)[0] == list(range(9))


@pytest.mark.parametrize("place", ["blob", "folder"])
def test_put_takes_a_namespace_and_times(source, container, place):
    url = container if place == "blob" else "folder"
    archive(source, url)
    assert restore(source, url, "--namespace", "other")[0] == [0, 4]
    assert restore(source, f"archive:{url}", "--namespace", NS, "--since", NOON + HOUR // 2 + 1,
                   "--upto", "2023-11-15T15:00:00Z")[0] == [2, 3, 5, 6]
    assert restore(source, f"{url}/date=2023-11-15", "--since", NOON + 3 * HOUR)[0] == [6, 7]
    assert restore(source, url, "--since", "1h")[0] == []
    (source.folder / "empty").mkdir()
    wrong = f"{url}/typo" if place == "blob" else "empty"
    assert "is no archive" in restore(source, wrong, "--since", 0, status=1)[1]


def test_a_damaged_file_is_named_and_other_hours_are_not_read(source, azurite, container):
    archive(source, container)
    sound = gzip.compress(json_lines([record(9, start=NOON)]) + b"{}\n")
    azurite.send(f"{container}/date%3D2023-11-15/hour%3D12/a.jsonl.gz", sound)
    azurite.send(f"{container}/date%3D2023-11-15/hour%3D13/b.jsonl.gz", b"not gzip")
    restored, said = restore(source, container, status=1)
    assert restored == [*range(8), 9]
    assert "a.jsonl.gz: line 2: " in said and "b.jsonl.gz: it is not a sound gzip" in said
    assert restore(source, container, "--since", NOON + 2 * HOUR)[0] == [4, 5, 6, 7]


def test_a_file_larger_than_a_reply_comes_back_whole(source, container):
    logs = [base64.b64encode(os.urandom(9 << 20)).decode()]
    source.put([record(9, start=NOON, logs=logs)])
    archive(source, container)
    source("put", "-X", "connection=copy.db", container)
    assert source.json("get", "-X", "connection=copy.db", NS, f"{9:032x}", "--logs")["logs"] == logs


def test_purge_erases_a_namespace_from_it(source, azurite, container):
    archive(source, container)
    assert source.json("purge", NS, "--archive", container, "--json")["archived"] == 6
    assert len(restore(source, container)[0]) == 8
    source("purge", NS, "--archive", container, "--yes")
    assert restore(source, container)[0] == [0, 4]
    assert sum(name.endswith(".gz") for name in azurite.names(container)) == 2


def test_a_standby_writes_nothing_twice(source, azurite, container):
    source.env.update(ACTSTORE_ARCHIVE_ROLL="100ms", ACTSTORE_PERSIST_INTERVAL="100ms")
    azurite.send(f"{container}?restype=container", b"")
    pair = [source.start("persist", "--from", "changes", "--to", f"archive:{container}")
            for _ in range(2)]
    eventually(lambda: len(azurite.names(container)) >= 5)
    assert "archive" in source("status", "--archive", container).stdout
    for process in pair:
        process.send_signal(signal.SIGTERM)
    assert sorted(json.loads(process.communicate()[0])["stored"] for process in pair) == [0, 8]


def test_a_sas_is_checked_at_once_and_never_shown(source, container):
    token = source.env["ACTSTORE_ARCHIVE_SAS"]
    said = [archive(source, f"{container}?{token}", status=2).stderr,
            source("put", f"{container}?{token}", status=2).stderr,
            source("persist", "--from", "changes", "--to", f"{container}?{token}", status=2).stderr]
    assert "ACTSTORE_ARCHIVE_SAS" in said[0]
    assert "ContainerNotFound" in restore(source, container, status=1)[1]
    archive(source, container)

    source.env["ACTSTORE_ARCHIVE_SAS"] = "?" + sas("rl")
    assert len(restore(source, container)[0]) == 8
    said.append(source("purge", NS, "--yes", "--archive", container, status=1).stderr)
    assert "permissions of archive.sas" in said[-1] and source.count() == 6
    assert "sig=" not in "".join(said)
    del source.env["ACTSTORE_ARCHIVE_SAS"]
    assert "archive.sas" in archive(source, container, status=2).stderr


def test_an_identity_stands_in_for_a_sas(source, container, tmp_path, sim):
    def issue(resource, number):
        """Azurite checks a token's claims, and not its signature."""
        now = int(time.time())
        claims = {"aud": resource, "iss": "https://sts.windows.net/a-tenant/",
                  "nbf": now - 60, "iat": now - 60, "exp": now + 3600}
        parts = (json.dumps(part).encode() for part in ({"alg": "RS256", "typ": "JWT"}, claims, 0))
        token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        if "cosmos" in resource:
            sim.control("tokens", token=token, expires_ms=2**52)
        return token

    with closing(Entra(issue)) as entra, closing(Program(tmp_path, sim.connection)) as cosmos:
        cosmos("init", "-X", "writers=actstore")
        cosmos.env.update(entra.variables(tmp_path), ACTSTORE_IDENTITY="workload",
                          ACTSTORE_TLS_CA_FILE=source.env["ACTSTORE_TLS_CA_FILE"])
        sim.control("account", keys_disabled=True)
        cosmos.put([record(1), record(2)])
        archive(cosmos, container)
        assert entra.asked == 3
        entra.scripted = [(503, {})]
        assert restore(cosmos, container)[0] == [1, 2]
