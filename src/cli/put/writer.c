/* One put at a time would leave the store idle for a round trip per record, and putting a whole
 * file at once would use unbounded memory and let requests time out in the queue. So the records
 * in flight form a sliding window over the input: a ring of slots, bounded by count and by bytes.
 * The window grows by one for each quick put, and shrinks by one for each slow put.
 *
 * Puts finish in any order, but slots are retired only from the oldest end, so errors are reported
 * in the order of the input. When two records in the window have the same activation id, the later
 * starts only after the earlier was retired, so the first in the file wins, as it would if they
 * were put one by one.
 *
 * The library's I/O thread only fills a slot's outcome. All else happens on the main thread, in
 * `advance`. One record that is being retried holds back the whole window. */
#include "cli/put/writer.h"

#include "cli/put/fingerprint.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#define TALLY_FORMAT "stored %" PRIu64 ", skipped %" PRIu64 ", failed %" PRIu64

enum {
    MOST_SLOTS = 2048, /* two of SQLite's group commits */
    FEWEST_SLOTS = 16,
    /* With this many in flight the store stays busy through a nap. */
    NAP_FROM_SLOTS = 512,
    NAP_MS = 2,
    MOST_BYTES = 8 << 20,
    /* The window grows while puts take less than this, and shrinks otherwise. A store with few
     * request units would let a long queue time out. */
    SLOW_PUT_MS = 1000,
    RETRY_PAUSE_MS = 500,
    FULL_QUEUE_PAUSE_MS = 10,
    PROGRESS_INTERVAL_MS = 250,
    MENTION_INTERVAL_MS = 10000
};

struct tally {
    uint64_t stored;
    uint64_t skipped;
    uint64_t failed;
};

enum slot_state {
    SLOT_WAITING,
    SLOT_IN_FLIGHT,
    SLOT_SETTLED
};

struct slot {
    enum slot_state state;
    char *text; /* the record, then the name of its file */
    size_t length;
    struct origin origin;
    uint64_t turn;    /* it starts once `oldest` has reached this, so the first under a key wins */
    int64_t due_tick; /* when it started, or may start again */
    int64_t failing_since_tick; /* or 0 */
    struct outcome outcome;     /* the I/O thread's while in flight */
};

struct writer {
    actstore_store *store;
    uint32_t flags;
    int64_t retry_ms;

    /* Records are numbered as they come. Those from `oldest` to before `next` hold a slot. */
    uint64_t oldest;
    uint64_t next;
    size_t window;
    size_t bytes;
    struct slot slots[MOST_SLOTS];
    uint64_t fingerprints[MOST_SLOTS]; /* apart from the slots, to be searched quickly */

    struct tally tally;
    bool store_has_answered;
    bool gave_up;
    int64_t queue_full_until_tick;
    int64_t progress_due_tick;
    int64_t mention_due_tick;
};

static struct slot *slot_of(struct writer *writer, uint64_t number)
{
    return &writer->slots[number % MOST_SLOTS];
}

bool writer_has_stopped(const struct writer *writer)
{
    return writer->gave_up || cli_signal_count() > 0;
}

static void give_up(struct writer *writer, const char *why)
{
    if (!writer->gave_up) {
        cli_fail("%s", why);
        writer->gave_up = true;
        actstore_cancel(writer->store, 0);
    }
}

static bool blames_the_record(const actstore_error *error)
{
    actstore_status status = actstore_error_status(error);
    return status == ACTSTORE_INVALID || status == ACTSTORE_CONFLICT ||
           status == ACTSTORE_TOO_LARGE;
}

/* The library has already retried. A store that was never reached is likely misnamed. */
static bool is_worth_repeating(const struct writer *writer, const struct slot *slot,
                               int64_t now_tick)
{
    const actstore_error *error = slot->outcome.error;
    return actstore_error_retriable(error) &&
           now_tick - slot->failing_since_tick < writer->retry_ms &&
           (writer->store_has_answered || actstore_error_status(error) == ACTSTORE_THROTTLED ||
            actstore_error_status(error) == ACTSTORE_BUSY);
}

static void mention_retry(struct writer *writer, const actstore_error *error, int64_t now_tick)
{
    if (now_tick >= writer->mention_due_tick) {
        cli_note("%s; trying again", actstore_error_message(error));
        writer->mention_due_tick = now_tick + MENTION_INTERVAL_MS;
    }
}

