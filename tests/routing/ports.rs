//! Receive ports, starting contexts, the hook, groups and failed-message routing.

use sortyard::{ErrorKind, Outcome, Value};

use crate::support::*;

#[test]
fn a_pass_through_port_routes_any_bytes_on_port_properties() {
    let router = router(
        r#"receive = [{ name = "xml" }, { name = "raw", pipeline = "pass-through", from = { a = "file:a/*", b = "nats://me:secret@host/in" } }]
        send = [{ name = "raw", filter = "BTS.ReceivePortName == 'raw' and not exists BTS.MessageType" },
                { name = "a", filter = "BTS.InboundTransportLocation == 'a/*' and BTS.InboundTransportType == 'FILE'" },
                { name = "b", filter = "BTS.InboundTransportLocation == 'nats://host/in'" }]"#,
    );
    let seen = route_with(&router, b"\xff\xfe\0<", |worker| {
        worker.receive().port("raw")
    })
    .unwrap();
    assert_eq!(
        (seen[0].to.join(" "), &seen[0].body[..]),
        ("raw a".into(), &b"\xff\xfe\0<"[..])
    );
    let seen = route_with(&router, b"", |worker| {
        worker.receive().port("raw").location("b")
    })
    .unwrap();
    assert_eq!(seen[0].to, ["raw", "b"]);
    assert_mentions(
        route(&router, "<a/>").unwrap_err(),
        &["name the receive port", "xml, raw"],
    );
    assert_mentions(
        router
            .worker()
            .receive()
            .port("row")
            .route(b"")
            .unwrap_err(),
        &["did you mean raw?"],
    );
}

#[test]
fn a_pipelines_list_chooses_between_types_and_shuts_out_the_rest() {
    let router = router(
        r#"message = [{ name = "v1", root = "A", promote.V = "@one" }, { name = "v2", root = "A", promote.V = "@two" }, { root = "B" }]
        receive = [{ name = "new", documents = ["v2"] }, { name = "any" }]"#,
    );
    let through = |port, xml: &str| {
        route_with(&router, xml.as_bytes(), |worker| {
            worker.receive().port(port)
        })
    };
    assert_eq!(
        through("new", "<A one='1' two='2'/>").unwrap()[0].get("V"),
        Some("2")
    );
    assert_mentions(through("new", "<B/>").unwrap_err(), &["not among those"]);
    assert_mentions(
        through("any", "<A/>").unwrap_err(),
        &["app.toml:1 and app.toml:1"],
    );
    assert!(through("any", "<B/>").is_ok());
}

