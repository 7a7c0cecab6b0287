//! What a program adds to a host before it starts.

use std::fmt;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use ahash::AHashMap;

use super::reload::Watched;
use super::spool::Spool;
use super::supervisor::Supervisor;
use super::{BoxError, Error, Host, Transport, guarded};
use crate::orchestration::{Orchestration, Registry};
use crate::{App, Body, Context, ErrorKind};

type Hook = dyn Fn(&mut Context<'_>, &Body<'_>) -> Result<(), BoxError> + Send + Sync;
type Rewrite =
    dyn Fn(&Context<'_>, &mut dyn Read, &mut dyn Write) -> Result<(), BoxError> + Send + Sync;

/// The user's own code, which outlives every reload.
#[derive(Default)]
pub(super) struct Extensions {
    pub registry: Registry,
    pub transports: AHashMap<String, Arc<dyn Transport>>,
    pub hook: Option<Arc<Hook>>,
    pub decoders: AHashMap<String, PipelineStep>,
    pub encoders: AHashMap<String, PipelineStep>,
}

/// Turns one port's bytes into others.
#[derive(Clone)]
pub(super) struct PipelineStep(Arc<Rewrite>);

impl PipelineStep {
    pub fn run(
        &self,
        context: &Context<'_>,
        body: &Body<'_>,
    ) -> Result<Body<'static>, crate::Error> {
        let mut out = Spool::default();
        guarded(|| self.0(context, &mut body.reader(), &mut out))
            .map_err(|error| crate::Error::new(ErrorKind::Rejected, error))?;
        Ok(out.finish()?)
    }
}

/// Sets up a [`Host`].
#[must_use]
pub struct HostBuilder {
    app: App,
    extensions: Extensions,
    watched: Option<Watched>,
}

impl HostBuilder {
    pub(super) fn new(app: App) -> HostBuilder {
        HostBuilder {
            app,
            extensions: Extensions::default(),
            watched: None,
        }
    }

    /// Reloads the app from `path` whenever it, or a file that it imports, changes.
    pub fn watch(mut self, path: impl Into<PathBuf>) -> Self {
        self.watched = Some(Watched::new(path.into(), &self.app));
        self
    }

    /// Runs an orchestration. The app's convoys need no such call.
    pub fn orchestration(mut self, orchestration: impl Orchestration) -> Self {
        self.extensions.registry = self.extensions.registry.with(orchestration);
        self
    }

    /// Serves the addresses that start with `scheme` and a colon.
    pub fn transport(mut self, scheme: &str, transport: impl Transport) -> Self {
        self.extensions
            .transports
            .insert(scheme.to_ascii_lowercase(), Arc::new(transport));
        self
    }

    /// As [`Router::with_hook`](crate::Router::with_hook). It must not block.
    pub fn hook(
        mut self,
        hook: impl Fn(&mut Context<'_>, &Body<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.extensions.hook = Some(Arc::new(hook));
        self
    }

    /// Rewrites each input of a receive port before its pipeline reads it, say to unzip it.
    ///
    /// An input that fails is suspended as it came, and goes through `step` again when resumed.
    pub fn decode(
        mut self,
        port: &str,
        step: impl Fn(&Context<'_>, &mut dyn Read, &mut dyn Write) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.extensions
            .decoders
            .insert(port.into(), PipelineStep(Arc::new(step)));
        self
    }

    /// Rewrites what a send port's pipeline has written, before it is sent.
    pub fn encode(
        mut self,
        port: &str,
        step: impl Fn(&Context<'_>, &mut dyn Read, &mut dyn Write) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.extensions
            .encoders
            .insert(port.into(), PipelineStep(Arc::new(step)));
        self
    }

    /// Checks the app, opens the store, and starts on the ports and on whatever the store holds.
    pub async fn start(self) -> Result<Host, Error> {
        let supervisor = Supervisor::start(self.app, self.extensions, self.watched).await?;
        Ok(Host { supervisor })
    }
}

impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder").finish_non_exhaustive()
    }
}
