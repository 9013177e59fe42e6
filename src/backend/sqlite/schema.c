#include "backend/sqlite/schema.h"

#include "backend/sqlite/filter.h"

/* The tiers differ in their table T, and in the columns that date a row's ARRIVAL and decide its
 * EXPIRY: in the primary, written_ms does both. */

// clang-format off

/* The list indexes hold every column that a list filters on, so that only the rows it returns
 * are fetched. The indexes by time grow at their end, which costs a write little. */
#define TABLE(T, TIMES, ARRIVAL) \
    "CREATE TABLE " T " (" \
        "sequence INTEGER PRIMARY KEY, part TEXT NOT NULL, id TEXT NOT NULL, nspath TEXT, " \
        "start_ms INTEGER, status INTEGER, written_ms INTEGER NOT NULL, arrived_ms INTEGER, " \
        "expires_ms INTEGER, body BLOB);" \
    "CREATE UNIQUE INDEX " T "_by_key ON " T " (part, id);" \
    "CREATE INDEX " T "_by_namespace ON " T " (part, start_ms, id, status, " TIMES ") " \
        "WHERE status IS NOT NULL;" \
    "CREATE INDEX " T "_by_action ON " T " (part, nspath, start_ms, id, status, " TIMES ") " \
        "WHERE status IS NOT NULL;" \
    "CREATE INDEX " T "_by_arrival ON " T " (" ARRIVAL ", part);"

const char *const table_names[TIER_COUNT] = {
    [TIER_PRIMARY] = "primary_rows", [TIER_VIEW] = "view_rows"};

const char schema_sql[] =
    "CREATE TABLE tiers (name TEXT PRIMARY KEY, ttl_ms INTEGER, "
        "last_sequence INTEGER NOT NULL DEFAULT 0, purged_ms INTEGER NOT NULL DEFAULT 0) "
        "WITHOUT ROWID;"
    "INSERT INTO tiers (name) VALUES ('primary_rows'), ('view_rows');"
    TABLE("primary_rows", "written_ms", "written_ms")
    TABLE("view_rows", "written_ms, expires_ms", "arrived_ms")
    "CREATE INDEX view_rows_by_expiry ON view_rows (expires_ms);";

/* A store does without this. Adding it would mean reading every record, and would lock out the
 * processes that do not know of it yet. */
const char local_schema_sql[] =
    "ALTER TABLE view_rows ADD COLUMN cause TEXT;"
    "CREATE INDEX view_rows_by_cause ON view_rows (part, cause, start_ms, id) "
        "WHERE cause IS NOT NULL;";

#define INSERT(T, MORE_COLUMNS, MORE_VALUES) \
    "INSERT INTO " T " (sequence, part, id, nspath, start_ms, status, written_ms, arrived_ms, " \
    "expires_ms, body" MORE_COLUMNS ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10" \
    MORE_VALUES ") ON CONFLICT (part, id) DO "

#define SELECT_ROW(EXPIRY, BODY) \
    "SELECT start_ms, id, written_ms, " BODY ", sequence, " EXPIRY ", status IS NOT NULL, part"

/* walk.c binds the parameters. A walk is told of the rows that it passes over too, so that a step
 * can end after so many, but their bodies are not loaded. A tombstone has no start or status. */
#define WALKED(EXPIRY, ARRIVAL) \
    "(" EXPIRY " > ?2 AND part <> '' AND (?3 IS NULL OR part = ?3) AND " ARRIVAL " >= ?4 " \
    "AND written_ms < ?5 AND sequence < ?6 AND iif(status IS NULL, ?7, ?8 " \
    "AND start_ms BETWEEN ?9 AND ?10 AND " FILTER_SQL "))"
#define SELECT_WALKED(T, EXPIRY, ARRIVAL) \
    SELECT_ROW(EXPIRY, "CASE WHEN " WALKED(EXPIRY, ARRIVAL) " THEN body END") ", " \
    WALKED(EXPIRY, ARRIVAL) " FROM " T

