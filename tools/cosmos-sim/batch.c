/* Transactional batches and bulk requests. */
#include "gateway.h"

enum {
    MAX_OPERATIONS = 100
};

typedef struct {
    size_t count;
    sim_value requests[MAX_OPERATIONS];
    sim_operation operations[MAX_OPERATIONS];
    sim_verdict verdicts[MAX_OPERATIONS];
} batch;

static bool read_operation(sim_value json, sim_operation *op)
{
    static const char *const verbs[] = {[SIM_CREATE] = "Create",
                                        [SIM_UPSERT] = "Upsert",
                                        [SIM_REPLACE] = "Replace",
                                        [SIM_DELETE] = "Delete",
                                        [SIM_READ] = "Read"};
    for (size_t i = 0; i < SIM_COUNT(verbs); i++) {
        if (sim_json_is(sim_json_get(json, "operationType"), verbs[i])) {
            *op = (sim_operation){.verb = (sim_verb)i,
                                  .id = sim_json_get(json, "id"),
                                  .document = sim_json_get(json, "resourceBody"),
                                  .if_match = sim_json_get(json, "ifMatch")};
            return i == SIM_CREATE || i == SIM_UPSERT || op->id.type == SIM_STRING;
        }
    }
    return false;
}

static bool read_batch(sim_call *call, batch *b)
{
    sim_value json = sim_request_json(call);
    bool valid = json.type == SIM_ARRAY;
    for (sim_value item = {0}; valid && sim_json_next(json, NULL, &item);) {
        valid = b->count < MAX_OPERATIONS && read_operation(item, &b->operations[b->count]);
        if (valid) {
            b->requests[b->count++] = item;
        }
    }
    return (valid && b->count > 0) ||
           sim_refuse(call, 400, 0, "a batch is a JSON array of 1 to 100 known operations");
}

static sim_verdict run(sim_call *call, sim_value request, sim_operation *op, bool atomic)
{
    sim *s = call->sim;
    sim_value own_key = sim_json_get(request, "partitionKey");
    op->key = call->key;
    if (!call->key.type && own_key.type == SIM_STRING) {
        sim_buf_clear(&s->scratch);
        sim_json_unquote(&s->scratch, own_key);
        op->key = sim_parse_key(&s->key, s->scratch.data);
    }
    if (!op->key.type) {
        return (sim_verdict){.status = 400, .substatus = 1001};
    }
    if (sim_range_by_key(call->container, op->key) != call->range) {
        return (sim_verdict){.status = 410, .substatus = 1002};
    }
    if (!atomic && sim_chance(s, call->container->profile->controls.faults.throttle_rate)) {
        return (sim_verdict){.status = 429, .substatus = 3200};
    }
    call->lsn = call->range->lsn + 1; /* an operation sees those before it */
    return sim_operate(call, op);
}

static void add_result(sim_call *call, const sim_operation *op, sim_verdict verdict)
{
    sim_buf *body = &call->sim->body;
    sim_buf_comma(body);
    sim_buf_format(body, "{\"statusCode\":%d,\"requestCharge\":%.2f", verdict.status, op->ru);
    if (verdict.substatus) {
        sim_buf_format(body, ",\"subStatusCode\":%d", verdict.substatus);
    }
    if (verdict.status == 429) {
        sim_buf_format(body, ",\"retryAfterMilliseconds\":%d", sim_fault_retry_after_ms(call));
    }
    if (verdict.status < 400 && op->row) {
        sim_buf_format(body, ",\"eTag\":%.*s", (int)op->row->etag.len, op->row->etag.text);
        if (op->verb == SIM_READ || !sim_header_is(call, "Prefer", "return=minimal")) {
            sim_buf_format(body, ",\"resourceBody\":%s", op->row->text);
        }
    }
    sim_buf_text(body, "}");
    call->ru += op->ru;
}

void sim_serve_batch(sim_call *call)
{
    batch b = {0};
    bool atomic = !sim_header_is(call, "x-ms-cosmos-batch-atomic", "False");
    bool go_on = !atomic && sim_header_is(call, "x-ms-cosmos-batch-continue-on-error", "True");
    if (!sim_read_scope(call) || !read_batch(call, &b)) {
        return;
    }
    if (atomic ? !call->key.type : !call->range) {
        sim_refuse(call, 400, 1001, "a batch needs a partition key, and bulk a range id");
        return;
    }
    if (!sim_admit(call, false)) {
        return;
    }
    bool failed = false;
    for (size_t i = 0; i < b.count && (go_on || !failed); i++) {
        b.verdicts[i] = run(call, b.requests[i], &b.operations[i], atomic);
        failed |= b.verdicts[i].status >= 400;
        if (!atomic) {
            sim_commit(call);
        }
    }
    bool undone = atomic && failed;
    if (undone) {
        sim_rows_roll_back(call->container, call->range);
    }
    sim_commit(call);
    sim_reply(call, failed ? 207 : 200, "[");
    for (size_t i = 0; i < b.count; i++) {
        bool bystander = b.verdicts[i].status == 0 || (undone && b.verdicts[i].status < 400);
        add_result(call, &b.operations[i],
                   bystander ? (sim_verdict){.status = 424} : b.verdicts[i]);
    }
    sim_buf_text(&call->sim->body, "]");
}
