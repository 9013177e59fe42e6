/* actstore_purge. */
#include "purge/purge.h"
#include "api/operation.h"
#include "persist/plan.h"

#include <inttypes.h>

struct purge_operation {
    struct operation operation;
    struct purge purge;
    char ns[NAME_SIZE];
    char archive[];
};

static void on_purged(struct call *call, actstore_error *error)
{
    struct purge_operation *self = call->user;
    const struct purge_tally *tally = &self->purge.tally;
    actstore_result *result = self->operation.result;
    result->count = tally->records;
    buffer_printf(&result->json,
                  "{\"erased\":%s,\"records\":%" PRIu64 ",\"tombstones\":%" PRIu64
                  ",\"parts\":%" PRIu64 ",\"copies\":%" PRIu64 ",\"archived\":%" PRIu64
                  ",\"archive_files\":%" PRIu64 "}",
                  self->purge.dry_run ? "false" : "true", tally->records, tally->tombstones,
                  tally->parts, tally->copies, tally->archived, tally->archive_files);
    operation_complete(&self->operation, error);
}

static void start(struct operation *operation)
{
    struct purge *purge = &((struct purge_operation *)operation)->purge;
    operation->job.owner = purge->ns;
    purge->call = operation_call(operation, on_purged);
    purge->tiers = operation->store->tiers;
    purge->mux = operation->store->mux;
    purge->packing = operation->store->front;
    purge->threaded = operation->store->threaded;
    purge_start(purge);
}

static actstore_error *check_arguments(const char *ns, uint32_t flags)
{
    if (!ns) {
        return error_null_argument();
    }
    actstore_error *error = error_unknown_flags(flags, ACTSTORE_PURGE_ERASE);
    return error ? error : check_entity_name("namespace", span_of(ns));
}

actstore_status actstore_purge_async(actstore_store *store, const char *ns, const char *archive,
                                     uint32_t flags, actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start, .untimed = true};
    actstore_error *refusal = check_arguments(ns, flags);
    refusal = refusal ? refusal : plan_archive_location(&archive);
    size_t archive_size = archive ? strlen(archive) + 1 : 0;
    struct purge_operation *self =
        refusal ? NULL : operation_new(store, &kind, sizeof *self + archive_size);
    if (self) {
        self->purge.ns = memcpy(self->ns, ns, strlen(ns) + 1);
        self->purge.archive = archive ? memcpy(self->archive, archive, archive_size) : NULL;
        self->purge.dry_run = !(flags & ACTSTORE_PURGE_ERASE);
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_purge(actstore_store *store, const char *ns, const char *archive,
                               uint32_t flags, actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter,
                       actstore_purge_async(store, ns, archive, flags, REPLY_TO_WAITER(waiter)),
                       out, error);
}
