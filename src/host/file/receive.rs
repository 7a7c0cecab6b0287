//! Takes files from a folder.
//!
//! A file is removed only after its messages are on disk, together with a receipt for that very
//! file. If a crash comes between the two, the receipt is found and the file is just removed.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ahash::AHashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use uuid::Uuid;
use wildmatch::WildMatch;

use super::watch::{Lookout, Post, Sign};
use super::{at, locate, sync_folder};
use crate::app::Intake;
use crate::context::{Role, system};
use crate::host::inbox::Prepared;
use crate::host::routing::Load;
use crate::host::store::{Committed, Receipt, Step};
use crate::host::{Inbox, Input, Refusal, blocking, derive_id, lock, spool};

/// How the names of files end that programs are still writing or downloading.
const TEMPORARY: [&str; 9] = [
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".bts-wip",
    ".swp",
    "~",
];

/// An empty or broken file may only be unfinished, so it must stay unchanged this many times longer.
const DOUBT: u32 = 5;

/// The most files in one commit.
const BATCH: usize = 128;

/// A receive location that is a folder.
#[derive(Clone)]
pub(in crate::host) struct DropFolder {
    folder: PathBuf,
    mask: String,
    settle: Duration,
    poll: Duration,
}

/// Tells one version of one file from every other.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
    length: u64,
    inode: u64,
}

/// A file that has been seen and is still there.
struct Seen {
    version: Version,
    since: Instant,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    New,
    /// It is empty or broken as it stands.
    Doubted,
    /// It cannot be read or removed, which has been logged. It is tried again now and then.
    Stuck,
}

/// A location at work.
struct Collector {
    place: DropFolder,
    matcher: WildMatch,
    inbox: Inbox,
    lookout: Arc<Lookout>,
    seen: AHashMap<OsString, Seen>,
    /// Receipts of files that are gone for good.
    spent: Vec<Uuid>,
    stop: CancellationToken,
}

