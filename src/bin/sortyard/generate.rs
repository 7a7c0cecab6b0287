//! `sortyard generate`.

use std::io::{self, Write};
use std::path::PathBuf;

use sortyard::app::{sample_flat_file, sample_instance};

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
    /// For a flat-file schema, print the XML instead of the text
    #[arg(long)]
    xml: bool,
}

pub fn run(args: &Args) -> Exit {
    let (schema, root) = (&args.schema, args.root.as_deref());
    let flat = if args.xml {
        None
    } else {
        sample_flat_file(schema, root)?
    };
    let sample = flat.map_or_else(|| sample_instance(schema, root).map(String::into_bytes), Ok)?;
    io::stdout().write_all(&sample)?;
    Ok(true)
}
