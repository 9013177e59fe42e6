/* The controls and meters as JSON, for harnesses in other languages. */
#ifndef SIM_ADMIN_H
#define SIM_ADMIN_H

#include "sim.h"
#include "util.h"

/* Answers a request under /_sim/ into `out`, and returns the status. Needs the server's lock. */
int sim_admin_handle(sim_server *server, sim *s, const sim_request *request, sim_buf *out);

#endif
