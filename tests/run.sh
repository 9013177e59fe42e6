#!/bin/bash
# Installs what the tests lack, builds everything in build/, and runs the tests.
# Arguments go to CTest: tests/run.sh -R sqlite
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh

install_debian_packages tests/packages.txt
install_npm_packages tests tests/azurite bindings/node
configure build -DACTSTORE_BUILD_EXAMPLES=ON -DACTSTORE_INSTALL=ON -DACTSTORE_WERROR=ON
build build
run_tests build "$@"
