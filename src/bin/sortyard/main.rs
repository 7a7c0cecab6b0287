//! The `sortyard` command.

mod arrival;
mod check;
mod explain;
mod generate;
mod inputs;
mod promote;
mod report;
mod route;
#[cfg(feature = "host")]
mod run;
#[cfg(feature = "host")]
mod suspended;
#[cfg(feature = "host")]
mod track;
mod xpath;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Routes XML and flat-file messages by their content.
///
/// Exit status: 0 if all was routed, 1 if some message failed or found no subscriber, 2 for a bad
/// call or app.
#[derive(Parser)]
#[command(
    version,
    after_help = "Example:\n  sortyard route examples/orders examples/orders/in"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Route(route::Args),
    Explain(explain::Args),
    Check(check::Args),
    Xpath(xpath::Args),
    Promote(promote::Args),
    Generate(generate::Args),
    #[cfg(feature = "host")]
    Run(run::Args),
    #[cfg(feature = "host")]
    Suspended(suspended::Args),
    #[cfg(feature = "host")]
    Track(track::Args),
}

/// Whether all went well. An error is a bad call or app.
type Exit = Result<bool, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Command::Route(args) => route::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Xpath(args) => xpath::run(&args),
        Command::Promote(args) => promote::run(&args),
        Command::Generate(args) => generate::run(&args),
        #[cfg(feature = "host")]
        Command::Run(args) => run::run(&args),
        #[cfg(feature = "host")]
        Command::Suspended(args) => suspended::run(&args),
        #[cfg(feature = "host")]
        Command::Track(args) => track::run(&args),
    };
    match exit {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            // An app's problems each have a heading already.
            let heading = if error.is::<sortyard::LoadError>() {
                ""
            } else {
                "error: "
            };
            say(format_args!("{heading}{error}"));
            ExitCode::from(2)
        }
    }
}

/// Whether the reader of standard output has gone, as `head` does, which is no fault.
fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn say(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
