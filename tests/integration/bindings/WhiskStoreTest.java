import actstore.ActstoreException;
import actstore.openwhisk.Refusal;
import actstore.openwhisk.WhiskStore;
import actstore.openwhisk.WhiskStore.Filter;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/** The provider without OpenWhisk. Takes the paths of record.json and of the build folder. */
public final class WhiskStoreTest {
    private static final String ID = "0123456789abcdef0123456789abcdef";
    private static final String KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw";
    private static final long NOW = System.currentTimeMillis();
    private static final long AMPLE_BYTES = 64 << 20;
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final Map<String, String> HASTY = Map.of("timeout", "1s");
    private static final Filter ALL = new Filter("guest", null, 0, null, null);
    private static final String PRIMARY = "activations";
    private static final String VIEW = "activations_query";
    private static final Queue<String> LOG = new ConcurrentLinkedQueue<>();
    private static String activation;
    private static Path build;

    private interface SimulatorTest {
        void run(Simulator simulator) throws Exception;
    }

    /** cosmos-sim on a free port, with a store whose writers fill both containers. */
    private static final class Simulator {
        final Process process = new ProcessBuilder(build + "/cosmos-sim", "--port", "0").start();
        final String endpoint = new BufferedReader(new InputStreamReader(process.getInputStream(),
                StandardCharsets.UTF_8)).readLine();
        final String connection = "AccountEndpoint=" + endpoint + ";AccountKey=" + KEY + ";";

        Simulator() throws IOException {
        }

        void actstore(String... arguments) throws Exception {
            ProcessBuilder command = new ProcessBuilder(build + "/actstore").inheritIO();
            command.command().addAll(List.of(arguments));
            command.environment().keySet().removeIf(name -> name.startsWith("ACTSTORE_"));
            command.environment().put("ACTSTORE_CONNECTION", connection);
            expect(command.start().waitFor() == 0, command.command());
        }

        String control(String path, String body) throws IOException {
            HttpURLConnection http = (HttpURLConnection) URI.create(endpoint + "_sim/" + path)
                    .toURL().openConnection(Proxy.NO_PROXY);
            if (body != null) {
                http.setDoOutput(true);
                http.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
            }
            return new String(http.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        }

        void outage(String container, String kind) throws IOException {
            control("controls/" + container, "{\"outage\":\"" + kind + "\"}");
        }
    }

    private WhiskStoreTest() {
    }

    public static void main(String[] arguments) throws Exception {
        activation = Files.readString(Path.of(arguments[0]));
        build = Path.of(arguments[1]);
        keepsOpenWhisksContract(open(":memory:", Map.of(), AMPLE_BYTES));
        listsAThousand();
        List<SimulatorTest> tests = List.of(WhiskStoreTest::keepsTheContractWithEitherView,
                WhiskStoreTest::outlastsAnOutageOfThePrimary,
                WhiskStoreTest::outlastsAnOutageOfTheView,
                WhiskStoreTest::outlastsLostRepliesAndAFullQueue,
                WhiskStoreTest::aFullBacklogLosesTheOldest, WhiskStoreTest::shuttingDownDrains,
                WhiskStoreTest::shuttingDownGivesUpInTime, WhiskStoreTest::theLibrarysLogIsHeard);
        for (SimulatorTest test : tests) {
            Simulator simulator = new Simulator();
            try {
                simulator.actstore("init", "-X", "writers=actstore", "-X", "view.fill=all");
                LOG.clear();
                test.run(simulator);
                expect(logged(KEY) == 0, LOG);
            } finally {
                simulator.process.destroy();
            }
        }
    }

    private static void expect(boolean holds, Object shown) {
        if (!holds) {
            throw new AssertionError(shown);
        }
    }

    private static <T> T await(CompletableFuture<T> future) {
        return future.copy().orTimeout(PATIENCE.toSeconds(), TimeUnit.SECONDS).join();
    }

    /** "ok", the kind of a refusal, the library's status, or else the failure's message. */
    private static String outcome(CompletableFuture<?> future) {
        Throwable cause = await(future.handle((value, failure) ->
                failure == null ? null : failure.getCause()));
        return cause == null ? "ok"
                : cause instanceof Refusal ? ((Refusal) cause).kind().name()
                : cause instanceof ActstoreException ? ((ActstoreException) cause).status()
                : cause.getMessage();
    }

    private static void expectOutcome(String expected, CompletableFuture<?> future) {
        expect(outcome(future).equals(expected), outcome(future));
    }

    private static void eventually(Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!condition.call()) {
            expect(Instant.now().isBefore(deadline), LOG);
            Thread.sleep(10);
        }
    }

    private static long logged(String text) {
        return LOG.stream().filter(line -> line.contains(text)).count();
    }

