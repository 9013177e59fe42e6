/* The primary's change feed as a source. */
#pragma once

#include "persist/persister.h"

actstore_error *feed_open(struct persister *persister, struct source **out);
