#include "search/family.h"

#include "backend/rows.h"

#include <stdlib.h>

/* ---- Members ---- */

struct member *family_find(struct family *family, const char *id)
{
    struct table_entry *entry = table_find(&family->members, id);
    return entry ? CONTAINER_OF(entry, struct member, entry) : NULL;
}

static actstore_error *account(struct family *family, size_t bytes)
{
    family->bytes += bytes;
    return check_max_bytes(family->bytes, family->max_bytes ? family->max_bytes : ROWS_MAX_BYTES);
}

/* Only for an id that is not in the tree. `near` is the member that it will be linked to. */
static actstore_error *member_new(struct family *family, const char *id, const struct member *near,
                                  int depth, struct member **out)
{
    int height = family->root ? abs(depth - family->root->depth) : 0;
    if (family->members.count == FAMILY_MAX_MEMBERS || height > FAMILY_MAX_DEPTH ||
        depth < -FAMILY_MAX_DEPTH) {
        family->is_cut = true;
        return NULL;
    }
    actstore_error *error = account(family, sizeof(struct member));
    struct member *member = error ? NULL : calloc(1, sizeof *member);
    if (!member ||
        !table_add(&family->members, &member->entry, memcpy(member->id, id, sizeof member->id))) {
        free(member);
        return error ? error : error_no_memory();
    }
    member->depth = depth;
    member->start_ms = near ? near->start_ms : 0;
    *out = member;
    return NULL;
}

static void link_child(struct member *parent, struct member *child)
{
    *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = child;
    parent->last_child = child;
    child->parent = parent;
}

actstore_error *family_add_root(struct family *family, const char *id, struct member **out)
{
    struct member *old = family->root;
    *out = NULL;
    actstore_error *error =
        family_find(family, id) ? NULL : member_new(family, id, old, old ? old->depth - 1 : 0, out);
    if (*out) {
        (*out)->leads_to_start = true;
        (*out)->next_found = old;
        family->root = *out;
        family->last_found = old ? family->last_found : *out;
    }
    if (*out && old) {
        link_child(*out, old);
    }
    return error;
}

actstore_error *family_add_child(struct family *family, struct member *parent, const char *id,
                                 struct member **out)
{
    struct member *known = family_find(family, id);
    *out = known && known->parent == parent ? known : NULL;
    actstore_error *error = known ? NULL : member_new(family, id, parent, parent->depth + 1, out);
    if (*out && !known) {
        link_child(parent, *out);
        family->last_found = family->last_found->next_found = *out;
    }
    return error;
}

actstore_error *family_describe(struct family *family, struct member *member,
                                const struct record *record)
{
    if (member_is_stored(member)) {
        return NULL;
    }
    member->known = true;
    member->is_sequence = record->is_sequence;
    member->start_ms = record->start_ms;
    member->end_ms = record->end_ms;
    record_render(record, FORM_SUMMARY, &member->summary);
    return member->summary.failed ? error_no_memory() : account(family, member->summary.capacity);
}

static void release(struct table_entry *entry)
{
    struct member *member = CONTAINER_OF(entry, struct member, entry);
    buffer_free(&member->summary);
    buffer_free(&member->rule);
    buffer_free(&member->errors);
    free(member);
}

void family_free(struct family *family)
{
    table_free(&family->members, release);
}

/* ---- Logs ---- */

/* A sequence logs the id of each step. A trigger logs, as a string, an object for each rule. */
struct link_reader {
    const struct record *record;
    struct json_cursor lines;
    struct buffer rule;          /* the object; empty for a step */
    char id[ACTIVATION_ID_SIZE]; /* "" if the rule started nothing */
};

static struct link_reader link_reader_of(const struct record *record)
{
    struct link_reader reader = {.record = record, .lines = json_cursor_of(record->logs)};
    json_enter(&reader.lines, '[');
    return reader;
}

static bool read_id(struct span string, char id[ACTIVATION_ID_SIZE])
{
    bool is_id = is_activation_id(json_decode(json_inside(string), id, ACTIVATION_ID_SIZE));
    id[0] = (char)(is_id ? id[0] : '\0');
    return is_id;
}

/* The text becomes part of the answer, so it gets the strict pass. */
static bool read_rule(struct link_reader *reader, struct span line)
{
    struct buffer *text = &reader->rule;
    buffer_clear(text);
    json_unquote(line, text);
    struct json_traits traits = {0};
    actstore_error *error = json_validate(buffer_span(text), &traits);
    text->failed |= error_is(error, ACTSTORE_NO_MEMORY);
    bool is_sound = !error && !text->failed && traits.depth <= 8;
    actstore_error_free(error);
    if (!is_sound) {
        return false;
    }
    struct buffer compact = {0};
    if (buffer_reserve(&compact, text->length)) {
        compact.length = json_compact(buffer_span(text), compact.data);
    }
    buffer_free(text);
    *text = compact;
    return read_id(json_member(buffer_span(text), "activationId"), reader->id) ||
           json_member(buffer_span(text), "error").data;
}

