"""Queries that have gone wrong for people who run activation stores."""
import time

from harness import FIXTURES, NS, record
from serving import LIST, OTHER_KEY, Server, refusal

HOUR_S = 3600


def ago_ms(seconds):
    return int((time.time() - seconds) * 1000)


def requests_to(sim, container):
    """For documents. A server also reads the definition now and then, and probes by key."""
    meters = sim.control(f"meters/{container}")
    return sum(meters[kind]["requests"]
               for kind in ("partition_queries", "range_queries", "feed_reads", "writes"))


def put_long_ago(actstore, age_s, number):
    """Stores a record as of its start, so that its copy has expired."""
    actstore.put([record(number, age_s)], "-X", f"clock.now={ago_ms(age_s)}")


def test_a_poll_is_one_query_to_one_partition(cosmos, sim):
    cosmos.put([record(1, 10), record(2, 2 * HOUR_S)])
    with Server(cosmos) as server:
        sim.control("reset")
        poll = "docs=true&limit=0&since={}&skip=0"
        assert server.listed(poll.format(ago_ms(60))) == [1]
        view = sim.control("meters/activations_query")
        assert view["partition_queries"]["requests"] == 1
        assert requests_to(sim, "activations") == 0
        assert server.listed(poll.format(ago_ms(3 * HOUR_S))) == [1, 2]


def test_an_idle_poller_stops_asking_the_primary(cosmos, sim):
    old = record(1, 48 * HOUR_S)
    cosmos.put([old])
    with Server(cosmos) as server:
        assert server.listed(f"since={old['start']}") == [1]
        sim.control("reset")
        for _ in range(100):
            assert server.listed(f"since={old['start'] + 1}") == []
        assert requests_to(sim, "activations") == 0


def test_the_last_record_is_found_however_old(cosmos, sim):
    cosmos.put([record(1)])
    now_ms = sim.control("clock", advance_ms=3 * HOUR_S * 1000)["now_ms"]
    with Server(cosmos) as server:
        assert server.listed("limit=1&skip=0") == [1]
        cosmos.put([record(2, start=now_ms - 1000)])
        sim.control("reset")
        assert server.listed("limit=1&skip=0") == [2]
        assert requests_to(sim, "activations") == 0


def test_a_late_record_with_an_old_start(actstore):
    put_long_ago(actstore, 2 * HOUR_S, 1)
    actstore.put([record(2, 3 * HOUR_S)])
    with Server(actstore) as server:
        assert server.listed("limit=1") == [1]
        assert server.listed("limit=2") == [1, 2]
        assert server.json("?count=true") == {"activations": 2}


def test_since_applies_to_start_and_a_put_shows_at_once(any_store):
    inner = record(1, 1)
    with Server(any_store) as server:
        assert server.listed() == []
        any_store.put([inner])
        assert server.listed() == [1]
        any_store.put([record(2, 30)])
        assert server.listed(f"since={inner['start'] + 1}") == []


def test_a_stopped_persister_leaves_it_to_the_primary(bare_cosmos, sim):
    bare_cosmos("init", "-X", "writers=any", "-X", "replica.max_lag=0")
    bare_cosmos("persist", "--from", "changes", "--to", "view", "--until-idle")
    sim.control("clock", advance_ms=30000)
    bare_cosmos.put([record(1)])
    with Server(bare_cosmos) as server:
        assert server.listed() == [1]
        assert 'reason="stale_watermark"} 1\n' in server.metrics()


def test_limits_and_a_rare_action(any_store):
    any_store.put([record(0, 400, name="rare"),
                   *(record(n, 301 - n, name="busy") for n in range(1, 301))])
    with Server(any_store) as server:
        assert server.listed("name=rare&limit=1") == [0]
        assert server.listed() == list(range(300, 270, -1))
        assert server.listed("limit=0") == list(range(300, 100, -1))
        assert server.ask(LIST + "?limit=201").status == 400
    with Server(any_store, "-X", "limit.max=50") as server:
        status, text = refusal(server.ask(LIST + "?limit=100&docs=true"))
        assert status == 400 and text.endswith(
            "The value '100' is not in the range of 0 to 50 for activations.")
        assert len(server.listed("limit=0")) == 50


def test_times_are_epoch_milliseconds(any_store):
    any_store.put([record(1, start=1700000000000)])
    with Server(any_store) as server:
        assert server.listed("since=1700000000000&upto=1700000000000") == [1]
        assert server.listed("upto=1700000000") == []
        assert server.listed("upto=-1") == []
        assert server.ask(LIST + "?since=2023-11-14").status == 400


def test_an_action_in_a_package(any_store):
    path = {"key": "path", "value": f"{NS}/p/a"}
    any_store.put([record(1, name="a", annotations=[path])])
    with Server(any_store) as server:
        assert server.listed("name=p%2Fa") == [1]
        assert server.listed("name=a") == []
        assert server.ask(f"{LIST}?name={NS}/p/a").status == 400


def test_a_trigger_has_no_end(any_store):
    any_store("put", FIXTURES / "wsk-get-trigger.txt")
    with Server(any_store) as server:
        summary, = server.json(key=OTHER_KEY)
    assert summary["statusCode"] == 0
    assert not {"end", "duration"} & set(summary)
