//! Starts and stops a host's tasks, and swaps them when the app changes.

use std::net::SocketAddr;

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ahash::AHashMap;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use super::builder::Extensions;
use super::file::{self, Post};
use super::http::Servers;
use super::hub::Hub;
use super::lane::Lane;
use super::metrics::Metrics;
use super::setup::{Setup, Source};
use super::store::{self, Access, Queue};
use super::{Error, Inbox, Transport, blocking, reload};
use crate::app::App;

/// How soon a queue that the app does not name, but that has work, gets a consumer.
const STRAY_CHECK: Duration = Duration::from_millis(100);

/// How often expired tracking is dropped and free space given back.
const TIDY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Supervisor {
    pub hub: Arc<Hub>,
    tasks: TaskTracker,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    /// Stops the lanes and locations of the current app.
    stop: CancellationToken,
    /// The latest task for each job, and whether it belongs to the current app.
    jobs: AHashMap<Job, (JoinHandle<()>, bool)>,
    servers: Servers,
    /// By port, location and folder.
    posts: AHashMap<(String, String, PathBuf), Arc<Post>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Job {
    Lane(Queue),
    Location(String, String),
}

impl Supervisor {
    pub async fn start(
        app: App,
        extensions: Extensions,
        watched: Option<reload::Watched>,
    ) -> Result<Arc<Supervisor>, Error> {
        let metrics = Metrics::new();
        let setup = Arc::new(Setup::new(app, &extensions, &metrics)?);
        let store = store::open(&setup.app, Access::Host).await?;
        let supervisor = Arc::new(Supervisor {
            hub: Arc::new(Hub::new(store, Arc::clone(&setup), extensions, metrics)),
            tasks: TaskTracker::new(),
            running: Mutex::default(),
        });
        if let Err(error) = supervisor.switch_to(setup).await {
            supervisor.stop().await;
            return Err(error);
        }
        supervisor.spawn_until_stop(adopt_strays(Arc::downgrade(&supervisor)));
        supervisor.spawn_until_stop(tidy(Arc::clone(&supervisor.hub)));
        if let Some(watched) = watched {
            supervisor.spawn_until_stop(reload::watch(Arc::clone(&supervisor), watched));
        }
        Ok(supervisor)
    }

    pub async fn reload(&self, app: App) -> Result<(), Error> {
        let hub = Arc::clone(&self.hub);
        let checked = blocking(move || {
            if store::folder(&app)? != store::folder(&hub.setup().app)? {
                let place = app.hosting.store.unwrap_or_default();
                return Err(place
                    .error("the store cannot move while the host runs; stop it first")
                    .into());
            }
            Ok(Setup::new(app, &hub.extensions, &hub.metrics)?)
        });
        let result = match checked.await {
            Ok(setup) => self.switch_to(Arc::new(setup)).await,
            Err(error) => Err(error),
        };
        self.hub
            .metrics
            .count_reload(if result.is_ok() { "taken" } else { "refused" });
        result
    }

    pub async fn address(&self, port: Option<&str>) -> Option<SocketAddr> {
        self.running
            .lock()
            .await
            .servers
            .address(&self.hub.setup(), port)
    }

    pub async fn stop(&self) {
        self.hub.stopping.cancel();
        self.tasks.close();
        let grace = self.hub.setup().app.hosting.grace;
        if tokio::time::timeout(grace, self.tasks.wait())
            .await
            .is_err()
        {
            warn!(
                "sends that are still under way are dropped, and will be repeated on the next start"
            );
            self.hub.abandon.cancel();
            self.tasks.wait().await;
        }
        self.hub.store.close().await;
    }

    /// Makes `setup` the current app, unless one of its sockets cannot be had.
    async fn switch_to(&self, setup: Arc<Setup>) -> Result<(), Error> {
        let running = &mut *self.running.lock().await;
        let sockets = running.servers.bind(&setup).await?;
        std::mem::replace(&mut running.stop, self.hub.stopping.child_token()).cancel();
        running.jobs.retain(|_, (task, is_current)| {
            *is_current = false;
            !task.is_finished()
        });
        self.hub.replace_setup(Arc::clone(&setup));
        running.servers.serve(sockets, &self.hub, &self.tasks);

        let mut outlets: Vec<_> = setup.outlets.values().collect();
        outlets.sort_by_key(|outlet| outlet.port.priority);
        let mut queues = vec![Queue::Orchestrations, Queue::Reply];
        for outlet in outlets {
            if !outlet.port.enabled {
                warn!(
                    port = *outlet.port.name,
                    "stopped, so its messages are suspended; `enabled = true` starts it"
                );
            }
            queues.push(outlet.queue.clone());
            queues.extend(
                outlet
                    .port
                    .two_way
                    .then(|| Queue::Publish(outlet.port.name.as_str().into())),
            );
        }
        for port in &setup.app.receive_ports {
            queues.push(Queue::Receive(port.name.as_str().into()));
            for location in port.locations.iter().filter(|location| !location.enabled) {
                warn!(
                    port = *port.name,
                    location = location.name,
                    "disabled; `enabled = true` on the port starts it"
                );
            }
        }
        queues
            .iter()
            .for_each(|queue| self.start_lane(running, queue));

        let mut posts = std::mem::take(&mut running.posts);
        for location in &setup.locations {
            let inbox = Inbox::new(Arc::clone(&self.hub), &location.port, Some(&location.name));
            let job = Job::Location(location.port.clone(), location.name.clone());
            let (what, stop) = (
                format!("the receive location {}", location.name),
                running.stop.clone(),
            );
            match location.source.clone() {
                Source::Folder(folder) => {
                    warn_of_loops(&setup, folder.folder());
                    let key = (
                        location.port.clone(),
                        location.name.clone(),
                        folder.folder().into(),
                    );
                    let post = posts.remove(&key).unwrap_or_default();
                    running.posts.insert(key, Arc::clone(&post));
                    self.start_job(running, job, folder.watch(inbox, post, what, stop));
                }
                Source::Other(transport, address) => self.start_job(running, job, async move {
                    stop.run_until_cancelled(listen(&*transport, &address, &inbox, &what))
                        .await;
                }),
            }
        }
        *super::lock(&self.hub.lookouts) = running
            .posts
            .values()
            .map(|post| Arc::downgrade(&post.lookout))
            .collect();
        Ok(())
    }

    fn start_lane(&self, running: &mut Running, queue: &Queue) {
        let lane = Lane {
            hub: Arc::clone(&self.hub),
            setup: self.hub.setup(),
            queue: queue.clone(),
            stop: running.stop.child_token(),
        };
        self.start_job(running, Job::Lane(queue.clone()), lane.run());
    }

    /// Starts `work` once the job's task under the former app has ended, unless it is running already.
    fn start_job(
        &self,
        running: &mut Running,
        job: Job,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        if running
            .jobs
            .get(&job)
            .is_some_and(|(task, is_current)| *is_current && !task.is_finished())
        {
            return;
        }
        let former = running.jobs.remove(&job);
        let task = self.tasks.spawn(async move {
            if let Some((former, _)) = former {
                let _ = former.await;
            }
            work.await;
        });
        running.jobs.insert(job, (task, true));
    }

    fn spawn_until_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks
            .spawn(self.hub.stopping.clone().run_until_cancelled_owned(work));
    }
}

