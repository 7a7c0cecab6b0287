//! Records of fixed width.

use crate::support::*;

fn fixed(settings: &str) -> Flat {
    Flat::new(&line(
        settings,
        &record(
            "R positional",
            [
                "A width=3",
                "B width=4 pos_offset=1 justification=right pad=0",
            ],
        ),
    ))
}

#[test]
fn an_offset_is_a_gap_after_the_field_before() {
    assert_eq!(
        fixed("").read("ab #0012\r\né;ü 1200\nxyz 0001"),
        ["R(A=ab B=12)", "R(A=é;ü B=1200)", "R(A=xyz B=1)"]
    );
    assert_eq!(fixed("").copy("ab #0012\n"), b"ab  0012\r\n");
}

#[test]
fn a_line_of_the_wrong_length_is_an_error() {
    assert_mentions(
        fixed("").error("abc 0012\nabc 01\nabc 0012\n"),
        &[
            "line 2, column 7",
            "5 characters for the field `B`",
            "after 3",
        ],
    );
    assert_mentions(
        fixed("").error("abc 00123\n"),
        &["line 1, column 9", "a line end after the record `R`"],
    );
}

#[test]
fn early_termination_lets_the_last_fields_go() {
    assert_eq!(
        fixed("allow_early_termination=true").read("abc 01\nabc\n"),
        ["R(A=abc B=1)", "R(A=abc B=)"]
    );
    assert_mentions(
        fixed("allow_early_termination=true").error("ab\n"),
        &["`A`"],
    );

    let row = record("R positional", ["A width=2", "B ? width=2", "C ? width=2"]);
    let both = Flat::new(&line(
        "allow_early_termination=true early_terminate_optional_fields=true",
        &row,
    ));
    assert_eq!(
        both.read("aabbcc\naab\naa\na"),
        ["R(A=aa B=bb C=cc)", "R(A=aa B=b)", "R(A=aa)", "R(A=a)"]
    );
    assert_eq!(both.write("<Doc><R><A>a</A></R></Doc>"), "a \r\n");
    assert_eq!(
        both.write("<Doc><R><A>a</A><C>c</C></R></Doc>"),
        "a   c \r\n"
    );
    let alone = Flat::new(&line("early_terminate_optional_fields=true", &row));
    assert_mentions(alone.error("aabb\n"), &["`C`"]);
    assert_eq!(alone.write("<Doc><R><A>a</A></R></Doc>"), "a     \r\n");
}

#[test]
fn a_tag_is_matched_in_place_and_not_consumed() {
    let gap = record(
        "G positional tag=XX tag_offset=2",
        ["A width=2", "B width=1 pos_offset=2"],
    );
    let shown = record("S positional tag=01", ["Kind width=2", "V width=3"]);
    let flat = Flat::new(&schema(
        "",
        &record("Doc lines postfix", [&group("choice +", &[gap, shown])]),
    ));
    let text = "abXXc\r\n01xyz\r\n";
    assert_eq!(flat.read(text), ["G(A=ab B=c) S(Kind=01 V=xyz)"]);
    assert_eq!(flat.copy(text), text.as_bytes());
    assert_eq!(flat.write("<Doc><S><Kind/><V>v</V></S></Doc>"), "01v  \r\n");
    assert_mentions(
        flat.write_bytes("<Doc><S><Kind>02</Kind><V/></S></Doc>")
            .unwrap_err(),
        &["tag `01`"],
    );
}

#[test]
fn records_nest_and_repeat() {
    let item = record("I positional ? maxOccurs=3", ["K width=1", "N width=2"]);
    let flat = Flat::new(&line("", &record("R positional", ["Id width=2", &item])));
    assert_eq!(
        flat.read("01a10b20\n02\n"),
        ["R(Id=01 I(K=a N=10) I(K=b N=20))", "R(Id=02)"]
    );
    assert_eq!(flat.copy("01a10b20\n"), b"01a10b20\r\n");
}

#[test]
fn a_positional_root_needs_no_line_ends() {
    let flat = Flat::new(&schema(
        "",
        &record("R positional", ["A width=2", "B width=2"]),
    ));
    for text in ["aabbccdd", "aabb\nccdd\n", "aabbccdd\r\n\r\n"] {
        assert_eq!(flat.read(text), ["A=aa B=bb", "A=cc B=dd"]);
    }
    assert_mentions(
        flat.error("aabbx\nccdd\n"),
        &["line 1, column 5", "the end of the record `R`"],
    );
}

#[test]
fn positions_can_count_bytes_of_the_files_encoding() {
    let row = record("R positional", ["A width=3", "B width=3"]);
    let utf8 = Flat::new(&line("count_positions_by_byte=true", &row));
    assert_eq!(
        utf8.read("éaüb\nabéxy\n"),
        ["R(A=éa B=üb)", "R(A=ab B=éxy)"]
    );
    assert_eq!(utf8.write("<Doc><R><A>é</A><B>€</B></R></Doc>"), "é €\r\n");
    assert_mentions(
        utf8.write_bytes("<Doc><R><A>éé</A><B/></R></Doc>")
            .unwrap_err(),
        &["4 bytes"],
    );

    let japanese = Flat::new(&line("count_positions_by_byte=true codepage=932", &row));
    assert_eq!(japanese.read(b"\x82\xA0a\xB1bc\r\n"), ["R(A=あa B=ｱbc)"]);
    assert_eq!(japanese.copy(b"\x82\xA0a\xB1bc"), b"\x82\xA0a\xB1bc\r\n");
    let latin = Flat::new(&line("count_positions_by_byte=true codepage=1252", &row));
    assert_eq!(latin.read(b"\xE9\xE9\xE9abc"), ["R(A=ééé B=abc)"]);
    assert_eq!(latin.read("\u{feff}éaabc"), ["R(A=éa B=abc)"]);
}

#[test]
fn a_delimited_record_with_widths_takes_either_form() {
    let flat = Flat::new(&line("", &record("R by=|", ["A width=3", "B width=2"])));
    assert_eq!(flat.read("a|b\nab cd\n"), ["R(A=a B=b)", "R(A=ab B=cd)"]);
    assert_mentions(flat.error("abcdef\n"), &["expected `|`"]);
    assert_eq!(flat.copy("ab cd"), b"ab|cd\r\n");
}
