//! The character sets that output can be written in.

use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;

/// A character set to write in, read from a label such as `utf-16` or `ISO-8859-1`.
///
/// `utf-16` is little-endian and always has a byte order mark; `utf-16le` and `utf-16be` name the
/// order. `ISO-8859-1` and `US-ASCII` mean just that, not the Windows code page that extends them.
///
/// ```
/// let charset: sortyard::xml::Charset = "latin1".parse()?;
/// assert_eq!(charset.to_string(), "ISO-8859-1");
/// # Ok::<(), sortyard::xml::UnknownCharset>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Charset(Kind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    /// The first code points of Unicode, a byte each.
    UpTo(char),
    /// Any other set that extends ASCII.
    Legacy(&'static Encoding),
}

/// A label that names no character set that output can be written in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownCharset(String);

impl Charset {
    /// UTF-8, the default.
    pub const UTF_8: Charset = Charset(Kind::Utf8);

    pub(crate) fn of(encoding: &'static Encoding) -> Option<Charset> {
        let big_endian = encoding == encoding_rs::UTF_16BE;
        let kind = if encoding == encoding_rs::UTF_8 {
            Kind::Utf8
        } else if big_endian || encoding == encoding_rs::UTF_16LE {
            Kind::Utf16 { big_endian }
        } else if encoding.is_ascii_compatible() {
            Kind::Legacy(encoding)
        } else {
            return None;
        };
        Some(Charset(kind))
    }

    /// The name that an XML declaration gives it.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Utf8 => "UTF-8",
            Kind::Utf16 { .. } => "UTF-16",
            Kind::UpTo('\x7f') => "US-ASCII",
            Kind::UpTo(_) => "ISO-8859-1",
            Kind::Legacy(encoding) => encoding.name(),
        }
    }

    /// The encoding that reads it.
    pub(crate) fn encoding(self) -> &'static Encoding {
        match self.0 {
            Kind::Utf8 => encoding_rs::UTF_8,
            Kind::Utf16 { big_endian: true } => encoding_rs::UTF_16BE,
            Kind::Utf16 { big_endian: false } => encoding_rs::UTF_16LE,
            Kind::UpTo(_) => encoding_rs::WINDOWS_1252,
            Kind::Legacy(encoding) => encoding,
        }
    }

    /// How many bytes `c` takes, or 0 if it cannot be written.
    #[inline]
    pub(crate) fn width(self, c: char) -> usize {
        match self.0 {
            Kind::Utf8 => c.len_utf8(),
            Kind::Utf16 { .. } => 2 * c.len_utf16(),
            Kind::UpTo(last) => usize::from(c <= last),
            Kind::Legacy(_) if c.is_ascii() => 1,
            Kind::Legacy(encoding) => {
                let mut bytes = Vec::new();
                encode_legacy(encoding, c, &mut bytes);
                bytes.len()
            }
        }
    }

    pub(crate) fn is_utf16(self) -> bool {
        matches!(self.0, Kind::Utf16 { .. })
    }

    /// Whether it can hold every character, a byte order mark included.
    pub(crate) fn is_unicode(self) -> bool {
        matches!(self.0, Kind::Utf8 | Kind::Utf16 { .. })
    }

    /// Appends the bytes of `c`, or nothing and returns false if no bytes would read back as `c`.
    #[inline]
    pub(crate) fn encode(self, c: char, out: &mut Vec<u8>) -> bool {
        match self.0 {
            Kind::Utf16 { big_endian } => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let unit = if big_endian { unit.swap_bytes() } else { *unit };
                    out.extend_from_slice(&unit.to_le_bytes());
                }
            }
            _ if c.is_ascii() => out.push(c as u8),
            Kind::Utf8 => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            // Many readers take the bytes of these controls for windows-1252 punctuation.
            Kind::UpTo(last) if c <= last && !c.is_control() => out.push(c as u8),
            Kind::UpTo(_) => return false,
            Kind::Legacy(encoding) => return encode_legacy(encoding, c, out),
        }
        true
    }
}

fn encode_legacy(encoding: &'static Encoding, c: char, out: &mut Vec<u8>) -> bool {
    let (mut text, mut bytes, mut back) = ([0; 4], [0; 8], [0; 16]);
    let text = &*c.encode_utf8(&mut text);
    let mut encoder = encoding.new_encoder();
    let (_, _, length) = encoder.encode_from_utf8_without_replacement(text, &mut bytes, true);
    let bytes = &bytes[..length];
    // Some encoders substitute a look-alike: Shift_JIS writes `¥` as the byte of `\`.
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let (_, _, length) = decoder.decode_to_utf8_without_replacement(bytes, &mut back, true);
    let faithful = &back[..length] == text.as_bytes();
    if faithful {
        out.extend_from_slice(bytes);
    }
    faithful
}

impl FromStr for Charset {
    type Err = UnknownCharset;

    fn from_str(label: &str) -> Result<Charset, UnknownCharset> {
        let unknown = || UnknownCharset(label.to_owned());
        let encoding = Encoding::for_label(label.as_bytes()).ok_or_else(unknown)?;
        // The web reads all three as windows-1252, but a partner who asks for one may not.
        if encoding == encoding_rs::WINDOWS_1252 && !label.contains("1252") {
            let label = label.to_ascii_lowercase();
            let ascii = label.contains("ascii") || label.contains("ansi");
            return Ok(Charset(Kind::UpTo(if ascii { '\x7f' } else { '\u{ff}' })));
        }
        Charset::of(encoding).ok_or_else(unknown)
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for UnknownCharset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot write in the character set '{}'; use a label such as utf-8, utf-16, \
             iso-8859-1 or windows-1252",
            self.0
        )
    }
}

impl std::error::Error for UnknownCharset {}
