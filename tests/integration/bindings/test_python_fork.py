"""multiprocessing.Pool, whose workers are forked from a parent that has the store open."""
import json
import multiprocessing
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from actstore import Error, Store

RECORD = json.loads((Path(__file__).parent / "record.json").read_text(encoding="utf-8"))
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
