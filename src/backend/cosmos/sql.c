#include "backend/cosmos/sql.h"

#include "backend/cosmos/documents.h"

#include <stdio.h>

/* A member of an object in a statement, which itself stands in a JSON string. */
#define MEMBER(name, value) "\\\"" name "\\\": " value
#define COLUMN(name) MEMBER(name, "c." name)
/* clang-format off */
#define KEY_COLUMNS COLUMN("activationId") ", " COLUMN("start")
#define SUMMARY_COLUMNS                                                                            \
    KEY_COLUMNS ", " COLUMN("namespace") ", " COLUMN("name") ", " COLUMN("version") ", "           \
    COLUMN("publish") ", " COLUMN("annotations") ", " COLUMN("cause") ", "                         \
    MEMBER("end", "c['end']") ", " COLUMN("duration") ", " COLUMN("_packed") ", "                  \
    MEMBER("response", "{" MEMBER("statusCode", "c.response.statusCode") "}")
/* clang-format on */
#define PRIMARY_COLUMNS COLUMN("entityType") ", " COLUMN("_ts")
#define VIEW_COLUMNS COLUMN("_w")
#define SORT_ITEM(path) "{" MEMBER("item", path) "}"
#define NOT_DELETED "(NOT IS_DEFINED(c._deleted) OR c._deleted = false)"

/* The statement goes straight to `out`, while its parameters gather beside it. */
struct sql {
    struct buffer *out;
    struct buffer parameters;
};

static struct sql begin(struct buffer *out)
{
    buffer_append_text(out, "{\"query\":\"SELECT ");
    return (struct sql){.out = out};
}

static void say(struct sql *sql, const char *text)
{
    buffer_append_text(sql->out, text);
}

/* Says `clause`, and returns the buffer to which the value of its parameter must be appended. */
static struct buffer *with(struct sql *sql, const char *clause, const char *name)
{
    say(sql, clause);
    buffer_append_text(&sql->parameters,
                       sql->parameters.length ? "},{\"name\":\"" : "{\"name\":\"");
    buffer_append_text(&sql->parameters, name);
    buffer_append_text(&sql->parameters, "\",\"value\":");
    return &sql->parameters;
}

/* At least one parameter has been bound. */
static void end(struct sql *sql)
{
    say(sql, "\",\"parameters\":[");
    buffer_append_span(sql->out, buffer_span(&sql->parameters));
    say(sql, "}]}");
    sql->out->failed |= sql->parameters.failed;
    buffer_free(&sql->parameters);
}

/* Says what stands for one document. `own_columns` are those that only this container has. */
static void say_document(struct sql *sql, enum detail detail, const char *own_columns)
{
    if (detail == DETAIL_FULL) {
        say(sql, "c");
        return;
    }
    say(sql, detail == DETAIL_KEYS ? "{" KEY_COLUMNS ", " : "{" SUMMARY_COLUMNS ", ");
    say(sql, own_columns);
    say(sql, "}");
}

static void select_from(struct sql *sql, enum detail detail, bool counting, const char *own_columns)
{
    if (counting) {
        say(sql, "VALUE COUNT(1)");
    } else if (detail == DETAIL_FULL) {
        say(sql, "*");
    } else {
        say(sql, "VALUE ");
        say_document(sql, detail, own_columns);
    }
    say(sql, " FROM c WHERE ");
}

/* Microsoft's SDKs send a range an ORDER BY only as the gateway's query plan rewrites it, so this
 * is the one form that the service is known to serve. Each row wraps its document in "payload". */
static void select_sorted_from(struct sql *sql, enum detail detail, bool has_composite)
{
    say(sql, has_composite ? "c._rid, [" SORT_ITEM("c.namespace") ", " : "c._rid, [");
    say(sql, SORT_ITEM("c.start") "] AS orderByItems, ");
    say_document(sql, detail, PRIMARY_COLUMNS);
    say(sql, " AS payload FROM c WHERE ");
}

/* The codes are one unbroken run. A copy has "_f" only if it failed. */
static void filter_status(struct sql *sql, unsigned codes, enum tier_id tier)
{
    if (tier == TIER_VIEW && codes == 1) {
        say(sql, " AND NOT IS_DEFINED(c._f)");
        return;
    }
    const char *column = tier == TIER_VIEW ? "c._f" : "c.response.statusCode";
    buffer_printf(sql->out, " AND %s", column);
    buffer_append_int(with(sql, " >= @lowest", "@lowest"), __builtin_ctz(codes));
    buffer_printf(sql->out, " AND %s", column);
    buffer_append_int(with(sql, " <= @highest", "@highest"), 31 - __builtin_clz(codes));
}

