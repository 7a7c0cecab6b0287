//! The settings that only a host uses.

use std::path::PathBuf;
use std::time::Duration;

use super::Located;
use super::table::{Item, Table};

/// Where a host keeps its messages, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hosting {
    /// The message box's folder; `.sortyard` in the app's folder by default.
    pub store: Option<Located>,
    /// A loopback address, such as `127.0.0.1:9464`, that serves `/metrics` and `/health`.
    pub metrics: Option<Located>,
    /// How long a delivered message can be tracked; a week by default.
    pub tracking: Duration,
    /// How many of the latest messages can be tracked; a million by default.
    pub tracking_limit: u64,
    /// How long an idempotency key is remembered; a day by default.
    pub idempotency: Duration,
    /// With this many deliveries waiting, no more input is taken. By default only the disk limits them.
    pub max_backlog: Option<u64>,
    /// How long sends under way may go on once the host is told to stop; ten seconds by default.
    pub grace: Duration,
}

impl Default for Hosting {
    fn default() -> Self {
        Hosting {
            store: None,
            metrics: None,
            tracking: Duration::from_secs(7 * 86_400),
            tracking_limit: 1_000_000,
            idempotency: Duration::from_secs(86_400),
            max_backlog: None,
            grace: Duration::from_secs(10),
        }
    }
}

/// How a host takes input at the locations of one receive port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Intake {
    /// How long a file that was written in place must stay unchanged; a second by default.
    pub settle: Duration,
    /// How often a folder is listed even if the system reports no change; a second by default.
    pub poll: Duration,
    /// The bearer token that HTTP clients must send. `${NAME}` reads the environment.
    pub token: Option<Located>,
    /// Lets an address other than loopback go without a token.
    pub allow_anonymous: bool,
    /// The PEM file of an `https` address's certificate chain.
    pub certificate: Option<Located<PathBuf>>,
    /// The PEM file of that certificate's private key.
    pub key: Option<Located<PathBuf>>,
    /// The most bytes in an HTTP body; 1 GiB by default.
    pub max_body: u64,
    /// How long an HTTP client may stall; thirty seconds by default.
    pub timeout: Duration,
    /// How long the caller of a two-way port waits for its response; a minute by default.
    pub response_timeout: Duration,
    /// The `Content-Type` of that response.
    pub content_type: Option<String>,
    /// Suspends a bad HTTP message as well as answering 400.
    pub suspend_rejected: bool,
}

impl Default for Intake {
    fn default() -> Self {
        Intake {
            settle: Duration::from_secs(1),
            poll: Duration::from_secs(1),
            token: None,
            allow_anonymous: false,
            certificate: None,
            key: None,
            max_body: 1 << 30,
            timeout: Duration::from_secs(30),
            response_timeout: Duration::from_secs(60),
            content_type: None,
            suspend_rejected: false,
        }
    }
}

impl Hosting {
    /// Reads `store` and the `[host]` table.
    pub(super) fn read(&mut self, top: &mut Table<'_>) {
        self.store = top.text("store");
        let Some(mut table) = top.take("host").and_then(Item::table) else {
            return;
        };
        self.metrics = table.text("metrics");
        set_duration(&mut table, "tracking", &mut self.tracking);
        table.set("tracking_limit", &mut self.tracking_limit);
        set_duration(&mut table, "idempotency", &mut self.idempotency);
        self.max_backlog = table.get("max_backlog");
        set_duration(&mut table, "grace", &mut self.grace);
    }
}

impl Intake {
    /// Reads its keys of a `[[receive]]` table.
    pub(super) fn read(&mut self, table: &mut Table<'_>) {
        set_duration(table, "settle", &mut self.settle);
        set_duration(table, "poll", &mut self.poll);
        self.token = table.text("token");
        table.set("allow_anonymous", &mut self.allow_anonymous);
        self.certificate = path(table, "certificate");
        self.key = path(table, "key");
        table.set("max_body", &mut self.max_body);
        set_duration(table, "timeout", &mut self.timeout);
        set_duration(table, "response_timeout", &mut self.response_timeout);
        self.content_type = table.get("content_type").or(self.content_type.take());
        table.set("suspend_rejected", &mut self.suspend_rejected);
    }
}

pub(super) fn path(table: &mut Table<'_>, key: &'static str) -> Option<Located<PathBuf>> {
    let text = table.text(key)?;
    Some(Located::new(text.value, text.origin))
}

fn set_duration(table: &mut Table<'_>, key: &'static str, setting: &mut Duration) {
    if let Some(duration) = table.take(key).and_then(|item| item.duration()) {
        *setting = duration;
    }
}