static void handle_outcome(struct writer *writer, struct slot *slot, int64_t now_tick)
{
    actstore_error *error = slot->outcome.error;
    slot->state = SLOT_SETTLED;
    if (!error || blames_the_record(error)) {
        writer->store_has_answered |= error ? actstore_error_status(error) == ACTSTORE_CONFLICT
                                            : actstore_result_count(slot->outcome.result) > 0;
        return;
    }
    slot->failing_since_tick = slot->failing_since_tick ? slot->failing_since_tick : now_tick;
    if (is_worth_repeating(writer, slot, now_tick)) {
        mention_retry(writer, error, now_tick);
        slot->state = SLOT_WAITING;
        slot->due_tick = now_tick + RETRY_PAUSE_MS;
    } else {
        give_up(writer, actstore_error_message(error));
    }
    actstore_error_free(error);
    slot->outcome.error = NULL;
}

static void start(struct writer *writer, struct slot *slot, int64_t now_tick)
{
    if (now_tick < slot->due_tick || now_tick < writer->queue_full_until_tick ||
        writer->oldest < slot->turn) {
        return;
    }
    actstore_error *refusal = NULL;
    slot->outcome.ready = false;
    slot->due_tick = now_tick;
    actstore_status status =
        actstore_put_async(writer->store, slot->text, slot->length, writer->flags, cli_on_outcome,
                           &slot->outcome, NULL, &refusal);
    if (status == ACTSTORE_OK) {
        slot->state = SLOT_IN_FLIGHT;
    } else if (status == ACTSTORE_BUSY) {
        writer->queue_full_until_tick = now_tick + FULL_QUEUE_PAUSE_MS;
        actstore_error_free(refusal);
    } else {
        slot->outcome.error = refusal;
        handle_outcome(writer, slot, now_tick);
    }
}

static void adapt_window(struct writer *writer, int64_t took_ms)
{
    if (took_ms < SLOW_PUT_MS) {
        writer->window += writer->window < MOST_SLOTS;
    } else {
        writer->window -= writer->window > FEWEST_SLOTS;
    }
}

/* A slot with neither a result nor an error was given up, for a cause that was reported once. */
static void retire_oldest(struct writer *writer)
{
    struct slot *slot = slot_of(writer, writer->oldest++);
    if (!slot->outcome.result) {
        writer->tally.failed++;
    } else if (actstore_result_count(slot->outcome.result) > 0) {
        writer->tally.stored++;
    } else {
        writer->tally.skipped++;
    }
    if (slot->outcome.error && slot->origin.line == 0) {
        cli_fail("%s: %s", slot->origin.file, actstore_error_message(slot->outcome.error));
    } else if (slot->outcome.error) {
        cli_fail("%s:%" PRIu64 ":%" PRIu64 ": %s", slot->origin.file, slot->origin.line,
                 slot->origin.column, actstore_error_message(slot->outcome.error));
    }
    writer->bytes -= slot->length;
    actstore_result_free(slot->outcome.result);
    actstore_error_free(slot->outcome.error);
    free(slot->text);
}

static void show_progress(struct writer *writer, int64_t now_tick)
{
    if (now_tick >= writer->progress_due_tick && writer->oldest > 0) {
        cli_progress(TALLY_FORMAT, writer->tally.stored, writer->tally.skipped,
                     writer->tally.failed);
        writer->progress_due_tick = now_tick + PROGRESS_INTERVAL_MS;
    }
}

/* Does all that can be done now. Returns when to look again if no put calls back first. */
static int64_t advance(struct writer *writer)
{
    int64_t now_tick = clock_tick();
    int64_t pause_ms = RETRY_PAUSE_MS;
    if (cli_signal_count() > 1) {
        give_up(writer, "cancelling the writes in flight");
    }
    for (uint64_t number = writer->oldest; number < writer->next; number++) {
        struct slot *slot = slot_of(writer, number);
        if (slot->state == SLOT_IN_FLIGHT && slot->outcome.ready) {
            adapt_window(writer, now_tick - slot->due_tick);
            handle_outcome(writer, slot, now_tick);
        }
        if (slot->state == SLOT_WAITING && writer->gave_up) {
            slot->state = SLOT_SETTLED;
        } else if (slot->state == SLOT_WAITING) {
            start(writer, slot, now_tick);
        }
        if (slot->state == SLOT_SETTLED && number == writer->oldest) {
            retire_oldest(writer);
        }
    }
    if (now_tick < writer->queue_full_until_tick) {
        pause_ms = FULL_QUEUE_PAUSE_MS;
    }
    show_progress(writer, now_tick);
    return now_tick + pause_ms;
}

