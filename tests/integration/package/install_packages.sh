#!/bin/bash
# examples/install-packages.sh against stand-ins for the system's tools. It installs nothing.
set -euo pipefail
script=$(dirname "$0")/../../../examples/install-packages.sh
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

# stand_in NAME BODY
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$tools/$1"
    chmod +x "$tools/$1"
}

# expect PATTERN PACKAGE...: the pattern covers the output and then the exit status.
expect() {
    local output status=0
    output=$(PATH=$tools "$script" "${@:2}" 2>&1) || status=$?
    if [[ ! "$output ($status)" =~ $1 ]]; then
        echo "expected /$1/, got: $output ($status)" >&2
        exit 1
    fi
}

ln -s "$(command -v sed)" "$(command -v tr)" "$(command -v env)" "$tools"
expect 'not Debian.*equivalents of: cmake \(0\)$' cmake

stand_in apt-get 'echo "apt-get $*"'
stand_in dpkg-query "printf '%s \n' 'installed cmake' 'config-files make' \
    'installed libcurl4-gnutls-dev libcurl-dev, libcurl4-dev'"
stand_in node :
stand_in id 'echo 0'
expect '^ \(0\)$' cmake nodejs libcurl4-openssl-dev
expect 'packages: make npm.apt-get update.*apt-get install .*=0 make npm \(0\)$' make cmake npm

stand_in id 'echo 1000'
expect 'no sudo.*apt-get install make \(1\)$' make
stand_in sudo 'echo "sudo $*"'
expect 'sudo apt-get update.*sudo env .* make \(0\)$' make
