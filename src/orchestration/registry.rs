//! The orchestrations that a program brings, and their pairing with an app.

use std::fmt;
use std::io;
use std::sync::Arc;

use ahash::AHashMap;
use jiff::Timestamp;

use super::convoy::Gather;
use super::next::Course;
use super::program::{Offer, Program, Scratch, Turn};
use super::{
    Change, CorrelationKey, Definition, Effects, Fate, Instance, Next, Orchestration, Release,
    Step, Store,
};
use crate::router::{BoxError, Compiled};
use crate::{App, Error, ErrorKind, Message, Router};

/// An [`Orchestration`] with its state's type put out of sight.
pub(super) trait Code: Send + Sync {
    /// Runs one step, and if the instance goes on, writes its state to `out`.
    fn run(&self, step: &mut Step<'_>, out: &mut Vec<u8>) -> Result<Next, BoxError>;
}

impl<T: Orchestration> Code for T {
    fn run(&self, step: &mut Step<'_>, out: &mut Vec<u8>) -> Result<Next, BoxError> {
        let mut state = match step.before {
            Some((_, record)) => rmp_serde::from_slice(record.state).map_err(|error| {
                format!("its stored state does not fit its type ({error}); give new fields `#[serde(default)]`")
            })?,
            None => T::State::default(),
        };
        let next = match step.received {
            Some((message, _)) => self.on_message(&mut state, message, step)?,
            None => self.on_timeout(&mut state, step)?,
        };
        if let Course::Wait(..) = next.0 {
            rmp_serde::encode::write_named(out, &state)
                .map_err(|error| format!("its state cannot be stored: {error}"))?;
        }
        Ok(next)
    }
}

/// The orchestrations written in Rust that an engine or a host is to run. Cheap to clone.
#[derive(Clone, Default)]
pub struct Registry(Vec<(Definition, Arc<dyn Code>)>);

impl Registry {
    /// A registry with none. An app's convoys need no entry.
    pub fn new() -> Registry {
        Registry::default()
    }

    /// Adds an orchestration.
    pub fn with(mut self, orchestration: impl Orchestration) -> Registry {
        (self.0).push((orchestration.definition(), Arc::new(orchestration)));
        self
    }

    /// Makes these the app's orchestrations, so that its router checks them and subscribes for them.
    pub fn declare(&self, mut app: App) -> App {
        app.orchestrations = self.0.iter().map(|(it, _)| it.clone()).collect();
        app
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.iter().map(|(definition, _)| definition.name());
        f.debug_list().entries(names).finish()
    }
}

/// The convoys and orchestrations of one version of an app, as pure functions from a [`Store`] and
/// a cause to [`Effects`]. Cheap to clone.
///
/// This is for building a message box. To run them in memory, use an [`Engine`](crate::Engine).
#[derive(Clone)]
pub struct Orchestrations {
    app: Arc<Compiled>,
    programs: Arc<AHashMap<String, Program>>,
}

impl Orchestrations {
    /// The router's convoys, and those of the registry that were [declared](Registry::declare) in
    /// its app.
    pub fn new(router: &Router, registry: &Registry) -> Orchestrations {
        let app = router.compiled();
        let program = |at: usize| {
            let name = &app.plans[at].name.value;
            let convoy = app.app.convoys.get(at);
            let code: Arc<dyn Code> = match convoy {
                Some(convoy) => Arc::new(Gather::new(convoy.clone())),
                None => Arc::clone(&registry.0.iter().find(|(it, _)| it.name() == name)?.1),
            };
            let program = Program {
                router: router.clone(),
                app: Arc::clone(&app),
                at,
                code,
                is_convoy: convoy.is_some(),
            };
            Some((name.clone(), program))
        };
        let programs = Arc::new((0..app.plans.len()).filter_map(program).collect());
        Orchestrations { app, programs }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    /// Whether the subscriber of this name is one of them. An imported orchestration is not, until
    /// one of them takes its place.
    pub fn contains(&self, name: &str) -> bool {
        self.programs.contains_key(name)
    }

    /// The keys under which `message` could find or start an instance of the named orchestration.
    pub fn keys(&self, name: &str, message: &Message<'_>) -> Vec<CorrelationKey> {
        let Ok((_, _, offer)) = self.offer(name, message) else {
            return Vec::new();
        };
        let mut keys: Vec<_> = offer.keys().collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Offers `message` to the named orchestration: to the instance that waits for it, or else to
    /// a new one. The message that an instance failed on wakes it. An error is the store's own.
    pub fn deliver(
        &self,
        name: &str,
        message: &Message<'_>,
        now: Timestamp,
        store: &mut impl Store,
    ) -> io::Result<Effects> {
        match self.offer(name, message) {
            Ok((program, message, offer)) => {
                let scratch = &mut Scratch::default();
                program.deliver(
                    &message,
                    &offer,
                    Turn {
                        now,
                        store,
                        scratch,
                    },
                )
            }
            Err(error) => Ok(Effects::only(Fate::Suspended(error))),
        }
    }

    /// Runs the instance's time-out if it is due, or if it is the step that the instance failed
    /// on. Otherwise the time-out is [declined](Fate::Declined). An error is the store's own.
    pub fn time_out(
        &self,
        instance: &Instance,
        now: Timestamp,
        store: &mut impl Store,
    ) -> io::Result<Effects> {
        match self.program(instance.orchestration()) {
            Ok(program) => {
                let scratch = &mut Scratch::default();
                program.time_out(
                    instance,
                    Turn {
                        now,
                        store,
                        scratch,
                    },
                )
            }
            // Suspending it stops the timer, and keeps it for an app that has the orchestration.
            Err(error) => Ok(Effects {
                instance: Some(instance.id()),
                change: Change::Update(instance.record().failed(None).write(&mut Vec::new())),
                ..Effects::only(Fate::Suspended(error))
            }),
        }
    }

    /// Ends the instance without running its code. The messages that it holds are suspended.
    pub fn terminate(&self, instance: &Instance) -> Effects {
        let reason = || Error::new(ErrorKind::Abandoned, format!("terminated: {instance}"));
        Effects {
            instance: Some(instance.id()),
            change: Change::End,
            freed: instance.keys().collect(),
            release: (instance.held() > 0).then(|| Release::Suspended(reason())),
            ..Effects::only(Fate::Consumed)
        }
    }

    /// Whether they are those of this version of the app.
    #[inline]
    pub(crate) fn are_of(&self, app: &Arc<Compiled>) -> bool {
        Arc::ptr_eq(&self.app, app)
    }

    #[inline]
    pub(crate) fn program(&self, name: &str) -> Result<&Program, Error> {
        self.programs.get(name).ok_or_else(|| {
            let text = format!("no orchestration or convoy named {name} is registered");
            Error::new(ErrorKind::Unsupported, text)
        })
    }

    fn offer<'m>(
        &self,
        name: &str,
        message: &Message<'m>,
    ) -> Result<(&Program, Message<'m>, Offer), Error> {
        let program = self.program(name)?;
        let message = message.to_schema(program.schema())?;
        let mut offer = Offer::default();
        program.offer(&message, &mut offer);
        Ok((program, message, offer))
    }
}

impl fmt::Debug for Orchestrations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.programs.keys()).finish()
    }
}
