#include "faults/tally.h"

#include <inttypes.h>
#include <stdio.h>

static bool print_line(uint64_t count, const char *lead, const char *text)
{
    printf("%12" PRIu64 "  %s%s%s\n", count, lead, text, count ? "" : "  (never)");
    return count > 0;
}

bool tally_print(const struct totals *tally)
{
    static const char *const texts[TALLY_COUNT] = {
#define X(name, text) text,
        TALLIES(X)
#undef X
    };
    bool covered = true;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        covered &= print_line(tally->of[i], "", texts[i]);
    }
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        covered &= print_line(tally->reasons[reason], "answered because ", reason_name(reason));
    }
    printf("%11.1f%%  of answers had no uncertainty\n",
           100.0 * (double)tally->of[TALLY_CERTAIN] / (double)tally->of[TALLY_ANSWERS]);
    return covered;
}
