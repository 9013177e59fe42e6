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

# mutate NAME FILE TEXT REPLACEMENT [TEXT REPLACEMENT]...
mutate() {
    local name=$1 file=src/$2 source broken report seed
    [[ $chosen == "  " || $chosen == *" $name "* ]] || return 0
    source=$(<"$file")
    broken=$source
    while (($# > 2)); do
        [[ $broken == *"$3"* ]] || { echo "$name: $file no longer says: $3" && exit 1; }
        broken=${broken/"$3"/"$4"}
        shift 2
    done
    printf '%s\n' "$broken" >"$file"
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

# ---- What the view is trusted for ----

# The view is trusted beyond its TTL.
mutate complete_from mux/coverage/coverage.c \
    'horizon_ms(policy, now_ms) + timing->margin_ms' 'horizon_ms(policy, now_ms) - timing->margin_ms'
# A mark covers its own newest record.
mutate mark_start mux/coverage/quiet_since.h 'key.start_ms + 1 :' 'key.start_ms :'
# A mark never lapses.
mutate mark_age mux/coverage/quiet_since.c 'mark->asked_ms >= usable_from_ms ?' 'mark->asked_ms ?'
# Ties sort the wrong way.
mutate tie_order backend/rows.c 'strcmp(b->id, a->id)' 'strcmp(a->id, b->id)'
# A writer skips copies before readers' leases have seen the pause.
mutate early_skip mux/ns_cache.c 'tenant->tenancy.paused <= tenant_settled_epoch(tenant)' 'true'
# A writer goes on skipping after its own lease has run out.
mutate late_skip mux/ns_cache.c 'runtime_now_ms(mux->runtime) - mux->timing.pause_lease_ms' '0'
# Readers keep waiting for a dead view.
mutate view_health mux/health.c 'is_views_fault(error) && mux->view->remote' 'false'
# A copy that landed late is listed after its record has expired.
mutate expired_copy mux/query_view.c '= coverage->expired_ms' '= 0'
# A repair leaves out records that started long ago.
mutate repair_reach mux/check.c 'upto_ms = since_ms - 1' 'upto_ms = 1'

# ---- Lateness ----

# Any list or count may be late.
mutate all_late mux/list.c 'if (!self->is_poll ||' 'if ('
# A list counts as a poll an hour after the last.
mutate poll_memory mux/coverage/lateness.h 'POLL_MEMORY_MS MINUTE_MS' 'POLL_MEMORY_MS HOUR_MS'
# A list with a skip counts as a poll.
mutate poll_skip mux/coverage/lateness.c 'query->skip == 0' 'true'
# A poll may be twice as late as view.max_lag.
mutate max_lag mux/coverage/coverage.c 'age_ms > max_lag_ms' 'age_ms > 2 * max_lag_ms'
# A poll includes records past the watermark.
mutate watermark mux/list.c 'written_before_ms = self->request->verdict.as_of_ms' \
    'written_before_ms = 0'
# A poll may be older than the handle's last answer.
mutate backwards mux/list.c 'max_i64(coverage->watermark_ms, shown->before_ms)' \
    'coverage->watermark_ms'
# One filter's answer says that another has no news.
mutate no_news mux/coverage/lateness.c 'shown->filter == query_filter_hash(query)' 'true'
# Polls move the handle's instant, and so keep each other on the primary.
mutate poll_instant mux/list.c 'as_of_ms ? as_of_ms : latest_ms + 1' 'latest_ms + 1'

# ---- Deletes ----

# A delete misses the keys of a route.
mutate delete_route mux/view_delete.c 'tenant_homes(self->tenant, request->id, self->homes)' \
    'min_size(tenant_homes(self->tenant, request->id, self->homes), 1)'
# A delete passes over a full partition.
mutate delete_full mux/view_delete.c 'self->met_full = true;' ''
# A tombstone does not wait for a late copy.
mutate tombstone_ttl mux/coverage/coverage.c 'deleted_ms ? LONGEST_COPY_DELAY_MS' 'deleted_ms ? MINUTE_MS / 2'
# writers=actstore takes effect without the deletes that the persister had not got to.
mutate catch_up mux/catch_up.c 'self->scan.kind == WALK_RECORDS' 'false'

# ---- Changes to the store ----

# A new generation keeps the old one's keys.
mutate generation mux/control/documents.c 'if (generation) {' 'if (false) {'
# A primary that was created anew goes unnoticed.
mutate new_primary mux/control/documents.c \
    'primary->incarnation == (policy->incarnation ? policy->incarnation : incarnation)' 'true'
# So does a change of its TTL.
mutate primary_ttl mux/control/documents.c 'primary->ttl_ms == policy->primary_ttl_ms' 'true'
# So does a view that was created anew.
mutate new_view backend/cosmos/tiers.c 'return container_of_tier(tier)->generation' 'return 0'
# A write is acknowledged while readers still use the last generation.
mutate generation_wait mux/mux.c 'mux->generation_settles_ms = mux_settles_ms' 'mux_settles_ms'
# A record from before the view started over is copied without another look.
mutate second_look mux/mux.c 'mux->started_over_ms = runtime_now_ms(mux->runtime);' ''
# A writer keeps the route of a view that was deleted.
mutate old_route mux/ns_cache.c '!lease_fresh(&tenant->lease, 0)' 'false'
# init expires records unasked.
mutate guard_ttl mux/guard.c 'if (shortens_ttl(self))' 'if (false)'
# init believes writers=actstore while OpenWhisk writes.
mutate guard_writers mux/guard.c 'if (!declares_sole_writer(self))' 'if (true)'

# ---- Following ----

# Rounds do not overlap.
mutate follow_overlap stream/slice.c 'now_ms - delay_ms - 2 * SECOND_MS' 'now_ms + SECOND_MS'
# A follower takes the view's word for what it has yet to sweep.
mutate sweep stream/slice.c 'place->done_before, coverage->vouched_ms);
    }' 'place->done_before, self->settled);
    }'
