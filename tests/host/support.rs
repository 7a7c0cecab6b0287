//! A folder with an app in it, and a host that tests can drive without being async.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use sortyard::App;
use sortyard::host::{
    Accepted, Console, Host, HostBuilder, Outgoing, Response, Selection, SendError, Tracked,
    Transport, async_trait,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Long enough for a busy machine. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

/// What every app here has.
const TYPES: &str = r#"
properties.Id = "int"
properties.Card = { type = "string", sensitive = true, base = "context" }
message = [
    { root = "Order", promote = { Id = "@id", State = "@state", "BTS.SourceParty" = "@party" } },
    { root = "Payment", promote.Id = "@for" },
    { root = "Batch", body = "." },
    { root = "Pair", body = ".", promote.Id = "@id" },
]
"#;

/// Pairs each order with its payment.
pub const CONVOY: &str = r#"
[[convoy]]
name = "settle"
on = ["Id"]
start = "BTS.MessageType == 'Order'"
follow = "BTS.MessageType == 'Payment'"
count = 2
envelope = "Pair"
"#;

pub fn order(id: impl std::fmt::Display) -> String {
    format!("<Order id='{id}'/>")
}

pub fn payment(id: impl std::fmt::Display) -> String {
    format!("<Payment for='{id}'/>")
}

pub fn run<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async {
        tokio::time::timeout(PATIENCE, work)
            .await
            .expect("it never finished")
    })
}

#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        pause(10);
    }
}

pub fn pause(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

pub struct Site {
    folder: TempDir,
    /// The app file's line that picks the store.
    store: String,
    /// Serves `test:` addresses.
    pub sink: Sink,
}

impl Site {
    pub fn sqlite() -> Site {
        Site {
            folder: TempDir::new().unwrap(),
            store: String::new(),
            sink: Sink::default(),
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes the app file, with the common types before `text`.
    pub fn write_app(&self, text: &str) {
        self.put("sortyard.toml", format!("{}\n{TYPES}\n{text}", self.store));
    }

    pub fn app(&self, text: &str) -> App {
        self.write_app(text);
        App::load(self.path("")).unwrap()
    }

    pub fn builder(&self, text: &str) -> HostBuilder {
        Host::builder(self.app(text)).transport("test", self.sink.clone())
    }

    pub fn start(&self, text: &str) -> Running {
        Running::start(self.builder(text))
    }

    /// Why a host does not start with this app.
    pub fn refusal(&self, text: &str) -> String {
        run(self.builder(text).start()).unwrap_err().to_string()
    }

    /// Writes a file whole, and then renames it into place.
    pub fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let (path, hidden) = (
            self.path(path),
            self.path(&format!(".{}", fastrand::u64(..))),
        );
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&hidden, bytes).unwrap();
        fs::rename(hidden, path).unwrap();
    }

    /// Every file of a folder, hidden ones too, by name.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let entries = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        let read = |entry: fs::DirEntry| {
            Some((
                entry.file_name().into_string().ok()?,
                fs::read_to_string(entry.path()).ok()?,
            ))
        };
        entries.filter_map(read).collect()
    }

    pub fn contents(&self, folder: &str) -> Vec<String> {
        sorted(self.files(folder).into_values())
    }
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub struct Running {
    pub host: Host,
    pub console: Console,
}

impl Running {
    pub fn start(builder: HostBuilder) -> Running {
        let host = run(builder.start()).unwrap();
        Running {
            console: host.console(),
            host,
        }
    }

    /// Publishes on the port `in`.
    pub fn publish(&self, body: impl Into<String>) -> Accepted {
        run(self.host.inbox("in").publish(body.into())).unwrap()
    }

    pub fn address(&self) -> SocketAddr {
        run(self.host.address("in")).unwrap()
    }

    pub fn idle(&self) {
        run(self.host.idle());
    }

    pub fn stop(self) {
        run(self.host.stop());
    }

    pub fn reload(&mut self, app: App) {
        run(self.host.reload(app)).unwrap();
        self.console = self.host.console();
    }

    /// What is suspended once the host is idle.
    pub fn suspended(&self) -> Vec<Tracked> {
        self.idle();
        let mut all = Vec::new();
        run(self.console.suspended(&Selection::all(), collect(&mut all))).unwrap();
        all
    }

    pub fn kinds(&self) -> Vec<String> {
        sorted(
            self.suspended()
                .into_iter()
                .map(|it| it.legs[0].kind.clone()),
        )
    }

    pub fn track(&self, filter: &str) -> Vec<Tracked> {
        let mut all = Vec::new();
        run(self
            .console
            .track(&Selection::all().filter(filter), collect(&mut all)))
        .unwrap();
        all
    }

    pub fn body(&self, message: &Tracked) -> Option<Vec<u8>> {
        Some(
            run(self.console.body(message))
                .unwrap()?
                .bytes()
                .unwrap()
                .into(),
        )
    }

    /// Resumes all that can be, and waits for what comes of it.
    pub fn resume(&self) -> u64 {
        let resumed = run(self.console.resume(&Selection::all())).unwrap().changed;
        self.idle();
        resumed
    }
}

fn collect(all: &mut Vec<Tracked>) -> impl FnMut(Tracked) -> std::io::Result<()> {
    |message| {
        all.push(message);
        Ok(())
    }
}

/// One try at a `test:` address.
#[derive(Clone, Debug)]
pub struct Try {
    pub address: String,
    pub body: String,
    pub message: sortyard::Message<'static>,
    pub arrived: bool,
}

type Rule = dyn Fn(&Try) -> Option<SendError> + Send;

/// A transport that notes every try. `test:hang` never answers, and `test:panic` panics.
#[derive(Clone, Default)]
pub struct Sink {
    tries: Arc<Mutex<Vec<Try>>>,
    rule: Arc<Mutex<Option<Box<Rule>>>>,
}

impl Sink {
    pub fn fail(&self, rule: impl Fn(&Try) -> Option<SendError> + Send + 'static) {
        *self.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn mend(&self) {
        self.fail(|_| None);
    }

    pub fn tries(&self) -> Vec<Try> {
        self.tries.lock().unwrap().clone()
    }

    /// The bodies that have arrived at `test:NAME`, in order.
    pub fn arrived(&self, name: &str) -> Vec<String> {
        let tries = self.tries().into_iter();
        tries
            .filter(|it| it.arrived && it.address == name)
            .map(|it| it.body)
            .collect()
    }
}

#[async_trait]
impl Transport for Sink {
    async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
        let address = outgoing.address().strip_prefix("test:").unwrap();
        match address {
            "hang" => std::future::pending().await,
            "panic" => panic!("as the test asked"),
            _ => {}
        }
        let body = String::from_utf8_lossy(&outgoing.body().bytes()?).into();
        let it = Try {
            address: address.into(),
            body,
            message: outgoing.message().clone(),
            arrived: false,
        };
        let error = self
            .rule
            .lock()
            .unwrap()
            .as_ref()
            .and_then(|rule| rule(&it));
        self.tries.lock().unwrap().push(Try {
            arrived: error.is_none(),
            ..it
        });
        error.map_or(Ok(None), Err)
    }
}
