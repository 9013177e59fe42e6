/* One step through a whole container, by query or by change feed.
 *
 * A walk may take days and be resumed by another process, while ranges split and merge under it. So
 * its position is a list of segments of the key space (rest/position.h), each with the continuation
 * or etag that it has reached. A step fits the segments to the ranges as they are now, asks those
 * that are not done for one page each, and stores the new position. A segment moves only together
 * with the rows of its page. So if one range splits, or is too slow to answer, the pages of the
 * others are kept, and only that range is asked again.
 *
 * A segment's progress is, for changes, the time up to which it has been read: the date of its last
 * document or, after a 304, the service's time when we asked. For records it is FOREVER_MS once the
 * segment is done. The walk as a whole has come as far as its slowest segment.
 *
 * Somebody waits for the feed, so a step asks all of its ranges at once. To bound its memory, they
 * share a number of rows: 200 ranges get 64 each, and one that is left alone with a backlog gets
 * 1,000. The service cannot be asked for a number of bytes. So a step that meets large documents
 * drops the pages that do not fit, and leaves a lower number in the position for the next.
 *
 * The feed holds only the latest form of each document, and none that has expired. Such writes
 * cannot be returned, but the etags show at most how many there were; see passed_between. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/documents.h"
#include "backend/cosmos/rest/fanout.h"
#include "backend/cosmos/rest/position.h"
#include "backend/cosmos/sql.h"
#include "io/coroutine.h"

/* For queries. One namespace usually has few matches in each range, so more are asked at once. */
#define RANGES_PER_STEP 8
#define RANGES_PER_NAMESPACE_STEP 32
#define ROWS_PER_RANGE 100
/* Entries are small, and removing them goes fastest if they come from every range. */
#define RANGES_PER_ENTRIES_STEP 256
#define ENTRIES_PER_RANGE 250
/* For the change feed. */
#define CHANGES_PER_STEP 12800
#define MOST_CHANGES_PER_RANGE 1000
#define USUAL_STEP_BYTES (INT64_C(16) << 20)
#define MOST_STEP_BYTES (2 * USUAL_STEP_BYTES)
/* The etag that asks the change feed where it ends now. */
#define FROM_NOW "*"

struct step {
    struct coroutine co;
    struct tier_walk *walk;
    struct container *container;
    struct container_wait wait;
    struct fanout fanout;
    struct position position;
    int64_t asked_ms;
    int64_t documents; /* in the page that is being read */
    int64_t pages;     /* this and the rest count all that the step has kept */
    int64_t all_documents;
    int64_t bytes;
    int64_t passed_over;
    bool met_purge;
};

static bool reads_changes(const struct tier_walk *walk)
{
    return walk->kind == WALK_CHANGES || walk->kind == WALK_CHANGES_FROM_NOW;
}

static const char *label_of(const struct tier_walk *walk)
{
    return reads_changes(walk) ? "changes" : "records";
}

static int64_t goal_of(const struct tier_walk *walk)
{
    return reads_changes(walk) ? walk->target_ms : FOREVER_MS;
}

static int64_t changes_per_step(const struct position *position)
{
    return position->rows ? min_i64(position->rows, CHANGES_PER_STEP) : CHANGES_PER_STEP;
}

static void size_next_step(struct step *step)
{
    int64_t rows = changes_per_step(&step->position);
    if (step->bytes > USUAL_STEP_BYTES) {
        rows = max_i64(step->all_documents * USUAL_STEP_BYTES / step->bytes, 1);
    } else if (step->bytes < USUAL_STEP_BYTES / 2) {
        rows *= 2;
    }
    step->position.rows = rows < CHANGES_PER_STEP ? rows : 0;
}

static actstore_error *save_position(struct step *step)
{
    struct tier_walk *walk = step->walk;
    struct buffer text = {0};
    if (reads_changes(walk)) {
        size_next_step(step);
    }
    position_write(&step->position, label_of(walk), &text);
    if (text.failed) {
        buffer_free(&text);
        return error_no_memory();
    }
    buffer_free(walk->position);
    *walk->position = text;
    int64_t lowest = FOREVER_MS;
    for (size_t i = 0; i < step->position.count; i++) {
        lowest = min_i64(lowest, step->position.items[i].progress);
    }
    walk->finished = lowest >= goal_of(walk);
    walk->as_of_ms = reads_changes(walk) ? lowest : 0;
    walk->passed_over = step->passed_over;
    walk->met_purge = step->met_purge;
    return NULL;
}

