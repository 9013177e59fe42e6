#!/bin/bash
# Measures client CPU, memory and latency against @azure/cosmos and bare libcurl; see
# docs/performance.md. Arguments name the works to run: tests/bench/client/run.sh get view
set -euo pipefail
cd "$(dirname "$0")/../../.."
. tests/common.sh

install_debian_packages tests/packages.txt tests/bench/client/packages.txt
install_npm_packages tests
configure build
build build actstore_program cosmos-sim bench_client_actstore bench_client_floor
node tests/bench/client/compare.mjs build "$@"
