package actstore;

import java.lang.System.Logger.Level;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * A {@link Store} in the shape of OpenWhisk's ActivationStore. A name, since or upto may be null,
 * for no such filter.
 */
public final class ActivationStore implements AutoCloseable {
    private final Store store;

    /** Opens a SQLite path, ":memory:", or a Cosmos DB connection string. */
    public ActivationStore(String connection, Map<String, String> settings) {
        this(Store.builder(connection).set(settings).open());
    }

    /** The same. `log` is told what an operator should know. */
    public ActivationStore(String connection, Map<String, String> settings,
            BiConsumer<Level, String> log) {
        this(Store.builder(connection).set(settings).log(log).open());
    }

    /** Takes over a store, and closes it in the end. */
    public ActivationStore(Store store) {
        this.store = Objects.requireNonNull(store, "store");
    }

    /** Stores a record durably. Gives false if the store level left it out. */
    public CompletableFuture<Boolean> store(String activation) {
        return read(store.put(activation), result -> result.count() > 0);
    }

    /** Gives a record in extended form, as the REST API does. */
    public CompletableFuture<String> get(String namespace, String id) {
        return read(store.get(namespace, id), Result::json);
    }

    /** Gives a record in the stored form, which OpenWhisk's WhiskActivation reads. */
    public CompletableFuture<String> getStored(String namespace, String id) {
        return read(store.get(namespace, id, Store.Part.STORED), Result::json);
    }

    public CompletableFuture<Void> delete(String namespace, String id) {
        return read(store.delete(namespace, id), result -> null);
    }

    public CompletableFuture<Long> countActivationsInNamespace(String namespace, String name,
            int skip, Instant since, Instant upto) {
        return read(store.count(query(namespace, name, skip, since, upto)), Result::count);
    }

    /** Gives a JSON array, newest first. A limit of 0 means the highest allowed. */
    public CompletableFuture<String> listActivationsMatchingName(String namespace, String name,
            int skip, int limit, boolean includeDocs, Instant since, Instant upto) {
        return read(store.list(query(namespace, name, skip, since, upto).limit(limit)
                .form(includeDocs ? Query.Form.EXTENDED : Query.Form.SUMMARY)), Result::json);
    }

    public CompletableFuture<String> listActivationsInNamespace(String namespace, int skip,
            int limit, boolean includeDocs, Instant since, Instant upto) {
        return listActivationsMatchingName(namespace, null, skip, limit, includeDocs, since, upto);
    }

    /** Lists whole records in stored form, each as a text of its own. */
    public CompletableFuture<List<String>> listStored(String namespace, String name, int skip,
            int limit, Instant since, Instant upto) {
        return read(store.list(query(namespace, name, skip, since, upto).limit(limit)
                .form(Query.Form.STORED)), Result::items);
    }

    /** Makes the operations fail promptly with "cancelled", so that close is quick. */
    public void cancelAll() {
        store.cancelAll();
    }

    /** Refuses new operations and waits for the others. Closing twice is harmless. */
    @Override
    public void close() {
        store.close();
    }

    /** Unlike thenApply alone, it passes a cancellation back to the operation. */
    private static <T> CompletableFuture<T> read(CompletableFuture<Result> operation,
            Function<Result, T> read) {
        CompletableFuture<T> future = operation.thenApply(read);
        future.whenComplete((value, failure) -> {
            if (!operation.isDone()) {
                operation.cancel(false);
            }
        });
        return future;
    }

    private static Query query(String namespace, String name, int skip, Instant since,
            Instant upto) {
        return Query.of(namespace).name(name).skip(skip).since(since).upto(upto);
    }
}
