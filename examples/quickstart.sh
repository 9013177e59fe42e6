#!/bin/bash
# Builds the actstore program, and shows the two ways in which it answers a list.
# Given the path of a built program, it only does the showing.
set -euo pipefail

build() {
    cd "$(dirname "$0")/.."
    examples/install-packages.sh cmake gcc libc6-dev libcurl4-openssl-dev libevent-dev \
        libsqlite3-dev libssl-dev ninja-build pkg-config zlib1g-dev
    echo "Building build/actstore ..."
    [ -e build/CMakeCache.txt ] || cmake -S . -B build -G Ninja --log-level=WARNING
    cmake --build build --target actstore_program actstore_shared --parallel "$(nproc)"
}

# activation NAME SECONDS_AGO DURATION_MS STATUS_CODE
activation() {
    local start=$((($(date +%s) - $2) * 1000))
    printf '{"namespace":"orchard","name":"%s","activationId":"%s",' \
        "$1" "$(echo "$*" | md5sum | cut -c-32)"
    printf '"subject":"orchard-ci","version":"0.0.1","publish":false,"start":%d,"end":%d,' \
        "$start" $((start + $3))
    printf '"annotations":[{"key":"kind","value":"nodejs:20"}],"logs":[],'
    printf '"response":{"statusCode":%d,"result":{}}}\n' "$4"
}

show() {
    echo "\$ actstore $*"
    "$program" "$@" 2>&1
}

[ $# -gt 0 ] || build
program=${1:-build/actstore}

# No setting of the user's may send these made-up records to a real store.
unset "${!ACTSTORE_@}"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export ACTSTORE_CONNECTION=$folder/quickstart.db

printf '\nStoring five made-up activations in a temporary SQLite file.\n'
{
    activation plant 90000 1840 0
    activation water 10800 312 0
    activation prune 240 57 0
    activation water 45 12 1
    activation harvest 5 730 0
} | show put

printf '\nA poll asks for recent records. The view has them all, so the primary is left alone.\n'
show list orchard --since 5m --explain

printf '\nThis list reaches back past the hour that the view covers, so the primary adds the rest.\n'
show list orchard --explain

printf '\nNext: %s --help\n' "$program"
