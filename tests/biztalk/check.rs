//! The report on an app.

use sortyard::router::Report;
use sortyard::{App, Router};

use crate::assert_has;

const APP: &str = r#"
[properties]
Total = "decimal"
Token = { type = "string", base = "context" }
[[message]]
root = "Order"
promote = { State = "State", Total = "Total" }
[[message]]
root = "Invoice"
promote = { Total = "Total", Payer = "Payer" }
[[message]]
root = "Batch"
body = "."
promote = { Depot = "@depot" }
[[receive]]
name = "xml"
from = "http://user:secret@127.0.0.1:8080/in"
route_failed = true
[[receive]]
name = "raw"
pipeline = "pass-through"
"#;

fn report(name: &str, filter: &str) -> Report {
    let app = format!("{APP}[[send]]\nname = '''{name}'''\nfilter = \"{filter}\"");
    Router::new(App::parse(&app, "app.toml").unwrap())
        .unwrap()
        .check()
}

#[test]
fn says_which_types_and_ports_a_filter_takes() {
    for (filter, expected) in [
        ("State == 'WA'", "Order"),
        ("Total > 1", "Order Invoice"),
        ("Total > 1 and not exists State", "Order Invoice"),
        ("Total > 1 and BTS.MessageType != 'Order'", "Invoice"),
        ("BTS.MessageType like 'Inv%'", "Invoice"),
        ("Depot == 'D'", "Order Invoice"),
        ("Token == 'x'", "Order Invoice untyped"),
        ("BTS.ReceivePortName == 'xml'", "Order Invoice xml"),
        ("BTS.ReceivePortName != 'xml'", "raw untyped"),
        (
            "BTS.ReceivePortName == 'raw' or exists Payer",
            "Invoice xml raw untyped",
        ),
        ("ErrorReport.ReceivePortName == 'xml'", "xml failed"),
    ] {
        let it = report("p", filter).subscriptions.remove(0);
        let classes = [(it.untyped, "untyped"), (it.failed, "failed")]
            .into_iter()
            .filter(|class| class.0)
            .map(|class| class.1.to_owned());
        assert_eq!(
            it.types
                .into_iter()
                .chain(it.ports)
                .chain(classes)
                .collect::<Vec<_>>()
                .join(" "),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn says_why_a_filter_can_never_match() {
    for (filter, reason) in [
        ("Total > 9 and Total < 1", "cannot both hold"),
        ("BTS.Operation == 'x'", "nothing promotes BTS.Operation"),
        (
            "BTS.ReceiveLocationName == 'xml'",
            "nothing promotes BTS.ReceiveLocationName",
        ),
        ("BTS.MessageType == 'Ordre'", "the nearest is `Order`"),
        (
            "BTS.MessageType == 'Batch'",
            "no message that a port publishes",
        ),
        ("BTS.ReceivePortName == 'xnl'", "no receive port `xnl`"),
        (
            "State == 'WA' and exists Payer",
            "no message that a port publishes",
        ),
        (
            "BTS.ReceivePortName == 'raw' and BTS.MessageType == 'Order'",
            "`raw` is pass-through",
        ),
        (
            "exists ErrorReport.ErrorType and State == 'WA'",
            "only the ErrorReport properties",
        ),
        (
            "ErrorReport.ReceivePortName == 'raw'",
            "`raw` does not route failed messages",
        ),
    ] {
        let report = report("p", filter);
        assert!(report.subscriptions[0].never_matches.is_some(), "{filter}");
        assert_has(report, &["the filter of `p` can never match", reason]);
    }
}

#[test]
fn lists_promotions_that_nothing_uses_and_hides_passwords() {
    let report = report("p", "Total > 1 and exists Depot");
    let unused: Vec<_> = report
        .problems
        .iter()
        .map(|problem| (problem.origin.line(), problem.message.split('`').nth(1)))
        .collect();
    assert_eq!(
        unused,
        [(Some(7), Some("State")), (Some(10), Some("Payer"))]
    );
    assert!(!format!("{report}{}", serde_json::to_string(&report).unwrap()).contains("secret"));
}

#[test]
fn draws_names_as_text() {
    assert_eq!(
        report(
            "a\"] --> <b>",
            "State == 'WA' or exists ErrorReport.ErrorType"
        )
        .graph(),
        r#"flowchart LR
  n0(["xml"])
  n1(("any known type"))
  n2(["raw"])
  n3[/"Order"/]
  n4[/"Invoice"/]
  n5[/"Batch"/]
  n6["a#34;#93; --#62; #60;b#62;"]
  n0 --> n1
  n1 --> n3
  n1 --> n4
  n1 --> n5
  n3 --> n6
  n0 -. failed .-> n6
"#
    );
}
