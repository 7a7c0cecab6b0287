//! One thread's side of the index.

use super::epoch::{Pin, Reader};
use super::event::Event;
use super::memory::{Link, Record};
use super::search::Search;
use super::sync::Ordering;
use super::{Index, Shared, SubscriptionId};
use crate::context::Context;

/// One thread's scratch space for matching. Between calls it holds back no subscription.
///
/// A context may have another schema than the index. Its properties are then looked up by
/// namespace, name and type, which is slower.
pub struct Matcher<T> {
    index: Index<T>,
    reader: Reader,
    scratch: Scratch,
    claims: Vec<SubscriptionId>,
}

struct Scratch {
    event: Event,
    search: Search,
    /// The serial and record of each match.
    matches: Vec<(u64, Link)>,
}

impl<T> Matcher<T> {
    pub(super) fn new(index: &Index<T>) -> Self {
        let shared = index.shared();
        Matcher {
            index: index.clone(),
            reader: shared.epochs.reader(),
            scratch: Scratch {
                event: Event::new(shared.wants.len()),
                search: Search::default(),
                matches: Vec::new(),
            },
            claims: Vec::new(),
        }
    }

    /// Reports each subscription that `context` matches, once, in order of subscription.
    ///
    /// This sees one version of the index, takes no lock and, once warm, allocates nothing. It
    /// only reads: a one-shot subscription stays until it is claimed.
    ///
    /// `visit` may change the index. While it runs, nothing that is unsubscribed is freed, so hand
    /// slow work on to another thread.
    pub fn for_each_match(
        &mut self,
        context: &Context<'_>,
        mut visit: impl FnMut(SubscriptionId, &T),
    ) {
        let shared = self.index.shared();
        let pin = self.reader.pin(&shared.epochs);
        // SAFETY: the pin is on this index, whose records hold a `T`.
        for record in unsafe { self.scratch.find::<T>(shared, context, &pin) } {
            visit(record.id(), record.payload());
        }
    }

    /// As [`Matcher::for_each_match`], but first [claims](Index::claim) the one-shot subscriptions
    /// among the matches. If another thread wins one of them, this matches again, so each is
    /// reported to exactly one caller.
    pub fn deliver(&mut self, context: &Context<'_>, mut visit: impl FnMut(SubscriptionId, &T)) {
        let shared = self.index.shared();
        loop {
            let pin = self.reader.pin(&shared.epochs);
            // SAFETY: the pin is on this index, whose records hold a `T`.
            let matches = unsafe { self.scratch.find::<T>(shared, context, &pin) };
            let one_shots = matches.clone().filter(Record::is_once);
            self.claims.clear();
            self.claims.extend(one_shots.map(|record| record.id()));
            if self.claims.is_empty() || self.index.claim(&self.claims) {
                return matches.for_each(|record| visit(record.id(), record.payload()));
            }
        }
    }
}

impl Scratch {
    /// # Safety
    /// `pin` is on the epochs of `shared`, whose records hold a `T`.
    #[inline]
    unsafe fn find<'a, T: 'a>(
        &'a mut self,
        shared: &Shared,
        context: &Context<'_>,
        pin: &'a Pin<'_>,
    ) -> impl Iterator<Item = Record<'a, T>> + Clone + use<'a, T> {
        // SAFETY: the search found the link under the pin.
        let record = |link| unsafe { Record::<T>::at(link) };
        let version = shared.version.load(Ordering::Acquire);
        self.event.load(shared, context);
        self.search.run(shared, &self.event, pin);

        let candidates = &mut self.search.candidates;
        // A filter with many groups could otherwise be run once for each of them.
        if candidates.len() > 64 {
            candidates.sort_unstable();
            candidates.dedup();
        }
        self.matches.clear();
        for &link in &*candidates {
            let record = record(link);
            if record.is_in(version) && record.program().holds(&self.event) {
                self.matches.push((record.id().serial, link));
            }
        }
        self.matches.sort_unstable_by_key(|&(serial, _)| serial);
        self.matches.dedup();
        self.matches.iter().map(move |&(_, link)| record(link))
    }
}
