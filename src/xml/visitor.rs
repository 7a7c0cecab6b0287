//! How a caller says what it wants to hear of a document.

use std::ops::{BitOr, BitOrAssign, Range};

use super::{EndTag, StartTag, Text};

/// Hears the root element and whatever it then asks for. All else is checked but not reported.
///
/// Everything before a fault is reported, so a document is known to be whole only once the scan
/// has returned `Ok`.
pub trait Visitor {
    /// An element begins. The answer says what more to report of it.
    fn start(&mut self, tag: &StartTag<'_>) -> Want;

    /// A piece of the text directly inside an element that wanted [`Want::TEXT`]. Never empty.
    fn text(&mut self, text: Text<'_>);

    /// An element ends that wanted anything but [`Want::NOTHING`], even if written as `<a/>`.
    fn end(&mut self, tag: &EndTag<'_>) -> Flow;

    /// A comment or processing instruction with these offsets has just ended, directly inside an
    /// element that wanted [`Want::TEXT`].
    fn aside(&mut self, _range: Range<u64>) {}
}

/// Whether to go on reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Go on.
    Continue,
    /// End the scan successfully, leaving the rest of the document unchecked.
    Stop,
}

/// What a visitor wants to hear of an element. Join wants with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Want(u64);

impl Want {
    /// Nothing more, not even its end.
    pub const NOTHING: Self = Self(0);
    /// Its end, which every other want implies.
    pub const END: Self = Self(1);
    /// Its direct text.
    pub const TEXT: Self = Self(2);
    /// End the scan now, as [`Flow::Stop`] does.
    pub const STOP: Self = Self(4);
    /// Not a visitor's want but the scanner's: there is something to restore when the element ends.
    pub(super) const SCOPE: Self = Self(8);
    /// Marks the parent of the root.
    pub(super) const DOCUMENT: Self = Self(16);
    /// The end as implied by a want of children, which unlike [`END`](Self::END) can be waived.
    const IMPLIED_END: u64 = 32;
    /// The start of each child element.
    pub const CHILDREN: Self = Self(u64::MAX << Self::FLAGS | Self::IMPLIED_END);

    /// The bits above these each stand for a share of all local names.
    const FLAGS: u32 = 6;

    /// The start of each child element with this local name.
    ///
    /// This is a filter that spares the visitor most other children, not all: it must still
    /// compare names.
    #[inline]
    pub fn child(local: &[u8]) -> Self {
        match local {
            [first, .., last] | [first @ last] => Self::child_like(*first, *last, local.len()),
            [] => Self::NOTHING,
        }
    }

    #[inline(always)]
    pub(super) fn child_like(first: u8, last: u8, len: usize) -> Self {
        let share = (u32::from(first) * 5 + u32::from(last))
            .wrapping_add((len as u32).wrapping_mul(9))
            % 64;
        Self(1 << share.max(Self::FLAGS) | Self::IMPLIED_END)
    }

    /// Whether the two have any want in common.
    #[inline(always)]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 & !Self::IMPLIED_END != 0
    }

    /// The same want of children, but not of the end, unless another want brings that back.
    #[inline(always)]
    pub(super) fn waiving_end(self) -> Self {
        Self(self.0 & !Self::IMPLIED_END)
    }

    /// Whether the visitor is to hear the element's end.
    #[inline(always)]
    pub(super) fn is_heard(self) -> bool {
        self.0 & (Self::END.0 | Self::TEXT.0 | Self::IMPLIED_END) != 0
    }

    /// Whether the element's end takes no more than forgetting it.
    #[inline(always)]
    pub(super) fn ends_silently(self) -> bool {
        self.0 & !(u64::MAX << Self::FLAGS) == 0
    }
}

impl BitOr for Want {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Want {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
