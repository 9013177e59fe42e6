#!/bin/bash
# Builds the fuzzers with clang and runs each, or those named, for a time.
# What they learn, and any input that fails, stays in build-fuzz/fuzz/NAME/.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/common.sh

if [[ ! ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 SECONDS [NAME...]" >&2
    exit 2
fi
seconds=$1
shift
if [[ $# -eq 0 ]]; then
    mapfile -t names < <(basename -s .c tests/fuzz/*.c)
    set -- "${names[@]}"
fi

# fuzz SECONDS NAME. A target without seeds of its own reads records, and starts from the fixtures.
fuzz() {
    local folder=build-fuzz/fuzz/$2 seeds=tests/fuzz/seeds/$2
    [[ -d $seeds ]] || seeds=tests/fixtures
    mkdir -p "$folder/corpus"
    if "build-fuzz/fuzz_$2" -max_total_time="$1" -timeout=20 -artifact_prefix="$folder/" \
        "$folder/corpus" "$seeds" &>"$folder/log"; then
        echo "$2: $(grep '^Done' "$folder/log")"
    else
        tail -n 60 "$folder/log"
        echo "$2: FAILED; see $folder/"
        return 1
    fi
}
export -f fuzz

install_debian_packages tests/packages.txt tests/fuzz/packages.txt
CC=clang configure_instrumented build-fuzz '-O1 -g1' \
    -DACTSTORE_SANITIZE=fuzzer-no-link,address,undefined
build build-fuzz "${@/#/fuzz_}"
printf '%s\n' "$@" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$@"' bash "$seconds"
