#include "faults/model.h"

#include <stdlib.h>

enum {
    /* Cosmos DB keeps time in whole seconds, and a copy's TTL is rounded too. */
    EXPIRY_DOUBT_MS = 3000
};

struct entry *model_add(struct model *model, struct entry draft)
{
    struct entry *entry = malloc(sizeof *entry);
    assert_non_null(entry);
    assert_true(model->count < ENTRIES_MAX);
    *entry = draft;
    entry->number = draft.number - draft.number % ENTRIES_MAX + model->count;
    model->entries[model->count++] = entry;

    struct space *space = &model->spaces[entry->space];
    size_t at = space->count++;
    for (; at > 0 && entry_is_listed_before(entry, space->entries[at - 1]); at--) {
        space->entries[at] = space->entries[at - 1];
    }
    space->entries[at] = entry;
    return entry;
}

void model_free(struct model *model)
{
    for (size_t i = 0; i < model->count; i++) {
        buffer_free(&model->entries[i]->history);
        free(model->entries[i]->versions);
        free(model->entries[i]);
    }
}

struct entry *model_find(const struct model *model, struct span id)
{
    uint64_t number = id.data ? strtoull(id.data + 1, NULL, 16) : 0;
    struct entry *entry = model->entries[number % ENTRIES_MAX];
    return entry && entry->number == number ? entry : NULL;
}

/* ---- What happens to the primary ---- */

static struct version *latest_of(const struct entry *entry)
{
    return entry->version_count ? &entry->versions[entry->version_count - 1] : NULL;
}

void model_write(struct model *model, struct entry *entry, struct version draft)
{
    static const char *const contents[] = {"a record", "a tombstone", "a foreign document"};
    /* On SQLite no write stops half-way, so each binds answers as if it had been acknowledged. */
    int64_t bound_ms = model->scenario->sqlite ? draft.written_ms : FOREVER_MS;
    struct version *earlier = latest_of(entry);
    if (earlier) {
        earlier->replaced_ms = draft.written_ms;
        earlier->deleted_ms = min_i64(earlier->deleted_ms, bound_ms);
    }
    entry->versions = reallocarray(entry->versions, ++entry->version_count, sizeof draft);
    assert_non_null(entry->versions);
    draft.container_ms = model->created_ms;
    draft.expiry_date_ms = draft.date_ms + model->ttl_ms;
    draft.replaced_ms = draft.dropped_ms = FOREVER_MS;
    draft.put_ms = bound_ms;
    draft.deleted_ms = draft.repaired_ms = FOREVER_MS;
    *latest_of(entry) = draft;
    entry_add_history(entry, draft.written_ms, OUTSIDER, "the primary stores",
                      contents[draft.content]);
}

/* What has expired stays gone. */
void model_set_ttl(struct model *model, int64_t ttl_ms, int64_t now_ms)
{
    int64_t date_ms = now_ms + model->clock_offset_ms;
    if (ttl_ms == model->ttl_ms) {
        return;
    }
    model->ttl_changed_ms = model->ttl_ms ? now_ms : 0;
    model->shortest_ttl_ms = model->ttl_ms ? min_i64(model->shortest_ttl_ms, ttl_ms) : ttl_ms;
    model->longest_ttl_ms = max_i64(model->longest_ttl_ms, ttl_ms);
    bool hides_expiry = model->ttl_was_shortened && ttl_ms > model->ttl_ms;
    model->ttl_was_shortened |= ttl_ms < model->ttl_ms;
    model->ttl_ms = ttl_ms;
    for (size_t i = 0; i < model->count; i++) {
        for (size_t k = 0; k < model->entries[i]->version_count; k++) {
            struct version *version = &model->entries[i]->versions[k];
            if (version->expiry_date_ms > date_ms) {
                version->expiry_date_ms = max_i64(version->date_ms + ttl_ms, date_ms);
            } else {
                version->expired_unseen |= hides_expiry;
            }
        }
    }
}

void model_recreate(struct model *model, int64_t now_ms)
{
    model->created_ms = now_ms;
    for (size_t i = 0; i < model->count; i++) {
        for (size_t k = 0; k < model->entries[i]->version_count; k++) {
            struct version *version = &model->entries[i]->versions[k];
            version->dropped_ms = min_i64(version->dropped_ms, now_ms);
        }
    }
}

