//! What an orchestration subscribes to: its correlation sets and its receives.

use super::Located;
use crate::filter::Compare;

/// An orchestration's name, correlation sets and receives.
///
/// ```
/// use sortyard::orchestration::{Definition, Receive};
///
/// let definition = Definition::new("settle")
///     .correlation("order", ["OrderId"])
///     .receive(Receive::new("order", "BTS.MessageType == 'Order'").activating().initialising("order"))
///     .receive(Receive::new("payment", "BTS.MessageType == 'Payment'").following("order"));
/// assert_eq!(definition.name(), "settle");
/// ```
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: Located,
    pub(crate) sets: Vec<(String, Vec<Located>)>,
    pub(crate) receives: Vec<Receive>,
}

impl Definition {
    /// A definition with no sets or receives. The name is the subscriber's; if it is that of an
    /// imported orchestration, this one takes its place.
    pub fn new(name: impl Into<Located>) -> Definition {
        Definition {
            name: name.into(),
            sets: Vec::new(),
            receives: Vec::new(),
        }
    }

    /// Declares a correlation set, which holds one value of each of `properties` for an instance.
    pub fn correlation(
        mut self,
        set: impl Into<String>,
        properties: impl IntoIterator<Item: Into<Located>>,
    ) -> Definition {
        let properties = properties.into_iter().map(Into::into).collect();
        self.sets.push((set.into(), properties));
        self
    }

    /// Adds a receive. A message that fits several is taken by the first that an instance waits
    /// on, or else by the first that activates.
    pub fn receive(mut self, receive: Receive) -> Definition {
        self.receives.push(receive);
        self
    }

    /// The orchestration's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// One kind of message that an orchestration takes. It activates, follows a set, or both.
///
/// One that does both goes to the instance that waits on it, and if the set's values have no
/// instance, starts one and initialises the set. That makes a convoy, in whatever order and on
/// whatever threads its messages arrive.
#[derive(Clone, Debug)]
pub struct Receive {
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) compare: Compare,
    pub(crate) activates: bool,
    pub(crate) follows: Option<String>,
    pub(crate) initialises: Vec<String>,
    pub(crate) suspends_strays: bool,
}

/// Where a receive's filter comes from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Filter(Located),
    Imported,
    Handed,
}

impl Receive {
    /// Takes the messages that match `filter`.
    pub fn new(name: impl Into<String>, filter: impl Into<Located>) -> Receive {
        Receive::of(name, Source::Filter(filter.into()))
    }

    /// Activates on the messages that start the imported orchestration of the definition's name.
    pub fn imported(name: impl Into<String>) -> Receive {
        Receive::of(name, Source::Imported).activating()
    }

    /// Activates on the messages that other orchestrations
    /// [hand](crate::orchestration::Sending::handing_to) to this one.
    pub fn handed(name: impl Into<String>) -> Receive {
        Receive::of(name, Source::Handed).activating()
    }

    fn of(name: impl Into<String>, source: Source) -> Receive {
        Receive {
            name: name.into(),
            source,
            compare: Compare::Exact,
            activates: false,
            follows: None,
            initialises: Vec::new(),
            suspends_strays: false,
        }
    }

    /// Lets its message start an instance.
    pub fn activating(mut self) -> Receive {
        self.activates = true;
        self
    }

    /// Sends its message to the instance whose `set` equals the message's promoted values.
    pub fn following(mut self, set: impl Into<String>) -> Receive {
        self.follows = Some(set.into());
        self
    }

    /// Initialises `set` from its message.
    pub fn initialising(mut self, set: impl Into<String>) -> Receive {
        self.initialises.push(set.into());
        self
    }

    /// Suspends a message for which no instance waits, even if a send port has a copy. Otherwise
    /// such a message is unrouted only if nothing else subscribes to it.
    pub fn suspending_strays(mut self) -> Receive {
        self.suspends_strays = true;
        self
    }

    /// Sets how its filter compares strings. Correlation values are always compared exactly.
    pub fn compare(mut self, compare: Compare) -> Receive {
        self.compare = compare;
        self
    }
}
