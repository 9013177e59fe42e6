"""OpenWhisk's own Cosmos DB store, on the same primary as actstore."""
import itertools
from contextlib import ExitStack

import pytest
import whisk
from harness import NS, eventually, id_of, record
from serving import Server
from whisk import RealController


@pytest.fixture
def controller_on(gateway, sim, tmp_path):
    """Makes a controller that differs from a stock one by `changes`."""
    numbers = itertools.count()

    def make(changes):
        # The gateway makes up resource ids, which actstore would take for another primary's.
        endpoint = sim.endpoint if changes else gateway.endpoint
        return RealController(tmp_path / f"controller{next(numbers)}",
                              {**whisk.cosmos_settings(endpoint), **changes},
                              options=[*whisk.QUICK_START, *gateway.jvm_options])
    return make


def test_each_reads_what_the_other_wrote(controller_on, cosmos):
    in_package = [{"key": "path", "value": "shared/tools/prune"}]
    cosmos("init")
    cosmos.put([record(1, age_s=9, logs=["žluť 🐎"], annotations=in_package),
                record(2, age_s=8, end=0, duration=None), record(3, age_s=7, code=2)])
    cosmos("delete", NS, id_of(3))
    with controller_on({}) as stock, Server(cosmos) as server:
        theirs = [stock.stored(stock.invoke(**arguments))["activationId"]
                  for arguments in ({"text": "žluť 🐎", "ratio": 0.5}, {"error": "no"})]
        assert [each["activationId"] for each in stock.json()] == [
            *reversed(theirs), id_of(2), id_of(1)]
        for suffix in ("", "?docs=true", "?name=tools/prune", "?name=echo&count=true",
                       "?skip=1&limit=2", *(f"/{each}" for each in (*theirs, id_of(1), id_of(2)))):
            assert server.json(suffix) == stock.json(suffix), suffix
        assert stock.ask(f"{whisk.LIST}/{id_of(3)}").status == 404


def test_openwhisk_reads_packed_records_in_their_shortened_form(controller_on, cosmos):
    packed = [record(1, logs=["x" * 1000] * 3000), record(2, subject="ab"),
              record(3, response={"statusCode": 0, "result": {"big": 2**70, "small": 1}}),
              record(4, logs=["\uffff"]), record(5, version="0.0.0")]
    cosmos("init")
    cosmos.put(packed)
    with controller_on({}) as stock:
        shortened = [stock.json(f"/{each['activationId']}") for each in packed]
        assert [each["annotations"][-1]["key"] for each in shortened] == ["shortened"] * 5
        assert shortened[2]["response"]["result"]["small"] == 1
        assert len(stock.json("?docs=true")) == len(stock.json()) == 5
        assert stock.json("?count=true") == {"activations": 5}
    assert cosmos.json("get", NS, id_of(1))["logs"] == packed[0]["logs"]


class Cluster:
    """Two controllers, each with its invoker, that are replaced one at a time."""

    def __init__(self, controller_on, stack):
        self.start = lambda changes: stack.enter_context(controller_on(changes))
        self.controllers = [self.start({}), self.start({})]
        self.expected = []

    def replace(self, index, changes):
        self.controllers.pop(index).__exit__()
        self.verify()
        self.controllers.insert(index, self.start(changes))
        self.verify()

    def verify(self):
        """Each runs an action. Every list must show it at once, and every poll soon."""
        for writer in self.controllers:
            self.expected.insert(0, writer.invoke())
            # Until the writer itself lists the record, its put may be between the containers.
            eventually(lambda: self.listed(writer, "?limit=1") == self.expected[:1])
            poll = f"?since={writer.json('/' + self.expected[0])['start']}"
            for reader in self.controllers:
                assert self.listed(reader, "?limit=0") == self.expected
                assert reader.json("?count=true") == {"activations": len(self.expected)}
                eventually(lambda: self.listed(reader, poll) == self.expected[:1])

    @staticmethod
    def listed(controller, query):
        return [each["activationId"] for each in controller.json(query)]


PERSIST = ("persist", "--from", "changes", "--to", "view")


def test_the_guide_with_a_view_in_cosmos_db(controller_on, cosmos, sim):
    """The steps of docs/guide/controller.md."""
    with ExitStack() as stack:
        cluster = Cluster(controller_on, stack)
        cluster.verify()
        assert cosmos.json("init")["writers"] == "any"
        persister = cosmos.start(*PERSIST)
        for index in range(2):
            cluster.replace(index, whisk.PROVIDER)

        assert "--yes" in cosmos("init", "-X", "writers=actstore", status=2).stderr
        sim.control("clock", advance_ms=11 * 60_000)
        cluster.verify()
        cosmos("init", "-X", "writers=actstore")
        persister.terminate()
        cluster.verify()
        assert "0 missing, 0 different, 0 extra" in cosmos("check").stdout

        cosmos("init", "-X", "writers=any")
        cosmos.start(*PERSIST)
        for index in range(2):
            cluster.replace(index, {})


def test_the_guide_with_local_views(controller_on):
    with ExitStack() as stack:
        cluster = Cluster(controller_on, stack)
        local = {**whisk.PROVIDER, "whisk.actstore.settings.view.connection": "view.db"}
        for changes, index in itertools.product((local, {}), range(2)):
            cluster.replace(index, changes)
