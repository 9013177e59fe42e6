/* OpenWhisk's activations API over a store. */
#pragma once

#include "serve/budget.h"
#include "serve/controller.h"
#include "serve/endpoint.h"
#include "serve/keys.h"
#include "serve/log_limit.h"
#include "serve/readiness.h"

enum {
    STATUS_COUNT = ACTSTORE_MISUSE + 1
};

struct api {
    actstore_store *store;
    /* Exactly one of these says who the callers are. */
    struct keys *keys;
    struct controller *controller;
    struct readiness readiness;
    struct budget budget;
    int64_t max_wait_s; /* for room in one lane of the budget */
    int64_t idle_s;     /* as the endpoint's */
    actstore_log_fn log;

    /* Private. Each kind of failure has its own limit, so that one cannot hide another. */
    struct log_limit store_logs[STATUS_COUNT];
    struct log_limit budget_log;
    struct table channels; /* of events/feed.c */
    struct table sieves;   /* of events/subscriber.c */
};

/* Finds out whose credentials the request bears, and answers the question now or later. */
void api_identify(const struct api *api, struct evhttp_request *request, struct question *question);

/* An endpoint's handler, whose `user` is a struct api. */
void api_handle(struct endpoint *endpoint, struct evhttp_request *request, void *user);
