/* What the store must and may hold, worked out from what its callers were told. It knows nothing
 * of views, marks, routes or pauses. Times are on the service's clock. */
#pragma once

#include "faults/scenario.h"
#include "support/client.h"

enum {
    SPACES = 4,
    ACTIONS = 3,
    FOLLOWERS = 2,
    ENTRIES_MAX = 1 << 14,
    ANY = -1,
    /* The client id of stock OpenWhisk. Handles count from 1. */
    STOCK = 0
};

extern const char *const space_names[SPACES];
extern const char *const action_names[ACTIONS];

enum payload {
    PAYLOAD_PLAIN,
    PAYLOAD_SCRIPTS,
    PAYLOAD_FRAGILE,
    PAYLOAD_OVERSIZED
};

enum deed {
    PUT_SENT,
    PUT_ACKNOWLEDGED,
    PUT_FAILED,
    DELETE_SENT,
    DELETE_ACKNOWLEDGED,
    DELETE_FAILED
};

struct happening {
    enum deed deed;
    int client;
    int64_t at_ms;
    actstore_status status;
};

/* One key. Its two variants differ in their result alone, and conflict with each other. */
struct entry {
    uint64_t number; /* the id; its low bits are the index in model.entries */
    int space;
    int action;
    int status_code;
    enum payload payload;
    int64_t start_ms;

    bool offered[2];
    int variant; /* the one that was stored, or ANY while nobody has been told */
    int64_t first_put_ms;
    int64_t last_put_ms;
    int64_t written_ms; /* the primary's _ts, or 0 while unknown */
    int64_t stored_ms;  /* the first acknowledgement of each kind, or FOREVER_MS */
    int64_t deleted_ms;
    int deletes; /* that may have had an effect */
    bool deleted_by_stock;
    bool unstamped; /* put by a handle that may have believed in writers=actstore */

    uint32_t delivered_in_round[FOLLOWERS];
    struct buffer history; /* of struct happening */
};

struct model {
    const struct scenario *scenario;
    struct entry *entries[ENTRIES_MAX]; /* in order of creation */
    size_t count;
    struct space {
        struct entry *entries[ENTRIES_MAX]; /* in list order */
        size_t count;
    } spaces[SPACES];
};

struct question {
    int space;
    int action;      /* or ANY */
    int status_code; /* or ANY */
    bool failures;   /* any code but 0 */
    int64_t since_ms;
    int64_t upto_ms;
    const struct entry *after;
    size_t skip;
    size_t limit;
    bool docs;
};

/* Who asked, and when. */
struct vantage {
    int client;
    int64_t asked_ms;
    int64_t answered_ms;
    int64_t watermark_ms; /* 0 unless the answer is as of one */
    bool ahead_of_view;   /* that time is the handle's own, and no watermark */
};

enum showing {
    MUST_NOT_SHOW,
    MAY_SHOW,
    MUST_SHOW
};

/* Completes `number`, whose high bits the draft gives. */
struct entry *model_add(struct model *model, struct entry draft);
void model_free(struct model *model);
/* By the `activationId` of a JSON object, or NULL. */
struct entry *model_find(const struct model *model, struct span id);
void model_note(struct entry *entry, struct happening happening);

enum showing model_showing(const struct model *model, const struct entry *entry,
                           const struct vantage *vantage);
/* Whether such an acknowledgement binds what the asker sees. */
bool model_knows(const struct model *model, const struct entry *entry, enum deed acknowledgement,
                 const struct vantage *vantage);
/* The record lives at least until then, unless it is deleted. */
int64_t model_lives_until_ms(const struct model *model, const struct entry *entry);

bool entry_is_listed_before(const struct entry *a, const struct entry *b);
/* Whether a put or delete still lacks an acknowledgement at that time. */
bool entry_is_half_done(const struct entry *entry, int64_t at_ms);
size_t entry_log_bytes(const struct entry *entry);
void entry_render_result(const struct entry *entry, int variant, struct buffer *out);
void entry_render(const struct entry *entry, int variant, struct buffer *out);
void entry_describe(const struct entry *entry, struct buffer *out);

/* The newest 200 summaries. */
struct question question_of(int space);
bool question_selects(const struct question *question, const struct entry *entry);
/* As query terms, without the cursor. */
void question_render(const struct question *question, struct buffer *out);
