//! What may come before the root: the byte order mark, the XML declaration and the DOCTYPE.

use xmlparser::{ExternalId, Token, Tokenizer};

use super::{Document, Stage};
use crate::xml::declaration::{self, Declaration};
use crate::xml::input::{Input, Step, TagEnd};
use crate::xml::{ErrorKind, chars};

impl Document {
    /// Reads a byte order mark or an XML declaration, or finds that there is none.
    pub(super) fn beginning(&mut self, input: &Input<'_>, at: usize) -> Step {
        if self.stage == Stage::Start && input.has(at, chars::BOM)? {
            // It takes no column.
            let mut cursor = input.cursor.get();
            cursor.position.offset += chars::BOM.len() as u64;
            input.cursor.set(cursor);
            self.stage = Stage::Declaration;
            return Ok(at + chars::BOM.len());
        }
        let mut end = at;
        if let Some(usual) =
            declaration::usual(&input.bytes[at..]).filter(|usual| usual.len <= self.limits.tag)
        {
            self.standalone = usual.standalone;
            end = input.skip_spaces(at + usual.len);
        } else if input.has(at, b"<?xml")? && chars::is_space(input.byte(at + 5)?) {
            end = self.bounded(input, at, |this, input| this.declaration(input, at))?;
        }
        self.stage = Stage::Prolog;
        Ok(end)
    }

    fn declaration(&mut self, input: &Input<'_>, at: usize) -> Step {
        let declaration =
            Declaration::parse(delimited(input, at)?.as_bytes()).ok_or_else(|| {
                let form = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
                input.ill_formed(
                    at,
                    format!(
                        "the XML declaration must be like `{form}`, where the last two are optional"
                    ),
                )
            })?;
        self.standalone = declaration.standalone;
        Ok(at + declaration.len)
    }

    /// Reads a DOCTYPE up to its `>`, or to the `[` of its internal subset.
    pub(super) fn doctype(&mut self, input: &Input<'_>, at: usize) -> Step {
        if self.stage != Stage::Prolog {
            return Err(
                input.ill_formed(at, "a DOCTYPE can come only once, before the root element")
            );
        }
        let text = delimited(input, at)?;
        let malformed = || {
            input.ill_formed(at, "the DOCTYPE must be like `<!DOCTYPE name>`, `<!DOCTYPE name SYSTEM \"uri\">` or `<!DOCTYPE name PUBLIC \"id\" \"uri\">`")
        };
        let (stage, name, external_id) = match Tokenizer::from(text).next() {
            Some(Ok(Token::DtdStart {
                name, external_id, ..
            })) => (Stage::Subset, name, external_id),
            Some(Ok(Token::EmptyDtd {
                name, external_id, ..
            })) => (Stage::AfterDoctype, name, external_id),
            _ => return Err(malformed()),
        };
        self.qualified_name(input, at + name.start())?;
        if let Some(ExternalId::Public(id, _)) = external_id {
            let allowed = |byte: u8| {
                byte.is_ascii_alphanumeric() || b" \r\n-'()+,./:=?;!*#@$_%".contains(&byte)
            };
            if let Some(bad) = id.bytes().position(|byte| !allowed(byte)) {
                return Err(input.unexpected(
                    at + id.start() + bad,
                    "a character that a public identifier may hold",
                ));
            }
        }
        self.external_dtd = external_id.is_some();
        self.stage = stage;
        Ok(at + text.len())
    }

    /// Reads anything of an internal subset but white space, comments and processing instructions.
    pub(super) fn subset_item(&mut self, input: &Input<'_>, at: usize) -> Step {
        let refuse = |what: &str| {
            let message = format!(
                "the DOCTYPE {what}, which is not supported; expand it first, as `xmllint --noent --dtdattr --dropdtd` does"
            );
            Err(input.fault(ErrorKind::Unsupported, at, message))
        };
        if input.has(at, b"<!ENTITY")? {
            refuse("declares an entity")
        } else if input.has(at, b"<!ATTLIST")? {
            refuse("declares an attribute list")
        } else if input.has(at, b"%")? {
            refuse("refers to a parameter entity")
        } else if input.has(at, b"<!ELEMENT")? || input.has(at, b"<!NOTATION")? {
            self.bounded(input, at, |_, input| {
                let end = at + delimited(input, at)?.len();
                expect_close(input, end - 1)
            })
        } else if input.has(at, b"]")? {
            let end = self.bounded(input, at, |_, input| {
                expect_close(input, input.skip_spaces(at + 1))
            })?;
            self.stage = Stage::AfterDoctype;
            Ok(end)
        } else {
            Err(input.unexpected(at, "a declaration or `]` in the DOCTYPE"))
        }
    }
}

fn expect_close(input: &Input<'_>, at: usize) -> Step {
    if input.byte(at)? == b'>' {
        Ok(at + 1)
    } else {
        Err(input.unexpected(at, "`>`"))
    }
}

/// The declaration that begins at `at`, checked only to be legal characters.
fn delimited<'a>(input: &Input<'a>, at: usize) -> Step<&'a str> {
    let rest = &input.bytes[at..];
    let len = TagEnd::default().find(&rest[1..]).map(|len| len + 1);
    let legal = chars::legal_len(&rest[..len.unwrap_or(rest.len())]);
    if Some(legal) != len {
        return Err(input.unexpected(at + legal, "text"));
    }
    Ok(chars::as_str(&rest[..legal]))
}
