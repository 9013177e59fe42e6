/* Reading a container's definition or its ranges, and those who wait for them. For container.c. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* Starts the read unless one is under way. False without memory. */
bool metadata_start(struct container *container, enum metadata_kind kind);
/* Makes a read that is under way start over, since its reply may be out of date. */
void metadata_supersede(struct container *container, enum metadata_kind kind);
/* Whether a wait with these needs still lacks this. */
bool metadata_lacks(const struct container *container, enum metadata_kind kind, unsigned needs);
