package actstore.openwhisk;

/** A failure that OpenWhisk tells apart from a fault of the store, and has an exception for. */
public final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Each is named after that exception. */
    public enum Kind {
        NO_DOCUMENT,
        DOCUMENT_CONFLICT,
        DOCUMENT_TYPE_MISMATCH,
        DOCUMENT_UNREADABLE
    }

    private final Kind kind;

    Refusal(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    public Kind kind() {
        return kind;
    }
}
