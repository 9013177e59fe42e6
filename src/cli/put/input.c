#include "cli/put/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    GZIP_FIRST_BYTE = 0x1f, /* a control character, so no JSON starts with it */
    GZIP_WINDOW_BITS = 16 + MAX_WBITS
};

static size_t end(struct input *input, const char *failure)
{
    input->ended = true;
    input->failure = failure;
    return 0;
}

static size_t read_raw(struct input *input)
{
    ssize_t count = read(input->descriptor, input->raw, sizeof input->raw);
    if (count < 0) {
        return errno == EAGAIN ? 0 : end(input, strerror(errno));
    }
    if (count == 0) {
        return end(input, input->state == INPUT_IN_MEMBER ? "the gzip data is cut short" : NULL);
    }
    if (input->state == INPUT_FRESH) {
        input->state = input->raw[0] == GZIP_FIRST_BYTE ? INPUT_IN_MEMBER : INPUT_PLAIN;
        if (input->state != INPUT_PLAIN && inflateInit2(&input->gzip, GZIP_WINDOW_BITS) != Z_OK) {
            return end(input, strerror(ENOMEM));
        }
    }
    return (size_t)count;
}

static size_t gunzip(struct input *input)
{
    z_stream *gzip = &input->gzip;
    if (input->state == INPUT_BETWEEN_MEMBERS) {
        inflateReset(gzip);
    }
    gzip->next_out = input->inflated;
    gzip->avail_out = sizeof input->inflated;
    int code = inflate(gzip, Z_SYNC_FLUSH);
    input->state = code == Z_STREAM_END ? INPUT_BETWEEN_MEMBERS : INPUT_IN_MEMBER;
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
        end(input, code == Z_MEM_ERROR ? strerror(ENOMEM) : "the gzip data is damaged");
    }
    return sizeof input->inflated - gzip->avail_out;
}

bool input_is_drained(const struct input *input)
{
    bool holds_output = input->state == INPUT_IN_MEMBER && input->gzip.avail_out == 0;
    return input->gzip.avail_in == 0 && !holds_output;
}

size_t input_read(struct input *input, const char **bytes)
{
    if (input_is_drained(input)) {
        size_t count = read_raw(input);
        if (count == 0 || input->state == INPUT_PLAIN) {
            *bytes = (const char *)input->raw;
            return count;
        }
        input->gzip.next_in = input->raw;
        input->gzip.avail_in = (uInt)count;
    }
    *bytes = (const char *)input->inflated;
    return gunzip(input);
}

void input_release(struct input *input)
{
    inflateEnd(&input->gzip);
}
