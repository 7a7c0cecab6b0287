//! Decides where each group of a new subscription is filed.

use super::Shared;
use super::attribute::{Attribute, Tenants};
use super::bucket::{self, EVERYTHING, Row};
use super::condition::{Conditions, Finder, Hint};
use super::estimate::Estimator;
use super::memory::Link;
use super::program::Program;
use super::screen::{self, CHECKS, Check, NO_CHECK};
use super::token::Probe;

/// The most hubs on the way to a row.
pub(super) const MAX_HUBS: usize = 7;
/// Only a group's best conditions are considered, one for each bit of a `u32`.
const CONDITIONS: usize = 32;

/// One thing to do to file a subscription.
#[derive(Clone, Copy)]
pub(super) enum Filing {
    /// Add a row to the bucket at a key, or with `None` to the one that every event visits.
    Row(Option<u64>, Row),
    /// Pass through the bucket at `key`, making it a hub, by tokens of these classes.
    Hub { key: u64, classes: u64 },
}

pub(super) struct Planner {
    /// The plan. Its rows have no record yet.
    pub filings: Vec<Filing>,
    pub tenants: Tenants,
    estimator: Estimator,
    conditions: Conditions,
}

/// How a group came to a place.
#[derive(Clone, Copy)]
struct Way {
    hub: Option<u64>,
    /// A bit for each condition filed under so far.
    used: u32,
    /// How many rows the group may still become by this way.
    budget: usize,
}

impl Planner {
    pub fn new(attributes: usize) -> Planner {
        Planner {
            filings: Vec::new(),
            tenants: Tenants::default(),
            estimator: Estimator::new(attributes),
            conditions: Conditions::default(),
        }
    }

    /// Plans the filing of `program`, and has events give the tokens and codes that it needs.
    ///
    /// # Safety
    /// The caller is the writer of `shared`.
    pub unsafe fn plan(&mut self, shared: &Shared, program: Program<'_>) {
        self.filings.clear();
        for group in program.groups() {
            self.conditions.all.clear();
            self.conditions.anchors.clear();
            let mut finder = Finder {
                shared,
                estimator: &mut self.estimator,
                found: &mut self.conditions,
            };
            finder.group(group);
            let conditions = &mut self.conditions.all;
            // Among equals the later wins, as filters tend to go from the general to the specific.
            conditions.reverse();
            conditions.sort_by(|a, b| a.cost.total_cmp(&b.cost));
            conditions.truncate(CONDITIONS);
            if conditions.is_empty() {
                let row = self.row(shared, EVERYTHING, u32::MAX);
                self.filings.push(Filing::Row(None, row));
                continue;
            }
            // Lists multiply when one is filed below another; the budget keeps that linear.
            let way = Way {
                hub: None,
                used: 0,
                budget: 8 + 2 * self.conditions.anchors.len(),
            };
            // SAFETY: the caller's promise.
            unsafe { self.file(shared, 0, way) };
        }
    }

    /// Files the group under each anchor of one condition, or further on where that is crowded.
    unsafe fn file(&mut self, shared: &Shared, condition: usize, way: Way) {
        let Conditions { all, anchors } = &self.conditions;
        let own = all[condition].anchors.clone();
        let used = way.used | 1 << condition;
        let budget = way.budget / own.len().max(1);
        let next = (condition + 1..all.len())
            .find(|&next| all[next].anchors.len() <= budget)
            .filter(|_| used.count_ones() as usize <= MAX_HUBS)
            .map(|next| {
                let anchors = anchors[all[next].anchors.clone()].iter();
                let classes = anchors.map(|anchor| 1 << anchor.probe.class(anchor.attribute));
                (next, classes.fold(0, |all, class| all | class))
            });
        for at in own {
            let anchor = self.conditions.anchors[at];
            shared.wants[anchor.attribute.index()].enable(anchor.probe);
            let below = |hub| shared.tokens.below(hub, anchor.token);
            let key = way.hub.map_or(anchor.token, below);
            // SAFETY: the writer's links are live.
            let (is_empty, is_crowded) = unsafe {
                let bucket = shared.table.get(key);
                (bucket == Link::NONE, bucket::is_crowded(bucket))
            };
            if let Some((next, classes)) = next.filter(|_| is_crowded && anchor.range == EVERYTHING)
            {
                self.filings.push(Filing::Hub { key, classes });
                let hub = Some(key);
                // SAFETY: the caller's promise.
                unsafe { self.file(shared, next, Way { hub, used, budget }) };
                continue;
            }
            // An event that has an id nearly always matches the rest too. With no checks the table
            // links straight to the record, which saves a cache miss.
            let is_key = matches!(anchor.probe, Probe::Equal)
                && self.estimator.is_key(anchor.attribute, is_empty);
            let row = self.row(shared, anchor.range, if is_key { u32::MAX } else { used });
            self.filings.push(Filing::Row(Some(key), row));
        }
    }

    /// A row that checks the most telling conditions that are not `used`.
    fn row(&mut self, shared: &Shared, range: (u64, u64), used: u32) -> Row {
        let mut row = Row {
            record: Link::NONE,
            range,
            checks: [NO_CHECK; CHECKS],
        };
        let conditions = self.conditions.all.iter().enumerate();
        let hints = conditions
            .filter(|&(at, condition)| used >> at & 1 == 0 && condition.share < 0.95)
            .filter_map(|(_, condition)| condition.hint);
        for (place, (attribute, hint)) in row.checks.iter_mut().zip(hints) {
            *place = check(shared, &mut self.tenants, attribute, hint);
        }
        row
    }
}

fn check(shared: &Shared, tenants: &mut Tenants, attribute: Attribute, hint: Hint) -> Check {
    let wants = &shared.wants[attribute.index()];
    match hint {
        Hint::Present => [wants.hash_lane(tenants), 1, u16::MAX - 1],
        Hint::Equal { token } => [wants.hash_lane(tenants), screen::hash_code(token), 0],
        Hint::Within { range: (low, high) } => {
            let lane = wants.order_lane(tenants, if low == 0 { high } else { low });
            let [low, high] = [low, high].map(|word| screen::order_code(word, wants.origin()));
            [lane, low, high.saturating_sub(low)]
        }
    }
}
