"""The latency options and controls of the cosmos-sim program."""
import subprocess
import time
from contextlib import closing

import pytest
from harness import BUILD, PATIENCE_S, Simulator, record


def test_options_set_the_accounts_latency():
    options = "--latency 20 --jitter 5 --slow-rate 0.25 --slow 3600000".split()
    with closing(Simulator(options=options)) as sim:
        assert sim.control("account").items() >= {
            "latency_ms": 20, "jitter_ms": 5, "slow_rate": 0.25, "slow_ms": 3600000}.items()


@pytest.mark.parametrize("option, value", [
    ("--latency", "-1"), ("--jitter", "5ms"), ("--slow", "3600001"), ("--slow-rate", "1.5"),
    ("--slow-rate", "nan"), ("--slow-rate", "")])
def test_a_bad_value_is_refused(option, value):
    done = subprocess.run([BUILD / "cosmos-sim", "--port", "0", option, value], text=True,
                          capture_output=True, timeout=PATIENCE_S)
    assert done.returncode == 2
    assert f"{option} needs a number" in done.stderr


def test_latency_changes_while_it_runs(cosmos, sim):
    sim.control("controls/activations", latency_ms=200)
    began = time.monotonic()
    cosmos.put([record(1)])
    assert time.monotonic() - began >= 0.2

    sim.control("account", slow_rate=1, slow_ms=3600000)
    assert "timed out" in cosmos("count", "orchard", "-X", "timeout=300ms", status=1).stderr
    sim.control("account", slow_rate=0)  # the controls themselves are never delayed
    assert cosmos.count() == 1
