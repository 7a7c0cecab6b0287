//! What became of each message, as a line of text or of JSON, and the totals.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};
use sortyard::context::system;
use sortyard::{Context, Error, ErrorKind, Message, Outcome, Published};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Routed,
    Unrouted,
    Failed,
}

/// One message's line.
#[derive(Serialize)]
pub struct Record<'a> {
    pub source: &'a str,
    index: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<uuid::Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interchange: Option<&'a str>,
    pub status: Status,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Subscribers<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
    #[serde(flatten)]
    context: Option<&'a Context<'a>>,
}

struct Subscribers<'a>(Option<&'a Published<'a>>);

impl<'a> Subscribers<'a> {
    fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let subscribers = self.0.into_iter().flat_map(Published::subscribers);
        subscribers.map(|subscriber| subscriber.name())
    }
}

impl Serialize for Subscribers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.names())
    }
}

impl<'a> Record<'a> {
    pub fn new(source: &'a str, outcome: &'a Outcome<'a>) -> Record<'a> {
        let (status, error) = match outcome {
            Outcome::Routed(_) => (Status::Routed, None),
            Outcome::Unrouted(message) => (Status::Unrouted, message.refusal()),
            Outcome::Failed(failure) => (Status::Failed, Some(failure.error())),
        };
        let index = outcome.message().index();
        let message = match (outcome.delivery(), error) {
            (None, Some(error)) if status == Status::Failed => {
                return Record {
                    index,
                    ..Record::failed(source, error)
                };
            }
            (delivery, _) => delivery.unwrap_or(outcome.message()),
        };
        Record {
            index,
            to: Some(Subscribers(Some(message))),
            ..Record::of(source, message, status, error)
        }
    }

    /// A message that a convoy has set aside.
    pub fn suspended(source: &'a str, message: &'a Message<'a>, error: &'a Error) -> Record<'a> {
        let status = match error.kind() {
            ErrorKind::Abandoned | ErrorKind::NoSubscriber => Status::Unrouted,
            _ => Status::Failed,
        };
        Record::of(source, message, status, Some(error))
    }

    fn of(
        source: &'a str,
        message: &'a Message<'a>,
        status: Status,
        error: Option<&'a Error>,
    ) -> Record<'a> {
        Record {
            source,
            index: message.index(),
            id: Some(message.id()),
            interchange: message.interchange(),
            status,
            kind: message.message_type(),
            to: Some(Subscribers(None)),
            error,
            context: Some(message.context()),
        }
    }

    /// An input that gave no message.
    pub fn failed(source: &'a str, error: &'a Error) -> Record<'a> {
        let status = Status::Failed;
        Record {
            source,
            index: 1,
            id: None,
            interchange: None,
            status,
            kind: None,
            to: None,
            error: Some(error),
            context: None,
        }
    }

    /// The same message, having failed on its way out if there is an `error`.
    pub fn with_error(self, error: Option<&'a Error>) -> Record<'a> {
        Record {
            status: error.map_or(self.status, |_| Status::Failed),
            error: error.or(self.error),
            ..self
        }
    }

    pub fn with_index(self, index: u64) -> Record<'a> {
        Record { index, ..self }
    }

    fn subscribers(&self) -> impl Iterator<Item = &'a str> {
        self.to.iter().flat_map(Subscribers::names)
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.status {
            Status::Routed => "routed    ",
            Status::Unrouted => "unrouted  ",
            Status::Failed => "failed    ",
        })?;
        write!(f, "{} #{}", OneLine(self.source), self.index)?;
        if let Some(kind) = self.kind {
            write!(f, "  {}", OneLine(kind))?;
        }
        if let Some(error) = self.error {
            write!(f, "  {}: {}", error.kind(), OneLine(&error.to_string()))?;
        }
        let reported = self
            .context
            .is_some_and(|context| context.is_promoted(system::ERROR_TYPE));
        let mut lead = if reported { "  reported -> " } else { "  -> " };
        self.subscribers().try_for_each(|name| {
            write!(f, "{}{}", std::mem::replace(&mut lead, ", "), OneLine(name))
        })
    }
}

/// Text from a sender, which must not start a line or steer the terminal.
pub struct OneLine<'a>(pub &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self
            .0
            .bytes()
            .fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte))
        {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| {
            if c.is_control() {
                c.escape_debug().fmt(f)
            } else {
                write!(f, "{c}")
            }
        })
    }
}

/// The totals.
#[derive(Default, Serialize)]
pub struct Tally {
    pub messages: u64,
    pub routed: u64,
    pub unrouted: u64,
    pub failed: u64,
    pub to: BTreeMap<String, u64>,
}

impl Tally {
    pub fn count(&mut self, record: &Record<'_>) {
        self.messages += 1;
        *self.of(record.status) += 1;
        for name in record.subscribers() {
            match self.to.get_mut(name) {
                Some(count) => *count += 1,
                None => drop(self.to.insert(name.into(), 1)),
            }
        }
    }

    /// Gives a message that was counted as routed its final status.
    pub fn recount(&mut self, record: &Record<'_>) {
        self.routed -= 1;
        *self.of(record.status) += 1;
    }

    fn of(&mut self, status: Status) -> &mut u64 {
        match status {
            Status::Routed => &mut self.routed,
            Status::Unrouted => &mut self.unrouted,
            Status::Failed => &mut self.failed,
        }
    }

    pub fn add(&mut self, other: Tally) {
        self.messages += other.messages;
        self.routed += other.routed;
        self.unrouted += other.unrouted;
        self.failed += other.failed;
        for (name, count) in other.to {
            *self.to.entry(name).or_default() += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally {
            messages,
            routed,
            unrouted,
            failed,
            to,
        } = self;
        let plural = if *messages == 1 { "" } else { "s" };
        write!(
            f,
            "{messages} message{plural}: {routed} routed, {unrouted} unrouted, {failed} failed"
        )?;
        let width = messages.to_string().len();
        to.iter()
            .try_for_each(|(name, count)| write!(f, "\n  {count:>width$}  {}", OneLine(name)))
    }
}

/// The note for an input that is sound but gives nothing to report.
pub fn no_messages(source: &str) -> String {
    format!(
        "note: {} holds no messages: its body is empty",
        OneLine(source)
    )
}
