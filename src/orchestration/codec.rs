//! The pieces that stored forms are made of: fixed-width fields, and runs of bytes behind a length.

/// Appends `bytes` behind their length, which is in base 128 with the low digit first.
#[inline]
pub(super) fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut length = bytes.len();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend_from_slice(bytes);
}

/// Takes pieces off the front of some bytes. `None` means that they are not there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// What [`put`] wrote.
    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        if let [length @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return self.0.split_off(..usize::from(*length));
        }
        self.long_bytes()
    }

    #[cold]
    fn long_bytes(&mut self) -> Option<&'a [u8]> {
        let mut length = 0u64;
        for shift in (0..63).step_by(7) {
            let [digit] = self.array()?;
            length |= u64::from(digit & 0x7f) << shift;
            if digit < 0x80 {
                return self.0.split_off(..usize::try_from(length).ok()?);
            }
        }
        None
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Each item that `read` finds, up to the end.
    pub fn items<T>(
        mut self,
        read: impl Fn(&mut Self) -> Option<T> + Clone,
    ) -> impl Iterator<Item = T> + Clone {
        std::iter::from_fn(move || read(&mut self))
    }

    /// Whether the bytes are a whole number of items that `read` accepts.
    pub fn is_all(mut self, read: impl Fn(&mut Self) -> Option<()>) -> bool {
        while !self.0.is_empty() {
            if read(&mut self).is_none() {
                return false;
            }
        }
        true
    }
}
