//! One version of the app, checked for what a host needs of it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ahash::AHashMap;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::Semaphore;
use tracing::warn;

use super::builder::Extensions;
use super::file::{DropFolder, FileSender};
use super::http::{Endpoint, HttpSender};
use super::metrics::Metrics;
use super::pace::Pace;
use super::store::Queue;
use super::{Transport, address, guarded, lock};
use crate::app::{
    App, CopyMode, Destination, LoadError, Located, Problem, ReceiveLocation, ReceivePort,
    SendPort, Severity,
};
use crate::orchestration::Orchestrations;
use crate::{Router, Worker};

pub(super) struct Setup {
    pub app: Arc<App>,
    pub router: Router,
    pub orchestrations: Orchestrations,
    pub outlets: AHashMap<Arc<str>, Outlet>,
    pub locations: Vec<Location>,
    pub endpoints: Vec<Endpoint>,
    /// The places of the receive ports in the app.
    receive_ports: AHashMap<String, usize>,
    workers: Mutex<Vec<Worker>>,
}

/// A receive location that is not served over HTTP.
pub(super) struct Location {
    pub port: String,
    pub name: String,
    pub source: Source,
}

#[derive(Clone)]
pub(super) enum Source {
    Folder(DropFolder),
    Other(Arc<dyn Transport>, String),
}

/// A send port.
pub(super) struct Outlet {
    pub port: SendPort,
    pub queue: Queue,
    /// Its address, or for a dynamic port each that it may send under. None if it is stopped.
    pub ways: Vec<Way>,
    pub backup: Option<Way>,
    pub pace: Pace,
    pub delivered: Counter,
    pub retried: Counter,
}

/// An address to send to.
pub(super) struct Way {
    /// With the environment's values, so never to be shown.
    pub address: String,
    pub shown: String,
    pub destination: Destination,
    pub transport: Arc<dyn Transport>,
    pub is_file: bool,
    pub slots: Semaphore,
    /// Until when it has asked to be left alone.
    pub resting: Mutex<Option<Instant>>,
}

impl Outlet {
    /// Whether it sends one message at a time. Messages that share a file must take turns too.
    pub fn is_serial(&self) -> bool {
        let shares_a_file =
            |way: &Way| way.is_file && way.destination.copy_mode != CopyMode::CreateNew;
        self.port.ordered || self.ways.iter().chain(&self.backup).any(shares_a_file)
    }

    /// Whether a suspended message keeps the others waiting.
    pub fn halts(&self) -> bool {
        self.port.enabled && self.port.ordered && self.port.stop_on_failure
    }
}

impl Setup {
    pub fn new(app: App, extensions: &Extensions, metrics: &Metrics) -> Result<Setup, LoadError> {
        let app = extensions.registry.declare(app);
        let idle: BTreeSet<_> = app
            .unimplemented()
            .filter(|it| it.unenlisted)
            .map(|it| &*it.orchestration)
            .collect();
        for orchestration in idle {
            warn!(orchestration, "unenlisted, so it is given no messages");
        }
        let mut router = Router::new(enlisted(app))?;
        if let Some(hook) = extensions.hook.clone() {
            router = router.with_hook(move |context, body| guarded(|| hook(context, body)));
        }
        let app = router.app();
        let mut setup = Setup {
            orchestrations: Orchestrations::new(&router, &extensions.registry),
            outlets: AHashMap::new(),
            locations: Vec::new(),
            endpoints: Vec::new(),
            receive_ports: app
                .receive_ports
                .iter()
                .map(|port| port.name.value.clone())
                .zip(0..)
                .collect(),
            workers: Mutex::default(),
            app: Arc::clone(&app),
            router,
        };

        let mut problems = Vec::new();
        for port in &app.receive_ports {
            for location in port.locations.iter().filter(|location| location.enabled) {
                problems.extend(setup.add_location(port, location, extensions).err());
            }
        }
        for port in &app.send_ports {
            problems.extend(setup.add_outlet(port, extensions, metrics).err());
        }
        if let Some(address) = &app.hosting.metrics {
            let added = Endpoint::for_metrics(address).and_then(|it| it.join(&mut setup.endpoints));
            problems.extend(added.err());
        }
        let strays = (extensions
            .decoders
            .keys()
            .filter(|port| setup.receive_port(port).is_none()))
        .chain(
            extensions
                .encoders
                .keys()
                .filter(|port| !setup.outlets.contains_key(port.as_str())),
        );
        for port in strays {
            let message =
                format!("the program adds a pipeline step to the port {port}, which the app lacks");
            problems.push(Located::<String>::default().error(message));
        }
        LoadError::unless_empty(problems).map(|()| setup)
    }

    pub fn receive_port(&self, name: &str) -> Option<&ReceivePort> {
        Some(&self.app.receive_ports[*self.receive_ports.get(name)?])
    }

    /// Lends `work` a warm worker.
    pub fn with_worker<T>(&self, work: impl FnOnce(&mut Worker) -> T) -> T {
        let spare = lock(&self.workers).pop();
        let mut worker = spare.unwrap_or_else(|| self.router.worker());
        let result = work(&mut worker);
        lock(&self.workers).push(worker);
        result
    }

