#include "backend/entries.h"

void entries_append(struct buffer *entries, bool is_record, struct span partition, struct span id,
                    struct span detail)
{
    const struct span fields[] = {span_of(is_record ? "record" : ""), partition, id, detail};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        buffer_append_span(entries, fields[i]);
        buffer_append(entries, "", 1);
    }
}

static struct span take_field(struct span *rest)
{
    struct span field = span_of(rest->data);
    rest->data += field.length + 1;
    rest->length -= field.length + 1;
    return field;
}

bool entries_next(struct span *rest, struct tier_entry *entry)
{
    if (rest->length == 0) {
        return false;
    }
    entry->is_record = take_field(rest).length > 0;
    entry->partition = take_field(rest).data;
    entry->id = take_field(rest).data;
    entry->detail = take_field(rest);
    return true;
}