/* Leaves the row empty unless the id is a record's: "namespace|activationId". */
static actstore_error *read_tombstone(struct span quoted_id, struct row *row)
{
    struct buffer id = {0};
    json_unquote(quoted_id, &id);
    struct span activation = buffer_span(&id);
    struct span ns = text_cut(&activation, '|');
    if (id.failed || ns.length == 0 || activation.length != ACTIVATION_ID_SIZE - 1 ||
        !text_copy(activation, row->key.id, ACTIVATION_ID_SIZE)) {
        actstore_error *error = id.failed ? error_no_memory() : NULL;
        buffer_free(&id);
        return error;
    }
    id.data[ns.length] = '\0';
    row->deleted_ns = id.data;
    return NULL;
}

/* Whether `text` is the namespace, or begins with it and a bar. */
static bool is_under(const struct buffer *text, const char *ns)
{
    return span_starts_with(buffer_span(text), ns) &&
           (text->length == strlen(ns) || text->data[strlen(ns)] == '|');
}

/* Entries get removed, so it is not left to the service's order of strings to say whose they are.
 */
static actstore_error *add_entry(struct step *step, struct span document)
{
    struct buffer id = {0};
    struct buffer owner = {0};
    bool view = is_view(step->container);
    const char *ns = step->walk->query->ns;
    json_unquote(json_member(document, "id"), &id);
    json_unquote(json_member(document, view ? "_pk" : "namespace"), &owner);
    bool is_record = json_member(document, "activationId").data &&
                     !json_begins(json_member(document, "_deleted"), 't');
    struct span note = json_member(document, "_note");
    struct span detail = note.data ? note : json_member(document, "_packed");
    struct buffer *entries = &step->walk->entries;
    entries->failed |= id.failed || owner.failed;
    if (is_under(&owner, ns) || (!view && is_under(&id, ns))) {
        entries_append(
            entries, is_record, span_of(buffer_text(&owner)), span_of(buffer_text(&id)),
            (struct span){detail.data, detail.data ? strnlen(detail.data, detail.length) : 0});
    }
    buffer_free(&id);
    buffer_free(&owner);
    return entries->failed ? error_no_memory() : NULL;
}

/* A whole document that is no sound record is somebody else's, and must not stop the walk. */
static actstore_error *add_document(struct step *step, struct span document)
{
    struct json_cursor cursor = json_cursor_of(document);
    struct document_fields fields;
    struct row row;
    actstore_error *error = document_read(&cursor, &row, &fields);
    if (error_is(error, ACTSTORE_CORRUPT)) {
        struct span id = json_member(document, "id");
        runtime_log(step->container->client->runtime, ACTSTORE_LOG_WARNING,
                    "passing over document %.*s: %s", (int)id.length, id.data ? id.data : "",
                    error->message);
        actstore_error_free(error);
        return NULL;
    }
    step->met_purge |= !error && json_spells(json_inside(fields.id), PURGE_MARKER_ID);
    if (!error && fields.deleted && step->walk->kind != WALK_RECORDS) {
        error = read_tombstone(fields.id, &row);
    }
    if (is_view(step->container) &&
        partition_generation(json_inside(json_member(document, "_pk"))) != step->walk->generation) {
        row_free(&row);
    }
    return row.record || row.deleted_ns ? rows_add(&step->walk->rows, row) : error;
}

/* `last` is left alone if the page is empty. */
static actstore_error *add_page(struct step *step, const struct reply *page, struct span *last)
{
    struct json_cursor cursor;
    bool entered = reply_enter(page, "Documents", &cursor);
    while (entered && json_next_element(&cursor)) {
        *last = json_take(&cursor);
        step->documents++;
        actstore_error *error = !last->data                        ? reply_damaged("a document")
                                : step->walk->kind == WALK_ENTRIES ? add_entry(step, *last)
                                                                   : add_document(step, *last);
        if (error) {
            return error;
        }
    }
    return entered && reply_leave(&cursor) ? NULL : reply_damaged("a page of documents");
}

/* An etag is its range's count of writes, in quotes. Where two cannot be compared, as after a
 * merge, some write may have been passed. */
static int64_t passed_between(struct span before, struct span after, int64_t documents)
{
    int64_t from = 0;
    int64_t to = 0;
    if (span_is(before, FROM_NOW) || span_equal(before, after)) {
        return 0;
    }
    bool comparable = (before.length == 0 || json_integer(text_unwrap(before), &from)) &&
                      json_integer(text_unwrap(after), &to) && from >= 0 && to >= from &&
                      to < FOREVER_MS;
    return comparable ? max_i64(to - from - documents, 0) : 1;
}

