/* The store that the contract suite runs on. */
#pragma once

#include "support/world.h"

struct subject {
    const char *name;
    actstore_store *store;
    bool view_answers; /* readers trust its view */
    /* Lets time pass. NULL where it cannot be hurried. */
    void (*advance)(struct subject *subject, int64_t by_ms);
    int64_t (*now_ms)(struct subject *subject);
    /* Another handle of the same kind. */
    actstore_store *(*open)(struct subject *subject, const char *settings);
    void (*close)(struct subject *subject, actstore_store *store);

    struct world *world;
    const char *connection;
    char base_settings[128];
    int64_t clock_ms;
};

/* Runs every test of the contract, each in a namespace of its own. Returns how many failed. */
int run_contract(struct subject *given);

/* Prints what typical operations cost on `store`, beside what the simulator charges. */
void print_charges(actstore_store *store);
