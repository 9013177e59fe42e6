package actstore;

import static actstore.ActstoreException.check;
import static actstore.LibActstore.C;
import static actstore.LibActstore.utf8;

import actstore.Operation.Answer;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * actstore in the shape of OpenWhisk's ActivationStore, for any number of threads. Records are
 * JSON text, so no number is rounded. A future fails with an {@link ActstoreException}. A name,
 * since or upto may be null, for no such filter.
 */
public final class ActivationStore implements AutoCloseable {
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private Pointer handle; // guarded by lock; null once closed

    /** Opens a SQLite path, ":memory:", or a Cosmos DB connection string. */
    public ActivationStore(String connection, Map<String, String> settings) {
        PointerByReference out = new PointerByReference();
        check(error -> C.actstore_config_new(out, error));
        Pointer config = out.getValue();
        try {
            settings.forEach((key, value) -> setSetting(config, key, value));
            setSetting(config, "connection", connection);
            check(error -> C.actstore_open(config, out, error));
            handle = out.getValue();
        } finally {
            C.actstore_config_free(config);
        }
    }

    /** Stores a record durably. Gives false if the store level left it out. */
    public CompletableFuture<Boolean> store(String activation) {
        return whileOpen(() -> {
            byte[] json = utf8(activation);
            NativeLong length = new NativeLong(json.length - 1);
            return Operation.start((done, user, error) ->
                    C.actstore_put_async(handle, json, length, 0, done, user, null, error));
        }).thenApply(answer -> answer.count > 0);
    }

    public CompletableFuture<String> get(String namespace, String id) {
        return whileOpen(() -> Operation.start((done, user, error) ->
                C.actstore_get_async(handle, utf8(namespace), utf8(id), 0, done, user, null, error)
        )).thenApply(answer -> answer.json);
    }

    public CompletableFuture<Void> delete(String namespace, String id) {
        return whileOpen(() -> Operation.start((done, user, error) ->
                C.actstore_delete_async(handle, utf8(namespace), utf8(id), done, user, null, error)
        )).thenApply(answer -> null);
    }

    public CompletableFuture<Long> countActivationsInNamespace(String namespace, String name,
            int skip, Instant since, Instant upto) {
        return withQuery(namespace, query -> {
            setFilter(query, name, skip, since, upto);
            return (done, user, error) ->
                    C.actstore_count_async(handle, query, done, user, null, error);
        }).thenApply(answer -> answer.count);
    }

    /** Gives a JSON array, newest first. A limit of 0 means the highest allowed. */
    public CompletableFuture<String> listActivationsMatchingName(String namespace, String name,
            int skip, int limit, boolean includeDocs, Instant since, Instant upto) {
        return withQuery(namespace, query -> {
            setFilter(query, name, skip, since, upto);
            setTerm(query, "limit", limit);
            setTerm(query, "docs", includeDocs);
            return (done, user, error) ->
                    C.actstore_list_async(handle, query, done, user, null, error);
        }).thenApply(answer -> answer.json);
    }

    public CompletableFuture<String> listActivationsInNamespace(String namespace, int skip,
            int limit, boolean includeDocs, Instant since, Instant upto) {
        return listActivationsMatchingName(namespace, null, skip, limit, includeDocs, since, upto);
    }

    /** Refuses new operations and waits for those in flight. Closing twice is harmless. */
    @Override
    public void close() {
        lock.writeLock().lock();
        Pointer closing = handle;
        handle = null;
        lock.writeLock().unlock();
        C.actstore_close(closing);
    }

    private CompletableFuture<Answer> whileOpen(Supplier<CompletableFuture<Answer>> start) {
        lock.readLock().lock();
        try {
            if (handle == null) {
                throw new ActstoreException("closed", "the store is closed", false);
            }
            return start.get();
        } catch (ActstoreException refusal) {
            return CompletableFuture.failedFuture(refusal);
        } finally {
            lock.readLock().unlock();
        }
    }

    private CompletableFuture<Answer> withQuery(String namespace,
            Function<Pointer, Operation.Start> prepare) {
        return whileOpen(() -> {
            PointerByReference query = new PointerByReference();
            check(error -> C.actstore_query_new(utf8(namespace), query, error));
            try {
                return Operation.start(prepare.apply(query.getValue()));
            } finally {
                C.actstore_query_free(query.getValue());
            }
        });
    }

    private static void setFilter(Pointer query, String name, int skip, Instant since,
            Instant upto) {
        setTerm(query, "name", name);
        setTerm(query, "skip", skip);
        setTerm(query, "since", since == null ? null : since.toEpochMilli());
        setTerm(query, "upto", upto == null ? null : upto.toEpochMilli());
    }

    private static void setTerm(Pointer query, String key, Object value) {
        if (value != null) {
            check(error -> C.actstore_query_set(query, utf8(key), utf8(value.toString()), error));
        }
    }

    private static void setSetting(Pointer config, String key, String value) {
        check(error -> C.actstore_config_set(config, utf8(key), utf8(value), error));
    }
}
