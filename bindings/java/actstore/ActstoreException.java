package actstore;

import static actstore.LibActstore.C;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.util.function.ToIntFunction;

/** A failed call. */
public final class ActstoreException extends RuntimeException {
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

    /** Copies and frees a native error. */
    static ActstoreException take(int status, Pointer error) {
        try {
            return new ActstoreException(C.actstore_status_name(status),
                    C.actstore_error_message(error), C.actstore_error_retriable(error) != 0);
        } finally {
            C.actstore_error_free(error);
        }
    }

    /** Makes a native call, given a place for its error, and throws that if it fails. */
    static void check(ToIntFunction<PointerByReference> call) {
        PointerByReference error = new PointerByReference();
        int status = call.applyAsInt(error);
        if (status != 0) {
            throw take(status, error.getValue());
        }
    }
}
