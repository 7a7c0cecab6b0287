//! The orchestration behind each `[[convoy]]`. It needs nothing that a user's own cannot have.

use super::{Definition, Next, Orchestration, Step};
use crate::Message;
use crate::app::Convoy;
use crate::router::BoxError;

pub(super) struct Gather {
    convoy: Convoy,
    /// The receives that later messages come through.
    followers: Vec<String>,
}

impl Gather {
    pub fn new(convoy: Convoy) -> Gather {
        let receives = convoy.definition().receives.into_iter();
        let followers = receives.filter(|receive| receive.follows.is_some());
        Gather {
            followers: followers.map(|receive| receive.name).collect(),
            convoy,
        }
    }

    /// How many messages complete the convoy, if that is fixed.
    fn count(&self) -> Option<usize> {
        let each = Some(self.convoy.each.len()).filter(|&filters| filters > 0);
        each.or(self.convoy.count.map(|count| count as usize))
    }
}

impl Orchestration for Gather {
    /// The receives of a parallel convoy that have had their message.
    type State = Vec<String>;

    fn definition(&self) -> Definition {
        self.convoy.definition()
    }

    fn on_message(
        &self,
        filled: &mut Vec<String>,
        _: &Message<'_>,
        step: &mut Step<'_>,
    ) -> Result<Next, BoxError> {
        let is_first = step.held() == 0;
        step.hold();
        if !self.convoy.each.is_empty() {
            filled.extend(step.receive().map(String::from));
        }
        if self.count().is_some_and(|count| step.held() >= count) || step.matches(Convoy::UNTIL) {
            let messages = step.release()?;
            return Ok(match step.router().wrap(&self.convoy.envelope, &messages) {
                Ok(envelope) => {
                    step.send(&envelope).following(Convoy::SET);
                    Next::finish()
                }
                Err(error) => Next::abandon(format!("its envelope cannot be made: {error}")),
            });
        }
        let next = Next::wait(self.followers.iter().filter(|name| !filled.contains(name)));
        Ok(match self.convoy.timeout {
            Some(timeout) if is_first => next.within(timeout),
            _ => next.until(step.deadline()),
        })
    }

    fn on_timeout(&self, _: &mut Vec<String>, step: &mut Step<'_>) -> Result<Next, BoxError> {
        let held = step.held();
        Ok(Next::abandon(match self.count() {
            Some(count) => format!("it timed out with {held} of {count} messages"),
            None => format!("it timed out with no message for `until` among {held}"),
        }))
    }
}
