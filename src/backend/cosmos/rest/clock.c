#include "backend/cosmos/rest/clock.h"

#include <curl/curl.h>

void clocks_date(struct clocks *clocks, const struct runtime *runtime)
{
    int64_t now_s = runtime_wall_ms(runtime) / SECOND_MS;
    if (now_s == clocks->dated_s && *clocks->date) {
        return;
    }
    clocks->dated_s = now_s;
    format_http_date(now_s, clocks->date);
    for (size_t i = 0; i < HTTP_DATE_SIZE; i++) {
        clocks->lower_date[i] = text_lower(clocks->date[i]);
    }
}

int64_t clocks_hear(struct clocks *clocks, struct span date, int64_t sent_ms, int64_t received_ms)
{
    if (!span_is(date, clocks->heard_date)) {
        if (!text_copy(date, clocks->heard_date, sizeof clocks->heard_date)) {
            return 0;
        }
        time_t seconds = curl_getdate(clocks->heard_date, NULL);
        clocks->heard_ms = seconds < FOREVER_MS / SECOND_MS ? seconds * SECOND_MS : 0;
    }
    if (clocks->heard_ms <= 0) {
        return 0;
    }
    /* The header was written between the two times, and drops the fraction of its second. */
    int64_t lowest_ms = clocks->heard_ms - received_ms;
    int64_t highest_ms = clocks->heard_ms + SECOND_MS - sent_ms;
    if (!clocks->heard || clocks->offset_ms < lowest_ms || clocks->offset_ms > highest_ms) {
        clocks->offset_ms = lowest_ms;
    }
    if (!clocks->heard || clocks->highest_offset_ms > highest_ms ||
        clocks->highest_offset_ms < lowest_ms) {
        clocks->highest_offset_ms = highest_ms;
    }
    clocks->heard = true;
    return clocks->heard_ms;
}

int64_t clocks_service_ms(const struct clocks *clocks, const struct runtime *runtime)
{
    return clocks->heard ? runtime_tick(runtime) + clocks->offset_ms : runtime_wall_ms(runtime);
}
