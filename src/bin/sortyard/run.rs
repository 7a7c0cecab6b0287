//! `sortyard run`.

use std::io;
use std::path::PathBuf;

use sortyard::App;
use sortyard::host::Host;
use tracing::{Level, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Exit;

/// Run the app's ports around a durable message box, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sortyard run examples/host")]
pub struct Args {
    /// An app file, a folder that holds sortyard.toml, or a folder of BizTalk artefacts
    app: PathBuf,
    /// Stop when nothing is left to do; the status is 1 if something was suspended
    #[arg(long)]
    until_idle: bool,
    /// The least that is logged: error, warn, info, or debug for a line a message
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: Level,
}

pub fn run(args: &Args) -> Exit {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("sortyard", args.log))
        .init();
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(async {
        let mut signals = Signals::new()?;
        let started = Host::builder(App::load(&args.app)?)
            .watch(&args.app)
            .start()
            .await;
        let host = started.map_err(plain)?;
        info!("running");
        let is_idle = tokio::select! {
            () = host.idle(), if args.until_idle => true,
            () = signals.next() => false,
        };
        let all_went_well = !is_idle || host.suspensions() == 0;
        info!("stopping");
        // A second signal does not wait for the sends under way.
        tokio::select! {
            () = host.stop() => info!("stopped"),
            () = signals.next() => {}
        }
        Ok(all_went_well)
    });
    runtime.shutdown_background();
    exit
}

/// Unwraps the errors that `main` knows how to show.
pub fn plain(error: sortyard::host::Error) -> sortyard::host::BoxError {
    match error {
        sortyard::host::Error::App(error) => error.into(),
        sortyard::host::Error::Io(error) => error.into(),
        error => error.into(),
    }
}

/// Requests to stop, caught from the moment that this is made.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Signals> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Signals([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Signals> {
        tokio::signal::windows::ctrl_c().map(Signals)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
