//! XML to text.

use sortyard::ErrorKind;

use crate::support::*;

#[test]
fn empty_children_keep_or_lose_their_delimiters() {
    for (preserve, suppress, expected) in [
        (true, false, "T;;x;;"),
        (true, true, "T;;x"),
        (false, true, "T;x"),
        (false, false, "T;x;;"),
    ] {
        let spec = format!(
            "Doc tag=T by=; preserve_delimiter_for_empty_data={preserve} suppress_trailing_delimiters={suppress}"
        );
        let flat = Flat::new(&schema("", &record(&spec, ["A", "B", "C", "D"])));
        assert_eq!(flat.write("<Doc><A/><B>x</B><C></C><D/></Doc>"), expected);
        if preserve {
            assert_eq!(flat.read(expected), ["A= B=x C= D="]);
        }
    }
}

#[test]
fn an_absent_child_keeps_later_columns_in_place() {
    let children = [
        "A ?",
        "B default=b",
        &record("S ? by=|", ["X", "Y"]),
        "C",
        &record("T ? tag=T by=|", ["X"]),
        "D ?",
    ];
    let flat = Flat::new(&schema("", &record("Doc by=;", children)));
    assert_eq!(flat.write("<Doc><C>c</C></Doc>"), ";b;;c");
    assert_eq!(flat.read(";b;;c"), ["A= B=b C=c"]);
    assert_eq!(
        flat.write("<Doc>\n <B/> <!-- none --> <D><![CDATA[d]]>&amp;</D></Doc>"),
        ";;;;d&"
    );
}

#[test]
fn a_value_never_shifts_a_column() {
    let write = |spec: &str, first: &str, value: &str| {
        let flat = Flat::new(&line("", &record(spec, [first, "B"])));
        let text = flat.write_bytes(
            &format!("<Doc><R><A>{value}</A><B>{value}</B></R></Doc>")
                .replace(&format!("<B>{value}"), "<B>b"),
        )?;
        assert_eq!(flat.read(&text), [format!("R(A={value} B=b)")]);
        Ok::<_, sortyard::Error>(String::from_utf8(text).unwrap())
    };
    assert_eq!(
        write("R by=,", "A wrap=\"", "x,\"y\"\nz").unwrap(),
        "\"x,\"\"y\"\"\nz\",b\r\n"
    );
    assert_eq!(
        write("R by=, escape=^", "A wrap=\"", "x,\"^").unwrap(),
        "\"x,^\"^^\",b\r\n"
    );
    assert_eq!(
        write("R by=, escape=^", "A", "x,^\n").unwrap(),
        "x^,^^^\n,b\r\n"
    );
    assert_eq!(write("R by=||", "A", "x|y").unwrap(), "x|y||b\r\n");
    for (spec, value) in [("R by=,", "x,y"), ("R by=,", "x\ny"), ("R by=||", "x|")] {
        let error = write(spec, "A", value).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadValue);
        assert_mentions(error, &["the field `A` of the record `R`", "wrap_char"]);
    }
    let flat = Flat::new(&line("", &record("R by=,", ["A", "B"])));
    assert_mentions(
        flat.write_bytes("<Doc><R><A/><B>1,2</B></R></Doc>")
            .unwrap_err(),
        &["`B`", "`,`"],
    );
}

#[test]
fn a_positional_value_must_fit() {
    let flat = Flat::new(&line("", &record("R positional", ["A width=3"])));
    assert_mentions(
        flat.write_bytes("<Doc><R><A>abcd</A></R></Doc>")
            .unwrap_err(),
        &["4 characters", "is 3"],
    );
    assert_mentions(
        flat.write_bytes("<Doc><R><A>a\nb</A></R></Doc>")
            .unwrap_err(),
        &["a line end"],
    );
}

#[test]
fn xml_that_the_schema_has_no_place_for_is_refused() {
    let flat = Flat::new(&line(
        "",
        &record("R by=,", ["A", "B", &group("choice", &["C", "D"])]),
    ));
    for (inside, expected) in [
        ("<A/><X/>", "no element `X`"),
        ("<A/><A/>", "more often"),
        ("<B/><A/>", "out of order"),
        ("<C/><D/>", "more often"),
        ("<A/>", "one of `C`, `D`"),
        ("<A x='1'/>", "no attribute `x`"),
        ("<A><B/></A>", "no element `B`"),
        ("text<A/>", "text outside"),
        ("<A xmlns='urn:x'/>", "in the namespace ``"),
    ] {
        assert_mentions(
            flat.write_bytes(&format!("<Doc><R>{inside}</R></Doc>"))
                .unwrap_err(),
            &[expected, "line 1"],
        );
    }
    let other = Flat::with(
        &[("document", &line("", "A"))],
        "",
        "[[message]]\nroot = 'Other'",
    );
    assert_eq!(
        other.write_bytes("<Other/>").unwrap_err().kind(),
        ErrorKind::UnknownType
    );
}

