//! Takes an input through a receive port, as if it had arrived there.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::PathBuf;

use indicatif::ProgressBar;
use sortyard::context::system;
use sortyard::router::{BoxError, Reading};
use sortyard::{Body, Context, Error, Outcome, Router, Worker};

use crate::inputs::Input;

/// A file up to this size is read in one piece.
const SMALL: u64 = 1 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The receive port, or one of its locations [default: the only port]
    #[arg(long, value_name = "NAME")]
    pub port: Option<String>,
    /// Promote a value on every message, as a port would; may be repeated
    #[arg(long, value_name = "PROPERTY=VALUE")]
    set: Vec<String>,
}

/// Where inputs arrive and with what context.
pub struct Arrival {
    port: Option<String>,
    location: Option<String>,
    context: Context<'static>,
    /// Whether the input's own name must stand in for an address that the port lacks.
    unaddressed: bool,
    folder: PathBuf,
}

impl Arrival {
    pub fn new(router: &Router, args: &Args) -> Result<Arrival, BoxError> {
        let app = router.app();
        let named = |name: &str| args.port.as_deref().is_none_or(|wanted| wanted == name);
        let by_name = app.receive_ports.iter().find(|port| named(&port.name));
        let mut holders = app
            .receive_ports
            .iter()
            .filter(|port| port.locations.iter().any(|at| named(&at.name)));
        let by_location = holders.next();
        if let (None, Some(first), Some(second)) = (by_name, by_location, holders.next()) {
            let (first, second) = (&first.name, &second.name);
            return Err(format!(
                "--port: both {first} and {second} have a location of that name; name the port"
            )
            .into());
        }
        let (port, location) = match (by_name, by_location) {
            (None, Some(port)) => (Some(port.name.value.clone()), args.port.clone()),
            _ => (args.port.clone(), None),
        };
        let context = starting_context(router, &args.set)?;
        let addressed = by_name
            .or(by_location)
            .is_some_and(|port| !port.locations.is_empty());
        let unaddressed = !addressed && context.get(system::INBOUND_TRANSPORT_LOCATION).is_none();
        let arrival = Arrival {
            port,
            location,
            context,
            unaddressed,
            folder: std::env::current_dir()?,
        };
        arrival
            .receive(&mut router.worker(), &arrival.context)
            .stream()
            .map_err(|error| format!("--port: {error}"))?
            .finish()?;
        Ok(arrival)
    }

    /// One thread's scratch space.
    pub fn receiver(
        &self,
        router: &Router,
        keep_bodies: bool,
        progress: ProgressBar,
    ) -> Receiver<'_> {
        let context = self.context.clone();
        Receiver {
            arrival: self,
            worker: router.worker(),
            context,
            buffer: Vec::new(),
            keep_bodies,
            progress,
        }
    }

    fn receive<'w, 'o>(
        &'o self,
        worker: &'w mut Worker,
        context: &'o Context<'o>,
    ) -> sortyard::router::Receive<'w, 'o> {
        let mut receive = worker.receive().context(context);
        if let Some(port) = &self.port {
            receive = receive.port(port);
        }
        if let Some(location) = &self.location {
            receive = receive.location(location);
        }
        receive
    }
}

fn starting_context(router: &Router, settings: &[String]) -> Result<Context<'static>, BoxError> {
    let (schema, mut context) = (router.schema(), router.context());
    let mut values: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for setting in settings {
        let (name, value) = setting
            .split_once('=')
            .ok_or("--set takes PROPERTY=VALUE")?;
        values
            .entry(
                schema
                    .find(name.trim())
                    .map_err(|error| format!("--set: {error}"))?,
            )
            .or_default()
            .push(value);
    }
    for (id, values) in values {
        if let system::MESSAGE_TYPE | system::INTERCHANGE_ID | system::INTERCHANGE_SEQUENCE_NUMBER =
            id
        {
            return Err(format!(
                "--set: {} is worked out for each message, so it cannot be set",
                schema.key(id)
            )
            .into());
        }
        let set = if schema[id].sensitive {
            context.write_all(id, values)
        } else {
            context.promote_all(id, values)
        };
        set.map_err(|error| format!("--set: {error}"))?;
    }
    Ok(context)
}

/// Routes inputs one after another.
pub struct Receiver<'a> {
    arrival: &'a Arrival,
    worker: Worker,
    context: Context<'static>,
    buffer: Vec<u8>,
    keep_bodies: bool,
    progress: ProgressBar,
}

impl Receiver<'_> {
    /// Gives `take` each outcome of the input, until it breaks off. An error is an input that could
    /// not be read or, if bodies are not kept, one that failed as a whole.
    pub fn route(
        &mut self,
        input: &Input,
        take: impl FnMut(Outcome<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.describe(input)?;
        let receive = self.arrival.receive(&mut self.worker, &self.context);
        let receive = if self.keep_bodies {
            receive.failure_as_outcome()
        } else {
            receive.discard_bodies()
        };
        let Input::File(path) = input else {
            return drain(
                receive.route_reader(io::stdin().lock())?,
                &self.progress,
                take,
            );
        };
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return drain(receive.route_reader(file)?, &self.progress, take);
        }
        let body = if metadata.len() > SMALL {
            Body::from_file(file)?
        } else {
            self.buffer.clear();
            self.buffer.reserve(metadata.len() as usize + 1);
            // `take` hides the file's type, which spares the system calls that would size it again.
            file.take(u64::MAX).read_to_end(&mut self.buffer)?;
            self.progress.inc(metadata.len());
            Body::from(&self.buffer[..])
        };
        drain(receive.route_body(&body)?, &self.progress, take)
    }

    /// Sets what a file port would.
    fn describe(&mut self, input: &Input) -> Result<(), Error> {
        self.context.clone_from(&self.arrival.context);
        if let Input::File(path) = input
            && self.context.get(system::RECEIVED_FILE_NAME).is_none()
        {
            let full = self.arrival.folder.join(path);
            self.context
                .write(system::RECEIVED_FILE_NAME, &*full.to_string_lossy())?;
        }
        if self.arrival.unaddressed {
            let (id, name) = (system::INBOUND_TRANSPORT_LOCATION, input.name());
            // A path that is too long to promote can still be demoted.
            self.context
                .promote(id, &*name)
                .or_else(|_| self.context.write(id, &*name))?;
        }
        Ok(())
    }
}

fn drain(
    reading: Reading<'_, impl Read>,
    progress: &ProgressBar,
    mut take: impl FnMut(Outcome<'_>) -> ControlFlow<()>,
) -> Result<(), Error> {
    let mut reading = reading.map_reader(|reader| progress.wrap_read(reader));
    while let Some(outcome) = reading.next()? {
        if take(outcome).is_break() {
            break;
        }
    }
    Ok(())
}