# A narrowed window is followed by a gap.
mutate slice_gap stream/slice.c 'place->history_from_ms = window->end;' \
    'place->history_from_ms = min_i64(window->end + SECOND_MS, FOREVER_MS);'
# A resume in mid-slice forgets what it had delivered.
mutate slice_ids stream/slice.c \
    'follower->place.history_from_ms >= follower->place.repeats_before_ms' 'true'

# ---- SQLite ----

# A follower goes by dates and not by the order of commits.
mutate sequence stream/slice.c 'mux->primary->ops->locate != NULL' 'false' \
    'row->sequence ? row->sequence : row->written_ms' 'row->written_ms'
# A record and its copy are two commits.
mutate single_commit backend/sqlite/tiers.c '.commits_view = id == TIER_PRIMARY' '.commits_view = false'
# Polls go by dates after the clock was set back.
mutate clock_back backend/sqlite/tiers.c 'sqlite_tier_of(&tier->store)->state.latest_ms' '0'
# The view is trusted for copies that were purged before the clock was set back.
mutate clock_purge backend/sqlite/expiry.c 'tier->id != TIER_VIEW ||' 'true ||'

# ---- Cosmos DB ----

# Fractions come back as the service prints them.
mutate fractions backend/cosmos/documents.c '!in_annotations && !in_result' 'true'
# A foreign document looks like a free key.
mutate foreign backend/cosmos/points.c 'get->foreign = !fields.deleted' 'get->foreign = false'
# Under Eventual consistency, any replica's answer will do.
mutate eventual backend/cosmos/rest/request.c 'if (met_lagging_replica(request))' 'if (false)'
# A watermark vouches for writes in other regions.
mutate regions backend/cosmos/tiers.c '= client->facts.multi_write' '= false'

# ---- Persisters ----

# Kafka's offsets are committed before their records are stored.
mutate kafka_commit persist/topic.h 'strand_done_below(&partition->strand, partition->next)' \
    'partition->next'
# Kafka's watermark passes records that have yet to be copied.
mutate kafka_watermark persist/ledger.c 'frontier_hold_strand(&frontier, &partition->strand);' ''
# What retention takes goes unreported.
mutate kafka_loss persist/partitions.c 'persister_lose(persister, partition->jumped);' ''
# The change feed's position moves before its records are stored.
mutate feed_commit persist/feed.c 'strand_done_below(&feed->strand, feed->read.offset)' \
    'feed->read.offset'
# What expires before it is archived goes unreported.
mutate archive_loss persist/feed.c 'persister_lose(feed->persister, feed->walk.passed_over);' ''

((survivors == 0))
