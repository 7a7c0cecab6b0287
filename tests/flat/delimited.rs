//! Delimited records, and the choices between them.

use sortyard::ErrorKind;

use crate::support::*;

fn pairs() -> Flat {
    Flat::new(&line("", &record("R by=;", ["A", "B"])))
}

fn quoted() -> Flat {
    Flat::new(&line(
        "",
        &record("R by=,", ["A wrap=\"", "B wrap=\"", "C"]),
    ))
}

#[test]
fn files_as_people_save_them_read_alike() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let mut inputs = vec![
        utf16("\u{feff}k1;5\r\nk2;é\r\nk3;7\r\n", u16::to_le_bytes),
        utf16("\u{feff}k1;5\nk2;é\nk3;7", u16::to_be_bytes),
    ];
    inputs.extend(
        [
            "k1;5\r\nk2;é\r\nk3;7\r\n",
            "k1;5\r\nk2;é\nk3;7",
            "k1;5\rk2;é\rk3;7\r",
            "\u{feff}k1;5\nk2;é\nk3;7\n\n \t\r\n\n",
            "\nk1;5\n\nk2;é\r\n  \r\nk3;7\r\n\x1a",
        ]
        .map(Vec::from),
    );
    let whole = Flat::new(&line("", &record("R + by=;", ["A", "B"])));
    let infix = Flat::new(&schema(
        "",
        &record("Doc lines infix", [&record("R + by=;", ["A", "B"])]),
    ));
    let bare = Flat::new(&schema("", &record("R by=;", ["A", "B"])));
    let rows = ["R(A=k1 B=5)", "R(A=k2 B=é)", "R(A=k3 B=7)"];
    for input in inputs {
        assert_eq!(pairs().read(&input), rows);
        assert_eq!(whole.read(&input), [rows.join(" ")]);
        assert_eq!(infix.read(&input), [rows.join(" ")]);
        assert_eq!(bare.read(&input), ["A=k1 B=5", "A=k2 B=é", "A=k3 B=7"]);
    }
}

#[test]
fn an_error_names_the_line_the_column_the_record_and_what_was_expected() {
    let error = pairs().error("k1;5\r\nké\r\nk3;7\r\n");
    assert_eq!(error.kind(), ErrorKind::IllFormed);
    assert_eq!(
        error.to_string(),
        "line 2, column 3: expected `;` and then the field `B` of the record `R`, found the end of the line"
    );
    assert_mentions(
        pairs().error(""),
        &[
            "line 1, column 1",
            "expected the record `Doc`, found the end of the input",
        ],
    );
    assert_mentions(
        pairs().error("\u{feff}k1,5\n"),
        &["line 1, column 5", "`;`"],
    );
    assert_mentions(
        pairs().error("a;b\nk;\x07\n"),
        &["line 2, column 3", "U+0007", "`B`"],
    );
    assert_mentions(pairs().error("a;\u{ffff}\n"), &["U+FFFF"]);
    assert_mentions(pairs().error("a\0;\0b\0\n\0"), &["UTF-16"]);
}

#[test]
fn the_code_page_is_honoured() {
    let bytes = b"\x4B\xF6\x6C\x6E\x3B\x80\x0A";
    let windows = Flat::new(&line("codepage=1252", &record("R by=;", ["A", "B"])));
    assert_eq!(windows.read(bytes), ["R(A=Köln B=€)"]);
    assert_eq!(
        windows.read("\u{feff}Köln;€\n"),
        ["R(A=Köln B=€)"],
        "a byte order mark wins"
    );
    assert_eq!(windows.copy(bytes), b"\x4B\xF6\x6C\x6E\x3B\x80\r\n");
    let error = pairs().error(bytes);
    assert_eq!(error.position().unwrap().offset, 1);
    assert_mentions(error, &["not valid UTF-8", "codepage"]);

    let xsd = line("", &record("R by=;", ["A", "B"]));
    assert_eq!(
        Flat::with(
            &[("document", &xsd)],
            "flat_file.charset = 'windows-1252'",
            ""
        )
        .read(bytes),
        ["R(A=Köln B=€)"]
    );
    let japanese = Flat::new(&line("codepage=932", &record("R by=|", ["A", "B"])));
    assert_eq!(
        japanese.read(b"\x83\x7C|x\n"),
        ["R(A=ポ B=x)"],
        "the second byte of a character is no delimiter"
    );
    assert_mentions(
        japanese.error(b"a|b\n\x83\x20|x\n"),
        &["line 2, column 1", "Shift_JIS"],
    );
}