void model_step_clock(struct model *model, int64_t by_ms, int64_t now_ms)
{
    for (size_t i = 0; i < model->count; i++) {
        for (size_t k = 0; k < model->entries[i]->version_count; k++) {
            struct version *version = &model->entries[i]->versions[k];
            version->may_be_purged |= version->expiry_date_ms <= now_ms + model->clock_offset_ms;
        }
    }
    model->steps[model->step_count++] = (struct clock_step){now_ms, model->clock_offset_ms};
    model->clock_offset_ms += by_ms;
}

struct version *model_current(const struct model *model, const struct entry *entry, int64_t now_ms)
{
    struct version *latest = latest_of(entry);
    bool holds = latest && latest->dropped_ms == FOREVER_MS && !latest->may_be_purged &&
                 latest->expiry_date_ms > now_ms + model->clock_offset_ms;
    return holds ? latest : NULL;
}

/* ---- What answers may show ---- */

struct vantage model_vantage(const struct model *model, int64_t asked_ms, int64_t answered_ms)
{
    int64_t lowest_ms = model->clock_offset_ms;
    int64_t highest_ms = model->clock_offset_ms;
    for (size_t i = model->step_count; i > 0 && model->steps[i - 1].at_ms >= asked_ms; i--) {
        lowest_ms = min_i64(lowest_ms, model->steps[i - 1].earlier_offset_ms);
        highest_ms = max_i64(highest_ms, model->steps[i - 1].earlier_offset_ms);
    }
    return (struct vantage){.client = ANY,
                            .worker = ANY,
                            .asked_ms = asked_ms,
                            .answered_ms = answered_ms,
                            .lowest_date_ms = asked_ms + lowest_ms,
                            .highest_date_ms = answered_ms + highest_ms,
                            .informed_ms = asked_ms,
                            .as_of_ms = FOREVER_MS,
                            .fed_since_ms = FOREVER_MS};
}

static const struct witness stranger = {.put_ms = FOREVER_MS,
                                        .deleted_ms = FOREVER_MS,
                                        .shown_ms = FOREVER_MS,
                                        .missed_ms = FOREVER_MS};

static const struct witness *witness_of(const struct version *version,
                                        const struct vantage *vantage)
{
    const struct witness *own =
        vantage->worker == ANY ? NULL : &version->witnesses[vantage->worker];
    return own && own->client == vantage->client ? own : &stranger;
}

struct witness *version_witness(struct version *version, const struct vantage *vantage)
{
    struct witness *own = &version->witnesses[vantage->worker];
    if (own->client != vantage->client) {
        *own = stranger;
        own->client = vantage->client;
    }
    return own;
}

/* Whether every replica had what happened then, when the question was asked. */
static bool has_spread(const struct model *model, int64_t at_ms, const struct vantage *vantage)
{
    return at_ms + model->scenario->lag_ms < vantage->asked_ms;
}

static int64_t expiry_doubt_ms(const struct model *model)
{
    return model->scenario->sqlite ? 0 : EXPIRY_DOUBT_MS;
}

static bool may_use_old_ttl(const struct model *model, const struct vantage *vantage)
{
    return model->ttl_changed_ms && model->ttl_changed_ms >= vantage->informed_ms;
}

static bool has_vanished(const struct model *model, const struct version *version,
                         const struct vantage *vantage)
{
    int64_t expiry_ms = version->expiry_date_ms;
    if (may_use_old_ttl(model, vantage)) {
        expiry_ms = max_i64(expiry_ms, version->date_ms + model->longest_ttl_ms);
    }
    return version->dropped_ms < vantage->informed_ms ||
           vantage->lowest_date_ms >= expiry_ms + expiry_doubt_ms(model);
}

bool model_may_hold(const struct model *model, const struct version *version,
                    const struct vantage *vantage)
{
    return !has_vanished(model, version, vantage) &&
           !has_spread(model, version->replaced_ms, vantage);
}

