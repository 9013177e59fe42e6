#include "faults/session.h"

static struct filter_use *use_of(struct session *session, const struct question *question)
{
    return &session->filters[question->space][question_filter(question)];
}

static bool is_open_ended(const struct question *question)
{
    return question->upto_ms == FOREVER_MS && !question->after;
}

bool session_ask(struct session *session, const struct question *question, int64_t now_ms)
{
    struct filter_use *use = use_of(session, question);
    bool repeated = use->in_flight > 0 || now_ms - use->answered_ms <= MINUTE_MS;
    bool awaits_first =
        question->docs && question->spells_limit_0 && (use->empty || use->in_flight > 0);
    use->in_flight++;
    return repeated && is_open_ended(question) && question->skip == 0 &&
           (question->since_ms > 0 || awaits_first);
}

void session_end(struct session *session, const struct question *question, int64_t now_ms)
{
    struct filter_use *use = use_of(session, question);
    use->in_flight--;
    use->answered_ms = now_ms;
}

void session_list(struct session *session, const struct question *question, bool found_any)
{
    struct filter_use *use = use_of(session, question);
    if (is_open_ended(question)) {
        use->empty = !found_any && (use->empty || question->since_ms == 0);
    }
}

void session_advance(struct session *session, const struct question *question, int64_t instant_ms)
{
    int64_t *latest_ms = &session->instant_ms[question->space];
    *latest_ms = max_i64(*latest_ms, instant_ms);
}
