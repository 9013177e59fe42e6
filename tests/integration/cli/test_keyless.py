"""Accounts whose keys are disabled: tokens from a stand-in, and containers made through `az`."""
import base64
import email.utils
import hmac
import json
import subprocess
import urllib.parse
import urllib.request
from contextlib import closing

import pytest
from entra import HEADER, SECRET, Entra
from harness import NS, SIM_KEY, eventually, json_lines, record

# Logs its arguments. Nothing exists, except what EXISTS names; `exists` fails for FAILS.
FAKE_AZ = """#!/usr/bin/python3
import json, os, sys
words = [word for word in sys.argv[1:] if not word.startswith("--")]
options = dict(word[2:].split("=", 1) for word in sys.argv[1:] if word.startswith("--"))
if words[-1] != "exists":
    print(json.dumps([" ".join(words), options]), file=open("az.log", "a"))
elif options["name"] == os.environ.get("FAILS"):
    sys.exit(1)
else:
    print(json.dumps(options["name"] in os.environ.get("EXISTS", "").split()))
"""


def run_az_script(program, *arguments, **variables):
    """The calls of `az` that would change something."""
    script = program("init", "--print", "az", *arguments).stdout
    (program.folder / "az").write_text(FAKE_AZ)
    (program.folder / "az").chmod(0o700)
    log = program.folder / "az.log"
    log.write_text("")
    env = {"PATH": str(program.folder), "RESOURCE_GROUP": "g", "ACCOUNT": "a", **variables}
    done = subprocess.run(["/bin/sh", "-c", script], cwd=program.folder, env=env)
    assert done.returncode == int("FAILS" in variables)
    return [json.loads(line) for line in log.read_text().splitlines()]


def create(sim, link, kind, body):
    date = email.utils.formatdate(usegmt=True)
    signed = f"post\n{kind}\n{link}\n{date.lower()}\n\n".encode()
    signature = base64.b64encode(hmac.digest(base64.b64decode(SIM_KEY), signed, "sha256")).decode()
    headers = {"x-ms-date": date, "x-ms-version": "2020-07-15", "content-type": "application/json",
               "authorization": urllib.parse.quote(f"type=master&ver=1.0&sig={signature}", safe="")}
    url = sim.endpoint + f"{link}/{kind}".lstrip("/")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(urllib.request.Request(url, json.dumps(body).encode(), headers)).close()


def provision(program, sim, *arguments):
    """Does in the simulator what the printed commands ask of Azure."""
    sim.control("account", keys_disabled=False)
    for command, options in run_az_script(program, *arguments):
        if command == "cosmosdb sql database create":
            create(sim, "", "dbs", {"id": options["name"]})
        else:
            create(sim, f"dbs/{options['database-name']}", "colls", {
                "id": options["name"], "defaultTtl": int(options["ttl"]),
                "partitionKey": {"paths": [options["partition-key-path"]],
                                 "version": int(options["partition-key-version"])},
                "indexingPolicy": json.loads(options["idx"])})
    sim.control("account", keys_disabled=True)


@pytest.fixture
def entra(sim):
    def issue(resource, number):
        assert resource == "https://cosmos.azure.com"
        sim.control("tokens", token=f"token.{number}", expires_ms=2**52)
        return f"token.{number}"

    with closing(Entra(issue)) as server:
        yield server


@pytest.fixture
def keyless(bare_cosmos, sim, entra, tmp_path):
    bare_cosmos.env.update(entra.variables(tmp_path), ACTSTORE_IDENTITY="workload",
                           ACTSTORE_CONNECTION=f"AccountEndpoint={sim.endpoint}")
    provision(bare_cosmos, sim)
    return bare_cosmos


@pytest.mark.parametrize("identity", ["workload", "client_secret", "app_service"])
def test_nothing_needs_a_key(keyless, entra, identity):
    keyless.env["ACTSTORE_IDENTITY"] = identity
    assert keyless("init", "-X", "primary.ttl=7d", "-X", "view.ttl=2h").stderr == ""
    assert entra.asked == 1
    keyless.put([record(1), record(2)])
    assert keyless.json("init", "-X", "view.ttl=30m")["view.ttl"] == "30m"
    assert keyless.listed() == [2, 1]
    assert "the Entra ID token is accepted" in keyless("doctor").stdout


