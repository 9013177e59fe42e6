#!/bin/bash
# Shows that the fault runs can fail: breaks the library in a temporary copy, one way at a time, and
# prints the first seed that notices. Fails if a mutation survives. Arguments choose mutations.
# With --check it builds nothing, and only makes sure that each mutation still finds its text.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
answers=${ANSWERS:-1000000}
failures=0
only_checks=false
if [[ ${1-} == --check ]]; then
    only_checks=true
    shift
fi
chosen=" $* "

build() {
    ninja -C build fault_runs >build.log || { cat build.log && exit 1; }
}

if $only_checks; then
    cd "$root"
else
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    cd "$copy"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        tar -C "$root" --null --files-from - -c | tar -x
    # With these, ccache finds what an earlier run compiled in another folder.
    export CCACHE_BASEDIR=$copy CCACHE_NOHASHDIR=1
    cmake -S . -B build -G Ninja -DACTSTORE_WERROR=OFF -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS='-O2 -g1' -DCMAKE_C_COMPILER_LAUNCHER="$(command -v ccache || true)" >/dev/null
    build
    cp build/fault_runs unbroken
fi

fail() {
    echo "$*"
    failures=$((failures + 1))
}

# mutate NAME FILE TEXT REPLACEMENT [TEXT REPLACEMENT | --in FILE]...
mutate() {
    local name=$1 file=src/$2 report seed
    local -A sources=() broken=()
    [[ $chosen == "  " || $chosen == *" $name "* ]] || return 0
    while (($# > 2)); do
        if [[ $3 == --in ]]; then
            file=src/$4
        else
            [[ -f $file ]] || { fail "$name: there is no $file" && return; }
            : "${sources[$file]:=$(<"$file")}" "${broken[$file]:=${sources[$file]}}"
            [[ ${broken[$file]} == *"$3"* ]] || { fail "$name: $file no longer says: $3" && return; }
            broken[$file]=${broken[$file]/"$3"/"$4"}
        fi
        shift 2
    done
    ! $only_checks || return 0
    for file in "${!broken[@]}"; do printf '%s\n' "${broken[$file]}" >"$file"; done
    build
    report=$(build/fault_runs --answers "$answers" | grep '^FAILED seed' || true)
    for file in "${!sources[@]}"; do printf '%s\n' "${sources[$file]}" >"$file"; done
    read -r _ _ seed _ <<<"$report"
    if [[ -z $seed ]]; then
        fail "$name: SURVIVED $answers answers"
    elif ./unbroken --seed "$seed" >/dev/null; then
        echo "$name: caught by seed $seed: ${report#*: }"
    else
        fail "$name: seed $seed fails without the mutation too"
    fi
}

# ---- What the view is trusted for ----

# The view is trusted beyond its TTL.
mutate complete_from mux/coverage/coverage.c \
    'horizon_ms(policy, now_ms) + timing->margin_ms' 'horizon_ms(policy, now_ms) - timing->margin_ms'
# A quiet-since covers its own newest record.
mutate quiet_start mux/coverage/quiet_since.h 'key.start_ms + 1 :' 'key.start_ms :'
# A quiet-since never lapses.
mutate quiet_age mux/coverage/quiet_since.c 'proof->asked_ms >= usable_from_ms ?' 'proof->asked_ms ?'
# Ties sort the wrong way.
mutate tie_order backend/rows.c 'strcmp(b->id, a->id)' 'strcmp(a->id, b->id)'
# A writer skips copies before readers have seen the pause.
mutate early_skip mux/ns_cache.c 'cache->state.paused <= ns_settled_epoch(cache)' 'true'
# A writer goes on skipping after its cached pause has run out.
mutate late_skip mux/ns_cache.c 'runtime_tick(mux->runtime) - mux->timing.pause_cache_ms' '0'
# Readers keep waiting for a dead view.
mutate view_health mux/health.c 'is_views_fault(error) && mux->view->has.networked' 'false'
# A copy that landed late is listed after its record has expired.
mutate expired_copy mux/query_view.c '= reader->coverage.expired_ms' '= 0'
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
mutate no_news mux/coverage/lateness.c 'shown->filter == filter_hash(query->filter, query->ns)' 'true'
# Polls move the handle's instant, and so keep each other on the primary.
mutate poll_instant mux/list.c 'if (request->verdict.as_of_ms) {' 'if (false) {'

# ---- Load and outages ----

# A question shares the answer of a run that began before it was asked.
mutate shared_early mux/shared_lists.c '&& next->shares_run' ''
# A list keeps its turn for ever.
mutate turn_kept mux/list.c 'turn_end(&self->turn);
    ns_release' 'ns_release'
# A circuit breaker never closes.
mutate breaker backend/cosmos/rest/breaker.c \
    'struct breaker *breaker = &container->breaker;
    actstore_error_free(breaker->cause);
    breaker->cause = NULL;' 'struct breaker *breaker = &container->breaker;
    if (breaker->cause && !container->client->runtime->stopping) { return; }'
# A view that has failed is never tried again.
mutate no_recovery mux/health.c 'cache->view_failed = error != NULL;' ''
# A view that hangs may hold every connection.
mutate view_connections backend/cosmos/rest/client.c '&client->view, connections - connections / 4' \
    '&client->view, connections'

# ---- The local view ----

# A fresh list does not wait for a round.
mutate local_fresh mux/list.c 'is_caught_up = self->reader.has_had_round' \
    'is_caught_up = mux->local != NULL'
# It makes do with a round that began before it was asked.
mutate local_early_round mux/local/local.c 'await(local, wait, local->rounds_begun + 1)' \
    'await(local, wait, local->rounds_begun + (local->activity != LOCAL_IN_ROUND))'
# A poll need not show the handle's own put.
mutate local_own_put mux/put.c 'ns_record_write(mux, request->record->ns);' ''
# Nor its delete.
mutate local_own_delete mux/delete.c 'ns_record_write(mux, request->ns);' ''
# An eviction does not move the view's reach.
mutate local_eviction mux/coverage/local_coverage.c 'max_i64(filled_ms, state->evicted_starts_ms)' \
    'filled_ms'
# Rounds may begin at any rate.
mutate local_round_gap mux/local/local.c 'ROUND_GAP_MS = 250' 'ROUND_GAP_MS = 50'
# The copies of a primary that was deleted are kept.
mutate local_new_primary mux/coverage/local_coverage.c 'state->incarnation == primary->incarnation' \
    'true' 'state->defined_ms >= primary->modified_ms' 'true'
# A writer with a local view leaves a view that Kafka fills without its writes.
mutate local_writer mux/internal.h '!mux->local || mux->policy.format' \
    '!mux->local || (mux->policy.format && mux->policy.writers == WRITERS_ACTSTORE)'

# ---- Deletes ----

# A delete misses the keys of a route.
mutate delete_route mux/view_delete.c 'ns_partitions(self->cache, request->id, self->partitions)' \
    'min_size(ns_partitions(self->cache, request->id, self->partitions), 1)'
# A delete passes over a full partition.
mutate delete_full mux/view_delete.c 'self->met_full = true;' ''
# A tombstone does not wait for a late copy.
mutate tombstone_ttl mux/coverage/coverage.c 'deleted_ms ? LONGEST_COPY_DELAY_MS' 'deleted_ms ? MINUTE_MS / 2'
# writers=actstore takes effect without the deletes that the persister had not got to.
mutate catch_up mux/catch_up.c 'self->scan.kind == WALK_RECORDS' 'false'

# ---- Changes to the store ----

# A new generation keeps the old one's keys.
mutate generation mux/control/ns_state.c 'if (generation) {' 'if (false) {'
# A primary that was created anew goes unnoticed.
mutate new_primary mux/control/policy.c 'primary->incarnation == policy->incarnation' 'true' \
    'primary->modified_ms <= policy->defined_ms' 'true'
# So does a change of its TTL.
mutate primary_ttl mux/control/policy.c 'primary->ttl_ms == policy->primary_ttl_ms' 'true'
# So does a view that was created anew.
mutate new_view backend/cosmos/tiers.c 'return container_of_tier(tier)->recreations' 'return 0'
# A write is acknowledged while readers still use the last generation.
mutate generation_wait mux/mux.c 'mux->generation_settles_tick = mux_settles_tick' 'mux_settles_tick'
# A record from before the view started over is copied without another look.
mutate second_look mux/mux.c 'mux->started_over_tick = runtime_tick(mux->runtime);' ''
# A writer keeps the route of a view that was deleted.
mutate old_route mux/ns_cache.c '!cached_doc_fresh(&cache->doc, 0)' 'false'
# init expires records unasked.
mutate guard_ttl mux/guard.c 'if (shortens_ttl(self))' 'if (false)'
# init believes writers=actstore while OpenWhisk writes.
mutate guard_writers mux/guard.c 'if (!mux_would_declare_sole_writer(mux, self->wanted))' 'if (true)'

# ---- Following ----

# Rounds do not overlap.
mutate follow_overlap stream/start.c 'now_ms - delay_ms - 2 * SECOND_MS' 'now_ms + SECOND_MS'
# A follower takes the view's word for what it has yet to sweep.
mutate sweep stream/slice.c 'max_i64(cursor->done_before, coverage->vouched_ms)' \
    'max_i64(cursor->done_before, self->settled)'
# A narrowed window is followed by a gap.
mutate slice_gap stream/window.c 'cursor->history_from_ms = window->end;' \
    'cursor->history_from_ms = min_i64(window->end + SECOND_MS, FOREVER_MS);'
# A resume in mid-slice forgets what it had delivered.
mutate slice_ids stream/slice.c \
    'follower->cursor.history_from_ms >= follower->cursor.repeats_before_ms' 'true'

# ---- SQLite ----

# A follower goes by dates and not by the order of commits.
mutate sequence stream/slicing.h 'primary->ops->locate != NULL' 'false' \
    --in stream/slice.c 'row->sequence ? row->sequence : row->written_ms' 'row->written_ms'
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
mutate kafka_commit persist/sources/kafka/topic.h \
    'queue_done_below(&partition->queue, partition->read.next)' 'partition->read.next'
# Kafka's watermark passes records that have yet to be copied.
mutate kafka_watermark persist/sources/kafka/progress_table.c \
    'queue_hold_watermark(&partition->queue, &watermark);' ''
# What retention takes goes unreported.
mutate kafka_loss persist/sources/kafka/events.c 'persister_count_lost(persister, dropped.count);' ''
# The change feed's position moves before its records are stored.
mutate feed_commit persist/sources/changes/feed.c \
    'queue_done_below(&feed->queue, feed->read.offset)' 'feed->read.offset'
# What expires before it is archived goes unreported.
mutate archive_loss persist/sources/changes/loss.c \
    'persister_count_lost(persister, step->passed_over);' ''

((failures == 0))
