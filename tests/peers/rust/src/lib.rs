//! How the tests and the benchmark set up Microsoft's Rust SDK.

use azure_data_cosmos::{AccountReference, CosmosClient, DatabaseClient, Result, RoutingStrategy};
use std::env;

/// The database `whisks` of the account that COSMOS_ENDPOINT and COSMOS_KEY name.
pub async fn connect() -> Result<DatabaseClient> {
    // Otherwise the SDK asks Azure's metadata address which machine it runs on.
    env::set_var("COSMOS_DISABLE_IMDS", "true");
    // The simulator speaks only HTTP/1.1, and JSON only as text.
    env::set_var("AZURE_COSMOS_CONNECTION_POOL_IS_HTTP2_ALLOWED", "false");
    env::set_var("AZURE_COSMOS_BINARY_ENCODING_ENABLED", "false");
    let endpoint = env::var("COSMOS_ENDPOINT").expect("COSMOS_ENDPOINT");
    let key = env::var("COSMOS_KEY").expect("COSMOS_KEY");
    let account = AccountReference::with_authentication_key(endpoint.parse()?, key);
    let client = CosmosClient::builder()
        .build(account, RoutingStrategy::PreferredRegions(Vec::new()))
        .await?;
    Ok(client.database_client("whisks"))
}
