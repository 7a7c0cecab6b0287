//! Types and values of single documents.

use sortyard::{ErrorKind, Value};

use crate::support::*;

#[test]
fn absent_is_not_empty() {
    let router = router(
        r#"message = [{ root = "Job", promote = { Tag = "Tag" } }]
        send = [{ name = "exists", filter = "exists Tag" }, { name = "empty", filter = "Tag == ''" },
                { name = "other", filter = "Tag != 'x'" }]"#,
    );
    assert!(one(&router, "<Job/>").to.is_empty());
    assert_eq!(
        one(&router, "<Job><Tag/></Job>").to,
        ["exists", "empty", "other"]
    );
    assert_eq!(
        one(&router, "<Job><Tag></Tag></Job>").to,
        ["exists", "empty", "other"]
    );
    assert_eq!(one(&router, "<Job><Tag>x</Tag></Job>").to, ["exists"]);
}

#[test]
fn an_empty_node_takes_its_default_and_nil_is_nothing() {
    let router = router(
        r#"properties = { N = "int", M = "int" }
        message = [{ root = "A", promote = { N = { path = "n", default = "7" }, M = "m", S = "s" } }]"#,
    );
    let seen = one(&router, "<A><n/><m> </m><s> </s></A>");
    assert_eq!(
        (seen.get("N"), seen.get("M"), seen.get("S")),
        (Some("7"), None, Some(" "))
    );
    let nil = r#"<A xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><n i:nil="true"/><s i:nil="1"/></A>"#;
    assert!(one(&router, nil).values.is_empty());
}

