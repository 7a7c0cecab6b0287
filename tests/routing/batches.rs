//! Envelopes, in both batch modes.

use sortyard::{ErrorKind, Outcome, Router};

use crate::support::*;

fn shop(recoverable: bool) -> Router {
    router(&format!(
        r#"receive = [{{ name = "in", recoverable = {recoverable} }}]
        properties = {{ Qty = "int", Lot = "int" }}
        limits.value = 1000
        message = [{{ root = "Batch", body = "Items", promote = {{ Site = "Site", Lot = "@lot" }} }},
                   {{ root = "Item", promote = {{ Qty = "Qty", Site = "Site" }}, distinguish = ["Note"] }}]
        send = [{{ name = "some", filter = "Qty > 0" }}]"#
    ))
}

fn column<'a>(seen: &'a [Seen], key: &str) -> Vec<&'a str> {
    seen.iter()
        .map(|seen| seen.get(key).unwrap_or("-"))
        .collect()
}

#[test]
fn a_child_keeps_its_bytes_and_gains_each_namespace_once() {
    let router = router(
        r#"allow_unknown = true
        message = [{ root = "urn:l#L", body = "." }]"#,
    );
    let xml = r#"<L xmlns="urn:l" xmlns:p="urn:p" xmlns:t="urn:t?a&amp;&quot;">
        <p:I kind='t:Big' ><V><![CDATA[<]]></V><!--c--></p:I> <p:I xmlns:p="urn:q" xmlns=""/><I/></L>"#;
    let seen = route(&router, xml).unwrap();
    let t = r#"xmlns:t="urn:t?a&amp;&quot;""#;
    let all = format!(r#"xmlns="urn:l" xmlns:p="urn:p" {t}"#);
    assert_eq!(
        seen[0].text(),
        format!("<p:I {all} kind='t:Big' ><V><![CDATA[<]]></V><!--c--></p:I>")
    );
    assert_eq!(
        seen[1].text(),
        format!(r#"<p:I {t} xmlns:p="urn:q" xmlns=""/>"#)
    );
    assert_eq!(seen[2].text(), format!("<I {all}/>"));
}

#[test]
fn one_name_at_two_depths_splits_only_the_outer() {
    let router =
        router(r#"message = [{ root = "Kit", body = "." }, { root = "Part", promote.N = "@n" }]"#);
    let seen = route(
        &router,
        r#"<Kit><Part n="1"><Part n="2"/></Part><Part n="3"/></Kit>"#,
    )
    .unwrap();
    assert_eq!(column(&seen, "N"), ["1", "3"]);
}

#[test]
fn inner_values_win_but_an_empty_one_erases_nothing() {
    let xml = "<Batch lot='1'><Site>outer</Site><Items>
        <Item><Site/></Item>
        <Batch><Site>inner</Site><Items><Item/><Item><Site>own</Site></Item></Items></Batch>
        <Batch lot='2'><Site/><Items><Item/></Items></Batch>
        <Batch lot='3'><Items/></Batch>
        <Item/></Items></Batch>";
    for recoverable in [false, true] {
        let seen = route(&shop(recoverable), xml).unwrap();
        assert_eq!(
            column(&seen, "Site"),
            ["outer", "inner", "own", "outer", "outer"]
        );
        assert_eq!(column(&seen, "Lot"), ["1", "1", "1", "2", "1"]);
        assert!(seen.iter().map(|seen| seen.index).eq(1..=5));
    }
}

#[test]
fn siblings_share_an_interchange_and_nothing_else() {
    let mut worker = shop(false).worker();
    let mut ids = || -> Vec<_> {
        let outcomes = worker
            .route(b"<Batch><Items><Item/><Item/></Items></Batch>")
            .unwrap();
        outcomes
            .map(|it| {
                (
                    it.message().interchange().unwrap().to_owned(),
                    it.message().id(),
                )
            })
            .collect()
    };
    let (first, second) = (ids(), ids());
    assert!(first[0].0 == first[1].0 && first[0].0 != second[0].0);
    assert!(first[0].1 != first[1].1 && !first.iter().any(|(_, id)| *id == second[0].1));
}

#[test]
fn one_bad_record_fails_all_or_only_itself() {
    let long = format!("<Item><Note>{}</Note></Item>", "x".repeat(1001));
    for (bad, kind) in [
        (
            "<Item><Qty>one</Qty><Site>s</Site></Item>",
            ErrorKind::BadValue,
        ),
        ("<Item><Qty>1</Qty><Qty>1</Qty></Item>", ErrorKind::BadValue),
        ("<Odd><Item/></Odd>", ErrorKind::UnknownType),
        (
            "<Batch lot='x'><Items><Item/></Items></Batch>",
            ErrorKind::BadValue,
        ),
        ("<Batch><Item/></Batch>", ErrorKind::MissingBody),
        (&long, ErrorKind::Limit),
    ] {
        let xml = format!(
            "<Batch><Items><Item><Qty>1</Qty></Item>\n{bad}<Item><Qty>3</Qty></Item></Items></Batch>"
        );
        assert_eq!(route(&shop(false), &xml).unwrap_err().kind(), kind);
        let seen = route(&shop(true), &xml).unwrap();
        assert_eq!(column(&seen, "Qty"), ["1", "-", "3"]);
        let error = seen[1].error.as_ref().unwrap();
        assert_eq!(
            (error.kind(), error.position().unwrap().line, seen[1].text()),
            (kind, 2, bad)
        );
    }
}

#[test]
fn a_record_with_no_subscriber_is_unrouted_alone() {
    let seen = route(
        &shop(false),
        "<Batch><Items><Item/><Item><Qty>1</Qty></Item></Items></Batch>",
    )
    .unwrap();
    assert_eq!((seen[0].to.len(), seen[1].to.len()), (0, 1));
}

#[test]
fn a_broken_recoverable_input_resumes_after_the_last_record() {
    let router = shop(true);
    let broken =
        "<Batch><Items><Item><Qty>1</Qty></Item><Item><Qty>2</Qty></Item><Item><Qty>3</Item>";
    let seen = route(&router, broken).unwrap();
    assert_eq!(column(&seen, "Qty"), ["1", "2", "-"]);
    assert_eq!((seen[2].index, seen[2].text()), (3, broken));
    let mended = broken.replace("3</Item>", "3</Qty></Item></Items></Batch>");
    let seen = route_with(&router, mended.as_bytes(), |worker| {
        worker.receive().skip(2)
    })
    .unwrap();
    assert_eq!((column(&seen, "Qty"), seen[0].index), (vec!["3"], 3));
}

#[test]
fn only_a_recoverable_stream_hands_out_records_before_its_end() {
    for recoverable in [false, true] {
        let mut worker = shop(recoverable).worker();
        let mut stream = worker.stream().unwrap();
        stream
            .push(b"<Batch><Items><Item><Qty>1</Qty></Item><Item>")
            .unwrap();
        assert_eq!(
            matches!(stream.next().unwrap(), Some(Outcome::Routed(_))),
            recoverable
        );
        assert!(stream.next().unwrap().is_none());
    }
}

#[test]
fn a_missing_body_is_an_error_and_an_empty_one_is_not() {
    assert_mentions(
        route(&shop(false), "<Batch><items/></Batch>").unwrap_err(),
        &["no body element Items"],
    );
    assert_eq!(
        route(&shop(false), "<Batch><Items> </Items></Batch>").unwrap(),
        []
    );
}

#[test]
fn a_field_after_the_body_reaches_the_records_even_past_a_spill() {
    let items = |count| "<Item><Qty>1</Qty></Item>".repeat(count);
    for count in [1, 12_000] {
        let inner = format!(
            "<Batch><Items>{}</Items><Site>inner</Site></Batch>",
            items(count)
        );
        let xml = format!(
            "<Batch><Items>{inner}{0}{inner}</Items><Site>outer</Site></Batch>",
            items(count)
        );
        let seen = route(&shop(false), &xml).unwrap();
        assert!(
            column(&seen, "Site")
                == ["inner", "outer", "inner"]
                    .map(|site| vec![site; count])
                    .concat()
        );
    }
    let seen = route(
        &shop(true),
        "<Batch><Items><Item/></Items><Site>late</Site></Batch>",
    )
    .unwrap();
    assert_mentions(seen[1].error.as_ref().unwrap(), &["Site", "recoverable"]);
}

#[test]
fn an_envelope_may_promote_from_inside_its_body() {
    let router = router(
        r#"message = [{ root = "B", body = "L", promote = { First = "L/I[1]/n", Second = "L/I[2]/@a" } },
                      { root = "I", promote.N = "n" }]"#,
    );
    let seen = route(
        &router,
        "<B><L><I><n>1</n></I><I a='x'><n>2</n></I></L></B>",
    )
    .unwrap();
    assert_eq!(
        [
            column(&seen, "First"),
            column(&seen, "Second"),
            column(&seen, "N")
        ],
        [["1", "1"], ["x", "x"], ["1", "2"]]
    );
}

#[test]
fn envelopes_nest_to_the_depth_limit() {
    let router =
        router(r#"message = [{ root = "B", body = ".", promote.N = "@n" }, { root = "I" }]"#);
    let xml = |depth| {
        format!(
            "<B n='1'>{}<I/>{}</B>",
            "<B>".repeat(depth),
            "</B>".repeat(depth)
        )
    };
    assert_eq!(one(&router, xml(1022)).get("N"), Some("1"));
    assert_eq!(
        route(&router, xml(1023)).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn records_cannot_multiply_the_envelopes_namespaces_without_bound() {
    let router = router(
        r#"limits.tag = 100000
        message = [{ root = "B", body = "." }, { root = "I" }]"#,
    );
    let envelope = format!("<B xmlns:p='p' xmlns:long='{}'>", "u".repeat(50_000));
    let route = |records: &str| {
        router
            .worker()
            .route(format!("{envelope}{}</B>", records.repeat(500)).as_bytes())
            .map(|it| it.len())
    };
    assert_eq!(route("<I/><I/>"), Ok(1000));
    assert_eq!(
        route("<I/><I xmlns:p='q'/>").unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn a_starting_context_can_ask_for_promotion_without_splitting() {
    let router = shop(false);
    let mut start = router.context();
    start.write("XMLNORM.PromotePropertiesOnly", true).unwrap();
    let xml = b"<Batch lot='4'><Items><Item/><Item/></Items></Batch>";
    let seen = pushed(router.worker().receive().context(&start), xml, 5).unwrap();
    assert_eq!(
        (column(&seen, "Lot"), &seen[0].body[..]),
        (vec!["4"], &xml[..])
    );
}

#[test]
fn the_soap_example_unwraps_its_body() {
    let router = Router::load("examples/soap").unwrap();
    let quote = one(
        &router,
        std::fs::read("examples/soap/in/quote.xml").unwrap(),
    );
    assert_eq!(quote.to, ["pricing"]);
    assert_eq!(
        roxmltree::Document::parse(quote.text())
            .unwrap()
            .root_element()
            .tag_name()
            .namespace(),
        Some("urn:shop:quotes")
    );
    assert_eq!(
        one(
            &router,
            std::fs::read("examples/soap/in/fault.xml").unwrap()
        )
        .to,
        ["faults"]
    );
}

#[test]
fn records_cannot_multiply_the_envelopes_values_without_bound() {
    let router = router(
        r#"limits.tag = 10000
        properties.T.many = true
        message = [{ root = "B", body = "I", promote.T = "T" }, { root = "R" }]"#,
    );
    let batch = |values, before| {
        let (values, records) = ("<T>x</T>".repeat(values), "<R/>".repeat(1000));
        match before {
            true => format!("<B>{values}<I>{records}</I></B>"),
            false => format!("<B><I>{records}</I>{values}</B>"),
        }
    };
    for before in [true, false] {
        let error = route(&router, batch(1000, before)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_mentions(error, &["promote fewer", "limits.tag"]);
        let few = batch(60, before);
        assert_eq!(router.worker().route(few.as_bytes()).unwrap().len(), 1000);
    }
    // An envelope's values stop counting at its end.
    let siblings = format!("<B><I>{}</I></B>", "<B><T/><I><R/></I></B>".repeat(2000));
    assert_eq!(
        router.worker().route(siblings.as_bytes()).unwrap().len(),
        2000
    );
}

#[test]
fn records_cannot_multiply_a_long_unknown_type_without_bound() {
    let batch = format!(
        "<B xmlns:p='{}'>{}</B>",
        "u".repeat(5000),
        "<p:R/>".repeat(1000)
    );
    for lenience in ["allow_unknown", "recoverable"] {
        let router = router(&format!(
            "limits.tag = 10000
            message = [{{ root = 'B', body = '.' }}]
            receive = [{{ name = 'in', {lenience} = true }}]"
        ));
        let last = route(&router, &batch).map(|seen| seen.last().unwrap().error.clone());
        let error = last.unwrap_or_else(Some).unwrap();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_mentions(error, &["type names"]);
    }
}

#[test]
fn a_body_of_text_alone_fails_rather_than_vanish() {
    let router = router(r#"message = [{ root = "B", body = "I" }, { root = "R" }]"#);
    let batch = |body| route(&router, format!("<B>head<I>{body}</I>tail</B>"));
    for body in ["&lt;R/>", "\n <![CDATA[<R/>]]>\n", "UEsDBA=="] {
        let error = batch(body).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::MissingBody);
        assert_mentions(error, &["holds text but no element"]);
    }
    for (body, messages) in [("\r\n <!-- none --> ", 0), ("note<R>x</R>note", 1)] {
        assert_eq!(batch(body).unwrap().len(), messages);
    }
}