bool model_outlasts(const struct model *model, const struct entry *entry,
                    const struct version *version, const struct vantage *vantage)
{
    int64_t expiry_ms = version->expiry_date_ms;
    if (may_use_old_ttl(model, vantage)) {
        expiry_ms = min_i64(expiry_ms, version->date_ms + model->shortest_ttl_ms);
    }
    if (entry->payload == PAYLOAD_OVERSIZED && !model->scenario->sqlite) {
        /* Its parts are written first, within the put's timeout, and so expire first. */
        expiry_ms -=
            min_i64(version->written_ms - entry->first_put_ms, model->scenario->timeout_ms);
    }
    return version->dropped_ms == FOREVER_MS && !version->may_be_purged &&
           vantage->highest_date_ms + expiry_doubt_ms(model) < expiry_ms;
}

bool model_knows_put(const struct model *model, const struct version *version,
                     const struct vantage *vantage)
{
    return has_spread(model, version->put_ms, vantage) ||
           witness_of(version, vantage)->put_ms < vantage->asked_ms ||
           (vantage->counts_on_repairs && has_spread(model, version->repaired_ms, vantage));
}

static bool is_deleted(const struct model *model, const struct version *version,
                       const struct vantage *vantage)
{
    const struct witness *witness = witness_of(version, vantage);
    bool known =
        has_spread(model, version->deleted_ms, vantage) || witness->deleted_ms < vantage->asked_ms;
    /* A poll may lack a delete that reaches its view through the change feed. */
    bool may_be_late = (version->deleted_by_stock || vantage->has_local_view) &&
                       witness->deleted_ms >= vantage->asked_ms;
    return known && (!may_be_late || version->replaced_ms < vantage->as_of_ms ||
                     witness->missed_ms < vantage->asked_ms);
}

static bool is_owed(const struct model *model, const struct entry *entry,
                    const struct version *version, const struct vantage *vantage)
{
    bool known = model_knows_put(model, version, vantage);
    int64_t shown_ms = witness_of(version, vantage)->shown_ms;
    /* The put of an oversized record can stop half-way even in the primary. */
    bool whole = version->written_ms > vantage->fed_since_ms && entry->payload != PAYLOAD_OVERSIZED;
    if ((shown_ms < vantage->asked_ms && (known || whole)) ||
        (vantage->has_local_view && witness_of(version, vantage)->put_ms < vantage->asked_ms)) {
        return true;
    }
    /* Lateness is measured on the store's clock, so setting that back makes a record young again.
     */
    bool young = model->step_count && vantage->as_of_ms != FOREVER_MS &&
                 version->date_ms >= vantage->lowest_date_ms - VIEW_MAX_LAG_MS &&
                 version->date_ms <= vantage->highest_date_ms;
    return known && version->written_ms < vantage->as_of_ms && !young;
}

static enum showing showing_of(const struct model *model, const struct entry *entry,
                               const struct version *version, const struct vantage *vantage)
{
    if (version->content != CONTENT_RECORD || has_vanished(model, version, vantage) ||
        is_deleted(model, version, vantage)) {
        return MUST_NOT_SHOW;
    }
    bool lives = version->replaced_ms == FOREVER_MS &&
                 version->container_ms < vantage->informed_ms &&
                 model_outlasts(model, entry, version, vantage);
    return lives && is_owed(model, entry, version, vantage) ? MUST_SHOW : MAY_SHOW;
}

enum showing model_showing(const struct model *model, const struct entry *entry,
                           const struct vantage *vantage)
{
    enum showing most = MUST_NOT_SHOW;
    for (size_t i = 0; i < entry->version_count; i++) {
        enum showing showing = showing_of(model, entry, &entry->versions[i], vantage);
        most = showing > most ? showing : most;
    }
    return most;
}

struct version *model_visible(const struct model *model, const struct entry *entry, int variant,
                              const struct vantage *vantage)
{
    for (size_t i = 0; i < entry->version_count; i++) {
        struct version *version = &entry->versions[i];
        if ((variant == ANY || version->variant == ANY || variant == version->variant) &&
            showing_of(model, entry, version, vantage) != MUST_NOT_SHOW) {
            return version;
        }
    }
    return NULL;
}
