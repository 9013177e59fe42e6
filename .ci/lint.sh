#!/bin/bash
# The quick linters, on every file. All run, even after one has failed.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. tests/common.sh
PATH=$PWD/.ci/node_modules/.bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

# lint REGEX COMMAND...
lint() {
    if ! project_files "$1" | xargs "${@:2}"; then
        echo "failed: ${*:2}" >&2
        status=1
    fi
}

lint '\.[ch]$' clang-format --dry-run --Werror
lint '\.[ch]$' awk -f .ci/includes.awk .ci/layers.txt
lint '\.sh$|^\.ci/run$|/prerm$' shellcheck --external-sources
lint '\.py$' /usr/bin/python3 -m flake8
lint '^(bindings|examples|tools)/.*\.py$' /usr/bin/python3 -m mypy --strict --cache-dir="$scratch"
# The benchmarks borrow the tests' harness, which has no annotations.
MYPYPATH=bindings/python:tests/integration/cli:tests/peers/openwhisk lint '^bench/.*\.py$' \
    /usr/bin/python3 -m mypy --check-untyped-defs --follow-imports=silent --cache-dir="$scratch"
lint '\.[cm]?js$' eslint --config .ci/eslint.config.mjs --max-warnings 0
lint '^\.ci/tsconfig\.json$' tsc --project
# tests/peers.sh compiles and lints what needs Microsoft's Java and Rust SDKs.
lint '\.rs$' rustfmt --check --edition 2021
lint '^(bench/bindings|bindings|examples|tests/integration)/.*\.java$' javac -Xlint:all \
    -Werror -encoding UTF-8 -cp /usr/share/java/jna.jar:/usr/share/java/gson.jar -d "$scratch"
lint '\.java$' checkstyle -c .ci/checkstyle.xml
mvn --batch-mode --quiet --file .ci/scalafmt.xml dependency:copy-dependencies \
    -DoutputDirectory="$scratch/scalafmt"
lint '\.scala$' java -XX:TieredStopAtLevel=1 -cp "$scratch/scalafmt/*" org.scalafmt.cli.Cli \
    --config .ci/scalafmt.conf --non-interactive --test
exit $status
