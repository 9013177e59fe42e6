#include "io/loop.h"

#include "base/fork.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    EVENTS_PER_TURN = 128,
    /* Lets a chain of completions run in one turn without starving the descriptors. */
    TIMERS_PER_TURN = 4096
};

struct loop {
    int epoll_fd; /* -1 in a virtual loop */
    struct watch waker;
    int64_t virtual_tick;
    uint64_t last_sequence;
    struct timer *timers; /* a pairing heap */
    struct epoll_event ready[EVENTS_PER_TURN];
    int ready_count;
};

static bool is_virtual(const struct loop *loop)
{
    return loop->epoll_fd < 0;
}

static struct timer *meld(struct timer *a, struct timer *b)
{
    if (!a || !b) {
        return a ? a : b;
    }
    bool b_first =
        b->due_tick != a->due_tick ? b->due_tick < a->due_tick : b->sequence < a->sequence;
    struct timer *parent = b_first ? b : a;
    struct timer *child = b_first ? a : b;
    child->previous = parent;
    child->next = parent->child;
    if (child->next) {
        child->next->previous = child;
    }
    parent->child = child;
    return parent;
}

/* Melds siblings in pairs from the left, then the pairs from the right. */
static struct timer *meld_siblings(struct timer *first)
{
    struct timer *pairs = NULL;
    while (first) {
        struct timer *second = first->next;
        struct timer *rest = second ? second->next : NULL;
        struct timer *pair = meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    struct timer *root = NULL;
    while (pairs) {
        struct timer *rest = pairs->next;
        pairs->next = NULL;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void timer_stop(struct loop *loop, struct timer *timer)
{
    if (!timer_running(timer)) {
        return;
    }
    if (timer == loop->timers) {
        loop->timers = NULL;
    } else {
        struct timer *previous = timer->previous;
        *(previous->child == timer ? &previous->child : &previous->next) = timer->next;
        if (timer->next) {
            timer->next->previous = previous;
        }
    }
    loop->timers = meld(loop->timers, meld_siblings(timer->child));
    timer->sequence = 0;
}

static void timer_add(struct loop *loop, struct timer *timer, struct timer value)
{
    timer_stop(loop, timer);
    *timer = value;
    timer->sequence = ++loop->last_sequence;
    loop->timers = meld(loop->timers, timer);
}

void timer_start(struct loop *loop, struct timer *timer, int64_t delay_ms,
                 void (*fire)(struct timer *timer))
{
    /* Due at time 0 spares a clock read on the commonest path, and keeps such timers in order. */
    int64_t due_tick = delay_ms > 0 ? loop_tick(loop) + delay_ms : 0;
    timer_add(loop, timer, (struct timer){.fire = fire, .due_tick = due_tick});
}

/* Being due now puts it behind every timer without delay, also those that start later. */
void timer_yield(struct loop *loop, struct timer *timer, void (*fire)(struct timer *timer))
{
    int64_t due_tick = loop_tick(loop) + is_virtual(loop);
    timer_add(loop, timer, (struct timer){.fire = fire, .due_tick = due_tick, .yields = true});
}

int64_t loop_tick(const struct loop *loop)
{
    if (is_virtual(loop)) {
        return loop->virtual_tick;
    }
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    /* The day's head start keeps 0 meaning "long ago" on a machine that has just booted. */
    return DAY_MS + now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

bool loop_watch(struct loop *loop, struct watch *watch, int events)
{
    if (events == watch->events) {
        return true;
    }
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = (events & WATCH_READ ? EPOLLIN : 0) |
                                          (events & WATCH_WRITE ? EPOLLOUT : 0),
                                .data.ptr = watch};
    if (epoll_ctl(loop->epoll_fd, operation, watch->fd, &event) != 0 && events) {
        return false;
    }
    watch->events = events;
    for (int i = 0; !events && i < loop->ready_count; i++) {
        if (loop->ready[i].data.ptr == watch) {
            loop->ready[i].data.ptr = NULL;
        }
    }
    return true;
}

/* Runs the chain of completions that one descriptor began. Taking each reply to its end before the
 * next is read keeps it in the processor's cache, and keeps one answer in memory in place of many.
 * Returns how much of `budget` is left. */
static int fire_undelayed(struct loop *loop, int budget)
{
    for (; budget > 0 && loop_next_due_tick(loop) == 0; budget--) {
        loop_fire_next(loop);
    }
    return budget;
}

static void poll_descriptors(struct loop *loop, int64_t wait_ms)
{
    bool held = forks_hold(false);
    loop->ready_count =
        epoll_wait(loop->epoll_fd, loop->ready, EVENTS_PER_TURN, (int)min_i64(wait_ms, HOUR_MS));
    /* SIGCONT ends the wait too. Replies that came during the stop go before their timeouts. */
    if (loop->ready_count < 0 && errno == EINTR) {
        loop->ready_count = epoll_wait(loop->epoll_fd, loop->ready, EVENTS_PER_TURN, 0);
    }
    forks_hold(held);
    for (int i = 0, budget = TIMERS_PER_TURN; i < loop->ready_count; i++) {
        struct watch *watch = loop->ready[i].data.ptr;
        uint32_t events = loop->ready[i].events;
        if (watch) {
            watch->ready(watch, (events & ~(uint32_t)EPOLLOUT ? WATCH_READ : 0) |
                                    (events & EPOLLOUT ? WATCH_WRITE : 0));
            budget = fire_undelayed(loop, budget);
        }
    }
    loop->ready_count = 0;
}

int64_t loop_next_due_tick(const struct loop *loop)
{
    return loop->timers ? loop->timers->due_tick : FOREVER_MS;
}

void loop_advance(struct loop *loop, int64_t tick)
{
    loop->virtual_tick = max_i64(loop->virtual_tick, tick);
}

void loop_fire_next(struct loop *loop)
{
    struct timer *timer = loop->timers;
    timer_stop(loop, timer);
    timer->fire(timer);
}

void loop_turn(struct loop *loop, int64_t until_tick)
{
    uint64_t last_before_poll = loop->last_sequence;
    int64_t wake_tick = min_i64(loop_next_due_tick(loop), until_tick);
    if (is_virtual(loop)) {
        loop_advance(loop, wake_tick);
    } else {
        poll_descriptors(loop, max_i64(wake_tick - loop_tick(loop), 0));
    }
    int64_t tick = loop_tick(loop);
    for (int i = 0; i < TIMERS_PER_TURN && loop->timers && loop->timers->due_tick <= tick; i++) {
        if (loop->timers->yields && loop->timers->sequence > last_before_poll) {
            break;
        }
        loop_fire_next(loop);
    }
}

void loop_wake(struct loop *loop)
{
    if (!is_virtual(loop)) {
        eventfd_write(loop->waker.fd, 1);
    }
}

static void on_woken(struct watch *watch, int events)
{
    (void)events;
    eventfd_t count = 0;
    eventfd_read(watch->fd, &count);
}

actstore_error *loop_new_virtual(struct loop **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out) {
        return error_no_memory();
    }
    (*out)->epoll_fd = -1;
    (*out)->waker.fd = -1;
    (*out)->virtual_tick = DAY_MS;
    return NULL;
}

actstore_error *loop_new(struct loop **out)
{
    actstore_error *error = loop_new_virtual(out);
    struct loop *loop = *out;
    if (!loop) {
        return error;
    }
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop->waker = (struct watch){.ready = on_woken, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (loop->epoll_fd < 0 || loop->waker.fd < 0 || !loop_watch(loop, &loop->waker, WATCH_READ)) {
        error = error_new(ACTSTORE_UNAVAILABLE, "cannot start the event loop: %s", strerror(errno));
        loop_free(loop);
        *out = NULL;
    }
    return error;
}

void loop_free(struct loop *loop)
{
    if (!loop) {
        return;
    }
    if (loop->waker.fd >= 0) {
        close(loop->waker.fd);
    }
    if (loop->epoll_fd >= 0) {
        close(loop->epoll_fd);
    }
    free(loop);
}
