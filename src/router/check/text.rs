//! A report as a page of text.

use std::fmt::{self, Formatter};

use super::{PortReport, Report, SubscriberKind, SubscriptionReport, TypeReport};
use crate::app::Severity;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        section(f, "Message types", &self.types, message_type)?;
        section(f, "Receive ports", &self.receive_ports, receive_port)?;
        let documents = self.documents();
        section(f, "Subscriptions", &self.subscriptions, |f, it| {
            subscription(f, it, documents)
        })?;
        for (title, severity) in [
            ("Not supported", Severity::Unsupported),
            ("Warnings", Severity::Warning),
        ] {
            let problems: Vec<_> = self
                .problems
                .iter()
                .filter(|problem| problem.severity == severity)
                .collect();
            section(f, title, &problems, |f, problem| {
                writeln!(f, "  {}\n    {}", problem.origin, problem.message)
            })?;
        }
        write!(
            f,
            "The app loads: {}, {}, {}; {} not supported, {}.",
            counted(self.types.len(), "message type"),
            counted(self.receive_ports.len(), "receive port"),
            counted(self.subscriptions.len(), "subscription"),
            counted(self.count(Severity::Unsupported), "thing"),
            counted(self.count(Severity::Warning), "warning"),
        )
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn section<T>(
    f: &mut Formatter,
    title: &str,
    items: &[T],
    write: impl Fn(&mut Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(f, "{title}")?;
    items.iter().try_for_each(|item| write(f, item))?;
    writeln!(f)
}

/// A line for each value, with the label on the first.
fn rows(
    f: &mut Formatter,
    mut label: &str,
    values: impl IntoIterator<Item = impl fmt::Display>,
) -> fmt::Result {
    values
        .into_iter()
        .try_for_each(|value| writeln!(f, "    {:<10}{value}", std::mem::take(&mut label)))
}

fn joined(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| names.join(", "))
}

fn message_type(f: &mut Formatter, kind: &TypeReport) -> fmt::Result {
    writeln!(f, "  {}  ({})", kind.name, kind.declared)?;
    rows(f, "splits", &kind.body)?;
    for (label, demoted_only) in [("promotes", false), ("demotes", true)] {
        let promotions = kind
            .promotions
            .iter()
            .filter(|promotion| promotion.demoted_only == demoted_only);
        rows(
            f,
            label,
            promotions.map(|it| format!("{} ({}) at {}", it.property, it.kind, it.path)),
        )?;
    }
    rows(f, "fields", joined(&kind.distinguished))?;
    rows(
        f,
        "goes to",
        joined(&kind.subscribers).or_else(|| kind.is_published.then(|| "no subscriber".to_owned())),
    )
}

fn receive_port(f: &mut Formatter, port: &PortReport) -> fmt::Result {
    let failures = if port.route_failed {
        ", routes failed messages"
    } else {
        ""
    };
    writeln!(f, "  {}  ({} pipeline{failures})", port.name, port.pipeline)?;
    rows(f, "from", &port.addresses)?;
    rows(f, "accepts", &port.accepts)
}

fn subscription(f: &mut Formatter, it: &SubscriptionReport, documents: usize) -> fmt::Result {
    let kind = match it.kind {
        SubscriberKind::SendPort => "send port",
        SubscriberKind::Group => "send port group",
        SubscriberKind::Orchestration => "orchestration",
        SubscriberKind::Convoy => "convoy",
    };
    let pipeline = it
        .pipeline
        .map(|name| format!(", {name} pipeline"))
        .unwrap_or_default();
    let receive = it.receive.as_ref().map(|name| format!(", {name}"));
    let detail = receive.unwrap_or(pipeline);
    writeln!(f, "  {}  ({kind}{detail})", it.name)?;
    rows(
        f,
        "filter",
        [it.filter
            .as_deref()
            .unwrap_or("none, so it takes only what a group or code sends to it")],
    )?;
    let every_type = it.takes_every_type(documents);
    let classes = [
        (every_type, "any type"),
        (it.untyped, "messages of no known type"),
        (it.failed, "failed messages"),
        (it.never_matches.is_some(), "nothing"),
    ];
    let types = it.types.iter().map(String::as_str).filter(|_| !every_type);
    rows(
        f,
        "takes",
        types.chain(
            classes
                .into_iter()
                .filter_map(|(taken, name)| taken.then_some(name)),
        ),
    )?;
    rows(f, "on", joined(&it.correlates_on))?;
    rows(f, "makes", &it.publishes)?;
    rows(f, "via", joined(&it.ports))?;
    rows(f, "to", it.address.clone().or_else(|| joined(&it.members)))
}

impl SubscriptionReport {
    pub(super) fn takes_every_type(&self, documents: usize) -> bool {
        documents > 1 && self.types.len() == documents
    }
}
