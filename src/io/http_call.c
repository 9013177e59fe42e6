#include "io/http_call.h"

static void on_done(struct exchange *exchange, actstore_error *error)
{
    if (!error && (exchange->reply.failed || exchange->reply_headers.failed)) {
        error = error_no_memory();
    }
    call_finish(&CONTAINER_OF(exchange, struct http_call, exchange)->call, error);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct transport *transport = call->job->runtime->transport;
    transport->abandon(transport, &CONTAINER_OF(call, struct http_call, call)->exchange);
    call_finish(call, why);
}

void http_begin(struct http_call *http, const char *method, const struct endpoint *endpoint)
{
    buffer_clear(&http->url);
    buffer_clear(&http->headers);
    buffer_printf(&http->url, "%s/", endpoint->url);
    http->exchange.method = method;
    http->exchange.direct = endpoint_is_direct(endpoint);
    http->exchange.body = span_of("");
}

void http_send(struct http_call *http, struct call call)
{
    struct transport *transport = call.job->runtime->transport;
    struct exchange *exchange = &http->exchange;
    http->call = call;
    exchange->url = buffer_text(&http->url);
    exchange->headers = buffer_span(&http->headers);
    exchange->done = on_done;
    exchange->status = 0;
    exchange->unreachable = false;
    buffer_clear(&exchange->reply_headers);
    buffer_clear(&exchange->reply);
    actstore_error *error =
        http->url.failed || http->headers.failed ? error_no_memory() : job_check(call.job);
    error = error ? error : transport->send(transport, exchange);
    if (error) {
        call_finish(&http->call, error);
    } else {
        call_wait_in_line(&http->call, on_interrupted); /* the exchange has its timeout */
    }
}

void http_free(struct http_call *http)
{
    buffer_wipe(&http->url);
    buffer_wipe(&http->headers);
    buffer_wipe(&http->exchange.reply);
    buffer_free(&http->exchange.reply_headers);
}
