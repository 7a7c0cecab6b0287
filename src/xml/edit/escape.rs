//! Turns text into XML that reads back as exactly that text.

use xmlparser::XmlCharExt;

/// Where escaped text is to stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Between tags.
    Content,
    /// Between an attribute's quotes, of either kind.
    Attribute,
}

/// Appends `text`, escaped. The error is the first character that XML cannot hold in any form.
pub(crate) fn escape(text: &str, place: Place, out: &mut Vec<u8>) -> Result<(), char> {
    let in_attribute = place == Place::Attribute;
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let reference = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            // A parser would turn these into a line feed, or in an attribute into a space.
            '\r' => "&#13;",
            '\n' if in_attribute => "&#10;",
            '\t' if in_attribute => "&#9;",
            '"' if in_attribute => "&quot;",
            '\'' if in_attribute => "&apos;",
            _ if c.is_xml_char() => continue,
            _ => return Err(c),
        };
        out.extend_from_slice(&text.as_bytes()[copied..at]);
        out.extend_from_slice(reference.as_bytes());
        copied = at + 1;
    }
    out.extend_from_slice(&text.as_bytes()[copied..]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_reads_back_unchanged() {
        let text = "A&\"B<']]>\r\n\t é\u{1F69A}&amp;";
        let mut xml = b"<a b='".to_vec();
        escape(text, Place::Attribute, &mut xml).unwrap();
        xml.extend(b"'>");
        escape(text, Place::Content, &mut xml).unwrap();
        xml.extend(b"</a>");
        let xml = String::from_utf8(xml).unwrap();
        let tree = roxmltree::Document::parse(&xml).unwrap();
        assert_eq!(tree.root_element().attribute("b"), Some(text));
        assert_eq!(tree.root_element().text(), Some(text));
    }

    #[test]
    fn characters_outside_xml_are_refused() {
        for c in ['\0', '\u{b}', '\u{1f}', '\u{fffe}', '\u{ffff}'] {
            let escaped = escape(&format!("a{c}"), Place::Content, &mut Vec::new());
            assert_eq!(escaped, Err(c));
        }
    }
}
