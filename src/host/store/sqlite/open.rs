//! Opens a store's folder, or makes it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashSet;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::Shared;
use super::database::{Database, HostLock, Result, Sweep};
use crate::host::file::sync_folder;
use crate::host::store::Access;

/// The format that this build writes. It reads every earlier one.
const VERSION: i32 = 1;

/// Marks the file as a message box: "SYRD".
const APPLICATION_ID: i32 = 0x5359_5244;

const FILE_NAME: &str = "messages.db";

pub(super) fn open(folder: &Path, access: Access, shared: Arc<Shared>) -> io::Result<Database> {
    open_in(folder, access, shared).map_err(|fault| {
        let error = io::Error::from(fault);
        let message = format!("cannot open the store in {}: {error}", folder.display());
        io::Error::new(error.kind(), message)
    })
}

fn open_in(folder: &Path, access: Access, shared: Arc<Shared>) -> Result<Database> {
    // SQLite would read a relative path that starts with `file:` as a URI.
    let folder = &std::path::absolute(folder)?;
    let (path, bodies) = (folder.join(FILE_NAME), folder.join("bodies"));
    let made = path.try_exists()? && is_made(&path)?;
    let host_lock = match access {
        Access::Host => Some(claim(folder, &bodies)?),
        Access::Operator if made => None,
        Access::Operator => {
            let message = "there is none yet; `sortyard run` makes it";
            return Err(io::Error::new(io::ErrorKind::NotFound, message).into());
        }
    };

    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    connection.set_prepared_statement_cache_capacity(64);
    if !made {
        connection.execute_batch("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY",
    )?;
    if !made {
        let transaction = connection.transaction()?;
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
        transaction.commit()?;
        sync_folder(folder)?;
    }
    if host_lock.is_some() {
        remove_stray_bodies(&connection, &bodies)?;
    }
    let mut database = Database {
        connection,
        bodies,
        shared,
        leases: Default::default(),
        fresh: Default::default(),
        depths: Default::default(),
        outside_version: None,
        sweep: Sweep::new(),
        host_lock,
    };
    database.notice_outside_changes()?;
    Ok(database)
}

/// Whether the file has its tables. One that this build must not change is an error.
fn is_made(path: &Path) -> Result<bool> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let read = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, i64>(2)?)),
    );
    let refusal = match read {
        // Only while it is being made does a store have a journal to roll back.
        Err(error) if is_hot_journal(&error) => return Ok(false),
        Err(error) => return Err(error.into()),
        Ok((0, 0, 0)) => return Ok(false),
        Ok((APPLICATION_ID, 1..=VERSION, _)) => return Ok(true),
        Ok((APPLICATION_ID, version, _)) => format!(
            "its format is version {version}, and this sortyard reads up to {VERSION}; use a newer one"
        ),
        Ok(_) => format!("{FILE_NAME} is some other program's database"),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, refusal).into())
}

fn is_hot_journal(error: &rusqlite::Error) -> bool {
    let code = error.sqlite_error().map(|error| error.extended_code.get());
    code == Some(rusqlite::ffi::SQLITE_READONLY_ROLLBACK)
}

/// Makes the folders, private to their owner, and keeps other hosts out.
fn claim(folder: &Path, bodies: &Path) -> io::Result<HostLock> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(bodies)?;
    folder.parent().map_or(Ok(()), sync_folder)?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(folder.join("host.lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {
            let message =
                "another host is using it; stop that one, or set `store` to another folder";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
        }
    }
    // SQLite gives its log the mode of the database, whose folder may be an open one that existed.
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options
        .write(true)
        .create_new(true)
        .open(folder.join(FILE_NAME))
    {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(HostLock(file)),
    }
}

/// Removes the bodies that a crash left behind, before their commit or after their delivery.
fn remove_stray_bodies(connection: &Connection, bodies: &Path) -> Result<()> {
    let mut files = fs::read_dir(bodies)?.peekable();
    if files.peek().is_none() {
        return Ok(());
    }
    let wanted = connection
        .prepare("SELECT file FROM content WHERE file IS NOT NULL")?
        .query_map([], |row| row.get(0))?
        .collect::<rusqlite::Result<AHashSet<String>>>()?;
    for file in files {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        if uuid::Uuid::try_parse(&name).is_ok() && !wanted.contains(&name) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
