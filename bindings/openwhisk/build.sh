#!/bin/bash
# Builds actstore-openwhisk.jar against your own OpenWhisk: see docs/reference/provider.md.
set -euo pipefail

if [[ $# -ne 2 ]]; then
    echo "usage: $0 OPENWHISK_LIB OUTPUT_FOLDER" >&2
    exit 2
fi
JNA_VERSION=5.13.0
here=$(dirname "$0")
output=$(realpath --canonicalize-missing "$2")
classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT

mvn --batch-mode --quiet dependency:copy -Dartifact=net.java.dev.jna:jna:$JNA_VERSION \
    -DoutputDirectory="$output"
javac --release 11 -encoding UTF-8 -cp "$output/jna-$JNA_VERSION.jar" -d "$classes" \
    "$here"/../java/actstore/*.java "$here"/java/actstore/openwhisk/*.java
"$here/scalac.sh" "$1" "$classes" -d "$classes" "$here"/scala/*.scala
cp "$here/reference.conf" "$classes"
jar --create --file "$output/actstore-openwhisk.jar" -C "$classes" .
ls "$output"/*.jar
