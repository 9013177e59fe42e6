/* When a handle fetches its Entra ID tokens, over hours of virtual time. The requests themselves
 * are tested against a server, in tests/integration/cli/test_keyless.py. */
#include "support/cosmos_rig.h"

#define TOKEN_PATH "/oauth2/v2.0/token"
#define TOKEN(name)                                                                                \
    {                                                                                              \
        200, .body = "{\"access_token\":\"" name "\",\"expires_in\":3600}", .when = TOKEN_PATH     \
    }
#define OUTAGE                                                                                     \
    {                                                                                              \
        503, .body = "", .when = TOKEN_PATH                                                        \
    }

static struct rig *open_with_identity(struct rig *rig)
{
    rig_start(rig, 1);
    struct rig *app = rig_beside(rig);
    struct settings *settings = &app->base.settings;
    settings->identity = IDENTITY_CLIENT_SECRET;
    settings->identity_tenant = settings->identity_client = settings->identity_secret = "x";
    settings->identity_authority = "http://127.0.0.1:8081";
    assert_ok(rig_open(app));
    sim_set_token(rig->sim, "one", rig_now_ms(rig) + HOUR_MS);
    sim_set_token(rig->sim, "two", FOREVER_MS);
    return app;
}

static void read_once(struct rig *app)
{
    assert_fails(rig_get(app, TIER_PRIMARY, 1), ACTSTORE_NOT_FOUND, "");
}

static void a_token_is_renewed_before_it_expires(void **state)
{
    struct rig *app = open_with_identity(*state);
    rig_script(app, (struct scripted[]){TOKEN("one"), OUTAGE, OUTAGE, TOKEN("two"), {0}});
    for (int minute = 0; minute < 70; minute++) {
        int64_t began_ms = rig_now_ms(app);
        read_once(app);
        assert_true(rig_now_ms(app) - began_ms < 50);
        assert_int_equal(rig_sent(app, TOKEN_PATH), minute < 55 ? 1 : min_i64(minute - 53, 4));
        rig_pass(app, MINUTE_MS);
    }
    const char *warning = strstr(buffer_text(&app->log), "cannot renew");
    assert_true(warning && !strstr(warning + 1, "cannot renew"));
    rig_free(app);
}

static void a_request_waits_out_an_outage_of_entra_id(void **state)
{
    struct rig *app = open_with_identity(*state);
    rig_script(app,
               (struct scripted[]){OUTAGE, {REPLY_LOST, .when = TOKEN_PATH}, TOKEN("one"), {0}});
    read_once(app);
    assert_int_equal(rig_sent(app, TOKEN_PATH), 3);
    rig_free(app);
}

static void a_refused_identity_is_not_asked_for_by_every_request(void **state)
{
    struct rig *app = open_with_identity(*state);
    rig_script(app,
               (struct scripted[]){{401, .body = "{}", .when = TOKEN_PATH}, TOKEN("one"), {0}});
    for (int i = 0; i < 20; i++) {
        assert_fails(rig_get(app, TIER_PRIMARY, 1), ACTSTORE_DENIED, "answered 401");
    }
    rig_pass(app, 3 * SECOND_MS);
    read_once(app);
    assert_int_equal(rig_sent(app, TOKEN_PATH), 2);
    rig_free(app);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_token_is_renewed_before_it_expires),
        rig_test(a_request_waits_out_an_outage_of_entra_id),
        rig_test(a_refused_identity_is_not_asked_for_by_every_request)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
