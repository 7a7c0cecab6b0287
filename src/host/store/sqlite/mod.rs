//! The embedded message box.
//!
//! One thread owns the connection. Whatever steps arrive while it waits for the disk share its
//! next transaction, and so one `fsync`.

mod database;
mod open;
mod read;
mod write;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ahash::AHashMap;
use async_trait::async_trait;
use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use jiff::Timestamp;
use tokio::sync::{Notify, oneshot};

use super::{Access, Committed, Depths, Instances, Queue, Step, Store, Stored, View};
use crate::host::{blocking, lock};
use database::Database;
use write::Batch;

/// How soon a change by another process, such as `sortyard suspended resume`, is noticed.
const OUTSIDE_CHECK: Duration = Duration::from_millis(100);

pub(super) struct Sqlite {
    requests: Sender<Request>,
    shared: Arc<Shared>,
    bodies: PathBuf,
}

/// What the store's thread tells the others.
#[derive(Default)]
struct Shared {
    depths: Mutex<Arc<Depths>>,
    /// Each rings when its queue may have something new to take.
    bells: Mutex<AHashMap<Queue, Arc<Notify>>>,
}

enum Request {
    Commit(Batch, oneshot::Sender<io::Result<Vec<Committed>>>),
    Call(Box<dyn FnOnce(&mut Database) + Send>),
    Close(oneshot::Sender<()>),
}

impl Sqlite {
    pub fn open(folder: &Path, access: Access) -> io::Result<Sqlite> {
        let shared = Arc::<Shared>::default();
        let database = open::open(folder, access, Arc::clone(&shared))?;
        let bodies = database.bodies.clone();
        let (requests, inbox) = channel::unbounded();
        std::thread::Builder::new()
            .name("sortyard-store".into())
            .spawn(move || serve(database, inbox))?;
        Ok(Sqlite {
            requests,
            shared,
            bodies,
        })
    }

    async fn ask<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<io::Result<T>>) -> Request,
    ) -> io::Result<T> {
        let closed = || io::Error::other("the store is closed");
        let (reply, answer) = oneshot::channel();
        self.requests.send(request(reply)).map_err(|_| closed())?;
        answer.await.map_err(|_| closed())?
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> database::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.ask(|reply| {
            Request::Call(Box::new(|database| {
                let _ = reply.send(work(database).map_err(Into::into));
            }))
        })
        .await
    }
}

fn serve(mut database: Database, inbox: Receiver<Request>) {
    let mut checked = Instant::now();
    loop {
        let first = match inbox.recv_timeout(OUTSIDE_CHECK) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let (mut batches, mut replies, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        let mut closing = None;
        for request in first.into_iter().chain(inbox.try_iter()) {
            match request {
                Request::Commit(batch, reply) => {
                    batches.push(batch);
                    replies.push(reply);
                }
                Request::Call(call) => calls.push(call),
                Request::Close(reply) => closing = Some(reply),
            }
        }
        for (reply, result) in replies.into_iter().zip(database.commit_group(&batches)) {
            let _ = reply.send(result.map_err(Into::into));
        }
        calls.into_iter().for_each(|call| call(&mut database));
        if let Some(reply) = closing {
            drop(database);
            let _ = reply.send(());
            return;
        }
        if database.host_lock.is_some() && checked.elapsed() >= OUTSIDE_CHECK {
            checked = Instant::now();
            // A store that cannot be read fails the next commit, which reports it.
            let _ = database.notice_outside_changes();
        }
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn commit(&self, steps: Vec<Step>) -> io::Result<Vec<Committed>> {
        let mut batch = Batch::new(steps);
        if batch.needs_disk() {
            let bodies = self.bodies.clone();
            batch = blocking(move || batch.load(&bodies).map(|()| batch)).await?;
        }
        self.ask(|reply| Request::Commit(batch, reply)).await
    }

    async fn take(&self, queue: &Queue, budget: u32, wait: Duration) -> io::Result<Vec<Stored>> {
        let bell = Arc::clone(lock(&self.shared.bells).entry(queue.clone()).or_default());
        let end = Instant::now() + wait;
        loop {
            let mut pause = end.saturating_duration_since(Instant::now());
            if self
                .depths()
                .get(queue)
                .is_some_and(|depth| depth.waiting > 0)
            {
                let queue = queue.clone();
                let (taken, due) = self.call(move |it| it.take(&queue, budget)).await?;
                if !taken.is_empty() {
                    return Ok(taken);
                }
                if let Some(due) = due {
                    let until = Timestamp::now().duration_until(due);
                    pause = pause.min(until.try_into().unwrap_or_default());
                }
            }
            if Instant::now() >= end {
                return Ok(Vec::new());
            }
            let _ = tokio::time::timeout(pause, bell.notified()).await;
        }
    }

    async fn release(&self, queue: &Queue) -> io::Result<()> {
        let queue = queue.clone();
        self.call(move |it| {
            it.leases.remove(&queue);
            Ok(())
        })
        .await
    }

    fn depths(&self) -> Arc<Depths> {
        Arc::clone(&lock(&self.shared.depths))
    }

    async fn recount(&self) -> io::Result<()> {
        self.call(Database::notice_outside_changes).await
    }

    async fn browse(&self, view: View) -> io::Result<Vec<Stored>> {
        self.call(move |it| it.browse(&view)).await
    }

    async fn instances(&self, which: Instances) -> io::Result<Vec<Vec<u8>>> {
        self.call(move |it| it.instances(&which)).await
    }

    async fn tidy(&self, before: Timestamp, keep: u64) -> io::Result<bool> {
        self.call(move |it| it.tidy(before, keep)).await
    }

    async fn close(&self) {
        let (reply, closed) = oneshot::channel();
        if self.requests.send(Request::Close(reply)).is_ok() {
            let _ = closed.await;
        }
    }
}
