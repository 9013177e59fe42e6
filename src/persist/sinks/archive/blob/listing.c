#include "persist/sinks/archive/blob/listing.h"

#include <expat.h>

struct reading {
    struct span prefix;
    struct buffer *names;
    struct buffer *marker;
    struct buffer text; /* of the element that began last */
    struct buffer name; /* of the entry that is open */
    bool is_empty;      /* likewise */
    bool is_listing;
};

static void on_start(void *user, const XML_Char *element, const XML_Char **attributes)
{
    struct reading *reading = user;
    (void)attributes;
    reading->is_listing |= strcmp(element, "EnumerationResults") == 0;
    reading->names->failed |= reading->text.failed;
    buffer_clear(&reading->text);
}

static void on_text(void *user, const XML_Char *text, int length)
{
    buffer_append(&((struct reading *)user)->text, text, (size_t)length);
}

static void end_entry(struct reading *reading)
{
    const struct buffer *name = &reading->name;
    size_t skipped = reading->prefix.length;
    if (!reading->is_empty && name->length > skipped &&
        memcmp(name->data, reading->prefix.data, skipped) == 0) {
        buffer_append(reading->names, name->data + skipped, name->length - skipped + 1);
    }
    reading->names->failed |= name->failed;
    buffer_clear(&reading->name);
}

static void on_end(void *user, const XML_Char *element)
{
    struct reading *reading = user;
    struct span text = buffer_span(&reading->text);
    if (strcmp(element, "Name") == 0) {
        buffer_clear(&reading->name);
        buffer_append_span(&reading->name, text);
    } else if (strcmp(element, "Content-Length") == 0) {
        reading->is_empty = span_is(text, "0");
    } else if (strcmp(element, "NextMarker") == 0) {
        buffer_append_span(reading->marker, text);
    } else if (strcmp(element, "Blob") == 0 || strcmp(element, "BlobPrefix") == 0) {
        /* A folder of a Data Lake account has properties too, with a length of 0. */
        reading->is_empty &= strcmp(element, "Blob") == 0;
        end_entry(reading);
        reading->is_empty = false;
    }
}

actstore_error *listing_read(struct span xml, struct span prefix, struct buffer *names,
                             struct buffer *marker)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser) {
        return error_no_memory();
    }
    struct reading reading = {.prefix = prefix, .names = names, .marker = marker};
    buffer_clear(marker);
    XML_SetUserData(parser, &reading);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool sound = XML_Parse(parser, xml.data, (int)xml.length, XML_TRUE) == XML_STATUS_OK;
    bool no_memory = XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY || reading.text.failed ||
                     names->failed || marker->failed;
    XML_ParserFree(parser);
    buffer_free(&reading.text);
    buffer_free(&reading.name);
    if (no_memory) {
        return error_no_memory();
    }
    return sound && reading.is_listing
               ? NULL
               : error_new(ACTSTORE_SETUP, "the reply is not a listing of Blob storage");
}
