/* The long steps of a purge. Each adds to its tally, and in a dry run only does that. */
#pragma once

#include "persist/sinks/archive/storage.h"
#include "purge/purge.h"

/* Goes through a tier once, and removes all that it finds of the namespace. */
void purge_sweep(struct purge *purge, enum tier_id tier, struct call *call);

/* Rewrites the files of an open archive that hold lines of the namespace. */
void purge_scrub(struct purge *purge, struct storage *storage, struct call *call);

/* Logs the tally, unless that was done lately. */
void purge_report_progress(struct purge *purge);
