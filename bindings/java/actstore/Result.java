package actstore;

import static actstore.LibActstore.string;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jna.Pointer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** An answer, and how it came about. It is immutable, and holds nothing native. */
public final class Result {
    /** Whether records follow a page. */
    public enum More {
        NO,
        YES,
        /** The page is full, and telling would have cost more. */
        UNKNOWN,
        /** A search used up its budget, so the page may be short or empty. */
        UNFINISHED
    }

    /** Who answered. */
    public enum Source { NONE, VIEW, PRIMARY, BOTH }

    private final byte[] json;
    private final long count;
    private final More more;
    private final String cursor;
    private final Source source;
    private final String reason;
    private final String explanation;
    private final double charge;

    private Result(Pointer result) {
        long[] length = new long[1];
        Pointer text = LibActstore.actstore_result_json(result, length);
        json = text.getByteArray(0, Math.toIntExact(length[0]));
        count = LibActstore.actstore_result_count(result);
        more = More.values()[LibActstore.actstore_result_more(result)];
        cursor = string(LibActstore.actstore_result_cursor(result));
        source = Source.values()[LibActstore.actstore_result_source(result)];
        reason = string(LibActstore.actstore_result_reason(result));
        explanation = string(LibActstore.actstore_result_explanation(result));
        charge = LibActstore.actstore_result_charge(result);
    }

    /** Copies and frees a native result. */
    static Result take(Pointer result) {
        try {
            return new Result(result);
        } finally {
            LibActstore.actstore_result_free(result);
        }
    }

    /** The whole answer as JSON, with every number as it was stored. */
    public String json() {
        return new String(json, UTF_8);
    }

    /** The same in UTF-8 and read-only, which is quicker if it is only passed on. */
    public ByteBuffer bytes() {
        return ByteBuffer.wrap(json).asReadOnlyBuffer();
    }

    /** The JSON of each element of a list, a batch or statistics. Other answers have none. */
    public List<String> items() {
        List<String> items = new ArrayList<>();
        // The elements are objects, with one comma between them and no white space.
        int depth = 0;
        int start = 1;
        boolean quoted = false;
        for (int i = 1; i < json.length && json[0] == '['; i++) {
            byte next = json[i];
            if (next == '\\') {
                i++;
            } else if (next == '"') {
                quoted = !quoted;
            } else if (!quoted && next == '{') {
                depth++;
            } else if (!quoted && next == '}' && --depth == 0) {
                items.add(new String(json, start, i + 1 - start, UTF_8));
                start = i + 2;
            }
        }
        return items;
    }

    /** Records listed, counted, fetched, stored or deleted. A put that was skipped gives 0. */
    public long count() {
        return count;
    }

    public More more() {
        return more;
    }

    /** For {@link Query#cursor}, if there is a next page. */
    public Optional<String> cursor() {
        return Optional.ofNullable(cursor);
    }

    public Source source() {
        return source;
    }

    /** Why that source answered, as a stable word such as "view_complete". */
    public String reason() {
        return reason;
    }

    /** The same as a sentence. */
    public String explanation() {
        return explanation;
    }

    /** The request units that Cosmos DB charged. 0 on SQLite. */
    public double charge() {
        return charge;
    }

    @Override
    public String toString() {
        return json();
    }
}
