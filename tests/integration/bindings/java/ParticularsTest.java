import actstore.ActivationStore;
import actstore.ActstoreException;
import actstore.Query;
import actstore.RecordStream;
import actstore.Result;
import actstore.Store;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** What cases.json leaves out because it is particular to Java. Takes the path of that file. */
public final class ParticularsTest {
    private static final Query ALL = Query.of("orchard");
    private static final Duration HOUR = Duration.ofHours(1);

    private ParticularsTest() {
    }

    public static void main(String[] arguments) throws Exception {
        Support.start(arguments[0]);
        Thread main = Thread.currentThread();
        CompletableFuture.delayedExecutor(5, TimeUnit.MINUTES, Runnable::run).execute(() -> {
            System.err.println("stuck at " + List.of(main.getStackTrace()));
            System.exit(1);
        });
        futuresDoNotWaitBehindTheCommonPool();
        futuresCompleteOnTheChosenExecutor();
        aContinuationMayCloseWhateverTheExecutor();
        threadsBurstWhileMetricsAreRead();
        whatWaitsForRoomCanBeCancelled();
        anInterruptHurriesClosing();
        aTokenInsideABatchLosesNothing();
        aCancelledBatchIsNotLost();
        anIteratorCanBeInterruptedOrClosed();
        aStreamGoesOnAfterAFailure();
        itemsAreCutAtTheRightBraces();
    }

    private static Store.Builder memory() {
        return Store.builder(":memory:");
    }

    private static void fill(Store store, int count) {
        IntStream.range(0, count).forEach(number -> store.put(Support.numbered(number)).join());
    }

    private static CompletableFuture<Result> endless(Store store) {
        return store.get("orchard", Support.idOf(99_999), Store.Part.RECORD, HOUR);
    }

    private static String outcome(CompletableFuture<?> future) {
        return future.handle((value, failure) -> failure == null ? "ok"
                : failure instanceof CancellationException ? "given up"
                : ((ActstoreException) failure.getCause()).status()).join();
    }

    private static ActstoreException thrownBy(Runnable call) {
        try {
            call.run();
        } catch (ActstoreException failure) {
            return failure;
        }
        throw new AssertionError("nothing was thrown");
    }

    private static void futuresDoNotWaitBehindTheCommonPool() throws Exception {
        int threads = ForkJoinPool.getCommonPoolParallelism();
        CountDownLatch blocked = new CountDownLatch(threads);
        Semaphore gate = new Semaphore(0);
        IntStream.range(0, threads).forEach(each -> ForkJoinPool.commonPool().execute(() -> {
            blocked.countDown();
            gate.acquireUninterruptibly();
        }));
        blocked.await();
        try (ActivationStore store = new ActivationStore(memory().open())) {
            Support.expect(store.store(Support.numbered(1)).join(), "skipped");
        }
        gate.release(threads);
    }

    private static void futuresCompleteOnTheChosenExecutor() {
        ExecutorService chosen = Executors.newSingleThreadExecutor(task -> new Thread(task, "own"));
        try (Store store = memory().executor(chosen).open()) {
            CompletableFuture<String> thread = new CompletableFuture<>();
            endless(store).whenComplete((result, failure) ->
                    thread.complete(Thread.currentThread().getName()));
            store.cancelAll();
            Support.expectEqual("own", thread.join());
            chosen.shutdown();
            Support.expectEqual("ok", outcome(store.count(ALL)));
        } finally {
            chosen.shutdown();
        }
    }

    private static void aContinuationMayCloseWhateverTheExecutor() {
        Executor direct = Runnable::run;
        Store store = memory().executor(direct).set("queue.max", "2").open();
        CompletableFuture<Void> closed = store.get("orchard", Support.idOf(0), Store.Part.RECORD,
                HOUR).thenRun(store::close);
        List<CompletableFuture<Result>> puts = IntStream.range(0, 50)
                .mapToObj(number -> store.put(Support.numbered(49 - number)))
                .collect(Collectors.toList());
        closed.join();
        puts.forEach(put -> Support.expectEqual("ok", outcome(put)));
        Support.expectEqual("closed", outcome(store.count(ALL)));
    }

    /** Metrics need no room but take some, so a put that was promised room may not find it. */
    private static void threadsBurstWhileMetricsAreRead() {
        try (Store store = memory().set("queue.max", " \"2\" ").open()) {
            Executor ownThread = task -> new Thread(task).start();
            List<CompletableFuture<Void>> bursts = new ArrayList<>();
            for (int thread = 0; thread < 4; thread++) {
                int first = thread * 250;
                bursts.add(CompletableFuture.supplyAsync(() -> CompletableFuture.allOf(
                        IntStream.range(first, first + 250).mapToObj(number -> number % 5 == 0
                                ? store.metrics(Store.MetricsFormat.JSON)
                                : store.put(Support.numbered(number)))
                            .toArray(CompletableFuture[]::new)),
                        ownThread).thenCompose(all -> all));
            }
            bursts.forEach(CompletableFuture::join);
            Support.expectEqual(800L, store.count(ALL).join().count());
        }
    }

