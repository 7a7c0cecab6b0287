//! `sortyard suspended`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use sortyard::host::{Console, Selection, Tracked};

use crate::report::OneLine;
use crate::run::plain;
use crate::track::{heading, with_console};
use crate::{Exit, say};

/// List, show, resume or terminate the host's suspended messages, whether it runs or not
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sortyard suspended examples/host list\n  \
    sortyard suspended examples/host show 3f2a\n  \
    sortyard suspended examples/host resume --kind no-subscriber\n\n\
    The status is 1 if show, resume or terminate finds nothing to act on.")]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// What to do
    action: Action,
    /// Message ids, or their first characters
    #[arg(value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ids: Vec<String>,
    /// Every suspended message
    #[arg(long)]
    all: bool,
    /// Only those at this port, convoy or orchestration
    #[arg(long, value_name = "NAME")]
    port: Option<String>,
    /// Only those with this kind of failure, such as ill-formed, no-subscriber or unreachable
    #[arg(long)]
    kind: Option<String>,
    /// Only those whose promoted properties match
    #[arg(long)]
    filter: Option<String>,
    /// With show: write the message's bytes, and nothing else
    #[arg(long, conflicts_with = "json")]
    body: bool,
    /// With resume: take even those that are marked not resumable
    #[arg(long)]
    force: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// A line for each
    List,
    /// The reason, the context, and what each subscription makes of it
    Show,
    /// Try again, under the current app
    Resume,
    /// Give up for good
    Terminate,
}

pub fn run(args: &Args) -> Exit {
    let is_narrowed = !args.ids.is_empty()
        || [&args.port, &args.kind, &args.filter]
            .iter()
            .any(|it| it.is_some());
    if args.action != Action::List && !is_narrowed && !args.all {
        return Err("say which messages: give ids, --port, --kind, --filter or --all".into());
    }
    let mut selection = args.ids.iter().fold(Selection::all(), Selection::id);
    selection = args.port.iter().fold(selection, Selection::port);
    selection = args.kind.iter().fold(selection, Selection::kind);
    selection = args.filter.iter().fold(selection, Selection::filter);
    if args.force {
        selection = selection.force();
    }
    with_console(&args.app, async |console| {
        let mut out = BufWriter::new(io::stdout().lock());
        let found = act(args, console, &selection, &mut out).await?;
        out.flush()?;
        if !found {
            say("no suspended message is selected");
        }
        Ok(found || args.action == Action::List || (args.all && !is_narrowed))
    })
}

/// Says whether there was anything to act on.
async fn act(args: &Args, console: &Console, selection: &Selection, out: &mut impl Write) -> Exit {
    if matches!(args.action, Action::List | Action::Show) {
        let mut found: Option<Tracked> = None;
        let each = |message: Tracked| {
            if !args.body {
                print(args, console, &message, out)?;
            } else if found.as_ref().is_some_and(|other| other.id != message.id) {
                return Err(io::Error::other(
                    "--body shows one message, and several are selected",
                ));
            }
            found = Some(message);
            Ok(())
        };
        console.suspended(selection, each).await.map_err(plain)?;
        if let Some(message) = found.as_ref().filter(|_| args.body) {
            console
                .body(message)
                .await?
                .ok_or("its bytes are no longer in the store")?
                .write_to(out)?;
        }
        return Ok(found.is_some());
    }
    refuse_ambiguous(args, console, selection).await?;
    let (tally, done) = match args.action {
        Action::Resume => (console.resume(selection).await, "resumed"),
        _ => (console.terminate(selection).await, "terminated"),
    };
    let tally = tally.map_err(plain)?;
    match args.json {
        true => writeln!(
            out,
            "{}",
            serde_json::json!({ done: tally.changed, "skipped": tally.skipped })
        )?,
        false => writeln!(out, "{} {done}", tally.changed)?,
    }
    if tally.skipped > 0 {
        say(format_args!(
            "{} not resumable, being out of order or without a caller; --force resumes them",
            tally.skipped
        ));
    }
    Ok(tally.changed > 0)
}

/// The start of an id must not stand for more messages than the operator meant.
async fn refuse_ambiguous(
    args: &Args,
    console: &Console,
    selection: &Selection,
) -> Result<(), sortyard::host::Error> {
    let mut meant = vec![None; args.ids.len()];
    let check = |message: Tracked| {
        for (start, meant) in args.ids.iter().zip(&mut meant) {
            if message
                .id
                .to_string()
                .starts_with(&start.to_ascii_lowercase())
                && *meant.get_or_insert(message.id) != message.id
            {
                return Err(io::Error::other(format!(
                    "several ids start with {start}; give more of it"
                )));
            }
        }
        Ok(())
    };
    if args.ids.is_empty() {
        Ok(())
    } else {
        console.suspended(selection, check).await
    }
}

fn print(
    args: &Args,
    console: &Console,
    message: &Tracked,
    out: &mut impl Write,
) -> io::Result<()> {
    let explanation = (args.action == Action::Show)
        .then(|| console.explain(message))
        .flatten();
    if args.json {
        let mut object = serde_json::to_value(message)?;
        if let Some(explanation) = explanation {
            object["explanation"] = explanation.to_string().into();
        }
        return writeln!(out, "{object}");
    }
    for leg in &message.legs {
        let place = format!("{} {}", leg.stage, OneLine(&leg.port));
        let finality = if leg.resumable {
            ""
        } else {
            " (not resumable)"
        };
        let reason = format!("{}: {}{finality}", leg.kind, OneLine(&leg.note));
        match &explanation {
            None => writeln!(out, "{}  {:.0}  {place}  {reason}", message.id, leg.time)?,
            Some(explanation) => writeln!(
                out,
                "{}\nsuspended at {place} since {:.0}\n{reason}\n{explanation}\n",
                heading(message),
                leg.time
            )?,
        }
    }
    Ok(())
}
