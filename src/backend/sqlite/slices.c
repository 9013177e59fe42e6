#include "backend/sqlite/slices.h"

#include "io/coroutine.h"

enum {
    /* Either takes about as long as a small list. */
    SLICE_ROWS = 256,
    SLICE_BYTES = 32 << 10,
    /* Room for a page of 200 ordinary records, and for some that the filter passes over. */
    FIRST_SLICE_ROWS = 512,
    FIRST_SLICE_BYTES = 512 << 10,
    PLACES_PER_NAMESPACE = 2,
    /* Four slices take about a quarter of a millisecond. */
    GROWTH_PER_BUSY_MS = 4,
    MOST_GROWTH = 64
};

struct waiting {
    struct coroutine co;
    struct sliced_read *read;
    struct call yield;
    int64_t yielded_tick;
};

static void yield_to_loop(struct waiting *self)
{
    self->yield = co_call(&self->co);
    self->yielded_tick = loop_tick(self->read->slicer->loop);
    call_yield(&self->yield);
}

/* Joins the line before giving the last turn back, or a namespace with two reads would get ahead
 * twice. */
static void wait_for_turn(struct waiting *self)
{
    struct turn last = self->read->turn;
    turn_wait(&self->read->turn, &self->read->slicer->turns, false, co_call(&self->co));
    turn_end(&last);
}

/* The first tick of the wait may have been no time at all. */
static struct slice next_slice(const struct waiting *self)
{
    const struct slicer *slicer = self->read->slicer;
    int64_t busy_ms = max_i64(loop_tick(slicer->loop) - self->yielded_tick - 1, 0);
    int64_t growth = min_i64(1 + busy_ms * GROWTH_PER_BUSY_MS, MOST_GROWTH);
    return (struct slice){slicer->later.rows * growth, slicer->later.bytes * growth};
}

static actstore_error *wait_for_slice(struct coroutine *co, actstore_error *error)
{
    struct waiting *self = (struct waiting *)co;
    struct sliced_read *read = self->read;

    CO_BEGIN(co);
    if (!read->has_begun) {
        CO_TRY(co, turn_wait(&read->entry, &read->slicer->entries, false, co_call(co)));
        CO_TRY(co, yield_to_loop(self));
        return NULL;
    }
    turn_end(&read->entry);
    if (!read->place.held) {
        CO_TRY(co, turn_wait(&read->place, &read->slicer->places, false, co_call(co)));
    }
    CO_TRY(co, wait_for_turn(self));
    CO_TRY(co, yield_to_loop(self));
    read->slice = next_slice(self);
    CO_END();
}

bool sliced_read_begin(struct sliced_read *read, struct slicer *slicer, struct job *job,
                       const char *ns)
{
    *read = (struct sliced_read){
        .slice = slicer->first, .slicer = slicer, .job = job_child(job, FOREVER_MS)};
    read->job.owner = ns;
    read->job.patience_ms = 0;
    return turn_try(&read->entry, &slicer->entries, &read->job);
}

void sliced_read_pause(struct sliced_read *read)
{
    const struct slicer *slicer = read->slicer;
    read->has_begun = true;
    if (read->entry.held && slicer->first.rows - read->slice.rows < slicer->later.rows &&
        slicer->first.bytes - read->slice.bytes < slicer->later.bytes) {
        turn_end(&read->entry);
    }
}

void sliced_read_wait(struct sliced_read *read, struct call *call)
{
    struct waiting *self = co_new(sizeof *self, call, wait_for_slice, NULL);
    if (self) {
        self->co.job = &read->job;
        self->read = read;
        co_run(&self->co);
    }
}

void sliced_read_end(struct sliced_read *read)
{
    turn_end(&read->turn);
    turn_end(&read->place);
    turn_end(&read->entry);
}

bool slice_spend(struct slice *slice, size_t loaded_bytes)
{
    slice->rows--;
    slice->bytes -= (int64_t)loaded_bytes;
    return slice->rows > 0 && slice->bytes > 0;
}

void slicer_init(struct slicer *slicer, struct loop *loop)
{
    *slicer = (struct slicer){.first = {FIRST_SLICE_ROWS, FIRST_SLICE_BYTES},
                              .later = {SLICE_ROWS, SLICE_BYTES},
                              .loop = loop};
    fair_queue_init(&slicer->entries, SIZE_MAX, 1);
    fair_queue_init(&slicer->places, SIZE_MAX, PLACES_PER_NAMESPACE);
    fair_queue_init(&slicer->turns, 1, 0);
}

void slicer_free(struct slicer *slicer)
{
    fair_queue_free(&slicer->entries);
    fair_queue_free(&slicer->places);
    fair_queue_free(&slicer->turns);
}