static bool next_link(struct link_reader *reader)
{
    const struct record *record = reader->record;
    bool is_parent = record->is_sequence || record->end_ms == 0;
    while (is_parent && !reader->rule.failed && json_next_element(&reader->lines)) {
        struct span line = json_take(&reader->lines);
        if (record->is_sequence ? read_id(line, reader->id) : read_rule(reader, line)) {
            return true;
        }
    }
    return false;
}

bool record_claims_child(const struct record *record, const char *id)
{
    struct link_reader reader = link_reader_of(record);
    bool claims = false;
    while (!claims && next_link(&reader)) {
        claims = strcmp(reader.id, id) == 0;
    }
    buffer_free(&reader.rule);
    return claims;
}

static actstore_error *keep_rule(struct family *family, struct buffer *in, struct span rule)
{
    buffer_append(in, ",", in->length > 0);
    buffer_append_span(in, rule);
    return in->failed ? error_no_memory() : account(family, rule.length);
}

/* Moves a child to the end, so that children whose start is unknown keep the order of the logs. */
static void move_last(struct member *parent, struct member *child)
{
    if (child == parent->last_child) {
        return;
    }
    struct member **link = &parent->first_child;
    while (*link != child) {
        link = &(*link)->next_sibling;
    }
    *link = child->next_sibling;
    child->next_sibling = NULL;
    link_child(parent, child);
}

actstore_error *family_read_logs(struct family *family, struct member *member,
                                 const struct record *record)
{
    struct link_reader reader = link_reader_of(record);
    actstore_error *error = NULL;
    while (!error && next_link(&reader)) {
        struct member *child = NULL;
        error = reader.id[0] ? family_add_child(family, member, reader.id, &child)
                             : keep_rule(family, &member->errors, buffer_span(&reader.rule));
        if (child) {
            move_last(member, child);
        }
        if (child && !record->is_sequence && child->rule.length == 0) {
            error = keep_rule(family, &child->rule, buffer_span(&reader.rule));
        }
    }
    error = !error && reader.rule.failed ? error_no_memory() : error;
    buffer_free(&reader.rule);
    return error;
}

/* ---- Rendering ---- */

struct place {
    struct member *member;
    int64_t start_ms;
    size_t index;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    if (a->start_ms != b->start_ms) {
        return a->start_ms < b->start_ms ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static void render_member(const struct member *member, const char *flags, struct buffer *out);

/* A child that is not stored follows the one that the logs name before it. */
static void render_children(const struct member *parent, struct buffer *out)
{
    struct buffer list = {0};
    struct place place = {0};
    for (struct member *child = parent->first_child; child; child = child->next_sibling) {
        place.member = child;
        place.start_ms = member_is_stored(child) ? child->start_ms : place.start_ms;
        buffer_append(&list, &place, sizeof place);
        place.index++;
    }
    struct place *places = (void *)list.data;
    size_t count = list.length / sizeof place;
    if (count > 0) {
        qsort(places, count, sizeof place, compare_places);
    }
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, ",", i > 0);
        render_member(places[i].member, "", out);
    }
    out->failed |= list.failed;
    buffer_free(&list);
}

static void render_member(const struct member *member, const char *flags, struct buffer *out)
{
    if (member_is_stored(member)) {
        buffer_append(out, member->summary.data, member->summary.length - 1);
    } else {
        buffer_printf(out, "{\"activationId\":\"%s\",\"%s\":true", member->id,
                      member->known ? "missing" : "unread");
    }
    buffer_append_text(out, flags);
    if (member->rule.length) {
        buffer_append_text(out, ",\"rule\":");
        buffer_append_span(out, buffer_span(&member->rule));
    }
    if (member->errors.length) {
        buffer_append_text(out, ",\"failedRules\":[");
        buffer_append_span(out, buffer_span(&member->errors));
        buffer_append_text(out, "]");
    }
    buffer_append_text(out, ",\"children\":[");
    render_children(member, out);
    buffer_append_text(out, "]}");
}

size_t family_render(struct family *family, bool unfinished, struct buffer *out)
{
    render_member(family->root, unfinished ? ",\"unfinished\":true" : "", out);
    return family->members.count;
}