impl DropFolder {
    pub fn new(base: &Path, address: &str, intake: &Intake) -> Result<DropFolder, String> {
        let (folder, mask) = match locate(base, address)? {
            (folder, Some(name)) if !name.contains(['*', '?', '.']) => (folder.join(name), None),
            located => located,
        };
        if folder.to_string_lossy().contains('*') {
            return Err("only the file's name can have wildcards, not its folder".into());
        }
        Ok(DropFolder {
            folder,
            mask: mask.unwrap_or_else(|| "*.xml".into()).to_lowercase(),
            settle: intake.settle.min(Duration::from_secs(86_400)),
            poll: intake.poll.max(Duration::from_millis(10)),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes files until `stop`. `what` names the location in reports.
    pub fn watch(
        self,
        inbox: Inbox,
        post: Arc<Post>,
        what: String,
        stop: CancellationToken,
    ) -> impl Future<Output = ()> {
        let (hub, lookout) = (Arc::clone(inbox.hub()), Arc::clone(&post.lookout));
        // Both are done at once, so that a host which has started misses no writer.
        let _ = fs::create_dir_all(&self.folder);

        post.keep_watching(&self.folder);
        info!(port = inbox.port(), at = %self.folder.join(&self.mask).display(), "watching");

        let mut collector = Collector {
            // On Windows, where the mask was likely written, `*.*` matches a name with no dot too.
            matcher: WildMatch::new(if self.mask == "*.*" { "*" } else { &self.mask }),
            lookout: Arc::clone(&lookout),
            seen: AHashMap::new(),
            spent: Vec::new(),
            stop: stop.clone(),
            place: self.clone(),
            inbox,
        };
        async move {
            while !stop.is_cancelled() {
                let began = Instant::now();
                let result;
                (collector, result) = blocking(move || {
                    let result = collector.collect();
                    (collector, result)
                })
                .await;
                hub.report(&what, result.as_ref().err());
                match &result {
                    // The folder may be a new one by the time that it can be read.
                    Err(_) => post.stop_watching(),
                    Ok(_) => post.keep_watching(&self.folder),
                }
                let next = result.unwrap_or(None);
                *lock(&lookout.listed) = Some((began, next.is_none()));
                let pause = next.map_or(self.poll, |next| next.min(self.poll));
                stop.run_until_cancelled(tokio::time::timeout(pause, lookout.bell.notified()))
                    .await;
            }
            collector.commit(Vec::new()).await.ok();
        }
    }
}

impl Version {
    fn of(metadata: &Metadata) -> Version {
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            let changed = Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32);
            (
                metadata.ino(),
                changed.ok().and_then(|it| SystemTime::try_from(it).ok()),
            )
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, None);
        Version {
            modified: metadata.modified().ok(),
            // A copy can be given any time of modification, but neither of these.
            created: metadata.created().ok().or(changed),
            length: metadata.len(),
            inode,
        }
    }

    /// The whole path is part of it, since links in two folders are two inputs.
    fn receipt_key(&self, path: &Path) -> Uuid {
        derive_id(&[
            b"file",
            path.as_os_str().as_encoded_bytes(),
            &nanoseconds(self.modified),
            &nanoseconds(self.created),
            &self.length.to_le_bytes(),
            &self.inode.to_le_bytes(),
        ])
    }
}

/// What stays the same for as long as a folder exists.
pub(super) fn identify(folder: &Path) -> io::Result<Uuid> {
    let metadata = folder.metadata().map_err(at(folder))?;
    Ok(derive_id(&[
        &Version::of(&metadata).inode.to_le_bytes(),
        &nanoseconds(metadata.created().ok()),
    ]))
}

fn nanoseconds(time: Option<SystemTime>) -> [u8; 16] {
    let since = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    since.unwrap_or_default().as_nanos().to_le_bytes()
}

impl Collector {
    /// Takes what is ready, oldest first. If anything may be left, says how soon to look again.
    fn collect(&mut self) -> io::Result<Option<Duration>> {
        let runtime = tokio::runtime::Handle::current();
        let (mut ready, mut next) = self.list().map_err(at(&self.place.folder))?;
        if !ready.is_empty() {
            next = ready
                .iter()
                .any(|name| self.seen[name].standing != Standing::Stuck)
                .then_some(Duration::ZERO)
                .or(next);
        } else if !self.spent.is_empty() {
            runtime.block_on(self.commit(Vec::new())).ok();
        }
        ready.sort_by(|one, other| {
            (self.seen[one].version.modified, one).cmp(&(self.seen[other].version.modified, other))
        });

        let mut ready = ready.into_iter().peekable();
        while ready.peek().is_some() && !self.stop.is_cancelled() {
            let later = Ok(Some(Duration::from_millis(100)));
            if !matches!(
                runtime.block_on(self.stop.run_until_cancelled(self.inbox.admit())),
                Some(Ok(()))
            ) {
                return later;
            }
            let (mut names, mut steps, mut load) = (Vec::new(), Vec::new(), Load::default());
            for name in ready.by_ref() {
                match self.read(&name) {
                    Ok(Some(Prepared {
                        step,
                        accepted,
                        is_deferred,
                        ..
                    })) => {
                        let is_full = load.add(&step.entries) || is_deferred;
                        names.push((name, accepted));
                        steps.push(step);
                        if is_full || steps.len() == BATCH {
                            break;
                        }
                    }
                    Ok(None) => {}
                    Err(error) => self.stick(&name, "cannot be taken", error),
                }
            }
            let Ok(committed) = runtime.block_on(self.commit(steps)) else {
                return Ok(Some(self.place.poll));
            };
            let mut removed = Vec::new();
            for ((name, accepted), committed) in names.iter().zip(committed) {
                if matches!(committed, Committed::Done) {
                    self.inbox.count(accepted);
                }
                removed.extend(self.remove(name));
            }
            // A file that a power cut brought back would be new again without its receipt.
            sync_folder(&self.place.folder)?;
            self.spent.extend(removed);
        }
        Ok(next)
    }

    /// The files that are ready, and how soon the next of the others will be.
    fn list(&mut self) -> io::Result<(Vec<OsString>, Option<Duration>)> {
        let (mut ready, mut next, mut seen) = (Vec::new(), None::<Duration>, AHashMap::new());
        for entry in fs::read_dir(&self.place.folder)? {
            let (entry, settle) = entry.map(|entry| (entry, self.place.settle))?;
            let name = entry.file_name();
            // Read before the file's size, so that a write in between is not missed.
            let sign = self.lookout.sign(&name);
            let Some(metadata) = self
                .is_wanted(&name)
                .then(|| entry.metadata().ok())
                .flatten()
            else {
                continue;
            };
            if metadata.is_dir() {
                continue;
            }
            let version = Version::of(&metadata);
            let known = self
                .seen
                .remove(&name)
                .filter(|known| known.version == version);
            let mut file = known.unwrap_or(Seen {
                version,
                since: Instant::now(),
                standing: Standing::New,
            });
            let wait = match (file.standing, sign) {
                // A link could point at any file that the host may read.
                (standing, _) if !metadata.is_file() || metadata.permissions().readonly() => {
                    if standing != Standing::Stuck {
                        warn!(file = ?entry.path(), "skipped, since it is read-only or not a plain file");
                    }
                    file.standing = Standing::Stuck;
                    seen.insert(name, file);
                    continue;
                }
                (_, Some(Sign::Open)) => settle.max(Duration::from_millis(100)),
                (Standing::New, Some(Sign::MovedIn)) => Duration::ZERO,
                (Standing::New, _) => settle.saturating_sub(file.since.elapsed()),
                (Standing::Doubted, _) => (settle * DOUBT).saturating_sub(file.since.elapsed()),
                (Standing::Stuck, _) => settle
                    .max(self.place.poll)
                    .saturating_sub(file.since.elapsed()),
            };
            if wait.is_zero() {
                ready.push(name.clone());
            } else if file.standing != Standing::Stuck {
                next = Some(next.map_or(wait, |next| next.min(wait)));
            }
            seen.insert(name, file);
        }
        self.seen = seen;
        Ok((ready, next))
    }

