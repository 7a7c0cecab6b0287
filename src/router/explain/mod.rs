//! Why a message goes where it goes.

mod absence;

use std::cell::LazyCell;
use std::fmt;

use super::Compiled;
use super::subscriptions::Target;
use crate::context::{Context, Message, Value};
use crate::{Error, filter};

/// How many subscriptions that do not match are displayed, unless the format is `{:#}`.
const MISSES_SHOWN: usize = 10;

/// A message's context and each subscription's verdict on it.
///
/// It displays the context, the matches and the ten nearest misses; `{:#}` displays every miss.
#[derive(Clone, Debug)]
pub struct Explanation {
    context: Context<'static>,
    verdicts: Vec<Verdict>,
    unsubscribed: Vec<String>,
    refusal: Option<Error>,
}

/// What one subscription makes of a message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The subscriber's name.
    pub subscriber: String,
    /// The send port group whose filter this is, if it is not the subscriber's own.
    pub group: Option<String>,
    /// The filter.
    pub filter: String,
    /// Whether it matches, and if not, which clauses fail.
    pub explanation: filter::Explanation,
}

impl Explanation {
    pub(super) fn new(
        app: &Compiled,
        message: &Message<'_>,
        refusal: Option<Error>,
    ) -> Explanation {
        let context = message.context();
        let absences = LazyCell::new(|| absence::find(app, message));
        let mut verdicts = Vec::new();
        let mut subscribed = vec![false; app.subscribers.len()];
        app.index.for_each(|_, filter, target| {
            let written = as_written(app, target);
            let filter = written.as_ref().unwrap_or(filter);
            let (subscriber, group) = match target {
                Target::App { subscriber, group } => {
                    subscribed[*subscriber as usize] = true;
                    let group = group.map(|at| app.app.send_groups[at as usize].name.value.clone());
                    (app.subscribers[*subscriber as usize].clone(), group)
                }
                Target::Added(name) => (name.to_string(), None),
            };
            verdicts.push(Verdict {
                subscriber,
                group,
                filter: filter.to_string(),
                explanation: filter.explain_with(context, &|id| absences.get(&id)),
            });
        });
        verdicts.sort_by_cached_key(|verdict| {
            (
                !verdict.explanation.is_match(),
                verdict.explanation.distance(),
            )
        });
        let idle = app
            .subscribers
            .iter()
            .zip(subscribed)
            .filter(|(_, subscribed)| !subscribed);
        Explanation {
            context: context.to_static(),
            verdicts,
            refusal,
            unsubscribed: idle.map(|(name, _)| name.clone()).collect(),
        }
    }

    /// The matches, then the misses, nearest first.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// The send ports that have no filter and are in no group that has one.
    pub fn unsubscribed(&self) -> &[String] {
        &self.unsubscribed
    }

    fn write_context(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut entries: Vec<_> = self.context.entries().collect();
        entries.sort_by_key(|entry| (!entry.promoted, entry.id.is_system(), entry.id));
        let entries = entries.iter().map(|entry| {
            let value = if entry.property.sensitive {
                "(sensitive)".into()
            } else {
                shown(entry.masked().as_ref().map_or(entry.value, Value::from))
            };
            (
                if entry.promoted {
                    "promoted"
                } else {
                    "written"
                },
                entry.key,
                value,
            )
        });
        let fields = self
            .context
            .fields()
            .map(|(name, value)| ("distinguished", name, shown(value.into())));
        let lines: Vec<_> = entries.chain(fields).collect();
        let width = lines
            .iter()
            .map(|(_, key, _)| key.chars().count())
            .max()
            .unwrap_or(0)
            .min(40);
        writeln!(f, "context")?;
        lines
            .iter()
            .try_for_each(|(role, key, value)| writeln!(f, "  {role:<13}  {key:<width$}  {value}"))
    }
}

/// The filter of a send port or group as the app has it. The index gives one with its parts rearranged.
fn as_written(app: &Compiled, target: &Target) -> Option<filter::Filter> {
    let &Target::App { subscriber, group } = target else {
        return None;
    };
    let port = app.app.send_ports.get(subscriber as usize)?;
    let (text, compare) = match group.map(|at| &app.app.send_groups[at as usize]) {
        Some(group) => (&group.filter, group.compare),
        None => (&port.filter, port.compare),
    };
    app.parse_filter(text.as_ref()?, compare).ok()
}

/// A value on one line, with a string quoted so that its spaces show.
fn shown(value: Value<'_>) -> String {
    match value {
        Value::String(text) => match text.char_indices().nth(300) {
            Some((cut, _)) => format!("{:?}... ({} bytes)", &text[..cut], text.len()),
            None => format!("{text:?}"),
        },
        _ => value.to_string(),
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.subscriber)?;
        if let Some(group) = &self.group {
            write!(f, " (through the group {group})")?;
        }
        write!(f, ": {}", self.filter)?;
        if !self.explanation.is_match() {
            self.explanation
                .to_string()
                .lines()
                .try_for_each(|line| write!(f, "\n    {line}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_context(f)?;
        let (matches, misses) = self.verdicts.split_at(
            self.verdicts
                .partition_point(|it| it.explanation.is_match()),
        );
        f.write_str(if matches.is_empty() {
            "no subscription matches"
        } else {
            "matches"
        })?;
        matches
            .iter()
            .try_for_each(|verdict| write!(f, "\n  {verdict}"))?;
        if let Some(refusal) = &self.refusal {
            write!(f, "\nbut no instance takes it\n  {refusal}")?;
        }
        let shown = if f.alternate() {
            misses.len()
        } else {
            misses.len().min(MISSES_SHOWN)
        };
        if !misses.is_empty() {
            f.write_str("\nmisses, nearest first")?;
            misses[..shown]
                .iter()
                .try_for_each(|verdict| write!(f, "\n  {verdict}"))?;
        }
        if shown < misses.len() {
            write!(f, "\n  and {} more", misses.len() - shown)?;
        }
        if !self.unsubscribed.is_empty() {
            write!(
                f,
                "\nno filter, so nothing is routed there by content\n  {}",
                self.unsubscribed.join(", ")
            )?;
        }
        Ok(())
    }
}
