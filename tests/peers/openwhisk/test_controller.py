"""A real controller with the provider."""
import json
import re
from contextlib import closing

import pytest
import whisk
from harness import NS, SIM_KEY, Program, eventually, id_of, read_line, record
from serving import LIST, OTHER_KEY, Server, make_certificate
from whisk import RealController, Wsk

needs_wsk = pytest.mark.skipif(not whisk.WSK, reason="WSK does not name the wsk program")


@needs_wsk
def test_wsk_sees_actions_sequences_and_triggers(any_store, tmp_path):
    with RealController(tmp_path / "controller", any_store) as controller:
        wsk = Wsk(tmp_path, controller.url)
        (tmp_path / "echo.js").write_text("unused")
        wsk("package", "create", "tools")
        wsk("action", "create", "tools/echo", "echo.js")
        wsk("action", "create", "twice", "--sequence", "tools/echo,tools/echo")
        wsk("trigger", "create", "bell")
        wsk("rule", "create", "ring", "bell", "tools/echo")

        action = wsk.json("action", "invoke", "tools/echo", "-b", "-p", "text", "žluť 🐎")
        got = controller.stored(action["activationId"])
        assert got == {**action, "logs": got["logs"]}
        assert wsk.json("activation", "get", action["activationId"])["logs"] == got["logs"]
        assert wsk.json("activation", "result", "--last") == {"text": "žluť 🐎"}
        assert "stdout: echoed" in wsk("activation", "logs", "--last")

        sequence = wsk.json("action", "invoke", "twice", "-b")["activationId"]
        steps = controller.stored(sequence)["logs"]
        assert [controller.stored(step)["cause"] for step in steps] == [sequence] * 2

        trigger = wsk("trigger", "fire", "bell").split()[-1]
        [outcome] = map(json.loads, controller.stored(trigger)["logs"])
        assert controller.stored(outcome["activationId"])["name"] == "echo"

        runs = {action["activationId"], *steps, outcome["activationId"]}
        for name, expected in (([], runs | {sequence, trigger}), (["tools/echo"], runs)):
            assert set(re.findall(r"\b\w{32}\b", wsk("activation", "list", *name))) == expected
        assert controller.json("?count=true") == {"activations": 6}
        assert "does not exist" in wsk("activation", "get", id_of(1), succeeds=False)

        with wsk.start("activation", "poll", "--since-minutes", "10") as poll:
            try:
                unseen = runs | {sequence, trigger}
                for _ in range(2):
                    while unseen:
                        line = read_line(poll.stdout)
                        assert line, "wsk has ended"
                        unseen -= set(re.findall(r"^Activation: .*\((\w+)\)", line))
                    unseen = {controller.invoke()}
            finally:
                poll.kill()
    assert SIM_KEY not in controller.log() and "gave up" not in controller.log()


def test_odd_records_and_failures_reach_the_caller_as_from_openwhisk(
        both_containers, cosmos, sim, tmp_path):
    settings = {**both_containers, "whisk.actstore.settings.timeout": "3s"}
    with RealController(tmp_path / "controller", settings) as controller:
        exact = {"big": 2**70}
        odd = controller.invoke(**exact)
        assert controller.stored(odd)["response"]["result"] == exact

        cosmos.put([record(1, logs=["\uffff"]), record(2, subject="ab")])
        assert controller.json(f"/{id_of(1)}")["logs"] == ["\uffff"]
        unreadable = controller.ask(f"{LIST}/{id_of(2)}")
        assert (unreadable.status, unreadable.body["error"]) == (
            500, "Resource is corrupted and cannot be read.")
        assert [each["activationId"] for each in controller.json("?docs=true")] == [id_of(1), odd]
        assert len(controller.json("?since=-5")) == 3 and controller.json("?upto=-5") == []

        sim.control("controls/activations", outage="503")
        down = controller.ask(f"{LIST}/{id_of(3)}")
        assert (down.status, down.body["error"]) == (500, "There was an internal server error.")


