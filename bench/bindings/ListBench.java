import actstore.Query;
import actstore.Result;
import actstore.Store;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToLongFunction;

/** The Java side of run.sh. Takes the path of bench_list, and that of a new SQLite file. */
public final class ListBench {
    private static final int TURNS = 200;
    private static final int LISTS = 50;

    private final BufferedReader answers;
    private final PrintStream orders;

    private ListBench(Process cSide) throws IOException {
        answers = new BufferedReader(new InputStreamReader(cSide.getInputStream()));
        orders = new PrintStream(cSide.getOutputStream(), true);
        require("ready".equals(answers.readLine()));
    }

    public static void main(String[] arguments) throws IOException {
        ListBench bench = new ListBench(new ProcessBuilder(arguments).start());
        try (Store store = Store.open(arguments[1])) {
            bench.compare("Java, continuation", store, f -> f.thenApply(ListBench::read).join());
            bench.compare("Java, join", store, f -> read(f.join()));
        }
    }

    /** Gives the time at which the caller has the JSON. */
    private static long read(Result page) {
        require(page.count() == 200 && page.json().endsWith("]"));
        return System.nanoTime();
    }

    private void compare(String label, Store store,
            ToLongFunction<CompletableFuture<Result>> await) throws IOException {
        for (boolean docs : new boolean[] {false, true}) {
            Query.Form form = docs ? Query.Form.EXTENDED : Query.Form.SUMMARY;
            double[] inC = new double[TURNS];
            double[] ratios = new double[TURNS];
            double[] timesUs = new double[LISTS];
            for (int turn = 0; turn < TURNS; turn++) {
                orders.println(docs);
                inC[turn] = Double.parseDouble(answers.readLine());
                for (int i = 0; i < LISTS; i++) {
                    long began = System.nanoTime();
                    Query query = Query.of("guest").limit(200).form(form);
                    timesUs[i] = (await.applyAsLong(store.list(query)) - began) / 1000.0;
                }
                ratios[turn] = median(timesUs) / inC[turn];
            }
            System.out.printf("%-20s%-10s C %.0f us  %+.0f%%%n", label,
                    docs ? "records" : "summaries", median(inC), 100 * (median(ratios) - 1));
        }
    }

    private static double median(double[] numbers) {
        return Arrays.stream(numbers).sorted().toArray()[numbers.length / 2];
    }

    private static void require(boolean holds) {
        if (!holds) {
            throw new IllegalStateException("a list failed");
        }
    }
}
