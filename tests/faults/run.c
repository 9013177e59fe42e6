#include "faults/run.h"

#include "faults/op.h"
#include "faults/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CHANGE_SIZE = 256
};

void run_trace(const struct run *run, const char *format, ...)
{
    if (run->tracing) {
        va_list arguments;
        va_start(arguments, format);
        printf("%" PRId64 " ", run_now_ms(run));
        vprintf(format, arguments);
        putchar('\n');
        va_end(arguments);
    }
}

void run_record_change(struct run *run, const char *format, ...)
{
    char text[CHANGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    run_trace(run, "%s", text);
    run->operator_state.changed_ms = run_now_ms(run);
    buffer_printf(&run->operator_state.history, "  %" PRId64 " %s\n", run_now_ms(run), text);
}

void run_fail(const struct run *run, const struct op *op, const struct entry *entry,
              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED seed %" PRIu64 " at %" PRId64 ": ", run->seed, run_now_ms(run));
    vprintf(format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    if (op) {
        op_describe(op, &text);
        buffer_append_text(&text, "\n");
    }
    if (entry) {
        entry_describe(entry, &text);
    }
    scenario_describe(&run->scenario, &text);
    printf("\n%s\n%sreplay: fault_runs --seed %" PRIu64 " --trace\n", buffer_text(&text),
           buffer_text(&run->operator_state.history), run->seed);
    fflush(stdout);
    scratch_leave();
    _Exit(EXIT_FAILURE); /* from inside a callback, with everything still allocated */
}

void run_observe_write(struct run *run, struct entry *entry, struct version draft)
{
    if (!entry) {
        run_fail(run, NULL, NULL, "the primary stores a record that nobody put");
    }
    draft.written_ms = run_now_ms(run);
    const struct version *current = model_current(&run->model, entry, draft.written_ms);
    if (current && draft.content == CONTENT_RECORD &&
        current->expiry_date_ms > draft.date_ms + run->scenario.replication_ms) {
        run_fail(run, NULL, entry, "a record is stored over what the key held");
    }
    run_count(run, TALLY_REUSED_KEYS, draft.content == CONTENT_RECORD && entry->version_count > 0);
    model_write(&run->model, entry, draft);
}

void run_observe_ttl(struct run *run, int64_t ttl_ms)
{
    if (ttl_ms != run->model.ttl_ms) {
        run_record_change(run, "the primary's TTL is now %" PRId64 " s", ttl_ms / SECOND_MS);
        run_count(run, TALLY_PRIMARY_TTL_CHANGES, run->model.ttl_ms != 0);
        model_set_ttl(&run->model, ttl_ms, run_now_ms(run));
    }
}
