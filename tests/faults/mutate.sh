#!/bin/bash
# Shows that the fault runs can fail: breaks the library in a temporary copy, one way at a time, and
# prints the first seed that notices. Fails if a mutation survives. Arguments choose mutations.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
chosen=" $* "
answers=${ANSWERS:-1000000}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cd "$copy"
git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --files-from - -c | tar -x
cmake -S . -B build -G Ninja -DACTSTORE_WERROR=OFF >/dev/null

build() {
    ninja -C build fault_runs >build.log || { cat build.log && exit 1; }
}

build
cp build/fault_runs unbroken
survivors=0

# mutate NAME FILE TEXT REPLACEMENT
mutate() {
    local name=$1 file=src/store/$2 source report seed
    [[ $chosen == "  " || $chosen == *" $name "* ]] || return 0
    source=$(<"$file")
    [[ $source == *"$3"* ]] || { echo "$name: $file no longer says: $3" && exit 1; }
    printf '%s\n' "${source/"$3"/"$4"}" >"$file"
    build
    report=$(build/fault_runs --answers "$answers" | grep '^FAILED seed' || true)
    printf '%s\n' "$source" >"$file"
    read -r _ _ seed _ <<<"$report"
    if [[ -z $seed ]]; then
        echo "$name: SURVIVED $answers answers"
        survivors=$((survivors + 1))
    elif ./unbroken --seed "$seed" >/dev/null; then
        echo "$name: caught by seed $seed: ${report#*: }"
    else
        echo "$name: seed $seed fails without the mutation too" && exit 1
    fi
}

mutate complete_from mux/trust.c \
    'horizon_ms(policy, now_ms) + timing->margin_ms' 'horizon_ms(policy, now_ms) - timing->margin_ms'
mutate mark_start mux/marks.c 'key.start_ms + 1 :' 'key.start_ms :'
mutate mark_age mux/marks.c 'mark->asked_ms >= usable_from_ms ?' 'mark->asked_ms ?'
mutate tie_order rows.c 'strcmp(b->id, a->id)' 'strcmp(a->id, b->id)'
mutate early_skip mux/tenant.c 'tenant->tenancy.paused <= tenant_settled_epoch(tenant)' 'true'
mutate late_skip mux/tenant.c 'runtime_now_ms(mux->runtime) - mux->timing.pause_lease_ms' '0'
mutate watermark mux/list.c \
    'written_before_ms = listing->assess.coverage.watermark_ms' 'written_before_ms = 0'
mutate delete_route mux/bury.c 'tenant_homes(bury->tenant, bury->id, bury->homes)' \
    'min_size(tenant_homes(bury->tenant, bury->id, bury->homes), 1)'
mutate view_health mux/health.c 'is_views_fault(error) && mux->view->remote' 'false'
mutate follow_overlap stream/discover.c \
    'mux->timing.lag_ms + mux->timing.clock_error_ms + SECOND_MS' '0'

((survivors == 0))
