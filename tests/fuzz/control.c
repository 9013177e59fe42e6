/* Control documents: what is accepted means the same once written and read again. */
#include "fuzz.h"

#include "mux/control/ns_state.h"
#include "mux/control/policy.h"
#include "mux/control/watermark.h"

static void check_policy(struct span json)
{
    struct policy policy;
    struct policy again;
    struct buffer text = {0};
    if (succeeded(policy_decode(json, 0, &policy)) && succeeded(policy_check_format(&policy))) {
        policy_encode(&policy, &text);
        require(succeeded(policy_decode(buffer_span(&text), 0, &again)));
        require(memcmp(&policy, &again, sizeof policy) == 0);
    }
    buffer_free(&text);
}

static void check_ns_state(struct span json)
{
    struct ns_state state;
    struct buffer text = {0};
    struct buffer again = {0};
    if (succeeded(ns_state_decode(json, &state))) {
        ns_state_encode(&state, &text);
        require(succeeded(ns_state_decode(buffer_span(&text), &state)));
        ns_state_encode(&state, &again);
        require(span_equal(buffer_span(&text), buffer_span(&again)));
    }
    buffer_free(&text);
    buffer_free(&again);
}

static void check_watermark(struct span json)
{
    struct watermark watermark;
    if (succeeded(watermark_decode(json, &watermark))) {
        int64_t at_ms = watermark_of(&watermark, "guest");
        require(at_ms >= 0 && at_ms <= watermark.at_ms);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span json = {(const char *)data, size};
    check_policy(json);
    check_ns_state(json);
    check_watermark(json);
    return 0;
}
