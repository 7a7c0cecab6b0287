//! A large envelope of orders, and an app that splits and routes it.

use std::fmt::Write;

use fastrand::Rng;
use sortyard::router::Receive;
use sortyard::{App, Body, Router};

use super::messages;

/// An envelope of about `size` bytes whose records are all different, and how many it has.
pub fn envelope(size: usize) -> (String, usize) {
    let mut rng = Rng::with_seed(4);
    let mut xml = String::with_capacity(size + 4096);
    xml += "<Batch xmlns=\"urn:shop:po\">\n<Header><Company>Example</Company></Header>\n<Orders>\n";
    let mut records = 0;
    while xml.len() < size {
        let order = messages::order(&mut rng);
        xml += "<Order";
        xml += order.split_once("<Order xmlns=\"urn:shop:po\"").unwrap().1;
        records += 1;
    }
    (xml + "</Orders>\n</Batch>\n", records)
}

/// Five promotions a record, one from the header, and a hundred subscriptions.
pub fn router(recoverable: bool) -> Router {
    let mut app = format!(
        r#"namespaces.o = "urn:shop:po"
        properties = {{ Total = "decimal", Date = "date" }}
        receive = [{{ name = "in", recoverable = {recoverable} }}]
        [[message]]
        root = "o:Batch"
        body = "o:Orders"
        promote.Company = "o:Header/o:Company"
        [[message]]
        root = "o:Order"
        promote = {{ Id = "@id", Date = "@date", State = "o:Customer/o:State", Zip = "o:Customer/o:Zip", Total = "o:Total" }}
        [[send]]
        name = "all"
        filter = "Company == 'Example' and exists Id"
        "#
    );
    for n in 1..100 {
        let filter = format!("Zip == '{:05}' and Total > {n}", n * 997);
        let _ = writeln!(app, "[[send]]\nname = \"s{n}\"\nfilter = \"{filter}\"");
    }
    Router::new(App::parse(&app, "bench.toml").unwrap()).unwrap()
}

/// How many records of `body` are routed.
pub fn route(receive: Receive<'_, '_>, body: &Body<'_>) -> usize {
    let mut reading = receive.route_body(body).unwrap();
    let mut routed = 0;
    while let Some(outcome) = reading.next().unwrap() {
        routed += usize::from(outcome.is_routed());
    }
    routed
}