/* queries.c binds the parameters. A scan selects enum scanned, for every entry of its index. */
#define MATCHES(EXPIRY) \
    FILTER_SQL " AND " EXPIRY " > ?9 AND written_ms < ?2 AND written_ms > ?6 AND sequence <= ?8"
#define SCAN_IN_ORDER(T, EXPIRY, INDEX, ALSO) \
    "SELECT start_ms, id, written_ms, iif(" MATCHES(EXPIRY) ", status, -1), sequence " \
    "FROM " T " INDEXED BY " T INDEX " WHERE part = ?1 AND status IS NOT NULL " ALSO \
    " AND start_ms >= ?3 AND (start_ms, id) < (?4, ?5) ORDER BY start_ms DESC, id DESC"

/* The index by arrival holds all partitions, and only the rows of the one asked for are fetched.
 * Given one comparison of the whole key, SQLite would step over all rows of equal arrival and
 * partition. It seeks straight to each of these three parts. */
#define IF_OWN(VALUE) "iif(?1 IS NULL OR part = ?1, " VALUE ", -1)"
#define SELECT_ARRIVED(T, EXPIRY, ARRIVAL) \
    "SELECT " IF_OWN("start_ms") ", " IF_OWN("id") ", " IF_OWN("written_ms") ", " \
    IF_OWN("iif(start_ms >= ?3 AND " MATCHES(EXPIRY) ", status, -1)") ", " \
    "sequence, " ARRIVAL ", part FROM " T " INDEXED BY " T "_by_arrival WHERE " ARRIVAL " < ?10"
#define SCAN_ARRIVED(T, EXPIRY, ARRIVAL) \
    SELECT_ARRIVED(T, EXPIRY, ARRIVAL) " AND " ARRIVAL " = ?4 AND part = ?5 AND sequence > ?7 " \
    "UNION ALL " SELECT_ARRIVED(T, EXPIRY, ARRIVAL) " AND " ARRIVAL " = ?4 AND part > ?5 " \
    "UNION ALL " SELECT_ARRIVED(T, EXPIRY, ARRIVAL) " AND " ARRIVAL " > ?4 ORDER BY 6, 7, 5"

