/* Giving a verdict, and the steps that several checks take. */
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char advice_to_report[] =
    "Do not rely on actstore with this account yet. Run `actstore doctor --record FILE`, with "
    "--write if you used it, and send FILE with a bug report.";

/* ---- Verdicts ---- */

PRINTF_LIKE(4, 0)
static void add_finding(struct check *self, const char *verdict, const char *advice,
                        const char *format, va_list values)
{
    struct exam *exam = self->exam;
    char finding[2 * ERROR_MESSAGE_SIZE];
    vsnprintf(finding, sizeof finding, format, values);
    message_sanitize(finding);
    const char *comma = exam->findings.length ? "," : "";
    buffer_printf(&exam->verdicts, "%s{\"name\":\"%s\",\"verdict\":\"%s\"}", comma, self->name,
                  verdict);
    buffer_printf(&exam->findings, "%s{\"name\":\"%s\",\"verdict\":\"%s\",\"finding\":", comma,
                  self->name, verdict);
    buffer_append_quoted(&exam->findings, span_of(finding));
    if (advice) {
        buffer_append_text(&exam->findings, ",\"advice\":");
        buffer_append_quoted(&exam->findings, span_of(advice));
    }
    buffer_append_text(&exam->findings, "}");
}

#define ADD_FINDING(self, verdict, advice, format)                                                 \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        add_finding(self, verdict, advice, format, values);                                        \
        va_end(values);                                                                            \
    } while (0)

actstore_error *check_pass(struct check *self, const char *format, ...)
{
    ADD_FINDING(self, "pass", NULL, format);
    return NULL;
}

actstore_error *check_warn(struct check *self, const char *advice, const char *format, ...)
{
    ADD_FINDING(self, "warn", advice, format);
    return NULL;
}

actstore_error *check_fail(struct check *self, const char *advice, const char *format, ...)
{
    ADD_FINDING(self, "fail", advice, format);
    self->exam->doctor->failures++;
    return NULL;
}

struct decimal decimal(double value, int places)
{
    int64_t scale = 1;
    for (int i = 0; i < places; i++) {
        scale *= 10;
    }
    double exact = value * (double)scale + 0.5;
    int64_t scaled = exact > (double)FOREVER_MS ? FOREVER_MS : exact > 0 ? (int64_t)exact : 0;
    struct decimal out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s%.*" PRId64, scaled / scale,
             places ? "." : "", places, scaled % scale);
    return out;
}

/* ---- Steps ---- */

bool check_request(struct check *self, struct tier *tier, enum request_kind kind)
{
    request_free(self->request);
    self->request = request_new(container_in(tier), kind, co_call(&self->co));
    return self->request;
}

void check_await_layout(struct check *self, struct tier *tier)
{
    self->wait.call = co_call(&self->co);
    container_await(container_in(tier), &self->wait, NEED_LAYOUT);
}

static struct store_list *next_list(struct check *self, struct query query)
{
    rows_free(&self->list.rows);
    self->list =
        (struct store_list){.call = co_call(&self->co), .query = query, .partition = query.ns};
    return &self->list;
}

void check_list(struct check *self, struct tier *tier, struct query query)
{
    tier->store.ops->list(&tier->store, next_list(self, query));
}

void check_count(struct check *self, struct tier *tier, struct query query)
{
    tier->store.ops->count(&tier->store, next_list(self, query));
}

void check_get(struct check *self, struct tier *tier, const struct record *record)
{
    store_get_free(&self->get);
    self->get = (struct store_get){
        .call = co_call(&self->co), .ns = record->ns, .id = record->id, .partition = record->ns};
    tier->store.ops->get(&tier->store, &self->get);
}

void check_read_feed(struct check *self, struct tier *tier, bool begins_round)
{
    int64_t target_ms = begins_round ? tier->ops->now_ms(tier) : self->walk.target_ms;
    rows_free(&self->walk.rows);
    self->walk = (struct tier_walk){.call = co_call(&self->co),
                                    .kind = WALK_CHANGES_FROM_NOW,
                                    .target_ms = target_ms,
                                    .begins_round = begins_round,
                                    .position = &self->text};
    tier->ops->walk(tier, &self->walk);
}

void check_clean_up(struct coroutine *co)
{
    struct check *self = (struct check *)co;
    request_free(self->request);
    record_release(self->record);
    store_get_free(&self->get);
    rows_free(&self->list.rows);
    rows_free(&self->walk.rows);
    buffer_free(&self->doc.found);
    buffer_free(&self->text);
    free(self->more);
}
