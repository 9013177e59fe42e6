/* The manifest, and the way back from bytes to a record. */
#include "packing/format.h"

#include "backend/excerpt.h"
#include "base/fork.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>

/* A stored form is a little longer than its record's limit if that came without optional fields. */
#define PACKED_MAX_BYTES (RECORD_MAX_BYTES + PART_BYTES)
/* Up to this size, bytes ride inside the shortened record. */
#define INLINE_MAX_BYTES ((size_t)256 << 10)

static size_t parts_for(size_t size)
{
    return (size + PART_BYTES - 1) / PART_BYTES;
}

actstore_error *manifest_of(struct span bytes, struct manifest *manifest)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool held = forks_hold(true); /* OpenSSL takes locks, and this also runs on callers' threads */
    bool digested = SHA256((const unsigned char *)bytes.data, bytes.length, digest);
    forks_hold(held);
    if (!digested) {
        return error_no_memory();
    }
    *manifest = (struct manifest){.size = bytes.length};
    manifest->part_count = bytes.length > INLINE_MAX_BYTES ? parts_for(bytes.length) : 0;
    for (size_t i = 0; i < sizeof digest; i++) {
        snprintf(manifest->sha256 + 2 * i, 3, "%02x", digest[i]);
    }
    return NULL;
}

void manifest_render(const struct manifest *manifest, struct buffer *out)
{
    buffer_printf(out, "{\"size\":%zu,\"sha256\":\"%s\",\"parts\":%zu,\"annotationsKept\":%s}",
                  manifest->size, manifest->sha256, manifest->part_count,
                  manifest->summary_kept ? "true" : "false");
}

actstore_error *manifest_parse(struct span packed, struct manifest *manifest)
{
    int64_t size = 0;
    int64_t parts = 0;
    *manifest =
        (struct manifest){.summary_kept = json_begins(json_member(packed, "annotationsKept"), 't'),
                          .is_excerpt = marks_excerpt(packed)};
    if (manifest->is_excerpt) {
        manifest->size = EXCERPT_WHOLE_BYTES;
        return NULL;
    }
    json_decode(json_inside(json_member(packed, "sha256")), manifest->sha256, SHA256_HEX_SIZE);
    if (strspn(manifest->sha256, "0123456789abcdef") != SHA256_HEX_SIZE - 1 ||
        !json_integer(json_member(packed, "size"), &size) || size <= 0 ||
        size > (int64_t)PACKED_MAX_BYTES || !json_integer(json_member(packed, "parts"), &parts) ||
        (parts != 0 && parts != (int64_t)parts_for((size_t)size))) {
        return error_new(ACTSTORE_CORRUPT, "its '_packed' is damaged");
    }
    manifest->size = (size_t)size;
    manifest->part_count = (size_t)parts;
    return NULL;
}

void part_id(const struct manifest *manifest, size_t index, char out[PART_ID_SIZE])
{
    snprintf(out, PART_ID_SIZE, "|part|%s|%zu", manifest->sha256, index);
}

void bytes_encode(struct span bytes, struct buffer *out)
{
    buffer_append_text(out, "\"");
    if (buffer_reserve(out, (bytes.length + 2) / 3 * 4 + 1)) {
        out->length +=
            (size_t)EVP_EncodeBlock((unsigned char *)out->data + out->length,
                                    (const unsigned char *)bytes.data, (int)bytes.length);
    }
    buffer_append_text(out, "\"");
}

bool bytes_decode(struct span value, struct buffer *out)
{
    /* A service may write "/" or "+" as an escape. */
    struct buffer text = {0};
    bool sound = json_unquote(value, &text) && text.length <= 2 * PART_BYTES;
    out->failed |= text.failed;
    if (sound && text.length > 0 && buffer_reserve(out, text.length)) {
        int length = EVP_DecodeBlock((unsigned char *)out->data + out->length,
                                     (const unsigned char *)text.data, (int)text.length);
        sound = length >= 3;
        if (sound) {
            length -= (text.data[text.length - 1] == '=') + (text.data[text.length - 2] == '=');
            out->length += (size_t)length;
        }
        out->data[out->length] = '\0';
    }
    buffer_free(&text);
    return sound;
}

actstore_error *shortened_restore(const struct record *shortened, const struct manifest *manifest,
                                  struct span bytes, struct record **out)
{
    *out = NULL;
    struct manifest actual = {0};
    actstore_error *error = manifest_of(bytes, &actual);
    if (!error && strcmp(actual.sha256, manifest->sha256) != 0) {
        error = error_new(ACTSTORE_CORRUPT, "its bytes do not match their SHA-256");
    }
    struct json_cursor cursor = json_cursor_of(bytes);
    error = error ? error : record_load(&cursor, out, NULL);
    if (error) {
        return error;
    }
    if (!*out || strcmp((*out)->id, shortened->id) != 0 || strcmp((*out)->ns, shortened->ns) != 0) {
        record_release(*out);
        *out = NULL;
        return error_new(ACTSTORE_CORRUPT, "its bytes are those of another record");
    }
    (*out)->updated_ms = shortened->updated_ms;
    return NULL;
}

actstore_error *shortened_summary(const struct record *shortened, struct record **out)
{
    struct json_cursor cursor = json_cursor_of(shortened->annotations);
    json_enter(&cursor, '[');
    const char *first = cursor.at;
    const char *marker = first;
    for (const char *next = first; json_next_element(&cursor); next = cursor.at) {
        marker = next;
        json_take(&cursor);
    }
    struct buffer annotations = {0};
    buffer_append_text(&annotations, "[");
    buffer_append(&annotations, first, (size_t)(marker - first));
    buffer_append_text(&annotations, "]");

    struct record draft = *shortened;
    draft.annotations = buffer_span(&annotations);
    actstore_error *error = annotations.failed ? error_no_memory() : summary_copy(&draft, out);
    buffer_free(&annotations);
    return error;
}

actstore_error *summary_copy(const struct record *record, struct record **out)
{
    struct record draft = *record;
    draft.subject = draft.logs = draft.result = draft.result_size = (struct span){0};
    draft.packed = draft.packed_bytes = (struct span){0};
    return record_copy(&draft, out);
}
