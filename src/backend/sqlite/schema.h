/* The file's tables, and every statement that runs against them. docs/reference/sqlite.md explains
 * them. */
#pragma once

#include "io/metrics.h"

/* "acts" */
#define APPLICATION_ID 0x61637473

/* "actv": a local view. It has the same tables, of which it uses the view's. */
#define LOCAL_VIEW_APPLICATION_ID 0x61637476

/* A store's user_version. A newer one is refused. */
#define SCHEMA_VERSION 1

/* Raise this if a local view's content changes its meaning while the tables stay the same. */
#define LOCAL_VIEW_FORMAT 1

/* The partition of tier_docs. No namespace is empty. */
#define DOCS_PARTITION ""

/* Each is prepared once for each tier. */
enum statement {
    SQL_BEGIN_READ,
    SQL_BEGIN_WRITE,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_LOAD_STATE,
    SQL_SAVE_STATE,
    SQL_INSERT,
    SQL_OVERWRITE,
    SQL_FIND,
    SQL_REMOVE,
    SQL_REMOVE_KEY,
    SQL_ENTRIES,
    SQL_EXPIRED,
    SQL_WALK,
    SQL_WALK_BY_START,
    SQL_LOCATE,
    SQL_WRITTEN,
    SQL_SCAN_NAMESPACE,
    SQL_SCAN_ACTION,
    SQL_SCAN_ARRIVED,
    /* These are prepared only for the view of a local view. */
    SQL_INGEST,
    SQL_SCAN_CAUSE,
    SQL_USED_BYTES,
    SQL_OLDEST,
    STATEMENT_COUNT
};

/* What SQL_FIND and SQL_WALK* select. */
enum column {
    COLUMN_START,
    COLUMN_ID,
    COLUMN_WRITTEN,
    COLUMN_BODY,
    COLUMN_SEQUENCE,
    COLUMN_EXPIRY,
    COLUMN_IS_RECORD,
    COLUMN_PARTITION,
    COLUMN_MATCHES /* walks only */
};

/* What SQL_SCAN_* select after COLUMN_WRITTEN. */
enum scanned {
    SCANNED_STATUS = COLUMN_WRITTEN + 1, /* -1 if the row is no match */
    SCANNED_SEQUENCE,
    SCANNED_ARRIVAL, /* this and the next in SQL_SCAN_ARRIVED only */
    SCANNED_PARTITION
};

extern const char *const table_names[TIER_COUNT];
extern const char schema_sql[];
/* What a local view adds to that. */
extern const char local_schema_sql[];
extern const char *const statement_sql[TIER_COUNT][STATEMENT_COUNT];
