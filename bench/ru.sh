#!/usr/bin/env bash
# usage: bench/ru.sh [TRACE_FOLDER]
# Prints the tables of docs/reference/cost.md, and draws build/ru/deployments.svg. Without a folder
# that holds the Azure Functions trace, the load is made up.
set -euo pipefail
trace=(${1:+-t "$(realpath "$1")"})
cd "$(dirname "$0")/.."
. tests/common.sh

install_debian_packages tests/packages.txt <(echo gnuplot-nox)
configure build
build build bench_ru
rm -rf build/ru
mkdir build/ru

# Each line is a table's name and its options.
for kb in 100 10 1; do
    echo "$kb-20 -k $kb"
    echo "$kb-20-without-busiest -k $kb -w"
    echo "$kb-0 -k $kb -p 0 -n 1"
    echo "$kb-100 -k $kb -p 100 -n 1"
done >build/ru/runs
while read -r name options; do
    printf '%q ' build/bench_ru "${trace[@]}"
    echo "$options >build/ru/$name.md"
done <build/ru/runs | xargs --delimiter='\n' --max-args=1 --max-procs="$(nproc)" bash -c

tail --lines=+1 build/ru/*.md
cd build/ru
gnuplot ../../bench/ru/plot.gnuplot >deployments.svg
