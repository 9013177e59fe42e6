#include "faults/question.h"

#include <inttypes.h>

struct question question_of(int space)
{
    return (struct question){.space = space,
                             .action = ANY,
                             .status_code = ANY,
                             .upto_ms = FOREVER_MS,
                             .limit = LIMIT_MAX};
}

bool question_selects(const struct question *question, const struct entry *entry)
{
    return entry->space == question->space && entry->start_ms >= question->since_ms &&
           entry->start_ms <= question->upto_ms &&
           (question->action == ANY || entry->action == question->action) &&
           (question->status_code == ANY || entry->status_code == question->status_code) &&
           (!question->failures || entry->status_code != 0) &&
           (!question->after || entry_is_listed_before(question->after, entry));
}

size_t question_filter(const struct question *question)
{
    int status = question->failures ? STATUS_CODES : question->status_code;
    return (size_t)(status + 1) * (ACTIONS + 1) + (size_t)(question->action + 1);
}

void question_render(const struct question *question, struct buffer *out)
{
    buffer_printf(out, "limit=%zu skip=%zu docs=%s", question->spells_limit_0 ? 0 : question->limit,
                  question->skip, question->docs ? "true" : "false");
    if (question->action != ANY) {
        buffer_printf(out, " name=%s", action_names[question->action]);
    }
    if (question->status_code != ANY) {
        buffer_printf(out, " status=%d", question->status_code);
    }
    if (question->failures) {
        buffer_append_text(out, " status=failure");
    }
    if (question->since_ms > 0) {
        buffer_printf(out, " since=%" PRId64, question->since_ms);
    }
    if (question->upto_ms < FOREVER_MS) {
        buffer_printf(out, " upto=%" PRId64, question->upto_ms);
    }
}

actstore_query *question_query(const struct question *question)
{
    struct buffer terms = {0};
    question_render(question, &terms);
    actstore_query *query = query_of(space_names[question->space], terms.data);
    buffer_free(&terms);
    return query;
}
