//! The vector kernel: reads the usual content of a document, and leaves all else to the plain routine.
//!
//! It works a window at a time, in two passes ([`window`], then [`walk`]). It accepts only what the
//! plain routine would, and gives up an item before reporting any of it, so it never makes an error.
//! It is written once against [`simd::Simd`], whose implementations hold all of its `unsafe` but
//! that of [`stack`].

#![cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    allow(unused)
)]

mod attributes;
mod lines;
mod name;
#[cfg(target_arch = "aarch64")]
mod neon;
mod qualified;
mod repeats;
mod simd;
mod stack;
mod unwanted;
mod walk;
mod window;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::ControlFlow::Break;

use super::input::{Halt, Input, Step};
use super::plain::Document;
use super::position::Cursor;
use super::{Level, Limits, Visitor};
use repeats::Repeats;
pub(crate) use simd::{Block, Simd};
use stack::Stack;
use walk::{Exit, Walk};
use window::Window;

/// A vector level that this processor is known to have.
#[derive(Clone, Copy)]
pub(crate) struct Vectors(Proof);

#[derive(Clone, Copy)]
enum Proof {
    #[cfg(target_arch = "x86_64")]
    Sse(x86::Sse),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

/// Compiles `$work` once for each level, and runs the one for `$vectors`.
macro_rules! dispatch {
    ($vectors:expr, |$simd:ident| $work:expr) => {
        match $vectors.0 {
            #[cfg(target_arch = "x86_64")]
            Proof::Sse($simd) => $simd.enter(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            Proof::Avx2($simd) => $simd.enter(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            Proof::Avx512($simd) => $simd.enter(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "aarch64")]
            Proof::Neon($simd) => $simd.enter(
                #[inline(always)]
                || $work,
            ),
        }
    };
}

/// Work that is written once for every level. Its `run` must be `#[inline(always)]`.
pub(crate) trait Job {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

impl Vectors {
    pub fn new(level: Level) -> Option<Self> {
        let proof = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Sse => x86::Sse::new().map(Proof::Sse),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => x86::Avx2::new().map(Proof::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => x86::Avx512::new().map(Proof::Avx512),
            #[cfg(target_arch = "aarch64")]
            Level::Neon => neon::Neon::new().map(Proof::Neon),
            _ => None,
        };
        proof.map(Self)
    }

    /// Runs `job`, compiled for this level.
    #[inline]
    pub fn run<J: Job>(self, job: J) -> J::Output {
        dispatch!(self, |simd| job.run(simd))
    }

    /// Moves `cursor` over `bytes`, of which there are some.
    pub(super) fn advance(self, cursor: &mut Cursor, bytes: &[u8]) {
        dispatch!(self, |simd| lines::advance(simd, cursor, bytes))
    }
}

pub(super) struct Kernel {
    vectors: Vectors,
    window: Box<Window>,
    /// How many of the window's marks the last walk left.
    marks_left: usize,
    repeats: Box<Repeats>,
}

impl Kernel {
    /// There is none for limits so tight that what its hot loop reads could pass them.
    pub fn new(vectors: Vectors, limits: &Limits) -> Option<Self> {
        (limits.name >= 64
            && limits.attributes >= attributes::MOST_USUAL
            && limits.tag >= window::CAPACITY)
            .then(|| Self {
                vectors,
                window: Window::new(),
                marks_left: 0,
                repeats: Repeats::new(),
            })
    }

    /// Must be called before reading from other input than the last.
    #[inline]
    pub fn forget(&mut self) {
        (self.window.start, self.window.len) = (0, 0);
    }

    /// Reads on from `at`, where [`Document::is_at_content`], up to the end of the input or to
    /// something for the plain routine.
    #[inline]
    pub fn read(
        &mut self,
        document: &mut Document,
        input: &Input<'_>,
        at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        dispatch!(self.vectors, |simd| self
            .read_with(simd, document, input, at, visitor))
    }

    #[inline(always)]
    fn read_with<S: Simd>(
        &mut self,
        simd: S,
        document: &mut Document,
        input: &Input<'_>,
        mut at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        let window = &mut *self.window;
        let mut stale = at >= window.start + window.len;
        loop {
            if stale {
                simd.enter(
                    #[inline(always)]
                    || window.fill(simd, input.bytes, at),
                );
                self.marks_left = window.count;
                if window.len == 0 {
                    return Ok(at);
                }
            }
            let mut walk = Walk {
                simd,
                window,
                marks: window.marks_from(at - window.start, self.marks_left),
                stack: Stack::new(&mut document.nest.frames, document.nest.depth),
                stage: &mut document.stage,
                scope: &mut document.scope,
                repeats: &mut self.repeats,
                attributes: &mut document.attributes,
                limits: &document.limits,
                anywhere: document.anywhere,
                input,
                visitor,
            };
            let Break(exit) = walk.run(at - window.start);
            document.nest.depth = walk.stack.depth();
            self.marks_left = walk.marks.left();
            let end = window.start + window.len;
            at = match exit {
                Exit::Done if window.count == 0 && end < input.bytes.len() => {
                    end + simd.enter(
                        #[inline(always)]
                        || window::skim(simd, &input.bytes[end..]),
                    )
                }
                Exit::Done => end,
                Exit::Cut(item) if item > 0 && end < input.bytes.len() => window.start + item,
                Exit::Cut(item) | Exit::Plain(item) => return Ok(window.start + item),
                Exit::Stop => return Err(Halt::Stop),
            };
            if at == input.bytes.len() {
                return Ok(at);
            }
            stale = true;
        }
    }
}
