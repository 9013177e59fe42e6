/* Dumps wrap their records, as in {"docs":[...]}, and every tool names the members differently. So
 * a wrapper is told by what it holds. A value is kept as a possible record until it proves a
 * wrapper, in one of two ways:
 *
 *  - An object in one of its arrays has an "activationId" before the value has shown one outside
 *    its arrays. A result or an annotation does not count, as it may hold anything.
 *  - It ends, breaks or outgrows a record, with objects in an array and no record's fields.
 *
 * Then it is scanned again from its start, and no longer kept. Each array of objects in it is a
 * list of records. */
#include "record/splitter_step.h"

#include "record/fields.h"
#include "record/mistakes.h"

void wrapper_resume(struct splitter *splitter, struct place start, uint64_t depth)
{
    splitter->item = (struct item){
        .start = start, .indent = splitter->indent, .depth = depth, .is_wrapper = true};
    splitter->state = SPLIT_ITEM;
}

static bool unwrap(struct splitter *splitter)
{
    struct item *item = &splitter->item;
    struct record_list *list = &splitter->list;
    if (!can_afford_rescan(splitter)) {
        item->may_wrap = false; /* actstore_put refuses it */
        return false;
    }
    splitter->rescanned += splitter->at.offset - item->start.offset;
    splitter->at = item->start;
    splitter->indent = item->indent;
    splitter->line_has_text = true;
    /* A list that holds a wrapper becomes part of that wrapper. */
    wrapper_resume(splitter, list->open ? list->start : item->start,
                   list->open ? list->wrapper_depth + 1 : 0);
    list->open = false;
    return true;
}

static enum member_name classify(struct span name)
{
    if (span_is(name, "activationId")) {
        return NAME_ID;
    }
    if (span_is(name, "response") || span_is(name, "annotations")) {
        return NAME_HOLDER;
    }
    if (span_is(name, "result") || span_is(name, "value")) {
        return NAME_DATA;
    }
    return is_record_field(name) ? NAME_FIELD : NAME_OTHER;
}

void wrapper_note_string(struct splitter *splitter)
{
    struct item *item = &splitter->item;
    uint64_t length = splitter->at.offset - item->string_offset;
    item->name = length < LOOK_BACK_BYTES
                     ? classify((struct span){byte_at(splitter, item->string_offset), length})
                     : NAME_OTHER;
}

void wrapper_note_member(struct splitter *splitter, struct outcome *outcome)
{
    struct item *item = &splitter->item;
    enum member_name name = item->name;
    if (item->is_wrapper) {
        if (name == NAME_ID) {
            report(splitter, outcome, item->start,
                   "this object has an 'activationId' beside its array of records, and only the "
                   "array is read");
        }
        return;
    }
    if (item->data_depth > 0 && item->depth > item->data_depth) {
        return;
    }
    item->may_hold_data |= name == NAME_HOLDER;
    item->data_depth = item->may_hold_data && name == NAME_DATA ? item->depth : 0;
    if (item->array_depth == 0) {
        item->has_fields |= name == NAME_HOLDER || name == NAME_FIELD;
        item->may_wrap = name != NAME_ID;
    } else if (name == NAME_ID) {
        unwrap(splitter);
    }
}

bool wrapper_try_last(struct splitter *splitter)
{
    const struct item *item = &splitter->item;
    if (!item->may_wrap || !item->has_elements || item->has_fields) {
        return false;
    }
    /* In text that is not JSON, the fields may just have gone unrecognised. */
    struct span text = item_text(splitter);
    return (item->depth > 0 ? !mistake_of(text) : is_valid_json(text)) && unwrap(splitter);
}
