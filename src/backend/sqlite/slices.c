#include "backend/sqlite/slices.h"

#include "io/coroutine.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* Either takes about as long as a small list. */
    SLICE_ROWS = 256,
    SLICE_BYTES = 32 << 10,
    /* Room for a page of 200 ordinary records, and for some that the filter passes over. */
    FIRST_SLICE_ROWS = 512,
    FIRST_SLICE_BYTES = 512 << 10,
    PLACES_PER_NAMESPACE = 2,
    /* The first poll finds what has arrived, and the timers after it do that work. */
    POLLS_BETWEEN_SLICES = 2,
    /* Four slices take about a quarter of a millisecond. */
    GROWTH_PER_BUSY_MS = 4,
    MOST_GROWTH = 64
};

struct waiting {
    struct coroutine co;
    struct slow_read *read;
    struct slicer *slicer;
    struct call yield;
    int64_t yielded_tick;
};

static void stop_yielding(struct call *call, actstore_error *error)
{
    struct slicer *slicer = CONTAINER_OF(call, struct waiting, yield)->slicer;
    loop_watch(slicer->loop, &slicer->always_ready, 0);
    call_finish(call, error);
}

static void on_polled(struct watch *watch, int events)
{
    (void)events;
    struct slicer *slicer = CONTAINER_OF(watch, struct slicer, always_ready);
    if (--slicer->polls_left == 0) {
        stop_yielding(slicer->yielding, NULL);
    }
}

/* A timer without delay would fire before the loop polls its descriptors, and the shortest delay
 * lasts many slices. So this waits for a descriptor that is always ready. The delay has to do in a
 * virtual loop, which watches none, and if the process had none to spare. */
static void yield_to_loop(struct waiting *self)
{
    struct slicer *slicer = self->slicer;
    struct watch *watch = &slicer->always_ready;
    self->yield = co_call(&self->co);
    self->yielded_tick = loop_tick(slicer->loop);
    if (loop_watch(slicer->loop, watch, WATCH_READ)) {
        slicer->yielding = &self->yield;
        slicer->polls_left = POLLS_BETWEEN_SLICES;
        call_wait_in_line(&self->yield, stop_yielding);
    } else {
        call_sleep(&self->yield, 1);
    }
}

/* Joins the line before giving the last turn back, or a namespace with two reads would get ahead
 * twice. */
static void wait_for_turn(struct waiting *self)
{
    struct turn last = self->read->turn;
    turn_wait(&self->read->turn, &self->slicer->turns, false, co_call(&self->co));
    turn_end(&last);
}

/* The first tick of the wait may have been no time at all. */
static struct slice next_slice(const struct waiting *self)
{
    const struct slicer *slicer = self->slicer;
    int64_t busy_ms = max_i64(loop_tick(slicer->loop) - self->yielded_tick - 1, 0);
    int64_t growth = min_i64(1 + busy_ms * GROWTH_PER_BUSY_MS, MOST_GROWTH);
    return (struct slice){slicer->later.rows * growth, slicer->later.bytes * growth};
}

static actstore_error *wait_for_slice(struct coroutine *co, actstore_error *error)
{
    struct waiting *self = (struct waiting *)co;

    CO_BEGIN(co);
    if (!self->read->place.held) {
        CO_TRY(co, turn_wait(&self->read->place, &self->slicer->places, false, co_call(co)));
    }
    CO_TRY(co, wait_for_turn(self));
    CO_TRY(co, yield_to_loop(self));
    self->read->slice = next_slice(self);
    CO_END();
}

void slow_read_wait(struct slow_read *read, struct slicer *slicer, const char *ns,
                    struct call *call)
{
    struct waiting *self = co_new(sizeof *self, call, wait_for_slice, NULL);
    if (!self) {
        return;
    }
    read->job = job_child(call->job, FOREVER_MS);
    read->job.owner = ns;
    read->job.patience_ms = 0;
    self->co.job = &read->job;
    self->read = read;
    self->slicer = slicer;
    co_run(&self->co);
}

void slow_read_end(struct slow_read *read)
{
    turn_end(&read->turn);
    turn_end(&read->place);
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
                              .loop = loop,
                              .always_ready = {.ready = on_polled, .fd = eventfd(1, EFD_CLOEXEC)}};
    fair_queue_init(&slicer->places, SIZE_MAX, PLACES_PER_NAMESPACE);
    fair_queue_init(&slicer->turns, 1, 0);
}

void slicer_free(struct slicer *slicer)
{
    if (slicer->always_ready.fd >= 0) {
        close(slicer->always_ready.fd);
    }
    fair_queue_free(&slicer->places);
    fair_queue_free(&slicer->turns);
}
