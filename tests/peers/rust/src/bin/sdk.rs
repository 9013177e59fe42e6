//! Microsoft's Rust SDK, taking the orders that test_sdks.py describes.

use actstore_peers::connect;
use azure_data_cosmos::models::ContainerProperties;
use azure_data_cosmos::options::{
    ChangeFeedOptions, ChangeFeedStartFrom, MaxItemCountHint, QueryOptions,
};
use azure_data_cosmos::{ContainerClient, DatabaseClient, FeedScope, Query, Result};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::{json, Map, Value};
use std::num::NonZeroU32;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    verb: String,
    container: String,
    key: String,
    id: String,
    document: Value,
    sql: String,
    parameters: Map<String, Value>,
    page: Option<NonZeroU32>,
}

impl Order {
    fn page(&self) -> MaxItemCountHint {
        MaxItemCountHint::Limit(self.page.expect("the order has no page"))
    }
}

async fn query(container: &ContainerClient, order: Order) -> Result<Value> {
    let options = QueryOptions::default().with_max_item_count(order.page());
    let mut query = Query::from(order.sql);
    for (name, value) in order.parameters {
        query = query.with_parameter(name, value)?;
    }
    let scope = if order.key.is_empty() {
        FeedScope::full_container()
    } else {
        FeedScope::partition(order.key)
    };
    let rows = container.query_items(query, scope, Some(options)).await?;
    Ok(Value::Array(rows.try_collect().await?))
}

/// The feed never ends. Its pages take the ranges in turn, so it has caught up after one empty
/// page for each range.
async fn changes(container: &ContainerClient, order: Order) -> Result<Value> {
    let ranges = container.read_feed_ranges(None).await?.len();
    let options = ChangeFeedOptions::default().with_max_item_count(order.page());
    let (scope, start) = (FeedScope::full_container(), ChangeFeedStartFrom::Beginning);
    let mut pages = container
        .query_change_feed::<Value>(scope, start, Some(options))
        .await?;
    let (mut documents, mut empty_pages) = (Vec::new(), 0);
    while empty_pages < ranges {
        let items = pages.try_next().await?.expect("a page").into_items();
        empty_pages = if items.is_empty() { empty_pages + 1 } else { 0 };
        documents.extend(items.iter().filter_map(|item| item.current().cloned()));
    }
    Ok(Value::Array(documents))
}

async fn carry_out(database: &DatabaseClient, order: Order) -> Result<Value> {
    if order.verb == "define" {
        let definition: ContainerProperties =
            serde_json::from_value(order.document).expect("a container's definition");
        database.create_container(definition, None).await?;
        return Ok(Value::Null);
    }
    let container = database.container_client(&order.container, None).await?;
    let (key, id, document) = (order.key.clone(), &order.id, &order.document);
    match order.verb.as_str() {
        "create" => container.create_item(key, id, document, None).await?,
        "upsert" => container.upsert_item(key, id, document, None).await?,
        "delete" => container.delete_item(key, id, None).await?,
        "read" => return container.read_item(key, id, None).await?.into_model(),
        "query" => return query(&container, order).await,
        "changes" => return changes(&container, order).await,
        verb => panic!("{verb} is no order"),
    };
    Ok(Value::Null)
}

#[tokio::main]
async fn main() -> Result<()> {
    let database = connect().await?;
    for line in std::io::stdin().lines() {
        let order = serde_json::from_str(&line.expect("a line")).expect("an order");
        let answer = match carry_out(&database, order).await {
            Ok(value) => json!({ "value": value }),
            Err(error) => json!({
                "status": u16::from(error.status().status_code()),
                "message": error.to_string(),
            }),
        };
        println!("{answer}");
    }
    Ok(())
}