def test_doctor_writes_in_containers_that_it_is_given(keyless, sim):
    assert "-X database=actstore-doctor" in keyless("doctor", "--write", status=1).stdout
    provision(keyless, sim, "-X", "database=actstore-doctor")
    assert "pass  ttl" in keyless("doctor", "--write").stdout


def test_azures_variables_alone_choose_nothing(keyless, entra):
    del keyless.env["ACTSTORE_IDENTITY"]
    assert "set identity" in keyless("init", status=2).stderr
    assert entra.asked == 0


@pytest.mark.parametrize("identity, variable", [
    ("workload", "AZURE_FEDERATED_TOKEN_FILE"), ("workload", "AZURE_TENANT_ID"),
    ("client_secret", "AZURE_CLIENT_SECRET"), ("app_service", "IDENTITY_HEADER")])
def test_a_missing_variable_is_named(keyless, identity, variable):
    del keyless.env[variable]
    assert variable in keyless("init", "-X", f"identity={identity}", status=2).stderr


def test_a_refusal_is_explained_without_the_secret(keyless, entra):
    keyless.env["ACTSTORE_IDENTITY"] = "client_secret"
    assert "401: AADSTS7000215: wrong proof.\n" in keyless(
        "init", "-X", "identity.secret=wrong-one", status=1).stderr
    assert "fail  credentials" in keyless("doctor", "-X", "identity.client=x", status=1).stdout
    for identity, echo in [("client_secret", SECRET), ("app_service", HEADER),
                           ("client_secret", urllib.parse.quote(SECRET, safe=""))]:
        entra.scripted = [(400, {"message": f"{echo} is wrong"})]
        message = keyless("init", "-X", f"identity={identity}", status=1).stderr
        assert "answered 400" in message and "s3cret" not in message
    entra.scripted = [(200, {"access_token": "a\r\nb: c", "expires_in": 60})]
    assert "no access token" in keyless("init", status=1).stderr


def test_a_service_outlasts_its_tokens(keyless, entra, sim, tmp_path):
    keyless("init")
    entra.scripted = [(503, {})]
    process = keyless.start("put")
    process.stdin.write(json_lines([record(1)]))
    eventually(lambda: sim.control("find/activations", key=f"{NS}|{1:032x}",
                                   id=f"{NS}|{1:032x}")["document"])
    entra.assertion = "projected.token.2"
    entra.variables(tmp_path)
    sim.control("tokens", token="token.3", expires_ms=0)
    _, err = process.communicate(json_lines([record(2)]))
    assert (process.returncode, entra.asked) == (0, 4), err


def test_the_az_script_leaves_alone_what_exists(actstore):
    calls = run_az_script(actstore, "-X", "view.throughput=4000", "-X", "autoscale=true",
                          EXISTS="whisks activations", PRINCIPAL_ID="p")
    assert [(command, options.get("name")) for command, options in calls] == [
        ("cosmosdb sql container create", "activations_query"),
        ("cosmosdb sql role assignment create", None)]
    assert (calls[0][1]["max-throughput"], calls[1][1]["scope"]) == ("4000", "/dbs/whisks")
    assert run_az_script(actstore, EXISTS="whisks", FAILS="activations") == []
    assert not (actstore.folder / "store.db").exists()


def test_names_stay_text(actstore):
    name = "it's \"${a}\" `b`; c"
    calls = run_az_script(actstore, "-X", f"database={name}", "-X", "primary.ttl=0")
    assert (calls[1][1]["database-name"], calls[1][1]["ttl"]) == (name, "-1")
    text = actstore("init", "--print", "terraform", "-X", f"primary.container={name}").stdout
    assert r'''= "it's \"$${a}\" `b`; c"''' in text
    assert text.count('resource "azurerm_cosmosdb_sql_container"') == 2
    assert "az or terraform" in actstore("init", "--print", "bicep", status=2).stderr
