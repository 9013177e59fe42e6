/* When a handle decides that its container has been created anew. Nothing is sent. */
#include "backend/cosmos/rest/container.h"

#include "support/bare_loop.h"
#include "support/check.h"

/* A capital is a definition with that resource id, and a small letter a reply that names it. '?' is
 * a reply that names none, and '!' one which says that there is no container. */
static void play(struct container *container, char event)
{
    struct definition definition = {.resource_id = {text_lower(event)}};
    struct span id = span_of(definition.resource_id);
    definition.incarnation = incarnation_of(id);
    if (event == '!') {
        container_saw_missing(container);
    } else if (event >= 'A' && event <= 'Z') {
        container_define(container, &definition, 0);
    } else {
        container_saw(container, event == '?' ? span_of("") : id);
    }
}

static void all_is_dropped_when_another_incarnation_shows(void **state)
{
    (void)state;
    static const struct {
        const char *events;
        uint64_t recreations;
    } cases[] = {
        {"Aa?aA", 0},
        {"aA", 0},
        {"AB", 1},
        {"AabBb", 1},
        {"Aa!!", 1}, /* deleted */
        {"Aa!?", 2}, /* and then there again, though we do not know as what */
        /* An emulator whose replies name another id than its definitions is believed only once. */
        {"AbAbbb", 2},
        /* A server whose replies have matched before is always believed. */
        {"AabAb", 3},
    };
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new_virtual);
    struct client client = {.runtime = &bare.runtime};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct container container;
        container_init(&container, &client, (struct container_plan){0});
        assert_ok(container_import_session(&container, span_of("0:1#30")));
        for (const char *event = cases[i].events; *event; event++) {
            play(&container, *event);
        }
        if (container.recreations != cases[i].recreations) {
            fail_msg("%s: %d recreations", cases[i].events, (int)container.recreations);
        }
        assert_int_equal(session_is_empty(&container.session), cases[i].recreations > 0);
        container_close(&container);
    }
    bare_loop_close(&bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_dropped_when_another_incarnation_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
