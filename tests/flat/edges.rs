//! Schemas and values at the edges, where a record could be lost or a column shifted unnoticed.

use crate::support::*;

#[test]
fn a_line_end_separates_documents_that_hold_a_tagged_record() {
    let inner = record("S tag=X by=;", ["B", "C"]);
    for (root, lead) in [("Doc by=,", ""), ("Doc tag=H by=,", "H,")] {
        let flat = Flat::new(&schema("", &record(root, ["A", &inner])));
        assert_eq!(
            flat.read(format!("{lead}a,X;1;2\n{lead}b,X;3;4\n")),
            ["A=a S(B=1 C=2)", "A=b S(B=3 C=4)"]
        );
    }
}

#[test]
fn a_last_line_of_tabs_is_a_record_where_tabs_delimit() {
    let row = record("R child_delimiter_type=hex child_delimiter=0x9", ["A", "B"]);
    assert_eq!(
        Flat::new(&line("", &row)).read("a\tb\n\t\n \n\n"),
        ["R(A=a B=b)", "R(A= B=)"]
    );
    let commas = Flat::new(&line("", &record("R by=,", ["A", "B"])));
    assert_eq!(commas.read("a,b\n\t\n"), ["R(A=a B=b)"]);
}

#[test]
fn the_start_of_an_overlong_line_is_not_delivered() {
    let nested = record("S positional", ["B width=2"]);
    for (settings, second, good) in [
        ("count_positions_by_byte=true", "B width=2", "A=ab B=cd"),
        ("", &nested, "A=ab S(B=cd)"),
    ] {
        let xsd = schema(settings, &record("Doc positional", ["A width=2", second]));
        let flat = Flat::with(&[("document", &xsd)], "recoverable = true", "");
        let read = flat.read("éabcd\nabcd\n");
        assert!(read[0].starts_with("!line 1"), "{read:?}");
        assert_eq!(read[1..], [good]);
        assert_eq!(flat.read("abcdabcd\n"), [good, good]);
    }
}

#[test]
fn leftover_widths_do_not_hide_a_repeating_delimiter() {
    let row = record("R + by=,", ["A width=2", "B width=2"]);
    let root = record("Doc by=| repeating_delimiter=~", [&row]);
    let flat = Flat::new(&schema("", &root));
    assert_eq!(flat.read("a,b~c,d"), ["R(A=a B=b) R(A=c B=d)"]);
    assert_eq!(flat.copy("a,b~c,d"), b"a,b~c,d");
}

#[test]
fn a_date_keeps_the_zeros_that_its_format_needs() {
    let fields = [
        "D width=10 pad=0 justification=right datetime_format=ddMMyyyy",
        "T width=4 pad=0 datetime_format=HHmm",
    ];
    let flat = Flat::new(&line("", &record("R positional", fields)));
    let text = "00090420310800\r\n00000000001200\r\n";
    assert_eq!(
        flat.read(text),
        ["R(D=2031-04-09 T=08:00:00)", "R(D= T=12:00:00)"]
    );
    assert_eq!(flat.copy(text), text.as_bytes());
}

#[test]
fn what_would_read_back_as_something_else_is_refused() {
    let feeds = "Doc child_delimiter_type=hex child_delimiter=0xA postfix escape=^";
    let by_byte = "codepage=20127 count_positions_by_byte=true";
    let spaced = record("Doc by=␣", ["A min_length_with_pad=3", "B"]);
    let accented = record("Doc positional", ["A width=3 pad=é"]);
    for (xsd, value, expected) in [
        (line("", "A datetime_format=hhmm"), "13:00:00", "`hhmm`"),
        (
            line("", "A datetime_format=HHzz"),
            "13:00:00+05:30",
            "`HHzz`",
        ),
        (schema("", &record(feeds, ["A", "B"])), "a&#13;", "a CR"),
        (schema("", &spaced), "a", "another `pad_char`"),
        (schema(by_byte, &accented), "a", "'é'"),
    ] {
        let written = Flat::new(&xsd).write_bytes(&format!("<Doc><A>{value}</A></Doc>"));
        assert_mentions(written.unwrap_err(), &[expected]);
    }
}

#[test]
fn particles_with_no_text_take_no_column() {
    let nothing = "<xs:sequence/>";
    let children = [
        "A",
        &group("choice", &[nothing]),
        "Never ? maxOccurs=0",
        &group("choice", &["B", nothing]),
    ];
    let flat = Flat::new(&line("", &record("R + by=,", children)));
    assert_eq!(flat.read("a,b\nc\n"), ["R(A=a B=b) R(A=c)"]);
    assert_eq!(flat.copy("a,b\nc\n"), b"a,b\r\nc\r\n");
    let never = flat.write_bytes("<Doc><R><A/><Never>x</Never></R></Doc>");
    assert_mentions(never.unwrap_err(), &["no element `Never`"]);
}

#[test]
fn an_absent_positional_record_keeps_all_its_columns() {
    let many = record("S ? positional", ["V width=1 maxOccurs=1001"]);
    let flat = Flat::new(&schema("", &record("Doc positional", [&many, "Z width=1"])));
    assert_eq!(flat.write("<Doc><Z>z</Z></Doc>"), " ".repeat(1001) + "z");
}

#[test]
fn counts_that_multiply_past_all_reason_are_a_load_error() {
    for (spec, field) in [
        ("R by=, minOccurs=9999 +", "A"),
        ("R positional ? maxOccurs=999", "A width=1"),
    ] {
        let nested = (0..4).fold(field.to_owned(), |inner, _| record(spec, [&inner]));
        let error = Flat::try_with(&[("document", &line("", &nested))], "", "").err();
        assert_mentions(error.unwrap(), &["even with no values"]);
    }
}

#[test]
fn a_bad_first_record_in_a_code_page_holds_only_its_own_text() {
    let xsd = line("codepage=1252", &record("R by=,", ["A", "B"]));
    let flat = Flat::with(&[("document", &xsd)], "recoverable = true", "");
    let seen = flat.route(b"caf\xE9\na,b\n").unwrap();
    assert_eq!(seen[0].text(), "café\n");
    assert_eq!(outline(seen[1].text()), "R(A=a B=b)");
}
