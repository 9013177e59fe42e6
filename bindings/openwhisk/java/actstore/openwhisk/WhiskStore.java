package actstore.openwhisk;

import actstore.ActivationStore;
import actstore.ActstoreException;
import actstore.Store;
import actstore.openwhisk.Refusal.Kind;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.stream.Collectors;

/**
 * All of the provider that needs none of OpenWhisk's classes. A key is "namespace/id", and records
 * are JSON text in stored form. Only the constructor and shutDown block. A future fails with a
 * {@link Refusal} where OpenWhisk expects an exception of its own.
 */
public final class WhiskStore {
    /** The most that the library allows. The controller has a limit of its own. */
    private static final String LIMIT_MAX = "10000";

    // A malformed key is "invalid", and names no record.
    private static final Map<String, Kind> KEYED_REFUSALS = Map.of(
            "not_found", Kind.NO_DOCUMENT,
            "invalid", Kind.NO_DOCUMENT,
            "conflict", Kind.DOCUMENT_TYPE_MISMATCH,
            "corrupt", Kind.DOCUMENT_UNREADABLE);
    private static final Map<String, Kind> STORE_REFUSALS =
            Map.of("conflict", Kind.DOCUMENT_CONFLICT);

    /** What a list or count asks for. `name`, `since` and `upto` may be null. */
    public static final class Filter {
        /** No record starts later, since Cosmos DB could not compare such a time exactly. */
        private static final Instant LATEST = Instant.ofEpochMilli((1L << 53) - 1);

        private final String namespace;
        private final String name;
        private final int skip;
        private final Instant since;
        private final Instant upto;

        /** OpenWhisk takes any time, and the library only those at which a record can start. */
        public Filter(String namespace, String name, int skip, Instant since, Instant upto) {
            requireNotNegative("skip", skip);
            this.namespace = namespace;
            this.name = name;
            this.skip = skip;
            if (since != null && since.isAfter(LATEST)
                    || upto != null && upto.isBefore(Instant.EPOCH)) {
                this.since = LATEST;
                this.upto = Instant.EPOCH;
            } else {
                this.since = since == null || since.isBefore(Instant.EPOCH) ? null : since;
                this.upto = upto == null || upto.isAfter(LATEST) ? null : upto;
            }
        }
    }

    private final ActivationStore store;
    private final Backlog backlog;
    // Writing a log may block, which neither a caller nor the backlog's lock may wait for.
    private final Executor logThread = Executors.newSingleThreadExecutor(task -> {
        Thread thread = new Thread(task, "actstore-log");
        thread.setDaemon(true);
        return thread;
    });

    /**
     * In the keys of `settings` a hyphen stands for an underscore, because OpenWhisk's CONFIG_
     * variables cannot spell one.
     */
    public WhiskStore(String connection, Map<String, String> settings, long backlogBytes,
            BiConsumer<Level, String> log) {
        Map<String, String> all = new HashMap<>(Map.of("limit.max", LIMIT_MAX));
        settings.forEach((key, value) -> all.put(key.replace('-', '_'), value));
        BiConsumer<Level, String> logLater = (level, message) ->
                logThread.execute(() -> log.accept(level, message));
        // Nothing waits for room. The backlog holds puts, and reads must not pile up in an outage.
        store = new ActivationStore(
                Store.builder(connection).set(all).log(logLater).maxWaiting(0).open());
        backlog = new Backlog(store, backlogBytes, logLater);
    }

    /** Completes once the record is stored, however many tries that takes: see Backlog. */
    public CompletableFuture<Void> store(String key, String json) {
        return translated(backlog.add(key, JsonText.portable(json)), STORE_REFUSALS);
    }

    public CompletableFuture<String> get(String key) {
        return keyed(key, store::getStored).thenApply(JsonText::portable);
    }

    public CompletableFuture<Void> delete(String key) {
        return keyed(key, store::delete);
    }

    public CompletableFuture<Long> count(Filter filter) {
        return store.countActivationsInNamespace(filter.namespace, filter.name, filter.skip,
                filter.since, filter.upto);
    }

    /** Gives a JSON array. */
    public CompletableFuture<String> listSummaries(Filter filter, int limit) {
        requireNotNegative("limit", limit);
        return store.listActivationsMatchingName(filter.namespace, filter.name, filter.skip, limit,
                false, filter.since, filter.upto).thenApply(JsonText::portable);
    }

    public CompletableFuture<List<String>> listRecords(Filter filter, int limit) {
        requireNotNegative("limit", limit);
        return store.listStored(filter.namespace, filter.name, filter.skip, limit, filter.since,
                filter.upto).thenApply(records ->
                        records.stream().map(JsonText::portable).collect(Collectors.toList()));
    }

    /** Spends up to `patience` on the records that are not yet stored, and closes the store. */
    public void shutDown(Duration patience) throws InterruptedException {
        backlog.drain(patience);
        store.cancelAll();
        store.close();
        // The log names what was lost, so the process must not end before that is written.
        CompletableFuture.runAsync(() -> { }, logThread).join();
    }

    /** OpenWhisk expects this to be thrown, not to fail a future. */
    private static void requireNotNegative(String what, int value) {
        if (value < 0) {
            throw new IllegalArgumentException(what + " must not be negative");
        }
    }

    private static <T> CompletableFuture<T> keyed(String key,
            BiFunction<String, String, CompletableFuture<T>> operation) {
        int slash = key.lastIndexOf('/');
        String namespace = key.substring(0, Math.max(slash, 0));
        return translated(operation.apply(namespace, key.substring(slash + 1)), KEYED_REFUSALS);
    }

    private static <T> CompletableFuture<T> translated(CompletableFuture<T> future,
            Map<String, Kind> refusals) {
        return future.exceptionally(failure -> {
            Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
            Kind kind = cause instanceof ActstoreException
                    ? refusals.get(((ActstoreException) cause).status()) : null;
            throw new CompletionException(
                    kind == null ? cause : new Refusal(kind, cause.getMessage()));
        });
    }
}
