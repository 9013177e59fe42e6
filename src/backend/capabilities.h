/* What sets one backend apart from another. Code above the backends asks for the one property that
 * it depends on, and never which backend it has. They are fixed when the tier is opened. */
#pragma once

#include <stdbool.h>

struct capabilities {
    /* A request takes a round trip, needs a connection, and may hang before it fails. So control
     * documents are cached, and a view that has failed is avoided. */
    bool networked;
    /* Requests cost money, so copies and queries are worth saving. */
    bool metered;
    /* A read may come from a replica that trails the last write. */
    bool replicated;
    /* Keys fall into ranges, each of which throttles by itself, and one key can be full. */
    bool partitioned;
    /* A document's size and numbers are limited, so some records must be packed. */
    bool limited_documents;
    /* Documents are dated and expired by a clock that is not this machine's, in whole seconds. */
    bool own_clock;
    /* It has a name and an identity of its own, and only `init` creates it. Otherwise opening it
     * does. */
    bool provisioned;
    /* Programs other than actstore can write records to it. */
    bool other_writers;
    /* A primary that can write the view in the same commit; see struct view_write. */
    bool commits_view;
};
