/* The checks of the account. The first reads it, and the others judge what that one request met. */
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdlib.h>

/* The service refuses dates from about here on. */
#define REFUSED_SKEW_MS (4 * MINUTE_MS)
/* Half of the default clock.margin. */
#define WORRYING_SKEW_MS (30 * SECOND_MS)

static int64_t count_regions(const struct reply *reply, const char *list)
{
    struct json_cursor cursor;
    int64_t count = 0;
    bool entered = reply_enter(reply, list, &cursor);
    while (entered && json_next_element(&cursor)) {
        count += json_take(&cursor).data != NULL;
    }
    return count;
}

static bool was_sent(const struct exam *exam)
{
    return exam->account->attempts.sent_tick != 0;
}

static bool was_refused(const struct exam *exam)
{
    return exam->account->reply.status == 401 || exam->account->reply.status == 403;
}

static actstore_error *judge_name(struct check *self)
{
    struct exam *exam = self->exam;
    const struct reply *reply = &exam->account->reply;
    const actstore_error *error = exam->account_error;
    const char *url = exam->client->account.url;
    if (!was_sent(exam)) {
        return NULL; /* there was no token to send */
    }
    if (reply->status == 0 && error_is(error, ACTSTORE_DENIED)) {
        exam->has |= HAS_CONNECTED;
        return check_pass(self, "%s takes connections", url);
    }
    if (was_refused(exam) || (!error && count_regions(reply, "writableLocations") > 0)) {
        exam->has |= HAS_CONNECTED | HAS_REPLY | (error ? 0 : HAS_ACCOUNT);
        return check_pass(self, "%s answers, in %" PRId64 " ms", url,
                          runtime_tick(exam->runtime) - exam->account->attempts.sent_tick);
    }
    static const char advice[] =
        "Copy the connection string from the Keys page of an account for NoSQL. Behind a private "
        "endpoint, run doctor inside its network.";
    if (error && (reply->status == 0 || reply->status == 429 || reply->status >= 500)) {
        return check_fail(self, advice, "%s", error->message);
    }
    return check_fail(self, advice, "%s answers (%d), but not as a Cosmos DB account", url,
                      reply->status);
}

actstore_error *check_name(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;

    CO_BEGIN(co);
    exam->account = request_new(container_in(primary_of(self)), READ_ACCOUNT, co_call(co));
    if (!exam->account) {
        return error_no_memory();
    }
    CO_AWAIT(co, request_send(exam->account));
    if (error_is(error, ACTSTORE_CANCELLED) || error_is(error, ACTSTORE_NO_MEMORY)) {
        return error;
    }
    exam->account_error = error;
    return judge_name(self);
    CO_END();
}

actstore_error *check_tls(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct exam *exam = self->exam;
    (void)error;
    if (!(exam->has & HAS_REPLY)) {
        return check_fail(self,
                          "Install the system's CA certificates. Behind a proxy that inspects TLS, "
                          "set tls.ca_file to its certificate.",
                          "%s", exam->account_error->message);
    }
    if (!exam->client->account.secure) {
        return exam->client->account.loopback
                   ? check_pass(self, "plain http, which stays on this machine")
                   : check_warn(self, "Keep http.hosts for an emulator on a private network.",
                                "plain http to another host, so the network can read every record");
    }
    return check_pass(self, "the certificate is trusted by %s",
                      *exam->runtime->settings->ca_file ? "tls.ca_file" : "the system");
}

/* How fast this machine's clock is, beyond what the whole seconds of a Date header explain. */
static int64_t skew_ms(const struct exam *exam)
{
    int64_t skew = runtime_wall_ms(exam->runtime) - client_now_ms(exam->client);
    return skew < 0 ? skew : max_i64(skew - clocks_uncertainty_ms(&exam->client->clocks), 0);
}

actstore_error *check_clock(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct exam *exam = self->exam;
    (void)error;
    if (!exam->client->clocks.observed) {
        return check_fail(
            self, "If a proxy removes the header, let it through.",
            "replies have no Date header, by which actstore keeps the service's time");
    }
    int64_t off_ms = llabs(skew_ms(exam));
    if (off_ms < WORRYING_SKEW_MS) {
        return check_pass(self, "within %" PRId64 " s of the service's", off_ms / SECOND_MS + 1);
    }
    return (off_ms < REFUSED_SKEW_MS ? check_warn : check_fail)(
        self, "Set it right, for example with NTP. The service refuses a date that is minutes off.",
        "this machine's clock is %" PRId64 " s %s", off_ms / SECOND_MS,
        skew_ms(exam) > 0 ? "fast" : "slow");
}

actstore_error *check_credentials(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct exam *exam = self->exam;
    (void)error;
    if (exam->has & HAS_ACCOUNT) {
        return check_pass(self, "the %s is accepted",
                          uses_entra_id(exam->runtime->settings) ? "Entra ID token" : "key");
    }
    bool blames_clock =
        exam->account->reply.status == 403 && llabs(skew_ms(exam)) >= REFUSED_SKEW_MS;
    if (was_sent(exam) && (!was_refused(exam) || blames_clock)) {
        return NULL; /* an earlier check has failed, and this one cannot tell */
    }
    return check_fail(self,
                      "Correct that, and run again. Without --write, a read-only key or the role "
                      "Cosmos DB Built-in Data Reader is enough.",
                      "%s", exam->account_error->message);
}

actstore_error *check_consistency(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    (void)error;
    struct span level =
        json_inside(json_member(json_member(exam->account->reply.body, "userConsistencyPolicy"),
                                "defaultConsistencyLevel"));
    int length = (int)min_size(level.length, 40);
    if (text_is_nocase(level, "Session")) {
        return check_pass(self, "Session");
    }
    if (text_is_nocase(level, "Strong") || text_is_nocase(level, "BoundedStaleness")) {
        exam->measured.reads_two_replicas = true;
        return check_pass(self, "%.*s, which doubles the charge of every read", length, level.data);
    }
    return check_warn(self,
                      "Set the account's default consistency to Session, which costs no more.",
                      "%.*s: a read that a lagging replica answers is repeated, and paid for again",
                      length ? length : (int)strlen("unknown"), length ? level.data : "unknown");
}

actstore_error *check_regions(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    (void)error;
    int64_t writable = count_regions(&exam->account->reply, "writableLocations");
    int64_t all = max_i64(count_regions(&exam->account->reply, "readableLocations"), writable);
    exam->measured.regions = all;
    if (writable > 1) {
        return check_warn(self,
                          "Let one region take writes, or write every record through actstore. "
                          "Otherwise it saves nothing.",
                          "%" PRId64 " regions take writes, so no view can vouch for what another "
                          "program writes, and lists go to the primary",
                          writable);
    }
    return check_pass(self, "%" PRId64 "%s", all, all > 1 ? ", of which one takes writes" : "");
}
