//! The stack of open elements.

use super::Want;

/// The longest name that a frame holds itself.
pub(super) const INLINE_NAME: usize = 64;

/// An open element. Its name is a copy, since the chunk that held it may be gone when it closes.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Frame {
    /// The name and then anything, if it fits.
    pub name: [u8; INLINE_NAME],
    pub name_len: usize,
    pub want: Want,
    /// How many namespace declarations were in scope before its own. Set only with [`Want::SCOPE`].
    pub outer_bindings: usize,
}

/// Frame 0 stands for the document: it wants its child, and no end tag matches it.
pub(super) struct Nest {
    /// Never shrinks; only `..=depth` is in use. The others want nothing, which spares the kernel a
    /// store for each element.
    pub frames: Vec<Frame>,
    pub depth: usize,
    long_names: Vec<u8>,
}

impl Nest {
    pub fn new() -> Self {
        let document = Frame {
            name: [0; INLINE_NAME],
            name_len: usize::MAX,
            want: Want::CHILDREN | Want::DOCUMENT,
            outer_bindings: 0,
        };
        Self {
            frames: vec![document],
            depth: 0,
            long_names: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.frames[1..=self.depth]
            .iter_mut()
            .for_each(|frame| frame.want = Want::NOTHING);
        self.depth = 0;
        self.long_names.clear();
    }

    #[inline]
    pub fn top(&self) -> &Frame {
        &self.frames[self.depth]
    }

    /// The name of the innermost element. There must be one.
    pub fn name(&self) -> &[u8] {
        let top = self.top();
        top.name
            .get(..top.name_len)
            .unwrap_or_else(|| &self.long_names[self.long_names.len() - top.name_len..])
    }

    pub fn push(&mut self, name: &[u8], want: Want, outer_bindings: usize) {
        self.depth += 1;
        if self.depth == self.frames.len() {
            self.frames.push(self.frames[0].clone());
        }
        let frame = &mut self.frames[self.depth];
        match frame.name.get_mut(..name.len()) {
            Some(inline) => inline.copy_from_slice(name),
            None => self.long_names.extend_from_slice(name),
        }
        (frame.name_len, frame.want, frame.outer_bindings) = (name.len(), want, outer_bindings);
    }

    pub fn pop(&mut self) {
        let len = self.top().name_len;
        if len > INLINE_NAME {
            self.long_names.truncate(self.long_names.len() - len);
        }
        self.frames[self.depth].want = Want::NOTHING;
        self.depth -= 1;
    }
}
