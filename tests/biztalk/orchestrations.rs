//! The subscriptions of orchestrations.

use crate::project::*;
use crate::{assert_has, assert_reports, route};

fn shape(kind: &str, properties: &[(&str, &str)], inside: &str) -> String {
    let properties = properties
        .iter()
        .map(|(name, value)| format!("<om:Property Name='{name}' Value=\"{}\"/>", escape(value)));
    format!(
        "<om:Element Type='{kind}'>{}{inside}</om:Element>",
        properties.collect::<String>()
    )
}

fn predicate(property: &str, operator: &str, value: &str, grouping: &str) -> String {
    shape(
        "DNFPredicate",
        &[
            ("LHS", property),
            ("Operator", operator),
            ("RHS", value),
            ("Grouping", grouping),
        ],
        "",
    )
}

/// The orchestration `Acme.Flow`, which receives a message of `class` by its port `In`.
fn odx(class: &str, port_binding: &str, predicates: &str) -> String {
    let receive = |activate, inside| {
        shape(
            "Receive",
            &[
                ("Activate", activate),
                ("PortName", "In"),
                ("MessageName", "M"),
            ],
            inside,
        )
    };
    let service = [
        shape("MessageDeclaration", &[("Name", "M"), ("Type", class)], ""),
        shape("PortDeclaration", &[("Name", "In")], port_binding),
        shape("CorrelationDeclaration", &[("Type", "Acme.ByTotal")], ""),
        shape(
            "ServiceBody",
            &[],
            &(receive("True", predicates) + &receive("False", "")),
        ),
    ];
    let part = |class, body| {
        shape(
            "PartDeclaration",
            &[("ClassName", class), ("IsBodyPart", body)],
            "",
        )
    };
    let module = [
        shape(
            "MultipartMessageType",
            &[("Name", "Parts")],
            &(part("System.String", "False") + &part("Acme.Order", "True")),
        ),
        shape(
            "CorrelationType",
            &[("Name", "ByTotal")],
            &shape("PropertyRef", &[("Ref", "Acme.Total")], ""),
        ),
        shape("ServiceDeclaration", &[("Name", "Flow")], &service.concat()),
    ];
    format!(
        "\u{feff}#if __DESIGNER_DATA\r\n#error Do not define __DESIGNER_DATA.\r\n<?xml version='1.0' encoding='utf-8'?>\r\n\
         <om:MetaModel xmlns:om='http://schemas.microsoft.com/BizTalk/2003/DesignerData'>{}</om:MetaModel>\r\n\
         #endif // __DESIGNER_DATA\r\nmodule Acme {{ if (a < b) {{ }} }}",
        shape("Module", &[("Name", "Acme")], &module.concat())
    )
}

fn direct(kind: &str) -> String {
    shape(
        "DirectBindingAttribute",
        &[
            ("DirectBindingType", kind),
            ("PartnerService", "Acme.Flow"),
            ("PartnerPort", "In"),
        ],
        "",
    )
}

fn project(odx: &str, bound: bool) -> Project {
    let ports = if bound {
        "<Ports><Port Name='In'><ReceivePortRef Name='a'/></Port></Ports>"
    } else {
        ""
    };
    let modules = format!(
        "<ModuleRefCollection><ModuleRef><Services><Service Name='Acme.Flow'>{ports}</Service></Services></ModuleRef></ModuleRefCollection>"
    );
    Project::with_orders()
        .file("Note.xsd", schema("", &field("Note", "string")))
        .file(
            "b.xml",
            binding(
                &["a", "b"]
                    .map(|name| receive_port(name, XML_RECEIVE, "", ""))
                    .concat(),
                "",
                &modules,
            ),
        )
        .file("Flow.odx", odx)
}

/// Whether the orchestration takes an order and a note by port `a`, and an order by port `b`.
fn takes(project: &Project) -> [bool; 3] {
    let router = project.load();
    let inputs = [
        ("a", order("WA", 1)),
        ("a", "<Note xmlns='urn:o'/>".into()),
        ("b", order("WA", 1)),
    ];
    inputs.map(|(port, xml)| route(&router, Some(port), xml)[0].ends_with("-> Acme.Flow"))
}

#[test]
fn an_activation_has_its_message_type_and_bound_port() {
    assert_eq!(
        takes(&project(&odx("Acme.Order", "", ""), true)),
        [true, false, false]
    );
    assert_eq!(
        takes(&project(&odx("Acme.Parts", "", ""), true)),
        [true, false, false]
    );
    assert_eq!(
        takes(&project(&odx("Acme.Order.Order", "", ""), true)),
        [true, false, false]
    );
    assert_eq!(
        takes(&project(&odx("System.Xml.XmlDocument", "", ""), true)),
        [true, true, false]
    );
    assert_eq!(
        takes(&project(
            &odx("Acme.Order", &direct("MessageBox"), ""),
            false
        )),
        [true, false, true]
    );
    assert_eq!(
        takes(&project(
            &odx("Acme.Order", &direct("PartnerPort"), ""),
            false
        )),
        [false; 3]
    );
}

#[test]
fn what_an_activation_lacks_is_reported() {
    for (class, bound, expected, words) in [
        (
            "Acme.Order",
            false,
            [true, false, true],
            "no binding file binds the port `In`",
        ),
        (
            "System.Xml.XmlDocument",
            false,
            [false; 3],
            "no port, type or filter",
        ),
        (
            "Acme.Gone",
            true,
            [false; 3],
            "the schema `Acme.Gone` is not among",
        ),
    ] {
        let project = project(&odx(class, "", ""), bound);
        assert_eq!(takes(&project), expected, "{class}");
        assert_reports(&project.load(), words);
    }
    let project = project("", true);
    std::fs::remove_file(project.path("Flow.odx")).unwrap();
    assert_reports(&project.load(), "its .odx is not among");
}

#[test]
fn or_ends_a_group_after_its_predicate() {
    let predicates = [
        predicate("Acme.State", "Equals", r#""W\"A""#, "AND"),
        predicate("Acme.Total", "GreaterThanEqualTo", "10", "OR"),
        predicate("Acme.State", "Equals", r#"@"C:\x""#, "AND"),
    ];
    let router = project(&odx("Acme.Order", "", &predicates.concat()), true).load();
    let taken =
        |(port, state, total)| route(&router, Some(port), order(state, total))[0].contains("->");
    let orders = [
        ("a", "w\"a", 10),
        ("a", "W\"A", 9),
        ("a", r"C:\x", 0),
        ("b", r"C:\x", 0),
    ];
    assert_eq!(orders.map(taken), [true, false, true, false]);
}

#[test]
fn a_filter_that_is_not_constant_is_an_error() {
    let predicates = predicate("Acme.State", "Equals", r#""a" + b + "c""#, "AND");
    assert_has(
        project(&odx("Acme.Order", "", &predicates), true).errors(),
        &["Flow.odx:4", "`Acme.Flow`", "not a constant"],
    );
}

#[test]
fn a_correlation_uses_its_properties() {
    assert_reports(
        &project(&odx("Acme.Order", "", ""), true).load(),
        "is promoted, but no filter",
    );
}
