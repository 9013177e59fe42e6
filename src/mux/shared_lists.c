/* Lets identical lists and counts share one answer, without making any of them less fresh.
 *
 * A question may not take the answer of one that is already under way, since that could have been
 * read before the new question was asked. So it waits for that one to end. All who have gathered by
 * then were asked before the next run begins, and share it. A hundred identical polls thus cost two
 * queries, and none waits for more than one other.
 *
 * A run goes on the job of its first asker, who pays for it. If it ends for a reason of that
 * asker's own, such as its deadline, the others run again. */
#include "mux/internal.h"

#include <stdlib.h>

struct asker {
    struct call wait;
    struct store_list *request;
    struct question *question;
    bool is_poll;
    bool shares_run;
    TAILQ_ENTRY(asker) link;
};

struct question {
    struct table_entry entry;
    struct mux *mux;
    bool counting;
    struct store_list *first; /* whose run is under way */
    struct store_list run;
    TAILQ_HEAD(, asker) others; /* oldest first */
    char key[];
};

static void on_run_ended(struct call *call, actstore_error *error);

static void begin_run(struct question *question, struct store_list *first, bool is_poll)
{
    struct asker *asker = NULL;
    TAILQ_FOREACH(asker, &question->others, link)
    {
        asker->shares_run = true;
        is_poll &= asker->is_poll;
    }
    question->first = first;
    question->run = (struct store_list){.call = call_new(first->call.job, on_run_ended, question),
                                        .query = first->query};
    mux_answer(question->mux, &question->run, question->counting, is_poll);
}

static void release(struct asker *asker, actstore_error *error)
{
    TAILQ_REMOVE(&asker->question->others, asker, link);
    call_finish(&asker->wait, error);
}

static actstore_error *copy_answer(const struct store_list *run, struct store_list *to)
{
    actstore_error *error = NULL;
    to->count = run->count;
    to->verdict = run->verdict;
    for (size_t i = 0; i < run->rows.count && !error; i++) {
        struct row row = run->rows.items[i];
        record_retain(row.record);
        error = rows_add(&to->rows, row);
    }
    return error;
}

static bool concerns_only_first(const actstore_error *error)
{
    return error_is(error, ACTSTORE_CANCELLED) || error_is(error, ACTSTORE_TIMEOUT) ||
           error_is(error, ACTSTORE_BUSY);
}

static void on_run_ended(struct call *call, actstore_error *error)
{
    struct question *question = call->user;
    struct metrics *metrics = &question->mux->runtime->metrics;
    const struct store_list *run = &question->run;
    struct asker *next = NULL;
    while ((next = TAILQ_FIRST(&question->others)) && next->shares_run &&
           !concerns_only_first(error)) {
        metrics->answers[run->verdict.reason] += !error;
        metrics->answers_shared += !error;
        release(next, error ? error_copy(error) : copy_answer(run, next->request));
    }
    struct store_list *first = question->first;
    first->rows = run->rows;
    first->count = run->count;
    first->verdict = run->verdict;
    call_finish(&first->call, error);

    if (next) {
        struct store_list *request = next->request;
        next->request = NULL;
        release(next, NULL);
        begin_run(question, request, next->is_poll);
    } else {
        table_remove(&question->mux->questions, &question->entry);
        free(question);
    }
}

static void on_wait_ended(struct call *call, actstore_error *error)
{
    struct asker *asker = call->user;
    if (asker->request) {
        call_finish(&asker->request->call, error);
    }
    free(asker);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    release(call->user, error_context(why, "waiting for an identical question"));
}

static bool join_question(struct question *question, struct store_list *list, bool is_poll)
{
    struct asker *asker = malloc(sizeof *asker);
    if (asker) {
        *asker = (struct asker){.wait = call_new(list->call.job, on_wait_ended, asker),
                                .request = list,
                                .question = question,
                                .is_poll = is_poll};
        TAILQ_INSERT_TAIL(&question->others, asker, link);
        call_wait(&asker->wait, on_interrupted);
    }
    return asker;
}

static bool add_question(struct mux *mux, const char *key, struct store_list *list, bool counting,
                         bool is_poll)
{
    size_t size = strlen(key) + 1;
    struct question *question = malloc(sizeof *question + size);
    if (!question) {
        return false;
    }
    question->mux = mux;
    question->counting = counting;
    TAILQ_INIT(&question->others);
    memcpy(question->key, key, size);
    if (!table_add(&mux->questions, &question->entry, question->key)) {
        free(question);
        return false;
    }
    begin_run(question, list, is_poll);
    return true;
}

static void ask(struct mux *mux, struct store_list *list, bool counting)
{
    char key[1 + QUERY_KEY_SIZE];
    key[0] = counting ? 'c' : 'l';
    query_key(&list->query, key + 1);
    bool is_poll = !counting && ns_ask(mux, &list->query);
    if (mux->local) {
        local_on_list(mux->local);
    }
    struct table_entry *entry = table_find(&mux->questions, key);
    if (entry ? !join_question(CONTAINER_OF(entry, struct question, entry), list, is_poll)
              : !add_question(mux, key, list, counting, is_poll)) {
        call_finish(&list->call, error_no_memory());
    }
}

void mux_list(struct store *store, struct store_list *list)
{
    ask(mux_of(store), list, false);
}

void mux_count(struct store *store, struct store_list *list)
{
    ask(mux_of(store), list, true);
}
