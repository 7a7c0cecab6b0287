//! Whether a send port's destination is keeping up. Only such a port may hold others back.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lock;

/// A destination that has answered none of its open sends for this long has stalled.
const STALL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Pace(Mutex<Sends>);

#[derive(Default)]
struct Sends {
    open: u32,
    /// Since when some send has been open and none has ended.
    silent_since: Option<Instant>,
    latest_failed: bool,
}

impl Pace {
    pub fn begin(&self) {
        let mut sends = lock(&self.0);
        sends.open += 1;
        sends.silent_since.get_or_insert_with(Instant::now);
    }

    pub fn end(&self, arrived: bool) {
        let mut sends = lock(&self.0);
        sends.open -= 1;
        sends.silent_since = (sends.open > 0).then(Instant::now);
        sends.latest_failed = !arrived;
    }

    pub fn is_moving(&self) -> bool {
        let sends = lock(&self.0);
        !sends.latest_failed
            && sends
                .silent_since
                .is_none_or(|since| since.elapsed() < STALL)
    }
}
