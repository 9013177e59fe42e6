#!/bin/bash
# Compiles the library and the addon into actstore.node, beside this script. npm runs it before it
# packs. PREBUILT_ACTSTORE names a CMake build folder that has the file already.
set -euo pipefail
cd "$(dirname "$0")"

if [[ -z ${PREBUILT_ACTSTORE-} ]]; then
    PREBUILT_ACTSTORE=$(mktemp -d)
    trap 'rm -rf "$PREBUILT_ACTSTORE"' EXIT
    if ! cmake -S ../.. -B "$PREBUILT_ACTSTORE" --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS="-O2 ${CFLAGS-}" -DCMAKE_RULE_MESSAGES=OFF -DACTSTORE_BUILD_NODE=ON \
        -DACTSTORE_{INSTALL,KAFKA,BUILD_{PROGRAM,EXAMPLES,SIMULATOR,TESTS}}=OFF; then
        echo "actstore needs CMake, a C compiler, pkg-config and the headers of Node.js, libcurl," \
            "OpenSSL, SQLite, Expat and zlib. On Debian: apt-get install gcc libc6-dev make cmake" \
            "pkg-config libcurl4-openssl-dev libssl-dev libsqlite3-dev libexpat1-dev zlib1g-dev"
        exit 1
    fi
    cmake --build "$PREBUILT_ACTSTORE" --target actstore_node --parallel "$(nproc)"
fi
install -m 644 "$PREBUILT_ACTSTORE/actstore.node" .
