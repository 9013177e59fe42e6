/* Finds everything that one trigger or sequence caused, from any of its members.
 *
 * Links are recorded in two ways. A step names its parent as its `cause`, and a parent names its
 * children in its logs. Either record may be missing, so both ways are used. An action that a
 * trigger started has no cause, and so the trigger has to be searched for.
 *
 * First it climbs: by `cause` as far as that goes, and then to the trigger. Then it goes down
 * through the members, reading each parent's logs and searching for the records that it caused.
 * Each search covers only the time in which its records can have started, so a tree takes no longer
 * in a larger store. */
#pragma once

#include "search/search.h"

struct tree_request {
    struct call call;
    struct searcher *searcher;
    struct search_budget *budget;
    const char *ns;
    const char *id;
    size_t max_bytes; /* as in a query */

    /* Out. */
    struct buffer *json;
    size_t members;
    bool unfinished; /* the budget or a limit of family.h may have left some out */
    int32_t sources;
};

/* ACTSTORE_NOT_FOUND if the record is not stored, and no recent record names it. */
void tree_find(struct tree_request *request);
