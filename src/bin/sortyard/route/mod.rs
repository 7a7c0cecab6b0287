//! `sortyard route`.

mod clerk;
mod convoys;
mod outbox;
mod schedule;

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use sortyard::orchestration::Registry;
use sortyard::{Engine, Router};

use crate::arrival::{self, Arrival};
use crate::inputs::{self, Input};
use crate::report::Tally;
use crate::{Exit, is_closed_pipe, say};
use clerk::{Clerk, Lines, Sheet};
use convoys::Convoys;
use outbox::Outbox;

/// Route files, folders or standard input, and report each message in input order
///
/// No port's address is contacted. Convoys run across all the inputs, and the messages of those
/// still open at the end are reported again, as unrouted.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sortyard route examples/orders examples/orders/in\n  \
                        sortyard route examples/orders --out sorted --summary < batch.xml"
)]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// Files and folders [default: standard input]
    input: Vec<PathBuf>,
    #[command(flatten)]
    arrival: arrival::Args,
    /// Also write each copy through its send pipeline to DIR/<subscriber>/, and what failed or
    /// found no subscriber to DIR/_suspended/
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many threads route [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print only the totals
    #[arg(long)]
    summary: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let router = Router::load(&args.app)?;
    let arrival = Arrival::new(&router, &args.arrival)?;
    let inputs = inputs::list(&args.input, args.out.as_deref())?;
    let outbox = args
        .out
        .as_deref()
        .map(|folder| Outbox::new(&router, folder))
        .transpose()?;
    let lines = match (args.summary, args.json) {
        (true, _) => Lines::None,
        (false, true) => Lines::Json,
        (false, false) => Lines::Text,
    };
    let has_convoys = !router.app().convoys.is_empty();
    let engine = has_convoys.then(|| Engine::with_router(router.clone(), &Registry::new()));
    let clerk = Clerk {
        lines,
        outbox: outbox.as_ref(),
        has_convoys,
    };
    let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = args.threads.map_or_else(cores, usize::from);
    let progress = progress_bar(&inputs);

    let mut tally = Tally::default();
    let mut out = io::stdout().lock();
    let receiver = || arrival.receiver(&router, outbox.is_some() || has_convoys, progress.clone());
    // The files, and the exit status that tells of them, matter even if nobody reads the report.
    let forgive = |error: io::Error| {
        if outbox.is_some() && is_closed_pipe(&error) {
            Ok(())
        } else {
            Err(error)
        }
    };
    let mut print = |sheet: Sheet| {
        tally.add(sheet.tally);
        progress.suspend(|| {
            let written = out.write_all(&sheet.lines);
            sheet.notes.iter().for_each(say);
            written.or_else(forgive)
        })
    };
    let mut convoys = engine.as_ref().map(|engine| Convoys::new(engine, &clerk));
    let printed = schedule::run(&inputs, threads, &receiver, &clerk, &mut |mut sheet| {
        if let Some(convoys) = &mut convoys {
            convoys.complete(&mut sheet);
        }
        print(sheet)
    });
    progress.finish_and_clear();
    printed?;
    // Only a run across all the inputs can say why a convoy leaves a message unrouted.
    let mut left_by_convoys = 0;
    if let Some(sheet) = convoys.map(Convoys::close) {
        left_by_convoys = sheet.tally.unrouted;
        print(sheet)?;
    }

    if args.summary {
        let summary = if args.json {
            serde_json::to_string(&tally)?
        } else {
            tally.to_string()
        };
        writeln!(out, "{summary}").or_else(forgive)?;
    }
    if outbox.is_none() {
        warn_of_unsupported_ports(&router, &tally);
    }
    if !router.app().notes.is_empty() {
        say(format_args!(
            "note: parts of the imported project are doubtful or unsupported; `sortyard check {}` lists them",
            args.app.display()
        ));
    }
    if inputs.is_empty() {
        say("note: there are no files to route");
    } else if tally.unrouted > left_by_convoys && !args.json {
        let port = args
            .arrival
            .port
            .as_ref()
            .map(|port| format!(" --port {port}"))
            .unwrap_or_default();
        say(format_args!(
            "note: `sortyard explain {}{port} FILE` says why a message is unrouted",
            args.app.display()
        ));
    } else if left_by_convoys > 0 && args.summary && !args.json {
        say("note: without `--summary`, each message that a convoy leaves unrouted has its reason");
    }
    Ok(tally.routed == tally.messages)
}

fn warn_of_unsupported_ports(router: &Router, tally: &Tally) {
    for port in router
        .app()
        .send_ports
        .iter()
        .filter(|port| tally.to.contains_key(port.name.as_str()))
    {
        if let Some(problem) = port.pipeline.unsupported.first() {
            say(format_args!(
                "warning: the send port {} could not send these messages: {}",
                port.name, problem.message
            ));
        }
    }
}

/// A bar of bytes read, which appears on a terminal once the work proves long.
fn progress_bar(inputs: &[Input]) -> ProgressBar {
    const PATIENCE: Duration = Duration::from_millis(700);
    let bar = ProgressBar::hidden();
    if io::stderr().is_terminal() {
        let files: Option<Vec<PathBuf>> = inputs
            .iter()
            .map(|input| input.path().map(PathBuf::from))
            .collect();
        let bar = bar.clone();
        std::thread::spawn(move || {
            std::thread::sleep(PATIENCE);
            let length = files.and_then(|files| {
                files
                    .iter()
                    .map(|file| Some(file.metadata().ok()?.len()))
                    .sum()
            });
            let template = match length {
                Some(_) => "{bar:40} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left",
                None => "{spinner} {bytes}  {bytes_per_sec}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is fixed"));
            bar.set_length(length.unwrap_or(u64::MAX));
            if !bar.is_finished() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
        });
    }
    bar
}
