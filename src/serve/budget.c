#include "serve/budget.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

#define MB INT64_C(1000000)
#define MIB (INT64_C(1) << 20)

enum {
    /* What no claim covers: the connections, the store's caches, and the pages or parts that the
     * one large read has in flight. */
    OVERHEAD_MB = 160,
    FREE_PER_HELD = 4
};

static const struct {
    int64_t bound_bytes;
    int64_t claim_bytes;
    int64_t sixteenths; /* of the memory that is left after the overhead */
} plans[LANE_COUNT] = {
    [LANE_SMALL] = {MIB, MIB, 9},
    /* Packed records are in memory twice while they are put together. */
    [LANE_MEDIUM] = {8 * MIB, 16 * MIB, 5},
    [LANE_LARGE] = {256 * MIB, 256 * MIB, 2},
};

/* One tenant in one lane. It exists while it has a claim. */
struct account {
    struct table_entry entry;
    struct lane *lane;
    int64_t held_bytes;
    size_t claims;
    TAILQ_HEAD(, claim) waiting;
    TAILQ_ENTRY(account) link;
    char ns[];
};

void budget_init(struct budget *budget, int64_t memory_mb)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct lane *lane = &budget->lanes[i];
        *lane =
            (struct lane){.free_bytes = (memory_mb - OVERHEAD_MB) * MB / 16 * plans[i].sixteenths,
                          .claim_bytes = plans[i].claim_bytes};
        TAILQ_INIT(&lane->rotation);
    }
}

static void account_free(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct account, entry));
}

void budget_free(struct budget *budget)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        table_free(&budget->lanes[i].accounts, account_free);
    }
}

size_t lane_bound(enum lane_id lane)
{
    return (size_t)plans[lane].bound_bytes;
}

static struct account *account_of(struct lane *lane, const char *ns)
{
    struct table_entry *entry = table_find(&lane->accounts, ns);
    if (entry) {
        return CONTAINER_OF(entry, struct account, entry);
    }
    size_t size = strlen(ns) + 1;
    struct account *account = calloc(1, sizeof *account + size);
    if (!account) {
        return NULL;
    }
    account->lane = lane;
    TAILQ_INIT(&account->waiting);
    memcpy(account->ns, ns, size);
    if (!table_add(&lane->accounts, &account->entry, account->ns)) {
        free(account);
        return NULL;
    }
    return account;
}

static bool has_room(const struct account *account)
{
    return account->held_bytes * FREE_PER_HELD < account->lane->free_bytes;
}

static void set_bytes(struct claim *claim, int64_t bytes)
{
    claim->account->held_bytes += bytes - claim->bytes;
    claim->account->lane->free_bytes -= bytes - claim->bytes;
    claim->bytes = bytes;
}

static void grant(struct claim *claim)
{
    claim->granted = true;
    set_bytes(claim, claim->account->lane->claim_bytes);
}

static void stop_waiting(struct claim *claim)
{
    struct account *account = claim->account;
    TAILQ_REMOVE(&account->waiting, claim, link);
    if (TAILQ_EMPTY(&account->waiting)) {
        TAILQ_REMOVE(&account->lane->rotation, account, link);
    }
}

static void go_last(struct account *account)
{
    if (!TAILQ_EMPTY(&account->waiting)) {
        TAILQ_REMOVE(&account->lane->rotation, account, link);
        TAILQ_INSERT_TAIL(&account->lane->rotation, account, link);
    }
}

static struct account *first_with_room(const struct lane *lane)
{
    struct account *account = lane->free_bytes > 0 ? TAILQ_FIRST(&lane->rotation) : NULL;
    while (account && !has_room(account)) {
        account = TAILQ_NEXT(account, link);
    }
    return account;
}

/* Follows whatever makes room, so no account that waits has any. */
static void serve_waiting(struct lane *lane)
{
    for (struct account *account; (account = first_with_room(lane));) {
        struct claim *claim = TAILQ_FIRST(&account->waiting);
        stop_waiting(claim);
        go_last(account);
        grant(claim);
        claim->on_granted(claim);
    }
}

bool claim_begin(struct claim *claim, struct budget *budget, enum lane_id lane, const char *ns)
{
    struct account *account = claim->account = account_of(&budget->lanes[lane], ns);
    if (!account) {
        return false;
    }
    account->claims++;
    if (has_room(account)) {
        grant(claim);
        return true;
    }
    if (TAILQ_EMPTY(&account->waiting)) {
        TAILQ_INSERT_TAIL(&account->lane->rotation, account, link);
    }
    TAILQ_INSERT_TAIL(&account->waiting, claim, link);
    return true;
}

void claim_resize(struct claim *claim, size_t bytes)
{
    set_bytes(claim, (int64_t)bytes);
    go_last(claim->account);
    serve_waiting(claim->account->lane);
}

bool claim_is_past_share(const struct claim *claim)
{
    return claim->account->held_bytes > 0 && !has_room(claim->account);
}

void claim_end(struct claim *claim)
{
    struct account *account = claim->account;
    if (!account) {
        return;
    }
    if (claim->granted) {
        claim_resize(claim, 0);
    } else {
        stop_waiting(claim);
    }
    claim->granted = false;
    claim->account = NULL;
    if (--account->claims == 0) {
        table_remove(&account->lane->accounts, &account->entry);
        free(account);
    }
}
