package actstore;

import static actstore.LibActstore.utf8;
import static actstore.LibActstore.utf8OrNull;
import static java.util.Objects.requireNonNull;

import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * A store of activation records, for any number of threads. Records are JSON text, so no number is
 * rounded. A future fails with an {@link ActstoreException}, and cancelling it cancels its
 * operation. No argument may be null.
 */
public final class Store implements AutoCloseable {
    // The order of these three is that of their constants in actstore.h.

    public enum PutFlag {
        /** The caller waited, so the setting level.blocking applies. */
        BLOCKING,
        /** Store it whatever the level. */
        EXTRA_LOGGING,
        /** The namespace has storeActivations=false, so never store it. */
        OPTED_OUT
    }

    public enum Part {
        /** The whole record, as OpenWhisk's REST API gives it. */
        RECORD,
        RESULT,
        LOGS,
        /** The whole record, as OpenWhisk keeps it in a database. */
        STORED
    }

    public enum MetricsFormat { JSON, PROMETHEUS }

    /** How to open a store. */
    public static final class Builder {
        private final String connection;
        private final Map<String, String> settings = new HashMap<>();
        private Executor executor;
        private BiConsumer<Level, String> log;
        private Callable<AccessToken> tokens;
        private int maxWaiting = Integer.MAX_VALUE;

        private Builder(String connection) {
            this.connection = requireNonNull(connection, "connection");
        }

        /** For example "view.ttl" and "1h". */
        public Builder set(String key, String value) {
            settings.put(requireNonNull(key, "key"), requireNonNull(value, key));
            return this;
        }

        public Builder set(Map<String, String> all) {
            all.forEach(this::set);
            return this;
        }

        /** Where futures complete. Without one, or if it refuses, the binding's own pool does. */
        public Builder executor(Executor chosen) {
            executor = requireNonNull(chosen, "executor");
            return this;
        }

        /** Is told what an operator should know, in order, on a thread of its own. */
        public Builder log(BiConsumer<Level, String> listener) {
            log = requireNonNull(listener, "log");
            return this;
        }

        /** Gives Entra ID tokens, on a thread of its own. It may block, but not on this store. */
        public Builder token(Callable<AccessToken> source) {
            tokens = requireNonNull(source, "token");
            return this;
        }

        /**
         * How many operations may wait for room beyond queue.max, before others fail with "busy".
         * By default there is no limit.
         */
        public Builder maxWaiting(int count) {
            if (count < 0) {
                throw new IllegalArgumentException("maxWaiting must not be negative");
            }
            maxWaiting = count;
            return this;
        }

        /** A SQLite file is created if need be. Cosmos DB is not contacted yet. */
        public Store open() {
            Map<String, String> all = new HashMap<>(settings);
            all.put("connection", connection);
            return new Store(new Handle(all, new Callbacks(log, tokens), executor, maxWaiting));
        }
    }

    private interface Opening {
        int call(Pointer store, long[] out, long[] error);
    }

    private static final Duration INTERVAL = Duration.ofSeconds(1);

    private final Handle handle;
    private final Cleaner.Cleanable watch;

    private Store(Handle handle) {
        this.handle = handle;
        watch = Threads.CLEANER.register(this, handle::closeIfDropped);
    }

    /** Takes a SQLite path, ":memory:", or a Cosmos DB connection string. */
    public static Builder builder(String connection) {
        return new Builder(connection);
    }

    /** Opens a store with the default settings. */
    public static Store open(String connection) {
        return builder(connection).open();
    }

    /** Tells people which store this is. It holds no key. */
    public String location() {
        return handle.location;
    }

    /** Creates what is missing in the store, and describes it. */
    public CompletableFuture<Result> init() {
        return run(LibActstore::actstore_init_async, result -> result);
    }

    /** Stores a record durably. The count is 0 if the store level left it out. */
    public CompletableFuture<Result> put(String record, PutFlag... flags) {
        requireNonNull(record, "record");
        int bits = bitsOf(flags);
        return run((store, done, user, ticket, error) -> {
            byte[] json = utf8(record);
            return LibActstore.actstore_put_async(store, json, new NativeLong(json.length - 1),
                    bits, done, user, ticket, error);
        }, result -> result);
    }

    public CompletableFuture<Result> get(String namespace, String id) {
        return get(namespace, id, Part.RECORD);
    }

    public CompletableFuture<Result> get(String namespace, String id, Part part) {
        return get(namespace, id, part, Duration.ZERO);
    }

    /** Waits up to `wait` for a missing record to be stored, by any process. */
    public CompletableFuture<Result> get(String namespace, String id, Part part, Duration wait) {
        requireNonNull(namespace, "namespace");
        requireNonNull(id, "id");
        int code = part.ordinal();
        long waitMs = wait.toMillis();
        return run((store, done, user, ticket, error) ->
                LibActstore.actstore_get_within_async(store, utf8(namespace), utf8(id), code,
                        new NativeLong(0), waitMs, done, user, ticket, error), result -> result);
    }

    public CompletableFuture<Result> delete(String namespace, String id) {
        requireNonNull(namespace, "namespace");
        requireNonNull(id, "id");
        return run((store, done, user, ticket, error) -> LibActstore.actstore_delete_async(store,
                utf8(namespace), utf8(id), done, user, ticket, error), result -> result);
    }

