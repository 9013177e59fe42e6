#include "faults/archive.h"

#include "faults/checker.h"
#include "faults/kafka.h"
#include "faults/persisters.h"

#include <glob.h>
#include <inttypes.h>
#include <zlib.h>

enum {
    LINE_SIZE = 4 << 20
};

static void read_files(struct run *run)
{
    static char line[LINE_SIZE];
    glob_t found = {0};
    glob(ARCHIVE_FOLDER "/date=*/hour=*/*.jsonl.gz", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        gzFile file = gzopen(found.gl_pathv[i], "rb");
        size_t lines = 0;
        for (; gzgets(file, line, sizeof line); lines++) {
            check_record(run, NULL, span_of(line), true).entry->archived = true;
        }
        assert_int_equal(gzclose(file), Z_OK);
        run_trace(run, "%s has %zu records", found.gl_pathv[i], lines);
        run_count(run, TALLY_ARCHIVED, lines);
    }
    globfree(&found);
}

static void count_missing(struct run *run, const struct entry *entry, bool source_dropped_it,
                          uint64_t *missing)
{
    if (!source_dropped_it) {
        run_fail(run, NULL, entry, "the archive lacks it");
    }
    uint64_t lost = persisters_lost(run, ROLE_ARCHIVER);
    if (++*missing > lost) {
        run_fail(run, NULL, entry, "the archive lacks more than the %" PRIu64 " that it reported",
                 lost);
    }
    run_count(run, TALLY_ARCHIVE_LOSSES, 1);
}

/* The change feed has only what nobody deleted, by itself or with its container. */
static void check_against_primary(struct run *run)
{
    uint64_t missing = 0;
    /* A loss is told by the age of the archive's position, which a clock that steps conceals. */
    int64_t answers_from_ms = run->model.step_count ? FOREVER_MS : run->archive_began_ms;
    for (size_t i = 0; i < run->model.count; i++) {
        const struct entry *entry = run->model.entries[i];
        if (entry->archived || entry->version_count == 0) {
            continue;
        }
        const struct version *latest = &entry->versions[entry->version_count - 1];
        if (latest->content != CONTENT_RECORD || latest->dropped_ms != FOREVER_MS) {
            continue;
        }
        struct vantage now = model_vantage(&run->model, run_now_ms(run), run_now_ms(run));
        bool expired = !model_outlasts(&run->model, entry, latest, &now);
        if (!expired || (latest->date_ms > answers_from_ms && !latest->expired_unseen)) {
            count_missing(run, entry, expired, &missing);
        }
    }
}

static void check_against_topic(struct run *run)
{
    uint64_t missing = 0;
    for (size_t partition = 0; partition < FAKE_PARTITIONS; partition++) {
        int64_t low = run->kafka.topic.partitions[partition].low;
        const struct produced *message = NULL;
        for (int64_t offset = 0; (message = kafka_message(run, partition, offset)); offset++) {
            if (!message->entry->archived) {
                count_missing(run, message->entry, offset < low, &missing);
            }
        }
    }
}

void archive_check(struct run *run)
{
    if (run->scenario.archive != NO_ARCHIVE) {
        read_files(run);
        (run->scenario.archive == ARCHIVE_OF_KAFKA ? check_against_topic
                                                   : check_against_primary)(run);
    }
}