    /// Whether a name fits the mask and is not a temporary one, unless the mask asks for just those.
    fn is_wanted(&self, name: &OsString) -> bool {
        let (name, mask) = (name.to_string_lossy().to_lowercase(), &self.place.mask);
        let is_temporary = TEMPORARY
            .iter()
            .any(|end| name.ends_with(end) && !mask.ends_with(end))
            || [".", "~"]
                .iter()
                .any(|start| name.starts_with(start) && !mask.starts_with(start));
        !is_temporary && self.matcher.matches(&name)
    }

    /// Routes a file, unless it has gone, is changing, is empty, or may be unfinished.
    fn read(&mut self, name: &OsString) -> Result<Option<Prepared>, Refusal> {
        let path = self.place.folder.join(name);
        let Seen {
            version, standing, ..
        } = self.seen[name];
        let is_sure = standing != Standing::New || self.lookout.sign(name) == Some(Sign::MovedIn);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let is_unchanged = || {
            path.symlink_metadata()
                .is_ok_and(|now| Version::of(&now) == version)
        };
        if Version::of(&file.metadata()?) != version {
            return Ok(None);
        }
        if version.length == 0 {
            if !is_sure {
                self.set(name, Standing::Doubted);
            } else if self.remove(name).is_some() {
                warn!(file = ?path, "removed, since it is empty");
            }
            return Ok(None);
        }

        let mut context = self.inbox.context();
        context.set(
            system::RECEIVED_FILE_NAME,
            Role::Written,
            (&*path.to_string_lossy()).into(),
        );
        if let Some(time) = version
            .created
            .and_then(|time| Timestamp::try_from(time).ok())
        {
            context.set(
                system::FILE_CREATION_TIME,
                Role::Written,
                TimeZone::UTC.to_datetime(time).into(),
            );
        }
        let input = Input::new(spool::read(file)?).context(context);
        let prepared = match (!is_sure).then(|| self.inbox.prepare(&input)) {
            // No more bytes would change its type.
            Some(Err(Refusal::Bad(error))) if error.kind() == crate::ErrorKind::UnknownType => None,
            tried => tried,
        };
        match prepared.unwrap_or_else(|| self.inbox.prepare(&input.suspend_bad())) {
            _ if !is_unchanged() => Ok(None),
            Err(Refusal::Bad(_)) if !is_sure => {
                self.set(name, Standing::Doubted);
                Ok(None)
            }
            prepared => {
                let mut prepared = prepared?;
                let receipt = Receipt {
                    key: version.receipt_key(&path),
                    value: Vec::new(),
                    expires: Timestamp::MAX,
                };
                prepared.step.receipt = Some(receipt);
                Ok(Some(prepared))
            }
        }
    }

    async fn commit(&mut self, mut steps: Vec<Step>) -> io::Result<Vec<Committed>> {
        if !self.spent.is_empty() {
            steps.push(Step {
                forget: self.spent.clone(),
                ..Step::default()
            });
        }
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        let committed = self.inbox.hub().commit(steps).await?;
        self.spent.clear();
        Ok(committed)
    }

    /// Removes the file if it is still the one that was read. Gives its receipt's key once it is gone.
    fn remove(&mut self, name: &OsString) -> Option<Uuid> {
        let (path, version) = (self.place.folder.join(name), self.seen[name].version);
        let removed = path
            .symlink_metadata()
            .and_then(|now| match Version::of(&now) == version {
                true => fs::remove_file(&path),
                false => Ok(()),
            });
        match removed {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.stick(name, "was taken, but cannot be removed", error);
                None
            }
            _ => Some(version.receipt_key(&path)),
        }
    }

    fn stick(&mut self, name: &OsString, what: &str, reason: impl std::fmt::Display) {
        if self.seen[name].standing != Standing::Stuck {
            warn!(file = ?self.place.folder.join(name), reason = reason.to_string(), "a file {what}");
        }
        self.set(name, Standing::Stuck);
    }

    fn set(&mut self, name: &OsString, standing: Standing) {
        if let Some(seen) = self.seen.get_mut(name) {
            seen.standing = standing;
            if standing == Standing::Stuck {
                seen.since = Instant::now();
            }
        }
    }
}
