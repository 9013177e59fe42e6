#!/usr/bin/env bash
# Runs the contract over real HTTP: against.sh TEST_PROGRAM SERVER_COMMAND...
# The server listens on a loopback port of its own choice, and prints it before anything else.
set -euo pipefail
program=$1
shift
coproc server { exec "$@"; }
# shellcheck disable=SC2154 # set by coproc
pid=$server_PID
trap 'kill "$pid"' EXIT
read -r -t 30 line <&"${server[0]}"
[[ $line =~ 127\.0\.0\.1:[0-9]+ ]] || { echo "no address in: $line" >&2; exit 1; }
key=$(printf actstore-simulator-test-key-00000 | base64)
ACTSTORE_TEST_CONNECTION="AccountEndpoint=http://${BASH_REMATCH[0]}/;AccountKey=$key;" \
    "$program" endpoint
