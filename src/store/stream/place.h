/* How far a follower has come, and the token that saves it. Times are on the store's clock.
 *
 * A follower asks by time of writing, with an overlap for replicas that trail and for puts between
 * their two writes. It remembers the ids in that overlap, so that it delivers each once. */
#pragma once

#include "store/rows.h"

#define PLACE_MAX_IDS ((size_t)1 << 21)
/* The primary dates a record in whole seconds, and its copy bears the time of the primary's reply.
 * So ids are kept this much longer than their dates suggest. */
#define PLACE_DATING_SLACK_MS (15 * SECOND_MS)

struct seen {
    uint64_t hash; /* of the id; 0 in an empty slot */
    int64_t written_ms;
};

struct place {
    uint64_t filter;         /* a hash of what is followed, so that a token fits no other */
    int64_t primary_from_ms; /* all that the primary stored before this is done with */
    int64_t view_from_ms;    /* and all that arrived in the view before this */
    /* Until the first round ends: it delivers what starts from the first of these, and what was
     * written from the second. */
    int64_t history_from_ms;
    int64_t began_ms;
    bool began_elsewhere; /* before any round, began_ms is by the clock of the token's maker */

    int64_t forgotten_before_ms; /* whatever was written earlier counts as seen */
    struct seen *slots;
    size_t capacity;
    size_t count;
};

bool place_has_seen(const struct place *place, const struct row *row);
/* After this, `more` calls of place_see cannot fail. */
actstore_error *place_reserve(struct place *place, size_t more);
void place_see(struct place *place, const struct row *row);
void place_free(struct place *place);

void place_encode(const struct place *place, struct buffer *token);
/* `place` has only its filter set. */
actstore_error *place_decode(struct place *place, const char *token);
