#!/bin/bash
# What each binding adds to the C library's time for a list of 200 on SQLite. Run tests/run.sh first.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
jna=/usr/share/java/jna.jar

cmake --build build --target bench_list actstore_shared actstore_node >/dev/null
PREBUILT_ACTSTORE=$PWD/build bindings/node/build.sh
javac -cp $jna -sourcepath bindings/java -d "$scratch" bench/bindings/ListBench.java

export LD_LIBRARY_PATH=build PYTHONPATH=bindings/python
python3 bench/bindings/python.py build/bench_list "$scratch/python.db"
node bench/bindings/node.mjs build/bench_list "$scratch/node.db"
java -cp "$jna:$scratch" ListBench build/bench_list "$scratch/java.db"
