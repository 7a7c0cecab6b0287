//! Importing BizTalk projects, reporting on apps, and authoring schemas.

mod bindings;
mod check;
#[cfg(feature = "cli")]
mod command;
mod corpus;
mod generate;
mod orchestrations;
mod project;
mod promote;
mod schemas;

use sortyard::context::system;
use sortyard::{Outcome, Router};

/// A line for each message of an input: what became of it, its own values, and who took it.
fn route(router: &Router, port: Option<&str>, xml: impl AsRef<[u8]>) -> Vec<String> {
    let mut worker = router.worker();
    let mut receive = worker.receive().failure_as_outcome();
    if let Some(port) = port {
        receive = receive.port(port);
    }
    receive
        .route(xml.as_ref())
        .unwrap()
        .map(|outcome| describe(&outcome))
        .collect()
}

fn describe(outcome: &Outcome) -> String {
    let context = outcome.message().context();
    let mut words = match outcome {
        Outcome::Failed(failure) => vec![format!("failed:{}", failure.error().kind())],
        _ => {
            let kind = context
                .get(system::MESSAGE_TYPE)
                .map_or("untyped".to_owned(), |name| name.to_string());
            let own = context.promoted().filter(|(id, _)| !id.is_system());
            let promoted = own.map(|(id, value)| format!("{}={value}", context.schema()[id].name));
            let mut values: Vec<String> = promoted
                .chain(
                    context
                        .fields()
                        .map(|(name, value)| format!(".{name}={value}")),
                )
                .collect();
            values.sort();
            [kind].into_iter().chain(values).collect()
        }
    };
    if let Some(delivery) = outcome.delivery() {
        words.push(
            if outcome.is_routed() {
                "->"
            } else {
                "failed->"
            }
            .to_owned(),
        );
        words.extend(
            delivery
                .subscribers()
                .map(|subscriber| subscriber.name().to_owned()),
        );
    }
    words.join(" ")
}

/// Asserts that exactly one of the report's problems holds `words`.
#[track_caller]
fn assert_reports(router: &Router, words: &str) {
    let report = router.check();
    let found = report
        .problems
        .iter()
        .filter(|problem| problem.message.contains(words));
    assert_eq!(found.count(), 1, "`{words}` in:\n{report}");
}

#[track_caller]
fn assert_has(text: impl ToString, wanted: &[&str]) {
    let text = text.to_string();
    assert!(
        wanted.iter().all(|words| text.contains(words)),
        "{wanted:?} in:\n{text}"
    );
}

#[test]
fn the_example_routes_and_has_only_its_orchestration_to_report() {
    let router = Router::load("examples/biztalk").unwrap();
    assert_eq!(
        route(
            &router,
            None,
            std::fs::read("examples/biztalk/messages/batch.xml").unwrap()
        ),
        [
            "http://Shop.Order#Order .id=B-1 Channel=Wholesale Country=NO Total=1250 -> Domestic Accounts",
            "http://Shop.Order#Order .id=B-2 Channel=Wholesale Country=SE Total=18400 -> Export Accounts Shop.ApproveOrder",
            "failed:bad-value failed-> Rejects",
        ]
    );
    assert_reports(&router, "");
    assert_reports(
        &router,
        "the code of the orchestration `Shop.ApproveOrder` is not run",
    );
}
