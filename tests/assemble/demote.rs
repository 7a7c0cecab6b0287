use sortyard::{ErrorKind, Message};

use crate::{bytes, load_error, on_disk, one, receive, router, sent};

const APP: &str = r#"
[properties]
Sku = { type = "string", many = true }
Qty = { type = "int", many = true }
Token = { sensitive = true, base = "context", type = "string" }

[[message]]
root = "Out"
promote = { Site = "S", Attr = "@site", Text = "T", Deep = "*:A[2]/B[@k='x']/@v", Sku = "Sku", Qty = "Qty" }
distinguish = ["F"]

[[message]]
root = "Batch"
body = "."
promote = { Site = "@site" }

[[send]]
name = "xml"

[[send]]
name = "raw"
pipeline = "pass-through"
"#;

fn demoted(xml: &str, values: &[(&str, &str)]) -> String {
    let router = router(APP);
    let message = one(&router, xml, values);
    assert_eq!(sent(&router, "raw", &message), xml);
    sent(&router, "xml", &message)
}

#[test]
fn demoted_text_never_becomes_markup() {
    let value = "A&\"B<";
    let values = [("Site", value), ("Attr", value), ("Text", value)];
    assert_eq!(
        demoted(r#"<Out site=""><S/><T>keep</T></Out>"#, &values),
        r#"<Out site="A&amp;&quot;B&lt;"><S>A&amp;"B&lt;</S><T>keep</T></Out>"#
    );
    for value in [
        "'",
        "]]>",
        "&amp;",
        "</S><T>x",
        " a\tb\r\nc\r ",
        "<!--",
        "\u{1F69A}",
    ] {
        let out = demoted(
            "<Out site=''><S></S></Out>",
            &[("Site", value), ("Attr", value)],
        );
        let tree = roxmltree::Document::parse(&out).unwrap();
        assert_eq!(tree.root_element().attribute("site"), Some(value));
        assert_eq!(
            tree.root_element().first_child().unwrap().text(),
            Some(value)
        );
    }
}

#[test]
fn only_empty_nodes_are_filled() {
    let nil = "<S xmlns:i='http://www.w3.org/2001/XMLSchema-instance' i:nil='true'/>";
    for (before, after) in [
        ("<S/>", "<S>v</S>"),
        ("<S a='1' ></S >", "<S a='1' >v</S >"),
        ("<S><!-- to do --></S>", "<S><!-- to do -->v</S>"),
        ("<S><![CDATA[]]></S>", "<S><![CDATA[]]>v</S>"),
        ("<S>own</S>", "<S>own</S>"),
        ("<S> </S>", "<S> </S>"),
        ("<S><x/></S>", "<S><x/></S>"),
        ("<S xmlns='urn:other'/>", "<S xmlns='urn:other'/>"),
        ("<x><S/></x><F/><T/>", "<x><S/></x><F/><T/>"),
        ("", ""),
        (nil, nil),
        (
            "<A><B k='x' v=''/></A><A><B k='y' v=''/><B v = \"\" k='x'/></A>",
            "<A><B k='x' v=''/></A><A><B k='y' v=''/><B v = \"d\" k='x'/></A>",
        ),
    ] {
        let around = |inside| {
            format!("\u{feff}<?xml version='1.0'?>\r\n<Out>&#65;{inside}</Out><!--end-->\n")
        };
        let values = [
            ("Site", "v"),
            ("Attr", "never created"),
            ("Deep", "d"),
            ("Text", ""),
        ];
        assert_eq!(demoted(&around(before), &values), around(after));
    }
}

#[test]
fn text_in_the_body_stays_even_if_the_context_differs() {
    let router = router(APP).with_hook(|context, _| Ok(context.write("Site", "new")?));
    let xml = "<Out><S>old</S></Out>";
    assert_eq!(sent(&router, "xml", &one(&router, xml, &[])), xml);
}

#[test]
fn each_type_has_its_lexical_form() {
    for (kind, given, written) in [
        ("bool", "True", "true"),
        ("int", "+007", "7"),
        ("decimal", "9007199254740993.50", "9007199254740993.5"),
        ("double", "1250", "1.25E3"),
        ("double", "-INF", "-INF"),
        ("date", "2031-04-09", "2031-04-09Z"),
        ("time", "10:15:02+02:00", "08:15:02.0000000Z"),
        (
            "datetime",
            "2031-04-09T01:15:02.5+02:00",
            "2031-04-08T23:15:02.5000000Z",
        ),
        (
            "datetime",
            "2031-04-09T08:15:02.123456789",
            "2031-04-09T08:15:02.123456789Z",
        ),
    ] {
        let router = router(&format!(
            "properties.P = '{kind}'\nmessage = [{{ root = 'R', promote.P = 'V' }}]\nsend = [{{ name = 'xml' }}]"
        ));
        let message = one(&router, "<R><V/></R>", &[("P", given)]);
        let out = sent(&router, "xml", &message);
        assert_eq!(out, format!("<R><V>{written}</V></R>"));
        assert_eq!(
            one(&router, out, &[]).context().get("P"),
            message.context().get("P")
        );
    }
}

#[test]
fn many_values_fill_their_nodes_in_order() {
    let skus = [("Sku", "A"), ("Sku", "B")];
    assert_eq!(
        demoted("<Out><Sku/><Sku/><Sku/></Out>", &skus),
        "<Out><Sku>A</Sku><Sku>B</Sku><Sku/></Out>"
    );
    // The one value is the second node's own, and must not be copied to the first.
    for xml in [
        "<Out><Qty/><Qty>5</Qty></Out>",
        "<Out><Sku/><Sku>B</Sku></Out>",
    ] {
        assert_eq!(demoted(xml, &[]), xml);
    }
}

#[test]
fn a_record_gets_its_envelopes_values() {
    let router = router(APP);
    let batch = "<Batch site='Oslo' xmlns:t='urn:t'><Out><S/></Out><Out><S>Rome</S></Out></Batch>";
    let out: Vec<_> = receive(&router, batch, &[])
        .iter()
        .map(|record| sent(&router, "xml", record))
        .collect();
    assert_eq!(
        out,
        ["Oslo", "Rome"].map(|site| format!("<Out xmlns:t=\"urn:t\"><S>{site}</S></Out>"))
    );
}

#[test]
fn a_sensitive_property_cannot_be_tied_to_a_node() {
    for name in ["Token", "'HTTP.InboundHttpHeaders'"] {
        let error = load_error(&format!(
            "{APP}\n[[message]]\nroot = 'Leak'\npromote.{name} = 'Token'"
        ));
        assert!(error.contains("sensitive"), "{error}");
    }
    assert_eq!(
        demoted("<Out><Token/></Out>", &[("Token", "secret")]),
        "<Out><Token/></Out>"
    );
}

#[test]
fn a_character_that_xml_cannot_hold_fails_the_send() {
    let router = router(APP);
    let error = bytes(
        &router,
        "xml",
        &one(&router, "<Out><S/></Out>", &[("Site", "a\0")]),
    )
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadValue);
    assert_eq!(
        error.to_string(),
        "Site holds the character U+0000, which XML does not allow"
    );
}