    private static void whatWaitsForRoomCanBeCancelled() {
        try (Store store = memory().set("queue.max", "1").maxWaiting(2).open()) {
            CompletableFuture<Result> running = endless(store);
            CompletableFuture<Boolean> unwanted =
                    new ActivationStore(store).store(Support.numbered(1));
            CompletableFuture<Result> wanted = store.put(Support.numbered(2));
            Support.expectEqual("busy", outcome(store.count(ALL)));
            Support.expectEqual("ok", outcome(store.metrics(Store.MetricsFormat.JSON)));
            unwanted.cancel(false);
            running.orTimeout(1, TimeUnit.MILLISECONDS);
            Support.expectEqual("ok", outcome(wanted));
            Support.expectEqual(List.of(2), Support.numbersOf(store.list(ALL).join().items()));

            List<CompletableFuture<Result>> both = List.of(endless(store), endless(store));
            store.cancelAll();
            both.forEach(each -> Support.expectEqual("cancelled", outcome(each)));
        }
    }

    private static void anInterruptHurriesClosing() {
        Store store = memory().open();
        CompletableFuture<Result> running = endless(store);
        Thread.currentThread().interrupt();
        store.close();
        Support.expect(Thread.interrupted(), "the interrupt was lost");
        Support.expectEqual("cancelled", outcome(running));
    }

    private static void aTokenInsideABatchLosesNothing() {
        try (Store store = memory().open()) {
            fill(store, 4);
            String token = null;
            for (List<Integer> next : List.of(List.of(0, 1), List.of(0, 1, 2, 3), List.of(4))) {
                try (RecordStream follower =
                        store.follow(ALL.since(Instant.EPOCH), token, Duration.ZERO)) {
                    Support.expectEqual(next, Support.numbersOf(
                            follower.stream().limit(next.size()).collect(Collectors.toList())));
                    token = follower.token();
                }
                if (next.size() == 4) {
                    fill(store, 5);
                }
            }
        }
    }

    private static void aCancelledBatchIsNotLost() {
        try (Store store = memory().set("queue.max", "1").open();
                RecordStream follower = store.follow(ALL.since(Instant.EPOCH))) {
            fill(store, 2);
            String before = follower.token();
            CompletableFuture<Result> inTheWay = endless(store);
            CompletableFuture<Result> batch = follower.nextBatch();
            Support.expectEqual("misuse", outcome(follower.nextBatch()));
            batch.cancel(false);
            inTheWay.cancel(false);
            store.count(ALL).join(); // so the batch has left the library
            Support.expectEqual(before, follower.token());
            Support.expectEqual(List.of(0, 1),
                    Support.numbersOf(follower.nextBatch().join().items()));
        }
    }

    private static void anIteratorCanBeInterruptedOrClosed() {
        Store store = memory().open();
        RecordStream follower = store.follow(ALL, null, HOUR);
        Iterator<String> records = follower.iterator();
        Thread.currentThread().interrupt();
        Support.expectEqual("cancelled", thrownBy(records::hasNext).status());
        Support.expect(Thread.interrupted(), "the interrupt was lost");
        CompletableFuture.delayedExecutor(50, TimeUnit.MILLISECONDS).execute(follower::close);
        Support.expect(!records.hasNext(), "a record");
        Support.expectEqual("closed", thrownBy(follower::iterator).status());

        RecordStream unread = store.export();
        store.close();
        Support.expectEqual("closed", thrownBy(() -> Support.numbersOf(unread)).status());
    }

    private static void aStreamGoesOnAfterAFailure() throws Exception {
        Store.Builder builder = Store.builder(Support.connection()).set("writers", "actstore");
        try (Store store = builder.open(); Store hasty = builder.set("timeout", "500ms").open();
                RecordStream all = hasty.listAll(ALL)) {
            store.init().join();
            fill(store, 3);
            Support.outage("503");
            Support.expect(thrownBy(() -> Support.numbersOf(all)).isRetriable(), "for good");
            Support.outage("none");
            List<String> seen = new ArrayList<>();
            for (boolean ended = false; !ended;) {
                try {
                    all.forEach(seen::add);
                    ended = true;
                } catch (ActstoreException failure) {
                    Support.expect(failure.isRetriable(), failure);
                }
            }
            Support.expectEqual(List.of(2, 1, 0), Support.numbersOf(seen));
            store.setKey("YW5vdGhlciBrZXk=");
            Support.expectEqual("denied", outcome(store.get("orchard", Support.idOf(1))));
        }
    }

    private static void itemsAreCutAtTheRightBraces() {
        try (Store store = memory().open()) {
            store.setClock(Instant.ofEpochMilli(1_700_000_001_000L));
            List<String> records = new ArrayList<>();
            for (String line : List.of("},{", "\\\"}", "\\\\", "{ž[")) {
                int number = records.size();
                store.put(Support.numbered(number)
                        .replace("\"logs\":[]", "\"logs\":[\"" + line + "\"]")).join();
                records.add(0, store.get("orchard", Support.idOf(number)).join().json());
            }
            Query recent = ALL.since(Duration.ofMinutes(1)).form(Query.Form.EXTENDED);
            Support.expectEqual(records, store.list(recent).join().items());
            Support.expectEqual(List.of(), store.count(recent).join().items());
            Support.expectEqual(0L, store.count(ALL.upto(Duration.ofMinutes(1))).join().count());
        }
    }
}
