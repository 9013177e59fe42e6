package actstore;

import static actstore.LibActstore.obtain;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.sun.jna.Pointer;
import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Queue;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * Records as JSON text, fetched a batch at a time. Read it either by iterating, which blocks, or by
 * {@link #nextBatch}. A failure, a cancelled future or an interrupt loses nothing: read again to go
 * on. It holds only memory, so one that is dropped is freed without a warning.
 */
public final class RecordStream implements Iterable<String>, AutoCloseable {
    private final Store store;
    private final Pointer stream;
    private final Cleaner.Cleanable freeing;
    private final Duration interval; // between a follower's rounds; null for any other stream

    // Guarded by this.
    private CompletableFuture<Result> operation; // the library's work on the last batch
    private CompletableFuture<Result> fetch; // the pause before that, and then its outcome
    private CompletableFuture<Result> given; // the reader's copy, which it may give up on
    private String tokenBefore; // the places before and after the last batch
    private String tokenAfter;
    private boolean caughtUp;
    private boolean closed;
    private final Queue<String> unread = new ArrayDeque<>(); // by the iterator
    private boolean refilling; // the iterator has asked for a batch, and has yet to unpack it

    /** Takes over `stream`. */
    RecordStream(Store store, Pointer stream, Duration interval) {
        this.store = store;
        this.stream = stream;
        this.interval = interval;
        freeing = Threads.CLEANER.register(this, () -> LibActstore.actstore_stream_free(stream));
        tokenBefore = place();
        tokenAfter = tokenBefore;
    }

    /**
     * Fetches the next batch, which may be empty. {@link Result.More#NO} ends the stream, or a
     * follower's round, after which the next call first waits for the interval. One call at a time.
     */
    public synchronized CompletableFuture<Result> nextBatch() {
        if (closed) {
            return Handle.refused(ActstoreException.closed("stream"));
        }
        if (given != null && !given.isDone()) {
            return Handle.refused(new ActstoreException("misuse",
                    "a batch of this stream is still in flight", false));
        }
        // Otherwise the reader gave up on a batch that may have left the library, so it gets that.
        if (fetch == null || fetch.isCompletedExceptionally() || wasDelivered()) {
            tokenBefore = tokenAfter;
            fetch = !caughtUp || interval == null ? begin().copy() : new CompletableFuture<Void>()
                    .completeOnTimeout(null, interval.toMillis(), MILLISECONDS)
                    .thenComposeAsync(paused -> begin(), Threads.POOL);
        }
        given = fetch.copy();
        return given;
    }

    /** A follower's place. Resuming from it loses nothing that the reader has yet to be given. */
    public synchronized String token() {
        if (interval == null) {
            throw new IllegalStateException("only a follower has a token");
        }
        return wasDelivered() && !refilling && unread.isEmpty() ? tokenAfter : tokenBefore;
    }

    /** Goes on from where the stream is. It throws an ActstoreException if a batch fails. */
    @Override
    public synchronized Iterator<String> iterator() {
        if (closed) {
            throw ActstoreException.closed("stream");
        }
        return new Iterator<>() {
            @Override
            public boolean hasNext() {
                while (needsBatch()) {
                    refill();
                }
                synchronized (RecordStream.this) {
                    return !unread.isEmpty();
                }
            }

            @Override
            public String next() {
                if (!hasNext()) {
                    throw new NoSuchElementException();
                }
                synchronized (RecordStream.this) {
                    return unread.remove();
                }
            }
        };
    }

    /** The iterator as a Stream, which closes this when it is closed. */
    public Stream<String> stream() {
        return StreamSupport.stream(Spliterators.spliteratorUnknownSize(iterator(),
                Spliterator.ORDERED | Spliterator.NONNULL), false).onClose(this::close);
    }

    /**
     * From any thread. An iterator ends with the records that it holds, and a batch in flight fails
     * with "closed". Closing twice is harmless.
     */
    @Override
    public void close() {
        CompletableFuture<Result> lastFetch;
        CompletableFuture<Result> lastOperation;
        synchronized (this) {
            closed = true;
            freeing.clean();
            lastFetch = fetch;
            lastOperation = operation;
        }
        if (lastFetch != null) {
            lastFetch.completeExceptionally(ActstoreException.closed("stream"));
            lastOperation.cancel(false);
        }
    }

    private boolean wasDelivered() {
        return given != null && given.isDone() && !given.isCompletedExceptionally();
    }

    private synchronized boolean needsBatch() {
        boolean ended = interval == null && caughtUp && wasDelivered() && !refilling;
        return unread.isEmpty() && !ended && !closed;
    }

    private void refill() {
        CompletableFuture<Result> batch;
        synchronized (this) {
            // An interrupt may have come between the last batch's arrival and its unpacking.
            batch = refilling && wasDelivered() ? given : nextBatch();
            refilling = true;
        }
        try {
            Result result = Threads.await(batch);
            synchronized (this) {
                unread.addAll(result.items());
                refilling = false;
            }
        } catch (ActstoreException failure) {
            synchronized (this) {
                if (!closed) {
                    throw failure;
                }
            }
        }
    }

    private synchronized CompletableFuture<Result> begin() {
        operation = store.run((nativeStore, done, user, ticket, error) -> {
            synchronized (this) {
                requireOpen();
                return LibActstore.actstore_stream_next_async(stream, done, user, ticket, error);
            }
        }, this::arrive);
        return operation;
    }

    private synchronized Result arrive(Result batch) {
        requireOpen();
        tokenAfter = place();
        caughtUp = batch.more() == Result.More.NO;
        return batch;
    }

    private void requireOpen() {
        if (closed) {
            throw ActstoreException.closed("stream");
        }
    }

    private String place() {
        return interval == null ? null : LibActstore.string(obtain((out, error) ->
                LibActstore.actstore_stream_token(stream, out, error)));
    }
}
