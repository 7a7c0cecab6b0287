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

/// The first bytes of the characters that may need a reference or be forbidden; U+FFFE and U+FFFF
/// begin with 0xEF.
const SUSPECT: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(
            byte as u8,
            ..b' ' | b'&' | b'<' | b'>' | b'"' | b'\'' | 0xEF
        );
        byte += 1;
    }
    table
};

/// Appends `text`, escaped. The error is the first character that XML cannot hold in any form.
pub(crate) fn escape(text: &str, place: Place, out: &mut Vec<u8>) -> Result<(), char> {
    let in_attribute = place == Place::Attribute;
    let (bytes, mut copied) = (text.as_bytes(), 0);
    for (at, &byte) in bytes
        .iter()
        .enumerate()
        .filter(|&(_, &byte)| SUSPECT[usize::from(byte)])
    {
        let reference = match byte {
            b'&' => "&amp;",
            b'<' => "&lt;",
            b'>' => "&gt;",
            // A parser would turn these into a line feed, or in an attribute into a space.
            b'\r' => "&#13;",
            b'\n' if in_attribute => "&#10;",
            b'\t' if in_attribute => "&#9;",
            b'"' if in_attribute => "&quot;",
            b'\'' if in_attribute => "&apos;",
            _ => match text[at..].chars().next() {
                Some(c) if !c.is_xml_char() => return Err(c),
                _ => continue,
            },
        };
        out.extend_from_slice(&bytes[copied..at]);
        out.extend_from_slice(reference.as_bytes());
        copied = at + 1;
    }
    out.extend_from_slice(&bytes[copied..]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_reads_back_unchanged() {
        let text = "A&\"B<']]>\r\n\t é\u{fffd}\u{1F69A}&amp;";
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
