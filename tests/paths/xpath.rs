use std::io::{self, BufReader, Read, Write};

use roxmltree::Document;
use sortyard::xml::{StreamError, XPath};

use crate::{generate, tree, utf16};

fn xpath(text: &str) -> XPath {
    text.parse().unwrap()
}

/// Checks that chunks of one byte give the same as the whole.
fn get(xpath: &XPath, xml: impl AsRef<[u8]>) -> Vec<String> {
    let whole = xpath.get(xml.as_ref()).unwrap();
    let bytewise = BufReader::with_capacity(1, xml.as_ref());
    assert_eq!(xpath.get(bytewise).unwrap(), whole);
    whole
}

/// Checks that chunks of one byte give the same as the whole.
fn set(xpath: &XPath, xml: impl AsRef<[u8]>, value: &str) -> (Vec<u8>, u64) {
    let (mut whole, mut bytewise) = (Vec::new(), Vec::new());
    let count = xpath.set(xml.as_ref(), value, &mut whole).unwrap();
    let input = BufReader::with_capacity(1, xml.as_ref());
    assert_eq!(xpath.set(input, value, &mut bytewise).unwrap(), count);
    assert_eq!(bytewise, whole);
    (whole, count)
}

#[test]
fn get_count_and_string_agree_with_the_tree() {
    let mut found = 0;
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (xml, path) = (generate::document(rng), generate::path(rng));
        let expected = tree::values(&path, &Document::parse(&xml).unwrap());
        let ask = |form: String| get(&xpath(&form), &xml);
        let case = format!("seed {seed}: {path} in {xml}");
        assert_eq!(ask(format!("{path:#}")), expected, "{case}");
        let count = expected.len().to_string();
        assert_eq!(ask(format!("count({path:#})")), [count], "{case}");
        let first = expected.first().cloned().unwrap_or_default();
        assert_eq!(ask(format!("string({path:#})")), [first], "{case}");
        found += expected.len();
    }
    assert!(found > 3000, "only {found} values were compared");
}

#[test]
fn set_agrees_with_the_tree() {
    let mut changed = 0;
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (xml, path) = (generate::document(rng), generate::path(rng));
        let value = generate::pick(rng, &["", "v", "A&\"B<']]>", "\r\n\t é"]);
        let (out, count) = set(&path.clone().into(), &xml, value);
        let out = String::from_utf8(out).unwrap();
        let case = format!("seed {seed}: {path} in {xml} gave {out}");
        let (before, after) = (Document::parse(&xml), Document::parse(&out));
        assert_eq!(
            tree::outline(&after.expect(&case), None),
            tree::outline(&before.unwrap(), Some((&path, value))),
            "{case}"
        );
        assert!(count > 0 || out == xml, "{case}");
        changed += count;
    }
    assert!(changed > 2000, "only {changed} nodes were set");
}

#[test]
fn set_keeps_every_other_byte() {
    let around = |inside: &str| {
        format!(
            "\u{feff}<?xml version='1.0' ?>\r\n<!DOCTYPE r>\n<r  x = \"&#65;\"><![CDATA[<]]>{inside}\
             <!--c--><z ></z ></r >\n<?end?>\n"
        )
    };
    for (path, before, after) in [
        ("a", "<a k='1'>old<b/><!--c--></a >", "<a k='1'>N</a >"),
        ("*:a", "<p:a xmlns:p='u' />", "<p:a xmlns:p='u' >N</p:a>"),
        ("a/@k", "<a k = 'old' n=''/>", "<a k = 'N' n=''/>"),
        ("a[2]", "<a/><a/><a/>", "<a/><a>N</a><a/>"),
        (
            "//a",
            "<a><a/></a><b><a>1</a></b>",
            "<a>N</a><b><a>N</a></b>",
        ),
        (
            "a/text()",
            "<a>1<!--c-->2&lt;<b>3</b></a>",
            "<a>N<!--c-->N<b>3</b></a>",
        ),
        ("a/@missing", "<a/>", "<a/>"),
    ] {
        let out = set(&xpath(path), around(before), "N").0;
        assert_eq!(String::from_utf8(out).unwrap(), around(after), "{path}");
    }
}

