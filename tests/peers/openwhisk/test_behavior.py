"""OpenWhisk's ActivationStoreBehavior suite, on the provider."""
import re
from pathlib import Path

import pytest
import whisk

pytestmark = pytest.mark.skipif(
    not whisk.TEST_LIB, reason="OPENWHISK_TEST_LIB does not name the folder of OpenWhisk's tests")

# Only CouchDB and Elasticsearch find a record by the alias that it was called through. In Cosmos DB
# the name filter is a stored member, which must be the same whoever wrote the record.
BY_ALIAS = "should find all binding entities matching name"


def run_suite(folder, settings, options=()):
    """The names of the tests that failed."""
    jars = sorted(Path(whisk.TEST_LIB).glob("*.jar"))
    process = whisk.start_jvm(
        folder, settings, "org.scalatest.tools.Runner", "-oW", "-s",
        f"{whisk.PACKAGE}.test.ConfiguredStoreSuite",
        classpath=[*jars, whisk.compiled("ConfiguredStoreSuite", *jars)],
        options=[*whisk.QUICK_START, *options])
    try:
        process.wait(whisk.JVM_PATIENCE_S)
    finally:
        process.kill()
    log = (folder / "log").read_text()
    tally = re.search(r"Tests: succeeded [1-9]\d*, failed \d+, canceled 0, ignored 0", log)
    assert tally, log
    print(tally[0])
    return re.findall(r"^- (.*) \*\*\* FAILED", log, re.M)


def test_the_provider_behaves_as_a_store(any_store, tmp_path):
    assert run_suite(tmp_path / "suite", any_store) == [BY_ALIAS]


def test_openwhisks_own_cosmos_store_fails_the_same_test(gateway, tmp_path):
    settings = whisk.cosmos_settings(gateway.endpoint)
    assert BY_ALIAS in run_suite(tmp_path / "suite", settings, gateway.jvm_options)