/* Both containers index the path. All that begins with "package/" sorts before "package0". */
static void filter_package(struct sql *sql, const char *term, const char *partition)
{
    const char *column = partition ? "c._n" : "c._c.nspath";
    struct buffer bound = {0};
    if (partition) {
        buffer_printf(&bound, "%s/%s", partition, strchr(term, '/'));
    } else {
        buffer_append_text(&bound, term);
    }
    if (!bound.failed) {
        buffer_printf(sql->out, " AND %s", column);
        buffer_append_quoted(with(sql, " > @package", "@package"), buffer_span(&bound));
        bound.data[bound.length - 1] = '/' + 1;
        buffer_printf(sql->out, " AND %s", column);
        buffer_append_quoted(with(sql, " < @beyond", "@beyond"), buffer_span(&bound));
    }
    sql->out->failed |= bound.failed;
    buffer_free(&bound);
}

/* A filter in SQL. This is the one place in the Cosmos DB backend that a new term changes. Without
 * a `default`, the compiler refuses a term that has no case. `partition` is NULL for the primary.
 */
static void filter_terms(struct sql *sql, const struct filter *filter, const char *partition)
{
    enum tier_id tier = partition ? TIER_VIEW : TIER_PRIMARY;
    for (enum term term = 0; term < TERM_COUNT; term++) {
        const char *value = filter_term(filter, term);
        if (!value) {
            continue;
        }
        switch (term) {
        case TERM_NAME:
            /* In the view, the name is part of the sort key. */
            if (tier == TIER_PRIMARY) {
                buffer_append_quoted(with(sql, " AND c._c.nspath = @nspath", "@nspath"),
                                     span_of(value));
            }
            break;
        case TERM_STATUS:
            filter_status(sql, filter_status_codes(filter), tier);
            break;
        case TERM_PACKAGE:
            filter_package(sql, value, partition);
            break;
        /* An index would make every write dearer. Without one, the service would charge for every
         * document that it passed over, and could not say how far it had come. */
        case TERM_CAUSE:
        case TERM_GREP:
        case TERM_COUNT:
            break;
        }
    }
}

/* Rounded down, since "_ts" is: a row too many is better than one lost. */
static void filter_arrival(struct sql *sql, const struct query *query)
{
    if (query->arrived_from_ms > 0) {
        buffer_append_int(with(sql, " AND c._ts >= @arrived", "@arrived"),
                          query->arrived_from_ms / SECOND_MS);
    }
}

static void filter_primary_range(struct sql *sql, const struct query *query)
{
    const struct sort_key *after = query->after;
    int64_t upto_ms = after ? min_i64(query->upto_ms, after->start_ms) : query->upto_ms;
    buffer_append_int(with(sql, "c.start >= @since", "@since"), query->since_ms);
    if (upto_ms < FOREVER_MS) {
        buffer_append_int(with(sql, " AND c.start <= @upto", "@upto"), upto_ms);
    }
    if (after) {
        char id[NAME_SIZE + ACTIVATION_ID_SIZE];
        snprintf(id, sizeof id, "%s|%s", query->ns, after->id);
        buffer_append_int(with(sql, " AND (c.start < @start", "@start"), after->start_ms);
        buffer_append_quoted(with(sql, " OR c.id < @id)", "@id"), span_of(id));
    }
}

static void filter_primary(struct sql *sql, const struct query *query)
{
    if (query->ns) {
        buffer_append_quoted(with(sql, "c.namespace = @ns", "@ns"), span_of(query->ns));
        say(sql, " AND ");
    }
    filter_primary_range(sql, query);
    say(sql, " AND " NOT_DELETED);
    filter_terms(sql, query->filter, NULL);
    if (query->written_before_ms > 0) {
        buffer_append_int(with(sql, " AND c._ts < @written", "@written"),
                          (query->written_before_ms + SECOND_MS - 1) / SECOND_MS);
    }
    filter_arrival(sql, query);
    if (query->by_others) {
        say(sql, " AND NOT IS_DEFINED(c._by)");
    }
}