def test_a_stopping_controller_stores_what_an_outage_held_back(
        both_containers, cosmos, sim, tmp_path):
    settings = {**both_containers, "whisk.actstore.settings.timeout": "1s",
                "whisk.controller.activation.polling-from-db": False}
    with RealController(tmp_path / "controller", settings) as controller:
        controller.stored(controller.invoke())
        sim.control("controls/activations", outage="503")
        for _ in range(10):
            controller.invoke()
        eventually(lambda: "holding activations in memory" in controller.log())
        controller.process.terminate()
        eventually(lambda: not controller.is_listening())
        sim.control("controls/activations", outage="none")
    assert cosmos.count() == 11
    assert "0 missing" in cosmos("check").stdout


def test_what_is_lost_at_shutdown_is_logged(both_containers, sim, tmp_path):
    settings = {**both_containers, "whisk.actstore.drain-timeout": "100 ms",
                "whisk.controller.activation.polling-from-db": False}
    with RealController(tmp_path / "controller", settings) as controller:
        sim.control("controls/activations", outage="hang")
        lost = controller.invoke()
        controller.invoke()  # by its end, the invoker has handed over the first record
    assert f"gave up storing activation {NS}/{lost}" in controller.log()


@pytest.mark.parametrize("settings, complaint", [
    ({}, "needs whisk.actstore.connection"),
    ({"whisk.actstore.connection": f"AccountKey={SIM_KEY}"}, "AccountEndpoint"),
    ({"whisk.actstore.connection": ":memory:", "whisk.actstore.settings.tmeout": 1}, "tmeout")],
    ids=range(3))
def test_a_bad_setting_is_named_and_the_key_is_not(settings, complaint, tmp_path):
    controller = RealController(tmp_path / "controller", {**whisk.PROVIDER, **settings})
    with pytest.raises(AssertionError, match=complaint), controller:
        pass
    assert SIM_KEY not in controller.log()


@needs_wsk
def test_serve_answers_as_the_controller_does(both_containers, cosmos, tmp_path):
    with (RealController(tmp_path / "controller", both_containers) as controller,
          Server(cosmos, "--controller", controller.url) as server):
        first, failed = controller.invoke(n=1), controller.invoke(error="no")
        controller.stored(first), controller.stored(failed)
        cosmos.put([record(1, end=0, duration=None, age_s=60)])
        for suffix in ("", "?docs=true", "?limit=1&skip=1", "?name=echo", "?name=a/b/c",
                       "?count=true", "?count=true&docs=true", "?limit=201", "?limit=x", "?skip=-1",
                       "?since=x", "?upto=-1", f"/{first}", f"/{failed}/result", f"/{first}/logs",
                       f"/{id_of(1)}", f"/{id_of(2)}", "/abc", "/" + "g" * 32):
            theirs, ours = controller.ask(LIST + suffix), server.ask(LIST + suffix)
            if theirs.status != 200:
                del theirs.body["code"], ours.body["code"]  # the request's id
            assert (ours.status, ours.body) == (theirs.status, theirs.body), suffix
        assert server.ask(key=OTHER_KEY).status == 401
        wsk = Wsk(tmp_path, server.url)
        assert wsk.json("activation", "result", "--last") == {"error": "no"}


def test_serve_reaches_a_controller_with_a_shared_certificate(sqlite, tmp_path):
    """Some controllers ignore their client-auth setting, so a refusal is not tested here."""
    tls = make_certificate(tmp_path)
    with (RealController(tmp_path / "controller", sqlite, tls=tls) as controller,
          closing(Program(tmp_path, "store.db")) as program):
        activation = controller.stored(controller.invoke())
        with Server(program, "--controller", controller.url, "--controller-ca", tls[0],
                    "--controller-cert", tls[0], "--controller-key", tls[1]) as server:
            assert server.json("?docs=true") == [activation]
