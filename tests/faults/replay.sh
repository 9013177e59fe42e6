#!/bin/bash
# replay.sh PROGRAM [OTHER_PROGRAM]: fails unless two runs of fault_runs print the same trace. Give
# it the builds from before and after a refactoring, and set ANSWERS to compare more seeds.
set -euo pipefail
answers=${ANSWERS:-15000}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$1" --answers "$answers" --trace >"$folder/first"
"${2:-$1}" --answers "$answers" --trace >"$folder/second"
diff "$folder/first" "$folder/second" | head -n 20

# Files are where a name or an order could differ, so the seeds must have had some.
for what in "on SQLite" "records archived"; do
    grep -Eq "^ *[1-9][0-9]* +$what\$" "$folder/first" || { echo "none $what" && exit 1; }
done
