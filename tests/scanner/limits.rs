//! Each limit at its edge and just past, and the memory that a scan takes.

use sortyard::xml::{EndTag, ErrorKind, Flow, Limits, Scanner, StartTag, Text, Visitor, Want};

use crate::twin::{Interest, Scanners};

/// `document(n)` must pass at the limit, fail naming `key` beyond it, and leave the scanner usable.
fn check_edge(
    limits: Limits,
    key: &str,
    limit: usize,
    beyond: usize,
    document: impl Fn(usize) -> String,
) {
    let mut scanners = Scanners::new(limits);
    let mut result = |n| {
        scanners
            .agreed(document(n).as_bytes(), Interest::RootOnly, &[&[1, 997]])
            .result
    };
    assert_eq!(result(limit), Ok(()));
    for n in [limit + 1, beyond] {
        let error = result(n).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(
            error
                .message()
                .contains(&format!("limit of {limit}; raise `limits.{key}`")),
            "{error}"
        );
    }
    assert_eq!(result(limit), Ok(()));
}

fn repeat(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn depth() {
    check_edge(Limits::default(), "depth", 1024, 200_000, |n| {
        format!("{}<a/>{}", "<a>".repeat(n - 1), "</a>".repeat(n - 1))
    });
}

#[test]
fn attributes() {
    let name = |i: usize| {
        [i / 676, i / 26 % 26, i % 26]
            .map(|digit| char::from(b'a' + digit as u8 % 26))
            .iter()
            .skip(usize::from(i < 676))
            .collect::<String>()
    };
    check_edge(Limits::default(), "attributes", 1024, 100_000, |n| {
        format!("<r><a{}/></r>", repeat(n, |i| format!(" {}=\"\"", name(i))))
    });
    check_edge(Limits::default(), "attributes", 1024, 100_000, |n| {
        format!("<a{}/>", repeat(n, |i| format!(" xmlns:p{i}='u'")))
    });
}

#[test]
fn namespaces() {
    check_edge(Limits::default(), "namespaces", 4096, 8000, |n| {
        let tag = |t: usize| {
            format!(
                "<a{}>",
                repeat((n - t * 16).min(16), |i| format!(" xmlns:p{t}_{i}=\"u\""))
            )
        };
        repeat(n.div_ceil(16), tag) + &"</a>".repeat(n.div_ceil(16))
    });
}

#[test]
fn name() {
    for form in ["<N></N>", "<a N=''/>", "<a><?N?></a>"] {
        check_edge(Limits::default(), "name", 1024, 100_000, |n| {
            form.replace('N', &("é".repeat(100) + &"n".repeat(n - 200)))
        });
    }
    check_edge(Limits::default(), "name", 1024, 100_000, |n| {
        format!("<p:{} xmlns:p='u'/>", "n".repeat(n - 2))
    });
    check_edge(Limits::default(), "name", 1024, 100_000, |n| {
        format!("<a>&#{}65;</a>", "0".repeat(n - 3))
    });
}

#[test]
fn tag() {
    let limits = Limits {
        tag: 10_000,
        ..Limits::default()
    };
    check_edge(limits, "tag", 10_000, 50_000, |n| {
        format!("<r><a b='{}'/></r>", ">".repeat(n - 9))
    });
    check_edge(limits, "tag", 10_000, 50_000, |n| {
        format!("<r></r{}>", " ".repeat(n - 4))
    });
    check_edge(limits, "tag", 10_000, 50_000, |n| {
        format!("<!DOCTYPE r SYSTEM '{}'><r/>", "x".repeat(n - 22))
    });
    check_edge(limits, "tag", 10_000, 12_000, |n| {
        format!(
            "<a xmlns='{}'><a xmlns='{}'/></a>",
            "u".repeat(5000),
            "u".repeat(n - 5000)
        )
    });
}

/// Wants everything, asks for every position, and keeps nothing.
#[derive(Default)]
struct Tally {
    text: usize,
    line: u64,
}

impl Visitor for Tally {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.line = tag.position().line;
        Want::CHILDREN | Want::TEXT
    }

    fn text(&mut self, text: Text<'_>) {
        self.text += text.bytes().len();
    }

    fn end(&mut self, _: &EndTag<'_>) -> Flow {
        Flow::Continue
    }
}

// The next two would take hours if their work were quadratic.

#[test]
fn a_long_tag_may_come_a_byte_at_a_time() {
    let xml = format!("<a b='{}'/>", "x>".repeat(400_000));
    let mut scanner = Scanner::new(Limits::default());
    for byte in xml.as_bytes().chunks(1) {
        scanner.push(byte, &mut Tally::default()).unwrap();
    }
    assert_eq!(scanner.finish(&mut Tally::default()), Ok(()));
}

#[test]
fn every_position_may_be_asked_for() {
    let mut tally = Tally::default();
    Scanner::new(Limits::default())
        .scan(
            format!("<a>{}</a>", "<b/>\n".repeat(200_000)).as_bytes(),
            &mut tally,
        )
        .unwrap();
    assert_eq!(tally.line, 200_000);
}

#[test]
fn free_text_of_any_kind_is_never_held() {
    let chunk = "é]-?x\r".repeat(1000);
    for (open, close, is_text) in [
        ("", "", true),
        ("<![CDATA[", "]]>", true),
        ("<!--", "-->", false),
        ("<?pi ", "?>", false),
    ] {
        let mut scanner = Scanner::new(Limits {
            tag: 100,
            ..Limits::default()
        });
        let mut tally = Tally::default();
        let mut stream = |scanner: &mut Scanner, chunks: usize| {
            scanner.push(b"<a>", &mut tally).unwrap();
            scanner.push(open.as_bytes(), &mut tally).unwrap();
            for piece in
                std::iter::repeat_n(chunk.as_bytes(), chunks).flat_map(|chunk| chunk.chunks(1001))
            {
                scanner.push(piece, &mut tally).unwrap();
            }
            scanner.push(close.as_bytes(), &mut tally).unwrap();
            scanner.push(b"</a>", &mut tally).unwrap();
            scanner.finish(&mut tally).unwrap();
        };
        stream(&mut scanner, 1);
        assert_eq!(
            allocation_counter::measure(|| stream(&mut scanner, 99)).count_total,
            0
        );
        assert_eq!(tally.text, if is_text { 100 * chunk.len() } else { 0 });
    }
}

#[test]
fn a_warm_scanner_does_not_allocate() {
    let mut scanner = Scanner::new(Limits::default());
    let documents: Vec<_> = (0..30)
        .map(|seed| crate::generate::Generator::new(seed).document(2000))
        .collect();
    let mut read_all = || {
        for xml in &documents {
            scanner.scan(xml, &mut Tally::default()).unwrap();
            scanner.reset();
            xml.chunks(100)
                .for_each(|chunk| assert!(scanner.push(chunk, &mut Tally::default()).is_ok()));
            scanner.finish(&mut Tally::default()).unwrap();
        }
    };
    read_all();
    assert_eq!(allocation_counter::measure(read_all).count_total, 0);
}