static actstore_error *on_page(struct fanout *fanout, size_t index, const struct reply *reply)
{
    struct step *step = CONTAINER_OF(fanout, struct step, fanout);
    struct segment *segment = &step->position.items[index];
    struct span token = reads_changes(step->walk) ? reply->etag : reply->continuation;
    struct span last = {0};
    if (reads_changes(step->walk) && reply->status != 304 && step->bytes >= MOST_STEP_BYTES) {
        return NULL;
    }
    step->documents = 0;
    actstore_error *error = reply->status == 304 ? NULL : add_page(step, reply, &last);
    if (error) {
        return error;
    }
    step->pages++;
    step->all_documents += step->documents;
    step->bytes += (int64_t)reply->body.length;
    if (!reads_changes(step->walk)) {
        segment->progress = token.length > 0 ? 0 : FOREVER_MS;
    } else if (token.length == 0 || span_is(token, FROM_NOW)) {
        return reply_damaged("the change feed's etag");
    } else {
        int64_t reached_ms = reply->status == 304 ? step->asked_ms
                                                  : document_time_ms(json_member(last, "_ts")) -
                                                        step->position.slack_ms;
        segment->progress = max_i64(segment->progress, reached_ms);
        step->passed_over += passed_between(buffer_span(&segment->token), token, step->documents);
    }
    buffer_clear(&segment->token);
    buffer_append_span(&segment->token, token);
    return segment->token.failed ? error_no_memory() : NULL;
}

static void ask(struct step *step, size_t index, int64_t rows)
{
    const struct segment *segment = &step->position.items[index];
    bool changes = reads_changes(step->walk);
    struct request *request =
        fanout_add(&step->fanout, step->container, changes ? READ_CHANGES : QUERY_DOCUMENTS, index);
    if (!request) {
        return;
    }
    memcpy(request->range_id, segment->range_id, RANGE_ID_SIZE);
    /* Or the whole feed would get one turn for each turn of each namespace's copies. */
    request->urgent = changes;
    request_page(request, rows, changes ? span_of("") : buffer_span(&segment->token));
    if (step->walk->kind == WALK_ENTRIES) {
        sql_entries(&request->body, step->walk->query->ns, step->container->plan.tier);
    } else if (!changes) {
        sql_walk(&request->body, step->walk);
    } else if (segment->token.length > 0) {
        append_header(&request->headers, "if-none-match", buffer_span(&segment->token));
    }
    if (segment->partial) {
        const char *min = position_min(&step->position, index);
        /* A header cannot be empty; "00" is below every hash as well. */
        buffer_printf(&request->headers,
                      "x-ms-read-key-type: EffectivePartitionKeyRange\r\n"
                      "x-ms-start-epk: %s\r\nx-ms-end-epk: %s\r\n",
                      *min ? min : "00", segment->max);
    }
    request_send(request);
}

static bool awaits_pin(const struct segment *segment)
{
    return span_is(buffer_span(&segment->token), FROM_NOW);
}

/* The rows to ask of each range. Sets how many ranges are asked. */
static int64_t share_rows(const struct step *step, size_t *ranges)
{
    const struct tier_walk *walk = step->walk;
    if (walk->kind == WALK_ENTRIES) {
        *ranges = RANGES_PER_ENTRIES_STEP;
        return ENTRIES_PER_RANGE;
    }
    if (!reads_changes(walk)) {
        *ranges = walk->kind == WALK_RECORDS && walk->query->ns ? RANGES_PER_NAMESPACE_STEP
                                                                : RANGES_PER_STEP;
        return ROWS_PER_RANGE;
    }
    int64_t rows = changes_per_step(&step->position);
    int64_t unread = 0;
    for (size_t i = 0; i < step->position.count; i++) {
        unread += step->position.items[i].progress < walk->target_ms;
    }
    *ranges = (size_t)rows;
    return min_i64(max_i64(rows / max_i64(unread, 1), 1), MOST_CHANGES_PER_RANGE);
}

/* Takes the segments in turn. Those that start from now are all pinned at once, as a later step
 * would have another now. */
