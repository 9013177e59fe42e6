#include "mux/control/watermark.h"

#include "mux/control/codec.h"

static const struct member watermark_members[] = {
    MEMBER(watermark, "at", at_ms),
    MEMBER(watermark, "starts_from", starts_from_ms),
    MEMBER(watermark, "writes_from", writes_from_ms),
    OPTIONAL(watermark, "generation", generation),
};

actstore_error *watermark_decode(struct span json, struct watermark *watermark)
{
    *watermark = (struct watermark){0};
    if (json.data) {
        watermark->from_kafka = json_member(json, "kafka").data != NULL;
        watermark->behind = json_member(json, "behind");
        watermark->session = json_member(json, "session");
    }
    return members_decode(json, watermark_members, COUNT_OF(watermark_members), watermark);
}

int64_t watermark_of(const struct watermark *watermark, const char *ns)
{
    struct span own =
        watermark->behind.data ? json_member(watermark->behind, ns) : (struct span){0};
    if (!own.data) {
        return watermark->at_ms;
    }
    int64_t at_ms = 0;
    return json_integer(own, &at_ms) ? min_i64(max_i64(at_ms, 0), watermark->at_ms) : 0;
}
