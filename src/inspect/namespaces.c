/* The namespaces for which the view does not work as usual, and why. */
#include "inspect/parts.h"

#include "base/timestamp.h"
#include "io/coroutine.h"

#include <inttypes.h>

/* What the ids of NS_STATE_ID_FORMAT have in common. */
#define STATES "|ns"

struct listing {
    struct coroutine co;
    struct inspection *inspection;
    struct query query;
    struct buffer position;
    struct tier_walk walk;
};

/* Leaves the object open. */
static struct buffer *begin_namespace(struct inspection *inspection, struct span ns,
                                      const char *state, const char *why)
{
    struct buffer *out = next_element(&inspection->namespaces);
    buffer_append_text(out, "{\"namespace\":");
    buffer_append_quoted(out, ns);
    buffer_printf(out, ",\"state\":\"%s\",\"why\":\"%s\"", state, why);
    return out;
}

void inspect_lagging(struct inspection *inspection)
{
    struct json_cursor cursor = json_cursor_of(mux_lagging_namespaces(inspection->mux));
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        char ns[NAME_SIZE];
        char lag[TIMESTAMP_SIZE];
        int64_t at_ms = 0;
        json_integer(json_take(&cursor), &at_ms);
        json_decode(name, ns, sizeof ns);
        int64_t extra_ms = mux_facts(inspection->mux).watermark_ms - max_i64(at_ms, 0);
        buffer_printf(begin_namespace(inspection, span_of(ns), "behind", "copies_waiting"),
                      ",\"lag_ms\":%" PRId64 "}", mux_now_ms(inspection->mux) - max_i64(at_ms, 0));
        if (extra_ms > WORRYING_LAG_MS) {
            inspection_add_problem(inspection, "namespace_behind",
                                   "namespace '%s' is %s behind the others, so its polls go to the "
                                   "primary; the persister's log says what it waits for",
                                   ns, format_duration(extra_ms / SECOND_MS * SECOND_MS, lag));
        }
    }
}

static void add_paused(struct inspection *inspection, struct span ns, const struct ns_state *state)
{
    const char *why = "overload";
    if (state->hot_until_ms == FOREVER_MS) {
        why = "purge";
        inspection_add_problem(inspection, "purge_unfinished",
                               "the purge of namespace '%.*s' has not finished; if it is not "
                               "running, run it again",
                               (int)ns.length, ns.data);
    } else if (state->hot_until_ms > mux_now_ms(inspection->mux)) {
        inspection_add_problem(inspection, "namespace_overloaded",
                               "namespace '%.*s' is paused because its partition of the view was "
                               "throttled or full, so its lists go to the primary; give the view "
                               "more throughput",
                               (int)ns.length, ns.data);
    } else {
        why = mux_facts(inspection->mux).policy.fill == FILL_AUTO ? "unpolled" : "idle";
    }
    buffer_append_text(begin_namespace(inspection, ns, "paused", why), "}");
}

static actstore_error *add_state(struct inspection *inspection, const struct tier_entry *entry)
{
    /* Between "|ns|" and the last bar. */
    size_t id_length = strlen(entry->id);
    if (id_length <= sizeof STATES + 1) {
        return NULL;
    }
    struct span ns = {entry->id + sizeof STATES, id_length - sizeof STATES - 1};
    struct ns_state state;
    actstore_error *error = ns_state_decode(entry->detail, &state);
    if (error) {
        return error_context(error, "control document %s", entry->id);
    }
    if (state.paused) {
        add_paused(inspection, ns, &state);
        return NULL;
    }
    for (size_t depth = ROUTE_MAX_DEPTH; depth > 0; depth--) {
        if (state.routes[depth - 1].until_ms > mux_now_ms(inspection->mux)) {
            buffer_printf(begin_namespace(inspection, ns, "rerouted", "overload"), ",\"keys\":%zu}",
                          route_width(depth));
            break;
        }
    }
    return NULL;
}

static actstore_error *list_states(struct coroutine *co, actstore_error *error)
{
    struct listing *self = (struct listing *)co;
    struct tier *view = self->inspection->tiers[TIER_VIEW];

    CO_BEGIN(co);
    while (!self->walk.finished && !error) {
        buffer_free(&self->walk.entries);
        self->walk = (struct tier_walk){.call = co_call(co),
                                        .kind = WALK_ENTRIES,
                                        .query = &self->query,
                                        .position = &self->position};
        CO_TRY(co, view->ops->walk(view, &self->walk));
        struct span rest = buffer_span(&self->walk.entries);
        for (struct tier_entry entry; !error && entries_next(&rest, &entry);) {
            error = add_state(self->inspection, &entry);
        }
    }
    return error;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct listing *self = (struct listing *)co;
    buffer_free(&self->walk.entries);
    buffer_free(&self->position);
}

void inspect_states(struct inspection *inspection, struct call *call)
{
    struct listing *self = co_new(sizeof *self, call, list_states, clean_up);
    if (self) {
        self->inspection = inspection;
        self->query = query_all(STATES);
        co_run(&self->co);
    }
}