    private static WhiskStore open(String connection, Map<String, String> settings, long bytes) {
        return new WhiskStore(connection, settings, bytes, (level, message) ->
                LOG.add(level + " " + message));
    }

    private static String keyOf(int number) {
        return String.format("guest/%032x", number);
    }

    private static String numbered(int number) {
        return activation.replace(ID, String.format("%032x", number))
                .replaceAll("17000000\\d{5}", "" + (NOW + number));
    }

    private static List<CompletableFuture<Void>> storeRange(WhiskStore store, int from, int to) {
        List<CompletableFuture<Void>> stores = new ArrayList<>();
        for (int number = from; number < to; number++) {
            stores.add(store.store(keyOf(number), numbered(number)));
        }
        return stores;
    }

    private static long count(WhiskStore store, long since, long upto) {
        return await(store.count(new Filter("guest", null, 0, Instant.ofEpochMilli(since),
                Instant.ofEpochMilli(upto))));
    }

    /** Counts the copies in the view itself, which a list might pass over. */
    private static void expectInBoth(Simulator sim, int records) throws IOException {
        for (int number = 0; number < records; number++) {
            String id = keyOf(number).replace('/', '|');
            String found = sim.control("find/" + PRIMARY,
                    "{\"key\":\"" + id + "\",\"id\":\"" + id + "\"}");
            expect(found.contains("activationId"), found);
        }
        String contents = sim.control("contents/" + VIEW, null);
        expect(Integer.parseInt(contents.replaceAll("(?s).*\"documents\":(\\d+).*", "$1"))
                > records, contents);
    }

    private static void keepsOpenWhisksContract(WhiskStore store) throws InterruptedException {
        storeRange(store, 0, 3).forEach(WhiskStoreTest::await);
        Filter allButNewest = new Filter("guest", "hello", 1, null, null);
        List<String> page = await(store.listRecords(allButNewest, 1));
        expect(page.equals(List.of(await(store.get(keyOf(1))))), page);
        expect(page.get(0).contains("\"response\":{\"statusCode\":0,"), page);
        expect(!await(store.listSummaries(ALL, 30)).contains("logs"), "a summary");
        expect(count(store, Long.MIN_VALUE, Long.MAX_VALUE) == 3, "any time");
        expect(count(store, NOW + 1, NOW + 1) == 1, "one instant");
        expect(count(store, 0, -1) + count(store, Long.MAX_VALUE, Long.MAX_VALUE) == 0, "never");

        expectOutcome("ok", store.store(keyOf(0), numbered(0)));
        expectOutcome("DOCUMENT_CONFLICT", store.store(keyOf(0), numbered(0).replace("ello", "i")));
        expectOutcome("invalid", store.store(keyOf(9), "{}"));
        expectOutcome("ok", store.delete(keyOf(2)));
        for (String key : List.of(keyOf(2), keyOf(9), "no-slash", "guest/short", "a/b/" + ID, "")) {
            expectOutcome("NO_DOCUMENT", store.get(key));
            expectOutcome("NO_DOCUMENT", store.delete(key));
        }
        Runnable[] negatives = {
            () -> new Filter("guest", null, -1, null, null),
            () -> store.listRecords(ALL, -1),
            () -> store.listSummaries(ALL, -1)
        };
        for (Runnable negative : negatives) {
            try {
                negative.run();
                expect(false, "a negative number was taken");
            } catch (IllegalArgumentException refusal) {
                expect(refusal.getMessage().contains("negative"), refusal);
            }
        }

        await(store.store(keyOf(5), numbered(5).replace("žluť", "\ud83d \uffff")));
        String odd = await(store.get(keyOf(5)));
        expect(odd.contains("\"\\ud83d \\uffff 🐎"), odd);
        store.shutDown(PATIENCE);
        expectOutcome("the process is stopping", store.store(keyOf(6), numbered(6)));
    }

    private static void listsAThousand() throws InterruptedException {
        WhiskStore store = open(":memory:", Map.of("view.max-lag", "5s"), AMPLE_BYTES);
        storeRange(store, 0, 1001).forEach(WhiskStoreTest::await);
        long threads = ManagementFactory.getThreadMXBean().getTotalStartedThreadCount();
        expect(threads < 100, threads + " threads were started");
        expect(await(store.listRecords(ALL, 1000)).size() == 1000, "a short list");
        store.shutDown(PATIENCE);
    }

    private static void keepsTheContractWithEitherView(Simulator sim) throws Exception {
        keepsOpenWhisksContract(open(sim.connection, Map.of(), AMPLE_BYTES));
        sim.actstore("init", "-X", "database=other", "-X", "view.connection=:memory:");
        keepsOpenWhisksContract(open(sim.connection,
                Map.of("database", "other", "view.connection", ":memory:"), AMPLE_BYTES));
    }

