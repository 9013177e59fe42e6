package actstore.openwhisk;

import actstore.ActivationStore;
import actstore.ActstoreException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;

/**
 * The records that are not yet stored.
 *
 * <p>OpenWhisk calls store once and forgets the record. A put that fails may have reached the
 * primary and not the view, and lists that trust the view would then lack a record that get finds.
 * Repeating a put finishes it, so each record is held here until a put of it succeeds.
 *
 * <p>A new record is tried at once. One that failed joins a queue, of which only a few are tried
 * at a time, after a pause that grows while the failures last. So an outage ends without a flood,
 * and repeats never fill the library's queue.max.
 *
 * <p>Memory is bounded, so a long outage loses records. The oldest in the queue go first: if only
 * the view is down, the primary already has those, and has yet to see the new one. Nothing is kept
 * on disk, so a process that is killed loses all that it held. Every loss is logged with its key.
 *
 * <p>Any thread may call. The lock guards the fields and is never held while a put starts or a
 * caller's continuation runs.
 */
final class Backlog {
    private static final int MAX_REPEATS = 64;
    private static final long FIRST_PAUSE_MS = 100;
    private static final long LONGEST_PAUSE_MS = 5000;
    private static final long ENTRY_BYTES = 512;
    /** Failures that lie in the record. Any other may pass, if only once an operator has acted. */
    private static final Set<String> HOPELESS = Set.of("invalid", "conflict", "too_large");
    // Given the pool itself, CompletableFuture starts a thread for each task on one or two cores.
    private static final Executor POOL = ForkJoinPool.commonPool()::execute;

    private static final class Entry {
        final String key;
        final String json;
        final CompletableFuture<Void> stored = new CompletableFuture<>();
        Throwable lastFailure; // null until a put has failed

        Entry(String key, String json) {
            this.key = key;
            this.json = json;
        }

        /** A String takes up to two bytes for each char. */
        long bytes() {
            return ENTRY_BYTES + 2L * json.length();
        }
    }

    private final ActivationStore store;
    private final long maxBytes;
    private final BiConsumer<Level, String> log;

    private final Queue<Entry> queue = new ArrayDeque<>();
    private long heldBytes; // of the records in the queue or in flight
    private long queuedBytes;
    private int repeats; // in flight
    private long pauseMs = FIRST_PAUSE_MS;
    private boolean pausing;
    private boolean behind; // from a failed put until every record that failed is gone
    private boolean stopped;

    Backlog(ActivationStore store, long maxBytes, BiConsumer<Level, String> log) {
        this.store = store;
        this.maxBytes = maxBytes;
        this.log = log;
    }

    /** Completes when the record is stored, or has been given up. */
    CompletableFuture<Void> add(String key, String json) {
        Entry entry = new Entry(key, json);
        if (admit(entry)) {
            put(entry);
        }
        return entry.stored;
    }

    /** Waits until every record is stored, gives up on those left after `patience`, and stops. */
    synchronized void drain(Duration patience) throws InterruptedException {
        long deadline = System.nanoTime() + patience.toNanos();
        while (heldBytes > 0 && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
        stopped = true;
        while (!queue.isEmpty()) {
            giveUpOldest("the process is stopping");
        }
        // Repeated, since a put that was admitted a moment ago may have yet to start.
        while (heldBytes > 0) {
            store.cancelAll();
            wait(FIRST_PAUSE_MS);
        }
    }

    private synchronized boolean admit(Entry entry) {
        heldBytes += entry.bytes();
        if (stopped || heldBytes - queuedBytes > maxBytes) {
            String why = stopped ? "the process is stopping" : "the backlog is full";
            giveUp(entry, why, new RejectedExecutionException(why));
            return false;
        }
        while (heldBytes > maxBytes) {
            giveUpOldest("the backlog is full");
        }
        return true;
    }

    private void put(Entry entry) {
        store.store(entry.json).whenCompleteAsync((stored, failure) -> {
            settle(entry, failure == null ? null : failure.getCause());
            repeatSome();
        }, POOL);
    }

    private void repeatSome() {
        for (Entry entry = nextRepeat(); entry != null; entry = nextRepeat()) {
            put(entry);
        }
    }

    private synchronized Entry nextRepeat() {
        if (pausing || repeats == MAX_REPEATS || queue.isEmpty()) {
            return null;
        }
        repeats++;
        return dequeue();
    }

    private synchronized void settle(Entry entry, Throwable failure) {
        if (entry.lastFailure != null) {
            repeats--;
        }
        if (failure == null) {
            pauseMs = FIRST_PAUSE_MS;
            release(entry);
            POOL.execute(() -> entry.stored.complete(null));
        } else if (stopped) {
            giveUp(entry, "the process is stopping", failure);
        } else if (failure instanceof ActstoreException
                && HOPELESS.contains(((ActstoreException) failure).status())) {
            giveUp(entry, failure.getMessage(), failure);
        } else {
            enqueue(entry, failure);
        }
        if (behind && failure == null && queue.isEmpty() && repeats == 0) {
            behind = false;
            log.accept(Level.INFO, "activations are being stored again, and none is waiting");
        }
    }

    private void enqueue(Entry entry, Throwable failure) {
        entry.lastFailure = failure;
        queue.add(entry);
        queuedBytes += entry.bytes();
        if (!behind) {
            behind = true;
            log.accept(Level.WARNING, "holding activations in memory until they can be stored: "
                    + failure.getMessage());
        }
        if (!pausing) {
            pausing = true;
            long delayMs = ThreadLocalRandom.current().nextLong(pauseMs / 2, pauseMs);
            pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
            CompletableFuture.delayedExecutor(delayMs, TimeUnit.MILLISECONDS, POOL)
                    .execute(this::endPause);
        }
    }

    private void endPause() {
        synchronized (this) {
            pausing = false;
        }
        repeatSome();
    }

    private Entry dequeue() {
        Entry entry = queue.remove();
        queuedBytes -= entry.bytes();
        return entry;
    }

    private void giveUpOldest(String why) {
        Entry oldest = dequeue();
        giveUp(oldest, why, oldest.lastFailure);
    }

    private void giveUp(Entry entry, String why, Throwable failure) {
        log.accept(Level.ERROR, "gave up storing activation " + entry.key + ": " + why);
        release(entry);
        POOL.execute(() -> entry.stored.completeExceptionally(failure));
    }

    private void release(Entry entry) {
        heldBytes -= entry.bytes();
        if (heldBytes == 0) {
            notifyAll();
        }
    }
}