static bool has_room(const struct writer *writer, size_t length)
{
    size_t held = (size_t)(writer->next - writer->oldest);
    return held == 0 || (held < writer->window && writer->bytes + length <= MOST_BYTES);
}

static void wait_for_room(struct writer *writer, size_t length)
{
    while (!has_room(writer, length)) {
        int64_t until_tick = advance(writer);
        if (has_room(writer, length)) {
            return;
        }
        if (writer->next - writer->oldest >= NAP_FROM_SLOTS) {
            poll(NULL, 0, NAP_MS); /* lets outcomes gather, so that each is not a wake-up */
        }
        cli_sleep_until(until_tick);
    }
}

static void drain(struct writer *writer)
{
    wait_for_room(writer, MOST_BYTES + 1);
}

bool writer_await_input(struct writer *writer, int descriptor)
{
    for (;;) {
        int64_t until_tick = advance(writer);
        if (writer_has_stopped(writer)) {
            return false;
        }
        if (cli_await(descriptor, POLLIN, until_tick)) {
            return true;
        }
    }
}

bool writer_await_outcome(struct writer *writer, const struct outcome *outcome)
{
    for (;;) {
        int64_t until_tick = advance(writer);
        if (writer_has_stopped(writer) || outcome->ready) {
            return !writer_has_stopped(writer);
        }
        cli_sleep_until(until_tick);
    }
}

/* The turn that comes after every held record with this fingerprint. */
static uint64_t turn_of(const struct writer *writer, uint64_t fingerprint)
{
    for (uint64_t turn = writer->next; fingerprint && turn > writer->oldest; turn--) {
        if (writer->fingerprints[(turn - 1) % MOST_SLOTS] == fingerprint) {
            return turn;
        }
    }
    return 0;
}

static struct slot *hold(struct writer *writer, struct origin origin, const char *json,
                         size_t length)
{
    wait_for_room(writer, length);
    size_t name_size = strlen(origin.file) + 1;
    char *text = malloc(length + name_size);
    if (!text) {
        give_up(writer, "out of memory");
        writer->tally.failed++;
        return NULL;
    }
    memcpy(text, json, length);
    origin.file = memcpy(text + length, origin.file, name_size);
    uint64_t fingerprint = fingerprint_of(json, length);
    struct slot *slot = slot_of(writer, writer->next);
    *slot = (struct slot){
        .text = text, .length = length, .origin = origin, .turn = turn_of(writer, fingerprint)};
    writer->fingerprints[writer->next++ % MOST_SLOTS] = fingerprint;
    writer->bytes += length;
    return slot;
}

void writer_put(struct writer *writer, struct origin origin, const char *json, size_t length)
{
    struct slot *slot = hold(writer, origin, json, length);
    if (slot && !writer->gave_up) {
        start(writer, slot, clock_tick());
    }
}

void writer_refuse(struct writer *writer, struct origin origin, actstore_error *error)
{
    struct slot *slot = hold(writer, origin, "", 0);
    if (slot) {
        slot->outcome.error = error;
        slot->state = SLOT_SETTLED;
    } else {
        actstore_error_free(error);
    }
}

void writer_skip(struct writer *writer, uint64_t count)
{
    writer->tally.skipped += count;
}

void writer_refuse_file(struct writer *writer, const char *file, const char *why)
{
    drain(writer);
    cli_fail("%s%s%s", file ? file : "", file ? ": " : "", why);
    writer->tally.failed++;
}

struct writer *writer_new(actstore_store *store, uint32_t flags, int64_t retry_ms)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (writer) {
        writer->store = store;
        writer->flags = flags;
        writer->retry_ms = retry_ms;
        writer->window = FEWEST_SLOTS;
        writer->progress_due_tick = clock_tick() + PROGRESS_INTERVAL_MS;
    }
    return writer;
}

int writer_finish(struct writer *writer)
{
    drain(writer);
    struct tally tally = writer->tally;
    bool stopped = writer_has_stopped(writer);
    free(writer);
    if (stopped) {
        cli_note("stopped early; putting the same input again is safe, and stores the rest");
    }
    cli_note(TALLY_FORMAT, tally.stored, tally.skipped, tally.failed);
    return stopped || tally.failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
