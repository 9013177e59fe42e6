#include "persist/sources/changes/leader_lease.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define HOST_NAME_SIZE 65 /* Linux allows 64 bytes, whatever the C library says */

void leader_lease_init(struct leader_lease *lease, struct runtime *runtime, bool is_real)
{
    *lease = (struct leader_lease){.runtime = runtime, .seen_beat = -1};
    snprintf(lease->name, sizeof lease->name, "%016" PRIx64, runtime_random(runtime));
    char host[HOST_NAME_SIZE] = "";
    if (is_real && gethostname(host, sizeof host) == 0) {
        snprintf(lease->process, sizeof lease->process, "%s:%ld", host, (long)getpid());
        message_sanitize(lease->process);
    }
}

static struct span owner_of(struct span json)
{
    return json_inside(json_member(json, "owner"));
}

bool leader_lease_is_ours(const struct leader_lease *lease, struct span json)
{
    return span_is(owner_of(json), lease->name);
}

bool leader_lease_is_held(struct span json, int64_t now_ms)
{
    return owner_of(json).length > 0 && now_ms - doc_number(json, "renewed") < LEASE_LIFE_MS;
}

/* The store's clock lets a newcomer take a lease that lapsed long ago. Watching the beat works
 * even when that clock has been stopped or set back. */
bool leader_lease_is_free(struct leader_lease *lease, struct mux *mux, struct span json)
{
    int64_t now_tick = runtime_tick(lease->runtime);
    if (doc_number(json, "beat") != lease->seen_beat) {
        lease->seen_beat = doc_number(json, "beat");
        lease->seen_tick = now_tick;
    }
    return now_tick - lease->seen_tick >= LEASE_LIFE_MS ||
           !leader_lease_is_held(json, mux_now_ms(mux));
}

void leader_lease_encode(const struct leader_lease *lease, struct mux *mux, struct span json,
                         bool keep, struct buffer *out)
{
    buffer_printf(out, "\"owner\":\"%s\",\"beat\":%" PRId64 ",\"renewed\":%" PRId64,
                  keep ? lease->name : "", doc_number(json, "beat") + 1, mux_now_ms(mux));
    if (*lease->process) {
        buffer_append_text(out, ",\"process\":");
        buffer_append_quoted(out, span_of(lease->process));
    }
}
