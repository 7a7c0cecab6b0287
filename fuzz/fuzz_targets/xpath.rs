//! The path parser, and getting and setting by path against a tree.
//!
//! The input is an expression, a value and a document, divided by the first two line feeds. The
//! length of the value chooses the chunk size.

#![no_main]

#[path = "../../tests/paths/tree.rs"]
mod tree;

use std::io::BufReader;

use libfuzzer_sys::fuzz_target;
use roxmltree::Document;
use sortyard::xml::{Extractor, StreamError, XPath, to_utf8};

fuzz_target!(|data: &[u8]| {
    let mut parts = data.splitn(3, |&byte| byte == b'\n');
    let mut text = || String::from_utf8_lossy(parts.next().unwrap_or_default());
    let (expression, value) = (text(), text());
    let xml = parts.next().unwrap_or_default();

    let xpath = match XPath::parse(&expression, |prefix| (prefix == "p").then_some("urn:p")) {
        Ok(xpath) => xpath,
        Err(error) => return assert!(expression.get(error.span()).is_some()),
    };
    let chunks = || BufReader::with_capacity(value.len() + 1, xml);
    // With bytes that cannot be decoded, an earlier fault in the same tag may be the one reported.
    let decodes = to_utf8(xml).is_ok();
    let shown = |error: StreamError| decodes.then(|| error.to_string());
    let got = xpath.get(xml).map_err(shown);
    assert_eq!(xpath.get(chunks()).map_err(shown), got);

    let Some(path) = xpath.as_path() else { return };
    assert_eq!(format!("{path:#}").parse().as_ref(), Ok(path));
    let (mut whole, mut pieces) = (Vec::new(), Vec::new());
    let set = xpath.set(xml, &value, &mut whole);
    assert_eq!(
        xpath.set(chunks(), &value, &mut pieces).is_ok(),
        set.is_ok()
    );
    let Ok(mut got) = got else {
        return assert!(set.is_err());
    };
    if set.is_ok() {
        assert_eq!(pieces, whole);
        xpath.get(&whole[..]).expect("the output is well-formed");
    }

    // roxmltree reads only UTF-8, and keeps a lone carriage return next to a reference.
    let comparable = |xml: &&str| !xml.contains('\r') && !xml.contains("encoding");
    let text = str::from_utf8(xml).ok().filter(comparable);
    let Some(before) = text.and_then(|xml| Document::parse(xml).ok()) else {
        return;
    };
    assert_eq!(got, tree::values(path, &before));
    if set.is_ok() {
        let after = Document::parse(str::from_utf8(&whole).unwrap()).unwrap();
        let expected = tree::outline(&before, Some((path, &value)));
        assert_eq!(tree::outline(&after, None), expected);
    }
    let mut extractor = Extractor::new([path]);
    let mut extracted: Vec<&str> = extractor.extract(xml).unwrap().all(0).collect();
    extracted.sort_unstable();
    got.sort_unstable();
    assert_eq!(extracted, got);
});
