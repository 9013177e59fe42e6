#!/bin/bash
# Builds the actstore program, shows the two ways in which it answers a list, and finds a failure.
# Given the path of a built program, it only does the showing.
set -euo pipefail

build() {
    cd "$(dirname "$0")/.."
    examples/install-packages.sh cmake gcc libc6-dev libcurl4-openssl-dev libevent-dev \
        libexpat1-dev libmurmurhash-dev librdkafka-dev libsqlite3-dev libssl-dev ninja-build \
        pkg-config zlib1g-dev
    echo "Building the library, the program and the simulator in build/ ..."
    [ -e build/CMakeCache.txt ] ||
        cmake -S . -B build -G Ninja --log-level=WARNING -DACTSTORE_BUILD_TESTS=OFF
    cmake --build build --parallel "$(nproc)"
}

show() {
    echo "\$ actstore $*"
    "$program" "$@" 2>&1
}

examples=$(cd "$(dirname "$0")" && pwd)
[ $# -gt 0 ] || build
program=${1:-build/actstore}

# No setting of the user's may send these made-up records to a real store.
unset "${!ACTSTORE_@}"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export ACTSTORE_CONNECTION=$folder/quickstart.db

printf '\nStoring three hours of made-up activations in a temporary SQLite file.\n'
"$examples/incident.sh" | show put

printf '\nA poll asks for recent records. The view has them all, so the primary is left alone.\n'
show list orchard --since 5m --explain

printf '\nThis list reaches back past the hour that the view covers, so the primary adds the rest.\n'
show list orchard --status failure --explain

printf '\nA sequence failed two hours ago. Find it by its error, and see what led to it.\n'
show tree orchard --last --grep ECONNRESET

printf '\nNext: %s --help\n' "$program"
