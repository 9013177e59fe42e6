package actstore;

import static actstore.LibActstore.C;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jna.Callback;
import com.sun.jna.CallbackThreadInitializer;
import com.sun.jna.Native;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.NativeLongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/** Turns the library's callbacks into futures. */
final class Operation<T> {
    /** A call of one of the _async functions. */
    interface Start {
        int call(LibActstore.Done done, Pointer user, PointerByReference error);
    }

    private static final AtomicLong LAST_ID = new AtomicLong();
    private static final Map<Long, Operation<?>> PENDING = new ConcurrentHashMap<>();

    // Static, because JNA frees a callback that is collected. It runs on the library's I/O thread,
    // where completing a future would run the user's continuations and hold up the whole store.
    private static final LibActstore.Done DONE = (status, result, error, user) ->
            ForkJoinPool.commonPool().execute(() ->
                    PENDING.remove(Pointer.nativeValue(user)).complete(status, result, error));

    static {
        attachOnce(DONE);
    }

    private final CompletableFuture<T> future = new CompletableFuture<>();
    private final Function<Pointer, T> read;

    private Operation(Function<Pointer, T> read) {
        this.read = read;
    }

    /**
     * `read` copies the answer out of the native result. Throws if the library refuses the
     * operation, which then never calls back.
     */
    static <T> CompletableFuture<T> start(Function<Pointer, T> read, Start start) {
        long id = LAST_ID.incrementAndGet();
        Operation<T> operation = new Operation<>(read);
        PENDING.put(id, operation);
        try {
            ActstoreException.check(error -> start.call(DONE, new Pointer(id), error));
        } catch (RuntimeException refusal) {
            PENDING.remove(id);
            throw refusal;
        }
        return operation.future;
    }

    /** Attaches the I/O thread to the JVM once, as a daemon, instead of for each callback. */
    static void attachOnce(Callback callback) {
        Native.setCallbackThreadInitializer(callback,
                new CallbackThreadInitializer(true, false, "actstore-io"));
    }

    static String json(Pointer result) {
        return C.actstore_result_json(result, null);
    }

    static List<String> items(Pointer result) {
        List<String> items = new ArrayList<>();
        NativeLongByReference length = new NativeLongByReference();
        for (long index = 0, count = C.actstore_result_count(result); index < count; index++) {
            Pointer item = C.actstore_result_item(result, new NativeLong(index), length);
            items.add(new String(item.getByteArray(0, length.getValue().intValue()), UTF_8));
        }
        return items;
    }

    private void complete(int status, Pointer result, Pointer error) {
        try {
            if (status != 0) {
                throw ActstoreException.take(status, error);
            }
            future.complete(take(result));
        } catch (RuntimeException | OutOfMemoryError failure) {
            future.completeExceptionally(failure);
        }
    }

    private T take(Pointer result) {
        try {
            return read.apply(result);
        } finally {
            C.actstore_result_free(result);
        }
    }
}
