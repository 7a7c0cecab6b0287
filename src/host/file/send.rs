//! Writes messages to files, each exactly once.
//!
//! A message is written under a hidden name, that name is stored as a checkpoint, and then the file
//! is renamed. So after a crash the hidden file's absence proves that the message went out, even if
//! a reader has taken it away since. An append stores where it will start instead.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use uuid::Uuid;

use super::receive::identify;
use super::{at, locate, name, sync_folder};
use crate::Body;
use crate::app::CopyMode;
use crate::host::{BoxError, Outgoing, Response, SendError, Transport, blocking};

/// Ports may append to the same file, and a message's place must not change once it is stored.
static APPENDING: [tokio::sync::Mutex<()>; 64] = [const { tokio::sync::Mutex::const_new(()) }; 64];

pub(in crate::host) struct FileSender {
    base: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Checkpoint {
    Rename {
        from: PathBuf,
        to: PathBuf,
        overwrite: bool,
        /// Tells the folder from one that has taken its place.
        folder: Uuid,
    },
    Append {
        to: PathBuf,
        offset: u64,
    },
}

impl FileSender {
    pub fn new(base: &Path) -> FileSender {
        FileSender { base: base.into() }
    }
}

#[async_trait]
impl Transport for FileSender {
    async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
        let last = serde_json::from_str(&outgoing.last_checkpoint()).ok();
        if let Some(rename @ Checkpoint::Rename { .. }) = &last
            && finish(outgoing, rename.clone(), true).await?
        {
            return Ok(None);
        }
        let (base, address, message) = (
            self.base.clone(),
            outgoing.address().to_owned(),
            outgoing.message().clone(),
        );
        let (body, mode) = (outgoing.body().clone(), outgoing.destination().copy_mode);
        // The store's number keeps apart two copies that have one id, as a failed message's may.
        let hidden = format!(".{}-{}.tmp", outgoing.key(), outgoing.stored.key);
        let (to, from, folder) = blocking(move || {
            let (folder, pattern) = match locate(&base, &address).map_err(SendError::permanent)? {
                // One fixed name can take only one new file, so a bare word means a folder.
                (folder, Some(name))
                    if mode == CopyMode::CreateNew && !name.contains(['.', '%']) =>
                {
                    (folder.join(name), None)
                }
                located => located,
            };
            let to = folder.join(name::expand(
                pattern.as_deref().unwrap_or("%MessageID%.xml"),
                &message,
                &ZonedDateTime::now(),
            ));
            make_folder(&folder).map_err(at(&folder))?;
            let (from, identity) = (folder.join(hidden), identify(&folder)?);
            if mode != CopyMode::Append {
                write_hidden(&from, &body).map_err(at(&folder))?;
            }
            Ok::<_, SendError>((to, from, identity))
        })
        .await?;

        if mode == CopyMode::Append {
            append(outgoing, to, last).await?;
            return Ok(None);
        }
        let rename = Checkpoint::Rename {
            from,
            to,
            overwrite: mode == CopyMode::Overwrite,
            folder,
        };
        store(outgoing, &rename).await?;
        match finish(outgoing, rename, false).await? {
            true => Ok(None),
            false => Err(SendError::passing(
                "the hidden file or its folder was taken away before the rename",
            )),
        }
    }

    fn check(&self, address: &str) -> Result<(), BoxError> {
        let (folder, _) = locate(&self.base, address)?;
        match name::has_macro(&folder.to_string_lossy()) {
            true => Err("a macro can stand only in the file's name, not in its folder".into()),
            false => Ok(()),
        }
    }
}

async fn store(outgoing: &Outgoing<'_>, checkpoint: &Checkpoint) -> io::Result<()> {
    outgoing
        .checkpoint(serde_json::to_string(checkpoint)?)
        .await
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder
        .ancestors()
        .take_while(|folder| !folder.is_dir())
        .collect();
    if !missing.is_empty() {
        fs::create_dir_all(folder)?;
    }
    missing
        .iter()
        .filter_map(|made| made.parent())
        .try_for_each(sync_folder)
}

fn write_hidden(path: &Path, body: &Body<'_>) -> io::Result<()> {
    let create = || File::options().write(true).create_new(true).open(path);
    // What an earlier try left is removed, not opened: in a shared folder it could be a link.
    let mut file =
        create().or_else(|_| fs::remove_file(path).map_or_else(|_| create(), |()| create()))?;
    let written = body.write_to(&mut file).and_then(|()| file.sync_all());
    let durable = written.and_then(|()| path.parent().map_or(Ok(()), sync_folder));
    durable.inspect_err(|_| drop(fs::remove_file(path)))
}

