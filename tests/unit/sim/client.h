/* A bare client for the simulator's own tests. In its JSON, a backquote stands for a double quote.
 */
#ifndef SIM_TEST_CLIENT_H
#define SIM_TEST_CLIENT_H

#include "cosmos-sim/gateway.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define DOCS "/dbs/d/colls/c/docs"
#define KEY(value) "x-ms-documentdb-partitionkey: [`" value "`]"
#define RANGE(id) "x-ms-documentdb-partitionkeyrangeid: " id
#define CROSS "x-ms-documentdb-query-enablecrosspartition: True"
#define FEED "A-IM: Incremental feed"
#define UPSERT "x-ms-documentdb-is-upsert: True"

/* Each test gets a new simulator with database d and container c. That has one range, the key /ns,
 * a TTL of 100 s, indexes on ns, start and name, and the composite (ns, start descending). */
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
int set_up(void **state);
int tear_down(void **state);

extern sim *account;
extern int64_t now_ms;
extern const sim_response *reply;

/* Signs and sends, with header lines that take precedence. Returns the status and substatus as one
 * number: 404 or 4041002. */
#define SEND(method, path, body, ...)                                                              \
    send_request(method, path, body, (const char *[]){__VA_ARGS__, NULL})
int send_request(const char *method, const char *path, const char *body, const char **headers);

/* One page of a query. */
#define QUERY(sql, ...) query_page(sql, "[]", (const char *[]){__VA_ARGS__, NULL})
int query_page(const char *sql, const char *parameters, const char **headers);

/* Upserts {id, ns, start} and the given extra members, such as ",`ttl`:5". */
int put(const char *ns, const char *id, int start, const char *extra);

/* The rest borrow a static buffer each. */
const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A member of the last reply's body, in backquotes; "" if it has none. */
const char *member(const char *name);
/* The last reply's header under another name, as a line to send; NULL if it has none. */
const char *echo(const char *header, const char *as);

#endif
