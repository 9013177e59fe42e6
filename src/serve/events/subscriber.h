/* One client of /activations/events: its filter, its connection, and whether it may stay. */
#pragma once

#include "serve/api.h"
#include "serve/parameters.h"
#include "serve/reply.h"

/* Copies its inputs, and leads to the reply. */
void subscribe(struct api *api, const struct reply *reply, const char *ns,
               const struct parameters *parameters);
