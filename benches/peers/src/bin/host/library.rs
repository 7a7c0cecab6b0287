//! Publishes and consumes through the library.

use std::sync::Arc;

use sortyard::host::{Host, Outgoing, Response, SendError, Transport, async_trait};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::{IN_FLIGHT, Traffic, app};

/// Without traffic to report to, it never finishes a send.
struct Consumer(Option<Arc<Traffic>>);

#[async_trait]
impl Transport for Consumer {
    async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
        match &self.0 {
            Some(traffic) => traffic.arrive(&outgoing.body().bytes()?),
            None => std::future::pending().await,
        };
        Ok(None)
    }
}

async fn start(folder: &TempDir, consumer: Consumer) -> Host {
    let app = app(folder, "", "to = 'code:', timeout = '1h'");
    Host::builder(app)
        .transport("code", consumer)
        .start()
        .await
        .unwrap()
}

async fn publish(host: &Host, traffic: &Arc<Traffic>, in_flight: usize) {
    let publisher = |_| {
        let (inbox, traffic) = (host.inbox("orders"), Arc::clone(traffic));
        async move {
            while let Some((_, order)) = traffic.send() {
                inbox.publish(order).await.unwrap();
            }
        }
    };
    JoinSet::from_iter((0..in_flight).map(publisher))
        .join_all()
        .await;
}

/// The time runs until the last delivery, too, is on disk.
pub async fn relay(count: usize, in_flight: usize) -> String {
    let (folder, traffic) = (TempDir::new().unwrap(), Traffic::new(count));
    let host = start(&folder, Consumer(Some(Arc::clone(&traffic)))).await;
    publish(&host, &traffic, in_flight).await;
    host.idle().await;
    let row = traffic.row();
    host.stop().await;
    row
}

/// Reports the rate of publishing as a backlog grows past a million.
pub async fn backlog(report: impl Fn(usize, f64)) {
    const ROUND: usize = 100_000;
    let folder = TempDir::new().unwrap();
    let host = start(&folder, Consumer(None)).await;
    for round in 0..=10 {
        let traffic = Traffic::new(ROUND);
        publish(&host, &traffic, IN_FLIGHT).await;
        report(round * ROUND, traffic.rate());
    }
}
