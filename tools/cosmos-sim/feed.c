/* The change feed: a range's latest versions, in the order they were written. */
#include "charges.h"
#include "gateway.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Finds the LSN after which the page starts. */
static bool read_start(sim_call *call, uint64_t *lsn)
{
    const char *etag = sim_header(call, "If-None-Match");
    const char *since = sim_header(call, "If-Modified-Since");
    *lsn = 0;
    if (etag && strcmp(etag, "*") == 0) {
        *lsn = call->lsn;
    } else if (etag) {
        bool quoted = *etag == '"';
        const char *digits = etag + quoted;
        digits += sim_has_flaw(call, SIM_OPAQUE_ETAGS) && *digits == 'x';
        char *end;
        *lsn = strtoull(digits, &end, 10);
        if (!isdigit((unsigned char)*digits) || strcmp(end, quoted ? "\"" : "") != 0) {
            return sim_refuse(call, 400, 0, "If-None-Match is not an etag of the change feed");
        }
    } else if (since) {
        int64_t since_ms;
        if (!sim_parse_date(since, &since_ms)) {
            return sim_refuse(call, 400, 0, "If-Modified-Since is not an RFC 1123 date");
        }
        *lsn = sim_log_lsn_at(call->range, since_ms - 1);
    }
    return true;
}

static void add_etag(sim_call *call, uint64_t lsn)
{
    char etag[32];
    snprintf(etag, sizeof etag, "\"%s%" PRIu64 "\"",
             sim_has_flaw(call, SIM_OPAQUE_ETAGS) ? "x" : "", lsn);
    sim_add_header(call, "etag", etag);
}

/* A page never ends inside a transaction, as an etag could not say where. */
static void serve_page(sim_call *call, uint64_t lsn, size_t position, size_t limit)
{
    const sim_list *log = &call->range->log.rows;
    sim_buf *body = &call->sim->body;
    size_t count = 0;
    call->ru = SIM_RU_FEED_PAGE;
    sim_page_begin(call);
    for (; position < log->count; position++) {
        const sim_row *row = log->items[position];
        if (!sim_row_visible(call->container, row, call->lsn, call->now_ms) ||
            !sim_row_has_key(row, call->key) ||
            (sim_has_flaw(call, SIM_FEED_SKIPS) && row->rid % 2 == 0)) {
            continue;
        }
        if (row->lsn != lsn && (count >= limit || body->len >= SIM_MAX_PAGE_BYTES)) {
            break;
        }
        sim_buf_comma(body);
        sim_buf_add(body, row->text, row->document.len - 1);
        sim_buf_format(body, ",\"_lsn\":%" PRIu64 "}", row->lsn);
        call->ru += SIM_RU_FEED_PER_KB * row->size / SIM_BYTES_PER_KB;
        lsn = row->lsn;
        count++;
    }
    bool caught_up = position == log->count;
    add_etag(call, caught_up && call->lsn > lsn ? call->lsn : lsn);
    if (caught_up && count == 0) {
        sim_reply(call, 304, "");
    } else {
        sim_page_end(call, count);
    }
}

void sim_serve_feed(sim_call *call)
{
    if (!sim_read_scope(call) || !sim_maybe_split(call)) {
        return;
    }
    if (!call->range || !sim_header_is(call, "A-IM", "Incremental feed") ||
        sim_has_flaw(call, SIM_REFUSES_FEED)) {
        sim_refuse(call, 400, 0, "the change feed needs A-IM, and a range id or a partition key");
        return;
    }
    uint64_t lsn;
    if (!sim_admit(call, true) || !read_start(call, &lsn)) {
        return;
    }
    size_t position = sim_log_after(call->range, lsn);
    size_t limit;
    if (sim_page_limit(call, call->range->log.rows.count - position, &limit)) {
        serve_page(call, lsn, position, limit);
    }
}
