#include "backend/cosmos/rest/client.h"

#include "backend/cosmos/rest/metadata.h"
#include "backend/cosmos/rest/request.h"

actstore_error *client_open(struct client *client, struct runtime *runtime)
{
    struct connection connection;
    actstore_error *error = connection_parse(span_of(runtime->settings->connection),
                                             runtime->settings->http_hosts, &connection);
    *client =
        (struct client){.runtime = runtime,
                        .loader = {metadata_read_account, metadata_read_container, metadata_probe},
                        .account = connection.endpoint,
                        .region = connection.endpoint,
                        .moved_tick = -FOREVER_MS};
    size_t connections = (size_t)runtime->settings->connections;
    fair_queue_init(&client->connections, connections, 0);
    fair_queue_init(&client->bulk, connections - connections / 4, 0);
    fair_queue_init(&client->view, connections - connections / 4, 0);
    return error ? error : credentials_open(runtime, connection.key, &client->credentials);
}

void client_close(struct client *client)
{
    request_free_spares(client);
    fair_queue_free(&client->connections);
    fair_queue_free(&client->bulk);
    fair_queue_free(&client->view);
    credentials_close(client->credentials);
}
