/* A line that was cut short can look like the start of a value that goes on over the next lines.
 * So a record's bytes are kept until it closes, and if it breaks, scanning goes back to its second
 * line. */
#include "record/splitter_step.h"

#include "base/json_block.h"
#include "record/mistakes.h"

void item_begin(struct splitter *splitter)
{
    splitter->item = (struct item){
        .start = splitter->at, .indent = splitter->indent, .held = true, .may_wrap = true};
    splitter->state = SPLIT_ITEM;
}

/* Whether an opening brace that begins a line here stands where the next record would. */
static bool lines_up_with_item(const struct splitter *splitter)
{
    return !splitter->item.pretty || column_of(&splitter->at) <= splitter->item.indent;
}

static void go_back(struct splitter *splitter)
{
    const struct item *item = &splitter->item;
    struct place target = can_afford_rescan(splitter) ? item->second_line : item->last_suspect;
    if (item->held && target.line > 0) {
        splitter->rescanned += splitter->at.offset - target.offset;
        splitter->at = target;
        splitter->line_has_text = false;
    }
}

void item_break(struct splitter *splitter, struct outcome *outcome, const char *message)
{
    const struct item *item = &splitter->item;
    if (!item->reported) {
        /* The damage may lie in the first row of a wrapper, and then spares the other rows. */
        if (wrapper_try_last(splitter)) {
            return;
        }
        const char *mistake = item->held ? mistake_of(item_text(splitter)) : NULL;
        report(splitter, outcome, item->start, mistake ? mistake : message);
        splitter->muted |= mistake != NULL;
    }
    splitter->list.damaged = true;
    splitter->state = SPLIT_RECOVER;
    go_back(splitter);
}

static void item_refuse(struct splitter *splitter, struct outcome *outcome, bool too_deep)
{
    struct item *item = &splitter->item;
    outcome->place = item->start;
    outcome->error = too_deep
                         ? error_new(ACTSTORE_TOO_LARGE,
                                     "the record is nested deeper than %d levels", JSON_MAX_DEPTH)
                         : error_new(ACTSTORE_TOO_LARGE, "the record is larger than %zu MiB",
                                     RECORD_MAX_BYTES >> 20);
    item->reported = true;
    if (item->last_suspect.line > 0) {
        item_break(splitter, outcome, "");
    }
    item->held = item->may_wrap = false;
}

static void item_end(struct splitter *splitter, struct outcome *outcome)
{
    const struct item *item = &splitter->item;
    if (!splitter->list.open && wrapper_try_last(splitter)) {
        return;
    }
    if (item->held && (!splitter->muted || json_begins(item_text(splitter), '{'))) {
        outcome->record = item_text(splitter);
        outcome->place = item->start;
        splitter->muted = false;
    }
    splitter->state = SPLIT_BETWEEN;
}

static void scan_string(struct splitter *splitter, uint64_t limit, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    const char *at = byte_at(splitter, splitter->at.offset);
    const char *end = byte_at(splitter, limit);
    const char *stop = item->escaped ? at : skip_plain_text(at, end, false);
    splitter->at.offset += (uint64_t)(stop - at);
    if (stop == end) {
        return;
    }
    if (is_line_end(*stop)) {
        item_break(splitter, outcome, "invalid JSON: the line ends inside a string");
        return;
    }
    item->in_string = item->escaped || *stop != '"';
    item->escaped = !item->escaped && *stop == '\\';
    if (!item->in_string && (item->may_wrap || item->is_wrapper)) {
        wrapper_note_string(splitter);
    }
    splitter->at.offset++;
    if (!item->in_string && item->depth == 0) {
        item_end(splitter, outcome);
    }
}

static void open_bracket(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    if (byte == '[' && item->array_depth == 0) {
        item->array_depth = item->depth + 1;
    }
    if (item->depth < JSON_MAX_DEPTH) {
        item->in_object[item->depth] = byte == '{';
    }
    if (++item->depth > JSON_MAX_DEPTH && item->held) {
        item_refuse(splitter, outcome, true);
    }
}

static void close_bracket(struct splitter *splitter, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    if (item->depth == item->array_depth) {
        item->array_depth = 0;
    }
    if (--item->depth == 0) {
        item_end(splitter, outcome);
    }
}

/* An opening brace begins a line, where the next record would. Is it part of this one? */
static bool can_nest_object(const struct item *item)
{
    if (item->reported) {
        return false; /* there is no going back, so spare the next record */
    }
    bool in_array = item->depth <= JSON_MAX_DEPTH && !item->in_object[item->depth - 1];
    return item->previous == ':' || item->previous == '[' || (item->previous == ',' && in_array);
}

static void scan_space(struct splitter *splitter, char byte)
{
    struct item *item = &splitter->item;
    pass_space(splitter, byte);
    if (is_line_end(byte) && item->second_line.line == 0) {
        item->second_line = splitter->at;
        item->pretty = item->depth == 1 && (item->previous == '{' || item->previous == '[');
    }
}

static void scan_token(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    char previous = item->previous;
    if (byte == '{' && (previous == '[' || previous == ',')) {
        item->has_elements = true;
        if (item->is_wrapper) {
            open_list(splitter, item->start, item->depth - 1);
            return;
        }
    }
    if (!splitter->line_has_text && byte == '{' && lines_up_with_item(splitter)) {
        if (!can_nest_object(item)) {
            item_break(splitter, outcome, "invalid JSON: it is not closed before the next record");
            return;
        }
        item->last_suspect = splitter->at;
    }
    note_text(splitter);
    splitter->at.offset++;
    item->previous = byte;
    if (byte == '"') {
        item->in_string = true;
        item->string_offset = splitter->at.offset;
    } else if (byte == '{' || byte == '[') {
        open_bracket(splitter, byte, outcome);
    } else if (byte == '}' || byte == ']') {
        close_bracket(splitter, outcome);
    } else if (byte == ':' && previous == '"' && (item->may_wrap || item->is_wrapper)) {
        wrapper_note_member(splitter, outcome);
    }
}

void item_step(struct splitter *splitter, struct outcome *outcome)
{
    const struct item *item = &splitter->item;
    uint64_t full = item->held ? item->start.offset + RECORD_MAX_BYTES : UINT64_MAX;
    uint64_t limit = full < end_offset(splitter) ? full : end_offset(splitter);
    if (splitter->at.offset == full && !wrapper_try_last(splitter)) {
        item_refuse(splitter, outcome, false);
    }
    while (splitter->at.offset < limit && splitter->state == SPLIT_ITEM && !outcome->error) {
        char byte = *byte_at(splitter, splitter->at.offset);
        if (item->in_string) {
            scan_string(splitter, limit, outcome);
        } else if (json_is_space(byte)) {
            scan_space(splitter, byte);
        } else {
            scan_token(splitter, byte, outcome);
        }
    }
}
