//! One thread's side of the index.

use std::hint::select_unpredictable;
use std::mem::replace;

use super::epoch::{Pin, Reader};
use super::event::Event;
use super::memory::{Link, Record};
use super::screen::Kernel;
#[cfg(target_arch = "x86_64")]
use super::screen::{avx2, avx512};
use super::search::Search;
use super::sync::Ordering;
use super::{Index, Shared, SubscriptionId};
use crate::context::{Context, Schema};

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
    kernel: Kernel,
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
                kernel: Kernel::available().last().unwrap_or(Kernel::Portable),
                event: Event::new(shared.wants.len()),
                search: Search::default(),
                matches: Vec::new(),
            },
            claims: Vec::new(),
        }
    }

    /// The same matcher on each instruction set that the processor has, with its name, for tests and
    /// benchmarks.
    #[doc(hidden)]
    pub fn on_each_kernel(&self) -> impl Iterator<Item = (String, Matcher<T>)> {
        Kernel::available().map(|kernel| {
            let mut matcher = Matcher::new(&self.index);
            matcher.scratch.kernel = kernel;
            (format!("{kernel:?}"), matcher)
        })
    }

    /// The schema of the index's filters.
    pub fn schema(&self) -> &Schema {
        self.index.schema()
    }

    /// Grows with every change to the index.
    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.index.shared().version.load(Ordering::Acquire)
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
        // SAFETY: the caller's promise, and the kernel is one that the processor has.
        unsafe {
            match self.kernel {
                Kernel::Portable => self.gather::<T>(shared, context, pin),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx2 => self.gather_avx2::<T>(shared, context, pin),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx512 => self.gather_avx512::<T>(shared, context, pin),
            }
        }
        // SAFETY: the search found the link under the pin.
        self.matches
            .iter()
            .map(|&(_, link)| unsafe { Record::at(link) })
    }

    /// Fills `matches`. The whole match is compiled for each kernel, so that it is inlined.
    ///
    /// # Safety
    /// As for [`Scratch::find`], here and in the next two.
    #[inline(never)]
    unsafe fn gather<T>(&mut self, shared: &Shared, context: &Context<'_>, pin: &Pin<'_>) {
        let version = self.load(shared, context);
        self.search.run(shared, &self.event, &self.event.lanes, pin);
        // SAFETY: the caller's promise.
        unsafe { self.decide::<T>(version) };
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
    unsafe fn gather_avx2<T>(&mut self, shared: &Shared, context: &Context<'_>, pin: &Pin<'_>) {
        let version = self.load(shared, context);
        let screen = avx2::Tables::new(&self.event.lanes);
        self.search.run(shared, &self.event, &screen, pin);
        // SAFETY: the caller's promise.
        unsafe { self.decide::<T>(version) };
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw,bmi1,bmi2,lzcnt")]
    unsafe fn gather_avx512<T>(&mut self, shared: &Shared, context: &Context<'_>, pin: &Pin<'_>) {
        let version = self.load(shared, context);
        let screen = avx512::Wide::new(&self.event.lanes);
        self.search.run(shared, &self.event, screen, pin);
        // SAFETY: the caller's promise.
        unsafe { self.decide::<T>(version) };
    }

    /// The version comes first: it tells the event what to take in.
    #[inline(always)]
    fn load(&mut self, shared: &Shared, context: &Context<'_>) -> u64 {
        let version = shared.version.load(Ordering::Acquire);
        self.event.load(shared, context);
        version
    }

    /// Runs the candidates' programs.
    ///
    /// # Safety
    /// The candidates are live, and hold a `T`.
    #[inline(always)]
    unsafe fn decide<T>(&mut self, version: u64) {
        // SAFETY: the caller's promise.
        let record = |link| unsafe { Record::<T>::at(link) };
        let candidates = self.search.candidates.iter();
        self.matches.clear();
        self.matches
            .extend(candidates.map(|&link| (record(link).id().serial, link)));
        sort(&mut self.matches);
        let (mut kept, mut tried) = (0_usize, [Link::NONE; 2]);
        for at in 0..self.matches.len() {
            let (serial, link) = self.matches[at];
            // A filter with many groups must not be run once for each of them.
            let is_new = replace(&mut tried[usize::from(link.starts_later())], link) != link;
            let is_known = self.matches[..kept]
                .last()
                .is_some_and(|last| last.0 == serial);
            let program = record(link).program().skipping_first(link.starts_later());
            if is_new && !is_known && record(link).is_in(version) && program.holds(&self.event) {
                self.matches[kept] = (serial, link);
                kept += 1;
            }
        }
        self.matches.truncate(kept);
    }
}

/// Sorts by serial. For the usual few matches, counting the smaller ones has no branch to miss.
#[inline(always)]
fn sort(matches: &mut [(u64, Link)]) {
    const FEW: usize = 8;
    match matches.len() {
        ..=1 => {}
        len @ ..=FEW => {
            let (mut few, mut keys) = ([(0, Link::NONE); FEW], [0; FEW]);
            for at in 0..FEW {
                few[at] = matches[at.min(len - 1)];
                // The low bits break ties, and put the padding last.
                keys[at] = select_unpredictable(at < len, few[at].0 << 3, !7) | at as u64;
            }
            let mut sorted = few;
            for (key, item) in keys.iter().zip(few) {
                sorted[keys.iter().filter(|&other| other < key).count() % FEW] = item;
            }
            matches.copy_from_slice(&sorted[..len]);
        }
        _ => matches.sort_unstable_by_key(|&(serial, _)| serial),
    }
}
