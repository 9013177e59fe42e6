#!/bin/bash
# Tests actstore against other people's programs, which it installs in build-peers/.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/common.sh
. tests/peers/install.sh

install_debian_packages tests/packages.txt tests/peers/packages.txt
install_python_packages
install_jars kafka
configure build
build build actstore_program cosmos-sim
BUILD_DIR=$PWD/build PYTHONPATH=$PEERS_DIR/python PYTHONDONTWRITEBYTECODE=1 \
    /usr/bin/python3 -m pytest --quiet -p no:cacheprovider tests/peers/test_kafka.py
