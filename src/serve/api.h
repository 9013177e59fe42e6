/* OpenWhisk's activations API over a store. */
#pragma once

#include "serve/controller.h"
#include "serve/endpoint.h"
#include "serve/keys.h"
#include "serve/log_limit.h"

struct api {
    actstore_store *store;
    /* Exactly one of these says who the callers are. */
    struct keys *keys;
    struct controller *controller;
    struct log_limit store_log;
};

/* An endpoint's handler, whose `user` is a struct api. */
void api_handle(struct endpoint *endpoint, struct evhttp_request *request, void *user);
