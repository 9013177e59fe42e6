#include "mux/control/local_state.h"

#include "mux/control/codec.h"

static const struct doc_member members[] = {
    DOC_MEMBER(local_state, "generation", generation),
    DOC_MEMBER(local_state, "incarnation", incarnation),
    DOC_MEMBER(local_state, "defined", defined_ms),
    DOC_MEMBER(local_state, "primary_ttl", primary_ttl_ms),
    DOC_MEMBER(local_state, "view_ttl", view_ttl_ms),
    DOC_MEMBER(local_state, "max_size", max_bytes),
    DOC_MEMBER(local_state, "began", began_ms),
    DOC_MEMBER(local_state, "round", round_ms),
    DOC_MEMBER(local_state, "filled_from", filled_from_ms),
    DOC_MEMBER(local_state, "evicted", evicted_ms),
    DOC_MEMBER(local_state, "evicted_starts", evicted_starts_ms),
    {"fill_pass", offsetof(struct local_state, fill_pass), FILL_DONE, false},
    DOC_MEMBER(local_state, "ranges", ranges),
    DOC_MEMBER(local_state, "changes", changes),
    DOC_MEMBER(local_state, "changes_from", changes_from_ms),
};

struct local_state local_state_decode(struct span json)
{
    if (!json.data) {
        return (struct local_state){0};
    }
    struct local_state state = {.feed = json_member(json, "feed"),
                                .fill = json_member(json, "fill")};
    actstore_error *error = members_decode(json, members, COUNT_OF(members), &state);
    bool sound = !error && state.feed.data;
    actstore_error_free(error);
    return sound ? state : (struct local_state){0};
}

void local_state_encode(const struct local_state *state, struct buffer *out)
{
    members_encode(members, COUNT_OF(members), state, out);
    buffer_append_text(out, ",\"feed\":");
    buffer_append_span(out, state->feed);
    if (state->fill.length > 0) {
        buffer_append_text(out, ",\"fill\":");
        buffer_append_span(out, state->fill);
    }
    buffer_append_text(out, "}");
}
