/* What a refusal means, and what to do about it. */
#pragma once

#include "backend/cosmos/rest/request.h"

enum remedy {
    REMEDY_NONE,
    REMEDY_RETRY,
    REMEDY_RETRY_BRIEFLY,
    REMEDY_WAIT, /* as long as the service asks */
    REMEDY_NEW_CREDENTIALS,
    REMEDY_NEW_REGION,
    REMEDY_OTHER_REPLICA,
    REMEDY_NEW_RANGES,
    REMEDY_RANGE_GONE,
    REMEDY_NEW_CONTAINER
};

enum remedy failure_remedy(const struct reply *reply);
/* Whether it says that the service is down, and nothing about the request. */
bool failure_is_outage(const struct reply *reply);
/* The error for a request whose reply is no success. */
actstore_error *failure_describe(const struct request *request);
/* Whether the reply says that the container, or its database, does not exist. */
bool failure_is_missing_container(const struct request *request);
actstore_error *failure_missing_container(const struct container *container);
actstore_error *failure_wrong_partition_key(const struct container_plan *plan);
/* Consumes `why`. If it is a timeout, returns one that names what the request last met. */
actstore_error *failure_explain_timeout(const struct request *request, actstore_error *why);
