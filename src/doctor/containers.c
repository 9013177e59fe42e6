/* The checks of the two containers' definitions. */
#include "base/timestamp.h"
#include "doctor/exam.h"

#include <inttypes.h>

/* Below this many documents, the size in whole KB says little about each. */
#define DOCUMENTS_FOR_A_MEAN 1000

/* `usage` reads "documentsSize=884;documentsCount=2000;collectionSize=1408;", with sizes in KB. */
static double usage_figure(struct span usage, const char *name)
{
    int64_t figure = 0;
    while (usage.length > 0) {
        struct span value = text_cut(&usage, ';');
        if (span_is(text_cut(&value, '='), name) && parse_count(value, &figure)) {
            return (double)figure;
        }
    }
    return 0;
}

static void take_usage(struct measurements *measured, const struct request *request)
{
    struct span usage =
        header_value(buffer_span(&request->exchange.reply_headers), "x-ms-resource-usage");
    double documents = usage_figure(usage, "documentsCount");
    measured->stored_kb = usage_figure(usage, "collectionSize");
    if (documents >= DOCUMENTS_FOR_A_MEAN) {
        measured->record_kb = usage_figure(usage, "documentsSize") / documents;
    }
}

static actstore_error *describe_primary(struct check *self, const struct container *primary)
{
    struct measurements *measured = &self->exam->measured;
    char ttl[TIMESTAMP_SIZE];
    measured->ranges = (int64_t)primary->ranges.count;
    measured->ttl_ms = primary->definition.ttl_s * SECOND_MS;
    self->exam->has |= HAS_PRIMARY;
    if (measured->ttl_ms == 0) {
        return check_warn(
            self, "If that is not meant, turn on Time to Live in the container's settings.",
            "%s/%s has %" PRId64 " range%s, and keeps its records for ever", primary->plan.database,
            primary->plan.name, measured->ranges, plural(measured->ranges));
    }
    return check_pass(self, "%s/%s has %" PRId64 " range%s, and keeps records for %s",
                      primary->plan.database, primary->plan.name, measured->ranges,
                      plural(measured->ranges), format_duration(measured->ttl_ms, ttl));
}

actstore_error *check_primary(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    struct tier *primary = primary_of(self);

    CO_BEGIN(co);
    CO_AWAIT(co, check_await_layout(self, primary));
    if (error_is(error, ACTSTORE_SETUP)) {
        check_fail(self,
                   "Beside OpenWhisk, set database and primary.container to the container that "
                   "holds its activations.",
                   "%s", error->message);
        return error_unless(error, ACTSTORE_SETUP);
    }
    if (error || !check_request(self, primary, READ_CONTAINER)) {
        return error ? error : error_no_memory();
    }
    buffer_append_text(&self->request->headers, "x-ms-documentdb-populatequotainfo: true\r\n");
    CO_TRY(co, request_send(self->request));
    take_usage(&exam->measured, self->request);
    buffer_append_span(&exam->definition, self->request->reply.body);
    return exam->definition.failed ? error_no_memory()
                                   : describe_primary(self, container_in(primary));
    CO_END();
}

actstore_error *check_indexes(struct coroutine *co, actstore_error *error)
{
    static const char advice[] =
        "In the container's indexing policy, use the mode \"consistent\", include /namespace/?, "
        "/start/?, /_c/nspath/? and /_deleted/?, and exclude /*.";
    static const struct {
        const char *path;
        bool needed;
        const char *otherwise;
    } paths[] = {{"/start", true, "no list can be sorted"},
                 {"/namespace", true, "each list loads every namespace's records"},
                 {"/_c/nspath", false, "a list of one action loads the whole namespace's records"},
                 {"/_deleted", false, "a count loads every record that it counts"}};
    struct check *self = (struct check *)co;
    const struct definition *definition = &container_in(primary_of(self))->definition;
    struct span json = buffer_span(&self->exam->definition);
    (void)error;
    if (!definition->indexes_at_once) {
        return check_fail(self, advice,
                          "writes are not indexed at once, so lists can miss records");
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!definition_indexes(json, paths[i].path)) {
            return (paths[i].needed ? check_fail : check_warn)(
                self, advice, "%s is not indexed, so %s", paths[i].path, paths[i].otherwise);
        }
    }
    if (definition_indexes(json, "/response/result")) {
        return check_warn(self, advice,
                          "results are indexed too, so writes cost more than is estimated here");
    }
    return check_pass(self, "the paths that lists need are indexed, %s a composite index",
                      definition->has_composite ? "with" : "without");
}

actstore_error *check_view(struct coroutine *co, actstore_error *error)
{
    static const char advice[] = "Run `actstore init`. Until then, lists may go to the primary.";
    struct check *self = (struct check *)co;
    struct tier *view = self->exam->doctor->tiers[TIER_VIEW];
    const struct container *container = container_in(view);
    const char *name = container->plan.name;

    CO_BEGIN(co);
    if (*self->exam->runtime->settings->view_connection) {
        return check_pass(self, "a local view, which needs nothing in the account");
    }
    self->wait.call = co_call(co);
    CO_AWAIT(co, container_await(container_in(view), &self->wait, NEED_RECENT));
    if (error_is(error, ACTSTORE_SETUP)) {
        check_fail(self, "Choose another view.container, or use a local view.", "%s",
                   error->message);
        return error_unless(error, ACTSTORE_SETUP);
    }
    if (error || container->definition.incarnation == 0) {
        return error ? error
                     : check_pass(self, "there is no container %s, and a local view needs none",
                                  name);
    }
    if (!container->definition.expires || !container->definition.indexes_as_planned) {
        return check_warn(self, advice, "container %s has %s", name,
                          container->definition.expires ? "other indexes than actstore's"
                                                        : "TTL turned off");
    }
    struct query query = query_all("actstore-doctor");
    query.limit = 1;
    CO_TRY(co, check_list(self, view, query));
    return check_pass(self, "container %s is as actstore needs it, and answers a list", name);
    CO_END();
}
