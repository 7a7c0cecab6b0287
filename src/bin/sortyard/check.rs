//! `sortyard check`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use sortyard::Router;

use crate::Exit;

/// List what an app holds, who subscribes to what, what is wrong and what is not supported
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sortyard check examples/biztalk")]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Draw the ports, types and subscribers as a Mermaid flowchart
    #[arg(long, conflicts_with = "json")]
    graph: bool,
    /// Exit with status 1 if there is a warning or something is not supported
    #[arg(long)]
    strict: bool,
}

pub fn run(args: &Args) -> Exit {
    let mut out = BufWriter::new(io::stdout().lock());
    let loaded = Router::load(&args.app);
    if let (Err(error), true) = (&loaded, args.json) {
        writeln!(
            out,
            "{}",
            serde_json::json!({ "problems": error.problems() })
        )?;
    }
    let report = loaded?.check();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else if args.graph {
        write!(out, "{}", report.graph())?;
    } else {
        writeln!(out, "{report}")?;
    }
    out.flush()?;
    Ok(!args.strict || report.problems.is_empty())
}
