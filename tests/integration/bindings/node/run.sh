#!/bin/bash
# Packs the Node.js package, installs it outside the checkout, and tests it there.
# Takes the path of cosmos-sim.
set -euo pipefail
export COSMOS_SIM=$1
here=$(realpath "$(dirname "$0")")
root=$here/../../../..
app=$(mktemp -d)
trap 'rm -rf "$app"' EXIT
cd "$app"

echo '{"private": true}' >package.json
tarball=$(npm pack "$root/bindings/node" --loglevel=error)
npm install "./$tarball" --prefer-offline --no-audit --no-fund --loglevel=error
test -f node_modules/actstore/types.d.ts
cp "$here"/*.mjs "$here/../cases.json" "$root/examples/node/example.mjs" .

[[ $(node example.mjs) == *Hello*"listed: hello"*followed*$'left: 0\nnot_found: '* ]]
node --expose-gc cases.test.mjs
node --expose-gc particulars.test.mjs
