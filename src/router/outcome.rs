//! What became of a message.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Compiled, Explanation};
use crate::Error;
use crate::context::{Message, Span};
use crate::index::SubscriptionId;

/// What became of one message.
#[derive(Clone, Debug)]
pub enum Outcome<'a> {
    /// At least one subscription matches it.
    Routed(Published<'a>),
    /// None does; [`Published::explain`] says why. A whole document keeps its own encoding.
    Unrouted(Published<'a>),
    /// It could not be published.
    Failed(Failure<'a>),
}

impl<'a> Outcome<'a> {
    /// Whether it is [`Outcome::Routed`].
    pub fn is_routed(&self) -> bool {
        matches!(self, Outcome::Routed(_))
    }

    /// The message. A failed one has the bytes that failed, and the context of its port and envelopes.
    pub fn message(&self) -> &Published<'a> {
        match self {
            Outcome::Routed(message) | Outcome::Unrouted(message) => message,
            Outcome::Failed(failure) => &failure.message,
        }
    }

    /// What subscribers are to get: the message if it was routed, or else its failed message, if the
    /// port publishes those and one subscribes. With `None`, it is for the caller to suspend.
    pub fn delivery(&self) -> Option<&Published<'a>> {
        match self {
            Outcome::Routed(message) => Some(message),
            _ => self.message().failed_message.as_deref(),
        }
    }

    /// Takes the subscribers at `places`, in rising order, off the delivery. A routed message that
    /// is left with none becomes unrouted, for `reason`.
    #[cold]
    pub(crate) fn withdraw(
        &mut self,
        places: impl DoubleEndedIterator<Item = usize>,
        reason: Option<Error>,
    ) {
        let withdraw = |message: &mut Published<'_>| {
            for at in places.rev() {
                message.matched.to_mut().remove(at);
            }
            message.matched.is_empty()
        };
        match self {
            Outcome::Routed(message) => {
                if withdraw(message) {
                    message.refusal = reason;
                    *self = Outcome::Unrouted(message.clone());
                }
            }
            Outcome::Unrouted(message) | Outcome::Failed(Failure { message, .. }) => {
                message.failed_message.take_if(|failed| withdraw(failed));
            }
        }
    }

    /// Gives an unrouted message the failed message that tells of it.
    pub(crate) fn set_failed_message(&mut self, failed: Published<'static>) {
        if let Outcome::Unrouted(message) = self {
            message.failed_message = Some(Box::new(failed));
        }
    }

    /// The same outcome, borrowing nothing.
    pub fn to_static(&self) -> Outcome<'static> {
        match self {
            Outcome::Routed(message) => Outcome::Routed(message.to_static()),
            Outcome::Unrouted(message) => Outcome::Unrouted(message.to_static()),
            Outcome::Failed(Failure {
                error,
                whole_input,
                message,
            }) => Outcome::Failed(Failure {
                error: error.clone(),
                whole_input: *whole_input,
                message: message.to_static(),
            }),
        }
    }
}

/// One subscriber of one message.
#[derive(Clone, Copy, Debug)]
pub(super) enum Matched {
    /// By its place among the app's subscribers.
    App(u32),
    Added {
        id: SubscriptionId,
        name: Span,
    },
}

/// A [`Message`] and the subscribers that it matches.
#[derive(Clone)]
pub struct Published<'a> {
    pub(super) message: Message<'a>,
    pub(super) app: Cow<'a, Arc<Compiled>>,
    pub(super) matched: Cow<'a, [Matched]>,
    /// The names of those subscribers that were added at run time.
    pub(super) names: Cow<'a, str>,
    pub(super) failed_message: Option<Box<Published<'a>>>,
    pub(super) refusal: Option<Error>,
}