static void ask_next(struct step *step)
{
    struct position *position = &step->position;
    size_t first = position->turn % position->count;
    size_t asked = 0;
    size_t most = 0;
    int64_t rows = share_rows(step, &most);
    step->asked_ms = client_now_ms(step->container->client);
    fanout_begin(&step->fanout, co_call(&step->co), on_page);
    for (size_t i = 0; i < position->count; i++) {
        size_t index = (first + i) % position->count;
        const struct segment *segment = &position->items[index];
        if (awaits_pin(segment) || (asked < most && segment->progress < goal_of(step->walk))) {
            ask(step, index, rows);
            asked++;
            position->turn = index + 1;
        }
    }
    fanout_end(&step->fanout);
}

/* Our reading of the service's clock is a lower bound, which has two consequences. A segment may
 * seem to have been read up to the target although that was before the round began, so none counts
 * as read. And a record dated just after the target may still be from before the round, so until
 * the next round, dates are lowered by as much as the target may be early. */
static void begin_round(struct step *step)
{
    struct position *position = &step->position;
    struct client *client = step->container->client;
    int64_t target_ms = step->walk->target_ms;
    int64_t latest_ms = client_now_ms(client) + clocks_uncertainty_ms(&client->clocks);
    position->slack_ms = max_i64(latest_ms - target_ms, 0);
    for (size_t i = 0; i < position->count; i++) {
        position->items[i].progress =
            min_i64(position->items[i].progress, max_i64(target_ms - 1, 0));
    }
}

/* The etags and continuations of one incarnation mean nothing to the next, which may still accept
 * them and pass over its first documents. */
static actstore_error *load_position(struct step *step)
{
    const struct tier_walk *walk = step->walk;
    const struct container *container = step->container;
    struct position *position = &step->position;
    actstore_error *error =
        position_read(buffer_span(walk->position), label_of(walk),
                      walk->kind == WALK_CHANGES_FROM_NOW ? FROM_NOW : "", position);
    if (error) {
        return error;
    }
    if (position->incarnation != 0 && position->incarnation != container->definition.incarnation) {
        return error_new(ACTSTORE_INVALID,
                         "container %s has been deleted and created anew since it was last read",
                         container->plan.name);
    }
    position->incarnation = container->definition.incarnation;
    if (walk->begins_round) {
        begin_round(step);
    }
    return position_fit(position, &container->ranges);
}

/* A 304 need not name its container, so a quiet feed relies on a recent definition too. */
static void await_metadata(struct step *step)
{
    step->wait.call = co_call(&step->co);
    container_await(step->container, &step->wait, NEED_LAYOUT | NEED_RECENT);
}

static void drop_pages(struct step *step)
{
    rows_free(&step->walk->rows);
    buffer_free(&step->walk->entries);
    step->met_purge = false;
    step->pages = step->all_documents = step->bytes = step->passed_over = 0;
    position_free(&step->position);
}

/* Whether the step can end with the pages that it has, although some ranges have given none. The
 * next step asks those again, and fails if it gets nothing else. */
static bool is_worth_keeping(const struct step *step)
{
    for (size_t i = 0; i < step->position.count; i++) {
        if (awaits_pin(&step->position.items[i])) {
            return false;
        }
    }
    return step->pages > 0 && !container_changed(&step->wait);
}

static bool may_pass(const actstore_error *error)
{
    return error_is(error, ACTSTORE_TIMEOUT) || error_is(error, ACTSTORE_THROTTLED) ||
           error_is(error, ACTSTORE_UNAVAILABLE);
}

static actstore_error *take_step(struct coroutine *co, actstore_error *error)
{
    struct step *step = (struct step *)co;

    CO_BEGIN(co);
    for (;;) {
        do {
            CO_TRY(co, await_metadata(step));
        } while (container_changed(&step->wait));
        error = load_position(step);
        if (error) {
            return error;
        }
        CO_AWAIT(co, ask_next(step));
        if ((!error || (may_pass(error) && reads_changes(step->walk))) && is_worth_keeping(step)) {
            actstore_error_free(error);
            error = NULL;
            break;
        }
        if (error || !(step->fanout.range_gone || container_changed(&step->wait))) {
            break;
        }
        drop_pages(step);
    }
    error = error ? error : save_position(step);
    if (error) {
        drop_pages(step);
    }
    return error;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    position_free(&((struct step *)co)->position);
}

void cosmos_walk(struct tier *tier, struct tier_walk *walk)
{
    struct step *step = co_new(sizeof *step, &walk->call, take_step, clean_up);
    if (step) {
        step->walk = walk;
        step->container = container_of_store(&tier->store);
        co_run(&step->co);
    }
}
