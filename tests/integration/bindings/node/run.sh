#!/bin/bash
# Packs the Node.js package, installs it outside the checkout, and tests it there.
#   run.sh BUILD            takes the addon from that build, and so compiles nothing
#   run.sh BUILD --compile  has npm compile it
set -euo pipefail
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
root=$here/../../../..
app=$(mktemp -d)
trap 'rm -rf "$app"' EXIT
cd "$app"
unset LD_LIBRARY_PATH
export COSMOS_SIM=$build/cosmos-sim GLIBC_TUNABLES=glibc.malloc.tcache_count=0
[[ ${2-} == --compile ]] || export PREBUILT_ACTSTORE=$build

# A copy, since npm writes the addon beside the sources.
mkdir source
tar -C "$root" -c --exclude=actstore.node CMakeLists.txt bindings/node include src | tar -C source -x
echo '{"private": true}' >package.json
npm pack ./source/bindings/node --loglevel=error
npm install ./actstore-*.tgz --offline --no-audit --no-fund --loglevel=error
rm -r source
test -f node_modules/actstore/types.d.ts
cp "$here"/*.mjs "$here"/../{cases,record}.json "$root/examples/node/example.mjs" "$build/heap.node" .

[[ $(node example.mjs) == *Hello*"listed: hello"*followed*$'left: 0\nnot_found: '* ]]
node --expose-gc --jitless --single-threaded basics.test.mjs
node --expose-gc cases.test.mjs
node --expose-gc particulars.test.mjs
