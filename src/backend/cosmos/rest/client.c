#include "backend/cosmos/rest/client.h"

#include "backend/cosmos/rest/metadata.h"
#include "backend/cosmos/rest/request.h"

actstore_error *client_open(struct client *client, struct runtime *runtime)
{
    struct connection connection;
    actstore_error *error = connection_parse(span_of(runtime->settings->connection), &connection);
    *client = (struct client){.runtime = runtime,
                              .loader = {metadata_read_account, metadata_read_container},
                              .account = connection.endpoint,
                              .region = connection.endpoint,
                              .moved_tick = -FOREVER_MS};
    return error ? error : credentials_open(runtime, connection.key, &client->credentials);
}

void client_close(struct client *client)
{
    request_free_spares(client);
    credentials_close(client->credentials);
}