    /**
     * One page, newest first. Like count, stats and tree, it fails with an
     * {@link UnfinishedException} if a search uses up its budget.
     */
    public CompletableFuture<Result> list(Query query) {
        return run(listing(query), UnfinishedException::unlessUnfinished);
    }

    /** The answer is the result's count. */
    public CompletableFuture<Result> count(Query query) {
        requireNonNull(query, "query");
        return run((store, done, user, ticket, error) -> query.lend(lent ->
                LibActstore.actstore_count_async(store, lent, done, user, ticket, error)),
                UnfinishedException::unlessUnfinished);
    }

    /** A row for each action, or for each namespace of a query for "*". */
    public CompletableFuture<Result> stats(Query query) {
        requireNonNull(query, "query");
        return run((store, done, user, ticket, error) -> query.lend(lent ->
                LibActstore.actstore_stats_async(store, lent, done, user, ticket, error)),
                UnfinishedException::unlessUnfinished);
    }

    /** All that one trigger or sequence caused, from the id of any member. */
    public CompletableFuture<Result> tree(String namespace, String id) {
        Query query = Query.of(namespace);
        requireNonNull(id, "id");
        return run((store, done, user, ticket, error) -> query.lend(lent ->
                LibActstore.actstore_tree_async(store, lent, utf8(id), done, user, ticket, error)),
                UnfinishedException::unlessUnfinished);
    }

    /**
     * Every page, each fetched by a `next` that blocks. It goes on after an unfinished one, so a
     * page may be short or empty.
     */
    public Iterable<Result> pages(Query query) {
        requireNonNull(query, "query");
        return () -> new Iterator<>() {
            private Query rest = query;

            @Override
            public boolean hasNext() {
                return rest != null;
            }

            @Override
            public Result next() {
                if (rest == null) {
                    throw new NoSuchElementException();
                }
                Result page = Threads.await(run(listing(rest), result -> result));
                rest = page.cursor().map(query::cursor).orElse(null);
                return page;
            }
        };
    }

    /** Every match, whatever the limit, and with no budget. */
    public RecordStream listAll(Query query) {
        return stream(null, (store, out, error) -> query.lend(lent ->
                LibActstore.actstore_list_all(store, lent, out, error)));
    }

    /** Every record of the store, in stored form and in no particular order. */
    public RecordStream export() {
        return stream(null, (store, out, error) ->
                LibActstore.actstore_export(store, null, out, error));
    }

    /** The same for one namespace. */
    public RecordStream export(String namespace) {
        return stream(null, (store, out, error) ->
                LibActstore.actstore_export(store, utf8(namespace), out, error));
    }

    /** The stored records from the query's since, if it has one, then each record that arrives. */
    public RecordStream follow(Query query) {
        return follow(query, null, INTERVAL);
    }

    /** Resumes from a follower's token, in place of since. Null stands for no token. */
    public RecordStream follow(Query query, String token) {
        return follow(query, token, INTERVAL);
    }

    /** The same, with another pause between rounds than a second. */
    public RecordStream follow(Query query, String token, Duration interval) {
        if (interval.isNegative()) {
            throw new IllegalArgumentException("the interval must not be negative");
        }
        return stream(interval, (store, out, error) -> query.lend(lent ->
                LibActstore.actstore_follow(store, lent, utf8OrNull(token), out, error)));
    }

    /** This handle's counters, even while it is full. The result's `json` has either format. */
    public CompletableFuture<Result> metrics(MetricsFormat format) {
        int code = format.ordinal();
        return run((store, done, user, ticket, error) -> LibActstore.actstore_metrics_async(store,
                code, done, user, ticket, error), result -> result, false);
    }

    /** Makes every operation, running or waiting, fail promptly with "cancelled". */
    public void cancelAll() {
        handle.cancelAll();
    }

    /** Signs later requests with another master key. */
    public void setKey(String key) {
        use((store, error) -> LibActstore.actstore_set_key(store, utf8(key), error));
    }

    /** For tests, on SQLite: stops the store's clock at this time. */
    public void setClock(Instant now) {
        use((store, error) -> LibActstore.actstore_set_clock(store, now.toEpochMilli(), error));
    }

    /**
     * Refuses new operations, and waits for those that are running or waiting. An interrupt cancels
     * them. Closing twice is harmless.
     */
    @Override
    public void close() {
        handle.close();
        watch.clean();
    }

    <T> CompletableFuture<T> run(Handle.Start start, Function<Result, T> read) {
        return run(start, read, true);
    }

    /** The fence keeps the store from being taken for dropped in the middle of its last call. */
    private <T> CompletableFuture<T> run(Handle.Start start, Function<Result, T> read,
            boolean needsRoom) {
        try {
            return handle.run(start, read, needsRoom);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private void use(Handle.Use use) {
        try {
            handle.use(use);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private RecordStream stream(Duration interval, Opening opening) {
        long[] out = new long[1];
        use((store, error) -> opening.call(store, out, error));
        return new RecordStream(this, new Pointer(out[0]), interval);
    }

    private static Handle.Start listing(Query query) {
        requireNonNull(query, "query");
        return (store, done, user, ticket, error) -> query.lend(lent ->
                LibActstore.actstore_list_async(store, lent, done, user, ticket, error));
    }

    private static int bitsOf(PutFlag... flags) {
        int bits = 0;
        for (PutFlag flag : flags) {
            bits |= 1 << flag.ordinal();
        }
        return bits;
    }
}