    private static void outlastsAnOutageOfThePrimary(Simulator sim) throws Exception {
        outlastsAnOutage(sim, PRIMARY);
    }

    private static void outlastsAnOutageOfTheView(Simulator sim) throws Exception {
        outlastsAnOutage(sim, VIEW);
    }

    private static void outlastsAnOutage(Simulator sim, String container) throws Exception {
        WhiskStore store = open(sim.connection, HASTY, AMPLE_BYTES);
        await(store.store(keyOf(0), numbered(0)));
        LOG.clear();
        sim.outage(container, "503");
        List<CompletableFuture<Void>> stores = storeRange(store, 1, 100);
        eventually(() -> logged("WARNING holding activations") > 0);
        expect(stores.stream().noneMatch(CompletableFuture::isDone), "done in an outage");
        if (container.equals(PRIMARY)) {
            String failed = outcome(store.get(keyOf(0)));
            expect(failed.equals("unavailable") || failed.equals("timeout"), failed);
        }
        sim.outage(container, "none");
        stores.forEach(WhiskStoreTest::await);
        store.shutDown(PATIENCE);
        expect(logged("none is waiting") > 0 && logged("gave up") == 0, LOG);
        expectInBoth(sim, 100);
        sim.actstore("check");
    }

    private static void outlastsLostRepliesAndAFullQueue(Simulator sim) throws Exception {
        for (String container : List.of(PRIMARY, VIEW)) {
            sim.control("controls/" + container, "{\"drop_reply_rate\":0.05,\"timeout_rate\":0.05,"
                    + "\"throttle_rate\":0.05,\"retry_after_ms\":10}");
        }
        Map<String, String> settings = new HashMap<>(HASTY);
        settings.put("queue.max", "64");
        WhiskStore store = open(sim.connection, settings, AMPLE_BYTES);
        storeRange(store, 0, 200).forEach(WhiskStoreTest::await);
        store.shutDown(PATIENCE);
        expect(logged("holding activations") > 0, LOG);
        expectInBoth(sim, 200);
    }

    private static void aFullBacklogLosesTheOldest(Simulator sim) throws Exception {
        String padding = " ".repeat(100_000);
        WhiskStore store = open(sim.connection, HASTY, 3 * padding.length());
        String tooLarge = numbered(0) + padding.repeat(2);
        expectOutcome("the backlog is full", store.store(keyOf(0), tooLarge));
        sim.outage(PRIMARY, "503");
        CompletableFuture<Void> oldest = store.store(keyOf(1), numbered(1) + padding);
        // A record in flight cannot make room, so newcomers are refused until it is between tries.
        List<CompletableFuture<Void>> newer = new ArrayList<>();
        eventually(() -> {
            newer.add(store.store(keyOf(2), numbered(2) + padding));
            return oldest.isCompletedExceptionally();
        });
        sim.outage(PRIMARY, "none");
        store.shutDown(PATIENCE);
        expect(newer.stream().filter(each -> outcome(each).equals("ok")).count() == 1, LOG);
        expect(logged("ERROR gave up storing activation " + keyOf(1)) == 1, LOG);
    }

    private static void shuttingDownDrains(Simulator sim) throws Exception {
        WhiskStore store = open(sim.connection, HASTY, AMPLE_BYTES);
        sim.outage(PRIMARY, "503");
        storeRange(store, 0, 100);
        eventually(() -> logged("holding activations") > 0);
        sim.outage(PRIMARY, "none");
        store.shutDown(PATIENCE);
        expectInBoth(sim, 100);
    }

    /** Without cancelling, it would wait for the puts' timeout, and so outlast this test's. */
    private static void shuttingDownGivesUpInTime(Simulator sim) throws Exception {
        WhiskStore store = open(sim.connection, Map.of("timeout", "1h", "queue.max", "5"),
                AMPLE_BYTES);
        sim.outage(PRIMARY, "hang");
        List<CompletableFuture<Void>> stores = storeRange(store, 0, 10);
        store.shutDown(Duration.ofMillis(100));
        expect(logged("ERROR gave up storing") == 10, LOG);
        stores.forEach(each -> expect(!outcome(each).equals("ok"), "stored"));
    }

    private static void theLibrarysLogIsHeard(Simulator sim) throws Exception {
        WhiskStore store = open(sim.connection, HASTY, AMPLE_BYTES);
        await(store.store(keyOf(0), numbered(0)));
        sim.outage(VIEW, "503");
        eventually(() -> {
            System.gc();
            outcome(store.listSummaries(ALL, 1));
            return logged("view") > 0;
        });
        store.shutDown(PATIENCE);
    }
}
