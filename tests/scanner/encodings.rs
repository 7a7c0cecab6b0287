//! The decision of which encoding a document is in.

use std::borrow::Cow;

use sortyard::xml::{Decoder, Error, ErrorKind, to_utf8, to_utf8_in};

/// What comes out in chunks of `size`, up to any error, and the name of the encoding.
fn streamed(
    decoder: &mut Decoder,
    bytes: &[u8],
    size: usize,
) -> (Vec<u8>, Result<&'static str, Error>) {
    decoder.reset();
    let mut out = Vec::new();
    let result = bytes
        .chunks(size)
        .try_for_each(|chunk| decoder.push(chunk).map(|utf8| out.extend(utf8)));
    let result = result.and_then(|()| decoder.finish().map(|utf8| out.extend(utf8)));
    (out, result.map(|()| decoder.encoding()))
}

/// The UTF-8 and the encoding's name, which must be the same whole and in chunks of every size.
fn decode(bytes: &[u8]) -> Result<(String, &'static str), Error> {
    let mut decoder = Decoder::new();
    let (out, result) = streamed(&mut decoder, bytes, 1);
    for size in 2..=bytes.len().min(100) {
        assert_eq!(
            streamed(&mut decoder, bytes, size),
            (out.clone(), result.clone()),
            "in chunks of {size}"
        );
    }
    let whole = to_utf8(bytes);
    assert_eq!(
        whole.as_deref().map_err(Error::clone),
        result.clone().map(|_| &out[..])
    );
    assert_eq!(
        to_utf8_in(bytes, &mut b"stale".to_vec()),
        whole.as_deref().map_err(Error::clone)
    );
    let name = result?;
    assert_eq!(decoder.is_rewritten(), matches!(whole, Ok(Cow::Owned(_))));
    Ok((String::from_utf8(out).unwrap(), name))
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{FEFF}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(bytes)
        .collect()
}

fn declared(label: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("<?xml version=\"1.0\" encoding=\"{label}\"?>").as_bytes(),
        body,
    ]
    .concat()
}

#[test]
fn utf8_passes_untouched() {
    for text in [
        "",
        "<",
        "<C>Åre</C>",
        "\u{FEFF}<C>Åre</C>",
        "<?xml version='1.0' encoding='utf-8'?><C/>",
        "<?xml version=\"1.0\"?><C/>",
        "<?xml oops?>",
        "<?xml-stylesheet encoding='latin1'?>",
    ] {
        assert_eq!(decode(text.as_bytes()), Ok((text.to_owned(), "UTF-8")));
        assert!(matches!(to_utf8(text.as_bytes()), Ok(Cow::Borrowed(_))));
    }
}

#[test]
fn other_encodings_are_rewritten_with_a_true_declaration() {
    let body = "<C>Åre</C>".as_bytes();
    let expected = String::from_utf8(declared("UTF-8", body)).unwrap();
    let labelled_utf16 = expected.replace("UTF-8", "utf-16");
    for (bytes, name) in [
        (utf16(&labelled_utf16, u16::to_le_bytes), "UTF-16LE"),
        (utf16(&labelled_utf16, u16::to_be_bytes), "UTF-16BE"),
        (declared("ISO-8859-1", b"<C>\xC5re</C>"), "windows-1252"),
        (declared("utf-16", body), "UTF-8"),
        (
            [b"\xEF\xBB\xBF", &declared("ISO-8859-1", body)[..]].concat(),
            "UTF-8",
        ),
    ] {
        assert_eq!(decode(&bytes), Ok((expected.clone(), name)));
    }
    assert_eq!(
        decode(&utf16("<C>🚚</C>", u16::to_le_bytes)).unwrap().0,
        "<C>🚚</C>"
    );
    assert!(
        decode(&declared("Shift_JIS", b"<C>\x93\xFA\x96\x7B</C>"))
            .unwrap()
            .0
            .ends_with("<C>日本</C>")
    );
    assert!(
        decode(&declared("windows-1252", &[0x80; 500]))
            .unwrap()
            .0
            .ends_with(&"€".repeat(500))
    );
}

#[test]
fn bad_bytes_are_an_error_after_the_good_ones() {
    let bytes = declared("Shift_JIS", b"\n<C>\x93\xFA\x93</C>");
    let error = decode(&bytes).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("line 2, column 5: the bytes here are not valid Shift_JIS"),
        "{error}"
    );
    assert!(
        streamed(&mut Decoder::new(), &bytes, 1000)
            .0
            .ends_with("<C>日".as_bytes())
    );

    let mut odd = utf16("<C/>", u16::to_le_bytes);
    odd.push(b'\n');
    assert_eq!(decode(&odd).unwrap_err().position().column, 5);
}

#[test]
fn an_unknown_encoding_is_named() {
    let error = decode(&declared("EBCDIC-CP-US", b"<C/>")).unwrap_err();
    assert_eq!(
        (error.kind(), error.position().column),
        (ErrorKind::Unsupported, 31)
    );
    assert!(error.message().contains("`EBCDIC-CP-US`"));
}

#[test]
fn an_endless_declaration_is_not_held() {
    assert_eq!(
        decode(format!("<?xml {}", " ".repeat(5000)).as_bytes())
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
}
