/* Operations on one document. */
#include "charges.h"
#include "gateway.h"

#include <math.h>
#include <string.h>

enum {
    MAX_ID_BYTES = 1023,
    MAX_V1_KEY_BYTES = 101,
    MAX_V2_KEY_BYTES = 2048,
    MOST_BACKDATING_MS = 60000,
};

#define DEFAULT_PARTITION_BYTES (INT64_C(20) << 30)

bool sim_is_ttl(sim_value value)
{
    return value.type == SIM_NUMBER && value.number == floor(value.number) &&
           (value.number == -1 || (value.number >= 1 && value.number <= INT32_MAX));
}

sim_value sim_parse_key(sim_buf *out, const char *text)
{
    sim_value array = sim_json_parse(out, text, strlen(text));
    sim_value key = {0};
    bool valid = array.type == SIM_ARRAY && sim_json_next(array, NULL, &key) &&
                 key.type == SIM_STRING && key.len + 2 == array.len;
    return valid ? key : (sim_value){0};
}

static bool is_longer(sim_container *c, sim_value string, size_t limit)
{
    sim_buf_clear(&c->scratch);
    if (string.len > limit) {
        sim_json_unquote(&c->scratch, string);
    }
    return c->scratch.len > limit;
}

/* Also takes the operation's id from its document. */
static sim_verdict check_document(const sim_call *call, sim_operation *op)
{
    sim_container *c = call->container;
    bool short_keys = c->hash_version == 1 || sim_has_flaw(call, SIM_SHORT_KEYS);
    const sim_column *key_column = c->columns.items[SIM_COLUMN_KEY];
    sim_value id = sim_json_get(op->document, "id");
    sim_value ttl = sim_json_get(op->document, "ttl");
    if (id.type != SIM_STRING || id.len == 2 || is_longer(c, id, MAX_ID_BYTES)) {
        return (sim_verdict){400, 0, "a document needs a string id of 1 to 1023 bytes"};
    }
    if (op->verb == SIM_REPLACE && sim_json_compare(id, op->id) != 0) {
        return (sim_verdict){400, 0, "the document's id is not the one being replaced"};
    }
    if (sim_json_compare(sim_json_follow(op->document, key_column->path), op->key) != 0) {
        return (sim_verdict){400, 1001, "the document's partition key is not the request's"};
    }
    if (is_longer(c, op->key, short_keys ? MAX_V1_KEY_BYTES : MAX_V2_KEY_BYTES)) {
        return (sim_verdict){400, 0, "the partition key is too long"};
    }
    if (ttl.type && c->default_ttl_s != 0 && !sim_is_ttl(ttl)) {
        return (sim_verdict){400, 0, "ttl must be -1, or from 1 to 2147483647"};
    }
    op->id = id;
    return (sim_verdict){0};
}

static bool has_room(const sim_container *c, const sim_operation *op, const sim_row *old)
{
    const int64_t *own = sim_map_get(&c->profile->partition_limits, op->key.text, op->key.len);
    int64_t limit = own ? *own : c->profile->controls.partition_bytes;
    const sim_partition *partition = sim_map_get(&c->partitions, op->key.text, op->key.len);
    int64_t growth = (int64_t)op->document.len - (old ? old->size : 0);
    return growth <= 0 ||
           (partition ? partition->bytes : 0) + growth <= (limit ? limit : DEFAULT_PARTITION_BYTES);
}

static double extra_kb(const sim_row *row)
{
    return fmax(0, row->size / SIM_BYTES_PER_KB - 1);
}

static double write_ru(sim_container *c, const sim_row *row)
{
    return SIM_RU_WRITE + SIM_RU_WRITE_PER_EXTRA_KB * extra_kb(row) +
           SIM_RU_WRITE_PER_INDEX_ENTRY * (double)sim_policy_entries(c, row->document);
}

sim_verdict sim_operate(sim_call *call, sim_operation *op)
{
    sim_container *c = call->container;
    bool stores = op->verb != SIM_READ && op->verb != SIM_DELETE;
    sim_verdict refusal = stores ? check_document(call, op) : (sim_verdict){0};
    if (refusal.status) {
        return refusal;
    }
    const sim_row *old = sim_row_find(c, op->key, op->id, call->lsn, call->now_ms);
    op->ru = SIM_RU_MISS;
    if (old && op->verb == SIM_CREATE && !sim_has_flaw(call, SIM_CREATES_TWICE)) {
        return (sim_verdict){409, 0, "a document with this id exists"};
    }
    if (!old && op->verb != SIM_CREATE && op->verb != SIM_UPSERT) {
        return (sim_verdict){404, 0, "there is no such document"};
    }
    if (op->verb == SIM_READ) {
        op->row = old;
        op->ru = SIM_RU_READ + SIM_RU_READ_PER_EXTRA_KB * extra_kb(old);
        return (sim_verdict){.status = 200};
    }
    if (old && op->if_match.type && !sim_json_is(op->if_match, "*") &&
        sim_json_compare(op->if_match, old->etag) != 0 &&
        !sim_has_flaw(call, SIM_IGNORES_IF_MATCH)) {
        return (sim_verdict){412, 0, "the document has changed"};
    }
    if (op->verb == SIM_DELETE) {
        op->ru = write_ru(c, old);
        sim_row_append(c, call->range, op->key, old->document, true, call->now_ms,
                       call->travelled_ms);
        return (sim_verdict){.status = 204};
    }
    if (!has_room(c, op, old)) {
        call->range->crowded = true;
        return (sim_verdict){403, 1014, "Partition key reached maximum size"};
    }
    int64_t earlier_ms = sim_has_flaw(call, SIM_BACKDATES)
                             ? (int64_t)sim_random(call->sim, MOST_BACKDATING_MS)
                             : call->travelled_ms;
    sim_row *row =
        sim_row_append(c, call->range, op->key, op->document, false, call->now_ms, earlier_ms);
    row->ttl_s = sim_has_flaw(call, SIM_IGNORES_TTL) ? 0 : row->ttl_s;
    op->row = row;
    op->ru = write_ru(c, op->row) * (old ? 2 : 1);
    return (sim_verdict){.status = old ? 200 : 201};
}

