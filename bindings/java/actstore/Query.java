package actstore;

import static actstore.ActstoreException.check;
import static actstore.LibActstore.utf8;
import static java.util.Objects.requireNonNull;

import com.sun.jna.Pointer;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToIntFunction;

/**
 * Which records to list, count, sum up or follow. It is immutable: each method gives a changed
 * copy. A filter that is null is left out. A bad value fails the operation that is given the query.
 */
public final class Query {
    public enum Status { SUCCESS, FAILURE, APPLICATION_ERROR, DEVELOPER_ERROR, INTERNAL_ERROR }

    /** How much of each record a list gives. */
    public enum Form {
        SUMMARY("false"),
        /** The whole record, as OpenWhisk's REST API gives it. */
        EXTENDED("true"),
        /** The whole record, as OpenWhisk keeps it in a database. */
        STORED("stored");

        private final String docs;

        Form(String docs) {
            this.docs = docs;
        }
    }

    private final String namespace;
    private final Map<String, String> terms;

    private Query(String namespace, Map<String, String> terms) {
        this.namespace = namespace;
        this.terms = terms;
    }

    /** The newest 30 summaries of a namespace. For stats and listAll, "*" is every namespace. */
    public static Query of(String namespace) {
        return new Query(requireNonNull(namespace, "namespace"), Map.of());
    }

    /** "action" or "package/action". */
    public Query name(String name) {
        return with("name", name);
    }

    /** The actions of this package. */
    public Query inPackage(String name) {
        return with("package", name);
    }

    /** The records whose parent has this id. */
    public Query cause(String id) {
        return with("cause", id);
    }

    /** Literal text in a log line, or in a string of the result. */
    public Query grep(String text) {
        return with("grep", text);
    }

    public Query status(Status status) {
        return with("status", status == null ? null : status.name().toLowerCase(Locale.ROOT));
    }

    /** The earliest start, inclusive. */
    public Query since(Instant start) {
        return with("since", start == null ? null : start.toEpochMilli());
    }

    /** The same as an age, by the store's clock. */
    public Query since(Duration age) {
        return with("since", age == null ? null : age.toMillis() + "ms");
    }

    /** The latest start, inclusive. */
    public Query upto(Instant start) {
        return with("upto", start == null ? null : start.toEpochMilli());
    }

    /** The same as an age, by the store's clock. */
    public Query upto(Duration age) {
        return with("upto", age == null ? null : age.toMillis() + "ms");
    }

    public Query skip(int count) {
        return with("skip", count);
    }

    /** The size of a page or batch. 0 means the setting limit.max. */
    public Query limit(int count) {
        return with("limit", count);
    }

    public Query form(Form form) {
        return with("docs", form.docs);
    }

    /** Goes on after the page that gave this cursor, which takes the place of any skip. */
    public Query cursor(String cursor) {
        return (cursor == null ? this : skip(0)).with("cursor", cursor);
    }

    /** Fails with "too_large" rather than use more memory than about this. */
    public Query maxBytes(long bytes) {
        return with("max_bytes", bytes);
    }

    /** Any key of actstore_query_set, for a value that is already text, as in a URL. */
    public Query set(String key, String value) {
        return with(requireNonNull(key, "key"), value);
    }

    @Override
    public String toString() {
        return namespace + " " + terms;
    }

    /** Lends the native query to `use`, and gives what that gives. */
    int lend(ToIntFunction<Pointer> use) {
        Pointer query = LibActstore.obtain((out, error) ->
                LibActstore.actstore_query_new(utf8(namespace), out, error));
        try {
            terms.forEach((key, value) -> check(error ->
                    LibActstore.actstore_query_set(query, utf8(key), utf8(value), error)));
            return use.applyAsInt(query);
        } finally {
            LibActstore.actstore_query_free(query);
        }
    }

    private Query with(String key, Object value) {
        Map<String, String> changed = new HashMap<>(terms);
        changed.compute(key, (same, before) -> value == null ? null : value.toString());
        return new Query(namespace, changed);
    }
}
