//! Decides where each group of a new subscription is filed.

use super::Shared;
use super::attribute::{Attribute, Tenants};
use super::bucket::{self, EVERYTHING, LEAF, Row};
use super::condition::{Condition, Conditions, Finder, Hint};
use super::estimate::Estimator;
use super::memory::Link;
use super::program::Program;
use super::screen::{self, CHECKS, Check, NO_CHECK};
use super::sync::Ordering;
use super::token::Probe;
use crate::context::Type;

/// The most hubs on the way to a row.
pub(super) const MAX_HUBS: usize = 7;
/// Only a group's best conditions are considered, one for each bit of a `u32`.
const CONDITIONS: usize = 32;

/// Screening this many groups takes less time than looking up an event's tokens, so the first to
/// come are not filed under any. One-shot subscriptions always are: they come in millions.
const FEW: usize = LEAF;
/// A bucket is crowded with this many rows, for a group whose next condition no check can test.
const UNSCREENED: usize = 8;
/// A check that nearly every event passes is not worth its lane.
const TELLING: f32 = 0.95;

/// One thing to do to file a subscription.
#[derive(Clone, Copy)]
pub(super) enum Filing {
    /// Add a row to the bucket at a key, or with `None` to the one that every event visits.
    Row(Option<u64>, Row),
    /// Pass through the bucket at `key`, making it a hub, by tokens of these classes.
    Hub { key: u64, classes: u64 },
}

pub(super) struct Planner {
    /// The plan. Its rows do not link to their record yet.
    pub filings: Vec<Filing>,
    pub tenants: Tenants,
    estimator: Estimator,
    conditions: Conditions,
    /// The places of the conditions, rarest first.
    by_share: Vec<usize>,
    /// Whether the group is not its program's first.
    is_later: bool,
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
            by_share: Vec::new(),
            is_later: false,
        }
    }

    /// Plans the filing of `program`, and has events give the tokens and codes that it needs.
    ///
    /// # Safety
    /// The caller is the writer of `shared`.
    pub unsafe fn plan(&mut self, shared: &Shared, program: Program<'_>, once: bool) {
        self.filings.clear();
        for (at, group) in program.groups().enumerate() {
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
            self.by_share.clear();
            self.by_share.extend(0..conditions.len());
            self.by_share
                .sort_by(|&a, &b| conditions[a].share.total_cmp(&conditions[b].share));
            self.is_later = at > 0;
            // SAFETY: the writer's links are live.
            let unkeyed = unsafe { bucket::size(Link(shared.unkeyed.load(Ordering::Relaxed))) };
            let has_room = !once && unkeyed.saturating_add(self.filings.len()) < FEW;
            if conditions
                .first()
                .is_none_or(|best| has_room && is_screened_well(shared, best))
            {
                let row = self.row(shared, EVERYTHING, 0, f32::INFINITY);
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
                let classes = classes.fold(0, |all, class| all | class);
                let is_screened = is_screened_well(shared, &all[next]);
                (
                    next,
                    classes,
                    if is_screened {
                        LEAF
                    } else {
                        UNSCREENED.min(LEAF)
                    },
                )
            });
        for at in own {
            let anchor = self.conditions.anchors[at];
            shared.wants[anchor.attribute.index()].enable(anchor.probe);
            let below = |hub| shared.tokens.below(hub, anchor.token);
            let key = way.hub.map_or(anchor.token, below);
            // SAFETY: the writer's links are live.
            let size = unsafe { bucket::size(shared.table.get(key)) };
            if let Some((next, classes, crowd)) = next
                && size >= crowd
                && anchor.range == EVERYTHING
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
                && self.estimator.is_key(anchor.attribute, size == 0);
            let skipped = match anchor.range {
                _ if is_key => u32::MAX,
                EVERYTHING => used,
                // A leaf's exact ranges are read only for rows that pass their checks.
                _ => way.used,
            };
            let row = self.row(shared, anchor.range, skipped, TELLING);
            self.filings.push(Filing::Row(Some(key), row));
        }
    }

    /// A row that checks the best conditions that are not `skipped` and whose share is below `most`.
    fn row(&mut self, shared: &Shared, range: (u64, u64), skipped: u32, most: f32) -> Row {
        let mut row = Row {
            record: Link::NONE.starting_later(self.is_later),
            range,
            checks: [NO_CHECK; CHECKS],
        };
        let conditions = self
            .by_share
            .iter()
            .map(|&at| (at, &self.conditions.all[at]));
        let hints = conditions
            .filter(|&(at, condition)| skipped >> at & 1 == 0 && condition.share < most)
            .filter_map(|(_, condition)| condition.hint);
        for (place, (attribute, hint)) in row.checks.iter_mut().zip(hints) {
            *place = check(shared, &mut self.tenants, attribute, hint);
        }
        row
    }
}

/// Whether a check can do the work of filing under `condition`.
fn is_screened_well(shared: &Shared, condition: &Condition) -> bool {
    condition.hint.is_some_and(|(attribute, hint)| {
        let property = &shared.schema[attribute.property()];
        // Strings often differ only after the eight bytes that an order code sees.
        let is_blind = matches!(hint, Hint::Within { .. }) && property.kind == Type::String;
        !property.many && !is_blind
    })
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