/// Does the rename, unless an earlier try `may_be_done` and is. `false` means that the hidden file
/// has gone some other way.
async fn finish(
    outgoing: &Outgoing<'_>,
    rename: Checkpoint,
    may_be_done: bool,
) -> io::Result<bool> {
    let Checkpoint::Rename {
        from,
        to,
        overwrite,
        folder: identity,
    } = rename
    else {
        return Ok(false);
    };
    let hidden = from.clone();
    let renamed = blocking(move || {
        let folder = to.parent().unwrap_or(&to);
        let mut file = TempPath::try_from_path(&from)?;
        file.disable_cleanup(true);
        let moved = if overwrite {
            file.persist(&to)
        } else {
            file.persist_noclobber(&to)
        };
        let refusal = match moved.map_err(|failure| failure.error) {
            Ok(()) => None,
            Err(_) if !from.try_exists()? => {
                match may_be_done && identify(folder).is_ok_and(|it| it == identity) {
                    true => None,
                    false => return Ok(Ok(false)),
                }
            }

            // Some file systems rename by linking and then unlinking, and a crash came between.
            Err(_) if is_linked_twice(&from) => fs::remove_file(&from).map(|()| None)?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Some(io::Error::other(
                "the file exists; put %MessageID% in its name, or set `copy_mode`",
            )),
            Err(error) => Some(error),
        };
        match refusal {
            Some(error) => Ok(Err(at(&to)(error))),
            // A reader may have moved the whole folder by now.
            None => match sync_folder(folder) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(Ok(true)),
            },
        }
    })
    .await?;
    if !matches!(renamed, Ok(true)) {
        // In this order, or the missing file would pass for a sent one.
        outgoing.checkpoint(String::new()).await?;
        blocking(move || drop(fs::remove_file(hidden))).await;
    }
    renamed
}

fn is_linked_twice(path: &Path) -> bool {
    #[cfg(unix)]
    return path
        .metadata()
        .is_ok_and(|it| std::os::unix::fs::MetadataExt::nlink(&it) > 1);
    #[cfg(not(unix))]
    return false;
}

async fn append(outgoing: &Outgoing<'_>, to: PathBuf, last: Option<Checkpoint>) -> io::Result<()> {
    let (to, earlier) = match last {
        Some(Checkpoint::Append { to, offset }) => (to, Some(offset)),
        _ => (to, None),
    };
    let hash = ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(&to);
    let _turn = APPENDING[hash as usize % APPENDING.len()].lock().await;

    let (path, body) = (to.clone(), outgoing.body().clone());
    let (mut file, start, done) = blocking(move || {
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(at(&path))?;
        let end = file.metadata()?.len();
        let done = earlier
            .map(|offset| written_at(&mut file, offset, &body))
            .transpose()?
            .flatten();
        Ok::<_, io::Error>((
            file,
            earlier.filter(|_| done.is_some()).unwrap_or(end),
            done.unwrap_or(0),
        ))
    })
    .await?;
    store(
        outgoing,
        &Checkpoint::Append {
            to: to.clone(),
            offset: start,
        },
    )
    .await?;

    let body = outgoing.body().clone();
    let written = blocking(move || {
        let rest = body.slice(done..body.len()).unwrap_or(body);
        let written = rest.write_to(&mut file).and_then(|()| file.sync_all());
        let durable = written.and_then(|()| to.parent().map_or(Ok(()), sync_folder));
        // Half a message is taken back, unless others have written after an earlier, whole one.
        durable
            .inspect_err(|_| drop((!rest.is_empty()).then(|| file.set_len(start))))
            .map_err(at(&to))
    })
    .await;
    if written.is_err() {
        outgoing.checkpoint(String::new()).await?;
    }
    written
}

/// How much of `body` an earlier try wrote at `offset`; `None` if the file holds something else there.
fn written_at(file: &mut File, offset: u64, body: &Body<'_>) -> io::Result<Option<u64>> {
    let Some(length) = file.metadata()?.len().checked_sub(offset) else {
        return Ok(None);
    };
    let length = length.min(body.len());
    file.seek(SeekFrom::Start(offset))?;
    let (mut found, mut wanted) = (BufReader::new(file.take(length)), body.reader());
    let mut expected = Vec::new();
    while let chunk @ [_, ..] = found.fill_buf()? {
        expected.resize(chunk.len(), 0);
        wanted.read_exact(&mut expected)?;
        if chunk != expected {
            return Ok(None);
        }
        found.consume(expected.len());
    }
    Ok(Some(length))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn an_interrupted_append_is_measured() {
        let measure = |content: &str, offset| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(content.as_bytes()).unwrap();
            written_at(&mut file, offset, &"<b/>".into()).unwrap()
        };
        assert_eq!(measure("<a/>", 4), Some(0));
        assert_eq!(measure("<a/><b", 4), Some(2));
        assert_eq!(measure("<a/><b/><c/>", 4), Some(4));
        assert_eq!(measure("<a/><c/>", 4), None);
        assert_eq!(measure("", 4), None);
    }
}
