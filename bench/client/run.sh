#!/bin/bash
# Measures client CPU, memory and latency against @azure/cosmos and bare libcurl; see
# docs/reference/performance.md. Arguments name the works to run: bench/client/run.sh get view
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/common.sh

install_debian_packages tests/packages.txt bench/client/packages.txt
install_npm_packages tests
configure build
build build actstore_program cosmos-sim bench_client_actstore bench_client_floor
node bench/client/compare.mjs build "$@"
