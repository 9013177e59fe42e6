/* Runs one blocking function on a thread of its own.
 *
 * A broker or a disk may never answer, and a thread cannot be interrupted. So when the call's job
 * ends first, the call fails at once and the thread is left behind, to clean up whenever the
 * function returns. The function must therefore touch nothing but `state`, which it then owns. */
#pragma once

#include "io/call.h"

struct offload {
    struct call call;
    actstore_error *(*run)(void *state);
    void *(*discard)(void *state); /* frees it, on a thread that was left behind; may block */
    void *state;                   /* in; and out, where NULL means that it was left behind */

    struct errand *errand; /* private */
};

/* Unless `threaded`, the function runs inside this call. */
void offload_start(struct offload *offload, bool threaded);
/* Runs `discard` on a thread that nobody waits for, or here if no thread can be had. */
void offload_discard(void *(*discard)(void *state), void *state);
