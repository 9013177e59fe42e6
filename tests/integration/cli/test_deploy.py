"""The files of deploy/ agree with the program. deploy/check.sh runs their own tools."""
import json
import re
import shlex

import pytest
from harness import ROOT, eventually, read_line, record
from serving import Server, scrape

DEPLOY = ROOT / "deploy"
ALERTS = (DEPLOY / "prometheus/alerts.yml").read_text()
SYSTEMD = DEPLOY / "systemd"
ENVIRONMENT = dict(re.findall(r"^(\w+)='(.*)'$", (SYSTEMD / "actstore.env").read_text(), re.M))
CONTROLLER = "http://127.0.0.1:1"


def unit(name):
    text = (SYSTEMD / f"actstore-{name}.service").read_text()
    command, options = re.search(r"ExecStart=/usr/bin/actstore (\w+) \$(\w+)\n", text).groups()
    settings = {key: value for key, value in ENVIRONMENT.items() if key.startswith("ACTSTORE_")}
    given = ["--controller", CONTROLLER] if command == "serve" else []
    return [command, *shlex.split(ENVIRONMENT[options]), *given], settings


def pod(folder, name):
    text = (DEPLOY / f"kubernetes/{folder}/{name}.yaml").read_text()
    arguments = re.findall(r"- (\S+)", re.search(r"args:\n((?: +- .*\n)+)", text)[1])
    settings = {}
    for layer in "local-view", folder:
        literals = (DEPLOY / f"kubernetes/{layer}/kustomization.yaml").read_text()
        settings.update(re.findall(r"- (ACTSTORE_\w+)=(.*)", literals))
    return [each.replace("$(CONTROLLER_URL)", CONTROLLER) for each in arguments], settings


def here(text):
    """On a free port of loopback, and in the test's folder."""
    text = re.sub(r"(0\.0\.0\.0|127\.0\.0\.1):\d{4}", "127.0.0.1:0", text)
    return re.sub(r"/var/\w+/actstore/", "", text)


@pytest.mark.parametrize("arguments, settings", [
    unit("serve"), unit("persist"), unit("archive"),
    pod("local-view", "serve"), pod("shared-view", "persist")],
    ids=["serve", "persist", "archive", "serve pod", "persist pod"])
def test_each_service_gets_ready_and_stops(cosmos, arguments, settings):
    cosmos.env.update({key: here(value) for key, value in settings.items()})
    process = cosmos.start(*map(here, arguments))
    log = ""
    while not (port := re.search(r":(\d+)/metrics", log)):
        log += (line := read_line(process.stderr))
        assert line, log
    eventually(lambda: scrape(int(port[1]), "/ready").status == 200)
    process.terminate()
    log += process.communicate()[1].decode()
    assert process.returncode == 0 and "warning" not in log, log


def test_alerts_and_panels_name_only_what_is_exported(cosmos):
    cosmos.put([record(1)])
    with Server(cosmos) as server:
        server.listed()
        exported = server.metrics()
    dashboard = json.loads((DEPLOY / "grafana/actstore.json").read_text())
    queries = ALERTS + " ".join(
        target["expr"] for panel in dashboard["panels"] for target in panel["targets"])
    assert set(re.findall(r"actstore_\w+", queries)) <= set(re.findall(r"^\w+", exported, re.M))
    for label, values in re.findall(r'\b(status|reason|source)=~?"(.*?)"', queries):
        assert [each for each in values.split("|") if f'{label}="{each}"' not in exported] == []


def test_every_alert_has_a_test_and_a_section_of_the_runbook():
    alerts = re.findall(r"alert: (\w+)", ALERTS)
    assert re.findall(r"^## (\w+)", (ROOT / "docs/guide/runbook.md").read_text(), re.M) == alerts
    tests = (DEPLOY / "prometheus/alerts_test.yml").read_text()
    assert set(re.findall(r"alertname: (\w+)\n +exp_alerts", tests)) == set(alerts)
