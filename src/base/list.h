/* Intrusive lists: the part of BSD's <sys/queue.h> that we use, which musl does not have. See
 * queue(3). The members have BSD's names too, since libevent's lists are walked with these macros.
 *
 * An element's `prev` is the address of the pointer to it, be that in the head or in the element
 * before. So removing one needs no special case for the first. Arguments are evaluated many times.
 */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `link` are names */

/* ---- With a head alone. Zeroed is empty. ---- */

#define LIST_HEAD(name, type)                                                                      \
    struct name {                                                                                  \
        struct type *lh_first;                                                                     \
    }
#define LIST_ENTRY(type)                                                                           \
    struct {                                                                                       \
        struct type *le_next;                                                                      \
        struct type **le_prev;                                                                     \
    }
#define LIST_FIRST(list) ((list)->lh_first)
#define LIST_EMPTY(list) (!LIST_FIRST(list))
#define LIST_NEXT(item, link) ((item)->link.le_next)

#define LIST_INSERT_HEAD(list, item, link)                                                         \
    do {                                                                                           \
        LIST_NEXT(item, link) = LIST_FIRST(list);                                                  \
        (item)->link.le_prev = &LIST_FIRST(list);                                                  \
        if (LIST_FIRST(list)) {                                                                    \
            LIST_FIRST(list)->link.le_prev = &LIST_NEXT(item, link);                               \
        }                                                                                          \
        LIST_FIRST(list) = (item);                                                                 \
    } while (0)

#define LIST_REMOVE(item, link)                                                                    \
    do {                                                                                           \
        if (LIST_NEXT(item, link)) {                                                               \
            LIST_NEXT(item, link)->link.le_prev = (item)->link.le_prev;                            \
        }                                                                                          \
        *(item)->link.le_prev = LIST_NEXT(item, link);                                             \
    } while (0)

/* ---- With a tail too: the address of the null pointer that ends the list. ---- */

#define TAILQ_HEAD(name, type)                                                                     \
    struct name {                                                                                  \
        struct type *tqh_first;                                                                    \
        struct type **tqh_last;                                                                    \
    }
#define TAILQ_ENTRY(type)                                                                          \
    struct {                                                                                       \
        struct type *tqe_next;                                                                     \
        struct type **tqe_prev;                                                                    \
    }
#define TAILQ_FIRST(list) ((list)->tqh_first)
#define TAILQ_EMPTY(list) (!TAILQ_FIRST(list))
#define TAILQ_NEXT(item, link) ((item)->link.tqe_next)
#define TAILQ_FOREACH(item, list, link)                                                            \
    for ((item) = TAILQ_FIRST(list); (item); (item) = TAILQ_NEXT(item, link))

#define TAILQ_INIT(list)                                                                           \
    do {                                                                                           \
        TAILQ_FIRST(list) = NULL;                                                                  \
        (list)->tqh_last = &TAILQ_FIRST(list);                                                     \
    } while (0)

/* Tells what follows `item`, or else the list, that the pointer to it is now at `place`. */
#define TAILQ_RELINK_AFTER(list, item, link, place)                                                \
    do {                                                                                           \
        if (TAILQ_NEXT(item, link)) {                                                              \
            TAILQ_NEXT(item, link)->link.tqe_prev = (place);                                       \
        } else {                                                                                   \
            (list)->tqh_last = (place);                                                            \
        }                                                                                          \
    } while (0)

#define TAILQ_INSERT_HEAD(list, item, link)                                                        \
    do {                                                                                           \
        TAILQ_NEXT(item, link) = TAILQ_FIRST(list);                                                \
        (item)->link.tqe_prev = &TAILQ_FIRST(list);                                                \
        TAILQ_RELINK_AFTER(list, item, link, &TAILQ_NEXT(item, link));                             \
        TAILQ_FIRST(list) = (item);                                                                \
    } while (0)

#define TAILQ_INSERT_TAIL(list, item, link)                                                        \
    do {                                                                                           \
        TAILQ_NEXT(item, link) = NULL;                                                             \
        (item)->link.tqe_prev = (list)->tqh_last;                                                  \
        *(list)->tqh_last = (item);                                                                \
        (list)->tqh_last = &TAILQ_NEXT(item, link);                                                \
    } while (0)

#define TAILQ_REMOVE(list, item, link)                                                             \
    do {                                                                                           \
        TAILQ_RELINK_AFTER(list, item, link, (item)->link.tqe_prev);                               \
        *(item)->link.tqe_prev = TAILQ_NEXT(item, link);                                           \
    } while (0)

/* Moves all of `from` to the end of `list`. */
#define TAILQ_CONCAT(list, from, link)                                                             \
    do {                                                                                           \
        if (!TAILQ_EMPTY(from)) {                                                                  \
            TAILQ_FIRST(from)->link.tqe_prev = (list)->tqh_last;                                   \
            *(list)->tqh_last = TAILQ_FIRST(from);                                                 \
            (list)->tqh_last = (from)->tqh_last;                                                   \
            TAILQ_INIT(from);                                                                      \
        }                                                                                          \
    } while (0)

/* NOLINTEND(bugprone-macro-parentheses) */
