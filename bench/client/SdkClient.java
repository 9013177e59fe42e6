import com.azure.cosmos.CosmosAsyncContainer;
import com.azure.cosmos.CosmosAsyncDatabase;
import com.azure.cosmos.models.CosmosQueryRequestOptions;
import com.azure.cosmos.models.FeedResponse;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.SqlParameter;
import com.azure.cosmos.models.SqlQuerySpec;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Microsoft's Java SDK, with the orders and the report of meter.h. It is compiled with
 * tests/peers/java. BENCH_PAGE is the rows that it asks of a range at a time.
 */
final class SdkClient {
    private static final String NAMESPACE = "orchard";
    private static final int LIST_LIMIT = 200;
    private static final ObjectMapper JSON = new ObjectMapper();

    /** The warm-up is counted in CPU time, so that the compiler settles on a busy machine too. */
    private static final class Meter {
        private final long warmUpNs;
        private final long windowNs;
        private final int windows;
        private final List<Double> cpuUs = new ArrayList<>();
        private final List<Float> latenciesMs = new ArrayList<>();
        private volatile boolean isWarm;
        private long windowEndsNs = System.nanoTime();
        private long windowCpuNs;
        private int windowOperations;
        private int operations;

        Meter(long warmUpMs, long windowMs, int windows) {
            this.warmUpNs = warmUpMs * 1_000_000;
            this.windowNs = windowMs * 1_000_000;
            this.windows = windows;
        }

        synchronized boolean wantsMore() {
            return cpuUs.size() < windows;
        }

        synchronized void count(long beganNs) {
            long nowNs = System.nanoTime();
            operations++;
            windowOperations++;
            if (isWarm && wantsMore()) {
                latenciesMs.add((nowNs - beganNs) / 1e6f);
            }
            if (nowNs >= windowEndsNs && wantsMore()) {
                long cpuNs = ProcessHandle.current().info().totalCpuDuration().get().toNanos();
                if (isWarm) {
                    cpuUs.add((cpuNs - windowCpuNs) / 1e3 / windowOperations);
                }
                isWarm = cpuNs >= warmUpNs;
                windowCpuNs = cpuNs;
                windowOperations = 0;
                windowEndsNs = nowNs + windowNs;
            }
        }

        synchronized Map<String, Object> report() {
            latenciesMs.sort(null);
            return Map.of("operations", operations, "cpu_us", cpuUs,
                          "p50_ms", latenciesMs.get(latenciesMs.size() / 2),
                          "p99_ms", latenciesMs.get(latenciesMs.size() * 99 / 100));
        }
    }

    private final CosmosAsyncDatabase database = Account.connect();
    private final CosmosAsyncContainer primary = database.getContainer("activations");
    private final CosmosAsyncContainer view = database.getContainer("activations_query");
    private final int page = Integer.parseInt(System.getenv("BENCH_PAGE"));
    private final long pid = ProcessHandle.current().pid();
    private final AtomicInteger serial = new AtomicInteger();
    private final String work;
    private final int stored;
    private final ObjectNode record;
    private final Meter meter;

    private SdkClient(String[] orders) throws IOException {
        work = orders[0];
        stored = Integer.parseInt(orders[2]);
        meter = new Meter(Long.parseLong(orders[3]), Long.parseLong(orders[4]),
                          Integer.parseInt(orders[5]));
        record = JSON.readValue(orders[6], ObjectNode.class);
    }

    private static String hex(long value, int digits) {
        String text = Long.toHexString(value);
        return "0".repeat(digits - text.length()) + text;
    }

    /** As in meter.c. */
    private static String storedId(int number) {
        return hex((number + 1) * 2654435761L & 0xFFFFFFFFL, 8).repeat(4);
    }

    private void check(JsonNode document, int number) {
        if (!meter.isWarm && !document.get("activationId").asText().equals(storedId(number))) {
            throw new IllegalStateException("a wrong record");
        }
    }

    private Mono<?> write() {
        String activationId = hex(pid, 16) + hex(serial.getAndIncrement(), 16);
        String id = NAMESPACE + "|" + activationId;
        ObjectNode document = JSON.createObjectNode().put("id", id);
        document.setAll(record);
        document.put("activationId", activationId);
        return primary.createItem(document, new PartitionKey(id), null);
    }

    private Mono<?> get() {
        int number = serial.getAndIncrement() % stored;
        String id = NAMESPACE + "|" + storedId(number);
        return primary.readItem(id, new PartitionKey(id), ObjectNode.class)
            .doOnNext(response -> check(response.getItem(), number));
    }

    private Mono<?> list(CosmosAsyncContainer container, String filterPath, String sortPath,
                         CosmosQueryRequestOptions options) {
        String sql = "SELECT TOP " + LIST_LIMIT + " * FROM c WHERE " + filterPath
            + " = @ns ORDER BY " + sortPath + " DESC";
        var query = new SqlQuerySpec(sql, new SqlParameter("@ns", NAMESPACE));
        return container.queryItems(query, options, ObjectNode.class).byPage(page)
            .concatMapIterable(FeedResponse::getResults).collectList().doOnNext(documents -> {
                for (int i = 0; i < LIST_LIMIT; i++) {
                    check(documents.get(i), stored - 1 - i);
                }
            });
    }

    private Mono<?> operate() {
        long beganNs = System.nanoTime();
        Mono<?> operation = switch (work) {
            case "write" -> write();
            case "get" -> get();
            case "view" -> list(view, "c._pk", "c._k",
                new CosmosQueryRequestOptions().setPartitionKey(new PartitionKey(NAMESPACE)));
            default -> list(primary, "c.namespace", "c.start",
                new CosmosQueryRequestOptions().setMaxDegreeOfParallelism(-1));
        };
        return operation.doOnSuccess(result -> meter.count(beganNs));
    }

    public static void main(String[] orders) throws IOException {
        var client = new SdkClient(orders);
        Flux.range(0, Integer.parseInt(orders[1]))
            .flatMap(slot -> Mono.defer(client::operate).repeat(client.meter::wantsMore))
            .blockLast();
        System.out.println(JSON.writeValueAsString(client.meter.report()));
        System.exit(0);
    }
}
