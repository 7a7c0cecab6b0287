//! Compiles receive ports: a pipeline and a starting context for each location.

use ahash::{AHashMap, AHashSet};

use super::types::find_type;
use super::{Problems, flat};
use crate::app::{App, ReceiveFormat, ReceiveLocation, ReceivePipeline, ReceivePort};
use crate::catalog::{Catalog, TypeId};
use crate::context::{Context, Role, nearest, public_address, shown_address, system};
use crate::pipeline::flat::FlatFormats;
use crate::pipeline::{Format, Mode, Receiver};
use crate::{Error, ErrorKind};

/// One way in.
pub(crate) struct Inlet {
    pub receiver: Receiver,
    /// What the port gives each message.
    pub context: Context<'static>,
    pub route_failed: bool,
}

/// The inlets of one receive port.
struct Port {
    name: String,
    /// The one that stands for the port when no location is named.
    primary: usize,
    locations: Vec<(String, usize)>,
}

pub(crate) struct Inlets {
    pub all: Vec<Inlet>,
    ports: Vec<Port>,
    by_name: AHashMap<String, usize>,
    /// The inlet of [`Inlets::NO_PORT`].
    portless: usize,
}

impl Inlets {
    /// Stands for the plain XML pipeline, for what comes by no receive port, such as a response.
    pub const NO_PORT: &str = "\0";

    pub(super) fn compile(app: &App, catalog: &Catalog, problems: &mut Problems) -> Inlets {
        problems.check_names(
            "receive port",
            app.receive_ports.iter().map(|port| &port.name),
        );
        let (mut all, mut ports) = (Vec::new(), Vec::new());
        let mut add = |port: Option<&ReceivePort>,
                       location: Option<&ReceiveLocation>,
                       problems: &mut Problems| {
            let plain = ReceivePipeline::default();
            let own = location.and_then(|location| location.pipeline.as_ref());
            let pipeline = own.or(port.map(|port| &port.pipeline)).unwrap_or(&plain);
            all.push(Inlet {
                receiver: receiver(app, catalog, pipeline, problems),
                context: port_context(catalog, port, location),
                route_failed: port.is_some_and(|port| port.route_failed),
            });
            all.len() - 1
        };
        for port in &app.receive_ports {
            let locations = port.locations.iter();
            let locations: Vec<_> = locations
                .map(|at| (at.name.clone(), add(Some(port), Some(at), problems)))
                .collect();
            let primary = match port
                .locations
                .iter()
                .position(|location| location.pipeline.is_none())
            {
                Some(at) => locations[at].1,
                None => add(Some(port), None, problems),
            };
            ports.push(Port {
                name: port.name.value.clone(),
                primary,
                locations,
            });
        }
        let portless = add(None, None, problems);
        check_duplicate_types(app, catalog, &all, problems);
        // Locations that share a pipeline would each report its faults.
        let mut seen = AHashSet::new();
        problems
            .0
            .retain(|problem| seen.insert((problem.message.clone(), problem.origin.offset())));
        let by_name = ports
            .iter()
            .map(|port| port.name.clone())
            .zip(0..)
            .collect();
        Inlets {
            all,
            ports,
            by_name,
            portless,
        }
    }

    /// The inlet of a port, or of one of its locations. With no port it is that of the only one.
    #[inline]
    pub fn find(&self, port: Option<&str>, location: Option<&str>) -> Result<usize, Error> {
        let Port {
            primary, locations, ..
        } = match (port, &self.ports[..]) {
            (None, []) if location.is_none() => return Ok(self.portless),
            (Some(Self::NO_PORT), _) => return Ok(self.portless),
            (None, [only]) => only,
            _ => {
                let at = port.and_then(|port| self.by_name.get(port));
                &self.ports[*at.ok_or_else(|| self.no_port(port))?]
            }
        };
        let Some(wanted) = location else {
            return Ok(*primary);
        };
        let found = locations
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|&(_, inlet)| inlet);
        found.ok_or_else(|| {
            unknown(
                "location",
                wanted,
                locations.iter().map(|(name, _)| name.as_str()).collect(),
            )
        })
    }

    #[cold]
    fn no_port(&self, wanted: Option<&str>) -> Error {
        let names: Vec<&str> = self.ports.iter().map(|port| port.name.as_str()).collect();
        match wanted {
            Some(wanted) => unknown("port", wanted, names),
            None => Error::new(
                ErrorKind::UnknownPort,
                format!(
                    "name the receive port that the input comes through: one of {}",
                    names.join(", ")
                ),
            ),
        }
    }
}

#[cold]
fn unknown(what: &str, wanted: &str, names: Vec<&str>) -> Error {
    let hint = match nearest(wanted, names.iter().copied()) {
        Some(name) => format!("did you mean {name}?"),
        None if names.is_empty() => "there are none".into(),
        None => format!("there are {}", names.join(", ")),
    };
    Error::new(
        ErrorKind::UnknownPort,
        format!("there is no receive {what} {wanted}; {hint}"),
    )
}

