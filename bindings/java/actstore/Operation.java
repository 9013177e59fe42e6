package actstore;

import static actstore.LibActstore.C;

import com.sun.jna.CallbackThreadInitializer;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.atomic.AtomicLong;

/** Turns the library's callbacks into futures. */
final class Operation {
    /** A call of one of the _async functions. */
    interface Start {
        int call(LibActstore.Done done, Pointer user, PointerByReference error);
    }

    /** What a native result held. */
    static final class Answer {
        final String json;
        final long count;

        private Answer(Pointer result) {
            json = C.actstore_result_json(result, null);
            count = C.actstore_result_count(result);
        }
    }

    private static final AtomicLong LAST_ID = new AtomicLong();
    private static final Map<Long, CompletableFuture<Answer>> PENDING = new ConcurrentHashMap<>();

    // Static, because JNA frees a callback that is collected. It runs on the library's I/O thread,
    // where completing a future would run the user's continuations and hold up the whole store.
    private static final LibActstore.Done DONE = (status, result, error, user) ->
            ForkJoinPool.commonPool().execute(() -> complete(status, result, error, user));

    static {
        // Attaches the I/O thread to the JVM once, as a daemon, instead of for each callback.
        Native.setCallbackThreadInitializer(DONE,
                new CallbackThreadInitializer(true, false, "actstore-io"));
    }

    private Operation() {
    }

    /** Throws if the library refuses the operation, which then never calls back. */
    static CompletableFuture<Answer> start(Start start) {
        long id = LAST_ID.incrementAndGet();
        CompletableFuture<Answer> future = new CompletableFuture<>();
        PENDING.put(id, future);
        try {
            ActstoreException.check(error -> start.call(DONE, new Pointer(id), error));
        } catch (RuntimeException refusal) {
            PENDING.remove(id);
            throw refusal;
        }
        return future;
    }

    private static void complete(int status, Pointer result, Pointer error, Pointer user) {
        CompletableFuture<Answer> future = PENDING.remove(Pointer.nativeValue(user));
        try {
            if (status != 0) {
                throw ActstoreException.take(status, error);
            }
            future.complete(take(result));
        } catch (RuntimeException | OutOfMemoryError failure) {
            future.completeExceptionally(failure);
        }
    }

    private static Answer take(Pointer result) {
        try {
            return new Answer(result);
        } finally {
            C.actstore_result_free(result);
        }
    }
}
