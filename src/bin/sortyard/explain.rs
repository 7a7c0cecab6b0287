//! `sortyard explain`.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use indicatif::ProgressBar;
use serde::Serialize;
use sortyard::filter::Miss;
use sortyard::router::{Explanation, Verdict};
use sortyard::{Outcome, Router};

use crate::arrival::{self, Arrival};
use crate::report::Record;
use crate::{Exit, inputs, say};

/// Show a message's context and, for each subscription, the clause that fails and the actual value
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sortyard explain examples/orders examples/orders/stray.xml")]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// A file or folder [default: standard input]
    input: Vec<PathBuf>,
    #[command(flatten)]
    arrival: arrival::Args,
    /// Show only the ten nearest misses
    #[arg(long)]
    nearest: bool,
    /// Print one JSON object for each message
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    record: Record<'a>,
    subscriptions: Vec<Subscription<'a>>,
    /// The same for the failed message that an unrouted one became.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    as_failed_message: Vec<Subscription<'a>>,
}

#[derive(Serialize)]
struct Subscription<'a> {
    subscriber: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    filter: &'a str,
    matches: bool,
    misses: Vec<&'a Miss>,
}

impl<'a> From<&'a Verdict> for Subscription<'a> {
    fn from(verdict: &'a Verdict) -> Self {
        Subscription {
            subscriber: &verdict.subscriber,
            group: verdict.group.as_deref(),
            filter: &verdict.filter,
            matches: verdict.explanation.is_match(),
            misses: verdict.explanation.misses(),
        }
    }
}

pub fn run(args: &Args) -> Exit {
    let router = Router::load(&args.app)?;
    let arrival = Arrival::new(&router, &args.arrival)?;
    let mut receiver = arrival.receiver(&router, true, ProgressBar::hidden());
    let mut out = BufWriter::new(io::stdout().lock());
    let mut all_routed = true;
    for input in inputs::list(&args.input, None)? {
        let source = input.name();
        let mut printed = None;
        let routed = receiver.route(&input, |outcome| {
            all_routed &= outcome.is_routed();
            // What failed was never matched, unless it was published as a failed message.
            let matched = if let Outcome::Failed(_) = outcome {
                outcome.delivery()
            } else {
                Some(outcome.message())
            };
            let explanation = matched.map(|message| message.explain());
            let reported = outcome
                .delivery()
                .filter(|_| matches!(outcome, Outcome::Unrouted(_)));
            let reported = reported.map(|message| message.explain());
            match printed.insert(print(
                args,
                Record::new(&source, &outcome),
                explanation,
                reported,
                &mut out,
            )) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        });
        match (routed, printed.transpose()?) {
            (Err(error), _) => {
                all_routed = false;
                print(args, Record::failed(&source, &error), None, None, &mut out)?;
            }
            (Ok(()), None) => say(crate::report::no_messages(&source)),
            (Ok(()), Some(())) => {}
        }
    }
    out.flush()?;
    Ok(all_routed)
}

fn print(
    args: &Args,
    record: Record<'_>,
    explanation: Option<Explanation>,
    reported: Option<Explanation>,
    out: &mut impl Write,
) -> io::Result<()> {
    if args.json {
        let [subscriptions, as_failed_message] = [&explanation, &reported].map(|explanation| {
            explanation
                .iter()
                .flat_map(Explanation::verdicts)
                .map(Subscription::from)
                .collect()
        });
        serde_json::to_writer(
            &mut *out,
            &Explained {
                record,
                subscriptions,
                as_failed_message,
            },
        )?;
        return writeln!(out);
    }
    writeln!(out, "{record}\n")?;
    for (heading, explanation) in [
        ("", explanation),
        ("then, as a failed message:\n\n", reported),
    ] {
        match explanation {
            Some(explanation) if args.nearest => writeln!(out, "{heading}{explanation}\n")?,
            Some(explanation) => writeln!(out, "{heading}{explanation:#}\n")?,
            None => {}
        }
    }
    Ok(())
}
