import actstore.ActivationStore;
import actstore.ActstoreException;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLong;
import com.sun.jna.Structure;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** Takes the path of record.json. Run with -Xint: the compiler shares the heap that is measured. */
public final class JavaTest {
    private static final String ID = "0123456789abcdef0123456789abcdef";
    private static final long START = 1_700_000_000_000L;
    private static String activation;

    /** What mallinfo2 returns. */
    @Structure.FieldOrder("fields")
    public static final class Info extends Structure implements Structure.ByValue {
        public NativeLong[] fields = new NativeLong[10];
    }

    interface LibC extends Library {
        LibC C = Native.load("c", LibC.class);

        Info mallinfo2();
    }

    private JavaTest() {
    }

    public static void main(String[] arguments) throws Exception {
        activation = Files.readString(Path.of(arguments[0]));
        List<Consumer<ActivationStore>> tests = List.of(JavaTest::valuesComeBackUnchanged,
                JavaTest::listsCountsAndDeletes, JavaTest::givesTheStoredForm,
                JavaTest::continuationsMayBlock,
                JavaTest::closingLetsOperationsFinish, JavaTest::theNativeHeapStaysFlat);
        for (Consumer<ActivationStore> test : tests) {
            try (ActivationStore store = new ActivationStore(":memory:", Map.of())) {
                test.accept(store);
            }
        }
    }

    private static void expect(boolean holds, Object shown) {
        if (!holds) {
            throw new AssertionError(shown);
        }
    }

    private static void expectStatus(String status, CompletableFuture<?> future) {
        String actual = future.handle((value, failure) ->
                failure == null ? "ok" : ((ActstoreException) failure.getCause()).status()).join();
        expect(actual.equals(status), actual);
    }

    private static String idOf(int number) {
        return String.format("%032x", number);
    }

    private static String numbered(int number) {
        return activation.replace(ID, idOf(number)).replace("" + START, "" + (START + number));
    }

    private static CompletableFuture<Long> count(ActivationStore store) {
        return store.countActivationsInNamespace("guest", null, 0, null, null);
    }

    private static void valuesComeBackUnchanged(ActivationStore store) {
        expect(store.store(activation).join(), "skipped");
        String json = store.get("guest", ID).join();
        expect(json.contains("{\"big\":" + Long.MAX_VALUE + ",\"text\":\"žluť 🐎\\u0000\"}"), json);
        expectStatus("invalid", store.store(numbered(1).replace("🐎", "\ud83d")));
    }

    private static void listsCountsAndDeletes(ActivationStore store) {
        for (int number = 0; number < 5; number++) {
            store.store(numbered(number)).join();
        }
        store.delete("guest", idOf(4)).join();
        expect(count(store).join() == 4, "count");
        String page = store.listActivationsInNamespace("guest", 1, 1, true, null, null).join();
        expect(page.contains(idOf(2)) && !page.contains(idOf(1)) && page.contains("logs"), page);
        Instant at = Instant.ofEpochMilli(START + 1);
        expect(store.countActivationsInNamespace("guest", "hello", 0, at, at).join() == 1, at);
        page = store.listActivationsMatchingName("guest", "other", 0, 0, false, null, null).join();
        expect(page.equals("[]"), page);
    }

    private static void givesTheStoredForm(ActivationStore store) {
        store.store(numbered(1)).join();
        store.store(numbered(2)).join();
        List<String> got = List.of(store.getStored("guest", idOf(2)).join(),
                store.getStored("guest", idOf(1)).join());
        expect(got.get(0).contains("\"response\":{\"statusCode\":0,"), got);
        expect(store.listStored("guest", null, 0, 0, null, null).join().equals(got), got);
        expect(store.listStored("guest", "other", 0, 0, null, null).join().isEmpty(), "other");
    }

    /** On the I/O thread, the inner join would never return. */
    private static void continuationsMayBlock(ActivationStore store) {
        for (int number = 0; number < 50; number++) {
            long seen = store.store(numbered(number)).thenApply(stored -> {
                expect(!Thread.currentThread().getName().equals("actstore-io"), "the I/O thread");
                return count(store).join();
            }).join();
            expect(seen == number + 1, seen);
        }
    }

    private static void closingLetsOperationsFinish(ActivationStore store) {
        List<CompletableFuture<Boolean>> puts = new ArrayList<>();
        for (int number = 0; number < 200; number++) {
            puts.add(store.store(numbered(number)));
        }
        System.gc();
        store.close();
        expectStatus("closed", count(store));
        puts.forEach(put -> expectStatus("ok", put));
    }

    private static void callInEveryWay(ActivationStore store) {
        expectStatus("ok", store.store(activation));
        expectStatus("ok", store.get("guest", ID));
        expectStatus("ok", store.listActivationsInNamespace("guest", 0, 1, false, null, null));
        expectStatus("ok", store.listStored("guest", null, 0, 1, null, null));
        expectStatus("conflict", store.store(activation.replace("hello", "other")));
        expectStatus("invalid", store.store("{}"));
        expectStatus("not_found", store.get("guest", idOf(1)));
        expectStatus("invalid", store.get("guest\0other", ID));
        expectStatus("invalid", store.countActivationsInNamespace("guest", null, -1, null, null));
        try {
            new ActivationStore(":memory:", Map.of("no.such", "1")).close();
            expect(false, "opened");
        } catch (ActstoreException error) {
            expect(error.getMessage().contains("no.such") && !error.isRetriable(), error);
        }
    }

    /** JNA frees its own blocks on another thread after a collection, so this waits for that. */
    private static long heapInUse() {
        for (long least = Long.MAX_VALUE;;) {
            System.gc();
            LockSupport.parkNanos(30_000_000);
            NativeLong[] fields = LibC.C.mallinfo2().fields;
            long bytes = fields[4].longValue() + fields[7].longValue(); // hblkhd and uordblks
            if (bytes >= least) {
                return least;
            }
            least = bytes;
        }
    }

    /** The heap must settle. With one block lost a round, 32 bytes at the least, it would not. */
    private static void theNativeHeapStaysFlat(ActivationStore store) {
        int rounds = 100;
        List<Long> growths = new ArrayList<>();
        long before = heapInUse();
        for (int flatWindows = 0; flatWindows < 3;) {
            expect(growths.size() < 30, growths);
            for (int round = 0; round < rounds; round++) {
                callInEveryWay(store);
            }
            long growth = heapInUse() - before;
            growths.add(growth);
            before += growth;
            flatWindows = growth < 16 * rounds ? flatWindows + 1 : 0;
        }
    }
}
