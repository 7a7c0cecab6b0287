//! What all of a host's tasks share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{fmt, io};

use ahash::AHashMap;
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::builder::Extensions;
use super::file::Lookout;
use super::lock;
use super::metrics::Metrics;
use super::setup::{Outlet, Setup};
use super::store::{Committed, Delivery, Instances, Queue, State, Step, Store};
use crate::Message;
use crate::context::{Context, system};

/// How often [`Hub::idle`] looks.
const IDLE_CHECK: Duration = Duration::from_millis(10);

/// A caller's response, or why there will be none.
pub(super) type Reply = Result<Message<'static>, String>;

pub(super) struct Hub {
    pub store: Arc<dyn Store>,
    pub extensions: Extensions,
    pub metrics: Metrics,
    /// No new work is started.
    pub stopping: CancellationToken,
    /// Work under way is dropped too.
    pub abandon: CancellationToken,
    /// The callers of two-way ports, by their correlation tokens.
    pub callers: Mutex<AHashMap<String, oneshot::Sender<Reply>>>,

    pub lookouts: Mutex<Vec<Weak<Lookout>>>,
    setup: Mutex<Arc<Setup>>,
    /// What is out of order just now, and why.
    faults: Mutex<BTreeMap<String, String>>,
    commits: AtomicU64,
}

impl Hub {
    pub fn new(
        store: Arc<dyn Store>,
        setup: Arc<Setup>,
        extensions: Extensions,
        metrics: Metrics,
    ) -> Hub {
        Hub {
            store,
            extensions,
            metrics,
            stopping: CancellationToken::new(),
            abandon: CancellationToken::new(),
            callers: Mutex::default(),

            lookouts: Mutex::default(),
            setup: Mutex::new(setup),
            faults: Mutex::default(),
            commits: AtomicU64::new(0),
        }
    }

    pub fn setup(&self) -> Arc<Setup> {
        Arc::clone(&lock(&self.setup))
    }

    pub fn replace_setup(&self, setup: Arc<Setup>) {
        *lock(&self.setup) = setup;
        // What is still out of order under the new app says so again.
        lock(&self.faults).clear();
    }

    /// Commits steps, and logs and counts what they suspend.
    pub async fn commit(&self, steps: Vec<Step>) -> io::Result<Vec<Committed>> {
        let mut suspended = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            let new = step
                .entries
                .iter()
                .flat_map(|entry| entry.deliveries.iter().map(|it| (entry.record.id, it)));
            let all = new.chain(
                step.updates
                    .iter()
                    .map(|update| (update.id, &update.delivery)),
            );
            let failed = all.filter(|(_, delivery)| delivery.state == State::Suspended);
            suspended.extend(failed.map(|(id, delivery)| (at, id, delivery.clone())));
        }
        let start = Instant::now();
        let committed = self.store.commit(steps).await;
        self.metrics
            .commit_seconds
            .observe(start.elapsed().as_secs_f64());
        self.report("the store", committed.as_ref().err());
        let committed = committed?;
        self.commits.fetch_add(1, Ordering::Relaxed);
        for (
            at,
            id,
            Delivery {
                queue, kind, note, ..
            },
        ) in suspended
        {
            if matches!(committed[at], Committed::Done) {
                self.metrics.count_suspension(&queue);
                warn!(%id, at = queue.to_string(), kind, reason = note, "suspended");
            }
        }
        Ok(committed)
    }

    /// Notes whether `what` works, for the health check. Only a change is logged.
    pub fn report(&self, what: &str, fault: Option<impl fmt::Display>) {
        let mut faults = lock(&self.faults);
        match fault.map(|fault| fault.to_string()) {
            Some(reason) if faults.get(what) != Some(&reason) => {
                error!(reason, "{what} is out of order");
                faults.insert(what.into(), reason);
            }
            None if faults.remove(what).is_some() => info!("{what} works again"),
            _ => {}
        }
    }

    /// A line for each thing that is out of order.
    pub fn faults(&self) -> Vec<String> {
        lock(&self.faults)
            .iter()
            .map(|(what, why)| format!("{what}: {why}"))
            .collect()
    }

    /// Takes the caller that waits for a response to the message with this context, if one does.
    pub fn caller(&self, context: &Context<'_>) -> Option<oneshot::Sender<Reply>> {
        let token = context.get(system::EPM_RR_CORRELATION_TOKEN)?.as_str()?;
        lock(&self.callers).remove(token)
    }

    /// Tells that caller that no response will come.
    pub fn disappoint(&self, context: &Context<'_>, reason: impl fmt::Display) {
        if let Some(caller) = self.caller(context) {
            let _ = caller.send(Err(reason.to_string()));
        }
    }

    pub fn is_halted(&self, outlet: &Outlet) -> bool {
        outlet.halts()
            && self
                .store
                .depths()
                .get(&outlet.queue)
                .is_some_and(|it| it.suspended > 0)
    }

    pub async fn idle(&self) {
        loop {
            let (since, commits) = (Instant::now(), self.commits.load(Ordering::Relaxed));
            // Folders are listed after the store is seen idle, since a send port may write to one.
            if self.store_is_idle().await
                && self.folders_are_empty(since).await
                && self.store_is_idle().await
                && commits == self.commits.load(Ordering::Relaxed)
            {
                return;
            }
            tokio::time::sleep(IDLE_CHECK).await;
        }
    }

    async fn store_is_idle(&self) -> bool {
        // Asked first, since a time-out that has just run may have queued a message.
        let due = self.store.instances(Instances::Due(Timestamp::now())).await;
        let setup = self.setup();
        let halted = |queue: &Queue| match queue {
            Queue::Send(port) => setup.outlets.get(port).is_some_and(|it| self.is_halted(it)),
            _ => false,
        };
        due.is_ok_and(|due| due.is_empty())
            && self
                .store
                .depths()
                .iter()
                .all(|(queue, depth)| depth.waiting == 0 || halted(queue))
    }

    async fn folders_are_empty(&self, since: Instant) -> bool {
        let lookouts = lock(&self.lookouts).clone();
        for lookout in lookouts {
            lookout.upgrade().inspect(|lookout| lookout.ask());
            loop {
                match lookout
                    .upgrade()
                    .map_or(Some(true), |it| it.was_empty_after(since))
                {
                    Some(true) => break,
                    Some(false) => return false,
                    None => tokio::time::sleep(IDLE_CHECK).await,
                }
            }
        }
        true
    }
}
