//! Reads a BizTalk project's artefacts into the plain description of an app.
//!
//! What is wrong with one port is kept on that port, so that the rest loads and an app file can
//! replace it. Only what leaves the meaning of the whole app in doubt fails the import.

mod annotate;
mod bindings;
mod discover;
mod filter;
mod messages;
mod node;
mod orchestrations;
mod pipelines;
mod ports;
mod project;
mod promote;
mod properties;
mod splice;
mod transports;

use std::fmt::Display;
use std::path::PathBuf;

use super::{App, LoadError, Located, Origin, Problem, Severity};
use bindings::Bindings;
use discover::Artefacts;
use messages::Messages;
use pipelines::Pipelines;
use ports::PortReader;
pub use promote::{Promoted, QuickPromotion};
use properties::Properties;

/// Adds to `app` all that the files and folders at `paths` hold.
pub(super) fn import(paths: &[Located<PathBuf>], app: &mut App) -> Result<(), LoadError> {
    let mut notes = Notes::default();
    let artefacts = Artefacts::gather(paths, &mut notes);
    notes.check()?;

    let mut properties = Properties::read(&artefacts.schemas, &app.properties, &mut notes);
    let messages = Messages::read(&artefacts, &mut properties, &mut notes);
    let mut pipelines = Pipelines::new(&artefacts.pipelines, &messages);
    let bindings = Bindings::merge(&artefacts.bindings, &mut notes);
    PortReader {
        properties: &mut properties,
        pipelines: &mut pipelines,
        notes: &mut notes,
    }
    .read(&bindings, app);
    pipelines.report_unused(&mut notes);
    orchestrations::read(
        &artefacts.orchestrations,
        &bindings,
        &messages,
        &mut properties,
        &mut notes,
        app,
    );
    notes.check()?;

    app.properties.extend(properties.into_imported());
    app.messages.extend(messages.into_types());
    app.notes.extend(notes.0);
    Ok(())
}

/// What the import has found wrong so far.
#[derive(Default)]
struct Notes(Vec<Problem>);

impl Notes {
    fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    fn warn(&mut self, at: Origin, message: impl Display) {
        self.push(Problem::new(Severity::Warning, message, at));
    }

    fn unsupported(&mut self, at: Origin, message: impl Display) {
        self.push(unsupported(at, message));
    }

    /// Keeps the problem, if there is one, and goes on.
    fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    /// As `keep`, for a problem that need not stop the app from loading.
    fn tolerate<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        self.keep(result.map_err(|problem| with_severity(problem, Severity::Warning)))
    }

    fn check(&self) -> Result<(), LoadError> {
        LoadError::unless_empty(
            self.0
                .iter()
                .filter(|problem| problem.severity == Severity::Error)
                .cloned()
                .collect(),
        )
    }
}

fn unsupported(at: Origin, message: impl Display) -> Problem {
    Problem::new(Severity::Unsupported, message, at)
}

fn with_severity(mut problem: Problem, severity: Severity) -> Problem {
    problem.severity = severity;
    problem
}

/// Names for a message, of which a long list shows only the first few.
fn listing(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<String> = names
        .by_ref()
        .take(SHOWN)
        .map(|name| name.to_string())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
