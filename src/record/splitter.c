/* A line that was cut short can look like the start of a value that goes on over the next lines.
 * So a record's bytes are kept until it closes, and if it breaks, scanning goes back to its second
 * line. Nothing here depends on how the input was cut into chunks. */
#include "record/splitter.h"

#include "base/json_block.h"
#include "base/utf8.h"

/* How much of a line that is no record is looked at, to say what it is. */
#define STRAY_SAMPLE_BYTES 64
/* Going back may cost this many times the input, which keeps the work linear. */
#define RESCAN_FACTOR 8

/* What one step found, if anything. */
struct outcome {
    struct span record;
    actstore_error *error;
    struct place place;
    bool starved;
};

static const char *byte_at(const struct splitter *splitter, uint64_t offset)
{
    return buffer_text(&splitter->input) + (offset - splitter->input_offset);
}

static uint64_t end_offset(const struct splitter *splitter)
{
    return splitter->input_offset + splitter->input.length;
}

static uint64_t column_of(const struct place *place)
{
    return place->offset - place->line_offset;
}

static void pass_space(struct splitter *splitter, char byte)
{
    splitter->at.offset++;
    if (byte == '\n') {
        splitter->at.line++;
        splitter->at.line_offset = splitter->at.offset;
        splitter->line_has_text = false;
    }
}

static void note_text(struct splitter *splitter)
{
    if (!splitter->line_has_text) {
        splitter->line_has_text = true;
        splitter->indent = column_of(&splitter->at);
    }
}

static void report(struct splitter *splitter, struct outcome *outcome, struct place place,
                   const char *message)
{
    if (!splitter->muted) {
        outcome->error = error_new(ACTSTORE_INVALID, "%s", message);
        outcome->place = place;
    }
}

/* ---- Inside a value ---- */

static void begin_item(struct splitter *splitter, struct place start, uint64_t depth)
{
    struct item *item = &splitter->item;
    *item = (struct item){.start = start, .indent = splitter->indent, .depth = depth};
    item->held = depth == 0;
    item->may_wrap = item->held && !splitter->list.open;
    item->in_object[0] = item->in_object[1] = true;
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
    bool affordable = splitter->rescanned / RESCAN_FACTOR <= splitter->at.offset;
    struct place target = affordable ? item->second_line : item->last_suspect;
    if (item->held && target.line > 0) {
        splitter->rescanned += splitter->at.offset - target.offset;
        splitter->at = target;
        splitter->line_has_text = false;
    }
}

static void break_item(struct splitter *splitter, struct outcome *outcome, const char *message)
{
    if (!splitter->item.reported) {
        report(splitter, outcome, splitter->item.start, message);
    }
    splitter->list.damaged = true;
    splitter->state = SPLIT_RECOVER;
    go_back(splitter);
}

static void refuse_item(struct splitter *splitter, struct outcome *outcome, bool too_deep)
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
        break_item(splitter, outcome, "");
    }
    item->held = item->may_wrap = false;
}

static void end_item(struct splitter *splitter, struct outcome *outcome)
{
    const struct item *item = &splitter->item;
    if (item->held) {
        outcome->record = (struct span){byte_at(splitter, item->start.offset),
                                        (size_t)(splitter->at.offset - item->start.offset)};
        outcome->place = item->start;
        splitter->muted = false;
    }
    splitter->state = SPLIT_BETWEEN;
}

/* Takes each string near the top for a name; only one that a colon follows is used. */
static void note_name(struct splitter *splitter)
{
    struct item *item = &splitter->item;
    struct span name = {byte_at(splitter, item->string_offset),
                        (size_t)(splitter->at.offset - item->string_offset)};
    bool rows = item->depth == 1 && (span_is(name, "rows") || span_is(name, "Documents"));
    item->name = rows ? NAME_ROWS : span_is(name, "hits") ? NAME_HITS : NAME_OTHER;
    if (item->depth == 1 && (span_is(name, "activationId") || span_is(name, "namespace"))) {
        item->may_wrap = false;
    }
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
    if (*stop == '\n') {
        break_item(splitter, outcome, "invalid JSON: the line ends inside a string");
        return;
    }
    item->in_string = item->escaped || *stop != '"';
    item->escaped = !item->escaped && *stop == '\\';
    if (!item->in_string && item->may_wrap && item->depth <= 2) {
        note_name(splitter);
    }
    splitter->at.offset++;
    if (!item->in_string && item->depth == 0) {
        end_item(splitter, outcome);
    }
}

