#!/bin/bash
# Checks the alerts, the dashboard's queries and the units, each with its own tool.
# tests/integration/cli/test_deploy.py runs the commands in these files.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/build-peers/prometheus
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Installing Debian's package would also start a Prometheus that listens on every address.
if [[ ! -x $tools/usr/bin/promtool ]]; then
    (cd "$scratch" && apt-get download -qq prometheus)
    mkdir -p "$tools"
    dpkg-deb --extract "$scratch"/prometheus_*.deb "$tools"
fi
PATH=$tools/usr/bin:$PATH

promtool check config deploy/prometheus/prometheus.yml
promtool test rules deploy/prometheus/alerts_test.yml

# Each query becomes a recording rule, which promtool parses.
{
    printf 'groups:\n  - name: dashboard\n    rules:\n'
    grep -oP '"expr": \K"(\\.|[^"\\])*"' deploy/grafana/actstore.json |
        awk '{ gsub(/\$job/, ".+"); gsub(/\$__rate_interval/, "5m")
               print "      - record: query" NR "\n        expr: " $0 }'
} >"$scratch/dashboard.yml"
promtool check rules "$scratch/dashboard.yml"

# It only warns of a directive that it does not know, so any output is a failure.
for unit in deploy/systemd/*.service; do
    sed 's|/usr/bin/actstore|/bin/true|' "$unit" >"$scratch/${unit##*/}"
done
findings=$(systemd-analyze verify --man=no "$scratch"/*.service 2>&1) || true
if [[ $findings ]]; then
    echo "$findings" >&2
    exit 1
fi