    fn add_location(
        &mut self,
        port: &ReceivePort,
        location: &ReceiveLocation,
        extensions: &Extensions,
    ) -> Result<(), Problem> {
        refuse(&port.name, location.unsupported.as_ref(), "from")?;
        let pipeline = location.pipeline.as_ref().unwrap_or(&port.pipeline);
        refuse(&port.name, pipeline.unsupported.first(), "pipeline")?;
        let written = &location.address;
        let address = address::expand(written)?;
        let source = match scheme(written, &address, extensions)? {
            Scheme::Http => {
                let endpoint = Endpoint::for_port(&self.app, port, location, &address)?;
                return endpoint.join(&mut self.endpoints);
            }
            Scheme::File => Source::Folder(
                DropFolder::new(&self.app.folder, &address, &port.intake)
                    .map_err(|it| written.error(it))?,
            ),
            Scheme::Other(transport) => Source::Other(transport, address),
        };
        self.locations.push(Location {
            port: port.name.value.clone(),
            name: location.name.clone(),
            source,
        });
        Ok(())
    }

    fn add_outlet(
        &mut self,
        port: &SendPort,
        extensions: &Extensions,
        metrics: &Metrics,
    ) -> Result<(), Problem> {
        let name: Arc<str> = port.name.as_str().into();
        let mut outlet = Outlet {
            port: port.clone(),
            queue: Queue::Send(Arc::clone(&name)),
            ways: Vec::new(),
            backup: None,
            pace: Pace::default(),
            delivered: metrics.delivered(&name),
            retried: metrics.retried(&name),
        };
        if port.enabled {
            let way = |address, settings| self.way(port, address, settings, extensions);
            let unset = Destination::new("");
            let to = port.to.as_ref().unwrap_or(&unset);
            outlet.ways = match (port.dynamic, &port.allow[..]) {
                (false, []) if to.address.is_empty() && to.unsupported.is_none() => {
                    let advice = "give it `to`, or stop it with `enabled = false`";
                    return Err(port
                        .name
                        .error(format!("the send port {name} has no address; {advice}")));
                }
                (false, []) => vec![way(&to.address, to)?],
                (false, [first, ..]) => {
                    return Err(first.error("`allow` is for a port with `dynamic = true`"));
                }
                (true, []) => {
                    return Err(port.name.error(format!(
                        "the dynamic port {name} needs `allow`: the folders and URLs that it may send under"
                    )));
                }
                (true, allowed) => allowed
                    .iter()
                    .map(|it| way(it, to))
                    .collect::<Result<_, _>>()?,
            };
            outlet.backup = port
                .backup
                .as_ref()
                .map(|it| way(&it.address, it))
                .transpose()?;
            refuse(&port.name, port.pipeline.unsupported.first(), "pipeline")?;
        }
        self.outlets.insert(name, outlet);
        Ok(())
    }

    fn way(
        &self,
        port: &SendPort,
        written: &Located,
        destination: &Destination,
        extensions: &Extensions,
    ) -> Result<Way, Problem> {
        refuse(&port.name, destination.unsupported.as_ref(), "to")?;
        let address = address::expand(written)?;
        let scheme = scheme(written, &address, extensions)?;
        let is_file = matches!(scheme, Scheme::File);
        let transport: Arc<dyn Transport> = match scheme {
            Scheme::File => Arc::new(FileSender::new(&self.app.folder)),
            Scheme::Http => {
                let bound = port.dynamic.then(|| address.clone());
                Arc::new(HttpSender::new(&self.app.folder, destination, bound)?)
            }
            Scheme::Other(transport) => transport,
        };
        transport
            .check(&address)
            .map_err(|problem| written.error(problem))?;
        Ok(Way {
            address,
            shown: address::shown(written),
            destination: destination.clone(),
            transport,
            is_file,
            slots: Semaphore::new(destination.concurrency.clamp(1, 4096)),
            resting: Mutex::default(),
        })
    }
}

/// The app without the imported orchestrations that are unenlisted and have no implementation.
pub(super) fn enlisted(mut app: App) -> App {
    let idle = app.unimplemented().filter(|it| it.unenlisted);
    let idle: BTreeSet<_> = idle.map(|it| it.orchestration.value.clone()).collect();
    app.activations
        .retain(|it| !idle.contains(&*it.orchestration));
    app
}

enum Scheme {
    File,
    Http,
    Other(Arc<dyn Transport>),
}

fn scheme(written: &Located, address: &str, extensions: &Extensions) -> Result<Scheme, Problem> {
    let (scheme, _) = address::split(address).unwrap_or_default();
    if let Some(transport) = extensions.transports.get(&scheme) {
        transport
            .check(address)
            .map_err(|problem| written.error(problem))?;
        return Ok(Scheme::Other(Arc::clone(transport)));
    }
    match scheme.as_str() {
        "file" => Ok(Scheme::File),
        "http" | "https" => Ok(Scheme::Http),
        _ => Err(written
            .error("no transport serves this address; start it with file:, http:// or https://")),
    }
}

/// Fails if a port needs something that is not provided. Setting `key` in the app file mends that.
fn refuse(port: &Located, lack: Option<&Problem>, key: &str) -> Result<(), Problem> {
    let Some(lack) = lack else { return Ok(()) };
    let message = format!(
        "the port {port} cannot run: {}; in the app file give it `{key}`, or `enabled = false`",
        lack.message
    );
    Err(Problem::new(Severity::Error, message, lack.origin.clone()))
}
