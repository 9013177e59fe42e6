#include "faults/stock.h"

#include "support/openwhisk.h"

#include <stdio.h>

enum {
    KEY_SIZE = 64
};

static const char *key_of(const struct entry *entry, char key[KEY_SIZE])
{
    char id[ACTIVATION_ID_SIZE];
    snprintf(key, KEY_SIZE, "%s|%s", space_names[entry->space], activation_id(entry->number, id));
    return key;
}

enum holding stock_peek(struct run *run, struct entry *entry)
{
    char key[KEY_SIZE];
    key_of(entry, key);
    const char *document = sim_document(run->world->sim, PRIMARY, key, key, run_now_ms(run));
    if (!document || json_member(span_of(document), "_deleted").data) {
        return document ? HOLDS_TOMBSTONE : HOLDS_NOTHING;
    }
    int64_t written_s = 0;
    assert_true(json_integer(json_member(span_of(document), "_ts"), &written_s));
    entry->written_ms = written_s * SECOND_MS;
    return HOLDS_RECORD;
}

/* Faults apply as to any client, so it is the primary's content that says how the write ended. */
static void write_document(struct run *run, struct entry *entry, bool deleting)
{
    char key[KEY_SIZE];
    struct buffer body = {0};
    entry_render(entry, entry->variant == 1, &body);
    openwhisk_write(run->world, &body, space_names[entry->space], action_names[entry->action],
                    entry->number, deleting);
    buffer_free(&body);
    run_count(run, TALLY_STOCK_WRITES, 1);
    run_trace(run, "OpenWhisk %s %s", deleting ? "deletes" : "puts", key_of(entry, key));
}

static void note(struct run *run, struct entry *entry, enum deed deed)
{
    model_note(entry, (struct happening){.deed = deed, .client = STOCK, .at_ms = run_now_ms(run)});
}

void stock_put(struct run *run, struct entry *entry)
{
    entry->offered[0] = true;
    note(run, entry, PUT_SENT);
    write_document(run, entry, false);
    note(run, entry, stock_peek(run, entry) == HOLDS_RECORD ? PUT_ACKNOWLEDGED : PUT_FAILED);
}

void stock_delete(struct run *run, struct entry *entry)
{
    if (entry->payload >= PAYLOAD_FRAGILE || stock_peek(run, entry) != HOLDS_RECORD) {
        return;
    }
    write_document(run, entry, true);
    if (stock_peek(run, entry) == HOLDS_TOMBSTONE) {
        note(run, entry, DELETE_SENT);
        note(run, entry, DELETE_ACKNOWLEDGED);
        run->stock_deleted_ms[entry->space] = run_now_ms(run);
    }
}
