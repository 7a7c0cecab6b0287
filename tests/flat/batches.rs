//! Headers, trailers, promotion, and what a bad record does.

use sortyard::ErrorKind;

use crate::support::*;

const PROMOTE: &str = "
[properties]
Qty = 'int'
[[message]]
root = 'Head'
promote = { Batch = 'H/Id' }
[[message]]
root = 'Doc'
promote = { Name = 'R/Name', Qty = 'R/Qty' }
";

fn batch(port: &str, trailer: &str) -> Flat {
    let header = schema(
        "",
        &record("Head lines postfix", [&record("H tag=HD by=|", ["Id"])]),
    );
    let trailer = schema("", &record("Tail lines postfix", [trailer]));
    let document = line("", &record("R by=|", ["Name", "Qty"]));
    Flat::with(
        &[
            ("header", &header),
            ("document", &document),
            ("trailer", &trailer),
        ],
        port,
        PROMOTE,
    )
}

fn tagged(port: &str) -> Flat {
    batch(port, &record("T tag=TR by=|", ["Count"]))
}

#[test]
fn a_tagged_trailer_is_not_read_as_a_record() {
    let seen = tagged("").route("HD|b4\nant|1\nTRUCK|2\nTR|2\n").unwrap();
    let values: Vec<_> = seen
        .iter()
        .map(|it| {
            (
                it.index,
                it.get("Batch").unwrap(),
                it.get("Name").unwrap(),
                it.get("Qty").unwrap(),
            )
        })
        .collect();
    assert_eq!(values, [(1, "b4", "ant", "1"), (2, "b4", "TRUCK", "2")]);
    assert_eq!(seen[0].kind.as_deref(), Some("Doc"));
    assert!(tagged("").read("HD|b4\nTR|0").is_empty());
}

#[test]
fn a_file_must_have_its_header_and_end_with_its_trailer() {
    assert_mentions(
        tagged("").error("ant|1\nTR|1\n"),
        &["line 1, column 1", "tag `HD`"],
    );
    assert_mentions(
        tagged("").error("HD|b4\nant|1\n"),
        &["line 3", "the trailer `Tail`"],
    );
    assert_mentions(
        tagged("").error("HD|b4\nTR|0\nant|1\n"),
        &["line 3", "the end of the record `Tail`"],
    );
}

#[test]
fn an_untagged_trailer_is_what_no_document_fits() {
    let short = batch("", "Check");
    assert_eq!(
        short.read("HD|1\nant|1\n8675309\n\n"),
        ["R(Name=ant Qty=1)"]
    );
    assert_mentions(short.error("HD|1\nant|1\nbee|2\n"), &["trailer"]);
    assert_mentions(short.error("HD|1\nant\nbee|2\n1\n"), &["line 2", "`Qty`"]);
    let alike = batch("", &record("T by=|", ["Word", "Sum"]));
    assert_eq!(
        alike.read("HD|1\nant|1\nbee|2\ntotal|3\n\n"),
        ["R(Name=ant Qty=1)", "R(Name=bee Qty=2)"]
    );
}

#[test]
fn a_repeating_record_stops_at_the_trailer() {
    let document = line("", &record("R + by=|", ["Name", "Qty"]));
    for (trailer, text) in [
        (record("T tag=TR by=|", ["Count"]), "TR|2"),
        (field("Check"), "99"),
        (record("T by=|", ["A", "B"]), "sum|3"),
    ] {
        let flat = Flat::with(
            &[
                ("document", &document),
                (
                    "trailer",
                    &schema("", &record("Tail lines postfix", [&trailer])),
                ),
            ],
            "",
            "",
        );
        assert_eq!(
            flat.read(format!("a|1\nb|2\n{text}\n")),
            ["R(Name=a Qty=1) R(Name=b Qty=2)"]
        );
        assert_mentions(
            flat.error(format!("a|1\nb\nc|3\n{text}\n")),
            &["line 2, column 2", "`Qty`"],
        );
    }
}

