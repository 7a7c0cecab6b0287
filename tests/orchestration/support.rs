//! A small app, orchestrations made of closures, and a log of events as text.

use std::time::Duration;

use sortyard::engine::{Event, Suspension, Worker};
use sortyard::orchestration::{
    BoxError, Definition, Next, Orchestration, Receive, Registry, Step, Timestamp,
};
use sortyard::{App, Engine, Message, Outcome};

/// `Open`, `Item`, `Close` and `Out` each promote `@k` to `Key`, `@n` to `N` and `@d` to `Amount`.
pub fn app(more: &str) -> App {
    let promote = r#"promote = { Key = "@k", N = "@n", Amount = "@d" }"#;
    let types = ["Open", "Item", "Close", "Out"];
    let types = types.map(|root| format!("[[message]]\nroot = '{root}'\n{promote}\n"));
    let text = format!(
        r#"
        [properties]
        N = "int"
        Amount = "decimal"
        Token = {{ type = "string", base = "context" }}
        Tags = {{ type = "string", many = true }}
        Pin = {{ type = "string", sensitive = true }}
        {}
        [[message]]
        root = "Batch"
        body = "Items"
        promote = {{ Key = "Head" }}
        [[send]]
        name = "out"
        filter = "BTS.MessageType in ('Out', 'Batch')"
        {more}
        "#,
        types.concat()
    );
    App::parse(&text, "sortyard.toml").unwrap()
}

/// A `[[convoy]]` on `Key` into `Batch`.
pub fn convoy(name: &str, keys: &str) -> String {
    format!("[[convoy]]\nname = '{name}'\non = ['Key']\nenvelope = 'Batch'\n{keys}\n")
}

/// One `Open` and then one `Item`, within a minute.
pub const PAIR: &str = r#"
    start = "BTS.MessageType == 'Open'"
    follow = "BTS.MessageType == 'Item'"
    count = 2
    timeout = "1m"
"#;

/// A receive of the messages of one type, named after it.
pub fn of(root: &str) -> Receive {
    Receive::new(root, format!("BTS.MessageType == '{root}'"))
}

/// `Open` starts an instance and initialises the set `key`, which `Item` and `Close` follow.
pub fn keyed(name: &str) -> Definition {
    Definition::new(name)
        .correlation("key", ["Key"])
        .receive(of("Open").activating().initialising("key"))
        .receive(of("Item").following("key"))
        .receive(of("Close").following("key"))
}

/// An orchestration whose state is a number. In a time-out its closure gets no message.
pub struct Script<F>(Definition, F);

pub fn script<F>(definition: Definition, react: F) -> Script<F>
where
    F: Fn(&mut u64, Option<&Message>, &mut Step) -> Result<Next, BoxError>,
{
    Script(definition, react)
}

impl<F> Orchestration for Script<F>
where
    F: Fn(&mut u64, Option<&Message>, &mut Step) -> Result<Next, BoxError> + Send + Sync + 'static,
{
    type State = u64;

    fn definition(&self) -> Definition {
        self.0.clone()
    }

    fn on_message(
        &self,
        state: &mut u64,
        message: &Message,
        step: &mut Step,
    ) -> Result<Next, BoxError> {
        self.1(state, Some(message), step)
    }

    fn on_timeout(&self, state: &mut u64, step: &mut Step) -> Result<Next, BoxError> {
        self.1(state, None, step)
    }
}

pub fn xml(step: &Step, xml: impl Into<String>) -> Message<'static> {
    step.router().new_message(xml.into()).build().unwrap()
}

pub fn body(message: &Message) -> String {
    String::from_utf8(message.body().bytes().unwrap().into()).unwrap()
}

pub fn value(message: &Message, property: &str) -> String {
    let value = message.context().get(property);
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn at(seconds: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(seconds)
}

/// What has happened, a line for each event, and the messages and suspensions themselves.
#[derive(Default)]
pub struct Log {
    lines: Vec<String>,
    pub outcomes: Vec<Outcome<'static>>,
    pub suspensions: Vec<Suspension>,
}

impl Log {
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Outcome(outcome) => {
                let takers = outcome
                    .delivery()
                    .into_iter()
                    .flat_map(|it| it.subscribers());
                let takers: Vec<_> = takers.map(|it| it.name()).collect();
                let refusal = outcome.message().refusal().map(|it| format!("({it})"));
                let (body, refusal) = (body(outcome.message()), refusal.unwrap_or_default());
                self.lines
                    .push(format!("{body} -> {}{refusal}", takers.join(", ")));
                self.outcomes.push(outcome.to_static());
            }
            Event::Suspended(suspension) => {
                let body = suspension.message.as_ref().map(body).unwrap_or_default();
                self.lines.push(format!("{body} suspended: {suspension}"));
                self.suspensions.push(suspension);
            }
        }
    }

    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.lines)
    }
}

/// An engine, one worker and its log. Each call gives the lines that it added.
pub struct Rig {
    pub engine: Engine,
    pub worker: Worker,
    pub log: Log,
    pub now: Timestamp,
}

impl Rig {
    pub fn new(more: &str, registry: Registry) -> Rig {
        Rig::of(Engine::new(app(more), &registry).unwrap())
    }

    pub fn with(orchestration: impl Orchestration) -> Rig {
        Rig::new("", Registry::new().with(orchestration))
    }

    pub fn of(engine: Engine) -> Rig {
        Rig {
            worker: engine.worker(),
            engine,
            log: Log::default(),
            now: at(0),
        }
    }

    pub fn route(&mut self, xml: &str) -> Vec<String> {
        let note = |event: Event| self.log.note(event);
        self.worker.route(xml.as_bytes(), self.now, note).unwrap();
        self.log.take()
    }

    pub fn publish(&mut self, message: &Message) -> Vec<String> {
        let note = |event: Event| self.log.note(event);
        self.worker.publish(message, self.now, note).unwrap();
        self.log.take()
    }

    pub fn advance_to(&mut self, seconds: u64) -> Vec<String> {
        self.now = at(seconds);
        self.worker.expire(self.now, |event| self.log.note(event));
        self.log.take()
    }

    /// Resumes the suspension at this place in the log.
    pub fn resume(&mut self, place: usize) -> Vec<String> {
        let suspension = self.log.suspensions[place].clone();
        (self.worker).resume(&suspension, self.now, |event| self.log.note(event));
        self.log.take()
    }

    pub fn close(&mut self) -> Vec<String> {
        self.worker.close(self.now, |event| self.log.note(event));
        self.log.take()
    }

    /// The latest message that was published.
    pub fn last(&self) -> Message<'static> {
        Message::clone(self.log.outcomes.last().unwrap().message())
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}
