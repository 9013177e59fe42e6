package actstore;

import static actstore.ActstoreException.check;
import static actstore.LibActstore.utf8;

import com.sun.jna.Pointer;
import java.lang.System.Logger.Level;
import java.lang.ref.Reference;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/**
 * An open actstore_store, and the operations that it is running or that wait for room in it.
 *
 * <p>The library's I/O thread does all the bookkeeping: it copies an answer, and starts the next
 * operation that waits. It never runs the caller's code, which goes to {@link Threads#POOL}. So a
 * continuation may block, or close the store, without holding up any operation.
 *
 * <p>The lock is not held while an operation is submitted, since that parses its record. The
 * operation is counted as running first, which keeps the native store open.
 */
final class Handle {
    /** A call of one of the _async functions. */
    interface Start {
        int call(Pointer store, LibActstore.Done done, Pointer user, long[] ticket,
                long[] error);
    }

    /** A call that does not wait. */
    interface Use {
        int call(Pointer store, long[] error);
    }

    private static final AtomicLong LAST_ID = new AtomicLong();
    private static final Map<Long, Operation<?>> SUBMITTED = new ConcurrentHashMap<>();
    // Static, because JNA frees a callback that is collected.
    private static final LibActstore.Done DONE = LibActstore.attachedOnce(Handle::onDone,
            "actstore-io");

    final String location;
    private final Pointer store;
    private final Callbacks callbacks;
    private final Executor executor; // or null
    private final int room; // the library's queue.max
    private final int maxWaiting;

    // Guarded by this.
    private final Set<Operation<?>> running = new HashSet<>();
    private final Set<Operation<?>> waiting = new LinkedHashSet<>();
    private boolean closing;

    Handle(Map<String, String> settings, Callbacks callbacks, Executor executor, int maxWaiting) {
        this.callbacks = callbacks;
        this.executor = executor;
        this.maxWaiting = maxWaiting;
        Pointer config = LibActstore.obtain(LibActstore::actstore_config_new);
        try {
            settings.forEach((key, value) -> check(error ->
                    LibActstore.actstore_config_set(config, utf8(key), utf8(value), error)));
            callbacks.configure(config);
            store = LibActstore.obtain((out, error) ->
                    LibActstore.actstore_open(config, out, error));
        } finally {
            LibActstore.actstore_config_free(config);
        }
        location = LibActstore.string(LibActstore.actstore_location(store));
        // The library has accepted the value, so it is digits, perhaps in blanks or quotes.
        room = Integer.parseInt(settings.getOrDefault("queue.max",
                LibActstore.defaultOf("queue.max")).replaceAll("\\D", ""));
    }

    /**
     * `start` is called once there is room, or at once for what `needsRoom` says that the library
     * accepts even when it is full. `read` runs with the future's continuations.
     */
    <T> CompletableFuture<T> run(Start start, Function<Result, T> read, boolean needsRoom) {
        Operation<T> operation = new Operation<>(start, read);
        synchronized (this) {
            boolean waits = needsRoom && (running.size() >= room || !waiting.isEmpty());
            if (closing) {
                return refused(ActstoreException.closed("store"));
            }
            if (waits && waiting.size() >= maxWaiting) {
                return refused(new ActstoreException("busy", room + " operations are in flight"
                        + " (queue.max), and " + maxWaiting + " may wait", true));
            }
            (waits ? waiting : running).add(operation);
            if (waits) {
                return operation.future;
            }
        }
        if (!operation.submit()) {
            startWaiting();
        }
        return operation.future;
    }

    synchronized void use(Use use) {
        if (closing) {
            throw ActstoreException.closed("store");
        }
        check(error -> use.call(store, error));
    }

    synchronized void cancelAll() {
        waiting.forEach(operation -> operation.deliver(null, ActstoreException.cancelled()));
        waiting.clear();
        // An operation that is still being submitted cancels itself afterwards.
        running.forEach(operation -> operation.cancelled = true);
        if (!running.isEmpty()) {
            LibActstore.actstore_cancel(store, 0);
        }
        notifyAll();
    }

