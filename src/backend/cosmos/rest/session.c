#include "backend/cosmos/rest/session.h"

#include "io/http_text.h"

#include <stdlib.h>

#define REGIONS_MAX 64
/* Room for every range and the ranges they came from. */
#define TOKENS_MAX ((size_t)2 * RANGES_MAX)

/* VERSION#LSN, then #REGION=LSN for each region. */
struct progress {
    int64_t version;
    int64_t lsn;
    size_t region_count;
    struct {
        int64_t id;
        int64_t lsn;
    } regions[REGIONS_MAX];
};

struct token {
    struct table_entry entry;
    char range_id[RANGE_ID_SIZE];
    struct progress progress;
};

static bool read_progress(struct span text, struct progress *out)
{
    out->region_count = 0;
    if (!json_integer(text_cut(&text, '#'), &out->version) ||
        !json_integer(text_cut(&text, '#'), &out->lsn)) {
        return false;
    }
    for (size_t i = 0; text.length > 0; i++) {
        struct span region = text_cut(&text, '#');
        if (i == REGIONS_MAX || !json_integer(text_cut(&region, '='), &out->regions[i].id) ||
            !json_integer(region, &out->regions[i].lsn)) {
            return false;
        }
        out->region_count++;
    }
    return true;
}

static void merge(struct progress *into, const struct progress *from)
{
    if (from->version > into->version) {
        *into = *from;
    }
    if (from->version != into->version) {
        return;
    }
    into->lsn = max_i64(into->lsn, from->lsn);
    for (size_t i = 0; i < from->region_count; i++) {
        size_t at = 0;
        while (at < into->region_count && into->regions[at].id != from->regions[i].id) {
            at++;
        }
        if (at < into->region_count) {
            into->regions[at].lsn = max_i64(into->regions[at].lsn, from->regions[i].lsn);
        } else if (at < REGIONS_MAX) {
            into->regions[into->region_count++] = from->regions[i];
        }
    }
}

static void append_token(struct buffer *out, const char *range_id, const struct progress *progress)
{
    buffer_append_text(out, range_id);
    buffer_append_text(out, ":");
    buffer_append_int(out, progress->version);
    buffer_append_text(out, "#");
    buffer_append_int(out, progress->lsn);
    for (size_t i = 0; i < progress->region_count; i++) {
        buffer_append_text(out, "#");
        buffer_append_int(out, progress->regions[i].id);
        buffer_append_text(out, "=");
        buffer_append_int(out, progress->regions[i].lsn);
    }
}

static struct token *find(struct session *session, const char *range_id)
{
    struct table_entry *entry = table_find(&session->tokens, range_id);
    return entry ? CONTAINER_OF(entry, struct token, entry) : NULL;
}

static void release(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct token, entry));
}

static actstore_error *add(struct session *session, const struct token *model)
{
    if (session->tokens.count == TOKENS_MAX) {
        struct table_entry *oldest = session->tokens.oldest;
        table_remove(&session->tokens, oldest);
        release(oldest);
    }
    struct token *token = malloc(sizeof *token);
    if (!token) {
        return error_no_memory();
    }
    *token = *model;
    if (!table_add(&session->tokens, &token->entry, token->range_id)) {
        free(token);
        return error_no_memory();
    }
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the table holds it */
}

actstore_error *session_merge(struct session *session, struct span tokens)
{
    actstore_error *error = NULL;
    while (tokens.length > 0 && !error) {
        struct span text = text_trim(text_cut(&tokens, ','));
        struct token seen = {0};
        if (!range_id_copy(text_cut(&text, ':'), seen.range_id) ||
            !read_progress(text, &seen.progress)) {
            return reply_damaged("a session token");
        }
        struct token *known = find(session, seen.range_id);
        if (known) {
            merge(&known->progress, &seen.progress);
        } else {
            error = add(session, &seen);
        }
    }
    return error;
}

bool session_append_header(struct session *session, const char *id, struct span parents,
                           struct buffer *out)
{
    const struct token *own = find(session, id);
    const struct progress *best = own ? &own->progress : NULL;
    struct progress merged;
    char parent_id[RANGE_ID_SIZE];
    while (range_id_copy(text_cut(&parents, ','), parent_id)) {
        const struct token *parent = find(session, parent_id);
        if (parent) {
            if (best != &merged) {
                merged = best ? *best : parent->progress;
                best = &merged;
            }
            merge(&merged, &parent->progress);
        }
    }
    if (best) {
        buffer_append_text(out, "x-ms-session-token: ");
        append_token(out, id, best);
        buffer_append_text(out, "\r\n");
    }
    return best != NULL;
}

bool session_falls_short(struct span token, struct span header)
{
    struct span asked = text_cut(&header, '\r');
    text_cut(&asked, ' ');
    struct progress reached;
    struct progress wanted;
    return span_equal(text_cut(&token, ':'), text_cut(&asked, ':')) &&
           read_progress(token, &reached) && read_progress(asked, &wanted) &&
           (reached.version != wanted.version ? reached.version < wanted.version
                                              : reached.lsn < wanted.lsn);
}

void session_export(const struct session *session, struct buffer *out)
{
    for (struct table_entry *entry = session->tokens.oldest; entry; entry = entry->newer) {
        const struct token *token = CONTAINER_OF(entry, struct token, entry);
        append_token(out, token->range_id, &token->progress);
        buffer_append_text(out, entry->newer ? "," : "");
    }
}

void session_clear(struct session *session)
{
    table_free(&session->tokens, release);
}
