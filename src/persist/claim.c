#include "persist/claim.h"

#include "persist/note.h"

#include <inttypes.h>
#include <stdio.h>

#define CLAIM_LIFE_MS (8 * SECOND_MS)

void claim_init(struct claim *claim, struct runtime *runtime)
{
    *claim = (struct claim){.runtime = runtime, .seen_beat = -1};
    snprintf(claim->name, sizeof claim->name, "%016" PRIx64, runtime_random(runtime));
}

static struct span owner_of(struct span json)
{
    return json_inside(json_member(json, "owner"));
}

bool claim_is_ours(const struct claim *claim, struct span json)
{
    return span_is(owner_of(json), claim->name);
}

/* The store's clock lets a newcomer take a claim that lapsed long ago. Watching the beat works
 * even when that clock has been stopped or set back. */
bool claim_is_free(struct claim *claim, struct mux *mux, struct span json)
{
    int64_t now_ms = runtime_tick(claim->runtime);
    if (doc_number(json, "beat") != claim->seen_beat) {
        claim->seen_beat = doc_number(json, "beat");
        claim->seen_tick = now_ms;
    }
    return owner_of(json).length == 0 || now_ms - claim->seen_tick >= CLAIM_LIFE_MS ||
           mux_now_ms(mux) - doc_number(json, "renewed") >= CLAIM_LIFE_MS;
}

void claim_encode(const struct claim *claim, struct mux *mux, struct span json, bool keep,
                  struct buffer *out)
{
    buffer_printf(out, "\"owner\":\"%s\",\"beat\":%" PRId64 ",\"renewed\":%" PRId64,
                  keep ? claim->name : "", doc_number(json, "beat") + 1, mux_now_ms(mux));
}
