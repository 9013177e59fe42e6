#include "faults/stock.h"

#include "support/openwhisk.h"

bool stock_may_write(const struct run *run)
{
    return !run->scenario.sqlite && run->scenario.intake == NO_KAFKA &&
           run->operator_state.fed_since_ms != FOREVER_MS;
}

/* Faults apply as to any client, so it is the primary's content that says whether it was written.
 */
static bool write_document(struct run *run, struct entry *entry, int variant, bool deleting)
{
    char key[KEY_SIZE];
    size_t versions = entry->version_count;
    struct buffer body = {0};
    entry_render(entry, variant, &body);
    openwhisk_write(run->world, &body, space_names[entry->space], action_names[entry->action],
                    entry->number, deleting);
    buffer_free(&body);
    run_count(run, TALLY_STOCK_WRITES, 1);
    run_trace(run, "OpenWhisk %s %s", deleting ? "deletes" : "puts", entry_key(entry, key));
    entry_add_history(entry, run_now_ms(run), OUTSIDER, "OpenWhisk",
                      deleting ? "deletes it" : "puts it");
    return entry->version_count > versions;
}

void stock_put(struct run *run, struct entry *entry)
{
    if (write_document(run, entry, 0, false)) {
        entry->versions[entry->version_count - 1].put_ms = run_now_ms(run);
    }
}

void stock_delete(struct run *run, struct entry *entry)
{
    const struct version *current = model_current(&run->model, entry, run_now_ms(run));
    if (entry->payload < PAYLOAD_FRAGILE && current && current->content == CONTENT_RECORD &&
        write_document(run, entry, current->variant, true)) {
        struct version *deleted = &entry->versions[entry->version_count - 2];
        deleted->deleted_ms = run_now_ms(run);
        deleted->deleted_by_stock = true;
    }
}

/* OpenWhisk names its actions "namespace|name" too. */
void stock_put_foreign(struct run *run, struct entry *entry)
{
    char key[KEY_SIZE];
    struct buffer document = {0};
    entry_key(entry, key);
    buffer_printf(&document, "{\"id\":\"%s\",\"namespace\":\"%s\",\"name\":\"%s\"%s}", key,
                  space_names[entry->space], strchr(key, '|') + 1,
                  one_in(&run->dice, 2) ? ",\"entityType\":\"action\"" : "");
    stranger_try_upsert(run->world, "/dbs/whisks/colls/" PRIMARY "/docs", key,
                        buffer_span(&document));
    run_trace(run, "a foreign document takes the key %s", key);
    buffer_free(&document);
}
