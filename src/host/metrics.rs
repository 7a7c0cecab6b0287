//! The figures that `/metrics` serves.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::lock;
use super::store::{Depths, Queue};

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    /// Locked while the gauges are set and read.
    registry: Mutex<Registry>,
    received: Family<Labels, Counter>,
    refused: Family<Labels, Counter>,
    delivered: Family<Labels, Counter>,
    retried: Family<Labels, Counter>,
    suspended: Family<Labels, Counter>,
    open: Family<Labels, Gauge>,
    reloads: Family<Labels, Counter>,
    pub commit_seconds: Histogram,
    suspensions: AtomicU64,
}

impl Metrics {
    pub fn new() -> Metrics {
        let mut registry = Registry::with_prefix("sortyard");
        let mut counter = |name, help| {
            let family = Family::<Labels, Counter>::default();
            registry.register(name, help, family.clone());
            family
        };
        let received = counter("received", "Inputs stored, by receive port");
        let refused = counter(
            "refused",
            "HTTP requests refused, by receive port and status",
        );
        let delivered = counter("delivered", "Messages sent, by send port");
        let retried = counter("retries", "Failed tries that another follows, by send port");
        let suspended = counter("suspended", "Messages suspended, by stage and port");
        let reloads = counter("reloads", "Changes of app, by result");
        let open = Family::<Labels, Gauge>::default();
        registry.register(
            "messages",
            "Copies in the store, by stage, port and state",
            open.clone(),
        );
        let commit_seconds = Histogram::new(exponential_buckets(0.000_25, 2.0, 14));
        registry.register(
            "commit_seconds",
            "Time until a step is on disk",
            commit_seconds.clone(),
        );
        Metrics {
            registry: Mutex::new(registry),
            received,
            refused,
            delivered,
            retried,
            suspended,
            open,
            reloads,
            commit_seconds,
            suspensions: AtomicU64::new(0),
        }
    }

    pub fn received(&self, port: &str) -> Counter {
        self.received
            .get_or_create(&vec![("port", port.into())])
            .clone()
    }

    pub fn delivered(&self, port: &str) -> Counter {
        self.delivered
            .get_or_create(&vec![("port", port.into())])
            .clone()
    }

    pub fn retried(&self, port: &str) -> Counter {
        self.retried
            .get_or_create(&vec![("port", port.into())])
            .clone()
    }

    pub fn count_refusal(&self, port: &str, status: u16) {
        let labels = vec![("port", port.into()), ("status", status.to_string())];
        self.refused.get_or_create(&labels).inc();
    }

    pub fn count_reload(&self, result: &str) {
        self.reloads
            .get_or_create(&vec![("result", result.into())])
            .inc();
    }

    pub fn count_suspension(&self, queue: &Queue) {
        self.suspended.get_or_create(&labels(queue)).inc();
        self.suspensions.fetch_add(1, Ordering::Relaxed);
    }

    pub fn suspensions(&self) -> u64 {
        self.suspensions.load(Ordering::Relaxed)
    }

    /// The OpenMetrics text. Each of `queues` is listed even if it is empty.
    pub fn render<'a>(
        &self,
        depths: &'a Depths,
        queues: impl Iterator<Item = &'a Queue>,
    ) -> String {
        let registry = lock(&self.registry);
        self.open.clear();
        for queue in queues.chain(depths.keys()) {
            let depth = depths.get(queue).copied().unwrap_or_default();
            for (state, count) in [
                ("waiting", depth.waiting),
                ("held", depth.held),
                ("suspended", depth.suspended),
            ] {
                let mut labels = labels(queue);
                labels.push(("state", state.into()));
                self.open.get_or_create(&labels).set(count as i64);
            }
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("a string takes any text");
        text
    }
}

fn labels(queue: &Queue) -> Labels {
    let (stage, port) = queue.parts();
    vec![("stage", stage.into()), ("port", port.into())]
}
