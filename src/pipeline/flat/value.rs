//! Turns a value into the text of its field, or refuses one that would not read back.

use std::borrow::Cow;

use super::report;
use crate::catalog::layout::{Case, Delimiter, Layout, NodeId};
use crate::xml::Charset;
use crate::{Error, ErrorKind};

/// A layout and the character set that it is being written in.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    pub layout: &'a Layout,
    pub charset: Charset,
    /// Whether values are only samples, which are made to fit instead of being refused.
    pub sample: bool,
}

impl Form<'_> {
    /// How many positions `c` takes. One that the character set lacks is refused when it is encoded.
    pub fn positions(self, c: char) -> usize {
        if self.layout.options.by_byte {
            self.charset.width(c).max(1)
        } else {
            1
        }
    }

    /// Appends `c` until it fills as many positions as it can of `count`.
    pub fn fill(self, c: char, count: usize, out: &mut String) {
        out.extend(std::iter::repeat_n(c, count / self.positions(c)));
        out.extend(std::iter::repeat_n(' ', count % self.positions(c)));
    }

    /// Appends the text of the field `id`.
    pub fn write(self, id: NodeId, value: &str, out: &mut String) -> Result<(), Error> {
        let layout = self.layout;
        let (field, record) = (layout.field(id), layout.record(layout.owner(id)));
        let refuse = |kind, why: String| {
            Error::new(
                kind,
                format!("the value of {} {why}", report::name(layout, id)),
            )
        };
        let fitted = self.sample.then(|| self.fit(id, value));
        let value = self
            .convert(id, fitted.as_deref().unwrap_or(value))
            .map_err(|why| refuse(ErrorKind::BadValue, why))?;
        let length: usize = value.chars().map(|c| self.positions(c)).sum();
        if record.positional && length > field.width {
            let unit = if layout.options.by_byte {
                "bytes"
            } else {
                "characters"
            };
            return Err(refuse(
                ErrorKind::BadValue,
                format!(
                    "has {length} {unit}, and its `pos_length` is {}",
                    field.width
                ),
            ));
        }
        let (pad, padding) = (
            field.padding.pad.unwrap_or(' '),
            field.width.saturating_sub(length),
        );
        if field.wrap.is_none() {
            if padding > 0
                && let Some(delimiter) = self.clash(id, pad.encode_utf8(&mut [0; 4]))
            {
                let why = format!(
                    "would be padded with {}; give the field another `pad_char`",
                    report::delimiter(delimiter)
                );
                return Err(refuse(ErrorKind::BadValue, why));
            }
            // An escape covers a whole CR LF.
            let is_feed = |stop: &Delimiter| stop.text.starts_with('\n');
            if value.ends_with('\r') && layout.stops[id].iter().any(is_feed) {
                let why = "ends in a CR, which would join the line end after it; give the field a `wrap_char`";
                return Err(refuse(ErrorKind::BadValue, why.into()));
            }
        }
        self.fill(' ', field.offset, out);
        out.extend(field.wrap);
        self.fill(
            pad,
            if field.padding.right_justified {
                padding
            } else {
                0
            },
            out,
        );
        for (at, c) in value.char_indices() {
            let clash = || {
                self.clash(id, &value[at..])
                    .filter(|_| field.wrap.is_none())
            };
            if Some(c) == field.wrap || Some(c) == record.escape {
                out.extend(record.escape.or(field.wrap));
            } else if let Some(delimiter) = clash() {
                let advice = match record.positional {
                    true => "which a positional field cannot",
                    false => {
                        "and the schema gives it no `wrap_char` and its record no `escape_char`"
                    }
                };
                let why = || {
                    refuse(
                        ErrorKind::BadValue,
                        format!("holds {}, {advice}", report::delimiter(delimiter)),
                    )
                };
                out.push(record.escape.ok_or_else(why)?);
            }
            out.push(c);
        }
        self.fill(
            pad,
            if field.padding.right_justified {
                0
            } else {
                padding
            },
            out,
        );
        out.extend(field.wrap);
        Ok(())
    }

    /// As much of a sample value as the field can hold.
    fn fit(self, id: NodeId, value: &str) -> String {
        let (layout, field) = (self.layout, self.layout.field(id));
        if field.date.is_some() {
            return "2020-10-10T10:10:10".into();
        }
        let mut room = if layout.record(layout.owner(id)).positional {
            field.width
        } else {
            usize::MAX
        };
        let allowed = value.char_indices().filter(|&(at, c)| {
            self.convert(id, c.encode_utf8(&mut [0; 4])).is_ok()
                && self.clash(id, &value[at..]).is_none()
        });
        let fitting = allowed.map_while(|(_, c)| {
            room = room.checked_sub(self.positions(c))?;
            Some(c)
        });
        fitting.collect()
    }

    /// The value in the field's date format and the layout's case.
    fn convert<'v>(self, id: NodeId, value: &'v str) -> Result<Cow<'v, str>, String> {
        let options = &self.layout.options;
        let mut value = Cow::Borrowed(value);
        if let Some(date) = self
            .layout
            .field(id)
            .date
            .as_ref()
            .filter(|_| !value.trim().is_empty())
        {
            let mut text = Vec::new();
            date.write(&value, &mut text).ok_or_else(|| {
                format!(
                    "is {}, which is no date or time that `{}` can hold",
                    report::quote(&value),
                    date.pattern
                )
            })?;
            value = crate::pipeline::checked_str(&text).to_owned().into();
        }
        match options.case {
            Some(Case::Upper) => value = value.to_uppercase().into(),
            Some(Case::Lower) => value = value.to_lowercase().into(),
            None => {}
        }
        for c in value.chars() {
            if options.restricted.iter().any(|range| range.contains(&c)) {
                return Err(format!("holds {c:?}, which the schema restricts"));
            }
            if self.charset.width(c) == 0 {
                return Err(format!("holds {c:?}, which {} lacks", self.charset));
            }
        }
        Ok(value)
    }

    /// The delimiter that a reader would see at the start of `rest`, the end of a value.
    ///
    /// Our own parser takes one for data in a record's last field, but the partner's may not.
    fn clash(&self, id: NodeId, rest: &str) -> Option<&Delimiter> {
        let (layout, rest) = (self.layout, rest.as_bytes());
        if !layout.notable[usize::from(rest[0])] {
            return None;
        }
        let positional = layout.record(layout.owner(id)).positional;
        let records = layout
            .ancestors(id)
            .filter_map(|id| layout[id].record())
            .filter(move |_| !positional);
        let delimiters =
            records.flat_map(|record| record.delimiter.iter().chain(&record.repeating));
        let delimiters: Vec<&Delimiter> = delimiters.chain(&layout.stops[id]).collect();
        delimiters.iter().copied().find(|delimiter| {
            let (mut text, mut pattern) = (rest, &delimiter.pattern[..]);
            while let ([byte, more @ ..], [wanted, further @ ..]) = (text, pattern) {
                text = match (byte, wanted, more) {
                    (b'\r', b'\n', [b'\n', more @ ..]) | (b'\r', b'\n', more)
                        if delimiter.any_line_end =>
                    {
                        more
                    }
                    _ if byte == wanted => more,
                    _ => return false,
                };
                pattern = further;
            }
            // The delimiter that is written next may complete one that the value begins.
            pattern.is_empty() || delimiters.iter().any(|next| next.pattern[0] == pattern[0])
        })
    }
}
