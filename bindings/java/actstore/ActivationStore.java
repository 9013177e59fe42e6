package actstore;

import static actstore.ActstoreException.check;
import static actstore.LibActstore.C;
import static actstore.LibActstore.utf8;

import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.lang.System.Logger.Level;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * actstore in the shape of OpenWhisk's ActivationStore, for any number of threads. Records are
 * JSON text, so no number is rounded. A future fails with an {@link ActstoreException}. A name,
 * since or upto may be null, for no such filter.
 */
public final class ActivationStore implements AutoCloseable {
    private static final int GET_RECORD = 0;
    private static final int GET_STORED = 3;
    private static final List<Level> LEVELS = List.of(Level.ERROR, Level.WARNING, Level.INFO);
    // JNA frees a callback that is collected, and a store that nobody closed may still log.
    private static final Set<LibActstore.Log> OPEN_LOGS = ConcurrentHashMap.newKeySet();

    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private final LibActstore.Log nativeLog;
    private Pointer handle; // guarded by lock; null once closed

    /** Opens a SQLite path, ":memory:", or a Cosmos DB connection string. */
    public ActivationStore(String connection, Map<String, String> settings) {
        this(connection, settings, (level, message) -> { });
    }

    /** The same. `log` is told what an operator should know, on the common pool. */
    public ActivationStore(String connection, Map<String, String> settings,
            BiConsumer<Level, String> log) {
        nativeLog = (level, message, user) -> {
            String copy = message.getString(0, "UTF-8");
            ForkJoinPool.commonPool().execute(() -> log.accept(LEVELS.get(level), copy));
        };
        Operation.attachOnce(nativeLog);
        PointerByReference out = new PointerByReference();
        check(error -> C.actstore_config_new(out, error));
        Pointer config = out.getValue();
        try {
            settings.forEach((key, value) -> setSetting(config, key, value));
            setSetting(config, "connection", connection);
            C.actstore_config_set_log(config, nativeLog, null);
            check(error -> C.actstore_open(config, out, error));
            handle = out.getValue();
            OPEN_LOGS.add(nativeLog);
        } finally {
            C.actstore_config_free(config);
        }
    }

    /** Stores a record durably. Gives false if the store level left it out. */
    public CompletableFuture<Boolean> store(String activation) {
        return whileOpen(() -> {
            byte[] json = utf8(activation);
            NativeLong length = new NativeLong(json.length - 1);
            return Operation.start(C::actstore_result_count, (done, user, error) ->
                    C.actstore_put_async(handle, json, length, 0, done, user, null, error));
        }).thenApply(count -> count > 0);
    }

    /** Gives a record in extended form, as the REST API does. */
    public CompletableFuture<String> get(String namespace, String id) {
        return get(namespace, id, GET_RECORD);
    }

    /** Gives a record in the stored form, which OpenWhisk's WhiskActivation reads. */
    public CompletableFuture<String> getStored(String namespace, String id) {
        return get(namespace, id, GET_STORED);
    }

    public CompletableFuture<Void> delete(String namespace, String id) {
        return whileOpen(() -> Operation.start(result -> null, (done, user, error) ->
                C.actstore_delete_async(handle, utf8(namespace), utf8(id), done, user, null, error)
        ));
    }

    public CompletableFuture<Long> countActivationsInNamespace(String namespace, String name,
            int skip, Instant since, Instant upto) {
        return withQuery(namespace, C::actstore_result_count, query -> {
            setFilter(query, name, skip, since, upto);
            return (done, user, error) ->
                    C.actstore_count_async(handle, query, done, user, null, error);
        });
    }

    /** Gives a JSON array, newest first. A limit of 0 means the highest allowed. */
    public CompletableFuture<String> listActivationsMatchingName(String namespace, String name,
            int skip, int limit, boolean includeDocs, Instant since, Instant upto) {
        return withQuery(namespace, Operation::json, query ->
                list(query, name, skip, limit, String.valueOf(includeDocs), since, upto));
    }

    public CompletableFuture<String> listActivationsInNamespace(String namespace, int skip,
            int limit, boolean includeDocs, Instant since, Instant upto) {
        return listActivationsMatchingName(namespace, null, skip, limit, includeDocs, since, upto);
    }

    /** Lists whole records in stored form, each as a text of its own. */
    public CompletableFuture<List<String>> listStored(String namespace, String name, int skip,
            int limit, Instant since, Instant upto) {
        return withQuery(namespace, Operation::items, query ->
                list(query, name, skip, limit, "stored", since, upto));
    }

    /** Makes the operations in flight fail promptly with "cancelled", so that close is quick. */
    public void cancelAll() {
        lock.readLock().lock();
        try {
            if (handle != null) {
                C.actstore_cancel(handle, 0);
            }
        } finally {
            lock.readLock().unlock();
        }
    }

    /** Refuses new operations and waits for those in flight. Closing twice is harmless. */
    @Override
    public void close() {
        lock.writeLock().lock();
        Pointer closing = handle;
        handle = null;
        lock.writeLock().unlock();
        if (closing != null) {
            C.actstore_close(closing);
            OPEN_LOGS.remove(nativeLog);
        }
    }

    private CompletableFuture<String> get(String namespace, String id, int part) {
        return whileOpen(() -> Operation.start(Operation::json, (done, user, error) ->
                C.actstore_get_async(handle, utf8(namespace), utf8(id), part, done, user, null,
                        error)));
    }

    private Operation.Start list(Pointer query, String name, int skip, int limit, String docs,
            Instant since, Instant upto) {
        setFilter(query, name, skip, since, upto);
        setTerm(query, "limit", limit);
        setTerm(query, "docs", docs);
        return (done, user, error) -> C.actstore_list_async(handle, query, done, user, null, error);
    }

    /** Gives a copy, so that a handler always finds a failure inside a CompletionException. */
    private <T> CompletableFuture<T> whileOpen(Supplier<CompletableFuture<T>> start) {
        lock.readLock().lock();
        try {
            if (handle == null) {
                throw new ActstoreException("closed", "the store is closed", false);
            }
            return start.get().copy();
        } catch (ActstoreException refusal) {
            return CompletableFuture.<T>failedFuture(refusal).copy();
        } finally {
            lock.readLock().unlock();
        }
    }

    private <T> CompletableFuture<T> withQuery(String namespace, Function<Pointer, T> read,
            Function<Pointer, Operation.Start> prepare) {
        return whileOpen(() -> {
            PointerByReference query = new PointerByReference();
            check(error -> C.actstore_query_new(utf8(namespace), query, error));
            try {
                return Operation.start(read, prepare.apply(query.getValue()));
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