#[test]
fn one_bad_record_fails_the_file_unless_the_port_recovers() {
    for (bad, kind) in [
        ("bee|one", ErrorKind::BadValue),
        ("bee", ErrorKind::IllFormed),
        ("b\x01e|2", ErrorKind::IllFormed),
    ] {
        let input = format!("HD|b4\nant|1\n{bad}\n{bad}\ncat|3\nTR|4\n");
        let error = tagged("").error(&input);
        assert_eq!((error.kind(), error.position().unwrap().line), (kind, 3));

        let seen = tagged("recoverable = true").route(&input).unwrap();
        assert_eq!(
            seen.iter().map(Seen::error_kind).collect::<Vec<_>>(),
            [None, Some(kind), Some(kind), None]
        );
        assert_eq!(
            (seen[1].text(), seen[1].get("Batch"), &seen[1].error),
            (&*format!("{bad}\n"), Some("b4"), &Some(error))
        );
        assert_eq!((seen[3].index, seen[3].get("Name")), (4, Some("cat")));
    }
}

#[test]
fn recovery_finds_the_next_document_and_never_delivers_part_of_one() {
    let order = record(
        "Doc tag=PO lines postfix",
        [
            "Id",
            &record("To by=,", ["Name", "City"]),
            &record("L + by=|", ["Sku wrap=\"", "Qty"]),
        ],
    );
    let flat = Flat::with(
        &[("document", &schema("", &order))],
        "recoverable = true",
        "",
    );
    let good = "PO9\nz,y\ns|1\n";
    for (bad, line) in [
        ("PO1\na,b\ns|1\nbroken\ns|2\n", 7),
        ("PO1\n", 5),
        ("PO1\na,b\n\"s\nPO5\"|1\nbroken\n", 8),
    ] {
        let seen = flat.route([good, bad, good].concat()).unwrap();
        assert_eq!(
            seen.iter()
                .map(|it| it
                    .error
                    .as_ref()
                    .map(|error| error.position().unwrap().line))
                .collect::<Vec<_>>(),
            [None, Some(line), None]
        );
        assert_eq!(seen[1].text(), bad);
    }

    let whole = Flat::with(
        &[("document", &line("", &record("R + by=|", ["A", "B"])))],
        "recoverable = true",
        "",
    );
    let [failed] = &whole.route("a|1\nb\nc|3\n").unwrap()[..] else {
        panic!("the file is one document")
    };
    assert_eq!(
        (failed.error_kind(), failed.text()),
        (Some(ErrorKind::IllFormed), "a|1\nb\nc|3\n")
    );
}

#[test]
fn an_unclosed_quote_costs_one_record() {
    let flat = Flat::with(
        &[("document", &line("", &record("R by=,", ["A wrap=\"", "B"])))],
        "recoverable = true",
        "",
    );
    let read = flat.read("\"a,1\nb,2\n\"c\",3\n\"d,4\ne,5\n");
    let marks: Vec<_> = read.iter().map(|it| &it[..5]).collect();
    assert_eq!(marks, ["!line", "R(A=b", "R(A=c", "!line", "R(A=e"]);
}

#[test]
fn a_recoverable_port_hands_out_each_line_as_it_arrives() {
    let flat = tagged("recoverable = true");
    let mut worker = flat.0.worker();
    let mut stream = worker.stream().unwrap();
    stream.push(b"HD|b4\nant|1\nbe").unwrap();
    assert_eq!(
        stream
            .next()
            .unwrap()
            .map(|it| Seen::new(&it).values["Name"].clone())
            .as_deref(),
        Some("ant")
    );
    assert!(stream.next().unwrap().is_none());
}

