//! Checks a start tag's name and attributes as bit masks.
//!
//! `None` never means that a tag is wrong, only that the plain routine must judge it.

use super::simd::{Block, Simd};
use super::window::{Window, array};
use crate::xml::scope::{BindingId, Key, SHORT_PREFIX, Scope};
use crate::xml::{Limits, chars};

/// The mask of the bytes that are not ASCII name characters. The colon is one.
#[inline(always)]
fn not_name<S: Simd>(simd: S, bytes: S::Vector) -> u64 {
    // A bit for each kind of row in the ASCII table: 2_, 3_, 4_ and 6_, 5_, 7_.
    const ROWS: [u8; 16] = [0, 0, 1, 2, 4, 8, 4, 16, 0, 0, 0, 0, 0, 0, 0, 0];
    const COLUMNS: [u8; 16] = [26, 30, 30, 30, 30, 30, 30, 30, 30, 30, 30, 4, 4, 5, 5, 12];
    simd.disjoint(
        simd.lookup(&ROWS, simd.high_nibbles(bytes)),
        simd.lookup(&COLUMNS, bytes),
    )
}

/// Copies the name at the start of `block` to `copy`. Returns its length, if that is under 64, and
/// the mask of its colons.
#[inline(always)]
pub(super) fn name<S: Simd>(simd: S, block: &Block, copy: &mut Block) -> Option<(usize, u64)> {
    let mut colons = 0;
    for part in 0..64 / S::WIDTH {
        let at = part * S::WIDTH;
        let bytes = simd.load(&block[at..]);
        simd.store(bytes, &mut copy[at..]);
        colons |= simd.equal(bytes, simd.splat(b':')) << at;
        let ends = not_name(simd, bytes) << at;
        if ends != 0 {
            return Some((ends.trailing_zeros() as usize, colons & (ends ^ (ends - 1))));
        }
    }
    None
}

/// Whether two blocks begin with the same `len` bytes, where `len` is under 64.
#[inline(always)]
pub(super) fn same_name<S: Simd>(simd: S, a: &Block, b: &Block, len: usize) -> bool {
    for part in 0..64 / S::WIDTH {
        let at = part * S::WIDTH;
        let same = simd
            .equal(simd.load(&a[at..]), simd.load(&b[at..]))
            .trailing_ones() as usize;
        if at + same >= len {
            return true;
        }
        if same < S::WIDTH {
            break;
        }
    }
    false
}

/// The length of the prefix of a name with these `colons`, if it is a well-formed qualified name.
#[inline(always)]
pub(super) fn prefix_len(name: &[u8; 128], colons: u64) -> Option<usize> {
    let len = colons.trailing_zeros() as usize;
    (colons & (colons - 1) == 0 && chars::starts_name(name[len + 1])).then_some(len)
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
fn short_key(name: &[u8; 128], len: usize) -> Key {
    const KEEP: [u8; 2 * SHORT_PREFIX] = *b"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
    Key::from_le_bytes(*array(name)) & Key::from_le_bytes(*array(&KEEP[SHORT_PREFIX - len..]))
}

/// Notices that an attribute may have the name of an earlier one in its tag.
pub(super) struct Repeats {
    /// For each hash of a name, the last tag that had one.
    last_tag: [u16; 2048],
    tag: u16,
}

impl Repeats {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            last_tag: [0; _],
            tag: 0,
        })
    }

    /// Notes the name that is the first `len` of `name`, and says if it may have been seen.
    #[inline(always)]
    fn suspects(&mut self, name: &[u8; 128], len: usize, prefixed: bool, tag: u16) -> bool {
        let word = |at: usize| u64::from_le_bytes(*array(&name[at % 64..]));
        let spare = 8 - len.min(8);
        let ends = (word(0) << (8 * spare % 64))
            .rotate_left(29)
            .wrapping_add(word(len + spare - 8) << (8 * spare % 64));
        let hash =
            (ends.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 53) as usize ^ usize::from(prefixed);
        std::mem::replace(&mut self.last_tag[hash], tag) == tag
    }
}

/// Checks the attributes of one tag, and brings its namespace declarations into scope.
pub(super) struct AttributeList<'a, S> {
    pub simd: S,
    pub window: &'a Window,
    pub repeats: &'a mut Repeats,
    pub scope: &'a mut Scope,
    pub limits: &'a Limits,
}

