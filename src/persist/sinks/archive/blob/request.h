/* One request to a container of Azure Blob storage, signed by a SAS or an Entra ID token, and tried
 * a few times. For the I/O thread. */
#pragma once

#include "io/http_call.h"

/* It is only memory: its connections are the runtime's. */
struct blob_container {
    struct endpoint endpoint;
    struct buffer path;   /* of the container, decoded, with no slash at either end */
    struct buffer prefix; /* of the archive's blobs: empty, or with a last slash */
    struct buffer url;    /* of the archive, for messages */
    struct buffer token;
    int64_t token_until_tick;
};

/* Zero it and set the inputs. It can be changed and sent again. */
struct blob_request {
    struct call call; /* succeeds with any reply that trying again would not change */
    struct blob_container *container;
    const char *method;
    const char *name;      /* of a blob, after the prefix; NULL for the container itself */
    struct buffer query;   /* empty, or fields that each end with '&' */
    struct buffer headers; /* further lines */
    struct span body;

    struct http_call http; /* out: its exchange holds the reply */
};

/* Reads the URL, and checks that the settings have credentials for it. No error repeats the URL,
 * which may hold a SAS by mistake. `container` starts zeroed, and needs freeing in any case. */
actstore_error *blob_container_parse(const char *url, const struct settings *settings,
                                     struct blob_container *container);
void blob_container_free(struct blob_container *container);

void blob_send(struct blob_request *request);
/* Whether the service's name for the reply's error is `code`, such as "BlobNotFound". */
bool blob_failed_with(const struct blob_request *request, const char *code);
/* The error for a reply that was not expected. `doing` is a verb such as "write". */
actstore_error *blob_refusal(const struct blob_request *request, const char *doing);
void blob_request_free(struct blob_request *request);
