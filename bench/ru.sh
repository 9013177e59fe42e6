#!/usr/bin/env bash
# Runs the RU benchmark and its grid, and draws docs/reference/ru.svg.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh

install_debian_packages tests/packages.txt <(echo gnuplot-nox)
configure build
build build bench_ru
build/bench_ru -g build/ru.dat
gnuplot -e "data = 'build/ru.dat'" bench/ru.gnuplot >docs/reference/ru.svg
