/* The order in which a real loop serves descriptors and the timers that they start. */
#include "io/loop.h"

#include "base/buffer.h"
#include "support/check.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A descriptor that is always ready, and starts a timer without delay. */
struct source {
    struct watch watch;
    struct timer timer;
    void (*then)(struct timer *timer);
};

static struct loop *loop;
static struct source sources[2];
static struct buffer events; /* 'r' for each descriptor that was served, and 't' for each timer */

static void on_ready(struct watch *watch, int ready)
{
    (void)ready;
    struct source *source = CONTAINER_OF(watch, struct source, watch);
    buffer_append_text(&events, "r");
    timer_start(loop, &source->timer, 0, source->then);
}

static void assert_one_turn(void (*then)(struct timer *timer), const char *expected)
{
    assert_ok(loop_new(&loop));
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        sources[i] = (struct source){{.ready = on_ready, .fd = eventfd(1, 0)}, .then = then};
        assert_true(loop_watch(loop, &sources[i].watch, WATCH_READ));
    }
    loop_turn(loop, FOREVER_MS);
    assert_string_equal(buffer_text(&events), expected);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        close(sources[i].watch.fd);
    }
    loop_free(loop);
    buffer_free(&events);
}

static void note(struct timer *timer)
{
    (void)timer;
    buffer_append_text(&events, "t");
}

static void one_reply_is_finished_before_the_next_is_read(void **state)
{
    (void)state;
    assert_one_turn(note, "rtrt");
}

static void unwatch_both(struct timer *timer)
{
    note(timer);
    loop_watch(loop, &sources[0].watch, 0);
    loop_watch(loop, &sources[1].watch, 0);
}

static void a_descriptor_that_a_timer_unwatches_is_not_served(void **state)
{
    (void)state;
    assert_one_turn(unwatch_both, "rt");
}

static void start_again(struct timer *timer)
{
    timer_start(loop, timer, 0, start_again);
}

static void an_endless_chain_starves_no_descriptor(void **state)
{
    (void)state;
    assert_one_turn(start_again, "rr");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_reply_is_finished_before_the_next_is_read),
        cmocka_unit_test(a_descriptor_that_a_timer_unwatches_is_not_served),
        cmocka_unit_test(an_endless_chain_starves_no_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