fn warn_of_loops(setup: &Setup, folder: &std::path::Path) {
    for outlet in setup.outlets.values() {
        if outlet
            .ways
            .iter()
            .any(|way| way.is_file && file::leads_into(&setup.app.folder, &way.address, folder))
        {
            warn!(
                port = *outlet.port.name,
                ?folder,
                "writes where a receive port reads; unless its filter tells such files apart, they go round for ever"
            );
        }
    }
}

/// Gives a lane to each queue that has work and none, such as that of a port which the app has lost.
async fn adopt_strays(supervisor: Weak<Supervisor>) {
    while let Some(supervisor) = supervisor.upgrade() {
        for (queue, _) in supervisor
            .hub
            .store
            .depths()
            .iter()
            .filter(|(_, depth)| depth.waiting > 0)
        {
            supervisor.start_lane(&mut *supervisor.running.lock().await, queue);
        }
        drop(supervisor);
        tokio::time::sleep(STRAY_CHECK).await;
    }
}

async fn tidy(hub: Arc<Hub>) {
    loop {
        let setup = hub.setup();
        let hosting = &setup.app.hosting;
        let before = Timestamp::now()
            .checked_sub(hosting.tracking)
            .unwrap_or(Timestamp::MIN);
        let tidied = hub.store.tidy(before, hosting.tracking_limit).await;
        hub.report("tidying the store", tidied.as_ref().err());
        if !tidied.unwrap_or(false) {
            tokio::time::sleep(TIDY_EVERY).await;
        }
    }
}

async fn listen(transport: &dyn Transport, address: &str, inbox: &Inbox, what: &str) {
    const PAUSE: Duration = Duration::from_secs(1);
    info!(port = inbox.port(), "listening");
    loop {
        let mut listening = transport.listen(address, inbox.clone());
        let result = match tokio::time::timeout(PAUSE, &mut listening).await {
            Ok(result) => result,
            Err(_) => {
                inbox.hub().report(what, None::<&str>);
                listening.await
            }
        };
        inbox.hub().report(what, result.as_ref().err());
        if result.is_ok() {
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
}
