#!/usr/bin/env bash
# Runs the RU benchmark and its grid, and draws docs/ru.svg.
set -euo pipefail
cd "$(dirname "$0")/../.."
tests/run.sh --build bench_ru
examples/install-packages.sh gnuplot-nox
build/bench_ru -g build/ru.dat
gnuplot -e "data = 'build/ru.dat'" tests/bench/ru.gnuplot >docs/ru.svg
