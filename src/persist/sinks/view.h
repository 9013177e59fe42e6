/* The view as a sink. A backfill fills it whatever the persister's sink is. */
#pragma once

#include "persist/sink.h"

extern const struct sink_type view_sink;
