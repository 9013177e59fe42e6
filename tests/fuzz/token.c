/* A follower's token that is accepted leads to a place whose own token is accepted too. */
#include "fuzz.h"

#include "stream/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct follow_cursor places[2] = {0};
    struct seen seen[2] = {0};
    struct buffer token = {0};
    if (text && succeeded(follow_cursor_decode(&places[0], &seen[0], 1, text))) {
        follow_cursor_encode(&places[0], &seen[0], 1, &token);
        require(succeeded(follow_cursor_decode(&places[1], &seen[1], 1, buffer_text(&token))));
        require(
            seen[0].count == seen[1].count &&
            memcmp(&places[0], &places[1], offsetof(struct follow_cursor, window.walk)) == 0 &&
            span_equal(buffer_span(&places[0].window.walk), buffer_span(&places[1].window.walk)));
    }
    buffer_free(&token);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        follow_cursor_free(&places[i]);
        seen_free(&seen[i]);
    }
    free(text);
    return 0;
}
