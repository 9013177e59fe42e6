/* The reads that fill the client's two caches, account.h and container.h.
 *
 * Each runs in a job of its own, since it serves everybody who waits and must outlive whoever asked
 * first. A read of a container starts over if the cache marks it as superseded. The ranges come in
 * pages, and just after a split the listing may have a gap or still name the range that is gone, so
 * it is repeated a few times before it is believed. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* These fill struct metadata_loader. */
void metadata_read_account(struct container *payer);
bool metadata_read_container(struct container *container, enum metadata_kind kind);
bool metadata_probe(struct container *container);
