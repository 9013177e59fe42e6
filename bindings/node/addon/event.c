/* Copies a queue's events, and the results in them, into JavaScript objects. */
#include "addon.h"

/* V8 maps fresh pages for each string over 128 KB, which takes as long as the library's whole list.
 * So a long array crosses in pieces. */
#define PIECE_BYTES ((size_t)48 * 1024)

/* Cuts an array between its elements, and leaves out its brackets and the commas at the cuts. */
static napi_value make_pieces(struct call *call, const actstore_result *result)
{
    napi_value pieces = NULL;
    uint32_t count = 0;
    TRY(call, napi_create_array(call->env, &pieces));
    const char *from = actstore_result_item(result, 0, NULL);
    for (size_t i = 0; from; i++) {
        size_t length = 0;
        const char *end = actstore_result_item(result, i, &length) + length;
        const char *next = actstore_result_item(result, i + 1, NULL);
        if (!next || (size_t)(end - from) >= PIECE_BYTES) {
            napi_value piece = make_text(call, from, (size_t)(end - from));
            TRY(call, napi_set_element(call->env, pieces, count++, piece));
            from = next;
        }
    }
    return pieces;
}

static void set_text(struct call *call, napi_value object, const char *name, const char *text)
{
    set_member(call, object, name, make_text(call, text, NAPI_AUTO_LENGTH));
}

static void set_number(struct call *call, napi_value object, const char *name, double number)
{
    set_member(call, object, name, make_number(call, number));
}

static void set_result(struct call *call, napi_value object, const actstore_result *result)
{
    size_t length = 0;
    const char *json = actstore_result_json(result, &length);
    bool is_long = length > PIECE_BYTES && actstore_result_item(result, 0, NULL);
    set_member(call, object, "json",
               is_long ? make_pieces(call, result) : make_text(call, json, length));
    set_number(call, object, "count", (double)actstore_result_count(result));
    set_number(call, object, "more", actstore_result_more(result));
    set_text(call, object, "cursor", actstore_result_cursor(result));
    set_number(call, object, "source", actstore_result_source(result));
    set_text(call, object, "reason", actstore_result_reason(result));
    set_text(call, object, "explanation", actstore_result_explanation(result));
    set_number(call, object, "charge", actstore_result_charge(result));
}

static napi_value make_event(struct call *call, const actstore_event *event)
{
    napi_value object = NULL;
    TRY(call, napi_create_object(call->env, &object));
    set_number(call, object, "kind", event->kind);
    set_number(call, object, "ticket", (double)event->ticket);
    if (event->result) {
        set_result(call, object, event->result);
    } else if (event->error) {
        set_member(call, object, "error", make_error(call, event->error));
    } else {
        set_number(call, object, "level", event->level);
        set_text(call, object, "message", event->message);
    }
    return object;
}

napi_value next_event(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_queue *queue = argument_handle(&call).queue;
    actstore_event *event = NULL;
    TRY(&call, actstore_queue_next(queue, 0, &event, &call.error));
    return call_end(&call, event ? make_event(&call, event) : NULL);
}
