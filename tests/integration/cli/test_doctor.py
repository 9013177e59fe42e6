"""actstore doctor as a process. tests/unit/doctor breaks each assumption in turn."""
import json
import re
import signal
import socket
from contextlib import closing

import pytest
from harness import NS, SIM_KEY, Program, Simulator, eventually, id_of, record
from serving import make_certificate


@pytest.fixture
def busy(cosmos):
    cosmos.put(record(n, logs=["a tenant's secret " * 50]) for n in range(1, 201))
    return cosmos


def verdicts(output):
    lines = re.findall(r"^(pass|warn|fail)  (\w+)", output, re.M)
    return {name: verdict for verdict, name in lines}


def test_a_sound_account_passes_and_is_priced(busy, sim):
    sim.control("account", read_only=True)
    done = busy("doctor")
    assert set(verdicts(done.stdout).values()) == {"pass"}
    assert "Estimates for 20 pollers" in done.stdout and done.stderr == ""

    report = busy.json("doctor", "--json", "--pollers", 1000)
    assert report["measured"]["ranges"] == 4
    alone, local = report["estimates"][:2]
    assert alone["consumed_ru_per_s"] == pytest.approx(1.4 * 4 * 1000, rel=0.01)
    assert (local["deployment"], local["primary_ru_per_s"]) == ("Local view, 1 reader", 400)


def test_only_a_failure_exits_with_1(busy, sim):
    sim.control("account", consistency="Eventual")
    assert verdicts(busy("doctor").stdout)["consistency"] == "warn"
    sim.control("account", flaw="refuses_feed")
    done = busy("doctor", status=1)
    assert verdicts(done.stdout)["feed"] == "fail"
    assert "--record FILE" in done.stdout and "Estimates" not in done.stdout


def test_a_wrong_key_or_port_is_named(bare_cosmos, sim):
    bare_cosmos.env["ACTSTORE_CONNECTION"] = f"AccountEndpoint={sim.endpoint};AccountKey=d3Jvbmc="
    assert verdicts(bare_cosmos("doctor", status=1).stdout) == {
        "name": "pass", "tls": "pass", "clock": "pass", "credentials": "fail"}
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        bare_cosmos.env["ACTSTORE_CONNECTION"] = (
            f"AccountEndpoint=http://127.0.0.1:{reserved.getsockname()[1]};AccountKey={SIM_KEY}")
        assert verdicts(bare_cosmos("doctor", status=1).stdout) == {"name": "fail"}


def test_an_untrusted_certificate_fails(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with closing(Simulator(options=("--cert", certificate, "--key", key))) as sim, \
            closing(Program(tmp_path, sim.connection)) as program:
        assert verdicts(program("doctor", status=1).stdout) == {"name": "pass", "tls": "fail"}
        trusting = verdicts(program("doctor", "-X", f"tls.ca_file={certificate}", status=1).stdout)
        assert (trusting["tls"], trusting["primary"]) == ("pass", "fail")


def test_a_record_is_fit_for_strangers(busy, tmp_path):
    assert verdicts(busy("doctor", "--write", "--record", "out.json").stdout)["removal"] == "pass"
    text = (tmp_path / "out.json").read_text()
    assert {200, 201, 204, 304, 404, 409, 412} == {
        exchange["status"] for exchange in json.loads(text)["exchanges"]}
    for private in (NS, "prune", "tenant's secret", SIM_KEY, "sig%3D", id_of(200)):
        assert private not in text
    assert "cannot write" in busy("doctor", "--record", "no/folder", status=1).stderr


def test_a_signal_removes_the_scratch_containers(busy, sim):
    process = busy.start("doctor", "--write", "-X", "view.container=trial")
    sim.control("controls/trial", latency_ms=20)
    eventually(lambda: sim.control("meters/trial")["writes"]["requests"] > 0)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 1
    assert sim.control("contents/trial")["ranges"] == []


def test_it_is_for_cosmos_db(actstore):
    actstore("init")
    assert "names a SQLite store" in actstore("doctor", status=2).stderr
    del actstore.env["ACTSTORE_CONNECTION"]
    assert "set ACTSTORE_CONNECTION" in actstore("doctor", status=2).stderr
