//! The way out: demotion, framing, wrapping and the message builder.

mod demote;
mod edit;
#[cfg(feature = "cli")]
mod employees;
mod frame;
mod wrap;

use std::io::Write;

use sortyard::{App, Body, Error, Message, Router};

fn router(toml: &str) -> Router {
    Router::new(App::parse(toml, "sortyard.toml").unwrap()).unwrap()
}

fn load_error(toml: &str) -> String {
    let router = App::parse(toml, "sortyard.toml").and_then(Router::new);
    router.unwrap_err().to_string()
}

/// The messages of an input that starts out with these values written.
fn receive(
    router: &Router,
    xml: impl AsRef<[u8]>,
    values: &[(&str, &str)],
) -> Vec<Message<'static>> {
    let mut context = router.context();
    for (name, _) in values {
        let all = values.iter().filter(|other| other.0 == *name);
        context.write_all(name, all.map(|other| other.1)).unwrap();
    }
    let mut worker = router.worker();
    let outcomes = worker
        .receive()
        .context(&context)
        .route(xml.as_ref())
        .unwrap();
    outcomes
        .map(|outcome| Message::to_static(outcome.message()))
        .collect()
}

fn one(router: &Router, xml: impl AsRef<[u8]>, values: &[(&str, &str)]) -> Message<'static> {
    let [message] = receive(router, xml, values).try_into().unwrap();
    message
}

fn bytes(router: &Router, port: &str, message: &Message<'_>) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    router.assemble(port, message, &mut out).map(|()| out)
}

fn sent(router: &Router, port: &str, message: &Message<'_>) -> String {
    String::from_utf8(bytes(router, port, message).unwrap()).unwrap()
}

fn body(message: &Message<'_>) -> String {
    String::from_utf8(message.body().bytes().unwrap().into_owned()).unwrap()
}

fn on_disk(xml: &str) -> Body<'static> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(xml.as_bytes()).unwrap();
    Body::from_file(file).unwrap()
}
