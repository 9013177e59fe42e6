/* Measures how many records are written a second.
 *
 * What must be provisioned depends on the day's peak, and counting a whole day would be dear. So
 * five minutes of each hour are counted, from the index of "_ts", in a few ranges at a time. Ids
 * scatter the records over all ranges, so those few stand for the rest. */
#include "backend/cosmos/rest/fanout.h"
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdlib.h>

#define WINDOW_S 300
#define HOUR_S 3600

enum {
    WINDOWS = 24,
    COUNTED_RANGES = 8
};

struct census {
    struct fanout fanout;
    int64_t now_s;
    int64_t records;              /* in the window that is being counted */
    size_t ranges;                /* how many are asked for it */
    bool pending[COUNTED_RANGES]; /* a count may come in several pages */
    struct {
        char range_id[RANGE_ID_SIZE];
        char continuation[4096 + 1];
    } places[COUNTED_RANGES];
    double per_s[WINDOWS]; /* the newest first */
};

static actstore_error *on_count(struct fanout *fanout, size_t index, const struct reply *reply)
{
    struct census *census = CONTAINER_OF(fanout, struct census, fanout);
    struct json_cursor cursor;
    bool sound = reply_enter(reply, "Documents", &cursor);
    while (sound && json_next_element(&cursor)) {
        int64_t part = 0;
        sound = json_integer(json_take(&cursor), &part) && part >= 0 && part <= INT32_MAX;
        census->records += sound ? part : 0;
    }
    census->pending[index] = reply->continuation.length > 0;
    sound = sound && (!census->pending[index] ||
                      text_copy(reply->continuation, census->places[index].continuation,
                                sizeof census->places[index].continuation));
    return sound ? NULL : reply_damaged("a count");
}

/* Each window takes the next ranges, so that no one range pays for them all. */
static void begin_window(struct census *census, const struct range_map *map, size_t window)
{
    census->records = 0;
    census->ranges = min_size(map->count, COUNTED_RANGES);
    for (size_t i = 0; i < census->ranges; i++) {
        size_t index = (window + i * map->count / census->ranges) % map->count;
        memcpy(census->places[i].range_id, map->items[index].id, RANGE_ID_SIZE);
        census->places[i].continuation[0] = '\0';
        census->pending[i] = true;
    }
}

static bool is_pending(const struct census *census)
{
    return memchr(census->pending, true, census->ranges) && !census->fanout.range_gone;
}

static void ask_pending(struct check *self, struct census *census)
{
    int64_t end_s = census->now_s - (int64_t)self->turn * HOUR_S;
    fanout_begin(&census->fanout, co_call(&self->co), on_count);
    for (size_t i = 0; i < census->ranges; i++) {
        struct request *request =
            census->pending[i]
                ? fanout_add(&census->fanout, container_in(primary_of(self)), QUERY_DOCUMENTS, i)
                : NULL;
        if (request) {
            memcpy(request->range_id, census->places[i].range_id, RANGE_ID_SIZE);
            request_page(request, -1, span_of(census->places[i].continuation));
            buffer_printf(&request->body,
                          "{\"query\":\"SELECT VALUE COUNT(1) FROM c WHERE c._ts > @from AND c._ts "
                          "<= @to\",\"parameters\":[{\"name\":\"@from\",\"value\":%" PRId64
                          "},{\"name\":\"@to\",\"value\":%" PRId64 "}]}",
                          end_s - WINDOW_S, end_s);
            request_send(request);
        }
    }
    fanout_end(&census->fanout);
}

/* Windows before the first record do not count: the container is younger, or they have expired. */
static actstore_error *judge_load(struct check *self, const struct census *census)
{
    struct measurements *measured = &self->exam->measured;
    size_t windows = WINDOWS;
    while (windows > 0 && census->per_s[windows - 1] == 0) {
        windows--;
    }
    for (size_t i = 0; i < windows; i++) {
        measured->mean_per_s += census->per_s[i] / (double)windows;
        if (census->per_s[i] > measured->busiest_per_s) {
            measured->busiest_per_s = census->per_s[i];
        }
    }
    if (windows == 0) {
        return check_warn(self, "For a useful estimate, run doctor when the platform is in use.",
                          "no write shows in the minutes that were sampled from the last day");
    }
    return check_pass(self, "%s records a second, and %s at the most, in %zu hourly sample%s",
                      decimal(measured->mean_per_s, 1).text,
                      decimal(measured->busiest_per_s, 1).text, windows, plural((int64_t)windows));
}

actstore_error *check_load(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct census *census = self->more;
    const struct range_map *map = &container_in(primary_of(self))->ranges;

    CO_BEGIN(co);
    if (!(census = self->more = calloc(1, sizeof *census))) {
        return error_no_memory();
    }
    census->now_s = primary_of(self)->ops->latest_ms(primary_of(self)) / SECOND_MS;
    while (self->turn < WINDOWS) {
        do {
            CO_TRY(co, check_await_layout(self, primary_of(self)));
        } while (container_changed(&self->wait));
        self->count = (int64_t)map->count;
        begin_window(census, map, self->turn);
        do {
            CO_TRY(co, ask_pending(self, census));
        } while (is_pending(census));
        if (!census->fanout.range_gone) {
            census->per_s[self->turn++] =
                (double)census->records * (double)self->count / (double)census->ranges / WINDOW_S;
        }
    }
    return judge_load(self, census);
    CO_END();
}
