//! Splitting gives the same outcomes whole and in chunks, and each record is XML by itself.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use sortyard::{App, Error, Outcome, Router};

static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let app = r#"
        limits.value = 40
        properties = { N = "int", V = { many = true } }
        receive = [{ name = "0" }, { name = "1", recoverable = true }, { name = "2", recoverable = true, allow_unknown = true }]
        message = [{ root = "B", body = "L", promote = { N = "@n", V = "h", F = "L/I[1]/v[1]" } },
                   { root = "C", body = ".", promote.N = "@n" },
                   { root = "I", promote = { N = "n", V = "v" }, distinguish = ["@k"] }]
        send = [{ name = "some", filter = "N > 1 or V == 'a'" }]"#;
    Router::new(App::parse(app, "app.toml").unwrap()).unwrap()
});

fn describe(outcome: &Outcome<'_>) -> String {
    let message = outcome.message();
    let body = message.body().bytes().unwrap();
    match outcome {
        Outcome::Failed(failure) if failure.is_whole_input() => {
            return format!("{failure} {body:?}");
        }
        _ => drop(
            sortyard::xml::Extractor::new(None::<sortyard::xml::Path>)
                .extract(&body)
                .expect("a record stands alone"),
        ),
    }
    let error = if let Outcome::Failed(failure) = outcome {
        failure.to_string()
    } else {
        String::new()
    };
    let own: Vec<_> = message
        .context()
        .entries()
        .filter(|entry| !entry.id.is_system())
        .collect();
    format!(
        "{own:?} {:?} {} {error} {body:?}",
        message.context().field("k"),
        outcome.is_routed()
    )
}

fuzz_target!(|input: &[u8]| {
    let [port, size, xml @ ..] = input else {
        return;
    };
    let port = (port % 3).to_string();
    let mut worker = ROUTER.worker();
    let whole = worker
        .receive()
        .port(&port)
        .route(xml)
        .map(|all| all.map(|it| describe(&it)).collect());
    let mut in_chunks = || -> Result<Vec<String>, Error> {
        let (mut stream, mut seen) = (worker.receive().port(&port).stream()?, Vec::new());
        for chunk in xml
            .chunks(usize::from(size % 32) + 1)
            .map(Some)
            .chain([None])
        {
            match chunk {
                Some(chunk) => stream.push(chunk)?,
                None => stream.finish()?,
            }
            while let Some(outcome) = stream.next()? {
                seen.push(describe(&outcome));
            }
        }
        Ok(seen)
    };
    assert_eq!(whole, in_chunks());
});
