#include "store/mux/tenant.h"

#include "store/mux/mux.h"

#include <stdio.h>
#include <stdlib.h>

int64_t tenant_settled_epoch(struct tenant *tenant)
{
    if (tenant->settled_epoch != tenant->tenancy.epoch &&
        runtime_now_ms(tenant->mux->runtime) >= tenant->settles_ms) {
        tenant->settled_epoch = tenant->tenancy.epoch;
        tenant->settled_ms = tenant->settles_ms;
    }
    return tenant->settled_epoch;
}

static actstore_error *adopt_tenancy(struct lease *lease, struct span json, int64_t modified_ms)
{
    struct tenant *tenant = CONTAINER_OF(lease, struct tenant, lease);
    struct mux *mux = tenant->mux;
    struct tenancy next;
    actstore_error *error = tenancy_decode(json, &next);
    if (error) {
        return error;
    }
    if (lease->recreations != mux->view->ops->recreations(mux->view)) {
        tenant->tenancy.epoch = tenant->settled_epoch = 0;
    }
    tenancy_allow_for_delay(&next, lease_delay(json, modified_ms));
    if (next.epoch != tenant->tenancy.epoch) {
        tenant->settled_epoch =
            next.epoch > tenant->tenancy.epoch ? tenant_settled_epoch(tenant) : 0;
        tenant->settles_ms = mux_settles_ms(mux, modified_ms);
    }
    tenant->tenancy = next;
    return NULL;
}

static void free_tenant(struct table_entry *entry)
{
    struct tenant *tenant = CONTAINER_OF(entry, struct tenant, entry);
    lease_free(&tenant->lease);
    free(tenant);
}

static void make_room(struct mux *mux)
{
    struct table *tenants = &mux->tenants;
    struct table_entry *newer = NULL;
    for (struct table_entry *entry = tenants->oldest; entry && tenants->count >= TENANTS_MAX;
         entry = newer) {
        newer = entry->newer;
        const struct tenant *tenant = CONTAINER_OF(entry, struct tenant, entry);
        if (tenant->holds == 0 && lease_idle(&tenant->lease)) {
            mux->forgotten_shown_ms = max_i64(mux->forgotten_shown_ms, tenant->shown.before_ms);
            table_remove(tenants, entry);
            free_tenant(entry);
        }
    }
}

static struct tenant *add_tenant(struct mux *mux, const char *ns)
{
    make_room(mux);
    size_t ns_size = strlen(ns) + 1;
    size_t id_size = sizeof TENANCY_NOTE_FORMAT + ns_size;
    struct tenant *tenant = calloc(1, sizeof *tenant + ns_size + id_size);
    if (!tenant) {
        return NULL;
    }
    char *note_id = tenant->ns + ns_size;
    memcpy(tenant->ns, ns, ns_size);
    snprintf(note_id, id_size, TENANCY_NOTE_FORMAT, ns);
    tenant->mux = mux;
    tenant->shown.before_ms = mux->forgotten_shown_ms;
    lease_init(&tenant->lease, mux->runtime, mux->view, note_id, adopt_tenancy);
    tenant->lease.dated = true;
    if (!table_add(&mux->tenants, &tenant->entry, tenant->ns)) {
        free(tenant);
        return NULL;
    }
    return tenant;
}

struct tenant *tenant_hold(struct mux *mux, const char *ns)
{
    struct table_entry *entry = table_find(&mux->tenants, ns);
    struct tenant *tenant = entry ? CONTAINER_OF(entry, struct tenant, entry) : add_tenant(mux, ns);
    if (tenant) {
        tenant->holds++;
    }
    return tenant;
}

void tenant_release(struct tenant *tenant)
{
    if (tenant) {
        tenant->holds--;
    }
}

void tenants_free(struct mux *mux)
{
    table_free(&mux->tenants, free_tenant);
}

bool tenant_may_skip(struct tenant *tenant)
{
    struct mux *mux = tenant->mux;
    return tenant->tenancy.paused && tenant->tenancy.paused <= tenant_settled_epoch(tenant) &&
           lease_fresh(&tenant->lease, runtime_now_ms(mux->runtime) - mux->timing.pause_lease_ms);
}

size_t tenant_depth(struct tenant *tenant)
{
    struct mux *mux = tenant->mux;
    /* The readers of a view that was created anew know nothing of the old one's routes. */
    if (!lease_fresh(&tenant->lease, 0)) {
        return 0;
    }
    for (size_t depth = ROUTE_MAX_DEPTH; depth > 0; depth--) {
        const struct route *route = &tenant->tenancy.routes[depth - 1];
        if (route->until_ms > 0 && route->epoch <= tenant_settled_epoch(tenant) &&
            mux_now_ms(mux) + mux->timing.clock_error_ms < route->until_ms) {
            return depth;
        }
    }
    return 0;
}

void tenant_partition(const struct tenant *tenant, size_t depth, const char *id,
                      char out[PARTITION_SIZE])
{
    route_partition(tenant->ns, tenant->mux->policy.generation, &tenant->tenancy, depth,
                    route_slot(id, depth), out);
}

size_t tenant_homes(struct tenant *tenant, const char *id,
                    char homes[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE])
{
    struct mux *mux = tenant->mux;
    /* Well past the time at which any reader gives a route up, or any writer could reopen it. */
    int64_t retired_ms = routes_retired_ms(&mux->policy, &mux->timing, mux_now_ms(mux)) - HOUR_MS;
    size_t count = 0;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        if (depth == 0 ||
            route_matters(&tenant->tenancy.routes[depth - 1], &mux->timing, retired_ms, 0)) {
            tenant_partition(tenant, depth, id, homes[count++]);
        }
    }
    return count;
}
