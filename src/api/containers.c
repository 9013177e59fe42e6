/* actstore_config_containers. */
#include "api/config.h"
#include "api/result.h"
#include "mux/mux.h"

#include <inttypes.h>
#include <stdlib.h>

static void append_container(const struct settings *settings, enum tier_id tier, int64_t ttl_ms,
                             int64_t throughput, struct buffer *out)
{
    buffer_printf(out,
                  "%s{\"throughput\":%" PRId64 ",\"definition\":", tier == TIER_PRIMARY ? "" : ",",
                  throughput);
    cosmos_define(settings, tier, ttl_ms, out);
    buffer_append_text(out, "}");
}

/* Each copy has a TTL of its own, so the view needs no default. */
static actstore_error *describe(const struct settings *settings, actstore_result *result)
{
    struct buffer *out = &result->json;
    int64_t ttl_ms = settings->primary_ttl_ms != SETTING_UNSET ? settings->primary_ttl_ms
                                                               : default_policy.primary_ttl_ms;
    if (ttl_ms % SECOND_MS) {
        return error_new(ACTSTORE_INVALID, "on Cosmos DB, primary.ttl is whole seconds");
    }
    buffer_append_text(out, "{\"database\":");
    buffer_append_quoted(out, span_of(settings->database));
    buffer_printf(out, ",\"autoscale\":%s,\"containers\":[",
                  settings->autoscale ? "true" : "false");
    append_container(settings, TIER_PRIMARY, ttl_ms, settings->primary_throughput, out);
    if (!*settings->view_connection) {
        append_container(settings, TIER_VIEW, 0, settings->view_throughput, out);
    }
    buffer_append_text(out, "]}");
    return result_check(result);
}

actstore_status actstore_config_containers(const actstore_config *config, actstore_result **out,
                                           actstore_error **error)
{
    actstore_config *located = NULL;
    actstore_result *result = NULL;
    actstore_error *failure = config ? NULL : error_null_argument();
    if (config && config_names_cosmos(config)) {
        failure = config_copy(config, &located); /* the connection string may name the database */
    }
    if (config && !failure) {
        result = calloc(1, sizeof *result);
        failure =
            result ? describe(&(located ? located : config)->settings, result) : error_no_memory();
    }
    actstore_config_free(located);
    if (failure || !out) {
        actstore_result_free(result);
        result = NULL;
    }
    if (out) {
        *out = result;
    }
    return error_deliver(failure, error);
}
