package actstore;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jna.Callback;
import com.sun.jna.CallbackThreadInitializer;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import java.util.Map;
import java.util.function.ToIntBiFunction;

/**
 * What we use of actstore.h, by JNA's direct mapping, which is several times quicker than an
 * interface. On Linux a size_t is as wide as a NativeLong. An out-pointer is a long[1], which needs
 * no native memory. A 32-bit machine must be little-endian, to write the array's low half.
 */
final class LibActstore {
    static {
        Native.register(LibActstore.class, NativeLibrary.getInstance("libactstore.so.0",
                Map.of(Library.OPTION_STRING_ENCODING, "UTF-8")));
    }

    interface Done extends Callback {
        void invoke(int status, Pointer result, Pointer error, Pointer user);
    }

    interface Log extends Callback {
        void invoke(int level, Pointer message, Pointer user);
    }

    interface Token extends Callback {
        int invoke(Pointer token, NativeLong capacity, Pointer expiresMs, Pointer user);
    }

    private LibActstore() {
    }

    /** NUL-terminated UTF-8. Refuses what would reach C cut short, or with a "?" in it. */
    static byte[] utf8(String text) {
        if (text.indexOf('\0') >= 0 || !UTF_8.newEncoder().canEncode(text)) {
            throw new ActstoreException("invalid", "text holds a NUL or a lone surrogate", false);
        }
        return (text + '\0').getBytes(UTF_8);
    }

    static byte[] utf8OrNull(String text) {
        return text == null ? null : utf8(text);
    }

    static String string(Pointer text) {
        return text == null ? null : text.getString(0, "UTF-8");
    }

    /** Makes a call that takes an out-pointer and an error, and gives what it wrote. */
    static Pointer obtain(ToIntBiFunction<long[], long[]> call) {
        long[] out = new long[1];
        ActstoreException.check(error -> call.applyAsInt(out, error));
        return new Pointer(out[0]);
    }

    static String defaultOf(String setting) {
        long[] key = new long[1];
        long[] value = new long[1];
        long[] meaning = new long[1];
        for (int i = 0; actstore_config_describe(new NativeLong(i), key, value, meaning) != 0;
                i++) {
            if (string(new Pointer(key[0])).equals(setting)) {
                return string(new Pointer(value[0]));
            }
        }
        throw new IllegalStateException("libactstore has no setting " + setting);
    }

    /** Attaches the library's thread to the JVM once, as a daemon, instead of for each call. */
    static <T extends Callback> T attachedOnce(T callback, String threadName) {
        Native.setCallbackThreadInitializer(callback,
                new CallbackThreadInitializer(true, false, threadName));
        return callback;
    }

    static native String actstore_status_name(int status);
    static native Pointer actstore_error_message(Pointer error);
    static native int actstore_error_retriable(Pointer error);
    static native void actstore_error_free(Pointer error);

    static native int actstore_config_new(long[] out, long[] error);
    static native int actstore_config_set(Pointer config, byte[] key, byte[] value,
            long[] error);
    static native void actstore_config_set_log(Pointer config, Log log, Pointer user);
    static native void actstore_config_set_token(Pointer config, Token token, Pointer user);
    static native int actstore_config_describe(NativeLong index, long[] key,
            long[] value, long[] meaning);
    static native void actstore_config_free(Pointer config);

    static native int actstore_query_new(byte[] ns, long[] out,
            long[] error);
    static native int actstore_query_set(Pointer query, byte[] key, byte[] value,
            long[] error);
    static native void actstore_query_free(Pointer query);

    static native Pointer actstore_result_json(Pointer result, long[] length);
    static native long actstore_result_count(Pointer result);
    static native int actstore_result_more(Pointer result);
    static native Pointer actstore_result_cursor(Pointer result);
    static native int actstore_result_source(Pointer result);
    static native Pointer actstore_result_reason(Pointer result);
    static native Pointer actstore_result_explanation(Pointer result);
    static native double actstore_result_charge(Pointer result);
    static native void actstore_result_free(Pointer result);

    static native int actstore_open(Pointer config, long[] out,
            long[] error);
    static native Pointer actstore_location(Pointer store);
    static native int actstore_close(Pointer store);
    static native void actstore_cancel(Pointer store, long ticket);
    static native int actstore_set_key(Pointer store, byte[] key, long[] error);
    static native int actstore_set_clock(Pointer store, long nowMs, long[] error);

    static native int actstore_init_async(Pointer store,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_put_async(Pointer store, byte[] json, NativeLong length, int flags,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_get_within_async(Pointer store, byte[] ns, byte[] id, int part,
            NativeLong maxBytes, long waitMs,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_delete_async(Pointer store, byte[] ns, byte[] id,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_list_async(Pointer store, Pointer query,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_count_async(Pointer store, Pointer query,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_stats_async(Pointer store, Pointer query,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_tree_async(Pointer store, Pointer query, byte[] id,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_metrics_async(Pointer store, int format,
            Done done, Pointer user, long[] ticket, long[] error);

    static native int actstore_follow(Pointer store, Pointer query, byte[] token,
            long[] out, long[] error);
    static native int actstore_export(Pointer store, byte[] ns,
            long[] out, long[] error);
    static native int actstore_list_all(Pointer store, Pointer query,
            long[] out, long[] error);
    static native int actstore_stream_next_async(Pointer stream,
            Done done, Pointer user, long[] ticket, long[] error);
    static native int actstore_stream_token(Pointer stream, long[] token,
            long[] error);
    static native void actstore_stream_free(Pointer stream);
}