#[test]
fn values_are_folded_padded_and_restricted() {
    let row = record(
        "R tag=t by=,",
        [
            "A min_length_with_pad=4 pad=*",
            "B min_length_with_pad_char=3 justification=right pad=0",
        ],
    );
    let ranges = "><b:restrictedCharacterRanges><b:interval start='0x30' end='4'/></b:restrictedCharacterRanges></b:schemaInfo>";
    let flat = Flat::new(&line("case=upper", &row).replacen("/>", ranges, 1));
    assert_eq!(
        flat.write("<Doc><R><A>é</A><B>7</B></R></Doc>"),
        "t,É***,007\r\n"
    );
    assert_mentions(
        flat.write_bytes("<Doc><R><A>3</A><B/></R></Doc>")
            .unwrap_err(),
        &["'3'", "restricts"],
    );
}

#[test]
fn the_character_set_is_the_messages_the_ports_or_the_schemas() {
    let xsd = line("codepage=28591", "A");
    let latin = Flat::new(&xsd);
    assert_eq!(
        latin.write_bytes("<Doc><A>é</A></Doc>").unwrap(),
        b"\xE9\r\n"
    );
    assert_mentions(
        latin.write_bytes("<Doc><A>€</A></Doc>").unwrap_err(),
        &["'€'", "ISO-8859-1"],
    );
    let wide = Flat::with(
        &[("document", &xsd)],
        "",
        "charset = 'utf-16be'\nbom = true",
    );
    assert_eq!(
        wide.write_bytes("<Doc><A>é</A></Doc>").unwrap(),
        b"\xFE\xFF\0\xE9\0\r\0\n"
    );

    let message = latin
        .0
        .new_message("<Doc><A>é</A></Doc>")
        .write("XMLNORM.TargetCharset", "utf-8")
        .build()
        .unwrap();
    let mut out = Vec::new();
    latin.0.assemble("out", &message, &mut out).unwrap();
    assert_eq!(out, "é\r\n".as_bytes());
}

#[test]
fn header_body_and_trailer_are_demoted() {
    let header = schema(
        "",
        &record(
            "Head lines postfix",
            [&record(
                "H tag=HD by=|",
                ["Batch", "Kind default=orders", "Note ?"],
            )],
        ),
    );
    let trailer = schema("", &record("Tail tag=TR by=|", ["Batch", "Name ?"]));
    let document = line("", &record("R by=|", ["Name", "Batch"]));
    let paths = "[[message]]\nroot = 'Head'\npromote = { Batch = 'H/Batch' }\n\
                 [[message]]\nroot = 'Doc'\npromote = { Batch = 'R/Batch', Name = 'R/Name' }\n\
                 [[message]]\nroot = 'Tail'\npromote = { Batch = 'Batch', Name = 'Name' }";
    let parts = [
        ("header", &*header),
        ("document", &document),
        ("trailer", &trailer),
    ];
    let input = "HD|b4|other|hi\nant|\nTR|x\n";
    assert_eq!(
        Flat::with(&parts, "", paths).copy(input),
        b"HD|b4|orders\r\nant|b4\r\nTR|b4|ant"
    );
    let preserving = Flat::with(&parts, "flat_file.preserve_header = true", paths);
    assert_eq!(
        preserving.copy(input),
        b"HD|b4|other|hi\r\nant|b4\r\nTR|b4|ant"
    );

    let by_type = "[[receive]]\nname = 'in'\nflat_file = { document = 'd.xsd', header = 'h.xsd', preserve_header = true }\n\
                   [[send]]\nname = 'out'\nfilter = 'true'\npipeline = 'flat-file'";
    let flat = Flat(load(&[("d.xsd", &document), ("h.xsd", &header)], by_type).unwrap());
    assert_eq!(
        flat.copy("HD|b4|k\nant|1\nbee|2"),
        b"HD|b4|k\r\nant|1\r\nHD|b4|k\r\nbee|2\r\n"
    );
}

#[test]
fn a_failed_record_is_sent_as_it_came() {
    let flat = Flat::with(
        &[("document", &line("", &record("R by=|", ["A", "B"])))],
        "recoverable = true\nroute_failed = true",
        "",
    );
    let mut out = Vec::new();
    for outcome in flat.0.worker().route(b"a|1\nbroken\n").unwrap() {
        flat.0
            .assemble("out", outcome.delivery().unwrap(), &mut out)
            .unwrap();
    }
    assert_eq!(out, b"a|1\r\nbroken\n");
}
