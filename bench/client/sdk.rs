//! Microsoft's Rust SDK, with the orders and the report of meter.h. It is a program of the package
//! in tests/peers/rust. BENCH_PAGE is the rows that it asks of a range at a time.
//!
//! It runs on one thread and keeps documents as raw JSON, as actstore does. Both save it CPU.

use actstore_peers::connect;
use azure_data_cosmos::options::{MaxItemCountHint, QueryOptions};
use azure_data_cosmos::{ContainerClient, FeedScope, Query, Result};
use futures::{stream::FuturesUnordered, TryStreamExt};
use serde_json::{json, value::RawValue};
use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

const NAMESPACE: &str = "orchard";
const LIST_LIMIT: u32 = 200;

/// As in meter.c.
fn stored_id(number: u32) -> String {
    format!("{:08x}", (number + 1).wrapping_mul(2654435761)).repeat(4)
}

fn cpu_time() -> Duration {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

struct Meter {
    window: Duration,
    windows: usize,
    is_warm: bool,
    window_ends: Instant,
    window_cpu: Duration,
    window_operations: u32,
    operations: u32,
    cpu_us: Vec<f64>,
    latencies_ms: Vec<f32>,
}

impl Meter {
    /// Counts one operation that ends now. False once enough were measured.
    fn count(&mut self, began: Instant) -> bool {
        self.operations += 1;
        if self.cpu_us.len() == self.windows {
            return false;
        }
        let now = Instant::now();
        self.window_operations += 1;
        if self.is_warm {
            self.latencies_ms.push((now - began).as_secs_f32() * 1e3);
        }
        if now >= self.window_ends {
            let cpu = cpu_time();
            if self.is_warm {
                let spent_us = (cpu - self.window_cpu).as_secs_f64() * 1e6;
                self.cpu_us.push(spent_us / self.window_operations as f64);
            }
            self.is_warm = true;
            (self.window_cpu, self.window_operations) = (cpu, 0);
            self.window_ends = now + self.window;
        }
        self.cpu_us.len() < self.windows
    }

    fn report(mut self) {
        self.latencies_ms.sort_by(f32::total_cmp);
        let percentile = |share| self.latencies_ms[self.latencies_ms.len() * share / 100];
        let report = json!({
            "operations": self.operations,
            "p50_ms": percentile(50),
            "p99_ms": percentile(99),
            "cpu_us": self.cpu_us,
        });
        println!("{report}");
    }
}

struct Client {
    work: String,
    stored: u32,
    /// The record's text after its opening brace, before and after the activation id.
    record: (String, String),
    page: NonZeroU32,
    primary: ContainerClient,
    view: ContainerClient,
    serial: Cell<u32>,
    meter: RefCell<Meter>,
}

impl Client {
    fn check(&self, document: &RawValue, number: u32) {
        assert!(self.meter.borrow().is_warm || document.get().contains(&stored_id(number)));
    }

    async fn write(&self, serial: u32) -> Result<()> {
        let activation_id = format!("{:016x}{serial:016x}", std::process::id());
        let id = format!("{NAMESPACE}|{activation_id}");
        let (before, after) = &self.record;
        let text = format!(r#"{{"id":"{id}",{before}{activation_id}{after}"#);
        let document = RawValue::from_string(text).expect("a record");
        self.primary.create_item(&id, &id, document, None).await?;
        Ok(())
    }

    async fn get(&self, number: u32) -> Result<()> {
        let id = format!("{NAMESPACE}|{}", stored_id(number));
        let response = self.primary.read_item(&id, &id, None).await?;
        self.check(&response.into_model::<Box<RawValue>>()?, number);
        Ok(())
    }

    async fn list(&self) -> Result<()> {
        let (container, scope, filter, order) = match self.work.as_str() {
            "view" => (&self.view, FeedScope::partition(NAMESPACE), "_pk", "_k"),
            _ => (
                &self.primary,
                FeedScope::full_container(),
                "namespace",
                "start",
            ),
        };
        let sql = format!(
            "SELECT TOP {LIST_LIMIT} * FROM c WHERE c.{filter} = @ns ORDER BY c.{order} DESC"
        );
        let query = Query::from(sql).with_parameter("@ns", NAMESPACE)?;
        let page = MaxItemCountHint::Limit(self.page);
        let options = QueryOptions::default().with_max_item_count(page);
        let rows = container.query_items(query, scope, Some(options)).await?;
        let documents: Vec<Box<RawValue>> = rows.try_collect().await?;
        assert_eq!(documents.len(), LIST_LIMIT as usize);
        for (document, number) in documents.iter().zip((0..self.stored).rev()) {
            self.check(document, number);
        }
        Ok(())
    }

    async fn keep_busy(&self) -> Result<()> {
        loop {
            let (began, serial) = (Instant::now(), self.serial.get());
            self.serial.set(serial + 1);
            match self.work.as_str() {
                "write" => self.write(serial).await?,
                "get" => self.get(serial % self.stored).await?,
                _ => self.list().await?,
            }
            if !self.meter.borrow_mut().count(began) {
                return Ok(());
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let orders: Vec<String> = std::env::args().collect();
    let number = |index: usize| orders[index].parse::<u32>().expect("a number");
    let duration = |index| Duration::from_millis(number(index).into());
    let (before, after) = orders[7][1..].split_once(&stored_id(0)).expect("an id");
    let page = std::env::var("BENCH_PAGE").expect("BENCH_PAGE");
    let database = connect().await?;
    let client = Client {
        work: orders[1].clone(),
        stored: number(3),
        record: (before.into(), after.into()),
        page: page.parse().expect("a number"),
        primary: database.container_client("activations", None).await?,
        view: database.container_client("activations_query", None).await?,
        serial: Cell::new(0),
        meter: RefCell::new(Meter {
            window: duration(5),
            windows: number(6) as usize,
            is_warm: false,
            window_ends: Instant::now() + duration(4),
            window_cpu: Duration::ZERO,
            window_operations: 0,
            operations: 0,
            cpu_us: Vec::new(),
            latencies_ms: Vec::new(),
        }),
    };
    let slots: FuturesUnordered<_> = (0..number(2)).map(|_| client.keep_busy()).collect();
    slots.try_collect::<()>().await?;
    client.meter.into_inner().report();
    Ok(())
}
