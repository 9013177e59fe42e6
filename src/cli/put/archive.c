#include "cli/put/archive.h"

/* False if a signal or a failure ended the work first; the batch has then been cancelled. */
static bool await_batch(struct writer *writer, actstore_store *store, actstore_stream *stream,
                        struct outcome *outcome)
{
    actstore_ticket ticket = 0;
    actstore_error *refusal = NULL;
    if (actstore_stream_next_async(stream, cli_on_outcome, outcome, &ticket, &refusal)) {
        outcome->error = refusal;
        return true;
    }
    if (writer_await_outcome(writer, outcome)) {
        return true;
    }
    actstore_cancel(store, ticket);
    while (!outcome->ready) {
        cli_sleep_until(INT64_MAX);
    }
    return false;
}

void put_archive(struct writer *writer, actstore_store *store, actstore_stream *stream,
                 const char *location)
{
    for (bool more = true; more && !writer_has_stopped(writer);) {
        struct outcome outcome = {0};
        more = await_batch(writer, store, stream, &outcome);
        if (more && outcome.error) {
            writer_refuse_file(writer, NULL, actstore_error_message(outcome.error));
            more = actstore_error_status(outcome.error) == ACTSTORE_CORRUPT;
        } else if (more) {
            size_t length = 0;
            const char *json = NULL;
            for (size_t i = 0; !writer_has_stopped(writer) &&
                               (json = actstore_result_item(outcome.result, i, &length));
                 i++) {
                writer_put(writer, (struct origin){.file = location}, json, length);
            }
            more = actstore_result_more(outcome.result) != ACTSTORE_MORE_NO;
        }
        actstore_result_free(outcome.result);
        actstore_error_free(outcome.error);
    }
}
