/* The packing store. Each request is copied to the inner store, and its answer is checked on the
 * way back: a put for a conflict, a get or a list for shortened records, a delete for parts. */
#include "packing/packing.h"

#include "io/coroutine.h"
#include "packing/parts.h"

#include <stdlib.h>

static struct packing *packing_of(struct store *store)
{
    return CONTAINER_OF(store, struct packing, store);
}

/* ---- Put ---- */

struct putting {
    struct coroutine co;
    struct packing *packing;
    struct store_put *request;
    struct store_put put;
};

static actstore_error *put_plain(struct coroutine *co, actstore_error *error)
{
    struct putting *self = (struct putting *)co;
    struct store *inner = self->packing->inner;

    CO_BEGIN(co);
    self->put = *self->request;
    self->put.call = co_call(co);
    CO_AWAIT(co, inner->ops->put(inner, &self->put));
    if (error_is(error, ACTSTORE_CONFLICT)) {
        CO_AWAIT(co, packed_put_start(self->packing, &self->put, error));
    }
    self->request->written_ms = self->put.written_ms;
    return error;
    CO_END();
}

static void packing_put(struct store *store, struct store_put *put)
{
    struct packing *packing = packing_of(store);
    if (!packing->primary->has.limited_documents || put->record->packed.data) {
        packing->inner->ops->put(packing->inner, put);
        return;
    }
    bool needed = false;
    actstore_error *error = record_needs_packing(put->record, &needed);
    if (error) {
        call_finish(&put->call, error);
        return;
    }
    if (needed) {
        packed_put_start(packing, put, NULL);
        return;
    }
    struct putting *self = co_new(sizeof *self, &put->call, put_plain, NULL);
    if (self) {
        self->packing = packing;
        self->request = put;
        co_run(&self->co);
    }
}

/* ---- Get ---- */

struct getting {
    struct coroutine co;
    struct packing *packing;
    struct store_get *request;
    struct store_get get;
    struct restore restore;
};

static actstore_error *get_whole(struct coroutine *co, actstore_error *error)
{
    struct getting *self = (struct getting *)co;
    struct store *inner = self->packing->inner;
    struct store_get *request = self->request;

    CO_BEGIN(co);
    self->get = *request;
    self->get.call = co_call(co);
    CO_AWAIT(co, inner->ops->get(inner, &self->get));
    self->get.call = request->call;
    *request = self->get;
    if (error || !request->row.record->packed.data) {
        return error;
    }

    error = check_max_bytes(record_whole_size(request->row.record), request->max_bytes);
    if (error) {
        return error;
    }
    self->restore = (struct restore){.call = co_call(co), .shortened = request->row.record};
    CO_AWAIT(co, restore_start(self->packing, &self->restore));
    record_release(request->row.record);
    request->row.record = record_retain(self->restore.whole);
    restore_free(&self->restore);
    return error || request->row.record
               ? error
               : error_new(ACTSTORE_NOT_FOUND, "no record %s/%s", request->ns, request->id);
    CO_END();
}

static void packing_get(struct store *store, struct store_get *get)
{
    struct getting *self = co_new(sizeof *self, &get->call, get_whole, NULL);
    if (self) {
        self->packing = packing_of(store);
        self->request = get;
        co_run(&self->co);
    }
}

/* ---- Delete ---- */

struct deleting {
    struct coroutine co;
    struct packing *packing;
    struct store_delete *request;
    struct store_delete del;
    actstore_error *not_found;
    struct call parts;
};

/* The parts of a damaged manifest expire, and must not make the record undeletable. */
static struct manifest manifest_or_none(struct span packed)
{
    struct manifest manifest = {0};
    if (packed.length > 0) {
        actstore_error_free(manifest_parse(packed, &manifest));
    }
    return manifest;
}

size_t packing_part_count(struct span packed)
{
    return manifest_or_none(packed).part_count;
}

void packing_delete_parts(struct store *packing, struct span packed, struct call *call)
{
    struct manifest manifest = manifest_or_none(packed);
    parts_delete(packing_of(packing), &manifest, call);
}

static void delete_parts(struct deleting *self)
{
    const struct buffer *kept = &self->request->kept;
    self->parts = co_call(&self->co);
    if (kept->failed) {
        call_finish(&self->parts, error_no_memory());
        return;
    }
    packing_delete_parts(&self->packing->store, buffer_span(kept), &self->parts);
}

/* The tombstone keeps the manifest, so a delete that failed halfway is finished by the next one,
 * though that finds no record. */
