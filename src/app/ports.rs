//! Ports, their pipelines, and the other holders of subscriptions.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{FlatFile, Intake, Located, Problem};
use crate::filter::Compare;

/// A way in for messages.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReceivePort {
    /// The value of `BTS.ReceivePortName`.
    pub name: Located,
    /// The addresses that it takes messages from.
    pub locations: Vec<ReceiveLocation>,
    /// How input is read, unless its location says otherwise.
    pub pipeline: ReceivePipeline,
    /// Publishes what fails as a failed message, instead of suspending it.
    pub route_failed: bool,
    /// Whether the sender waits for a response.
    pub two_way: bool,
    /// How a host takes input at its locations.
    pub intake: Intake,
}

impl ReceivePort {
    /// A port with the XML pipeline and no address.
    pub fn new(name: impl Into<Located>) -> ReceivePort {
        ReceivePort {
            name: name.into(),
            ..ReceivePort::default()
        }
    }

    /// Adds a location, named after the port.
    pub fn from(mut self, address: impl Into<Located>) -> ReceivePort {
        self.locations
            .push(ReceiveLocation::new(self.name.value.clone(), address));
        self
    }

    /// Takes any bytes, and routes them on port properties alone.
    pub fn pass_through(mut self) -> ReceivePort {
        self.pipeline.format = ReceiveFormat::PassThrough;
        self
    }

    /// Takes flat files of this kind, after trying any kinds given before.
    pub fn flat_file(mut self, file: FlatFile) -> ReceivePort {
        match &mut self.pipeline.format {
            ReceiveFormat::FlatFile { files, .. } => files.push(file),
            format => {
                *format = ReceiveFormat::FlatFile {
                    files: vec![file],
                    xml: None,
                }
            }
        }
        self
    }

    /// Lets each record of a batch stand or fail alone.
    pub fn recoverable(mut self) -> ReceivePort {
        self.pipeline.recoverable = true;
        self
    }
}

/// One address of a receive port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReceiveLocation {
    /// The value of `BTS.ReceiveLocationName`.
    pub name: String,
    /// Such as `file:in/*.xml`. `${NAME}` reads the environment when a host starts.
    pub address: Located,
    /// The value of `BTS.InboundTransportType`, if the address does not show it.
    pub transport: Option<String>,
    /// Whether a host listens there.
    pub enabled: bool,
    /// How input from here is read, if not as the port says.
    pub pipeline: Option<ReceivePipeline>,
    /// Why a host cannot listen there, if it cannot.
    pub unsupported: Option<Problem>,
}

impl ReceiveLocation {
    /// An enabled location with its port's pipeline.
    pub fn new(name: impl Into<String>, address: impl Into<Located>) -> ReceiveLocation {
        ReceiveLocation {
            name: name.into(),
            address: address.into(),
            transport: None,
            enabled: true,
            pipeline: None,
            unsupported: None,
        }
    }
}

/// How a receive port reads its input.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReceivePipeline {
    /// What the bytes are.
    pub format: ReceiveFormat,
    /// Whether each record of a batch stands or fails alone.
    pub recoverable: bool,
    /// Stops reading a document once all its wanted paths are found, so that later faults and
    /// repeats go unseen.
    pub trusted: bool,
    /// As the app's `allow_unknown`, for this pipeline alone.
    pub allow_unknown: bool,
    /// If any are listed, the only document types accepted.
    pub documents: Vec<Located>,
    /// If any are listed, the only envelope types accepted, outermost first.
    pub envelopes: Vec<Located>,
    /// Maps and components that it needs and lacks. With any, every input fails.
    pub unsupported: Vec<Problem>,
}

/// What a receive port takes its input to be.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum ReceiveFormat {
    /// XML, which is checked, typed, promoted from and debatched.
    #[default]
    Xml,
    /// Any bytes.
    PassThrough,
    /// Flat files, each document of which is a message whose body is XML.
    FlatFile {
        /// The kinds of file. An input is of the first that recognises its start.
        files: Vec<FlatFile>,
        /// If XML is taken too, how many of `files` are tried before it.
        xml: Option<usize>,
    },
}

/// A subscriber that sends its messages somewhere.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SendPort {
    /// The subscriber's name.
    pub name: Located,
    /// Which messages it takes. With none, it takes only those sent to it by name or by a group.
    pub filter: Option<Located>,
    /// Why its imported filter could not be read. It is an error until `filter` is set.
    pub unreadable_filter: Option<Problem>,
    /// How the filter compares strings.
    pub compare: Compare,
    /// How messages are written.
    pub pipeline: SendPipeline,
    /// Where a host sends them.
    pub to: Option<Destination>,
    /// Where they go once the retries at `to` are used up.
    pub backup: Option<Destination>,
    /// Whether each message's `BTS.OutboundTransportLocation` gives its address.
    pub dynamic: bool,
    /// The folders and URLs under which a dynamic port may send. `to` then gives only the settings.
    pub allow: Vec<Located>,
    /// Whether the destination's response is published.
    pub two_way: bool,
    /// Whether a host sends at all.
    pub enabled: bool,
    /// Sends one message at a time, in the order published.
    pub ordered: bool,
    /// Whether an ordered port halts at a message that fails, instead of going on without it.
    pub stop_on_failure: bool,
    /// From 1, which goes first, to 10.
    pub priority: u8,
    /// Publishes what fails as a failed message, instead of suspending it.
    pub route_failed: bool,
}

