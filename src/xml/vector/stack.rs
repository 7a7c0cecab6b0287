//! The open elements, as the walk moves over them.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::xml::Want;
use crate::xml::nest::Frame;

/// A place in a slice of frames. An index would cost a shift, an add and a bounds check at each
/// tag, and a register that the hot loop cannot spare.
///
/// `first <= top <= last` always, and all three point into the borrowed slice.
pub(super) struct Stack<'a> {
    first: *mut Frame,
    top: *mut Frame,
    last: *mut Frame,
    frames: PhantomData<&'a mut [Frame]>,
}

/// Where the top of a [`Stack`] was.
pub(super) struct Place {
    first: *mut Frame,
    top: *mut Frame,
    last: *mut Frame,
}

impl<'a> Stack<'a> {
    #[inline(always)]
    pub fn new(frames: &'a mut [Frame], depth: usize) -> Self {
        assert!(depth < frames.len());
        let (first, len) = (frames.as_mut_ptr(), frames.len());
        Self {
            first,
            top: first.wrapping_add(depth),
            last: first.wrapping_add(len - 1),
            frames: PhantomData,
        }
    }

    /// A copy to keep in registers. Come back with [`place`](Self::place) and [`go_to`](Self::go_to).
    #[inline(always)]
    pub fn lend(&mut self) -> Stack<'_> {
        Stack {
            frames: PhantomData,
            ..*self
        }
    }

    #[inline(always)]
    pub fn place(&self) -> Place {
        Place {
            first: self.first,
            last: self.last,
            top: self.top,
        }
    }

    #[inline(always)]
    pub fn go_to(&mut self, place: Place) {
        assert!(place.first == self.first && place.last == self.last);
        self.top = self.top.with_addr(place.top.addr());
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        (self.top.addr() - self.first.addr()) / size_of::<Frame>()
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        // SAFETY: `top` points into the slice.
        unsafe { &*self.top }
    }

    /// The top frame and the one above it, if there is one. Fill that in, then [`push`](Self::push).
    #[inline(always)]
    pub fn top_and_spare(&mut self) -> Option<(&Frame, &mut Frame)> {
        // SAFETY: below `last`, the next frame is in the slice too; `self` borrows both uniquely.
        (self.top != self.last).then(|| unsafe { (&*self.top, &mut *self.top.add(1)) })
    }

    #[inline(always)]
    pub fn push(&mut self) {
        assert!(self.top != self.last);
        self.top = self.top.wrapping_add(1);
    }

    /// Leaves the frame wanting nothing, as all above the top must.
    #[inline(always)]
    pub fn pop(&mut self) {
        assert!(self.top != self.first);
        // SAFETY: `top` points into the slice, which `self` borrows uniquely.
        unsafe { (*self.top).want = Want::NOTHING };
        self.top = self.top.wrapping_sub(1);
    }
}
