//! The W3C conformance suite and real messages, from the corpus.

use std::fs;

use sortyard::xml::{Error, ErrorKind, Limits, to_utf8};

use crate::corpus;
use crate::twin::{Interest, Scanners, compare_with_tree};

/// Ill-formed only in that the declared encoding contradicts the bytes, which the decoder mends.
const MISLABELLED: &[&str] = &[
    "eduni/errata-2e/E61.xml",
    "eduni/misc/007.xml",
    "eduni/misc/008.xml",
];

fn verdict(scanners: &mut Scanners, bytes: &[u8]) -> Result<(), Error> {
    let xml = to_utf8(bytes)?;
    scanners.agreed(&xml, Interest::RootOnly, &[]);
    scanners.agreed(&xml, Interest::All, &[&[1], &[7]]).result
}

/// The document without its element and notation declarations, which the scanner skips.
fn without_skipped_declarations(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    while let Some(start) = text.find("<!ELEMENT").or(text.find("<!NOTATION")) {
        let mut quoted = false;
        let close = text[start..].find(|c| {
            quoted ^= c == '"';
            c == '>' && !quoted
        });
        let end = start + close.or(text[start..].find('>')).unwrap();
        text.replace_range(start..=end, "");
    }
    text
}

#[test]
#[ignore = "needs SORTYARD_CORPUS"]
fn w3c_suite() {
    let folder = corpus("xmlconf");
    // Two cases put every letter of Unicode 2 in one name.
    let mut scanners = Scanners::new(Limits {
        name: 1 << 16,
        ..Limits::default()
    });
    let (mut without_doctype, mut judged, mut refused, mut in_skipped, mut external) =
        (0, 0, 0, 0, 0);
    let mut wrong = Vec::new();
    for line in fs::read_to_string(folder.join("cases.tsv"))
        .unwrap()
        .lines()
        .skip(1)
    {
        let fields: Vec<_> = line.split('\t').collect();
        let [
            path,
            kind,
            edition,
            namespace,
            doctype,
            entities,
            version,
            recommendation,
            ..,
        ] = fields[..]
        else {
            panic!("{line}")
        };
        let applies = (edition == "all" || edition.contains('5'))
            && namespace == "yes"
            && version != "1.1"
            && !recommendation.contains("1.1");
        if !applies || kind == "error" {
            continue;
        }
        let bytes = fs::read(folder.join(path)).unwrap();
        let result = verdict(&mut scanners, &bytes);
        let right = result.is_ok() == (kind != "not-wf" || MISLABELLED.contains(&path));
        if doctype == "no" {
            without_doctype += 1;
        } else if result
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Unsupported)
        {
            refused += 1;
            continue;
        } else if right {
            judged += 1;
        } else if result.is_ok() && entities != "none" {
            external += 1;
            continue;
        } else if result.is_ok() && fault_is_in_skipped_declaration(&bytes) {
            in_skipped += 1;
            continue;
        }
        if !right {
            wrong.push(format!("{path} ({kind}): {result:?}"));
        }
    }
    println!(
        "no DOCTYPE: {without_doctype}; DOCTYPE: {judged} right, {refused} refused, {in_skipped} faulty in a skipped declaration, {external} in an external DTD"
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(without_doctype, 315);
}

/// Whether there are such declarations, and another parser finds no fault once they are gone.
fn fault_is_in_skipped_declaration(bytes: &[u8]) -> bool {
    let rest = without_skipped_declarations(bytes);
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    rest.len() < bytes.len() && roxmltree::Document::parse_with_options(&rest, options).is_ok()
}

#[test]
#[ignore = "needs SORTYARD_CORPUS"]
fn real_messages_read_as_their_trees() {
    let mut scanners = Scanners::new(Limits::default());
    let mut count = 0;
    for entry in walkdir::WalkDir::new(corpus("messages")).min_depth(2) {
        let path = entry.unwrap().into_path();
        let bytes = fs::read(&path).unwrap();
        let xml = to_utf8(&bytes).unwrap();
        for interest in [Interest::All, Interest::Mixed(count)] {
            let record = scanners.agreed(&xml, interest, &[&[1, 4093, 61]]);
            assert_eq!(record.result, Ok(()), "{}", path.display());
            compare_with_tree(&xml, interest, &record);
        }
        count += 1;
    }
    assert!(count >= 100, "only {count} messages");
}