fn receiver(
    app: &App,
    catalog: &Catalog,
    pipeline: &ReceivePipeline,
    problems: &mut Problems,
) -> Receiver {
    let mut receiver = Receiver {
        format: match &pipeline.format {
            ReceiveFormat::FlatFile { files, xml } => Format::Flat(FlatFormats {
                formats: files
                    .iter()
                    .filter_map(|file| flat::format(app, catalog, file, problems))
                    .collect(),
                xml: *xml,
            }),
            ReceiveFormat::Xml => Format::Xml,
            ReceiveFormat::PassThrough => Format::PassThrough,
        },
        mode: Mode {
            recoverable: pipeline.recoverable,
            trusted: pipeline.trusted || app.trusted,
            allow_unknown: pipeline.allow_unknown || app.allow_unknown,
            unsplit: false,
        },
        closed: !pipeline.documents.is_empty(),
        unsupported: pipeline
            .unsupported
            .first()
            .map(|problem| problem.message.clone()),
        ..Receiver::default()
    };
    for (at, name) in pipeline
        .envelopes
        .iter()
        .chain(&pipeline.documents)
        .enumerate()
    {
        let Some(id) = problems.note(find_type(app, catalog, name)) else {
            continue;
        };
        let kind = &catalog[id];
        if at < pipeline.envelopes.len() {
            receiver.envelopes.push(id);
            if kind.envelope.is_none() {
                problems.0.push(name.error(format!(
                    "{} has no `body`, so it is not an envelope",
                    kind.name
                )));
            }
        }
        if receiver
            .listed
            .insert(kind.name.as_bytes().into(), id)
            .is_some_and(|other| other != id)
        {
            problems.0.push(name.error(format!(
                "this pipeline lists two types named {}; keep one",
                kind.name
            )));
        }
    }
    if let Format::Flat(formats) = &receiver.format {
        receiver.closed |= formats.xml.is_none();
        for id in formats.documents() {
            receiver
                .listed
                .entry(catalog[id].name.as_bytes().into())
                .or_insert(id);
        }
        let mut parts = formats.documents().chain(formats.headers());
        receiver.unsupported = receiver
            .unsupported
            .take()
            .or_else(|| parts.find_map(|id| catalog[id].unsupported.clone()));
    }
    if pipeline.recoverable && matches!(receiver.format, Format::Xml) {
        check_late_fields(app, catalog, &receiver, problems);
    }
    receiver
}

/// A recoverable port hands records out as it reads them, so it cannot wait for a later field.
fn check_late_fields(app: &App, catalog: &Catalog, receiver: &Receiver, problems: &mut Problems) {
    for ((id, kind), message) in catalog.types().zip(&app.messages) {
        let fields = message
            .promotions
            .iter()
            .map(|promotion| &promotion.field)
            .chain(&message.fields);
        for field in fields.filter(|field| field.after_body) {
            if receiver.find(catalog, kind.name.as_bytes(), None) == Some(id) {
                problems.0.push(field.path.error(format!(
                    "this field comes after the body of the envelope {}, too late for a recoverable port to give \
                     it to the records; move it, or set `recoverable = false`",
                    kind.name
                )));
            }
        }
    }
}

/// Two types may share a name only if some pipeline chooses between them.
fn check_duplicate_types(app: &App, catalog: &Catalog, inlets: &[Inlet], problems: &mut Problems) {
    for ((id, kind), message) in catalog.types().zip(&app.messages) {
        let chosen = || {
            inlets
                .iter()
                .any(|inlet| inlet.receiver.listed.contains_key(kind.name.as_bytes()))
        };
        let first: TypeId = catalog.named(kind.name.as_bytes())[0];
        if first != id && !chosen() {
            let text = format!(
                "the message type {} is already declared in {}",
                kind.name, catalog[first].origin
            );
            problems.0.push(message.root.error(text));
        }
    }
}

fn port_context(
    catalog: &Catalog,
    port: Option<&ReceivePort>,
    location: Option<&ReceiveLocation>,
) -> Context<'static> {
    let mut context = Context::new(&catalog.schema);
    if let Some(port) = port {
        context.set(
            system::RECEIVE_PORT_NAME,
            Role::Promoted,
            port.name.as_str().into(),
        );
    }
    if let Some(ReceiveLocation {
        name,
        address,
        transport,
        ..
    }) = location
    {
        context.set(system::RECEIVE_LOCATION_NAME, Role::Written, name.into());
        // A bare query only tells locations apart, but a value in one may be a key.
        let may_hold_key = address.starts_with("http") && address.contains('=');
        let shown = if may_hold_key {
            shown_address(address)
        } else {
            public_address(address)
        };
        context.set(
            system::INBOUND_TRANSPORT_LOCATION,
            Role::Promoted,
            (&shown).into(),
        );
        let by_scheme = || {
            Some(
                address
                    .split_once(':')?
                    .0
                    .to_ascii_uppercase()
                    .replace("HTTPS", "HTTP"),
            )
        };
        if let Some(transport) = transport.clone().or_else(by_scheme) {
            context.set(
                system::INBOUND_TRANSPORT_TYPE,
                Role::Promoted,
                (&transport).into(),
            );
        }
    }
    context
}
