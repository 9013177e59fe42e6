from contextlib import closing

import pytest

pytest.register_assert_rewrite("harness")
from harness import Program, Simulator  # noqa: E402


@pytest.fixture
def actstore(tmp_path):
    """The program, on a SQLite file that does not exist yet."""
    with closing(Program(tmp_path, "store.db")) as program:
        yield program


@pytest.fixture
def sim():
    """An empty simulated account."""
    with closing(Simulator()) as simulator:
        yield simulator


@pytest.fixture
def bare_cosmos(tmp_path, sim):
    """The program, on `sim` before init."""
    with closing(Program(tmp_path, sim.connection)) as program:
        yield program


@pytest.fixture
def cosmos(bare_cosmos):
    """The program, on `sim` after init."""
    bare_cosmos("init", "-X", "writers=actstore", "-X", "view.fill=all")
    return bare_cosmos


@pytest.fixture(params=["actstore", "cosmos"], ids=["sqlite", "cosmos"])
def any_store(request):
    return request.getfixturevalue(request.param)
