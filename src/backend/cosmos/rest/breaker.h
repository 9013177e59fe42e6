/* A circuit breaker for one container.
 *
 * While a container is down, every request that tries again by itself adds to the load on a service
 * that is already in trouble, and its caller learns nothing for 30 s. So once requests have failed
 * for a second with no answer in between, the breaker *opens*. Requests then wait here, or fail at
 * once if their job is in a hurry, and a single probe keeps asking. The first answer closes the
 * breaker and lets everybody go on.
 *
 * Any answer counts, so one dead range among healthy ones does not open it. A 429 is an answer too:
 * the service then says itself when to come back. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* A request that was sent at `sent_tick` got no reply, or one that says the service is down. */
void breaker_saw_failure(struct container *container, int64_t sent_tick,
                         const actstore_error *cause);
/* A request for a document got any other reply. */
void breaker_saw_answer(struct container *container, bool throttled);
/* For the probe, which may also end because the handle is closing. */
void breaker_probe_ended(struct container *container);

/* NULL, unless the breaker is open and `job` would rather fail than wait for it. */
actstore_error *breaker_refuse(const struct container *container, const struct job *job);
/* Only while it is open. Finishes `wait->call` once it has closed. */
void breaker_await(struct container *container, struct container_wait *wait);
