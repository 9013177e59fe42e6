#include "backend/excerpt.h"

#define ANNOTATIONS_MAX_BYTES ((size_t)256 << 10)

struct record excerpt_of(const struct record *record)
{
    struct record draft = *record;
    draft.subject = draft.logs = draft.result = draft.result_size = (struct span){0};
    draft.packed_bytes = (struct span){0};
    draft.packed = span_of("{\"excerpt\":true,\"annotationsKept\":true}");
    if (draft.annotations.length > ANNOTATIONS_MAX_BYTES) {
        draft.annotations = span_of("[]");
        draft.packed = span_of("{\"excerpt\":true}");
    }
    draft.size += draft.packed.length;
    return draft;
}

bool marks_excerpt(struct span packed)
{
    return json_begins(json_member(packed, "excerpt"), 't');
}

actstore_error *copy_agrees(const struct record *original, const struct record *copy, bool *agrees)
{
    struct record expected = marks_excerpt(copy->packed) ? excerpt_of(original) : *original;
    return record_equal(&expected, copy, agrees);
}
