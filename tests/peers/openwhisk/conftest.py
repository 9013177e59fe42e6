from contextlib import closing

import pytest
import whisk
from gateway import Gateway
from harness import Program, Simulator


@pytest.fixture(autouse=True)
def needs_openwhisk():
    if not whisk.LIB:
        pytest.skip("OPENWHISK_LIB does not name the folder of a controller's jars")


@pytest.fixture
def sim():
    with closing(Simulator()) as simulator:
        yield simulator


@pytest.fixture
def cosmos(tmp_path, sim):
    """The program, on `sim` before init."""
    with closing(Program(tmp_path, sim.connection)) as program:
        yield program


@pytest.fixture
def both_containers(cosmos, sim):
    """A controller's settings."""
    cosmos("init", "-X", "writers=actstore")
    return {**whisk.PROVIDER, "whisk.actstore.connection": sim.connection}


@pytest.fixture
def local_view(cosmos, sim, tmp_path):
    """Takes the account from OpenWhisk's own settings."""
    cosmos("init", "-X", "view.connection=:memory:")
    return {**whisk.PROVIDER, **whisk.cosmos_settings(sim.endpoint),
            "whisk.actstore.settings.view.connection": str(tmp_path / "view.db")}


@pytest.fixture
def sqlite(tmp_path):
    return {**whisk.PROVIDER, "whisk.actstore.connection": str(tmp_path / "store.db")}


@pytest.fixture(params=["sqlite", "both_containers", "local_view"])
def any_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def gateway(cosmos, sim, tmp_path):
    """The way for OpenWhisk's own store into a primary that has no view yet."""
    cosmos("init", "-X", "view.connection=:memory:")
    with Gateway(sim, tmp_path) as running:
        yield running
