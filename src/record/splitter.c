/* What lies between records. Nothing here depends on how the input was cut into chunks. */
#include "record/splitter_step.h"

#include "base/utf8.h"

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

static void abandon_list(struct splitter *splitter, struct outcome *outcome)
{
    splitter->list.open = false;
    if (!splitter->list.damaged) {
        report(splitter, outcome, splitter->list.start,
               "invalid JSON: the array of records is not closed, so some may be missing");
    }
}

static enum guess guess_kind(const struct splitter *splitter, char byte)
{
    if (byte == '[' && !splitter->list.open) {
        return text_guess_array(splitter);
    }
    bool in_list = splitter->list.open && (byte == '[' || byte == ']' || byte == '"');
    return in_list || byte == '{' || byte == ',' ? GUESS_JSON : GUESS_TEXT;
}

static void step_between(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct record_list *list = &splitter->list;
    enum guess guess = guess_kind(splitter, byte);
    outcome->starved = guess == GUESS_LATER;
    if (guess == GUESS_TEXT) {
        text_begin(splitter, outcome);
    }
    if (guess != GUESS_JSON) {
        return;
    }
    splitter->found |= byte != ',';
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
            wrapper_resume(splitter, list->start, list->wrapper_depth);
        }
    } else if (byte == ',') {
        splitter->at.offset++;
    } else {
        item_begin(splitter);
    }
}

static void step_at_end(struct splitter *splitter, struct outcome *outcome)
{
    if (splitter->ended && splitter->state == SPLIT_ITEM) {
        item_break(splitter, outcome, "invalid JSON: it is not closed before the input ends");
    } else if (splitter->ended && splitter->state == SPLIT_TEXT) {
        text_end(splitter, outcome);
    } else if (splitter->ended && splitter->list.open) {
        abandon_list(splitter, outcome);
    } else if (splitter->ended && splitter->skipped > 0 && !splitter->found) {
        report(splitter, outcome, splitter->first_skipped,
               "there is no JSON in this input; give records as JSON, such as the output of "
               "`wsk activation list --full`");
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
    } else if (splitter->state == SPLIT_TEXT) {
        text_step(splitter, *at, outcome);
    } else if (json_is_space(*at)) {
        pass_space(splitter, *at);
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
    needed_from -= min_size(needed_from - splitter->input_offset, LOOK_BACK_BYTES);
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
