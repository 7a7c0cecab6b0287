//! `check`, `promote` and `generate` as commands, and imported apps under `route` and `explain`.

use std::process::Command;

use serde_json::Value;

use crate::assert_has;
use crate::project::*;

/// The exit status and standard output of the command, run in the project's folder.
fn run(project: &Project, args: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_sortyard"))
        .current_dir(project.path(""))
        .args(args)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn a_node_is_promoted_sampled_and_routed_with_no_other_tool() {
    let project = Project::new()
        .file(
            "Order.xsd",
            schema("", &root("Order", "", &field("Total", "int"))),
        )
        .file(
            "b.xml",
            binding(
                "",
                &send_port("small", &filter(&[&[("Acme.Total", 1, "10")]])),
                "",
            ),
        );
    assert_eq!(run(&project, &["check", ".", "--strict"]).0, 1);
    assert_eq!(run(&project, &["promote", "Order.xsd", "Totl"]).0, 2);
    assert_has(
        run(&project, &["promote", "Order.xsd", "Total"]).1,
        &[
            "#Total (int)",
            "wrote PropertySchema.xsd",
            "wrote Order.xsd",
        ],
    );
    assert_eq!(run(&project, &["check", ".", "--strict"]).0, 0);

    let sample = run(&project, &["generate", "Order.xsd"]).1;
    let project = project.file("sample.xml", sample);
    assert_has(
        run(&project, &["route", ".", "sample.xml"]).1,
        &["-> small"],
    );
    assert_has(
        run(&project, &["check", "Order.xsd"]).1,
        &["Total (int) at Total", "no subscriber"],
    );
}

#[test]
fn check_prints_json_whether_or_not_the_app_loads() {
    let json = |project: &Project| {
        let (status, out) = run(project, &["check", ".", "--json"]);
        (status, serde_json::from_str::<Value>(&out).unwrap())
    };
    let project = Project::with_orders();
    let (status, report) = json(&project);
    assert_eq!(
        (status, &report["types"][0]["promotions"][1]["type"]),
        (0, &"int".into())
    );
    let (status, report) = json(&project.file("b.xml", "<BindingInfo>\n</b>"));
    assert_eq!((status, &report["problems"][0]["line"]), (2, &2.into()));
}

#[test]
fn explain_follows_an_unrouted_message_to_its_failure_subscriber() {
    let port = receive_port(
        "in",
        XML_RECEIVE,
        "",
        "<RouteFailedMessage>true</RouteFailedMessage>",
    );
    let errors = send_port("errors", &filter(&[&[("ErrorReport.ErrorType", 6, "")]]));
    let project = Project::with_orders()
        .file("b.xml", binding(&port, &errors, ""))
        .file("m.xml", order("WA", 1));
    let (status, out) = run(&project, &["explain", ".", "m.xml"]);
    assert_eq!(status, 1);
    assert_has(
        out.split_once("as a failed message").unwrap().1,
        &["0xc0c01657", "matches\n  errors"],
    );
}