    /** An interrupt cancels what is left, and stays set. */
    void close() {
        boolean interrupted = false;
        synchronized (this) {
            if (closing) {
                return;
            }
            closing = true;
            while (!running.isEmpty() || !waiting.isEmpty()) {
                try {
                    wait();
                } catch (InterruptedException interrupt) {
                    interrupted = true;
                    cancelAll();
                }
            }
        }
        LibActstore.actstore_close(store);
        Reference.reachabilityFence(callbacks);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** For a Store that has been collected, or has been closed. */
    synchronized void closeIfDropped() {
        if (!closing) {
            callbacks.tell(Level.WARNING, "a store was dropped without being closed: " + location);
            Threads.serial("actstore-close").execute(this::close);
        }
    }

    /** A handler always finds a failure inside a CompletionException. */
    static <T> CompletableFuture<T> refused(ActstoreException refusal) {
        return CompletableFuture.failedFuture(new CompletionException(refusal));
    }

    private static void onDone(int status, Pointer result, Pointer error, Pointer user) {
        SUBMITTED.remove(Pointer.nativeValue(user)).finish(status, result, error);
    }

    private void startWaiting() {
        for (Operation<?> next = admit(); next != null; next = admit()) {
            next.submit();
        }
    }

    private synchronized Operation<?> admit() {
        if (waiting.isEmpty() || running.size() >= room) {
            return null;
        }
        Operation<?> next = waiting.iterator().next();
        waiting.remove(next);
        running.add(next);
        return next;
    }

    private synchronized void forget(Operation<?> operation) {
        running.remove(operation);
        waiting.remove(operation);
        if (closing) {
            notifyAll();
        }
    }

    private final class Operation<T> {
        final CompletableFuture<T> future = new CompletableFuture<>();
        private final Start start;
        private final Function<Result, T> read;
        // Guarded by the handle.
        private long ticket; // 0 until it has been submitted
        private boolean cancelled;

        Operation(Start start, Function<Result, T> read) {
            this.start = start;
            this.read = read;
            // This sees cancel and orTimeout. It finds nothing to do if the operation has failed.
            future.whenComplete((value, failure) -> {
                if (failure != null) {
                    cancel();
                }
            });
        }

        /** Gives false if it has given up its room again. */
        boolean submit() {
            long id = LAST_ID.incrementAndGet();
            long[] given = new long[1];
            SUBMITTED.put(id, this);
            try {
                check(error -> start.call(store, DONE, new Pointer(id), given, error));
            } catch (RuntimeException | OutOfMemoryError refusal) {
                SUBMITTED.remove(id);
                retire(refusal);
                return false;
            }
            synchronized (Handle.this) {
                ticket = given[0];
                if (cancelled) {
                    cancel();
                }
            }
            return true;
        }

        private void retire(Throwable refusal) {
            boolean full = refusal instanceof ActstoreException
                    && ((ActstoreException) refusal).status().equals("busy");
            synchronized (Handle.this) {
                forget(this);
                if (full && !cancelled) {
                    waiting.add(this); // an operation that needs no room has taken its place
                    return;
                }
            }
            deliver(null, full ? ActstoreException.cancelled() : refusal);
        }

        /** On the I/O thread. */
        void finish(int status, Pointer nativeResult, Pointer error) {
            Result result = null;
            Throwable failure = null;
            try {
                if (status == 0) {
                    result = Result.take(nativeResult);
                } else {
                    failure = ActstoreException.take(status, error);
                }
            } catch (RuntimeException | OutOfMemoryError unread) {
                failure = unread;
            }
            forget(this);
            deliver(result, failure);
            startWaiting();
        }

        private void cancel() {
            synchronized (Handle.this) {
                cancelled = true;
                if (!running.contains(this)) {
                    forget(this);
                } else if (ticket != 0) {
                    LibActstore.actstore_cancel(store, ticket);
                }
            }
        }

        /** The caller's executor may block, refuse, or run the task itself, so the pool asks it. */
        void deliver(Result result, Throwable failure) {
            Runnable complete = () -> complete(result, failure);
            Threads.POOL.execute(executor == null ? complete : () -> {
                try {
                    executor.execute(complete);
                } catch (RuntimeException refusal) {
                    complete.run();
                }
            });
        }

        private void complete(Result result, Throwable failure) {
            try {
                if (failure == null) {
                    future.complete(read.apply(result));
                } else {
                    future.completeExceptionally(new CompletionException(failure));
                }
            } catch (RuntimeException | OutOfMemoryError unread) {
                future.completeExceptionally(new CompletionException(unread));
            }
        }
    }
}
