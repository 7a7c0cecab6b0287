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

/// A key to look up, and the place of the token that led to it.
#[derive(Clone, Copy)]
struct Lead {
    key: u64,
    token: u32,
}

/// Part of a bucket that is still to be read.
#[derive(Clone, Copy)]
struct Visit {
    link: Link,
    /// The place of the lead to the bucket.
    lead: u32,
    /// In a leaf, the first row to screen.
    first: u32,
}

#[derive(Default)]
pub(super) struct Search {
    /// A superset of the matching records, in no order and with repeats.
    pub candidates: Vec<Link>,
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
        self.leads.clear();
        let roots = event.tokens.iter().zip(0..);
        self.leads.extend(roots.map(|(fact, token)| Lead {
            key: fact.hash,
            token,
        }));
        let mut followed = self.follow(shared, 0);
        // This bucket is in the cache, so it is screened while the others are on their way.
        self.screen_unkeyed(shared, screen);
        for _ in 0..=MAX_HUBS {
            let mut next = 0;
            while let Some(&visit) = self.visits.get(next) {
                next += 1;
                self.visit(shared, event, screen, visit);
            }
            if followed == self.leads.len() {
                break;
            }
            self.visits.clear();
            followed = self.follow(shared, followed);
        }
        self.collect_hits(event, screen);
    }

    /// Looks up the leads from `start` on, and says how many there are.
    #[inline(always)]
    fn follow(&mut self, shared: &Shared, start: usize) -> usize {
        for (Lead { key, .. }, lead) in self.leads[start..].iter().zip(start as u32..) {
            // SAFETY: `Search::run` holds a pin.
            let link = unsafe { shared.table.get(*key) };
            push_if(
                link != Link::NONE,
                &mut self.visits,
                Visit {
                    link,
                    lead,
                    first: 0,
                },
            );
        }
        for visit in &self.visits {
            visit.link.prefetch(3);
        }
        self.leads.len()
    }

    #[inline(always)]
    fn screen_unkeyed(&mut self, shared: &Shared, screen: impl Screen) {
        let link = Link(shared.unkeyed.load(Ordering::Acquire));
        let mut visit = Visit {
            link,
            lead: u32::MAX,
            first: 0,
        };
        if link.kind() == Kind::Leaf {
            // SAFETY: the link was found under the pin.
            let leaf = unsafe { Node::at(link) };
            while (visit.first as usize) < leaf.len() {
                let passed = screen.check(leaf.columns(), leaf.len(), visit.first as usize);
                push_if(passed != 0, &mut self.hits, (visit, passed));
                visit.first += WIDTH as u32;
            }
        } else if link != Link::NONE {
            self.visits.push(visit);
        }
    }

    #[inline(always)]
    fn visit(&mut self, shared: &Shared, event: &Event, screen: impl Screen, visit: Visit) {
        let (link, kind) = (visit.link, visit.link.kind());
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
            for child in ones(around(screen, lows, highs, self.sought(event, visit)).into()) {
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
            let (above, classes) = (
                self.leads[visit.lead as usize].key,
                hub.classes.load(Ordering::Relaxed),
            );
            for (fact, token) in event.tokens.iter().zip(0..) {
                if classes >> fact.class & 1 == 1 {
                    let key = shared.tokens.below(above, fact.hash);
                    shared.table.prefetch(key);
                    self.leads.push(Lead { key, token });
                }
            }
        }
    }

    #[inline(always)]
    fn collect_hits(&mut self, event: &Event, screen: impl Screen) {
        for &(visit, mut passed) in &self.hits {
            // SAFETY: the link was found under the pin.
            let (leaf, first) = (unsafe { Node::at(visit.link) }, visit.first as usize);
            let (lows, highs) = leaf.ranges();
            if !lows.is_empty() {
                passed &= around(
                    screen,
                    &lows[first..],
                    &highs[first..],
                    self.sought(event, visit),
                );
            }
            for row in ones(passed.into()) {
                let record = Link(leaf.links()[first + row]);
                record.prefetch(3);
                self.candidates.push(record);
            }
        }
    }

    /// The words to look for among the ranges of a bucket, in order.
    #[inline(always)]
    fn sought<'a>(&self, event: &'a Event, visit: Visit) -> &'a [u64] {
        // The unkeyed bucket has no lead, and no ranges to need one.
        let lead = self.leads.get(visit.lead as usize);
        lead.map_or(&[0], |lead| event.sought(lead.token))
    }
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