static bool opens_list(const struct item *item)
{
    return item->may_wrap && item->previous == ':' &&
           (item->depth == 1 ? item->name == NAME_ROWS
                             : item->depth == 2 && item->in_hits && item->name == NAME_HITS);
}

static void open_list(struct splitter *splitter, struct place start, uint64_t wrapper_depth)
{
    splitter->list =
        (struct record_list){.open = true, .start = start, .wrapper_depth = wrapper_depth};
    splitter->state = SPLIT_BETWEEN;
}

static void open_bracket(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    if (byte == '[' && opens_list(item)) {
        open_list(splitter, item->start, item->depth);
        return;
    }
    if (item->depth == 1) {
        item->in_hits = byte == '{' && item->name == NAME_HITS;
    }
    if (item->depth < JSON_MAX_DEPTH) {
        item->in_object[item->depth] = byte == '{';
    }
    if (++item->depth > JSON_MAX_DEPTH && item->held) {
        refuse_item(splitter, outcome, true);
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
    if (byte == '\n' && item->second_line.line == 0) {
        item->second_line = splitter->at;
        item->pretty = item->depth == 1 && (item->previous == '{' || item->previous == '[');
    }
}

static void scan_token(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    if (!splitter->line_has_text && byte == '{' && lines_up_with_item(splitter)) {
        if (!can_nest_object(item)) {
            break_item(splitter, outcome, "invalid JSON: it is not closed before the next record");
            return;
        }
        item->last_suspect = splitter->at;
    }
    note_text(splitter);
    splitter->at.offset++;
    if (byte == '"') {
        item->in_string = true;
        item->string_offset = splitter->at.offset;
    } else if (byte == '{' || byte == '[') {
        open_bracket(splitter, byte, outcome);
    } else if ((byte == '}' || byte == ']') && --item->depth == 0) {
        end_item(splitter, outcome);
    }
    item->previous = byte;
}

static void step_item(struct splitter *splitter, struct outcome *outcome)
{
    const struct item *item = &splitter->item;
    uint64_t full = item->held ? item->start.offset + RECORD_MAX_BYTES : UINT64_MAX;
    uint64_t limit = full < end_offset(splitter) ? full : end_offset(splitter);
    if (splitter->at.offset == full) {
        refuse_item(splitter, outcome, false);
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

/* ---- Between values ---- */

/* The rest of a broken record is its deeper lines and, if it is pretty, its closing brace. */
static void step_recover(struct splitter *splitter, char byte)
{
    const struct item *item = &splitter->item;
    bool outer = column_of(&splitter->at) <= item->indent;
    bool bracket = byte == '{' || byte == '}' || byte == '[' || byte == ']';
    if (!splitter->line_has_text && (item->pretty ? outer && bracket : outer || byte == '{')) {
        splitter->state = SPLIT_BETWEEN;
        if (byte != '}') {
            return;
        }
    }
    note_text(splitter);
    splitter->at.offset++;
}

static bool is_binary(struct span sample, bool cut)
{
    for (size_t i = 0, length = 0; i < sample.length; i += length) {
        length = utf8_sequence_length((const unsigned char *)sample.data + i, sample.length - i);
        if (length == 0 || sample.data[i] == '\0') {
            return length > 0 || !cut || sample.length - i >= 4;
        }
    }
    return false;
}

static bool is_wsk_heading(struct span line)
{
    while (line.length > 0 && json_is_space(line.data[line.length - 1])) {
        line.length--;
    }
    return span_starts_with(line, "ok: ") || span_is(line, "activations");
}

static void judge_stray(struct splitter *splitter, struct span sample, struct outcome *outcome)
{
    splitter->state = SPLIT_STRAY;
    if (is_binary(sample, sample.length == STRAY_SAMPLE_BYTES)) {
        report(splitter, outcome, splitter->at, "the text is not UTF-8");
        splitter->muted = true;
    } else if (!is_wsk_heading(sample)) {
        report(splitter, outcome, splitter->at,
               "invalid JSON: expected a record, which is an object");
    }
    note_text(splitter);
}

static void begin_stray(struct splitter *splitter, struct outcome *outcome)
{
    struct span sample = {byte_at(splitter, splitter->at.offset),
                          min_size(end_offset(splitter) - splitter->at.offset, STRAY_SAMPLE_BYTES)};
    const char *line_end = memchr(sample.data, '\n', sample.length);
    if (span_starts_with(sample, UTF8_MARK)) {
        splitter->at.offset += strlen(UTF8_MARK);
        splitter->at.line_offset += strlen(UTF8_MARK);
    } else if (line_end || sample.length == STRAY_SAMPLE_BYTES || splitter->ended) {
        sample.length = line_end ? (size_t)(line_end - sample.data) : sample.length;
        judge_stray(splitter, sample, outcome);
    } else {
        outcome->starved = true;
    }
}

/* It ends with its line or, in a list, with its element. */
static void step_stray(struct splitter *splitter, char byte)
{
    if (splitter->list.open && (byte == ',' || byte == ']' || byte == '{')) {
        splitter->state = SPLIT_BETWEEN;
    } else {
        splitter->at.offset++;
    }
}

static void abandon_list(struct splitter *splitter, struct outcome *outcome)
{
    splitter->list.open = false;
    if (!splitter->list.damaged) {
        report(splitter, outcome, splitter->list.start,
               "invalid JSON: the array of records is not closed, so some may be missing");
    }
}

static void step_between(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct record_list *list = &splitter->list;
    if (byte != '{' && byte != '[' && byte != ',' &&
        !(list->open && (byte == ']' || byte == '"'))) {
        begin_stray(splitter, outcome);
        return;
    }
    note_text(splitter);
    if (byte == '[' && list->open && column_of(&splitter->at) == 0) {
        abandon_list(splitter, outcome);
    } else if (byte == '[' && !list->open) {
        open_list(splitter, splitter->at, 0);
        splitter->at.offset++;
    } else if (byte == ']') {
        list->open = false;
        splitter->at.offset++;
        if (list->wrapper_depth > 0) {
            begin_item(splitter, list->start, list->wrapper_depth);
        }
    } else if (byte == ',') {
        splitter->at.offset++;
    } else {
        begin_item(splitter, splitter->at, 0);
    }
}

static void step_at_end(struct splitter *splitter, struct outcome *outcome)
{
    if (splitter->ended && splitter->state == SPLIT_ITEM) {
        break_item(splitter, outcome, "invalid JSON: it is not closed before the input ends");
    } else if (splitter->ended && splitter->list.open) {
        abandon_list(splitter, outcome);
    } else {
        outcome->starved = true;
    }
}

static void step(struct splitter *splitter, struct outcome *outcome)
{
    uint64_t left = end_offset(splitter) - splitter->at.offset;
    const char *at = byte_at(splitter, splitter->at.offset);
    if (left == 0 || (splitter->at.offset == 0 && left == 1 && !splitter->ended)) {
        step_at_end(splitter, outcome);
    } else if (splitter->state == SPLIT_GIVEN_UP) {
        splitter->at.offset += left;
    } else if (splitter->at.offset == 0 && looks_like_utf16(at, (size_t)left)) {
        report(splitter, outcome, splitter->at,
               "the text is not UTF-8 but looks like UTF-16; convert it, for example with "
               "`iconv -f UTF-16 -t UTF-8`");
        splitter->state = SPLIT_GIVEN_UP;
    } else if (splitter->state == SPLIT_ITEM) {
        step_item(splitter, outcome);
    } else if (json_is_space(*at)) {
        bool stray_ends = splitter->state == SPLIT_STRAY && *at == '\n';
        splitter->state = stray_ends ? SPLIT_BETWEEN : splitter->state;
        pass_space(splitter, *at);
    } else if (splitter->state == SPLIT_STRAY) {
        step_stray(splitter, *at);
    } else if (splitter->state == SPLIT_RECOVER) {
        step_recover(splitter, *at);
    } else {
        step_between(splitter, *at, outcome);
    }
}

actstore_error *splitter_next(struct splitter *splitter, struct span *record, struct place *place)
{
    struct outcome outcome = {0};
    while (!outcome.record.data && !outcome.error && !outcome.starved) {
        step(splitter, &outcome);
    }
    *record = outcome.record;
    *place = outcome.starved ? splitter->at : outcome.place;
    return outcome.error;
}

bool splitter_feed(struct splitter *splitter, struct span bytes)
{
    struct buffer *input = &splitter->input;
    bool holding = splitter->state == SPLIT_ITEM && splitter->item.held;
    uint64_t needed_from = holding ? splitter->item.start.offset : splitter->at.offset;
    size_t spent = (size_t)(needed_from - splitter->input_offset);
    if (spent > input->length / 2) {
        input->length -= spent;
        memmove(input->data, input->data + spent, input->length + 1);
        splitter->input_offset = needed_from;
    }
    splitter->ended = bytes.length == 0;
    buffer_append_span(input, bytes);
    bool fed = !input->failed;
    input->failed = false;
    return fed;
}

void splitter_free(struct splitter *splitter)
{
    buffer_free(&splitter->input);
}