#define STATEMENTS(T, EXPIRY, ARRIVAL) { \
    [SQL_BEGIN_READ] = "BEGIN", \
    [SQL_BEGIN_WRITE] = "BEGIN IMMEDIATE", \
    [SQL_COMMIT] = "COMMIT", \
    [SQL_ROLLBACK] = "ROLLBACK", \
    [SQL_LOAD_STATE] = \
        "SELECT ifnull(ttl_ms, -1), last_sequence, purged_ms, " \
        "(SELECT max(" ARRIVAL ") FROM " T ") FROM tiers WHERE name = '" T "'", \
    [SQL_SAVE_STATE] = \
        "UPDATE tiers SET ttl_ms = nullif(?1, -1), last_sequence = ?2, purged_ms = ?3 " \
        "WHERE name = '" T "'", \
    [SQL_INSERT] = INSERT(T, "", "") "NOTHING", \
    /* A replaced copy keeps its place, so that a walk meets it once. */ \
    [SQL_OVERWRITE] = INSERT(T, "", "") \
        "UPDATE SET sequence = iif(?6 IS NULL, ?1, sequence), nspath = ?4, start_ms = ?5, " \
        "status = ?6, written_ms = ?7, arrived_ms = ?8, expires_ms = ?9, body = ?10", \
    [SQL_FIND] = \
        SELECT_ROW(EXPIRY, "CASE WHEN length(body) <= ?3 THEN body END") \
        " FROM " T " WHERE part = ?1 AND id = ?2", \
    [SQL_REMOVE] = "DELETE FROM " T " WHERE sequence = ?1", \
    [SQL_REMOVE_KEY] = "DELETE FROM " T " WHERE part = ?1 AND id = ?2", \
    /* The rest of one partition, and the later ones that lie between ?3 and ?4. */ \
    [SQL_ENTRIES] = \
        "SELECT part, id, status IS NOT NULL FROM " T " WHERE part = ?1 AND id > ?2 UNION ALL " \
        "SELECT part, id, status IS NOT NULL FROM " T " WHERE part > max(?1, ?3) AND part < ?4 " \
        "ORDER BY 1, 2", \
    [SQL_EXPIRED] = \
        "SELECT sequence, " EXPIRY ", length(body) FROM " T " WHERE " EXPIRY " <= ?1 " \
        "ORDER BY " EXPIRY, \
    [SQL_WALK] = \
        SELECT_WALKED(T, EXPIRY, ARRIVAL) " WHERE sequence > ?1 AND sequence < ?6 " \
        "ORDER BY sequence", \
    [SQL_WALK_BY_START] = \
        SELECT_WALKED(T, EXPIRY, ARRIVAL) " INDEXED BY " T "_by_namespace WHERE part = ?3 " \
        "AND status IS NOT NULL AND (start_ms, id) > (?1, ?11) AND start_ms <= ?10 " \
        "ORDER BY start_ms, id", \
    [SQL_WRITTEN] = "SELECT written_ms FROM " T " WHERE sequence = ?1", \
    /* The first row that is dated from then to now, and the first after all that are dated earlier. */ \
    [SQL_LOCATE] = \
        "SELECT (SELECT min(sequence) FROM " T " INDEXED BY " T "_by_arrival " \
        "WHERE " ARRIVAL " > ?1 AND " ARRIVAL " <= ?2), " \
        "(SELECT min(sequence) FROM " T " WHERE sequence > ifnull((SELECT sequence FROM " T " " \
        "NOT INDEXED WHERE " ARRIVAL " <= ?1 ORDER BY sequence DESC LIMIT 1), 0)), " \
        "(SELECT max(" ARRIVAL ") FROM " T ")", \
    [SQL_SCAN_NAMESPACE] = SCAN_IN_ORDER(T, EXPIRY, "_by_namespace", ""), \
    [SQL_SCAN_ACTION] = SCAN_IN_ORDER(T, EXPIRY, "_by_action", "AND nspath = " NAME_PARAMETER), \
    [SQL_SCAN_ARRIVED] = SCAN_ARRIVED(T, EXPIRY, ARRIVAL), \
    /* The later change wins. At equal dates a tombstone does, or else the row that is there. */ \
    [SQL_INGEST] = INSERT(T, ", cause", ", ?11") \
        "UPDATE SET sequence = ?1, nspath = ?4, start_ms = ?5, status = ?6, written_ms = ?7, " \
        "arrived_ms = ?8, expires_ms = ?9, body = ?10, cause = ?11 " \
        "WHERE ?7 > written_ms OR (?7 = written_ms AND ?6 IS NULL)", \
    [SQL_SCAN_CAUSE] = SCAN_IN_ORDER(T, EXPIRY, "_by_cause", "AND cause = " CAUSE_PARAMETER), \
    [SQL_USED_BYTES] = \
        "SELECT (page_count - freelist_count) * page_size " \
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size", \
    [SQL_OLDEST] = \
        "SELECT sequence, " ARRIVAL ", length(body) FROM " T " INDEXED BY " T "_by_arrival " \
        "WHERE start_ms <= " ARRIVAL " + ?1 ORDER BY " ARRIVAL, \
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): the designators rule that out
const char *const statement_sql[TIER_COUNT][STATEMENT_COUNT] = {
    [TIER_PRIMARY] = STATEMENTS("primary_rows", "written_ms", "written_ms"),
    [TIER_VIEW] = STATEMENTS("view_rows", "expires_ms", "arrived_ms"),
};
// NOLINTEND(bugprone-suspicious-missing-comma)
// clang-format on