void sim_commit(sim_call *call)
{
    sim_range *range = call->range;
    const sim_observer *observer = &call->sim->observer;
    size_t first = sim_log_after(range, range->lsn);
    range->lsn += first < range->log.rows.count;
    call->lsn = range->lsn;
    for (size_t i = first; observer->on_write && i < range->log.rows.count; i++) {
        const sim_row *row = range->log.rows.items[i];
        if (!row->deleted) {
            observer->on_write(observer->user, call->container->name, row->text);
        }
    }
}

/* The real gateway rewrites some ids on their way in, and then finds the signature wrong. */
static bool check_id_is_addressable(sim_call *call, const char *id)
{
    if (strpbrk(id, "\t\r\n")) {
        return sim_refuse(call, 400, 0, "the id holds a tab or a line break");
    }
    bool mangled = *id == '\0' || strpbrk(id, "/\\#") || id[strlen(id) - 1] == ' ' ||
                   (sim_has_flaw(call, SIM_MANGLES_IDS) && strpbrk(id, " &"));
    for (const char *at = id; *at && !mangled; at++) {
        mangled = sim_is_percent_escape(at);
    }
    return !mangled || sim_refuse(call, 401, 0, "a document with this id cannot be addressed");
}

static sim_verb verb_of(const sim_call *call)
{
    if (sim_method_is(call, "POST")) {
        return sim_header_is(call, "x-ms-documentdb-is-upsert", "True") ? SIM_UPSERT : SIM_CREATE;
    }
    if (sim_method_is(call, "GET")) {
        return SIM_READ;
    }
    return sim_method_is(call, "PUT") ? SIM_REPLACE : SIM_DELETE;
}

static bool read_operation(sim_call *call, sim_operation *op)
{
    sim *s = call->sim;
    bool named = s->path.count == SIM_MAX_SEGMENTS;
    const char *id = named ? s->path.text.data + s->path.starts[SIM_MAX_SEGMENTS - 1] : "";
    if (!sim_read_scope(call) || (named && !check_id_is_addressable(call, id))) {
        return false;
    }
    if (!call->key.type) {
        return sim_refuse(call, 400, 1001, "x-ms-documentdb-partitionkey is missing");
    }
    *op = (sim_operation){.verb = verb_of(call), .key = call->key};
    const char *etag = sim_header(call, op->verb == SIM_READ ? "If-None-Match" : "If-Match");
    sim_buf_clear(&s->scratch);
    sim_json_quote(&s->scratch, id, strlen(id));
    if (etag) {
        size_t offset = s->scratch.len;
        sim_json_quote(&s->scratch, etag, strlen(etag));
        op->if_match = sim_json_at(s->scratch.data + offset);
    }
    op->id = sim_json_at(s->scratch.data);
    if (op->verb == SIM_READ || op->verb == SIM_DELETE) {
        return true;
    }
    op->document = sim_request_json(call);
    return op->document.type != SIM_UNDEFINED;
}

void sim_serve_document(sim_call *call)
{
    sim_operation op = {0};
    if (!read_operation(call, &op) || !sim_admit(call, op.verb == SIM_READ)) {
        return;
    }
    sim_verdict verdict = sim_operate(call, &op);
    call->ru = op.ru;
    if (verdict.message) {
        sim_refuse(call, verdict.status, verdict.substatus, verdict.message);
        return;
    }
    if (op.verb != SIM_READ) {
        sim_commit(call);
        bool bare = !op.row || sim_header_is(call, "Prefer", "return=minimal");
        sim_reply(call, verdict.status, bare ? "" : op.row->text);
    } else if (sim_json_compare(op.if_match, op.row->etag) == 0) {
        call->ru = SIM_RU_MISS;
        sim_reply(call, 304, "");
    } else {
        call->container->profile->meters.documents_returned++;
        sim_reply(call, 200, op.row->text);
    }
    if (op.row) {
        sim_buf_clear(&call->sim->scratch);
        sim_json_unquote(&call->sim->scratch, op.row->etag);
        sim_add_header(call, "etag", call->sim->scratch.data);
    }
}
