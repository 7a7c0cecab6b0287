//! Checks the usual attributes of a start tag as bit masks, a block at a time.
//!
//! `None` never means that a tag is wrong, only that a slower routine must judge it.

use super::name::Kinds;
use super::repeats::{Names, Repeats};
use super::simd::{Block, Simd};
use super::window::Window;

/// The most attributes that [`usual`] accepts.
pub(super) const MOST_USUAL: usize = 64;

/// Reads from the end of an element's name to the first thing that is not an attribute in double
/// quotes with no prefix, and returns its index.
///
/// The caller must check that the tag ends there, inside the window, and the marks on the way.
#[inline(always)]
pub(super) fn usual<S: Simd>(
    simd: S,
    window: &Window,
    repeats: &mut Repeats,
    from: usize,
) -> Option<usize> {
    let mut round = Round::read(simd, window.block(from))?;
    if let Next::End(end) = round.next {
        if round.equals & round.equals.wrapping_sub(1) != 0 {
            let mut names = Names::new(simd, repeats);
            names.add(window.at(from), round.starts, round.equals)?;
            names.all_distinct()?;
        }
        return Some(from + end);
    }

    let mut names = Names::new(simd, repeats);
    let mut at = from;
    loop {
        names.add(window.at(at), round.starts, round.equals)?;
        at = match round.next {
            Next::End(end) => return (names.all_distinct()? <= MOST_USUAL).then_some(at + end),
            Next::Round(step) => at + step,
            Next::Value => window.find(simd, at + 64, b'"')? + 1,
        };
        if at >= window.len {
            return None;
        }
        round = Round::read(simd, window.block(at))?;
    }
}

/// The attributes in a block that begins just after an element's name or a closing quote.
struct Round {
    /// The first byte of each name, and the `=` after it.
    starts: u64,
    equals: u64,
    next: Next,
}

/// What comes after the attributes of a round. Indices are the block's.
enum Next {
    /// Not an attribute, so it should be the end of the tag.
    End(usize),
    /// More, from here.
    Round(usize),
    /// The rest of the only value.
    Value,
}

impl Round {
    /// Follows every attribute at once. Adding a bit to a run of ones carries it to the run's end,
    /// so one addition passes all the white space, and another all the names.
    #[inline(always)]
    fn read<S: Simd>(simd: S, block: &Block) -> Option<Self> {
        let quotes = simd.find(block, b'"');
        let opens = quotes & simd.find(block, b'=') << 1;
        let closes = quotes ^ opens;
        // A window holds no control characters but white space.
        let spaces = simd.find_up_to(block, b' ');
        let names = !simd.mask(
            block,
            #[inline(always)]
            |bytes| Kinds::of(simd, bytes).others(),
        );
        let initials = !simd.mask(
            block,
            #[inline(always)]
            |bytes| Kinds::of(simd, bytes).odd_initials(),
        );

        let after_spaces = spaces.wrapping_add(closes << 1 | 1) & !spaces;
        let starts = after_spaces & initials & spaces << 1;
        let equals = names.wrapping_add(starts) & !names;
        let stops = after_spaces ^ starts;
        let (reach, next) = if stops != 0 {
            (
                stops ^ (stops - 1),
                Next::End(stops.trailing_zeros() as usize),
            )
        } else if closes != 0 {
            (
                u64::MAX >> closes.leading_zeros(),
                Next::Round(64 - closes.leading_zeros() as usize),
            )
        } else if opens != 0 {
            (u64::MAX, Next::Value)
        } else {
            // A deep indent, or a name too long to see whole.
            let indent = spaces.trailing_ones() as usize;
            return (indent > 1).then(|| Self {
                starts: 0,
                equals: 0,
                next: Next::Round(indent - 1),
            });
        };
        // A stray quote, a value that ends in `=` and a name with no `="` all show as a difference.
        ((equals << 1 ^ opens) & reach == 0).then_some(Self {
            starts: starts & reach,
            equals: equals & reach,
            next,
        })
    }
}
