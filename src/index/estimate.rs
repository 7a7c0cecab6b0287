//! Guesses how often events pass a test, from the constants that filters use: a value that many
//! filters name is likely to be common in events too. A bad guess costs time, never a match.

use super::attribute::Attribute;

const COUNTERS: usize = 1 << 16;
/// All counts are halved at this total, so that the guesses follow the current filters.
const MEMORY: u32 = 1 << 18;
const SAMPLES: usize = 16;

pub(super) struct Estimator {
    /// Mentions of each token, with tokens sharing counters at random.
    counters: Box<[u16]>,
    total: u32,
    attributes: Vec<History>,
}

#[derive(Clone, Default)]
struct History {
    mentions: u32,
    /// How often a new row has lately had a bucket to itself.
    alone: f32,
    /// The latest ends of ranges, oldest first.
    samples: Vec<u64>,
}

impl Estimator {
    pub fn new(attributes: usize) -> Estimator {
        Estimator {
            counters: vec![0; COUNTERS].into(),
            total: 0,
            attributes: vec![History::default(); attributes],
        }
    }

    /// Notes a mention of `token`, and gives its share of the attribute's mentions.
    pub fn mention(&mut self, attribute: Attribute, token: u64) -> f32 {
        let at = token as usize % COUNTERS;
        if self.total == MEMORY || self.counters[at] == u16::MAX {
            self.total /= 2;
            self.counters.iter_mut().for_each(|count| *count /= 2);
            self.attributes.iter_mut().for_each(|a| a.mentions /= 2);
        }
        let mentions = &mut self.attributes[attribute.index()].mentions;
        self.counters[at] += 1;
        self.total += 1;
        *mentions += 1;
        let noise = self.total as f32 / COUNTERS as f32;
        let count = (f32::from(self.counters[at]) - noise).max(1.0);
        // The first few mentions of an attribute say little about how common their values are.
        (count / (*mentions + 4) as f32).min(1.0)
    }

    /// Notes a range, and gives the share of values that it seems to cover.
    pub fn range(&mut self, attribute: Attribute, (low, high): (u64, u64)) -> f32 {
        let samples = &mut self.attributes[attribute.index()].samples;
        let inside = samples.iter().filter(|word| (low..=high).contains(word));
        let counted = inside.count() as f32 / SAMPLES as f32;
        let ends = [low, high].into_iter();
        samples.extend(ends.filter(|&end| end != 0 && end != u64::MAX));
        samples.drain(..samples.len().saturating_sub(SAMPLES));
        // Counting cannot tell narrow from very narrow; the width can.
        let least = samples.iter().fold(u64::MAX, |least, &s| least.min(s));
        let most = samples.iter().fold(0, |most, &s| most.max(s));
        let width = high.saturating_sub(low) as f32 + 1.0;
        counted
            .max(width / (most.saturating_sub(least) as f32 + 1.0))
            .min(0.5)
    }

    /// Notes whether a row has a bucket to itself, and says whether nearly all do, as with ids.
    pub fn is_key(&mut self, attribute: Attribute, is_alone: bool) -> bool {
        let alone = &mut self.attributes[attribute.index()].alone;
        *alone += (f32::from(is_alone) - *alone) / 64.0;
        is_alone && *alone > 0.98
    }
}
