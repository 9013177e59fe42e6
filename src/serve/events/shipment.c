#include "serve/events/shipment.h"

#include <stdlib.h>

/* Offsets in the text. The record is the end of its event, but for the empty line. */
struct place {
    size_t event;
    size_t record;
    size_t end;
};

struct shipment *shipment_new(void)
{
    static uint64_t last_serial;
    struct shipment *shipment = calloc(1, sizeof *shipment);
    if (shipment) {
        shipment->serial = ++last_serial;
        shipment->references = 1;
    }
    return shipment;
}

void shipment_release(struct shipment *shipment)
{
    if (shipment && --shipment->references == 0) {
        claim_end(&shipment->claim);
        buffer_free(&shipment->text);
        buffer_free(&shipment->places);
        free(shipment);
    }
}

/* Compact JSON has no line break, so a record is one line of data. */
bool shipment_add(struct shipment *shipment, struct span record, const char *id)
{
    struct buffer *text = &shipment->text;
    struct place place = {.event = text->length};
    buffer_printf(text, "id: %s\ndata: ", id);
    place.record = text->length;
    buffer_append_span(text, record);
    buffer_append_text(text, "\n\n");
    place.end = text->length;
    if (!text->failed) {
        buffer_append(&shipment->places, &place, sizeof place);
    }
    return !text->failed && !shipment->places.failed;
}

size_t shipment_count(const struct shipment *shipment)
{
    return shipment->places.length / sizeof(struct place);
}

size_t shipment_bytes(const struct shipment *shipment)
{
    return shipment->text.length;
}

static const struct place *place_of(const struct shipment *shipment, size_t index)
{
    return (const struct place *)(const void *)shipment->places.data + index;
}

struct span shipment_record(const struct shipment *shipment, size_t index)
{
    const struct place *place = place_of(shipment, index);
    return (struct span){shipment->text.data + place->record, place->end - 2 - place->record};
}

static void on_given_back(const void *data, size_t length, void *shipment)
{
    (void)data;
    (void)length;
    shipment_release(shipment);
}

bool shipment_lend(struct shipment *shipment, const bool *wanted, struct evbuffer *out)
{
    size_t count = shipment_count(shipment);
    for (size_t first = 0, beyond = 0; first < count; first = beyond + 1) {
        for (beyond = first; beyond < count && (!wanted || wanted[beyond]);) {
            beyond++;
        }
        if (beyond == first) {
            continue;
        }
        size_t from = place_of(shipment, first)->event;
        if (evbuffer_add_reference(out, shipment->text.data + from,
                                   place_of(shipment, beyond - 1)->end - from, on_given_back,
                                   shipment) != 0) {
            return false;
        }
        shipment->references++;
    }
    return true;
}