impl SendPort {
    /// A port with the XML pipeline, no filter and no address.
    pub fn new(name: impl Into<Located>) -> SendPort {
        SendPort {
            name: name.into(),
            filter: None,
            unreadable_filter: None,
            compare: Compare::Exact,
            pipeline: SendPipeline::default(),
            to: None,
            backup: None,
            dynamic: false,
            allow: Vec::new(),
            two_way: false,
            enabled: true,
            ordered: false,
            stop_on_failure: false,
            priority: 5,
            route_failed: false,
        }
    }

    /// Sets the filter.
    pub fn filter(self, filter: impl Into<Located>) -> SendPort {
        SendPort {
            filter: Some(filter.into()),
            ..self
        }
    }

    /// Writes each message as a flat file of this kind.
    pub fn flat_file(mut self, file: FlatFile) -> SendPort {
        self.pipeline.format = SendFormat::FlatFile(Box::new(file));
        self
    }

    /// Sets the address.
    pub fn to(self, address: impl Into<Located>) -> SendPort {
        SendPort {
            to: Some(Destination::new(address)),
            ..self
        }
    }
}

/// An address that a host sends to, and how hard it tries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Destination {
    /// Such as `file:out/%MessageID%.xml`. `${NAME}` reads the environment when a host starts.
    pub address: Located,
    /// How many more times a failed send is tried.
    pub retries: u32,
    /// The wait between tries; by default it starts short and grows.
    pub retry_interval: Option<Duration>,
    /// What happens if a file exists.
    pub copy_mode: CopyMode,
    /// The `Content-Type` of an HTTP request.
    pub content_type: Option<String>,
    /// How long one try may take.
    pub timeout: Option<Duration>,
    /// How many messages may be on their way there at once; 16 by default.
    pub concurrency: usize,
    /// The bearer token of an HTTP request. `${NAME}` reads the environment.
    pub token: Option<Located>,
    /// A PEM file of the certificates to trust, in place of the system's.
    pub ca: Option<Located<PathBuf>>,
    /// Why a host cannot send there, if it cannot.
    pub unsupported: Option<Problem>,
}

impl Destination {
    /// An address with three retries, which never overwrites a file.
    pub fn new(address: impl Into<Located>) -> Destination {
        Destination {
            address: address.into(),
            retries: 3,
            retry_interval: None,
            copy_mode: CopyMode::default(),
            content_type: None,
            timeout: None,
            concurrency: 16,
            token: None,
            ca: None,
            unsupported: None,
        }
    }
}

/// What a file port does when its file exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CopyMode {
    /// The send fails.
    #[default]
    CreateNew,
    /// The message is added at the end.
    Append,
    /// The file is replaced.
    Overwrite,
}

/// How a send port writes its messages.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SendPipeline {
    /// What the bytes are to be.
    pub format: SendFormat,
    /// If any are listed, the only known types that it writes.
    pub documents: Vec<Located>,
    /// The envelope types that wrap each message, outermost first.
    pub envelopes: Vec<Located>,
    /// `true` writes an XML declaration and `false` strips it; by default it stays as it is.
    pub declaration: Option<bool>,
    /// `true` writes a byte order mark and `false` strips it; by default it stays as it is.
    pub bom: Option<bool>,
    /// The label of the output's encoding; UTF-8 by default.
    pub charset: Option<Located>,
    /// What happens to the processing instructions before the root.
    pub instructions: ProcessingInstructions,
    /// Maps and components that it needs and lacks. With any, it writes nothing.
    pub unsupported: Vec<Problem>,
}

/// What a send port writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum SendFormat {
    /// XML, with empty nodes filled from the context.
    #[default]
    Xml,
    /// The body as it is.
    PassThrough,
    /// Flat text, made from the XML once its empty nodes are filled.
    FlatFile(Box<FlatFile>),
}

/// What a send pipeline does with the processing instructions before the root.
#[derive(Clone, Debug, Default)]
pub enum ProcessingInstructions {
    /// Leaves them.
    #[default]
    Keep,
    /// Adds these after them.
    Append(Located),
    /// Writes these instead; empty text removes them.
    Replace(Located),
}

/// One filter that delivers to several send ports, whatever their own filters say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SendGroup {
    /// The group's name.
    pub name: Located,
    /// Which messages it takes.
    pub filter: Option<Located>,
    /// Why its imported filter could not be read. It is an error until `filter` is set.
    pub unreadable_filter: Option<Problem>,
    /// How the filter compares strings.
    pub compare: Compare,
    /// The names of its send ports.
    pub ports: Vec<Located>,
}

/// The subscription that starts an imported orchestration.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Activation {
    /// The orchestration's name, which is the subscriber's. Several activations may share one.
    pub orchestration: Located,
    /// Whether its binding leaves the orchestration unenlisted, so that a host gives it nothing.
    pub unenlisted: bool,
    /// The properties of the orchestration's correlation sets, named as in a filter.
    pub correlates_on: Vec<String>,
    /// Its message type, filter and bound port, as one filter.
    pub filter: Located,
    /// How the filter compares strings.
    pub compare: Compare,
}
