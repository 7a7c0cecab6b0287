//! `sortyard generate`.

use std::io::{self, Write};
use std::path::PathBuf;

use sortyard::app::sample_instance;

use crate::Exit;

/// Print a sample document that fits a schema
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sortyard generate examples/biztalk/Schemas/Order.xsd")]
pub struct Args {
    /// An XSD file
    schema: PathBuf,
    /// The global element to start from [default: the schema's root]
    #[arg(long, value_name = "NAME")]
    root: Option<String>,
}

pub fn run(args: &Args) -> Exit {
    let instance = sample_instance(&args.schema, args.root.as_deref())?;
    io::stdout().write_all(instance.as_bytes())?;
    Ok(true)
}
