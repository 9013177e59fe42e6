"""multiprocessing and gunicorn, whose workers are forked from a parent with an open store."""
import http.client
import json
import multiprocessing
import pickle
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from actstore import Error, Store

RECORD = json.loads((Path(__file__).parents[1] / "record.json").read_text(encoding="utf-8"))
PATIENCE_S = 60
stores = {}


def numbered(number):
    return {**RECORD, "activationId": f"{number:032x}"}


def count_elsewhere(path):
    """A process that closes the file deletes its log, unless another one holds a lock on it."""
    code = "import actstore, sys\nwith actstore.Store(sys.argv[1]) as s: print(s.count('guest'))"
    return int(subprocess.check_output([sys.executable, "-c", code, path], timeout=PATIENCE_S))


def open_own(path):
    stores["own"] = Store(path)


def put_own(number):
    return stores["own"].put(numbered(number))


def use_inherited():
    with pytest.raises(Error) as caught:
        stores["parent"].put(numbered(0))
    stores["parent"].close()
    return caught.value.status


def test_what_workers_put_outlasts_the_parents_store(tmp_path):
    path = str(tmp_path / "store.db")
    with Store(path) as parent:
        parent.put(numbered(0))
        pool = multiprocessing.get_context("fork").Pool(2, open_own, [path])
    with pool:
        for first in range(1, 101, 25):
            assert all(pool.map_async(put_own, range(first, first + 25)).get(PATIENCE_S))
            assert count_elsewhere(path) == first + 25


def test_an_inherited_store_is_refused_while_the_parents_threads_use_it(tmp_path):
    done = threading.Event()
    put = []

    def keep_putting():
        while not done.is_set():
            put.append(stores["parent"].put(numbered(len(put) + 1)))

    with Store(str(tmp_path / "store.db")) as stores["parent"]:
        writer = threading.Thread(target=keep_putting)
        writer.start()
        try:
            for _ in range(5):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    assert pool.apply_async(use_inherited).get(PATIENCE_S) == "misuse"
        finally:
            done.set()
            writer.join()
        assert stores["parent"].count("guest") == len(put) > 0


def test_a_store_cannot_be_sent_to_a_worker(store):
    with pytest.raises(TypeError, match="open one there"):
        pickle.dumps(store)


APP = """import actstore, functools, json, os
with open(os.environ["RECORD"], encoding="utf-8") as file:
    record = json.load(file)
masters = actstore.Store("store.db")

@functools.cache
def store():
    return actstore.Store("store.db")

def app(environ, start_response):
    store().put({**record, "activationId": environ["PATH_INFO"][1:]})
    start_response("200 OK", [])
    return [str(store().count("guest")).encode()]
"""


def test_gunicorns_workers_share_a_file_with_their_master(tmp_path, monkeypatch):
    (tmp_path / "app.py").write_text(APP)
    monkeypatch.setenv("RECORD", str(Path(__file__).parents[1] / "record.json"))
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "--preload", "--workers", "2", "--threads", "2",
             "--bind", f"fd://{listener.fileno()}", "app:app"],
            cwd=tmp_path, pass_fds=[listener.fileno()]) as server:
        try:
            for number in range(1, 11):
                client = http.client.HTTPConnection(*listener.getsockname(), timeout=PATIENCE_S)
                client.request("GET", f"/{number:032x}")
                assert int(client.getresponse().read()) == number
                client.close()
        finally:
            server.terminate()
        assert server.wait(PATIENCE_S) == 0
    assert count_elsewhere(str(tmp_path / "store.db")) == 10
