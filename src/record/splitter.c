/* What lies between records. Nothing here depends on how the input was cut into chunks. */
#include "record/splitter_step.h"

#include "base/utf8.h"

/* How much of a line that is no record is looked at, to say what it is. */
#define STRAY_SAMPLE_BYTES 64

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
            item_begin(splitter, list->start, list->wrapper_depth);
        }
    } else if (byte == ',') {
        splitter->at.offset++;
    } else {
        item_begin(splitter, splitter->at, 0);
    }
}

static void step_at_end(struct splitter *splitter, struct outcome *outcome)
{
    if (splitter->ended && splitter->state == SPLIT_ITEM) {
        item_break(splitter, outcome, "invalid JSON: it is not closed before the input ends");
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
        item_step(splitter, outcome);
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
