#!/bin/bash
# Installs what the tests lack, builds everything in build/, and runs the tests.
# With --all it adds those that mostly wait, or that fetch packages, and takes some minutes longer.
# Other arguments go to CTest: tests/run.sh -R sqlite
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh

install_debian_packages tests/packages.txt
install_npm_packages tests
if [[ ${1-} == --all ]]; then
    shift
    install_npm_packages tests/azurite
else
    set -- --label-exclude "$LONG_LABELS" "$@"
fi
configure build -DACTSTORE_BUILD_EXAMPLES=ON -DACTSTORE_INSTALL=ON -DACTSTORE_WERROR=ON
build build
run_tests build "$@"
