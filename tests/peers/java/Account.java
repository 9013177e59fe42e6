import com.azure.cosmos.CosmosAsyncDatabase;
import com.azure.cosmos.CosmosClientBuilder;

/** How the tests and the benchmark set up Microsoft's Java SDK. */
final class Account {
    private Account() { }

    /** The database "whisks" of the account that COSMOS_ENDPOINT and COSMOS_KEY name. */
    static CosmosAsyncDatabase connect() {
        // Otherwise the SDK asks Azure's metadata address which machine it runs on.
        System.setProperty("COSMOS.DISABLE_IMDS_ACCESS", "true");
        String endpoint = System.getenv("COSMOS_ENDPOINT");
        System.setProperty("COSMOS.HTTP_CONNECTION_WITHOUT_TLS_ALLOWED",
                           String.valueOf(endpoint.startsWith("http:")));
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
        // The default is a binary protocol straight to the replicas, which only Azure serves.
        return new CosmosClientBuilder()
            .gatewayMode()
            .endpoint(endpoint)
            .key(System.getenv("COSMOS_KEY"))
            .buildAsyncClient()
            .getDatabase("whisks");
    }
}
