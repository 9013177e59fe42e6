/* Compares what the service charged with the formula behind docs/reference/cost.md. */
#include "doctor/exam.h"

#include <inttypes.h>

#define QUERY_RU 2.8
#define FEED_PAGE_RU 1.0
#define FEED_RU_A_KB 0.1
#define WRITE_RU 5.52
#define WRITE_RU_AN_INDEX_ENTRY 0.38
#define WRITE_RU_AN_EXTRA_KB 0.45
/* The primary has four paths and a composite index, and the view five paths. */
#define INDEX_ENTRIES 5

/* A charge that is off by more than this factor changes which deployment is cheapest. */
#define TOLERANCE 1.5

static const struct {
    const char *key;
    const char *words;
} names[CHARGE_COUNT] = {[CHARGE_QUERY] = {"query", "an empty query of a range"},
                         [CHARGE_FEED_PAGE] = {"feed_page", "an empty page of the feed"},
                         [CHARGE_FEED_KB] = {"feed_kb", "a KB of the feed"},
                         [CHARGE_WRITE] = {"write", "a write"},
                         [CHARGE_COPY] = {"copy", "a copy in the view"}};

static double modelled(const struct measurements *measured, enum charge charge)
{
    double replicas = measured->reads_two_replicas ? 2 : 1;
    double extra_kb = measured->record_kb > 1 ? measured->record_kb - 1 : 0;
    switch (charge) {
    case CHARGE_QUERY:
        return replicas * QUERY_RU;
    case CHARGE_FEED_PAGE:
        return replicas * FEED_PAGE_RU;
    case CHARGE_FEED_KB:
        return replicas * FEED_RU_A_KB;
    default:
        return WRITE_RU + INDEX_ENTRIES * WRITE_RU_AN_INDEX_ENTRY + extra_kb * WRITE_RU_AN_EXTRA_KB;
    }
}

actstore_error *check_charges(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct measurements *measured = &self->exam->measured;
    bool as_modelled = true;
    (void)error;
    for (enum charge charge = 0; charge < CHARGE_COUNT; charge++) {
        double real = measured->charges[charge];
        double model = modelled(measured, charge);
        if (!measured->has_charge[charge]) {
            continue;
        }
        buffer_printf(&self->text, "%s%s RU for %s", self->text.length ? ", " : "",
                      decimal(real, 2).text, names[charge].words);
        if (real > model * TOLERANCE || real < model / TOLERANCE) {
            buffer_printf(&self->text, " (modelled: %s)", decimal(model, 2).text);
            as_modelled = false;
        }
    }
    if (self->text.failed || self->text.length == 0) {
        return self->text.failed ? error_no_memory() : NULL;
    }
    if (!as_modelled) {
        return check_warn(self,
                          "Go by doctor's estimates, which use these charges, and not by the "
                          "figures in actstore's documentation.",
                          "%s", self->text.data);
    }
    return check_pass(self, "near the model: %s", self->text.data);
}

actstore_error *check_throttling(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    (void)error;
    if (self->exam->throttled == 0) {
        return check_pass(self, "none");
    }
    return check_warn(self,
                      "Some range has few request units to spare. Look at its load in Azure "
                      "before you add a reader of the feed.",
                      "%" PRId64 " of doctor's reads had to wait", self->exam->throttled);
}

void measurements_render(const struct measurements *measured, struct buffer *out)
{
    buffer_printf(out,
                  "{\"regions\":%" PRId64 ",\"ranges\":%" PRId64 ",\"ttl_ms\":%" PRId64
                  ",\"stored_kb\":%s,\"record_kb\":%s,\"records_per_s\":%s,"
                  "\"busiest_records_per_s\":%s,\"charges\":{",
                  measured->regions, measured->ranges, measured->ttl_ms,
                  decimal(measured->stored_kb, 0).text, decimal(measured->record_kb, 3).text,
                  decimal(measured->mean_per_s, 3).text, decimal(measured->busiest_per_s, 3).text);
    for (enum charge charge = 0; charge < CHARGE_COUNT; charge++) {
        buffer_printf(out, "%s\"%s\":{\"modelled\":%s,\"measured\":%s}", charge ? "," : "",
                      names[charge].key, decimal(modelled(measured, charge), 4).text,
                      measured->has_charge[charge] ? decimal(measured->charges[charge], 4).text
                                                   : "null");
    }
    buffer_append_text(out, "}}");
}
