//! Checks a start tag's attributes as bit masks, a block at a time.
//!
//! `None` never means that a tag is wrong, only that a slower routine must judge it. The caller of
//! either routine here must check the marks up to the end that it returns, which also tells whether
//! that is inside the window.

use super::name::{self, Kinds};
use super::simd::{Block, Simd};
use super::window::{Window, array};
use crate::xml::scope::{SHORT_PREFIX, Scope};
use crate::xml::{Limits, chars};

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

/// The masks of a block that the grammar of attributes is about.
struct Classes {
    spaces: u64,
    names: u64,
    /// What a name may begin with.
    initials: u64,
    /// Opening quotes, each after `=`.
    opens: u64,
    /// All the other quotes.
    closes: u64,
}

impl Classes {
    /// Follows every attribute at once. Adding a bit to a run of ones carries it to the run's end,
    /// so one addition passes all the white space, and another all the names.
    #[inline(always)]
    fn round(self) -> Option<Round> {
        let Self {
            spaces,
            names,
            initials,
            opens,
            closes,
        } = self;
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
            return (indent > 1).then(|| Round {
                starts: 0,
                equals: 0,
                next: Next::Round(indent - 1),
            });
        };
        // A stray quote of either kind, or a name with no `="` after it, shows as a difference.
        ((equals << 1 ^ opens) & reach == 0).then_some(Round {
            starts: starts & reach,
            equals: equals & reach,
            next,
        })
    }
}

#[inline(always)]
fn spaces<S: Simd>(simd: S, block: &Block) -> u64 {
    // A window holds no other control characters.
    simd.mask(
        block,
        #[inline(always)]
        |bytes| simd.at_most(bytes, simd.splat(b' ')),
    )
}

/// The index after the first `quote` from `at`.
#[inline(always)]
fn after_quote<S: Simd>(simd: S, window: &Window, mut at: usize, quote: u8) -> Option<usize> {
    while at < window.len {
        let quotes = simd.find(window.block(at), quote);
        if quotes != 0 {
            return Some(at + quotes.trailing_zeros() as usize + 1);
        }
        at += 64;
    }
    None
}

/// The most attributes that [`usual`] accepts.
pub(super) const MOST_USUAL: usize = 64;

/// Reads from the end of an element's name to the first thing that is not an attribute in double
/// quotes with no prefix, and returns its index.
#[inline(always)]
pub(super) fn usual<S: Simd>(
    simd: S,
    window: &Window,
    repeats: &mut Repeats,
    from: usize,
) -> Option<usize> {
    let first = usual_round(simd, window.block(from))?;
    if let Next::End(end) = first.next {
        if first.equals & first.equals.wrapping_sub(1) != 0 {
            repeats.next_tag();
            repeats.sample_all(window.at(from), &first)?;
        }
        return Some(from + end);
    }

    let (mut at, mut round, mut count) = (from, first, 0);
    repeats.next_tag();
    loop {
        count += round.equals.count_ones() as usize;
        repeats.sample_all(window.at(at), &round)?;
        at = match round.next {
            Next::End(end) => return (count <= MOST_USUAL).then_some(at + end),
            Next::Round(step) => at + step,
            Next::Value => after_quote(simd, window, at + 64, b'"')?,
        };
        if at >= window.len {
            return None;
        }
        round = usual_round(simd, window.block(at))?;
    }
}

#[inline(always)]
fn usual_round<S: Simd>(simd: S, block: &Block) -> Option<Round> {
    let quotes = simd.find(block, b'"');
    let opens = quotes & simd.find(block, b'=') << 1;
    let classes = Classes {
        spaces: spaces(simd, block),
        names: !simd.mask(
            block,
            #[inline(always)]
            |bytes| Kinds::of(simd, bytes).others(),
        ),
        initials: !simd.mask(
            block,
            #[inline(always)]
            |bytes| Kinds::of(simd, bytes).odd_initials(),
        ),
        opens,
        closes: quotes ^ opens,
    };
    classes.round()
}

/// Notices that an attribute may have the name of an earlier one in its tag.
pub(super) struct Repeats {
    /// For each hash of a name, the last tag that had one.
    last_tag: [u16; 4096],
    tag: u16,
}

impl Repeats {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            last_tag: [0; _],
            tag: 0,
        })
    }

    #[inline(always)]
    fn next_tag(&mut self) {
        self.tag = self.tag.wrapping_add(1);
    }

    /// Notes the names of a round, unless one of them may be a repeat.
    #[inline(always)]
    fn sample_all(&mut self, bytes: &[u8; 256], round: &Round) -> Option<()> {
        let (mut starts, mut equals) = (round.starts, round.equals);
        while equals != 0 {
            let (start, end) = (
                starts.trailing_zeros() as usize,
                equals.trailing_zeros() as usize,
            );
            // The shortest name and what follows it are three bytes.
            let ends = u32::from_le_bytes(*array(&bytes[start..])) << 8
                | u32::from(bytes[end.wrapping_sub(1) % 64]);
            if self.suspects(u64::from(
                ends.wrapping_add((end as u32).wrapping_sub(start as u32) << 6),
            )) {
                return None;
            }
            starts &= starts.wrapping_sub(1);
            equals &= equals - 1;
        }
        Some(())
    }

    /// Notes a number that depends only on a name, and says if this tag may have had it before.
    #[inline(always)]
    fn suspects(&mut self, sample: u64) -> bool {
        let hash = sample.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52;
        std::mem::replace(&mut self.last_tag[hash as usize], self.tag) == self.tag
    }
}

