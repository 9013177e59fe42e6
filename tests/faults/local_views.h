/* Handles with a local view: their settings, their disk, and how often they may read the feed. */
#pragma once

#include "faults/run.h"

#define SHARED_VIEW_FILE "shared.db"

/* Decides whether a handle that is about to open has a local view, and adds its settings. */
void local_views_before_open(struct client *client, struct buffer *settings);
void local_views_after_step(struct client *client);

/* Deletes a view's file, or writes noise into it or its log. */
void local_views_damage(struct run *run);

/* Until it is called with NULL, no SQLite file grows while this run's disk is full. */
void local_views_watch_disk(const struct run *run);
