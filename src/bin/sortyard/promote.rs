//! `sortyard promote`.

use std::io::{self, Write};
use std::path::PathBuf;

use sortyard::app::QuickPromotion;

use crate::Exit;

/// Promote a node of a schema to a property, as BizTalk's editor does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sortyard promote Schemas/Order.xsd ShipTo/City")]
pub struct Args {
    /// The XSD file to annotate
    schema: PathBuf,
    /// The element or attribute, such as ShipTo/City or /Order/@id
    path: String,
    /// Promote to this existing property, such as Country or BTS.SourceParty
    #[arg(long = "as", value_name = "PROPERTY", conflicts_with = "name")]
    existing: Option<String>,
    /// The name of the new property [default: the node's]
    #[arg(long)]
    name: Option<String>,
    /// The property schema [default: the one that the schema imports, or PropertySchema.xsd beside it or in its project]
    #[arg(long, value_name = "FILE")]
    property_schema: Option<PathBuf>,
    /// Make the node a distinguished field; it is then promoted too only with --as or --name
    #[arg(long)]
    distinguished: bool,
}

pub fn run(args: &Args) -> Exit {
    let mut promotion = QuickPromotion::new(&args.schema, &args.path);
    promotion.existing.clone_from(&args.existing);
    promotion.name.clone_from(&args.name);
    promotion.property_schema.clone_from(&args.property_schema);
    promotion.distinguished = args.distinguished;
    let promoted = promotion.apply()?;

    let mut out = io::stdout().lock();
    if let Some(property) = &promoted.property {
        writeln!(
            out,
            "{} is promoted to {} ({})",
            args.path,
            property.full_name(),
            property.kind
        )?;
    }
    if let Some(field) = &promoted.field {
        writeln!(out, "{} is the distinguished field {field}", args.path)?;
    }
    if promoted.changed.is_empty() {
        writeln!(out, "the schema said so already; nothing was changed")?;
    }
    promoted
        .changed
        .iter()
        .try_for_each(|file| writeln!(out, "wrote {}", file.display()))?;
    Ok(true)
}
