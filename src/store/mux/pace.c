#include "store/mux/pace.h"

#include "base/util.h"

#define SHARE_OF_ADMITTED 0.9
#define GROWTH_PER_S 0.02

enum {
    THROTTLE_MEMORY_MS = 10000,
    /* Throttling that comes round sooner is not a spent budget, and keeps nobody waiting long. */
    SHORTEST_BUDGET_MS = 500,
    BRIEF_WAIT_MS = 100,
    /* Rested beyond what the service asks, so that reads and control notes get the budget first. */
    COURTESY_MS = 10,
    WRITES_AHEAD_OF_PACE = 4
};

bool pace_lately_throttled(const struct pace *pace, int64_t now_ms)
{
    return pace->throttled_ms && now_ms < pace->rests_until_ms + THROTTLE_MEMORY_MS;
}

/* Between two writes, or 0 at full speed. */
static double gap_ms(const struct pace *pace, int64_t now_ms)
{
    if (pace->per_s == 0 || !pace_lately_throttled(pace, now_ms)) {
        return 0;
    }
    double calm_s = (double)(now_ms - pace->throttled_ms) / SECOND_MS;
    return SECOND_MS / (pace->per_s * (SHARE_OF_ADMITTED + GROWTH_PER_S * calm_s));
}

int64_t pace_wait_ms(const struct pace *pace, bool backlogged, int64_t now_ms)
{
    if (pace->in_flight >= pace->window) {
        return FOREVER_MS;
    }
    double ahead_ms = backlogged ? 0 : WRITES_AHEAD_OF_PACE * gap_ms(pace, now_ms);
    int64_t due_ms = max_i64(pace->rests_until_ms, (int64_t)(pace->next_send_ms - ahead_ms));
    return max_i64(due_ms - now_ms, 0);
}

void pace_sent(struct pace *pace, int64_t now_ms)
{
    pace->in_flight++;
    if (pace->next_send_ms < (double)now_ms) {
        pace->next_send_ms = (double)now_ms;
    }
    pace->next_send_ms += gap_ms(pace, now_ms);
}

static void turn_second(struct pace *pace, int64_t now_ms)
{
    int64_t seconds = (now_ms - pace->second_ms) / SECOND_MS;
    if (seconds > 0) {
        pace->admitted[1] = seconds == 1 ? pace->admitted[0] : 0;
        pace->admitted[0] = 0;
        pace->second_ms += seconds * SECOND_MS;
    }
}

void pace_answered(struct pace *pace, int64_t now_ms)
{
    pace->in_flight--;
    pace->window += pace->window < pace->widest_window;
    pace->admitted_since_rest = true;
    turn_second(pace, now_ms);
    pace->admitted[0]++;
}

/* A brief wait shows a spent budget only to a lane whose pace has grown to what was last admitted.
 * Otherwise slowing down would just space such waits further apart, and keep the lane slow. */
static bool is_budget_spent(const struct pace *pace, int64_t retry_after_ms, int64_t now_ms)
{
    double gap = gap_ms(pace, now_ms);
    bool pace_has_grown = gap > 0 && gap * pace->per_s <= SECOND_MS;
    return now_ms - pace->throttled_ms >= SHORTEST_BUDGET_MS &&
           (retry_after_ms > BRIEF_WAIT_MS || pace_has_grown);
}

void pace_throttled(struct pace *pace, int64_t retry_after_ms, int64_t now_ms)
{
    pace->in_flight--;
    if (now_ms >= pace->rests_until_ms) {
        turn_second(pace, now_ms);
        bool budget_spent = is_budget_spent(pace, retry_after_ms, now_ms);
        pace->per_s = budget_spent ? (double)max_i64(pace->admitted[0], pace->admitted[1]) : 0;
        pace->window = pace->admitted_since_rest ? pace->window : (pace->window + 1) / 2;
        pace->admitted_since_rest = false;
        pace->throttled_ms = now_ms;
        /* The next second is counted from where the service's budget begins. */
        pace->second_ms = now_ms + retry_after_ms;
        pace->admitted[0] = pace->admitted[1] = 0;
    }
    pace->rests_until_ms = max_i64(pace->rests_until_ms, now_ms + retry_after_ms + COURTESY_MS);
}