/// Checks attributes with prefixes and either quote, and brings declarations into scope.
pub(super) struct Qualified<'a, S> {
    pub simd: S,
    pub window: &'a Window,
    pub repeats: &'a mut Repeats,
    pub scope: &'a mut Scope,
    pub limits: &'a Limits,
}

impl<S: Simd> Qualified<'_, S> {
    /// As [`usual`]. A caller that gives the tag up must drop its declarations.
    #[inline(always)]
    pub fn read(mut self, from: usize) -> Option<usize> {
        let (simd, window) = (self.simd, self.window);
        self.repeats.next_tag();
        let mut count = 0;
        // One prefix may wait for a declaration later in the tag.
        let mut unbound = None;
        let mut at = from;
        let end = loop {
            let (bytes, block) = (window.at(at), window.block(at));
            let (equal_signs, colons) = (simd.find(block, b'='), simd.find(block, b':'));
            let quote = if bytes[equal_signs.trailing_zeros() as usize + 1] == b'\'' {
                b'\''
            } else {
                b'"'
            };
            let mut quotes = simd.find(block, quote);
            let quoted = simd.prefix_xor(quotes);
            let mut spaces = spaces(simd, block);
            let names = colons
                | !simd.mask(
                    block,
                    #[inline(always)]
                    |bytes| Kinds::of(simd, bytes).others(),
                );
            // From a value in the other quote on, all is for the next round.
            let switch = equal_signs & !quoted & !(quotes >> 1);
            let before_switch = !switch & switch.wrapping_sub(1);
            quotes &= before_switch;
            spaces &= before_switch;
            let classes = Classes {
                spaces,
                names,
                initials: names,
                opens: quotes & quoted & equal_signs << 1,
                closes: quotes & !quoted,
            };
            let Round {
                mut starts,
                mut equals,
                next,
            } = classes.round()?;

            count += equals.count_ones() as usize;
            while equals != 0 {
                let start = starts.trailing_zeros() as usize % 64;
                let len = (equals.trailing_zeros() as usize).wrapping_sub(start) % 64;
                let local = self.name(
                    at + start,
                    len,
                    colons >> start & ((1 << len) - 1),
                    &mut unbound,
                )?;
                // Two prefixes may mean one namespace, so only local names are compared.
                let name: &[u8; 128] = array(&bytes[start + local % 64..]);
                let suspect = self
                    .repeats
                    .suspects(sample(name, len - local) ^ u64::from(local != 0));
                if suspect && occurs(window.slice(from, at + start), &name[..=len - local]) {
                    return None;
                }
                starts &= starts.wrapping_sub(1);
                equals &= equals - 1;
            }
            at = match next {
                Next::End(end) => break at + end,
                Next::Round(step) => at + step,
                Next::Value => after_quote(simd, window, at + 64, quote)?,
            };
            if at >= window.len {
                return None;
            }
            if window.at(at)[0] == b'>' {
                break at;
            }
        };
        if let Some((start, len)) = unbound {
            name::binding(self.scope, array(window.at(start)), len)?;
        }
        (count <= self.limits.attributes).then_some(end)
    }

    /// Checks the name at `start`, which has these `colons`. Returns where in it the local name is.
    #[inline(always)]
    fn name(
        &mut self,
        start: usize,
        len: usize,
        colons: u64,
        unbound: &mut Option<(usize, usize)>,
    ) -> Option<usize> {
        let name: &[u8; 128] = array(self.window.at(start));
        if !chars::starts_name(name[0]) {
            return None;
        }
        if colons == 0 {
            if name.starts_with(b"xmlns=") {
                self.declare(start + len, 0)?;
            }
            return Some(0);
        }
        let prefix = colons.trailing_zeros() as usize;
        if colons & (colons - 1) != 0 || !name::divides(name, prefix) {
            return None;
        }
        if name.starts_with(b"xmlns:") {
            self.declare(start + prefix + 1, len - prefix - 1)?;
        } else if name::binding(self.scope, name, prefix).is_none()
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
        let fits = scope.len() < limits.namespaces && scope.bytes() + len + uri.len() <= limits.tag;
        if window.at(end)[0] != quote || !fits || Scope::objection(prefix, uri).is_some() {
            return None;
        }
        if len <= SHORT_PREFIX {
            scope.bind_key(name::short_key(name, len), prefix, uri)
        } else {
            scope.bind(prefix, uri)
        }
        Some(())
    }
}

/// A number made of the first and last eight of the `len` bytes of `name`.
#[inline(always)]
fn sample(name: &[u8; 128], len: usize) -> u64 {
    let word = |at: usize| u64::from_le_bytes(*array(&name[at % 64..]));
    let spare = 8 - len.min(8);
    (word(0) << (8 * spare % 64))
        .rotate_left(29)
        .wrapping_add(word(len + spare - 8) << (8 * spare % 64))
}

#[cold]
fn occurs(earlier: &[u8], name_and_equals: &[u8]) -> bool {
    memchr::memmem::find(earlier, name_and_equals).is_some()
}
