#!/bin/bash
# Installs the Python package into a virtual environment outside the checkout, and tests it there.
#   run.sh BUILD [PYTEST_OPTION...]  takes the library from that build, and so compiles nothing
#   run.sh                           has pip compile it, from a git URL
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../../../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset LD_LIBRARY_PATH PYTHONPATH
export PYTHONDONTWRITEBYTECODE=1 GLIBC_TUNABLES=glibc.malloc.tcache_count=0

# A copy, since pip writes beside the sources.
mkdir "$scratch/source"
tar -C "$root" -c --exclude=build --exclude='*.egg-info' CMakeLists.txt bindings/python include src \
    tools | tar -C "$scratch/source" -x
if [[ $# -gt 0 ]]; then
    PREBUILT_ACTSTORE=$(realpath "$1")
    export PREBUILT_ACTSTORE
    package=$scratch/source/bindings/python
else
    git -C "$scratch/source" init --quiet
    git -C "$scratch/source" add .
    git -C "$scratch/source" -c user.name=test -c user.email=test@localhost commit --quiet -m test
    package="git+file://$scratch/source#subdirectory=bindings/python"
fi

# pip, setuptools, pytest and gunicorn are the system's, so nothing is downloaded.
cd "$scratch"
"${TEST_PYTHON:-/usr/bin/python3}" -m venv --system-site-packages --without-pip venv
venv/bin/python -m pip install --quiet --no-index --no-build-isolation --no-cache-dir "$package"
rm -rf source
[[ $(venv/bin/python "$root/examples/python/example.py") == *Hello*hello*"left: 0"*not_found:* ]]
venv/bin/python -m pytest -q -p no:cacheprovider -p pytest_actstore "$here" "${@:2}"
