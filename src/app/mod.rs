//! The plain description of an app, read from an app file or built in code.

mod biztalk;
mod convoy;
mod definition;
mod description;
mod file;
mod file_ports;
mod flat;
mod hosting;
mod ports;
mod problem;
mod table;
pub(crate) mod xsd;

pub use biztalk::{Promoted, QuickPromotion};
pub use convoy::Convoy;
pub(crate) use definition::Source;
pub use definition::{Definition, Receive};
pub use description::{App, Field, MessageType, Promotion};
pub use flat::{FlatFile, sample_flat_file};
pub use hosting::{Hosting, Intake};
pub use ports::{
    Activation, CopyMode, Destination, ProcessingInstructions, ReceiveFormat, ReceiveLocation,
    ReceivePipeline, ReceivePort, SendFormat, SendGroup, SendPipeline, SendPort,
};
pub use problem::{LoadError, Located, Origin, Problem, Severity};
pub use xsd::sample_instance;
