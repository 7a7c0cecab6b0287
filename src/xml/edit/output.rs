//! Writes well-formed UTF-8 XML in any character set, so that it reads back the same.

use std::io::Write;

use super::Charset;
use super::markup::Markup;
use crate::xml::{StreamError, chars};

/// Where a document goes.
pub(crate) struct Output<'w> {
    out: &'w mut dyn Write,
    charset: Charset,
    /// The characters that a new value may use unescaped.
    values: Charset,
    markup: Markup,
    encoded: Vec<u8>,
}

impl<'w> Output<'w> {
    pub(crate) fn new(out: &'w mut dyn Write, charset: Charset) -> Self {
        Output {
            out,
            charset,
            values: charset,
            markup: Markup::default(),
            encoded: Vec::new(),
        }
    }

    /// Keeps new values to a narrower character set than the rest of the document has.
    pub(crate) fn with_values_in(self, values: Charset) -> Self {
        Output { values, ..self }
    }

    /// Writes the next whole characters of the document.
    #[inline]
    pub(crate) fn write(&mut self, xml: &[u8]) -> Result<(), StreamError> {
        if self.charset == Charset::UTF_8 {
            return self.out.write_all(xml).map_err(StreamError::Write);
        }
        self.transcode(xml, self.charset)
    }

    /// Writes a value that is already escaped.
    pub(super) fn write_value(&mut self, escaped: &[u8]) -> Result<(), StreamError> {
        if self.values == self.charset {
            return self.write(escaped);
        }
        self.transcode(escaped, self.values)
    }

    fn transcode(&mut self, xml: &[u8], charset: Charset) -> Result<(), StreamError> {
        self.encoded.clear();
        for character in chars::as_str(xml).chars() {
            if !charset.encode(character, &mut self.encoded) {
                let reference = self.markup.reference(character);
                let reference = reference.map_err(|place| StreamError::Unmappable {
                    character,
                    charset: charset.name(),
                    place,
                })?;
                // Only character sets that extend ASCII lack any character.
                self.encoded.extend_from_slice(reference.as_bytes());
            }
            self.markup = self.markup.after(character);
        }
        (self.out.write_all(&self.encoded)).map_err(StreamError::Write)
    }
}