#[test]
fn what_has_no_known_type_passes_unchanged() {
    let router = router(&format!(
        "{APP}\n[[receive]]\nname = 'in'\npipeline = 'pass-through'"
    ));
    let latin = b"<?xml version='1.0' encoding='latin1'?><Other>\xC5</Other>";
    for input in [&b"\x00\xFFbinary"[..], b"", b"<Out><S/></Oops>", latin] {
        let message = one(&router, input, &[("Site", "v")]);
        assert_eq!(bytes(&router, "xml", &message).unwrap(), input);
        let strict = one(
            &router,
            input,
            &[("XMLNORM.AllowUnrecognizedMessage", "false")],
        );
        assert_eq!(
            bytes(&router, "xml", &strict).unwrap_err().kind(),
            ErrorKind::UnknownType
        );
    }
    let known = one(&router, "<Out><S/></Out>", &[("Site", "v")]);
    assert_eq!(sent(&router, "xml", &known), "<Out><S>v</S></Out>");
}

#[test]
fn a_failed_message_that_is_not_xml_passes_unchanged() {
    let router = router(&format!(
        "{APP}\nfilter = 'exists ErrorReport.ErrorType'\n[[receive]]\nname = 'in'\nroute_failed = true"
    ));
    let (xml, mut worker) = ("<Out><S/><T>cut off", router.worker());
    let outcome = worker
        .receive()
        .failure_as_outcome()
        .route(xml.as_bytes())
        .unwrap()
        .next()
        .unwrap();
    assert_eq!(sent(&router, "xml", outcome.delivery().unwrap()), xml);
}

#[test]
fn a_message_outlives_the_app_that_received_it() {
    let message = one(&router(APP), "<Out><S/></Out>", &[("Site", "v")]);
    let other = router(&APP.replace("[properties]", "[properties]\nA = 'int'\nB = 'int'"));
    assert_eq!(sent(&other, "xml", &message), "<Out><S>v</S></Out>");
}

#[test]
fn a_large_body_streams_from_its_file() {
    let router = router(APP);
    let xml = |site| format!("<Out>{}<S>{site}</S></Out>", "<x>é</x>".repeat(400_000));
    let message: Message = router.new_message(on_disk(&xml(""))).build().unwrap();
    let message = router
        .edit(&one(&router, "<Out/>", &[("Site", "v")]))
        .copy_context()
        .body(message.body().clone())
        .build()
        .unwrap();
    let expected = xml("v");
    let mut out = Vec::with_capacity(expected.len());
    let memory =
        allocation_counter::measure(|| router.assemble("xml", &message, &mut out).unwrap());
    assert!(out == expected.as_bytes());
    assert!(memory.bytes_max < 512 << 10, "{memory:?}");
}

#[test]
fn an_unknown_port_is_named_with_the_nearest() {
    let router = router(APP);
    let error = bytes(&router, "xmll", &one(&router, "<Out/>", &[])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no send port xmll; did you mean xml?"
    );
}

#[test]
fn among_types_with_one_root_the_port_or_the_context_chooses() {
    let toml = "message = [{ root = 'R', name = 'One', promote.A = 'V' }, { root = 'R', name = 'Two', promote.B = 'V' }]
                receive = [{ name = 'in', documents = ['One'] }]
                send = [{ name = 'any' }, { name = 'two' }]";
    let mut app = sortyard::App::parse(toml, "sortyard.toml").unwrap();
    app.send_ports[1].pipeline.documents.push("Two".into());
    let router = sortyard::Router::new(app).unwrap();
    let (a, b) = (("A", "a"), ("B", "b"));
    for (port, values, filled) in [
        ("any", &[a, b][..], "a"),
        ("any", &[a, b, ("XMLNORM.DocumentSpecName", "Two")], "b"),
        ("two", &[a, b], "b"),
    ] {
        let message = one(&router, "<R><V/></R>", values);
        assert_eq!(
            sent(&router, port, &message),
            format!("<R><V>{filled}</V></R>")
        );
    }
}
