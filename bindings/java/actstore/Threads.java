package actstore;

import java.lang.ref.Cleaner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The binding's own threads. All are daemons. */
final class Threads {
    /**
     * Completes futures, or hands them to a store's executor. It is not the common pool, where they
     * would wait behind the application's work. It adds a thread while one waits for a future.
     */
    static final Executor POOL = new ForkJoinPool(
            Math.max(4, Runtime.getRuntime().availableProcessors()), Threads::worker, null,
            true)::execute;

    static final Cleaner CLEANER = Cleaner.create();

    private Threads() {
    }

    /** Runs tasks in order, on a thread that ends when it has none. */
    static Executor serial(String name) {
        ThreadFactory daemons = task -> {
            Thread thread = new Thread(task, name);
            thread.setDaemon(true);
            return thread;
        };
        return new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(),
                daemons);
    }

    private static ForkJoinWorkerThread worker(ForkJoinPool pool) {
        ForkJoinWorkerThread thread = new ForkJoinWorkerThread(pool) { };
        thread.setName("actstore-worker");
        return thread;
    }

    /** For iterators. An interrupt cancels the operation, and stays set. */
    static <T> T await(CompletableFuture<T> future) {
        try {
            return future.get();
        } catch (InterruptedException interrupt) {
            future.cancel(false);
            Thread.currentThread().interrupt();
            throw ActstoreException.cancelled();
        } catch (ExecutionException failure) {
            if (failure.getCause() instanceof Error) {
                throw (Error) failure.getCause();
            }
            throw (RuntimeException) failure.getCause();
        }
    }
}
