//! The consumers of the store's queues. Each queue has one, so none waits for another.

mod orchestrate;
mod send;
mod unpack;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::hub::Hub;
use super::setup::Setup;
use super::store::{Delivery, Queue, State, Step, Stored};
pub(super) use orchestrate::TERMINATE;

/// The weight of the deliveries that one lane holds at a time.
const WINDOW: u32 = 1024;

/// How long a lane waits before it asks a failing store again.
const STORE_PAUSE: Duration = Duration::from_millis(500);

/// One queue's consumer, under one version of the app.
#[derive(Clone)]
pub(super) struct Lane {
    pub hub: Arc<Hub>,
    pub setup: Arc<Setup>,
    pub queue: Queue,
    pub stop: CancellationToken,
}

impl Lane {
    /// Works until it is told to stop and what it had begun is settled.
    pub async fn run(self) {
        // Its predecessor may have left deliveries that it took but did not start on.
        if self
            .persist(|| self.hub.store.release(&self.queue))
            .await
            .is_none()
        {
            return;
        }
        let _ = match &self.queue {
            Queue::Send(port) => send::run(&self, port).await,
            Queue::Receive(_) | Queue::Publish(_) => unpack::run(&self).await,
            Queue::Orchestrations => orchestrate::run(&self).await,
            Queue::Reply => self.settle_each(|stored| self.reply(stored)).await,
        };
    }

    /// Deliveries, or none after `wait`. Like every method here, it gives `None` to say stop.
    async fn take_within(&self, budget: u32, wait: Duration) -> Option<Vec<Stored>> {
        let take = self.persist(|| self.hub.store.take(&self.queue, budget, wait));
        self.stop.run_until_cancelled(take).await?
    }

    async fn take(&self, budget: u32) -> Option<Vec<Stored>> {
        self.take_within(budget, Duration::from_secs(3600)).await
    }

    /// Commits a step, waiting for as long as the store cannot.
    async fn settle(&self, step: Step) -> Option<()> {
        self.persist(|| self.hub.commit(vec![step.clone()]))
            .await
            .map(drop)
    }

    async fn persist<T, F: Future<Output = std::io::Result<T>>>(
        &self,
        ask: impl Fn() -> F,
    ) -> Option<T> {
        loop {
            match ask().await {
                Ok(answer) => return Some(answer),
                Err(error) => self.hub.report("the store", Some(error)),
            }
            self.pause(STORE_PAUSE).await?;
        }
    }

    async fn pause(&self, length: Duration) -> Option<()> {
        self.stop
            .run_until_cancelled(tokio::time::sleep(length))
            .await
    }

    /// Gives each delivery the fate that `decide` picks at once.
    async fn settle_each(&self, decide: impl Fn(&Stored) -> Delivery) -> Option<()> {
        loop {
            let taken = self.take(WINDOW).await?;
            let updates = taken
                .iter()
                .map(|stored| stored.update(decide(stored)))
                .collect();
            self.settle(Step {
                updates,
                ..Step::default()
            })
            .await?;
        }
    }

    fn reply(&self, stored: &Stored) -> Delivery {
        let message = match stored.record.message(&self.setup.router.schema()) {
            Ok(message) => message,
            Err(error) => return stored.delivery.suspended(error.kind(), error),
        };
        match self
            .hub
            .caller(message.context())
            .is_some_and(|caller| caller.send(Ok(message)).is_ok())
        {
            true => stored.delivery.to(State::Delivered, "the caller"),
            false => Delivery {
                resumable: false,
                ..stored
                    .delivery
                    .suspended("no-caller", "the caller no longer waits for this response")
            },
        }
    }
}
