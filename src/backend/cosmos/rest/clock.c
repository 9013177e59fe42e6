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

int64_t clocks_observe(struct clocks *clocks, struct span date, int64_t sent_tick,
                       int64_t received_tick)
{
    if (!span_is(date, clocks->observed_date)) {
        if (!text_copy(date, clocks->observed_date, sizeof clocks->observed_date)) {
            return 0;
        }
        time_t seconds = curl_getdate(clocks->observed_date, NULL);
        clocks->observed_ms = seconds < FOREVER_MS / SECOND_MS ? seconds * SECOND_MS : 0;
    }
    if (clocks->observed_ms <= 0) {
        return 0;
    }
    /* The header was written between the two times, and drops the fraction of its second. */
    int64_t lowest_ms = clocks->observed_ms - received_tick;
    int64_t highest_ms = clocks->observed_ms + SECOND_MS - sent_tick;
    if (!clocks->observed || clocks->offset_ms < lowest_ms || clocks->offset_ms > highest_ms) {
        clocks->offset_ms = lowest_ms;
    }
    if (!clocks->observed || clocks->highest_offset_ms > highest_ms ||
        clocks->highest_offset_ms < lowest_ms) {
        clocks->highest_offset_ms = highest_ms;
    }
    clocks->observed = true;
    return clocks->observed_ms;
}

int64_t clocks_service_ms(const struct clocks *clocks, const struct runtime *runtime)
{
    return clocks->observed ? runtime_tick(runtime) + clocks->offset_ms : runtime_wall_ms(runtime);
}
