#include "cosmos/client.h"

#include "cosmos/request.h"

#define ACCOUNT_TIMEOUT_MS (15 * SECOND_MS)
#define ACCOUNT_REST_MS SECOND_MS

actstore_error *client_open(struct client *client, struct runtime *runtime)
{
    struct connection connection;
    actstore_error *error = connection_parse(span_of(runtime->settings->connection), &connection);
    *client = (struct client){
        .runtime = runtime, .account = connection.endpoint, .region = connection.endpoint};
    return error ? error : credentials_open(runtime, connection.key, &client->credentials);
}

void client_close(struct client *client)
{
    request_free_spares(client);
    credentials_close(client->credentials);
}

static actstore_error *read_write_region(const struct reply *reply, struct endpoint *region)
{
    struct json_cursor cursor;
    struct buffer url = {0};
    bool found = reply_enter(reply, "writableLocations", &cursor) && json_next_element(&cursor) &&
                 json_unquote(json_member(json_take(&cursor), "databaseAccountEndpoint"), &url);
    actstore_error *error =
        found ? endpoint_parse(buffer_span(&url), region) : reply_damaged("the write region");
    buffer_free(&url);
    return error;
}

static actstore_error *follow_write_region(struct client *client, const struct reply *reply)
{
    struct endpoint region = {0};
    actstore_error *error = read_write_region(reply, &region);
    if (error) {
        return error;
    }
    if (client->account.secure && !region.secure) {
        return error_new(ACTSTORE_DENIED, "it does not use https");
    }
    if (strcmp(region.url, client->region.url) != 0) {
        client->region = region;
        runtime_log(client->runtime, ACTSTORE_LOG_INFO, "following the write region to %s",
                    region.url);
    }
    return NULL;
}

static void on_account(struct call *call, actstore_error *error)
{
    struct client *client = call->user;
    struct request *request = request_of(call);
    if (!error) {
        error = follow_write_region(client, &request->reply);
    }
    if (error && !client->runtime->stopping) {
        runtime_log(client->runtime, ACTSTORE_LOG_WARNING,
                    "cannot follow the account's write region: %s", error->message);
    }
    actstore_error_free(error);
    request_free(request);
    client->reading_account = false;
    client->account_rest_until_ms = runtime_now_ms(client->runtime) + ACCOUNT_REST_MS;
    client->runtime->background--;
}

void client_find_region(struct container *container)
{
    struct client *client = container->client;
    if (client->reading_account ||
        runtime_now_ms(client->runtime) < client->account_rest_until_ms) {
        return;
    }
    client->account_job = job_new(client->runtime, ACCOUNT_TIMEOUT_MS);
    struct request *request =
        request_new(container, READ_ACCOUNT, call_new(&client->account_job, on_account, client));
    if (request) {
        client->reading_account = true;
        client->runtime->background++;
        request_send(request);
    }
}
