//! Gathers the records that may match an event.
//!
//! The search goes breadth first and prefetches each step as it is found, so that cache misses
//! overlap instead of queueing.

use super::Shared;
use super::bucket::Node;
use super::epoch::Pin;
use super::event::Event;
use super::memory::{Kind, Link};
use super::plan::MAX_HUBS;
use super::screen::{Screen, WIDTH, ones};
use super::sync::Ordering;

/// A key, and the place of the token that led to it.
#[derive(Clone, Copy)]
struct Lead {
    key: u64,
    token: u32,
}

#[derive(Clone, Copy)]
struct Visit {
    link: Link,
    key: u64,
    token: u32,
    /// In a leaf, the first row to screen.
    first: u32,
}

#[derive(Default)]
pub(super) struct Search {
    /// A superset of the matching records, in no order and with repeats.
    pub candidates: Vec<Link>,
    /// The keys to look up in the next round.
    leads: Vec<Lead>,
    visits: Vec<Visit>,
    /// The visits to leaves in which some rows passed their checks, with a bit for each.
    hits: Vec<(Visit, u32)>,
}

impl Search {
    /// `pin` must be on the epochs of `shared`. The candidates are live while it lasts.
    #[inline(always)]
    pub fn run(&mut self, shared: &Shared, event: &Event, screen: impl Screen, _pin: &Pin<'_>) {
        self.candidates.clear();
        self.visits.clear();
        self.hits.clear();
        for (token, fact) in (0..).zip(&event.tokens) {
            let key = fact.hash;
            look_up(shared, Lead { key, token }, &mut self.visits);
        }
        for visit in &self.visits {
            visit.link.prefetch(3);
        }
        // This bucket is in the cache, so it is screened while the others are on their way.
        let unkeyed = Link(shared.unkeyed.load(Ordering::Acquire));
        let unkeyed = Lead {
            key: 0,
            token: u32::MAX,
        }
        .visit(unkeyed);
        if unkeyed.link.kind() == Kind::Leaf {
            // SAFETY: the link was found under the pin.
            let leaf = unsafe { Node::at(unkeyed.link) };
            for chunk in 0..leaf.len().div_ceil(WIDTH) {
                let passed = screen.check(leaf.columns(), leaf.len(), chunk * WIDTH);
                let first = (chunk * WIDTH) as u32;
                push_if(
                    passed != 0,
                    &mut self.hits,
                    (Visit { first, ..unkeyed }, passed),
                );
            }
        } else if unkeyed.link != Link::NONE {
            self.visits.push(unkeyed);
        }
        for _ in 0..=MAX_HUBS {
            self.leads.clear();
            let mut next = 0;
            while let Some(&visit) = self.visits.get(next) {
                next += 1;
                self.visit(shared, event, screen, visit);
            }
            if self.leads.is_empty() {
                break;
            }
            self.visits.clear();
            for &lead in &self.leads {
                look_up(shared, lead, &mut self.visits);
            }
            for visit in &self.visits {
                visit.link.prefetch(3);
            }
        }
        for &(visit, mut passed) in &self.hits {
            // SAFETY: the link was found under the pin.
            let (leaf, first) = (unsafe { Node::at(visit.link) }, visit.first as usize);
            let (lows, highs) = leaf.ranges();
            if !lows.is_empty() {
                passed &= around(
                    screen,
                    &lows[first..],
                    &highs[first..],
                    event.sought(visit.token),
                );
            }
            for row in ones(passed.into()) {
                let record = Link(leaf.links()[first + row]);
                record.prefetch(3);
                self.candidates.push(record);
            }
        }
    }

    #[inline(always)]
    fn visit(&mut self, shared: &Shared, event: &Event, screen: impl Screen, visit: Visit) {
        let Visit { link, key, .. } = visit;
        let kind = link.kind();
        if kind == Kind::Leaf {
            // SAFETY: the link was found under the pin.
            let leaf = unsafe { Node::at(link) };
            let passed = screen.check(leaf.columns(), leaf.len(), visit.first as usize);
            push_if(passed != 0, &mut self.hits, (visit, passed));
            // The rest joins the queue. A loop here would end at a point that cannot be predicted.
            let first = visit.first + WIDTH as u32;
            push_if(
                (first as usize) < leaf.len(),
                &mut self.visits,
                Visit { first, ..visit },
            );
        } else if kind == Kind::Record {
            self.candidates.push(link);
        } else if kind == Kind::Branch {
            // SAFETY: the link was found under the pin.
            let branch = unsafe { Node::at(link) };
            let (lows, highs) = branch.ranges();
            for child in ones(around(screen, lows, highs, event.sought(visit.token)).into()) {
                let link = Link(branch.links()[child]);
                link.prefetch(8);
                self.visits.push(Visit { link, ..visit });
            }
        } else {
            // SAFETY: the link was found under the pin.
            let hub = unsafe { link.hub() };
            let link = Link(hub.rows.load(Ordering::Acquire));
            if link != Link::NONE {
                link.prefetch(8);
                self.visits.push(Visit { link, ..visit });
            }
            let classes = hub.classes.load(Ordering::Relaxed);
            for (token, fact) in (0..).zip(&event.tokens) {
                if classes >> fact.class & 1 == 1 {
                    let key = shared.tokens.below(key, fact.hash);
                    shared.table.prefetch(key);
                    self.leads.push(Lead { key, token });
                }
            }
        }
    }
}

impl Lead {
    #[inline]
    fn visit(self, link: Link) -> Visit {
        Visit {
            link,
            key: self.key,
            token: self.token,
            first: 0,
        }
    }
}

#[inline(always)]
fn look_up(shared: &Shared, lead: Lead, visits: &mut Vec<Visit>) {
    // SAFETY: `Search::run` holds a pin.
    let link = unsafe { shared.table.get(lead.key) };
    push_if(link != Link::NONE, visits, lead.visit(link));
}

/// Pushes with no branch on `is_wanted`, which is often a coin toss.
#[inline(always)]
fn push_if<I: Copy>(is_wanted: bool, items: &mut Vec<I>, item: I) {
    let len = items.len();
    items.push(item);
    // SAFETY: this keeps or drops the item just pushed, which needs no destructor.
    unsafe { items.set_len(len + usize::from(is_wanted)) };
}

/// A bit for each of the first [`WIDTH`] ranges that holds one of the sorted `words`.
#[inline(always)]
fn around(screen: impl Screen, lows: &[u64], highs: &[u64], words: &[u64]) -> u32 {
    if let [word] = *words {
        return screen.around(lows, highs, word);
    }
    let ranges = lows.iter().zip(highs).take(WIDTH).rev();
    ranges.fold(0, |bits, (&low, &high)| {
        let next = words.get(words.partition_point(|&word| word < low));
        bits << 1 | u32::from(next.is_some_and(|&word| word <= high))
    })
}