static actstore_error *delete_whole(struct coroutine *co, actstore_error *error)
{
    struct deleting *self = (struct deleting *)co;
    struct store *inner = self->packing->inner;
    struct store_delete *request = self->request;

    CO_BEGIN(co);
    self->del = *request;
    self->del.call = co_call(co);
    CO_AWAIT(co, inner->ops->del(inner, &self->del));
    request->kept = self->del.kept;
    if ((error && !error_is(error, ACTSTORE_NOT_FOUND)) ||
        (request->kept.length == 0 && !request->kept.failed)) {
        return error;
    }
    self->not_found = error;
    CO_AWAIT(co, delete_parts(self));
    if (error) {
        actstore_error_free(self->not_found);
    }
    return error ? error : self->not_found;
    CO_END();
}

static void packing_delete(struct store *store, struct store_delete *del)
{
    struct deleting *self = co_new(sizeof *self, &del->call, delete_whole, NULL);
    if (self) {
        self->packing = packing_of(store);
        self->request = del;
        co_run(&self->co);
    }
}

/* ---- List ---- */

struct listing {
    struct coroutine co;
    struct packing *packing;
    struct store_list *request;
    struct store_list page;
    bool page_was_full;
    struct sort_key last; /* of such a page */
    struct unpack unpack;
};

static void unpack_page(struct listing *self, struct store_list *page)
{
    struct rows *rows = &page->rows;
    self->page_was_full = rows->count > 0 && rows->count == page->query.limit;
    if (self->page_was_full) {
        self->last = rows->items[rows->count - 1].key;
    }
    self->unpack = (struct unpack){.call = co_call(&self->co),
                                   .rows = rows,
                                   .detail = self->request->query.detail,
                                   .max_bytes = self->request->query.max_bytes};
    packing_unpack(&self->packing->store, &self->unpack);
}

/* Asks for as many rows beyond the page as turned out to be gone. Asking for the page again would
 * not do: a record whose parts have expired is still listed for a moment. */
static void top_up(struct listing *self)
{
    struct store *inner = self->packing->inner;
    self->page = (struct store_list){.call = co_call(&self->co), .query = self->request->query};
    self->page.query.after = &self->last;
    self->page.query.skip = 0;
    self->page.query.limit -= self->request->rows.count;
    inner->ops->list(inner, &self->page);
}

static actstore_error *append_page(struct store_list *list, struct store_list *page)
{
    list->verdict.more = page->verdict.more;
    if (!(reason_source(list->verdict.reason) & ACTSTORE_PRIMARY)) {
        list->verdict = page->verdict;
    }
    return rows_move(&list->rows, &page->rows);
}

static actstore_error *list_whole(struct coroutine *co, actstore_error *error)
{
    struct listing *self = (struct listing *)co;
    struct store *inner = self->packing->inner;
    struct store_list *request = self->request;

    CO_BEGIN(co);
    self->page = *request;
    self->page.call = co_call(co);
    CO_AWAIT(co, inner->ops->list(inner, &self->page));
    self->page.call = request->call;
    *request = self->page;
    self->page.rows = (struct rows){0};
    if (error) {
        return error;
    }
    CO_TRY(co, unpack_page(self, request));
    while (!error && self->page_was_full && request->rows.count < request->query.limit) {
        CO_TRY(co, top_up(self));
        CO_TRY(co, unpack_page(self, &self->page));
        error = append_page(request, &self->page);
    }
    return error;
    CO_END();
}

static void free_listing(struct coroutine *co)
{
    rows_free(&((struct listing *)co)->page.rows);
}

static void packing_list(struct store *store, struct store_list *list)
{
    struct listing *self = co_new(sizeof *self, &list->call, list_whole, free_listing);
    if (self) {
        self->packing = packing_of(store);
        self->request = list;
        co_run(&self->co);
    }
}

static void packing_count(struct store *store, struct store_list *list)
{
    struct store *inner = packing_of(store)->inner;
    inner->ops->count(inner, list);
}

static void packing_close(struct store *store)
{
    free(packing_of(store));
}

actstore_error *packing_open(struct store *inner, struct tier *primary, struct store **out)
{
    static const struct store_ops ops = {.put = packing_put,
                                         .get = packing_get,
                                         .del = packing_delete,
                                         .list = packing_list,
                                         .count = packing_count,
                                         .close = packing_close};
    *out = NULL;
    struct packing *packing = malloc(sizeof *packing);
    if (!packing) {
        return error_no_memory();
    }
    *packing = (struct packing){.store.ops = &ops, .inner = inner, .primary = primary};
    *out = &packing->store;
    return NULL;
}
