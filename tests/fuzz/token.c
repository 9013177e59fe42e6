/* A follower's token that is accepted leads to a place whose own token is accepted too. */
#include "fuzz.h"

#include "store/stream/place.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct place place = {.filter = 1};
    struct place again = place;
    struct buffer token = {0};
    if (text && succeeded(place_decode(&place, text))) {
        place_encode(&place, &token);
        require(succeeded(place_decode(&again, buffer_text(&token))));
        require(again.count == place.count && again.primary_from_ms == place.primary_from_ms &&
                again.view_from_ms == place.view_from_ms &&
                again.history_from_ms == place.history_from_ms && again.began_ms == place.began_ms);
    }
    buffer_free(&token);
    place_free(&again);
    place_free(&place);
    free(text);
    return 0;
}
