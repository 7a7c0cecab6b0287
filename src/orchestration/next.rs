//! What an instance does after a step.

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

use super::codec::put;

/// What an instance does after a step: wait or end.
#[derive(Clone, Debug)]
#[must_use]
pub struct Next(pub(super) Course);

#[derive(Clone, Debug)]
pub(super) enum Course {
    /// The receives' names are in their stored form.
    Wait(Vec<u8>, Deadline),
    Finish,
    Abandon(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Deadline {
    Never,
    After(Duration),
    At(Timestamp),
}

impl Next {
    /// Waits for a message on any of the named receives, whose sets must be initialised.
    pub fn wait(receives: impl IntoIterator<Item: AsRef<str>>) -> Next {
        let mut names = Vec::with_capacity(32);
        for name in receives {
            put(&mut names, name.as_ref().as_bytes());
        }
        Next(Course::Wait(names, Deadline::Never))
    }

    /// Waits for nothing but a time-out.
    pub fn sleep(duration: Duration) -> Next {
        Next(Course::Wait(Vec::new(), Deadline::After(duration)))
    }

    /// Ends the instance. Any message that it still holds is suspended.
    pub fn finish() -> Next {
        Next(Course::Finish)
    }

    /// Ends the instance, and suspends this step's message and those it holds, for `reason`. With
    /// none of either, the time-out is reported as failed. What the step sent is still published.
    pub fn abandon(reason: impl Display) -> Next {
        Next(Course::Abandon(reason.to_string()))
    }

    /// Makes a wait time out after `duration`.
    pub fn within(self, duration: Duration) -> Next {
        self.with_deadline(Deadline::After(duration))
    }

    /// Makes a wait time out at `deadline`. With [`Step::deadline`](super::Step::deadline), one
    /// time-out spans several waits.
    pub fn until(self, deadline: impl Into<Option<Timestamp>>) -> Next {
        self.with_deadline(deadline.into().map_or(Deadline::Never, Deadline::At))
    }

    fn with_deadline(mut self, new: Deadline) -> Next {
        if let Course::Wait(_, deadline) = &mut self.0 {
            *deadline = new;
        }
        self
    }
}

impl Deadline {
    /// The time that it stands for, rounded up to what a record can hold.
    pub fn resolve(self, now: Timestamp) -> Option<Timestamp> {
        let exact = match self {
            Deadline::Never => return None,
            Deadline::After(duration) => now.checked_add(duration).unwrap_or(Timestamp::MAX),
            Deadline::At(deadline) => deadline,
        };
        let microseconds = exact.as_microsecond() + i64::from(exact.subsec_nanosecond() % 1000 > 0);
        let last = Timestamp::MAX.as_second() * 1_000_000;
        Timestamp::from_microsecond(microseconds.min(last)).ok()
    }
}
