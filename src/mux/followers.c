/* A view reader for those outside the multiplexer, who cannot embed one. */
#include "mux/load/load_control.h"
#include "mux/view_reader.h"

#include <stdlib.h>

struct view_reader *view_reader_open(struct mux *mux, const char *ns, bool is_new)
{
    struct view_reader *reader = calloc(1, sizeof *reader);
    if (reader && !(reader->cache = ns_hold(mux, ns))) {
        free(reader);
        return NULL;
    }
    if (reader && mux->local) {
        local_on_list(mux->local);
        reader->wants_round = is_new || !local_has_round(mux->local, reader->cache->shown.rounds);
    }
    return reader;
}

const struct coverage *view_reader_coverage(const struct view_reader *reader)
{
    return &reader->coverage;
}

struct tier *view_reader_fresh_local_view(const struct view_reader *reader)
{
    return reader->coverage.trusted && reader->has_had_round ? mux_read_view(reader->cache->mux)
                                                             : NULL;
}

void view_reader_count_round(struct view_reader *reader, enum reason reason)
{
    struct mux *mux = reader->cache->mux;
    mux->runtime->metrics.answers[reason]++;
    if (reason_source(reason) & ACTSTORE_PRIMARY) {
        mux_primary_ranges(mux);
    }
    if (coverage_invites_reader(&reader->coverage)) {
        load_on_read(reader->cache, true);
    }
}

void view_reader_close(struct view_reader *reader)
{
    if (reader) {
        ns_release(reader->cache);
        free(reader);
    }
}
