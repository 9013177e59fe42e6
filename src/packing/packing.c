/* Each request goes to the inner store as it is, and its answer is looked at on the way back. */
#include "packing/packing.h"

#include "packing/parts.h"

#include <stdlib.h>

/* Stands in for the caller while the inner store has the request. */
struct detour {
    struct packing *packing;
    struct call *call; /* in the request */
    struct call original;
};

static struct packing *packing_of(struct store *store)
{
    return CONTAINER_OF(store, struct packing, store);
}

/* Allocates `size` bytes that begin with a detour, and makes them `user` of the call, which `done`
 * must give back by detour_leave. Without memory it fails the call and returns NULL. */
static void *detour_new(struct store *store, struct call *call, size_t size,
                        void (*done)(struct call *, actstore_error *))
{
    struct detour *detour = calloc(1, size);
    if (!detour) {
        call_finish(call, error_no_memory());
        return NULL;
    }
    *detour = (struct detour){.packing = packing_of(store), .call = call, .original = *call};
    *call = call_new(call->job, done, detour);
    return detour;
}

static struct call *detour_leave(struct detour *detour)
{
    struct call *call = detour->call;
    *call = detour->original;
    free(detour);
    return call;
}

static void detour_finish(struct detour *detour, actstore_error *error)
{
    call_finish(detour_leave(detour), error);
}

/* ---- Put ---- */

static void on_put(struct call *call, actstore_error *error)
{
    struct detour *detour = call->user;
    struct packing *packing = detour->packing;
    if (error_is(error, ACTSTORE_CONFLICT)) {
        packed_put_start(packing, CONTAINER_OF(detour_leave(detour), struct store_put, call),
                         error);
    } else {
        detour_finish(detour, error);
    }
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
    } else if (needed) {
        packed_put_start(packing, put, NULL);
    } else if (detour_new(store, &put->call, sizeof(struct detour), on_put)) {
        packing->inner->ops->put(packing->inner, put);
    }
}

/* ---- Get ---- */

struct get_detour {
    struct detour detour;
    struct rows rows;
    struct unpack unpack;
};

static void on_get_unpacked(struct call *call, actstore_error *error)
{
    struct get_detour *op = call->user;
    struct store_get *get = CONTAINER_OF(op->detour.call, struct store_get, call);
    if (!error && op->rows.count == 0) {
        error = error_new(ACTSTORE_NOT_FOUND, "no record %s/%s", get->ns, get->id);
    }
    if (error) {
        row_free(&get->row);
    }
    detour_finish(&op->detour, error);
}

static void on_get(struct call *call, actstore_error *error)
{
    struct get_detour *op = call->user;
    struct row *row = &CONTAINER_OF(call, struct store_get, call)->row;
    if (error || !row->record->packed.data) {
        detour_finish(&op->detour, error);
        return;
    }
    /* Only borrows the row, so it is never freed as rows are. */
    op->rows = (struct rows){.items = row, .count = 1, .bytes = row->record->size};
    op->unpack = (struct unpack){
        .call = call_new(call->job, on_get_unpacked, op), .rows = &op->rows, .detail = DETAIL_FULL};
    packing_unpack(&op->detour.packing->store, &op->unpack);
}

static void packing_get(struct store *store, struct store_get *get)
{
    struct store *inner = packing_of(store)->inner;
    if (detour_new(store, &get->call, sizeof(struct get_detour), on_get)) {
        inner->ops->get(inner, get);
    }
}

/* ---- Erase ---- */

struct erase_detour {
    struct detour detour;
    actstore_error *not_found;
    struct parts_change change;
};

static void on_parts_erased(struct call *call, actstore_error *error)
{
    struct erase_detour *op = call->user;
    if (error) {
        actstore_error_free(op->not_found);
    }
    detour_finish(&op->detour, error ? error : op->not_found);
}

static void on_erased(struct call *call, actstore_error *error)
{
    struct erase_detour *op = call->user;
    struct store_delete *del = CONTAINER_OF(call, struct store_delete, call);
    if ((error && !error_is(error, ACTSTORE_NOT_FOUND)) ||
        (del->kept.length == 0 && !del->kept.failed)) {
        detour_finish(&op->detour, error);
        return;
    }
    op->not_found = error;
    op->change = (struct parts_change){.call = call_new(call->job, on_parts_erased, op)};
    if (del->kept.failed) {
        call_finish(&op->change.call, error_no_memory());
        return;
    }
    /* A damaged manifest names no parts. They expire, and must not make the record undeletable. */
    actstore_error_free(manifest_parse(buffer_span(&del->kept), &op->change.manifest));
    parts_change(op->detour.packing, &op->change);
}

static void packing_delete(struct store *store, struct store_delete *del)
{
    struct store *inner = packing_of(store)->inner;
    if (detour_new(store, &del->call, sizeof(struct erase_detour), on_erased)) {
        inner->ops->del(inner, del);
    }
}

/* ---- List ---- */

struct list_detour {
    struct detour detour;
    struct store_list *list;
    struct store_list *page; /* whose rows are being unpacked: `list`, and later `top_up` */
    bool page_was_full;
    struct sort_key last;
    struct store_list top_up;
    struct unpack unpack;
};

static void on_page(struct call *call, actstore_error *error);

static void finish_list(struct list_detour *op, actstore_error *error)
{
    rows_free(&op->top_up.rows);
    detour_finish(&op->detour, error);
}

/* Asks for as many rows beyond the page as turned out to be gone. Asking for the page again would
 * not do: a record whose parts have expired is still listed for a moment. */
static void top_up(struct list_detour *op, struct job *job)
{
    struct store *inner = op->detour.packing->inner;
    op->top_up = (struct store_list){.call = call_new(job, on_page, op), .query = op->list->query};
    op->top_up.query.after = &op->last;
    op->top_up.query.skip = 0;
    op->top_up.query.limit -= op->list->rows.count;
    op->page = &op->top_up;
    inner->ops->list(inner, &op->top_up);
}

static void on_page_unpacked(struct call *call, actstore_error *error)
{
    struct list_detour *op = call->user;
    struct store_list *list = op->list;
    if (!error && op->page != list) {
        error = rows_move(&list->rows, &op->top_up.rows);
        list->verdict.more = op->top_up.verdict.more;
        if (!(reason_source(list->verdict.reason) & ACTSTORE_PRIMARY)) {
            list->verdict = op->top_up.verdict;
        }
    }
    if (!error && op->page_was_full && list->rows.count < list->query.limit) {
        top_up(op, call->job);
    } else {
        finish_list(op, error);
    }
}

static void on_page(struct call *call, actstore_error *error)
{
    struct list_detour *op = call->user;
    struct rows *rows = &op->page->rows;
    if (error) {
        finish_list(op, error);
        return;
    }
    op->page_was_full = rows->count > 0 && rows->count == op->page->query.limit;
    if (op->page_was_full) {
        op->last = rows->items[rows->count - 1].key;
    }
    op->unpack = (struct unpack){.call = call_new(call->job, on_page_unpacked, op),
                                 .rows = rows,
                                 .detail = op->list->query.detail};
    packing_unpack(&op->detour.packing->store, &op->unpack);
}

static void packing_list(struct store *store, struct store_list *list)
{
    struct store *inner = packing_of(store)->inner;
    struct list_detour *op = detour_new(store, &list->call, sizeof *op, on_page);
    if (op) {
        op->list = op->page = list;
        inner->ops->list(inner, list);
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
