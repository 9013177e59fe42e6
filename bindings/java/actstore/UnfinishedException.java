package actstore;

/** A search used up its budget, so its answer may lack matches. The status is "unfinished". */
public final class UnfinishedException extends ActstoreException {
    private static final long serialVersionUID = 1L;

    private final transient Result partial;

    private UnfinishedException(Result partial) {
        super("unfinished", "the search used up its budget, so its answer may lack matches", false);
        this.partial = partial;
    }

    /** What it found. Its cursor, if it has one, goes on where the search stopped. */
    public Result partial() {
        return partial;
    }

    static Result unlessUnfinished(Result result) {
        if (result.more() == Result.More.UNFINISHED) {
            throw new UnfinishedException(result);
        }
        return result;
    }
}
