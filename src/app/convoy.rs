//! Convoys, which gather related messages into one envelope, and their table in the app file.

use std::time::Duration;

use super::table::Table;
use super::{Definition, Located, Problem, Receive};
use crate::filter::Compare;

/// Gathers the messages that agree on some properties, and publishes them as one envelope.
///
/// It is sequential, with `start`, `follow` and `count` or `until`; or parallel, with `each`.
///
/// ```
/// use sortyard::app::Convoy;
///
/// let settle = Convoy::new("settle", ["OrderId"], "Batch")
///     .start("BTS.MessageType == 'Order'")
///     .follow("BTS.MessageType == 'Payment'")
///     .count(2);
/// assert_eq!(settle.count, Some(2));
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Convoy {
    /// Its name as a subscriber. If it is that of an imported orchestration, it takes its place.
    pub name: Located,
    /// The properties of its correlation set.
    pub on: Vec<Located>,
    /// The filter of its first message; by default, that of the imported orchestration.
    pub start: Option<Located>,
    /// The filter of its later messages; by default, that of the first.
    pub follow: Option<Located>,
    /// How many messages complete it, the first included.
    pub count: Option<u32>,
    /// The filter of a message that completes it, which need not match `follow`.
    pub until: Option<Located>,
    /// Filters that must each have one message, in any order.
    pub each: Vec<Located>,
    /// How its filters compare strings.
    pub compare: Compare,
    /// How long after its first message it gives up; by default, never.
    pub timeout: Option<Duration>,
    /// The type of the envelope that it publishes.
    pub envelope: Located,
}

impl Convoy {
    /// The name of its correlation set.
    pub(crate) const SET: &str = "on";
    /// The name of the receive that completes it.
    pub(crate) const UNTIL: &str = "until";

    /// A convoy of the messages that agree on the properties `on`, to be published in `envelope`.
    pub fn new(
        name: impl Into<Located>,
        on: impl IntoIterator<Item: Into<Located>>,
        envelope: impl Into<Located>,
    ) -> Convoy {
        Convoy {
            name: name.into(),
            on: on.into_iter().map(Into::into).collect(),
            envelope: envelope.into(),
            ..Convoy::default()
        }
    }

    /// Sets the filter of the first message.
    pub fn start(mut self, filter: impl Into<Located>) -> Convoy {
        self.start = Some(filter.into());
        self
    }

    /// Sets the filter of the later messages.
    pub fn follow(mut self, filter: impl Into<Located>) -> Convoy {
        self.follow = Some(filter.into());
        self
    }

    /// Sets how many messages complete it.
    pub fn count(mut self, messages: u32) -> Convoy {
        self.count = Some(messages);
        self
    }

    /// Sets the filter of a message that completes it.
    pub fn until(mut self, filter: impl Into<Located>) -> Convoy {
        self.until = Some(filter.into());
        self
    }

    /// Makes it a parallel convoy of one message for each of `filters`.
    pub fn each(mut self, filters: impl IntoIterator<Item: Into<Located>>) -> Convoy {
        self.each = filters.into_iter().map(Into::into).collect();
        self
    }

    /// Sets how long after its first message it gives up.
    pub fn timeout(mut self, timeout: Duration) -> Convoy {
        self.timeout = Some(timeout);
        self
    }

    /// The convoy as an orchestration.
    pub(crate) fn definition(&self) -> Definition {
        let receive = |name: &str, filter: &Located| Receive::new(name, filter.clone());
        let follower = |receive: Receive| receive.following(Convoy::SET).suspending_strays();
        let mut receives = Vec::new();
        for (number, filter) in (1..).zip(&self.each) {
            receives.push(follower(
                receive(&format!("each {number}"), filter).activating(),
            ));
        }
        if self.each.is_empty() {
            let start = match &self.start {
                Some(filter) => receive("start", filter).activating(),
                None => Receive::imported("start"),
            };
            match &self.follow {
                Some(filter) => receives.extend([
                    start.initialising(Convoy::SET),
                    follower(receive("follow", filter)),
                ]),
                None => receives.push(follower(start)),
            }
            let until = self.until.iter();
            receives.extend(until.map(|filter| follower(receive(Convoy::UNTIL, filter))));
        }
        let definition =
            Definition::new(self.name.clone()).correlation(Convoy::SET, self.on.iter().cloned());
        receives
            .into_iter()
            .fold(definition, |definition, receive| {
                definition.receive(receive.compare(self.compare))
            })
    }

    /// Checks that its settings go together.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let ends = self.count.is_some() || self.until.is_some();
        let sequential = ends || self.start.is_some() || self.follow.is_some();
        let fault = if !self.each.is_empty() && sequential {
            "has `each`, which stands alone: remove `start`, `follow`, `count` and `until`"
        } else if self.each.is_empty() && !ends {
            "would never be complete: give it a `count`, an `until` filter, or a list of filters as `each`"
        } else if self.count == Some(0) {
            "has a `count` of 0; the count includes the first message, so it is at least 1"
        } else if self.timeout == Some(Duration::ZERO) {
            "has a `timeout` of zero; leave it out to wait for ever"
        } else {
            return Ok(());
        };
        Err(self.name.error(format!("the convoy {} {fault}", self.name)))
    }

    pub(super) fn read(mut table: Table<'_>) -> Convoy {
        let on = table.texts("on").or_else(|| {
            table.refuse("this table needs an `on`: the properties that its messages agree on")
        });
        Convoy {
            name: table.required("name"),
            on: on.unwrap_or_default(),
            start: table.text("start"),
            follow: table.text("follow"),
            count: table.get("count"),
            until: table.text("until"),
            each: table.texts("each").unwrap_or_default(),
            compare: table.get("compare").unwrap_or_default(),
            timeout: table.take("timeout").and_then(|item| item.duration()),
            envelope: table.required("envelope"),
        }
    }
}
