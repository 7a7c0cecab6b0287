use std::collections::BTreeMap;
use std::io::Write;

use sortyard::router::Receive;
use sortyard::{App, Body, Error, ErrorKind, Outcome, Router, Worker};

pub fn load(app: &str) -> Result<Router, String> {
    App::parse(app, "app.toml")
        .and_then(Router::new)
        .map_err(|error| error.to_string())
}

pub fn router(app: &str) -> Router {
    load(app).unwrap_or_else(|error| panic!("{error}"))
}

/// All that an outcome says, apart from its ids.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub index: u64,
    pub kind: Option<String>,
    pub to: Vec<String>,
    /// The app's own properties and the distinguished fields; several values are joined by `|`.
    pub values: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub error: Option<Error>,
}

impl Seen {
    pub fn new(outcome: &Outcome<'_>) -> Seen {
        let message = outcome.message();
        let context = message.context();
        let own = context.entries().filter(|entry| !entry.id.is_system());
        let own = own.map(|entry| (entry.key, entry.value.to_string()));
        let mut values = BTreeMap::<String, String>::new();
        for (key, value) in own.chain(context.fields().map(|(name, value)| (name, value.into()))) {
            values
                .entry(key.into())
                .and_modify(|old| *old += &format!("|{value}"))
                .or_insert(value);
        }
        Seen {
            index: message.index(),
            kind: message.message_type().map(String::from),
            to: outcome
                .delivery()
                .iter()
                .flat_map(|it| it.subscribers())
                .map(|it| it.to_string())
                .collect(),
            values,
            body: message.body().bytes().unwrap().into(),
            error: if let Outcome::Failed(failure) = outcome {
                Some(failure.error().clone())
            } else {
                None
            },
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.error.as_ref().map(Error::kind)
    }
}

pub type Routed = Result<Vec<Seen>, Error>;

pub fn pushed(receive: Receive<'_, '_>, input: &[u8], size: usize) -> Routed {
    let mut stream = receive.stream()?;
    let mut seen = Vec::new();
    for chunk in input.chunks(size).map(Some).chain([None]) {
        match chunk {
            Some(chunk) => stream.push(chunk)?,
            None => stream.finish()?,
        }
        while let Some(outcome) = stream.next()? {
            seen.push(Seen::new(&outcome));
        }
    }
    Ok(seen)
}

pub fn from_body(receive: Receive<'_, '_>, body: &Body<'_>) -> Routed {
    let mut reading = receive.route_body(body)?;
    let mut kept = Vec::new();
    while let Some(outcome) = reading.next()? {
        kept.push(outcome.to_static());
    }
    drop(reading);
    Ok(kept.iter().map(Seen::new).collect())
}

pub fn in_file(input: &[u8]) -> Body<'static> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    Body::from_file(file).unwrap()
}

/// Routes `input` as a slice, in chunks, from memory and from a file, and checks that all agree.
#[track_caller]
pub fn route_with(
    router: &Router,
    input: &[u8],
    receive: impl Fn(&mut Worker) -> Receive<'_, 'static>,
) -> Routed {
    let worker = &mut router.worker();
    let whole = receive(worker)
        .route(input)
        .map(|outcomes| outcomes.map(|it| Seen::new(&it)).collect());
    for size in [1, 7, 100_000]
        .into_iter()
        .filter(|size| input.len() / size < 20_000)
    {
        assert!(
            pushed(receive(worker), input, size) == whole,
            "chunks of {size} differ from {whole:.3000?}"
        );
    }
    assert!(
        from_body(receive(worker), &input.to_vec().into()) == whole,
        "shared bytes differ"
    );
    assert!(
        from_body(receive(worker), &in_file(input)) == whole,
        "a file differs"
    );
    whole
}

#[track_caller]
pub fn route(router: &Router, input: impl AsRef<[u8]>) -> Routed {
    route_with(router, input.as_ref(), Worker::receive)
}

#[track_caller]
pub fn one(router: &Router, input: impl AsRef<[u8]>) -> Seen {
    let [seen] = route(router, input).unwrap().try_into().unwrap();
    seen
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
