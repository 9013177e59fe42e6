package actstore;

import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.NativeLongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** What we use of actstore.h. On Linux a size_t is as wide as a NativeLong. */
interface LibActstore extends Library {
    LibActstore C = Native.load("libactstore.so.0", LibActstore.class,
            Map.of(OPTION_STRING_ENCODING, "UTF-8"));

    interface Done extends Callback {
        void invoke(int status, Pointer result, Pointer error, Pointer user);
    }

    interface Log extends Callback {
        void invoke(int level, Pointer message, Pointer user);
    }

    /** NUL-terminated UTF-8. Refuses what would reach C cut short, or with a "?" in it. */
    static byte[] utf8(String text) {
        if (text.indexOf('\0') >= 0 || !StandardCharsets.UTF_8.newEncoder().canEncode(text)) {
            throw new ActstoreException("invalid", "text holds a NUL or a lone surrogate", false);
        }
        return (text + '\0').getBytes(StandardCharsets.UTF_8);
    }

    String actstore_status_name(int status);
    String actstore_error_message(Pointer error);
    int actstore_error_retriable(Pointer error);
    void actstore_error_free(Pointer error);

    int actstore_config_new(PointerByReference out, PointerByReference error);
    int actstore_config_set(Pointer config, byte[] key, byte[] value, PointerByReference error);
    void actstore_config_set_log(Pointer config, Log log, Pointer user);
    void actstore_config_free(Pointer config);

    int actstore_query_new(byte[] ns, PointerByReference out, PointerByReference error);
    int actstore_query_set(Pointer query, byte[] key, byte[] value, PointerByReference error);
    void actstore_query_free(Pointer query);

    String actstore_result_json(Pointer result, Pointer length);
    long actstore_result_count(Pointer result);
    Pointer actstore_result_item(Pointer result, NativeLong index, NativeLongByReference length);
    void actstore_result_free(Pointer result);

    int actstore_open(Pointer config, PointerByReference out, PointerByReference error);
    int actstore_close(Pointer store);
    void actstore_cancel(Pointer store, long ticket);

    int actstore_put_async(Pointer store, byte[] json, NativeLong length, int flags,
            Done done, Pointer user, Pointer ticket, PointerByReference error);
    int actstore_get_async(Pointer store, byte[] ns, byte[] id, int part,
            Done done, Pointer user, Pointer ticket, PointerByReference error);
    int actstore_delete_async(Pointer store, byte[] ns, byte[] id,
            Done done, Pointer user, Pointer ticket, PointerByReference error);
    int actstore_list_async(Pointer store, Pointer query,
            Done done, Pointer user, Pointer ticket, PointerByReference error);
    int actstore_count_async(Pointer store, Pointer query,
            Done done, Pointer user, Pointer ticket, PointerByReference error);
}
