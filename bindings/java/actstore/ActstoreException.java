package actstore;

import com.sun.jna.Pointer;
import java.util.function.ToIntFunction;

/** A failed call. */
public class ActstoreException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final String status;
    private final boolean retriable;

    ActstoreException(String status, String message, boolean retriable) {
        super(message);
        this.status = status;
        this.retriable = retriable;
    }

    /** A stable name such as "not_found". */
    public String status() {
        return status;
    }

    public boolean isRetriable() {
        return retriable;
    }

    static ActstoreException closed(String what) {
        return new ActstoreException("closed", "the " + what + " is closed", false);
    }

    static ActstoreException cancelled() {
        return new ActstoreException("cancelled", "the operation was cancelled", false);
    }

    /** Copies and frees a native error. */
    static ActstoreException take(int status, Pointer error) {
        try {
            return new ActstoreException(LibActstore.actstore_status_name(status),
                    LibActstore.string(LibActstore.actstore_error_message(error)),
                    LibActstore.actstore_error_retriable(error) != 0);
        } finally {
            LibActstore.actstore_error_free(error);
        }
    }

    /** Makes a native call, given a place for its error, and throws that if it fails. */
    static void check(ToIntFunction<long[]> call) {
        long[] error = new long[1];
        int status = call.applyAsInt(error);
        if (status != 0) {
            throw take(status, new Pointer(error[0]));
        }
    }
}
