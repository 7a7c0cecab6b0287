//! Gathers the records that may match an event.
//!
//! The search goes breadth first and prefetches each step as it is found, so that cache misses
//! overlap instead of queueing.

use super::Shared;
use super::bucket::Node;
use super::epoch::Pin;
use super::event::{Event, Token};
use super::memory::{Kind, Link};
use super::plan::MAX_HUBS;
use super::screen::{WIDTH, ones};
use super::sync::Ordering;

/// A key, and the run of tokens that led to it. Only a `many` property makes a run longer than one.
#[derive(Clone, Copy, Default)]
struct Lead {
    key: u64,
    first: u32,
    count: u32,
}

#[derive(Default)]
pub(super) struct Search {
    /// A superset of the matching records, in no order and with repeats.
    pub candidates: Vec<Link>,
    /// The leads from the top of the index.
    roots: Vec<Lead>,
    leads: Vec<Lead>,
    visits: Vec<(Link, Lead)>,
}

impl Search {
    /// `pin` must be on the epochs of `shared`. The candidates are live while it lasts.
    #[inline]
    pub fn run(&mut self, shared: &Shared, event: &Event, _pin: &Pin<'_>) {
        self.candidates.clear();
        self.visits.clear();
        self.leads.clear();
        self.roots.clear();
        let mut first = 0;
        for run in event.runs() {
            let (key, count) = (run[0].hash, run.len() as u32);
            self.roots.push(Lead { key, first, count });
            first += count;
        }
        let unkeyed = Link(shared.unkeyed.load(Ordering::Acquire));
        if unkeyed != Link::NONE {
            self.visits.push((unkeyed, Lead::default()));
        }
        look_up(shared, &self.roots, &mut self.visits);
        for _ in 0..=MAX_HUBS {
            let mut next = 0;
            while let Some(&(link, lead)) = self.visits.get(next) {
                next += 1;
                self.visit(shared, event, link, lead);
            }
            if self.leads.is_empty() {
                break;
            }
            self.visits.clear();
            look_up(shared, &self.leads, &mut self.visits);
            self.leads.clear();
        }
    }

    #[inline]
    fn visit(&mut self, shared: &Shared, event: &Event, link: Link, lead: Lead) {
        let tokens = &event.tokens[lead.first as usize..][..lead.count as usize];
        match link.kind() {
            Kind::Record => self.candidates.push(link),
            Kind::Leaf => {
                // SAFETY: the link was found under the pin.
                let leaf = unsafe { Node::at(link) };
                let rows = leaf.links.len();
                for first in (0..rows).step_by(WIDTH) {
                    let mut passed = event.lanes.screen(leaf.columns, rows, first);
                    if !leaf.lows.is_empty() {
                        passed &= around(&leaf.lows[first..], &leaf.highs[first..], tokens);
                    }
                    for row in ones(passed.into()) {
                        let record = Link(leaf.links[first + row]);
                        record.prefetch(3);
                        self.candidates.push(record);
                    }
                }
            }
            Kind::Branch => {
                // SAFETY: the link was found under the pin.
                let branch = unsafe { Node::at(link) };
                for child in ones(around(branch.lows, branch.highs, tokens).into()) {
                    let child = Link(branch.links[child]);
                    child.prefetch(4);
                    self.visits.push((child, lead));
                }
            }
            Kind::Hub => {
                // SAFETY: the link was found under the pin.
                let hub = unsafe { link.hub() };
                let rows = Link(hub.rows.load(Ordering::Acquire));
                if rows != Link::NONE {
                    rows.prefetch(4);
                    self.visits.push((rows, lead));
                }
                let classes = hub.classes.load(Ordering::Relaxed);
                for root in &self.roots {
                    if classes >> event.tokens[root.first as usize].class & 1 == 1 {
                        let key = shared.tokens.below(lead.key, root.key);
                        shared.table.prefetch(key);
                        self.leads.push(Lead { key, ..*root });
                    }
                }
            }
        }
    }
}

#[inline]
fn look_up(shared: &Shared, leads: &[Lead], visits: &mut Vec<(Link, Lead)>) {
    let start = visits.len();
    for &lead in leads {
        // SAFETY: `Search::run` holds a pin.
        let link = unsafe { shared.table.get(lead.key) };
        // Pushing and taking back needs no branch on whether the key was there.
        let kept = visits.len() + usize::from(link != Link::NONE);
        visits.push((link, lead));
        visits.truncate(kept);
    }
    for (link, _) in &visits[start..] {
        link.prefetch(3);
    }
}

/// A bit for each of the first [`WIDTH`] ranges that holds the word of one of `tokens`.
#[inline]
fn around(lows: &[u64], highs: &[u64], tokens: &[Token]) -> u32 {
    let ranges = lows.iter().zip(highs).take(WIDTH).rev();
    match tokens {
        // The bucket that every event visits has no ranges.
        [] => u32::MAX >> WIDTH.saturating_sub(lows.len()),
        [Token { word, .. }] => ranges.fold(0, |bits, (low, high)| {
            bits << 1 | u32::from((low <= word) & (word <= high))
        }),
        _ => ranges.fold(0, |bits, (&low, &high)| {
            let next = tokens.get(tokens.partition_point(|token| token.word < low));
            bits << 1 | u32::from(next.is_some_and(|token| token.word <= high))
        }),
    }
}
