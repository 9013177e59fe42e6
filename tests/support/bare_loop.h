/* A loop and a job with no store around them, for testing the primitives of src/io. */
#pragma once

#include "io/call.h"

struct bare_loop {
    struct settings settings;
    struct runtime runtime;
    struct job job;
    int finished; /* how often `done` has run */
    actstore_error *error;
};

/* `open` is loop_new or loop_new_virtual. The job has a minute. */
void bare_loop_open(struct bare_loop *bare, actstore_error *(*open)(struct loop **out));
/* The call that bare_loop_await waits for. */
struct call bare_loop_call(struct bare_loop *bare);
/* Turns the loop until that call is done, and returns its error. */
actstore_error *bare_loop_await(struct bare_loop *bare);
void bare_loop_close(struct bare_loop *bare);
