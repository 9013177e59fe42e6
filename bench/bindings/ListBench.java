import actstore.Query;
import actstore.Store;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.io.File;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * What the Java binding adds to the C library's time for a list of 200: see docs/reference/java.md.
 * The two take turns on one SQLite file, so that noise falls on both.
 */
public final class ListBench {
    private static final int ROUNDS = 6000;

    static {
        Native.register("libactstore.so.0");
    }

    private ListBench() {
    }

    // The blocking C API. A direct call through JNA takes about a microsecond.
    static native int actstore_config_new(PointerByReference out, Pointer error);
    static native int actstore_config_set(Pointer config, String key, String value, Pointer error);
    static native int actstore_open(Pointer config, PointerByReference out, Pointer error);
    static native int actstore_query_new(String ns, PointerByReference out, Pointer error);
    static native int actstore_query_set(Pointer query, String key, String value, Pointer error);
    static native int actstore_list(Pointer store, Pointer query, PointerByReference out,
            Pointer error);
    static native void actstore_result_free(Pointer result);

    public static void main(String[] arguments) throws Exception {
        File folder = Files.createTempDirectory("actstore-").toFile();
        String file = folder + "/bench.db";
        try (Store store = Store.open(file)) {
            CompletableFuture.allOf(IntStream.range(0, 1000).mapToObj(n -> store.put(record(n)))
                    .toArray(CompletableFuture[]::new)).join();
            compare("summaries", store, Query.Form.SUMMARY, openInC(file, false));
            compare("records  ", store, Query.Form.EXTENDED, openInC(file, true));
        } finally {
            Arrays.stream(folder.listFiles()).forEach(File::delete);
            folder.delete();
        }
    }

    private static void compare(String label, Store store, Query.Form form, Runnable listInC) {
        long[] inC = new long[ROUNDS];
        long[] toContinuation = new long[ROUNDS];
        long[] toJoin = new long[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long began = System.nanoTime();
            listInC.run();
            long between = System.nanoTime();
            long continued = store.list(Query.of("guest").limit(200).form(form)).thenApply(page -> {
                require(page.json().length() > 200 * 300);
                return System.nanoTime();
            }).join();
            toJoin[round] = System.nanoTime() - between;
            toContinuation[round] = continued - between;
            inC[round] = between - began;
        }
        report(label + " in a continuation", medianUs(inC), medianUs(toContinuation));
        report(label + " after join       ", medianUs(inC), medianUs(toJoin));
    }

    private static void report(String label, double inC, double inJava) {
        System.out.printf("%s  C %.0f us  Java %.0f us  added %.0f%%%n", label, inC, inJava,
                100 * (inJava / inC - 1));
    }

    /** Of the later half, by which time the compiler has done most of its work. */
    private static double medianUs(long[] times) {
        return Arrays.stream(times, ROUNDS / 2, ROUNDS).sorted().toArray()[ROUNDS / 4] / 1000.0;
    }

    private static Runnable openInC(String file, boolean docs) {
        PointerByReference config = new PointerByReference();
        PointerByReference store = new PointerByReference();
        PointerByReference query = new PointerByReference();
        PointerByReference result = new PointerByReference();
        require(actstore_config_new(config, null) == 0
                && actstore_config_set(config.getValue(), "connection", file, null) == 0
                && actstore_open(config.getValue(), store, null) == 0
                && actstore_query_new("guest", query, null) == 0
                && actstore_query_set(query.getValue(), "limit", "200", null) == 0
                && actstore_query_set(query.getValue(), "docs", "" + docs, null) == 0);
        return () -> {
            require(actstore_list(store.getValue(), query.getValue(), result, null) == 0);
            actstore_result_free(result.getValue());
        };
    }

    private static void require(boolean holds) {
        if (!holds) {
            throw new IllegalStateException("a call failed");
        }
    }

    private static String record(int n) {
        long now = System.currentTimeMillis();
        return String.format("{'namespace':'guest','name':'resize','subject':'guest',"
                + "'version':'0.0.1','publish':false,'activationId':'%032x','start':%d,'end':%d,"
                + "'annotations':[{'key':'path','value':'guest/resize'},"
                + "{'key':'kind','value':'nodejs:20'},{'key':'limits','value':"
                + "{'concurrency':1,'logs':10,'memory':256,'timeout':60000}}],'logs':['%s'],"
                + "'response':{'statusCode':0,'result':{'text':'%s'}}}",
                n, now - n, now, "x".repeat(300), "y".repeat(300)).replace('\'', '"');
    }
}
