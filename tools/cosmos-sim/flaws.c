/* The flaws that change a finished response. The others are where the behaviour that they break is.
 */
#include "gateway.h"

#include <ctype.h>
#include <string.h>

enum {
    KEPT_DIGITS = 15
};

const char *const sim_flaw_names[SIM_FLAW_COUNT] = {
    [SIM_NO_FLAW] = "none",
    [SIM_NO_DATE] = "no_date",
    [SIM_NO_SESSION] = "no_session",
    [SIM_OTHER_HASH] = "other_hash",
    [SIM_REFUSES_SORT] = "refuses_sort",
    [SIM_REFUSES_COMPOSITE] = "refuses_composite",
    [SIM_SORTS_ASCENDING] = "sorts_ascending",
    [SIM_IGNORES_PAGE_SIZE] = "ignores_page_size",
    [SIM_SKIPS_TIES] = "skips_ties",
    [SIM_COUNTS_SHORT] = "counts_short",
    [SIM_REFUSES_FEED] = "refuses_feed",
    [SIM_OPAQUE_ETAGS] = "opaque_etags",
    [SIM_FEED_SKIPS] = "feed_skips",
    [SIM_BACKDATES] = "backdates",
    [SIM_MANGLES_IDS] = "mangles_ids",
    [SIM_SHORT_KEYS] = "short_keys",
    [SIM_CREATES_TWICE] = "creates_twice",
    [SIM_IGNORES_IF_MATCH] = "ignores_if_match",
    [SIM_CUTS_FRACTIONS] = "cuts_fractions",
    [SIM_IGNORES_TTL] = "ignores_ttl",
    [SIM_KEEPS_DATABASES] = "keeps_databases",
};

static void drop_header(sim_buf *headers, const char *start)
{
    for (size_t at = 0; at < headers->len; at += strlen(headers->data + at) + 1) {
        if (strncmp(headers->data + at, start, strlen(start)) == 0) {
            size_t size = strlen(headers->data + at) + 1;
            headers->len -= size;
            memmove(headers->data + at, headers->data + at + size, headers->len - at);
            return;
        }
    }
}

static void cut_fractions(sim_buf *body)
{
    size_t kept = 0;
    size_t digits = 0; /* since a point, and the point itself */
    for (size_t i = 0; i < body->len; i++) {
        char c = body->data[i];
        digits = c == '.' ? 1 : digits > 0 && isdigit((unsigned char)c) ? digits + 1 : 0;
        if (digits <= KEPT_DIGITS + 1) {
            body->data[kept++] = c;
        }
    }
    body->data[kept] = '\0';
    body->len = kept;
}

void sim_spoil_response(sim *s)
{
    if (s->account.flaw == SIM_NO_DATE) {
        drop_header(&s->header_text, "Date:");
    } else if (s->account.flaw == SIM_NO_SESSION) {
        drop_header(&s->header_text, "x-ms-session-token:");
    } else if (s->account.flaw == SIM_CUTS_FRACTIONS) {
        cut_fractions(&s->body);
    }
}
