//! `sortyard track`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sortyard::App;
use sortyard::context::system;
use sortyard::host::{Console, Selection, Tracked};

use crate::report::OneLine;
use crate::run::plain;
use crate::{Exit, say};

/// Find the host's messages by promoted property, and say where each went and when
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sortyard track examples/host \"State == 'WA'\" --since 2h\n\n\
    The status is 1 if nothing is found."
)]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// A filter on promoted properties
    #[arg(default_value = "true")]
    filter: String,
    /// Only the message whose id starts with this
    #[arg(long)]
    id: Option<String>,
    /// Only those that went to this port, convoy or orchestration
    #[arg(long, value_name = "NAME")]
    port: Option<String>,
    /// Only those stored since this time, such as 2031-04-09T08:00Z, or this long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<Timestamp>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

fn since(text: &str) -> Result<Timestamp, &'static str> {
    let ago = |span: jiff::Span| {
        jiff::ZonedDateTime::now()
            .checked_sub(span.abs())
            .map(|it| it.timestamp())
    };
    let time = text.parse().or_else(|_| text.parse().and_then(ago));
    time.map_err(
        |_| "expected a time with its zone, such as 2031-04-09T08:00Z, or a length such as 2h",
    )
}

pub fn run(args: &Args) -> Exit {
    let mut selection = args
        .id
        .iter()
        .fold(Selection::all().filter(&args.filter), Selection::id);
    selection = args.port.iter().fold(selection, Selection::port);
    selection = args.since.into_iter().fold(selection, Selection::since);
    with_console(&args.app, async |console| {
        let (mut out, mut found) = (BufWriter::new(io::stdout().lock()), false);
        let each = |message: Tracked| {
            found = true;
            if args.json {
                return writeln!(out, "{}", serde_json::to_string(&message)?);
            }
            writeln!(out, "{}", heading(&message))?;
            message.legs.iter().try_for_each(|leg| {
                let (port, note) = (OneLine(&leg.port), OneLine(&leg.note));
                writeln!(
                    out,
                    "  {:.3}  {:<10}  {} {port}  {note}",
                    leg.time, leg.state, leg.stage
                )
            })
        };
        console.track(&selection, each).await.map_err(plain)?;
        out.flush()?;
        if !found {
            say("no tracked message matches");
        }
        Ok(found)
    })
}

pub fn with_console(app: &Path, work: impl AsyncFnOnce(&Console) -> Exit) -> Exit {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async { work(&Console::open(App::load(app)?).await.map_err(plain)?).await })
}

/// The message's id, time, type, source and own promoted values, on one line.
pub fn heading(message: &Tracked) -> String {
    let context = &message.context;
    let mut line = format!("{}  {:.3}", message.id, message.published);
    line.extend(
        context
            .get(system::MESSAGE_TYPE)
            .map(|kind| format!("  {kind}")),
    );
    let source = context
        .get(system::RECEIVED_FILE_NAME)
        .or(context.get(system::RECEIVE_PORT_NAME));
    line.extend(source.map(|source| format!("  from {source}")));
    let own = context
        .entries()
        .filter(|entry| entry.promoted && !entry.id.is_system());
    line.extend(own.map(|entry| format!("  {}={}", entry.key, entry.value)));
    OneLine(&line).to_string()
}