#[test]
fn child_order_places_the_delimiter_and_a_tag_implies_none() {
    for (spec, text) in [
        ("R by=; prefix", ";a;b"),
        ("R by=;", "a;b"),
        ("R by=; postfix", "a;b;"),
        ("R by=; tag=HD", "HD;a;b"),
        ("R by=; tag=HD infix", "HDa;b"),
        ("R by=¤", "a¤b"),
        ("R by=|~|", "a|~|b"),
    ] {
        let flat = Flat::new(&line("", &record(spec, ["A", "B"])));
        assert_eq!(flat.read(text), ["R(A=a B=b)"], "{spec}");
        assert_eq!(flat.copy(text), format!("{text}\r\n").as_bytes());
    }
}

#[test]
fn defaults_come_from_the_schema_when_asked_for() {
    let defaults = "child_delimiter_type=hex default_child_delimiter=0x7C default_child_order=postfix \
                    escape_char_type=char default_escape_char=? wrap_char_type=char default_wrap_char='";
    let spec = "R child_delimiter_type=default child_order=default escape_char_type=default";
    let flat = Flat::new(&line(
        defaults,
        &record(spec, ["A", "B wrap_char_type=none", "C wrap=\""]),
    ));
    assert_eq!(flat.read("'a|'|'b?|'|\"c\"|"), ["R(A=a| B='b|' C=c)"]);
}

#[test]
fn surplus_columns_stay_in_the_last_field() {
    assert_eq!(pairs().read("a;b;c\n"), ["R(A=a B=b;c)"]);
}

#[test]
fn an_escape_makes_the_next_character_data() {
    let flat = Flat::new(&line("", &record("R by=; escape=^", ["A", "B"])));
    assert_eq!(
        flat.read("a^;b;a^^b\na^b;x^ \nl^\r\nm;z^"),
        ["R(A=a;b B=a^b)", "R(A=ab B=x )", "R(A=l\nm B=z)"]
    );
}

