//! What the system tells of a folder, which makes a receive location quick and shows it open writers.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ahash::AHashMap;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::host::lock;

/// A writer that has been silent for this long is taken to be done, in case its close was missed.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

/// The latest thing that is known to have happened to a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// It was written to, and has not been closed since.
    Open,
    /// It was renamed into place, as a writer does once it is whole.
    MovedIn,
}

/// Shared between a location's task, the system's watcher, and whoever waits for the host to be idle.
#[derive(Default)]
pub(in crate::host) struct Lookout {
    pub(super) bell: Notify,
    signs: Mutex<AHashMap<OsString, (Sign, Instant)>>,
    /// When the latest finished listing began, and whether it found nothing to take.
    pub(super) listed: Mutex<Option<(Instant, bool)>>,
}

/// A folder's watcher and what it has seen. It outlives a reload, so open writers are not forgotten.
#[derive(Default)]
pub(in crate::host) struct Post {
    pub lookout: Arc<Lookout>,
    watcher: Mutex<Option<RecommendedWatcher>>,
}

impl Post {
    pub(super) fn keep_watching(&self, folder: &Path) {
        let mut watcher = lock(&self.watcher);
        if watcher.is_none() {
            let started = self.lookout.watch(folder);
            *watcher = started
                .inspect_err(|error| tracing::debug!(%error, "the folder is only polled"))
                .ok();
        }
    }

    pub(super) fn stop_watching(&self) {
        *lock(&self.watcher) = None;
    }
}

impl Lookout {
    /// Has the folder listed soon.
    pub fn ask(&self) {
        self.bell.notify_one();
    }

    /// Whether the folder had nothing to take, if it has been listed since `time`.
    pub fn was_empty_after(&self, time: Instant) -> Option<bool> {
        let (began, was_empty) = (*lock(&self.listed))?;
        (began >= time).then_some(was_empty)
    }

    pub(super) fn sign(&self, name: &OsStr) -> Option<Sign> {
        let (sign, time) = *lock(&self.signs).get(name)?;
        (sign != Sign::Open || time.elapsed() < LONGEST_SILENCE).then_some(sign)
    }

    /// Starts a watcher, which works until it is dropped.
    fn watch(self: &Arc<Self>, folder: &Path) -> notify::Result<RecommendedWatcher> {
        let lookout = Arc::clone(self);
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut watcher = RecommendedWatcher::new(move |event| lookout.note(event), config)?;
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
        Ok(watcher)
    }

    fn note(&self, event: notify::Result<Event>) {
        let mut signs = lock(&self.signs);
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            signs.clear();
            return self.ask();
        };
        let Some(name) = event.paths.last().and_then(|path| path.file_name()) else {
            return;
        };
        // Only Linux reports a close, without which a write says nothing.
        let (sign, rings) = match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => {
                (cfg!(target_os = "linux").then_some(Sign::Open), false)
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => (Some(Sign::MovedIn), true),
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                (None, false)
            }
            EventKind::Create(_) | EventKind::Access(AccessKind::Close(AccessMode::Write)) => {
                (None, true)
            }
            _ => return,
        };
        match sign {
            Some(sign) => signs.insert(name.into(), (sign, Instant::now())),
            None => signs.remove(name),
        };
        if rings {
            self.ask();
        }
    }
}