#[test]
fn set_keeps_the_encoding() {
    let path = xpath("b");
    let document = |value| format!("<?xml version='1.0' encoding='utf-16'?><a>Å<b>{value}</b></a>");
    let out = set(&path, utf16(&document("")), "€\u{1F69A}").0;
    assert_eq!(out, utf16(&document("€\u{1F69A}")));
    // As .NET writes it: the label is wrong, and stays so.
    assert_eq!(set(&path, document(""), "€").0, document("€").as_bytes());

    let latin = |label: &str, value: &[u8]| {
        let head = format!("<?xml version='1.0' encoding='{label}'?>");
        [
            head.as_bytes(),
            b"<a><!--\x93\xC5--><b>",
            value,
            b"</b></a>",
        ]
        .concat()
    };
    for (label, written) in [
        ("iso-8859-1", &b"\xE9&#x20AC;"[..]),
        ("cp1252", b"\xE9\x80"),
    ] {
        assert_eq!(set(&path, latin(label, b""), "é€").0, latin(label, written));
    }
}

#[test]
fn a_value_that_xml_cannot_hold_is_refused_before_any_output() {
    let mut out = Vec::new();
    let error = xpath("a").set(&b"<r><a/></r>"[..], "bell\u{7}", &mut out);
    assert_eq!(
        error.unwrap_err().to_string(),
        "the value for a holds the character U+0007, which XML does not allow"
    );
    assert_eq!(out, b"");
}

#[test]
fn a_fault_after_the_last_match_is_still_an_error() {
    for xml in ["<r><a/></q>", "<r><a/>", "<r><a/></r>junk", ""] {
        for path in ["a", "string(a)", "count(a)"].map(xpath) {
            assert!(matches!(path.get(xml.as_bytes()), Err(StreamError::Xml(_))));
        }
        let set = xpath("a").set(xml.as_bytes(), "v", io::sink());
        assert!(matches!(set, Err(StreamError::Xml(_))), "{xml}");
    }
}

#[test]
fn a_full_disk_is_a_write_error() {
    let (xml, path) = (&b"<r><a>long text</a></r>"[..], xpath("a"));
    let printed = path.print(xml, b'\n', &mut [0; 4][..]);
    assert!(matches!(printed, Err(StreamError::Write(_))));
    let set = path.set(xml, "v", &mut [0; 4][..]);
    assert!(matches!(set, Err(StreamError::Write(_))));
}

#[test]
fn nested_values_too_many_for_memory_come_in_document_order() {
    let record = |n: usize| format!("<a>{n:020}</a>");
    let records: String = (0..80_000).map(record).collect();
    let xml = format!("<r><a>[<a>{records}</a>]</a><a>x<a>y</a></a></r>");
    let expected = tree::values(&crate::path("//a"), &Document::parse(&xml).unwrap());
    assert!(xpath("//a").get(xml.as_bytes()).unwrap() == expected);
}

/// Fails a read that gets more than a megabyte ahead of the output.
struct Lockstep<'a>(&'a std::cell::Cell<i64>, &'a [u8]);

impl Read for Lockstep<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.1.read(buffer)?;
        self.0.set(self.0.get() + count as i64);
        assert!(self.0.get() < 1 << 20, "the input is being held back");
        Ok(count)
    }
}

impl Write for Lockstep<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set(self.0.get() - bytes.len() as i64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn huge_nodes_stream_through() {
    let long = "x".repeat(2 << 20);
    let run = |xml: String, job: &dyn Fn(BufReader<Lockstep>, Lockstep) -> u64| {
        let ahead = &0.into();
        let input = BufReader::new(Lockstep(ahead, xml.as_bytes()));
        assert_eq!(job(input, Lockstep(ahead, &[])), 1);
    };
    run(format!("<r><a>{long}</a></r>"), &|input, out| {
        xpath("a").print(input, b'\n', out).unwrap()
    });
    for node in [format!("<b>{long}</b>"), format!("<!--{long}-->")] {
        run(format!("<r>{node}t</r>"), &|input, out| {
            xpath("text()").set(input, "v", out).unwrap()
        });
    }
}