#[test]
fn wrapped_fields_hold_anything() {
    let read = quoted().read(
        "\"a,1\",\"say \"\"hi\"\"\",\"c\"\r\nbare, \"l1\r\nl2\" ,5\" disk\r\n\" x \",\"\",<&>\r\n",
    );
    assert_eq!(
        read,
        [
            "R(A=a,1 B=say \"hi\" C=\"c\")",
            "R(A=bare B=l1\nl2 C=5\" disk)",
            "R(A= x  B= C=<&>)"
        ]
    );
    assert_mentions(
        quoted().error("a,b,c\na,\"b,c\nd,e,f\n"),
        &["line 2, column 3", "to close the field `B`"],
    );
    assert_mentions(
        quoted().error("\"a\"x,b,c\n"),
        &["line 1, column 1", "twice"],
    );
    let escaping = Flat::new(&line("", &record("R by=, escape=\\", ["A wrap=\"", "B"])));
    assert_eq!(escaping.read(r#""a\",\\",b"#), [r#"R(A=a",\ B=b)"#]);
}

#[test]
fn padding_is_trimmed_on_the_side_that_justification_says() {
    let zeros = "justification=right pad=0";
    let fields = [
        "A",
        &format!("B {zeros}"),
        &format!("C {zeros} type=xs:int"),
        "D pad_char_type=none",
    ];
    let flat = Flat::new(&line("", &record("R by=;", fields)));
    assert_eq!(
        flat.read(" a  ;0100;007;d \n;0000;0000;"),
        ["R(A= a B=100 C=7 D=d )", "R(A= B= C=0 D=)"]
    );
}

#[test]
fn a_repeating_delimiter_separates_occurrences() {
    for (order, text) in [
        ("infix", "a;x~y~z;c"),
        ("prefix", ";a;x~y~z;c"),
        ("postfix", "a;x~y~z;c;"),
    ] {
        let spec = format!("R by=; {order} repeating_delimiter_type=char repeating_delimiter=~");
        let flat = Flat::new(&line("", &record(&spec, ["A", "B +", "C"])));
        assert_eq!(flat.read(text), ["R(A=a B=x B=y B=z C=c)"]);
        assert_eq!(flat.copy(text), format!("{text}\r\n").as_bytes());
    }
}

#[test]
fn sequence_numbers_order_attributes_and_elements() {
    let flat = Flat::new(&line(
        "",
        &record("R by=;", ["A n=4", "B n=2", "@x n=1", "@y n=5", "@z n=3"]),
    ));
    assert_eq!(
        flat.read("\"1\";2;3\t;4;5"),
        ["R(@x=\"1\" @z=3\t @y=5 A=4 B=2)"]
    );
    assert_eq!(flat.copy("1;2;3;4;5"), b"1;2;3;4;5\r\n");

    let late = Flat::new(&schema(
        "",
        &record(
            "Doc lines postfix",
            [&record("R + tag=R by=; n=1", ["A"]), "@total n=2"],
        ),
    ));
    let read = late.read("R;a\n".repeat(9000) + "9000\n");
    assert!(read[0].starts_with("@total=9000 R(A=a) R(A=a)"));
}

#[test]
fn dates_become_iso_8601() {
    let fields = [
        "D type=xs:date datetime_format=ddMMyyyy",
        "T type=xs:time datetime_format=HHmm",
        "B type=xs:dateTime datetime_format=d/M/yy",
    ];
    let flat = Flat::new(&line("", &record("R by=;", fields)));
    assert_eq!(
        flat.read("09042031;0815;1/2/03\n;;\n"),
        [
            "R(D=2031-04-09 T=08:15:00 B=2003-02-01T00:00:00)",
            "R(D= T= B=)"
        ]
    );
    assert_eq!(
        flat.copy("09042031;0815;1/2/03"),
        b"09042031;0815;1/2/03\r\n"
    );
    let error = flat.error(";;\n;2561;\n");
    assert_eq!(error.kind(), ErrorKind::BadValue);
    assert_mentions(error, &["line 2, column 2", "HHmm", "`T`", "2561"]);
}

#[test]
fn empty_nodes_follow_the_options() {
    let row = record("R by=;", ["A", "B ?", &record("S by=|", ["X", "Y"]), "C"]);
    for (settings, expected) in [
        ("", "R(A= B= S(X= Y=) C=c)"),
        ("generate_empty_nodes=false", "R(A= S(X= Y=) C=c)"),
        ("suppress_empty_nodes=true", "R(C=c)"),
    ] {
        let flat = Flat::new(&line(settings, &row));
        assert_eq!(flat.read(";;|;c"), [expected]);
        assert_eq!(flat.copy(";;|;c"), b";;|;c\r\n");
    }
}

#[test]
fn speed_is_greedy_and_complexity_looks_ahead() {
    let row = record("Doc by=;", ["A ?", "B ?", &record("R by=,", ["C"])]);
    assert_eq!(Flat::new(&schema("", &row)).read("1;2"), ["A=1 B=2"]);
    assert_eq!(
        Flat::new(&schema("parser_optimization=complexity", &row)).read("1;2\n1\n1;2;3"),
        ["A=1 R(C=2)", "R(C=1)", "A=1 B=2 R(C=3)"]
    );

    let middle = record("R + by=;", ["A", "B ?", "C"]);
    assert_mentions(Flat::new(&line("", &middle)).error("1;2\n"), &["`C`"]);
    assert_eq!(
        Flat::new(&line("parser_optimization=complexity", &middle)).read("1;2\n1;2;3\n4;5"),
        ["R(A=1 C=2) R(A=1 B=2 C=3) R(A=4 C=5)"]
    );
}

#[test]
fn a_tag_beats_no_tag_and_a_longer_tag_a_shorter() {
    let kinds = [
        record("Any by=;", ["V"]),
        record("One tag=IT infix by=;", ["V"]),
        record("Two tag=ITEM infix by=;", ["V"]),
        record("Set tag=S by=;", ["V"]),
    ];
    let flat = Flat::new(&schema(
        "",
        &record("Doc lines postfix", [&group("choice +", &kinds)]),
    ));
    assert_eq!(
        flat.read("ITEM1\nIT2\nx\nS;3\nSun\n"),
        ["Two(V=1) One(V=2) Any(V=x) Set(V=3) Any(V=Sun)"]
    );
    let tagged = Flat::new(&line("", &group("choice", &kinds[1..])));
    assert_mentions(
        tagged.error("IT1\nno\n"),
        &[
            "line 2, column 1",
            "`One` (tag `IT`) or",
            "`Set`",
            "found `no`",
        ],
    );
}

#[test]
fn untagged_records_are_told_apart_by_their_shape() {
    let kinds = [
        record("Three + ? by=,", ["A", "B", "C"]),
        record("Two + ? by=;", ["A", "B"]),
    ];
    let flat = Flat::new(&schema(
        "",
        &record("Doc tag=H lines prefix", [&kinds[0], &kinds[1]]),
    ));
    assert_eq!(
        flat.read("H\n1,2,3\n4;5\n6;7\nH\n8;9\nH\n"),
        [
            "Three(A=1 B=2 C=3) Two(A=4 B=5) Two(A=6 B=7)",
            "Two(A=8 B=9)",
            ""
        ]
    );
}

#[test]
fn groups_repeat_within_their_bounds() {
    let pair = group(
        "sequence maxOccurs=2",
        &[
            record("K tag=K by=;", ["V"]),
            record("N ? tag=N by=;", ["V"]),
        ],
    );
    let flat = Flat::new(&schema(
        "",
        &record("Doc tag=H lines postfix", ["Id", &pair]),
    ));
    let text = "H1\r\nK;a\r\nK;b\r\nN;c\r\n";
    assert_eq!(flat.read(text), ["Id=1 K(V=a) K(V=b) N(V=c)"]);
    assert_eq!(flat.copy(text), text.as_bytes());
    assert_mentions(flat.error("H1\nK;a\nK;b\nK;c\n"), &["line 4", "tag `H`"]);
    assert_mentions(
        flat.error("H1\n"),
        &["line 2", "`K`", "the end of the input"],
    );
}

#[test]
fn segments_need_no_line_ends() {
    let segments = [
        record("S tag=ST by=*", ["V"]),
        record("L + tag=LN by=*", ["V", "W ?"]),
    ];
    let flat = Flat::new(&schema("", &record_of("Doc by=~ postfix", &segments)));
    assert_eq!(
        flat.read("ST*1~LN*a*b~LN*c~ST*2~LN*d~\r\n"),
        ["S(V=1) L(V=a W=b) L(V=c)", "S(V=2) L(V=d)"]
    );
    assert_mentions(
        flat.error("ST*1~LN*a"),
        &["expected `~` after the record `L`"],
    );
}

#[test]
fn ambiguity_does_not_take_exponential_time() {
    let mut fields: Vec<_> = (0..60).map(|n| format!("F{n} ?")).collect();
    fields.push(record("End tag=END by=|", ["V"]));
    let optional = Flat::new(&line(
        "parser_optimization=complexity lookahead_depth=0",
        &record_of("R by=; prefix", &fields),
    ));
    assert_eq!(optional.error(";x".repeat(30)).kind(), ErrorKind::IllFormed);

    let nested = group(
        "sequence + ?",
        &[group("sequence + ?", &["A + ?", "B + ?"])],
    );
    let loops = Flat::new(&line(
        "parser_optimization=complexity",
        &record("R by=; prefix", [&nested, &fields[60]]),
    ));
    assert_eq!(loops.error(";x".repeat(200)).kind(), ErrorKind::IllFormed);
    assert_eq!(loops.read(";x;y;END|z"), ["R(A=x A=y End(V=z))"]);
}