#[test]
fn length_is_counted_in_characters_and_spares_distinguished_fields() {
    let app = r#"message = [{ root = "A", promote = { Note = "p" }, distinguish = ["d"] }]"#;
    let xml = |node, count| format!("<A><{node}>{}</{node}></A>", "é".repeat(count));
    let plain = router(app);
    assert_eq!(one(&plain, xml("p", 256)).get("Note").unwrap().len(), 512);
    assert_eq!(one(&plain, xml("d", 257)).get("d").unwrap().len(), 514);
    let error = route(&plain, xml("p", 257)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_mentions(error, &["Note", "257", "256"]);
    assert!(
        route(
            &router(&format!("limits.promoted = 257\n{app}")),
            xml("p", 257)
        )
        .is_ok()
    );
}

#[test]
fn a_repeated_node_needs_a_position_or_many() {
    let cart = "<Cart><Sku>A</Sku><Sku>B</Sku><Sku>B</Sku></Cart>";
    let app = |property: &str, path: &str| {
        router(&format!(
            r#"properties.Sku = {property}
            message = [{{ root = "Cart", promote.Sku = "{path}" }}]
            send = [{{ name = "b", filter = "Sku == 'B'" }}]"#
        ))
    };
    assert_eq!(
        one(&app(r#""string""#, "Sku[2]"), cart).get("Sku"),
        Some("B")
    );
    let many = one(&app("{ many = true }", "Sku"), cart);
    assert_eq!(
        (many.get("Sku"), &many.to[..]),
        (Some("A|B|B"), &["b".to_owned()][..])
    );
    assert_mentions(
        route(&app(r#""string""#, "Sku"), cart).unwrap_err(),
        &["Sku occurs more than once", "[1]"],
    );
}

#[test]
fn types_differ_by_case_and_an_unknown_one_names_the_nearest() {
    let app = r#"message = [{ root = "urn:t#Quote" }, { root = "urn:t#QUOTE" }, { root = "urn:t:v1#Bill" }]
        send = [{ name = "odd", filter = "BTS.MessageType like 'urn:t:v2%'" }]"#;
    let strict = router(app);
    assert_eq!(
        one(&strict, "<QUOTE xmlns='urn:t'/>").kind.unwrap(),
        "urn:t#QUOTE"
    );
    let error = route(&strict, "\n<Bill xmlns='urn:t:v2'/>").unwrap_err();
    assert_eq!(
        (error.kind(), error.position().unwrap().line),
        (ErrorKind::UnknownType, 2)
    );
    assert_mentions(error, &["urn:t:v2#Bill", "urn:t:v1#Bill"]);
    let lenient = router(&format!("allow_unknown = true\n{app}"));
    assert_eq!(one(&lenient, "<Bill xmlns='urn:t:v2'/>").to, ["odd"]);
    assert_eq!(
        route(&lenient, "<Bill><a></Bill>").unwrap_err().kind(),
        ErrorKind::IllFormed
    );
}

#[test]
fn prefixes_do_not_matter() {
    let router = router(
        r#"namespaces.s = "urn:buy"
        message = [{ root = "D", promote.Id = "s:Id" }]"#,
    );
    let xml = r#"<D xmlns:b="urn:buy" xmlns:s="urn:sell"><s:Id>2</s:Id><b:Id>1</b:Id></D>"#;
    assert_eq!(one(&router, xml).get("Id"), Some("1"));
}

#[test]
fn a_value_is_joined_from_its_pieces() {
    let router = router(r#"message = [{ root = "V", promote.V = "." }]"#);
    let xml = "<V>R &amp; D<![CDATA[ a]]><![CDATA[b]]><!--c-->&#x1F69A;\r\n</V>";
    assert_eq!(one(&router, xml).get("V"), Some("R & D ab\u{1F69A}\n"));
}

#[test]
fn plain_values_and_bodies_borrow_from_the_input() {
    let router = router(r#"message = [{ root = "A", promote = { E = "e", T = "@t" } }]"#);
    let xml = b"<A t='two'><e>one</e></A>";
    let mut worker = router.worker();
    let outcome = worker.route(xml).unwrap().next().unwrap();
    for key in ["E", "T"] {
        let text = outcome
            .message()
            .context()
            .get(key)
            .and_then(Value::as_str)
            .unwrap();
        assert!(xml.as_ptr_range().contains(&text.as_ptr()));
    }
    assert!(std::ptr::eq(
        outcome.message().body().as_slice().unwrap(),
        xml
    ));
}

#[test]
fn truncated_and_doubled_input_delivers_nothing() {
    for port in ["", r#"receive = [{ name = "in", recoverable = true }]"#] {
        let router = router(&format!(
            "{port}\nmessage = [{{ root = 'Pay', promote.To = 'To' }}]"
        ));
        for xml in ["<Pay><To>7</To>", "<Pay/><Pay/>", "<Pay/>junk", ""] {
            let error = route(&router, xml).unwrap_err();
            assert_eq!(
                (error.kind(), error.position().is_some()),
                (ErrorKind::IllFormed, true),
                "{xml}"
            );
        }
    }
}

#[test]
fn every_encoding_matches_and_is_published_as_what_it_declares() {
    let router = router(
        r#"message = [{ root = "C", promote.C = "." }]
        send = [{ name = "are", filter = "C == 'Åre'" }]"#,
    );
    let units = || "\u{feff}<?xml version='1.0' encoding='utf-16'?><C>Åre</C>".encode_utf16();
    for input in [
        "\u{feff}<C>Åre</C>".into(),
        "<?xml version='1.0' encoding='utf-16'?><C>Åre</C>".into(),
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
        b"<?xml version='1.0' encoding='ISO-8859-1'?><C>\xc5re</C>".to_vec(),
    ] {
        let seen = one(&router, &input);
        assert_eq!(seen.to, ["are"]);
        assert!(seen.text().ends_with("<C>Åre</C>"));
        assert!(!seen.text().contains("encoding") || seen.text().to_lowercase().contains("utf-8"));
    }
}

#[test]
fn a_failed_input_keeps_its_own_bytes() {
    let router = router(r#"message = [{ root = "C" }]"#);
    let input: Vec<u8> = "\u{feff}<C>Åre</D> and more"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let seen = route_with(&router, &input, |worker| {
        worker.receive().failure_as_outcome()
    })
    .unwrap();
    assert_eq!(
        (seen[0].error_kind(), &seen[0].body),
        (Some(ErrorKind::IllFormed), &input)
    );
}

#[test]
fn an_unrouted_document_keeps_its_own_bytes() {
    let router = router(r#"message = [{ root = "C", promote.C = "." }]"#);
    let input = b"<?xml version='1.0' encoding='ISO-8859-1'?><C>\xc5re</C>";
    let seen = one(&router, input);
    assert_eq!((seen.get("C"), &seen.body[..]), (Some("Åre"), &input[..]));
}

#[test]
fn a_limit_fails_one_input_and_the_next_routes() {
    let router = router(r#"message = [{ root = "a" }]"#);
    let list =
        |item: fn(u32) -> String| format!("<a{}/>", (0..100_000).map(item).collect::<String>());
    let mut worker = router.worker();
    for xml in [
        list(|n| format!(" a{n}=''")),
        list(|n| format!(" xmlns:p{n}='u'")),
        "<a>".repeat(200_000),
    ] {
        assert_eq!(
            worker.route(xml.as_bytes()).unwrap_err().kind(),
            ErrorKind::Limit
        );
        assert_eq!(worker.route(b"<a/>").unwrap().len(), 1);
    }
}

#[test]
fn decimals_are_exact() {
    let router = router(
        r#"properties.N = "decimal"
        message = [{ root = "N", promote.N = "." }]
        send = [{ name = "big", filter = "N > 9007199254740992" }, { name = "same", filter = "N == 12.5" }]"#,
    );
    assert_eq!(one(&router, "<N>9007199254740993</N>").to, ["big"]);
    assert_eq!(one(&router, "<N>12.50</N>").to, ["same"]);
    assert_eq!(one(&router, "<N> +012.5 </N>").to, ["same"]);
    assert_eq!(
        route(&router, "<N>12,5</N>").unwrap_err().kind(),
        ErrorKind::BadValue
    );
}

#[test]
fn a_body_cannot_forge_a_system_property() {
    let router = router(
        r#"receive = [{ name = "outside" }]
        message = [{ root = "A", promote = { "BTS.ReceivePortName" = "@port", "BTS.SourceParty" = "@party" } }]
        send = [{ name = "inside", filter = "BTS.ReceivePortName == 'inside'" },
                { name = "acme", filter = "BTS.SourceParty == 'Acme'" }]"#,
    );
    assert_eq!(one(&router, "<A port='inside' party='Acme'/>").to, ["acme"]);
}

#[test]
fn trusted_input_is_read_only_as_far_as_its_last_value() {
    let app = r#"message = [{ root = "A", promote.B = "b" }]"#;
    let xml = "<A><b>1</b><broken";
    assert!(route(&router(app), xml).is_err());
    let seen = one(&router(&format!("trusted = true\n{app}")), xml);
    assert_eq!((seen.get("B"), seen.text()), (Some("1"), xml));
}

#[test]
fn fields_that_differ_only_in_a_test_are_told_apart_by_name() {
    let router = router(
        r#"[[message]]
        root = "O"
        distinguish = ["P[@is='seller']/Zip", { path = "P[@is='buyer']/Zip", name = "Buyer.Zip" }]"#,
    );
    let seen = one(
        &router,
        "<O><P is='buyer'><Zip>1</Zip></P><P is='seller'><Zip>2</Zip></P></O>",
    );
    assert_eq!(
        (seen.get("Buyer.Zip"), seen.get("P.Zip")),
        (Some("1"), Some("2"))
    );
}
