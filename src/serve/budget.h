/* Shares out the server's memory between reads, and between tenants.
 *
 * Nobody knows how large an answer is before it has been read: a list can be 2 bytes or 256 MiB.
 * To set the most aside for each read would let two run at once. So there are three *lanes*, each
 * with a bound on a read and its own part of the memory. A read is tried in the first lane, where
 * hundreds fit. If the store refuses it as too large for that bound, it moves to the next. Large
 * reads thus wait only for each other.
 *
 * A read holds a *claim* in its lane: at first for the most that it can take, and then for the size
 * of its reply, until the client has taken that. A claim is granted while the lane has any room at
 * all, so a lane is overdrawn by at most one claim. A claim in the last lane is larger than that
 * lane's default size, so those reads go one at a time. It is the "one reply" by which the server
 * may pass its budget.
 *
 * A tenant gets a further claim only while it holds less than a quarter of what is free in the
 * lane. One tenant can thus take a fifth of a lane, and n busy tenants leave 4 / (4 + n) of it for
 * whoever comes next. Since every read holds a claim, this also shares out the operations in
 * flight. Tenants that wait are served in rotation.
 *
 * A read that moves to another lane has paid for its first try in vain. For one thread. */
#pragma once

#include "base/list.h"
#include "base/table.h"

enum {
    BUDGET_LEAST_MB = 192
};

enum lane_id {
    LANE_SMALL,
    LANE_MEDIUM,
    LANE_LARGE,
    LANE_COUNT
};

/* Private to budget.c. */
struct lane {
    int64_t free_bytes; /* negative when overdrawn */
    int64_t claim_bytes;
    struct table accounts;
    TAILQ_HEAD(, account) rotation; /* the accounts that have a claim waiting */
};

struct budget {
    struct lane lanes[LANE_COUNT];
};

/* Zero-initialised is neither granted nor waiting. */
struct claim {
    /* Runs when a claim that had to wait is granted. It must not call into the budget. */
    void (*on_granted)(struct claim *claim);
    bool granted;

    /* Private to budget.c. */
    struct account *account;
    int64_t bytes;
    TAILQ_ENTRY(claim) link;
};

void budget_init(struct budget *budget, int64_t memory_mb);
/* Only when every claim has ended. Accepts one that is all zero. */
void budget_free(struct budget *budget);
/* The `max_bytes` for a read in this lane. */
size_t lane_bound(enum lane_id lane);

/* The claim is then either granted or waiting. False without memory. */
bool claim_begin(struct claim *claim, struct budget *budget, enum lane_id lane, const char *ns);
/* For a granted claim, once its real size is known. */
void claim_resize(struct claim *claim, size_t bytes);
/* Whether the claim's tenant has used up its share of the lane. */
bool claim_is_past_share(const struct claim *claim);
/* Gives the claim back, or stops waiting, or does nothing. */
void claim_end(struct claim *claim);
