/* The records that one trigger or sequence caused, as a tree in memory. No I/O: tree.c finds them.
 *
 * Each id is in the tree once, under the first parent that claimed it. That is all it takes to
 * survive records whose causes form a cycle. */
#pragma once

#include "base/table.h"
#include "record/record.h"

#define FAMILY_MAX_MEMBERS 10000
#define FAMILY_MAX_DEPTH 200

struct member {
    struct table_entry entry;
    char id[ACTIVATION_ID_SIZE];
    struct member *parent;
    struct member *first_child;
    struct member *last_child;
    struct member *next_sibling;
    struct member *next_found; /* all members, parents before their children */
    int depth;                 /* below the member that was asked for, which makes its parent -1 */

    /* A member is `known` once it has been looked for. Its summary is empty if it is not stored. */
    bool known;
    bool leads_to_start;     /* it is the member that was asked for, or above that */
    bool has_searched_steps; /* for what its steps that are not stored have caused */
    bool is_sequence;
    int64_t start_ms; /* for a member that is not stored, that of the nearest one that is */
    int64_t end_ms;   /* 0 for a trigger */
    struct buffer summary;
    struct buffer rule;   /* its entry in the logs of its trigger */
    struct buffer errors; /* a trigger's entries for the rules that started nothing */
};

/* Zero it and set `max_bytes`. */
struct family {
    size_t max_bytes; /* as in a query */
    struct member *root;
    bool is_cut; /* members were left out for the limits above */

    /* Private to family.c. */
    struct table members;
    struct member *last_found;
    size_t bytes;
};

static inline bool member_is_stored(const struct member *member)
{
    return member->summary.length > 0;
}

/* NULL if the id is not in the tree. */
struct member *family_find(struct family *family, const char *id);
/* Adds a member above the root, or the first one. *out is NULL if the id is in the tree already, or
 * the tree is at a limit. */
actstore_error *family_add_root(struct family *family, const char *id, struct member **out);
/* The same below `parent`, but *out is also the child of that id if `parent` has one. */
actstore_error *family_add_child(struct family *family, struct member *parent, const char *id,
                                 struct member **out);
/* Keeps what a tree shows of the record, for which a summary is enough. */
actstore_error *family_describe(struct family *family, struct member *member,
                                const struct record *record);
/* Adds the children that the whole record's logs name: a sequence's steps, or a trigger's actions.
 */
actstore_error *family_read_logs(struct family *family, struct member *member,
                                 const struct record *record);
/* Whether the whole record is that of a trigger or sequence whose logs name `id`. */
bool record_claims_child(const struct record *record, const char *id);

/* Appends the root's summary with its "children", and returns how many members there are. */
size_t family_render(struct family *family, bool unfinished, struct buffer *out);
void family_free(struct family *family);
