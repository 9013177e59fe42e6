"""The simulator, set to behave as Microsoft's Linux emulator is reported to."""
from contextlib import closing

import pytest
from harness import Program, Simulator, record


@pytest.fixture
def emulated(tmp_path):
    with closing(Simulator(ranges=1)) as sim, closing(Program(tmp_path, sim.connection)) as program:
        sim.control("account", consistency="Eventual", hides_rids=True, flaw="ignores_page_size")
        program("init", "-X", "writers=any")
        yield program


def test_a_list_does_not_load_the_whole_namespace(emulated):
    emulated.put(record(n, start=1700000000000 + n, logs=["x" * 20000]) for n in range(1, 501))
    assert emulated.listed("--docs", "--limit", 3) == [500, 499, 498]
    assert "fail" not in emulated("doctor").stdout


def test_a_long_tie_is_listed_exactly(emulated):
    emulated.put(record(1 + n * 7 % 2000, start=1700000000000) for n in range(2000))
    assert emulated.listed("--limit", 3) == [2000, 1999, 1998]
