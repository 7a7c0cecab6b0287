//! Names, as bit masks.

use xmlparser::XmlCharExt;

use super::simd::{Block, Simd};
use super::window::array;
use crate::xml::chars;
use crate::xml::scope::{BindingId, Key, SHORT_PREFIX, Scope};

/// ASCII name characters but the colon, each with one bit of its kind.
#[derive(Clone, Copy)]
pub(super) struct Kinds<S: Simd> {
    simd: S,
    rows: S::Vector,
    columns: S::Vector,
}

impl<S: Simd> Kinds<S> {
    #[inline(always)]
    pub fn of(simd: S, bytes: S::Vector) -> Self {
        // The bits stand for: `-.`, digits, `A-O` and `a-o`, `P-Z_`, `p-z` but `x`, and `x`.
        const ROWS: [u8; 16] = [0, 0, 1, 2, 4, 8, 4, 48, 0, 0, 0, 0, 0, 0, 0, 0];
        const COLUMNS: [u8; 16] = [26, 30, 30, 30, 30, 30, 30, 30, 46, 30, 28, 4, 4, 5, 5, 12];
        Self {
            simd,
            rows: simd.lookup(&ROWS, simd.high_nibbles(bytes)),
            columns: simd.lookup(&COLUMNS, bytes),
        }
    }

    /// The mask of the bytes that are of no kind.
    #[inline(always)]
    pub fn others(self) -> u64 {
        self.simd.disjoint(self.rows, self.columns)
    }

    /// The mask of the bytes that cannot begin a name, and of `x`, which may begin `xmlns`.
    #[inline(always)]
    pub fn odd_initials(self) -> u64 {
        self.simd.disjoint(
            self.simd.and(self.rows, self.simd.splat(4 | 8 | 16)),
            self.columns,
        )
    }
}

/// Copies the first `len` bytes of `block`, and returns the mask of those that would end a prefix
/// or a local name. Those not copied are all among them.
#[inline(always)]
pub(super) fn copy_and_delimit<S: Simd>(
    simd: S,
    block: &Block,
    copy: &mut Block,
    len: usize,
) -> u64 {
    let mut ends = beyond(len);
    for part in 0..len / S::WIDTH {
        let at = part * S::WIDTH;
        let bytes = simd.load(&block[at..]);
        simd.store(bytes, &mut copy[at..]);
        ends |= Kinds::of(simd, bytes).others() << at;
    }
    ends
}

/// The second place in a mask from [`copy_and_delimit`], or `len` if there is none before that.
#[inline(always)]
pub(super) fn second_end(ends: u64, len: usize) -> usize {
    (ends & ends.wrapping_sub(1) | beyond(len)).trailing_zeros() as usize
}

#[inline(always)]
fn beyond(len: usize) -> u64 {
    u64::MAX.unbounded_shl(len as u32)
}

/// How many of their first `len` bytes two blocks have in common before they differ.
#[inline(always)]
pub(super) fn common_len<S: Simd>(simd: S, a: &Block, b: &Block, len: usize) -> usize {
    let mut same = 0;
    for part in 0..len / S::WIDTH {
        let at = part * S::WIDTH;
        same |= simd.equal(simd.load(&a[at..]), simd.load(&b[at..])) << at;
    }
    same.trailing_ones() as usize
}

/// Where the local name is in `name`, and where that ends, given the `ends` of a whole block.
/// The name must begin as [`may_start`] says. What follows it is for the caller to check.
#[inline(always)]
pub(super) fn divide(name: &[u8; 128], ends: u64) -> Option<(usize, usize)> {
    let first = ends.trailing_zeros() as usize;
    let (local, len) = if first < 63 && name[first] == b':' && may_start(name[first + 1]) {
        (first + 1, second_end(ends, 64))
    } else {
        (0, first)
    };
    if name[len].is_ascii() {
        Some((local, len))
    } else {
        divide_beyond_ascii(name)
    }
}

#[inline(always)]
pub(super) fn may_start(byte: u8) -> bool {
    chars::starts_name(byte) || !byte.is_ascii()
}

#[inline(never)]
fn divide_beyond_ascii(name: &[u8; 128]) -> Option<(usize, usize)> {
    let len = name[..=64]
        .iter()
        .position(|&byte| byte.is_ascii() && byte != b':' && !chars::continues_name(byte))?;
    let whole = str::from_utf8(&name[..len]).ok()?;
    let is_name = |part: &str| {
        let mut rest = part.chars();
        rest.next()
            .is_some_and(|first| first != ':' && first.is_xml_name_start())
            && rest.all(|c| c != ':' && c.is_xml_name())
    };
    match whole.split_once(':') {
        Some((prefix, local)) => {
            (is_name(prefix) && is_name(local)).then_some((prefix.len() + 1, len))
        }
        None => is_name(whole).then_some((0, len)),
    }
}

/// The binding of the prefix that is the first `len` of `name`.
#[inline(always)]
pub(super) fn binding(scope: &Scope, name: &[u8; 128], len: usize) -> Option<BindingId> {
    if len <= SHORT_PREFIX {
        scope.find_short(short_key(name, len))
    } else {
        scope.find(&name[..len])
    }
}

#[inline(always)]
pub(super) fn short_key(name: &[u8; 128], len: usize) -> Key {
    Key::from_le_bytes(*array(name)) & Scope::key_mask(len)
}