impl<S: Simd> AttributeList<'_, S> {
    /// Reads from the end of the element's name, and returns the index of the `>` or `/>`.
    ///
    /// The caller must check the marks up to there, which also tells whether that is inside the
    /// window, and drop the declarations if it gives the tag up.
    #[inline(always)]
    pub fn read(mut self, from: usize) -> Option<usize> {
        let (simd, window) = (self.simd, self.window);
        let tag = self.repeats.tag.wrapping_add(1);
        self.repeats.tag = tag;
        let mut quote = b'"';
        let mut count = 0;
        let mut unbound = None;
        // Each round starts outside quotes, after a name or value, so no mask needs a carry.
        let mut at = from;
        let end = loop {
            let (bytes, block) = (window.at(at), window.block(at));
            let quotes = simd.find(block, quote);
            let spaces = simd.mask(
                block,
                #[inline(always)]
                |bytes| simd.at_most(bytes, simd.splat(b' ')),
            );
            let others = simd.mask(
                block,
                #[inline(always)]
                |bytes| not_name(simd, bytes),
            );
            // From each opening quote up to its closing one.
            let quoted = simd.prefix_xor(quotes);
            let stops = others & !(spaces | quoted | quotes | (quotes & quoted) >> 1);
            let stop = stops.trailing_zeros() as usize;
            let mut reach = !stops & stops.wrapping_sub(1);
            let opens = quotes & quoted & reach;

            let ends_tag = stops != 0 && (bytes[stop] == b'>' || bytes[stop..stop + 2] == *b"/>");
            if !ends_tag {
                if opens == 0 {
                    // No whole name and opening quote in sight: a deep indent, or the other quote.
                    let indent = spaces.trailing_ones() as usize;
                    if indent > 1 && at + indent <= window.len {
                        at += indent - 1;
                    } else if bytes[stop] == b'=' && bytes[stop + 1] == quote ^ (b'"' ^ b'\'') {
                        quote = bytes[stop + 1];
                    } else {
                        return None;
                    }
                    continue;
                }
                reach = u64::MAX >> opens.leading_zeros();
            }

            // Names must follow a space, and end just where a byte comes before an opening quote.
            let names = !(others | quoted) & reach;
            let (mut starts, mut equals) = (names & !(names << 1), opens >> 1);
            if (starts & !(spaces << 1)) | ((names << 1 & !names) ^ equals) | (opens & 1) != 0 {
                return None;
            }
            count += opens.count_ones() as usize;
            let colons = simd.find(block, b':') & names;
            while starts != 0 {
                let start = starts.trailing_zeros() as usize;
                let len = (equals.trailing_zeros() as usize).wrapping_sub(start) % 64;
                let name: &[u8; 128] = array(&bytes[start..]);
                if !chars::starts_name(name[0]) || name[len] != b'=' {
                    return None;
                }
                let own_colons = colons >> start & ((1 << len) - 1);
                let mut local = 0;
                if own_colons != 0 || name.starts_with(b"xmlns=") {
                    local = self.qualified(at + start, len, own_colons, &mut unbound)?;
                }
                // Two prefixes may mean one namespace, so only local names are compared.
                let suspect = self.repeats.suspects(
                    array(&bytes[start + local % 64..]),
                    len - local,
                    local != 0,
                    tag,
                );
                if suspect && occurs(window.slice(from, at + start), &name[local..=len]) {
                    return None;
                }
                starts &= starts - 1;
                equals &= equals.wrapping_sub(1);
            }
            if ends_tag {
                break at + stop;
            }

            let closes = quotes & !reach;
            at = 1 + if closes != 0 {
                at + closes.trailing_zeros() as usize
            } else {
                self.closing_quote(at + 64, quote)?
            };
            if at >= window.len {
                return None;
            }
            if window.at(at)[0] == b'>' || window.at(at).starts_with(b"/>") {
                break at;
            }
        };
        if let Some((start, len)) = unbound {
            binding(self.scope, array(window.at(start)), len)?;
        }
        (count <= self.limits.attributes).then_some(end)
    }

    #[inline(always)]
    fn closing_quote(&self, mut at: usize, quote: u8) -> Option<usize> {
        while at < self.window.len {
            let quotes = self.simd.find(self.window.block(at), quote);
            if quotes != 0 {
                return Some(at + quotes.trailing_zeros() as usize);
            }
            at += 64;
        }
        None
    }

    /// Deals with an attribute that has a prefix or is `xmlns`. Returns where in it the local name is.
    ///
    /// One prefix may be left `unbound`, since its declaration may come later in the tag.
    #[inline(always)]
    fn qualified(
        &mut self,
        start: usize,
        len: usize,
        colons: u64,
        unbound: &mut Option<(usize, usize)>,
    ) -> Option<usize> {
        let name = array(self.window.at(start));
        if colons == 0 {
            self.declare(start + len, 0)?;
            return Some(0);
        }
        let prefix = prefix_len(name, colons)?;
        if name.starts_with(b"xmlns:") {
            self.declare(start + prefix + 1, len - prefix - 1)?;
        } else if binding(self.scope, name, prefix).is_none()
            && unbound.replace((start, prefix)).is_some()
        {
            return None;
        }
        Some(prefix + 1)
    }

    /// Binds the `len` bytes at `start` to the value after them, if that needs no decoding.
    #[inline(always)]
    fn declare(&mut self, start: usize, len: usize) -> Option<()> {
        let (simd, window, scope, limits) = (self.simd, self.window, &mut *self.scope, self.limits);
        simd.enter(
            #[inline(always)]
            move || {
                let name: &[u8; 128] = array(window.at(start));
                let (prefix, quote, value) = (&name[..len], name[len + 1], start + len + 2);
                let mut end = value;
                loop {
                    if end >= window.len {
                        return None;
                    }
                    let block = window.block(end);
                    let blanks = simd.mask(
                        block,
                        #[inline(always)]
                        |bytes| simd.at_most(bytes, simd.splat(0x1F)),
                    );
                    let stops = simd.find(block, quote) | simd.find(block, b'&') | blanks;
                    end += stops.trailing_zeros() as usize;
                    if stops != 0 {
                        break;
                    }
                }
                let uri = window.slice(value, end);
                let fits = scope.len() < limits.namespaces
                    && scope.bytes() + len + uri.len() <= limits.tag;
                if window.at(end)[0] != quote || !fits || Scope::objection(prefix, uri).is_some() {
                    return None;
                }
                if len <= SHORT_PREFIX {
                    scope.bind_key(short_key(name, len), prefix, uri)
                } else {
                    scope.bind(prefix, uri)
                }
                Some(())
            },
        )
    }
}

#[cold]
fn occurs(earlier: &[u8], name_and_equals: &[u8]) -> bool {
    memchr::memmem::find(earlier, name_and_equals).is_some()
}
