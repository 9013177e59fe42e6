#!/bin/bash
# Measures client CPU, memory and latency against Microsoft's SDKs and bare libcurl; see
# docs/reference/performance.md. Arguments choose works, clients and transports:
#
#     bench/client/run.sh get view rust actstore tls
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/common.sh
. tests/peers/install.sh

install_debian_packages tests/packages.txt tests/peers/packages.txt bench/client/packages.txt
install_npm_packages tests
build_java_clients
build_rust --release --features tls --bin bench
configure build
build build actstore_program cosmos-sim bench_client_actstore bench_client_floor
node bench/client/compare.mjs build "$PEERS_DIR" "$@"