#[test]
fn a_starting_context_loses_to_the_body_but_not_to_an_empty_node() {
    let router = router(r#"message = [{ root = "A", promote = { X = "x", Y = "y" } }]"#);
    let mut start = router.context();
    for key in ["X", "Y", "BTS.MessageType"] {
        start.promote(key, "port").unwrap();
    }
    let seen = &pushed(
        router.worker().receive().context(&start),
        b"<A><x>body</x><y/></A>",
        3,
    )
    .unwrap()[0];
    assert_eq!(
        (seen.get("X"), seen.get("Y"), seen.kind.as_deref()),
        (Some("body"), Some("port"), Some("A"))
    );
}

#[test]
fn the_hook_writes_and_promotes_before_matching() {
    let router = router(
        r#"properties.Tier = { base = "context" }
        message = [{ root = "B", body = "." }, { root = "A", promote.Name = "@name" }]
        send = [{ name = "gold", filter = "Tier == 'gold'" }, { name = "named", filter = "exists Name" }]"#,
    )
    .with_hook(|context, _| match context.get("Name").and_then(Value::as_str) {
        Some("up") => Ok(context.promote("Tier", "gold")?),
        Some("down") => Ok(context.write("Name", "down")?),
        _ => Err("no such customer".into()),
    });
    let seen = route(&router, "<B><A name='up'/><A name='down'/><A/></B>").unwrap();
    assert_eq!(seen[0].to, ["gold", "named"]);
    assert_eq!((seen[1].to.len(), seen[1].get("Name")), (0, Some("down")));
    assert_eq!(seen[2].error_kind(), Some(ErrorKind::Rejected));

    let mut worker = router.worker();
    let explanation = worker
        .route(b"<A name='down'/>")
        .unwrap()
        .next()
        .unwrap()
        .message()
        .explain();
    assert_mentions(
        explanation,
        &[
            "no subscription matches",
            "named: exists Name",
            "written but not promoted",
        ],
    );
}

#[test]
fn a_group_delivers_to_each_member_once() {
    let router = router(
        r#"message = [{ root = "A", promote.K = "@k" }]
        send = [{ name = "own", filter = "K == 'x'" }, { name = "plain" }, { name = "apart" }]
        group = [{ name = "both", filter = "exists K", ports = ["plain", "own"] }]"#,
    );
    assert_eq!(one(&router, "<A k='x'/>").to, ["own", "plain"]);
    assert_eq!(one(&router, "<A k='y'/>").to, ["own", "plain"]);
}

#[test]
fn a_failed_message_routes_on_its_report_alone() {
    let app = |filter: &str| {
        router(&format!(
            r#"receive = [{{ name = "in", route_failed = true }}]
            message = [{{ root = "A", promote.K = "@k" }}]
            send = [{{ name = "k", filter = "K == 'good'" }}, {{ name = "errors", filter = "{filter}" }}]"#
        ))
    };
    let router = app(
        "ErrorReport.FailureCode == '0xc0c01657' and ErrorReport.ReceivePortName == 'in' and not exists K",
    );
    assert_eq!(one(&router, "<A k='good'/>").to, ["k"]);
    let broken = one(&router, "<A k='good'><</A>");
    assert_eq!(
        (broken.to.join(" "), broken.text()),
        ("errors".into(), "<A k='good'><</A>")
    );

    let mut worker = router.worker();
    let outcome = worker.route(b"<A k='odd'/>").unwrap().next().unwrap();
    assert!(matches!(&outcome, Outcome::Unrouted(message) if message.context().is_promoted("K")));
    let report = outcome.delivery().unwrap().context();
    assert_eq!(
        (report.get("K"), report.get("ErrorReport.MessageType")),
        (Some("odd".into()), Some("A".into()))
    );
    assert!(
        !report.is_promoted("BTS.MessageType") && report.get("ErrorReport.Description").is_some()
    );

    assert_eq!(
        route(&app("false"), "<A><</A>").unwrap_err().kind(),
        ErrorKind::IllFormed
    );
}

#[test]
fn a_discarded_body_says_so() {
    let mut worker = router(r#"message = [{ root = "A" }]"#).worker();
    let mut reading = worker
        .receive()
        .discard_bodies()
        .route_reader(&b"<A/>"[..])
        .unwrap();
    assert_mentions(
        reading
            .next()
            .unwrap()
            .unwrap()
            .message()
            .body()
            .bytes()
            .unwrap_err(),
        &["discarded"],
    );
}

#[test]
fn no_report_shows_a_secret_from_an_address() {
    let router = router(
        r#"receive = [{ name = "in", from = "http://127.0.0.1:1/in?code=hush" }]
        message = [{ root = "A" }]"#,
    )
    .with_hook(|context, _| {
        Ok(context.write(
            "BTS.OutboundTransportLocation",
            "https://me:hush@127.0.0.1/out?sig=hush",
        )?)
    });
    let mut worker = router.worker();
    let outcome = worker.route(b"<A/>").unwrap().next().unwrap();
    let message = outcome.message();
    let json = serde_json::to_string(message.context()).unwrap();
    for report in [json, message.explain().to_string(), format!("{message:?}")] {
        assert_mentions(&report, &["http://127.0.0.1:1/in", "https://127.0.0.1/out"]);
        assert!(!report.contains("hush"), "{report}");
    }
}
