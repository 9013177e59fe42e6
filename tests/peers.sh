#!/bin/bash
# Tests actstore against other people's programs, which it installs in build-peers/.
# Arguments choose among kafka, sdks and emulator. The last two need Rust 1.88 or later.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh
. tests/peers/install.sh

run_tests_of() {
    BUILD_DIR=$PWD/build PYTHONPATH=$PEERS_DIR/python PYTHONDONTWRITEBYTECODE=1 \
        /usr/bin/python3 -m pytest --quiet -p no:cacheprovider "tests/peers/test_$1.py"
}

peer_kafka() {
    install_jars kafka
    run_tests_of kafka
}

# This and the emulator share one Rust build. Cargo makes the second wait for the first.
peer_sdks() {
    build_java_clients
    build_rust --features emulator
    run_tests_of sdks
}

peer_emulator() {
    build_rust --features emulator
    run_tests_of emulator
}

[[ $# -gt 0 ]] || set -- kafka sdks emulator
for peer; do
    if ! declare -F "peer_$peer" >/dev/null; then
        echo "Usage: tests/peers.sh [kafka] [sdks] [emulator]" >&2
        exit 2
    fi
done

install_debian_packages tests/packages.txt tests/peers/packages.txt
install_python_packages
configure build
build build actstore_program cosmos-sim test_contract

# The tests mostly wait, so they run at once, and beside the compiler.
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
declare -A jobs
for peer; do
    "peer_$peer" &>"$logs/$peer" &
    jobs[$peer]=$!
done
status=0
for peer; do
    wait "${jobs[$peer]}" || status=1
    echo "---- $peer"
    cat "$logs/$peer"
done
[[ $status == 0 ]]
