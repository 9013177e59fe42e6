/* What each request costs, in request units. docs/reference/simulator.md says how far to trust
 * each. */
#ifndef SIM_CHARGES_H
#define SIM_CHARGES_H

#define SIM_BYTES_PER_KB 1024.0

#define SIM_RU_MISS 1.0 /* 304, 404, 409, 412 */
#define SIM_RU_THROTTLED 0.38
#define SIM_RU_DEFINITION 2.0
#define SIM_RU_READ 1.0
#define SIM_RU_READ_PER_EXTRA_KB 0.1
#define SIM_RU_WRITE 5.52
#define SIM_RU_WRITE_PER_INDEX_ENTRY 0.38
#define SIM_RU_WRITE_PER_EXTRA_KB 0.45
#define SIM_RU_QUERY_PAGE 2.8
#define SIM_RU_QUERY_PER_DOCUMENT 0.005
#define SIM_RU_QUERY_PER_KB 0.035
#define SIM_RU_COUNT_PER_MATCH 0.0004
#define SIM_RU_SORT_PER_ENTRY 0.005
#define SIM_RU_FEED_PAGE 1.0
#define SIM_RU_FEED_PER_KB 0.1

#endif
