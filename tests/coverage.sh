#!/bin/bash
# Runs the tests, prints the library's line coverage, and fails if it is under 90%.
# Arguments go to CTest. build-coverage/html/index.html shows each line.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh

install_debian_packages tests/packages.txt <(echo gcovr)
install_npm_packages tests tests/azurite
CC=gcc configure_instrumented build-coverage '-O0 --coverage -fprofile-update=atomic'
build build-coverage
find build-coverage -name '*.gcda' -delete
status=0
run_tests build-coverage --label-exclude bindings "$@" || status=$?
mkdir -p build-coverage/html
gcovr --root . --filter src/ --exclude src/cli/ --exclude src/serve/ --sort-uncovered \
    --fail-under-line 90 -j "$(nproc)" \
    --txt - --html-details build-coverage/html/index.html build-coverage
exit $status
