//! Notices that the app's files have changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tracing::{error, info};

use super::blocking;
use super::supervisor::Supervisor;
use crate::App;

/// How often the files are looked at. A change must last from one look to the next, so that a
/// file which is still being saved is not read.
const CHECK: Duration = Duration::from_millis(400);

type Fingerprint = Vec<(PathBuf, u64, Option<SystemTime>)>;

/// An app's path, and how its files looked when it was loaded.
pub(super) struct Watched(PathBuf, Fingerprint);

impl Watched {
    pub fn new(path: PathBuf, app: &App) -> Watched {
        let loaded = fingerprint(&path, app);
        Watched(path, loaded)
    }
}

pub(super) async fn watch(supervisor: Arc<Supervisor>, Watched(path, mut loaded): Watched) {
    let look = || {
        let (path, app) = (path.clone(), Arc::clone(&supervisor.hub.setup().app));
        blocking(move || fingerprint(&path, &app))
    };

    let mut seen = loaded.clone();
    loop {
        tokio::time::sleep(CHECK).await;
        let before = std::mem::replace(&mut seen, look().await);
        if seen == loaded || seen != before {
            continue;
        }
        loaded.clone_from(&seen);
        let own = path.clone();
        let result = match blocking(move || App::load(own)).await {
            // A failed save often leaves an empty file, which is a valid app.
            Ok(app) if app.receive_ports.is_empty() && app.send_ports.is_empty() => {
                supervisor.hub.metrics.count_reload("refused");
                Err(std::io::Error::other("it has no ports").into())
            }
            Ok(app) => supervisor.reload(app).await,
            Err(error) => {
                supervisor.hub.metrics.count_reload("refused");
                Err(error.into())
            }
        };
        match result {
            Ok(()) => info!("the changed app is running"),
            // The underlined source line is left out, since it may hold a password.
            Err(super::Error::App(error)) => {
                for problem in error.problems() {
                    error!(at = %problem.origin, reason = problem.message, "the changed app is refused, and the old one stays");
                }
            }
            Err(error) => {
                error!(reason = %error, "the changed app is refused, and the old one stays")
            }
        }
    }
}

/// The size and time of the app file, its templates, and all that it could import.
fn fingerprint(path: &Path, app: &App) -> Fingerprint {
    const IMPORTED: [&str; 5] = ["xsd", "btproj", "btp", "odx", "btm"];
    let file = if path.is_dir() {
        path.join("sortyard.toml")
    } else {
        path.into()
    };
    let types = app
        .messages
        .iter()
        .flat_map(|it| [Some(&it.root), it.template.as_ref()])
        .flatten();
    let ports = app
        .receive_ports
        .iter()
        .map(|it| &it.name)
        .chain(app.send_ports.iter().map(|it| &it.name));
    let origins = types
        .chain(ports)
        .map(|text| &text.origin)
        .chain(app.properties.iter().map(|it| &it.origin));
    let mut files: Vec<PathBuf> = origins
        .filter_map(|origin| origin.path())
        .map(Into::into)
        .collect();
    files.sort();
    files.dedup();
    // Pipelines, projects and included schemas leave no trace in the app, but lie beside what does.
    let mut folders: Vec<_> = files
        .iter()
        .filter(|it| **it != file)
        .filter_map(|it| it.parent())
        .collect();
    folders.dedup();
    let siblings = folders
        .iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let is_imported = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| IMPORTED.iter().any(|known| it.eq_ignore_ascii_case(known)))
    };
    let siblings: Vec<_> = siblings.filter(is_imported).collect();
    files.extend(siblings.into_iter().chain([file]));
    files.sort();
    files.dedup();
    let describe = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((path, metadata.len(), metadata.modified().ok()))
    };
    files.into_iter().filter_map(describe).collect()
}
