#!/bin/bash
# Tests the provider inside a real OpenWhisk: see README.md. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../../.."
. tests/common.sh

if [[ -z ${OPENWHISK_LIB:-} ]]; then
    echo "skipped: OPENWHISK_LIB does not name the folder of a controller's jars"
    exit
fi
install_debian_packages tests/packages.txt
command -v mvn >/dev/null || examples/install-packages.sh maven
configure build
build build actstore_shared actstore_program cosmos-sim
exec /usr/bin/python3 -B -m pytest -p no:cacheprovider -rs tests/peers/openwhisk "$@"
