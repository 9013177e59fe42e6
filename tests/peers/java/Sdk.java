import com.azure.cosmos.CosmosAsyncContainer;
import com.azure.cosmos.CosmosAsyncDatabase;
import com.azure.cosmos.CosmosException;
import com.azure.cosmos.models.CosmosChangeFeedRequestOptions;
import com.azure.cosmos.models.CosmosContainerProperties;
import com.azure.cosmos.models.CosmosItemResponse;
import com.azure.cosmos.models.CosmosQueryRequestOptions;
import com.azure.cosmos.models.FeedRange;
import com.azure.cosmos.models.FeedResponse;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.SqlParameter;
import com.azure.cosmos.models.SqlQuerySpec;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Microsoft's Java SDK, taking the orders that test_sdks.py describes. */
final class Sdk {
    private static final ObjectMapper JSON = new ObjectMapper();

    private Sdk() { }

    private static Mono<List<JsonNode>> rows(Flux<FeedResponse<JsonNode>> pages) {
        return pages.concatMapIterable(FeedResponse::getResults).collectList();
    }

    private static Mono<?> query(CosmosAsyncContainer container, JsonNode order) {
        var parameters = order.path("parameters").properties().stream()
            .map(each -> new SqlParameter(each.getKey(), each.getValue())).toList();
        var options = new CosmosQueryRequestOptions();
        if (order.has("key")) {
            options.setPartitionKey(new PartitionKey(order.get("key").asText()));
        }
        var query = new SqlQuerySpec(order.get("sql").asText(), parameters);
        return rows(container.queryItems(query, options, JsonNode.class)
            .byPage(order.get("page").asInt()));
    }

    private static Mono<?> changes(CosmosAsyncContainer container, JsonNode order) {
        var options = CosmosChangeFeedRequestOptions
            .createForProcessingFromBeginning(FeedRange.forFullRange())
            .setMaxItemCount(order.get("page").asInt());
        return rows(container.queryChangeFeed(options, JsonNode.class).byPage());
    }

    private static Mono<?> define(CosmosAsyncDatabase database, JsonNode definition) {
        var properties = new CosmosContainerProperties(
            definition.get("id").asText(), definition.at("/partitionKey/paths/0").asText());
        properties.setDefaultTimeToLiveInSeconds(definition.get("defaultTtl").asInt());
        return database.createContainer(properties).then();
    }

    private static Mono<?> carryOut(CosmosAsyncDatabase database, JsonNode order) {
        var container = database.getContainer(order.path("container").asText());
        var key = new PartitionKey(order.path("key").asText());
        String id = order.path("id").asText();
        JsonNode document = order.get("document");
        return switch (order.get("verb").asText()) {
            case "define" -> define(database, document);
            case "create" -> container.createItem(document, key, null).then();
            case "upsert" -> container.upsertItem(document, key, null).then();
            case "delete" -> container.deleteItem(id, key).then();
            case "read" -> container.readItem(id, key, JsonNode.class)
                .map(CosmosItemResponse::getItem);
            case "query" -> query(container, order);
            case "changes" -> changes(container, order);
            default -> throw new IllegalArgumentException(order + " is no order");
        };
    }

    public static void main(String[] arguments) throws IOException {
        CosmosAsyncDatabase database = Account.connect();
        var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = orders.readLine(); line != null; line = orders.readLine()) {
            ObjectNode answer = JSON.createObjectNode();
            try {
                answer.putPOJO("value", carryOut(database, JSON.readTree(line)).block());
            } catch (CosmosException error) {
                answer.put("status", error.getStatusCode()).put("message", error.getShortMessage());
            }
            System.out.write(JSON.writeValueAsBytes(answer));
            System.out.println();
        }
        System.exit(0);
    }
}