void sql_primary(struct buffer *out, const struct query *query, bool counting, bool has_composite,
                 size_t top)
{
    bool sorted = !counting && query->limit > 0;
    struct sql sql = begin(out);
    if (sorted) {
        buffer_printf(out, "TOP %zu ", min_size(top, INT32_MAX));
        select_sorted_from(&sql, query->detail, has_composite);
    } else {
        select_from(&sql, query->detail, counting, PRIMARY_COLUMNS);
    }
    filter_primary(&sql, query);
    if (sorted) {
        say(&sql,
            has_composite ? " ORDER BY c.namespace ASC, c.start DESC" : " ORDER BY c.start DESC");
    }
    end(&sql);
}

static void filter_view_range(struct sql *sql, const struct query *query, const char *partition,
                              const char *column)
{
    const struct sort_key *after = query->after;
    const char *nspath = filter_term(query->filter, TERM_NAME);
    struct sort_key below = {.start_ms = min_i64(query->upto_ms, FOREVER_MS) + 1};
    if (after && after->start_ms < below.start_ms) {
        below = *after;
    }
    buffer_printf(sql->out, " AND %s", column);
    document_append_sort_key(with(sql, " >= @from", "@from"), partition, nspath, query->since_ms,
                             "");
    buffer_printf(sql->out, " AND %s", column);
    document_append_sort_key(with(sql, " < @below", "@below"), partition, nspath, below.start_ms,
                             below.id);
}

void sql_view(struct buffer *out, const struct query *query, bool counting, const char *partition)
{
    const char *column = filter_term(query->filter, TERM_NAME) ? "c._n" : "c._k";
    bool ordered = !counting && query->limit > 0;
    struct sql sql = begin(out);
    if (ordered) {
        buffer_printf(out, "TOP %zu ", min_size(query->limit, INT32_MAX));
    }
    select_from(&sql, query->detail, counting, VIEW_COLUMNS);
    buffer_append_quoted(with(&sql, "c._pk = @pk", "@pk"), span_of(partition));
    filter_view_range(&sql, query, partition, column);
    filter_terms(&sql, query->filter, partition);
    if (query->written_before_ms > 0) {
        buffer_append_int(with(&sql, " AND (NOT IS_DEFINED(c._s) OR c._s < @w)", "@w"),
                          query->written_before_ms);
    }
    if (query->written_after_ms > 0) {
        buffer_append_int(with(&sql, " AND (NOT IS_DEFINED(c._s) OR c._s > @x)", "@x"),
                          query->written_after_ms);
    }
    filter_arrival(&sql, query);
    if (ordered) {
        buffer_printf(out, " ORDER BY %s DESC", column);
    }
    end(&sql);
}

void sql_walk(struct buffer *out, const struct tier_walk *walk)
{
    struct sql sql = begin(out);
    say(&sql, "* FROM c WHERE ");
    if (walk->kind == WALK_TOMBSTONES) {
        buffer_append_int(with(&sql, "c._deleted = true AND c._ts >= @arrived", "@arrived"),
                          walk->query->arrived_from_ms / SECOND_MS);
    } else {
        filter_primary(&sql, walk->query);
    }
    end(&sql);
}

/* A tombstone has nothing but its key. '}' follows '|', which no namespace holds. */
void sql_entries(struct buffer *out, const char *ns, enum tier_id tier)
{
    const char *key = tier == TIER_VIEW ? "c._pk" : "c.id";
    char bound[PARTITION_SIZE];
    struct sql sql = begin(out);
    say(&sql,
        "c.id, c._pk, c.namespace, c.activationId, c._deleted, c._packed, c._note FROM c WHERE ");
    say(&sql, tier == TIER_VIEW ? "c._pk" : "c.namespace");
    buffer_append_quoted(with(&sql, " = @ns", "@ns"), span_of(ns));
    buffer_printf(out, " OR (%s", key);
    snprintf(bound, sizeof bound, "%s|", ns);
    buffer_append_quoted(with(&sql, " >= @from", "@from"), span_of(bound));
    buffer_printf(out, " AND %s", key);
    snprintf(bound, sizeof bound, "%s}", ns);
    buffer_append_quoted(with(&sql, " < @below)", "@below"), span_of(bound));
    end(&sql);
}
