//! Serves the in-memory emulator of Microsoft's Rust SDK over HTTP, on loopback.
//!
//! The account has the regions `first`, which takes the writes, and `second`. Their endpoints are
//! the first two lines of output. Each line of input is an order, answered by one line of JSON:
//!
//! ```text
//! split DATABASE CONTAINER RANGE          the ids of the two new ranges
//! merge DATABASE CONTAINER RANGE RANGE    the id of the new range
//! write-in REGION                         null
//! ```

use azure_core::http::{Method, Request, Url};
use azure_data_cosmos_driver::in_memory_emulator::{
    ConsistencyLevel, InMemoryEmulatorHttpClient as Emulator, ReplicationConfig,
    VirtualAccountConfig, VirtualRegion,
};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{json, Value};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How long a range refuses requests while it is split or merged.
const LOCKED: Duration = Duration::from_millis(200);

async fn answer(
    emulator: &Emulator,
    endpoint: &Url,
    incoming: hyper::Request<Incoming>,
) -> Result<hyper::Response<Full<Bytes>>> {
    let (head, body) = incoming.into_parts();
    let method: Method = head.method.as_str().parse()?;
    let mut request = Request::new(endpoint.join(head.uri.path())?, method);
    for (name, value) in &head.headers {
        request.insert_header(name.to_string(), value.to_str()?.to_owned());
    }
    request.set_body(body.collect().await?.to_bytes());

    let (status, headers, body) = emulator.execute_request(&request).await?.deconstruct();
    let mut response = hyper::Response::builder().status(u16::from(status));
    for (name, value) in headers.iter() {
        response = response.header(name.as_str(), value.as_str());
    }
    Ok(response.body(Full::new(body.collect().await?))?)
}

async fn serve(emulator: Arc<Emulator>, endpoint: Url, listener: TcpListener) {
    loop {
        let (stream, _) = listener.accept().await.expect("a connection");
        let (emulator, endpoint) = (emulator.clone(), endpoint.clone());
        tokio::spawn(async move {
            let service = service_fn(|request| answer(&emulator, &endpoint, request));
            let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
            if let Err(error) = connection.await {
                eprintln!("emulator: {error:?}");
            }
        });
    }
}

async fn carry_out(emulator: &Emulator, order: &str) -> Result<Value> {
    let store = emulator.store();
    Ok(match order.split(' ').collect::<Vec<_>>()[..] {
        ["split", database, container, range] => {
            let range = range.parse()?;
            let middle = store.midpoint_split_epk(database, container, range)?;
            let split = store.split_partition_and_wait(database, container, range, middle, LOCKED);
            json!(split.await?)
        }
        ["merge", database, container, left, right] => {
            let (left, right) = (left.parse()?, right.parse()?);
            let merge = store.merge_partitions_and_wait(database, container, left, right, LOCKED);
            json!(merge.await?)
        }
        ["write-in", region] => json!(store.set_write_region(region)?),
        _ => return Err(format!("{order} is no order").into()),
    })
}

/// With several threads or a delay, the emulator replicates writes out of order, and fails over
/// before they arrive. Its change feed then passes over some.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (mut regions, mut listeners) = (Vec::new(), Vec::new());
    for name in ["first", "second"] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint: Url = format!("http://{}/", listener.local_addr()?).parse()?;
        regions.push(VirtualRegion::new(name, endpoint.clone()));
        listeners.push((endpoint, listener));
    }
    let account = VirtualAccountConfig::new(regions)?
        .with_consistency(ConsistencyLevel::Session)
        .with_replication_config(ReplicationConfig::immediate());
    let emulator = Arc::new(Emulator::new(account));
    for (endpoint, listener) in listeners {
        println!("{endpoint}");
        tokio::spawn(serve(emulator.clone(), endpoint, listener));
    }
    while let Some(order) = spawn_blocking(|| std::io::stdin().lines().next()).await? {
        println!("{}", carry_out(&emulator, &order?).await?);
    }
    Ok(())
}