impl Published<'_> {
    /// Each subscriber once: the app's in the order declared, then others in the order added.
    pub fn subscribers(&self) -> impl ExactSizeIterator<Item = Subscriber<'_>> + Clone {
        self.matched.iter().map(|&matched| match matched {
            Matched::App(at) => Subscriber {
                name: &self.app.subscribers[at as usize],
                is_orchestration: at as usize + self.app.plans.len() >= self.app.subscribers.len(),
                matched,
            },
            Matched::Added { name, .. } => Subscriber {
                name: &self.names[name.range()],
                is_orchestration: false,
                matched,
            },
        })
    }

    /// Tests the message against each subscription that there is now, and says which clauses fail.
    /// If one fails for want of a value, the body is read again to find out why.
    pub fn explain(&self) -> Explanation {
        Explanation::new(&self.app, &self.message, self.refusal.clone())
    }

    /// Why it is unrouted although it matches a receive: no instance waits for it. Only an
    /// [`Engine`](crate::Engine) knows that.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.as_ref()
    }

    /// The version of the app that matched it.
    pub(crate) fn app(&self) -> &Arc<Compiled> {
        &self.app
    }

    /// The failed message that tells of the refusal, if the port that it came through publishes those.
    pub(crate) fn failed_message_for_refusal(&self) -> Option<Message<'static>> {
        self.app.failed_message(self, self.refusal()?)
    }

    /// The same message and subscribers, borrowing nothing.
    pub fn to_static(&self) -> Published<'static> {
        let mut names = String::new();
        let copy = |subscriber: Subscriber<'_>| match subscriber.matched {
            Matched::Added { id, .. } => Matched::Added {
                id,
                name: Span::append(&mut names, subscriber.name),
            },
            matched => matched,
        };
        Published {
            message: self.message.to_static(),
            app: Cow::Owned(Arc::clone(&self.app)),
            matched: self.subscribers().map(copy).collect(),
            names: names.into(),
            failed_message: self
                .failed_message
                .as_ref()
                .map(|failed| Box::new(failed.to_static())),
            refusal: self.refusal.clone(),
        }
    }
}

impl<'a> Deref for Published<'a> {
    type Target = Message<'a>;

    fn deref(&self) -> &Message<'a> {
        &self.message
    }
}

impl fmt::Debug for Published<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subscribers: Vec<_> = self.subscribers().collect();
        f.debug_struct("Published")
            .field("message", &self.message)
            .field("subscribers", &subscribers)
            .finish()
    }
}

/// A send port, an orchestration or a subscription added at run time. It displays as its name.
#[derive(Clone, Copy)]
pub struct Subscriber<'a> {
    name: &'a str,
    is_orchestration: bool,
    pub(super) matched: Matched,
}

impl<'a> Subscriber<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Whether it is a convoy or an orchestration written in Rust, which an
    /// [`Engine`](crate::Engine) delivers to itself. One that is merely imported is not.
    pub fn is_orchestration(&self) -> bool {
        self.is_orchestration
    }

    /// What `Router::subscribe` returned, if it was added at run time.
    pub fn subscription(&self) -> Option<SubscriptionId> {
        match self.matched {
            Matched::App(_) => None,
            Matched::Added { id, .. } => Some(id),
        }
    }
}

impl PartialEq<&str> for Subscriber<'_> {
    fn eq(&self, name: &&str) -> bool {
        self.name == *name
    }
}

impl AsRef<str> for Subscriber<'_> {
    fn as_ref(&self) -> &str {
        self.name
    }
}

impl fmt::Display for Subscriber<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Subscriber<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)
    }
}

/// A record or an input that could not be published. It displays as its error.
#[derive(Clone, Debug)]
pub struct Failure<'a> {
    pub(super) error: Error,
    pub(super) whole_input: bool,
    pub(super) message: Published<'a>,
}

impl<'a> Failure<'a> {
    /// What is wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The bytes that failed, with the context of their port and envelopes.
    pub fn message(&self) -> &Message<'a> {
        &self.message
    }

    /// Whether the body is the whole input as it came, and not one record of it.
    ///
    /// A recoverable port may have handed out records before the fault: as many as the message's
    /// index less one. [`Receive::skip`](super::Receive::skip) resumes after them.
    pub fn is_whole_input(&self) -> bool {
        self.whole_input
    }
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}
