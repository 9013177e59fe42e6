/* Text that is no JSON. People save prompts, headers and fences along with records, so such a line
 * is skipped and counted. It fails if it could be what is left of a record: if it begins with a
 * quote or a closing bracket, or holds a quote and then a colon, an unmatched brace, a colour code
 * inside braces, or a NUL. */
#include "record/splitter_step.h"

#include "base/utf8.h"
#include "record/mistakes.h"

/* How much of a line is looked at, to say what it is. */
#define SAMPLE_BYTES 64

static struct span ahead(const struct splitter *splitter)
{
    return (struct span){byte_at(splitter, splitter->at.offset),
                         min_size(end_offset(splitter) - splitter->at.offset, SAMPLE_BYTES)};
}

/* The text ahead, up to one of `stops` and including it. Absent if more input is needed to tell. */
static struct span sample_until(const struct splitter *splitter, size_t from, const char *stops)
{
    struct span sample = ahead(splitter);
    for (size_t i = from; i < sample.length; i++) {
        if (sample.data[i] && strchr(stops, sample.data[i])) {
            return (struct span){sample.data, i + 1};
        }
    }
    return sample.length == SAMPLE_BYTES || splitter->ended ? sample : (struct span){0};
}

static bool is_blank(struct span text, size_t from, size_t to)
{
    while (from < to && json_is_space(text.data[from])) {
        from++;
    }
    return from >= to;
}

enum guess text_guess_array(const struct splitter *splitter)
{
    struct span sample = sample_until(splitter, 1, "{[]\"\r\n");
    if (!sample.data) {
        return GUESS_LATER;
    }
    char last = sample.data[sample.length - 1];
    bool opens_value = last == '{' || last == '[' || last == '"';
    return opens_value || is_blank(sample, 1, sample.length - 1) ? GUESS_JSON : GUESS_TEXT;
}

/* In the middle of a line, `{"a"` begins an object, and so does a brace that ends the line. The
 * braces of `${HOME}` do not. */
static enum guess guess_object(const struct splitter *splitter)
{
    struct span sample = sample_until(splitter, 1, "}\"'\r\n");
    if (!sample.data) {
        return GUESS_LATER;
    }
    bool opens = sample.length > 1 && strchr("\"'\r\n", sample.data[sample.length - 1]);
    return opens && is_blank(sample, 1, sample.length - 1) ? GUESS_JSON : GUESS_TEXT;
}

static bool is_utf8(struct span sample)
{
    for (size_t i = 0, length = 0; i < sample.length; i += length) {
        length = utf8_sequence_length((const unsigned char *)sample.data + i, sample.length - i);
        if (length == 0) {
            return sample.length == SAMPLE_BYTES && sample.length - i < 4; /* cut by the sample */
        }
    }
    return true;
}

static bool is_wsk_heading(struct span line)
{
    return span_starts_with(line, "ok: ") || (span_starts_with(line, "activations") &&
                                              is_blank(line, strlen("activations"), line.length));
}

static void refuse(struct splitter *splitter, struct outcome *outcome, const char *message)
{
    struct text *text = &splitter->text;
    if (!text->refused) {
        report(splitter, outcome, text->start,
               text->binary ? "the text is not UTF-8, or holds a NUL" : message);
        splitter->muted |= text->binary;
        text->refused = true;
    }
}

static void refuse_remains(struct splitter *splitter, struct outcome *outcome)
{
    bool coloured = splitter->text.coloured;
    refuse(splitter, outcome,
           coloured ? mistake_of_colour
                    : "invalid JSON: this is not a record, but may be part of one");
    splitter->muted |= coloured;
}

void text_begin(struct splitter *splitter, struct outcome *outcome)
{
    struct span sample = ahead(splitter);
    if (span_starts_with(sample, UTF8_MARK)) {
        splitter->at.offset += strlen(UTF8_MARK);
        splitter->at.line_offset += strlen(UTF8_MARK);
        return;
    }
    sample = sample_until(splitter, 1, "{\r\n");
    if (!sample.data) {
        outcome->starved = true;
        return;
    }
    note_text(splitter);
    splitter->state = SPLIT_TEXT;
    splitter->text = (struct text){
        .start = splitter->at, .binary = !is_utf8(sample), .heading = is_wsk_heading(sample)};
    const char *mistake = mistake_of(sample);
    if (mistake) {
        refuse(splitter, outcome, mistake);
        splitter->muted = true;
    } else if (splitter->list.open) {
        refuse(splitter, outcome, "invalid JSON: expected a record, which is an object");
    } else if (sample.data[0] == '"' || sample.data[0] == ']') {
        refuse_remains(splitter, outcome);
    }
}

void text_end(struct splitter *splitter, struct outcome *outcome)
{
    const struct text *text = &splitter->text;
    splitter->state = SPLIT_BETWEEN;
    if (text->open_braces > 0) {
        refuse_remains(splitter, outcome);
    } else if (!text->refused && !text->heading && !splitter->muted && splitter->skipped++ == 0) {
        splitter->first_skipped = text->start;
    }
}

void text_step(struct splitter *splitter, char byte, struct outcome *outcome)
{
    struct text *text = &splitter->text;
    bool in_list = splitter->list.open;
    if (byte == '{' && !in_list && !text->refused) {
        enum guess guess = guess_object(splitter);
        outcome->starved = guess == GUESS_LATER;
        if (guess == GUESS_JSON) {
            text_end(splitter, outcome);
        }
        if (guess != GUESS_TEXT) {
            return;
        }
    } else if (is_line_end(byte) || (in_list && (byte == ',' || byte == ']' || byte == '{'))) {
        text_end(splitter, outcome);
        return;
    }
    text->binary |= byte == '\0';
    text->coloured |= byte == '\x1b';
    text->open_braces += (byte == '{') - (byte == '}');
    if (byte == '\0' || text->open_braces < 0 || (byte == ':' && text->previous == '"') ||
        (byte == '\x1b' && text->open_braces > 0)) {
        refuse_remains(splitter, outcome);
    }
    if (!json_is_space(byte)) {
        text->previous = byte;
    }
    splitter->at.offset++;
}