#[test]
fn the_context_is_that_of_the_xml() {
    let order = record(
        "Doc tag=PO lines postfix",
        [
            "@id n=1",
            "Note n=2",
            &record("L + by=| n=3", ["@kind n=1", "Sku n=2", "Qty n=3"]),
        ],
    );
    let properties = "[properties]\nSku = { many = true }\nQty = { type = 'int', many = true }\n[[receive]]\nname = 'xml'\n[[message]]\nroot = 'Doc'\n";
    for paths in [
        "promote = { Id = '@id', Sku = 'L/Sku', Qty = '/Doc/L/*:Qty', Note = { path = 'Note', default = 'none' } }",
        "promote = { Second = 'L[2]/Sku', Gift = \"L[@kind='g']/Sku\", Whole = 'L[1]' }\ndistinguish = ['Note']",
        "promote = { One = 'L/Sku' }",
    ] {
        let flat = Flat::with(
            &[("document", &schema("", &order))],
            "",
            &format!("{properties}{paths}"),
        );
        let plain = Flat::new(&schema("", &order));
        let long = format!("PO1\n{}\n|{0}|1\n", "é".repeat(257));
        for input in [
            "PO7\n\nn|A&B|1\ng|C|\n",
            "PO\nhi \nn|A| 2\n",
            "PO1\n\nn|A|x\n",
            &long,
        ] {
            let xml = plain.route(input).unwrap().remove(0).body;
            let route = |input: &[u8], port| {
                crate::routing::route_with(&flat.0, input, |worker| worker.receive().port(port))
            };
            let gist =
                |routed: Routed| routed.map_err(|error| (error.kind(), error.message().to_owned()));
            assert_eq!(
                gist(route(input.as_bytes(), "in")),
                gist(route(&xml, "xml")),
                "{paths}: {input}"
            );
        }
    }
}

#[test]
fn a_field_past_the_limit_is_refused() {
    let flat = Flat::with(
        &[("document", &line("", &record("R by=,", ["A wrap=\"", "B"])))],
        "",
        "[limits]\nvalue = 20",
    );
    assert_eq!(flat.read(format!("{0},{0}", "x".repeat(20))).len(), 1);
    for input in [
        format!("a,{}", "x".repeat(21)),
        format!("\"{}", "x\n".repeat(99)),
    ] {
        let error = flat.error(input);
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_mentions(error, &["limits.value", "line 1"]);
    }
}

#[test]
fn the_first_disassembler_that_recognises_the_input_wins() {
    let kind = |name: &str, spec: &str| {
        schema(
            "",
            &record(
                &format!("{name} lines postfix"),
                [&record(spec, ["A", "B"])],
            ),
        )
    };
    let files = [
        ("a.xsd", &*kind("Semi", "R by=;")),
        ("b.xsd", &*kind("Comma", "R by=,")),
    ];
    let flat = Flat(
        load(
            &files,
            "[[receive]]\nname = 'in'\nflat_file = ['a.xsd', { document = 'b.xsd' }]",
        )
        .unwrap(),
    );
    for (input, expected) in [
        ("1;2,3\n", "Semi"),
        ("1,2\n3,4;5\n", "Comma"),
        (&"1,2\n".repeat(20_000), "Comma"),
    ] {
        assert!(
            flat.route(input)
                .unwrap()
                .iter()
                .all(|it| it.kind.as_deref() == Some(expected))
        );
    }
    assert_mentions(flat.error("1;2\n3,4\n"), &["line 2", "`;`"]);
    let error = flat.error("1|2\n");
    assert_eq!(error.kind(), ErrorKind::UnknownType);
    assert_mentions(error, &["as Semi", "as Comma"]);
}

#[test]
fn a_large_batch_keeps_its_order_and_values() {
    let rows: String = (0..40_000).map(|n| format!("name {n}|{n}\r\n")).collect();
    let input = format!("HD|b4\r\n{rows}TR|9\r\n");
    let flat = tagged("");
    let seen = crate::routing::route(&flat.0, &input).unwrap();
    assert_eq!(seen.len(), 40_000);
    for (n, seen) in seen.iter().enumerate() {
        assert_eq!(
            (seen.get("Batch"), seen.get("Qty")),
            (Some("b4"), Some(&*n.to_string()))
        );
        assert_eq!(
            seen.text(),
            format!("<Doc><R><Name>name {n}</Name><Qty>{n}</Qty></R></Doc>")
        );
    }
    let error = crate::routing::route(&flat.0, input.replace("|39999", "|x")).unwrap_err();
    assert_mentions(error, &["line 40001, column 12"]);
}
