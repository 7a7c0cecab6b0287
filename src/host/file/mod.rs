//! File ports.

mod name;
mod receive;
mod send;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

pub(super) use receive::DropFolder;
pub(super) use send::FileSender;
pub(super) use watch::{Lookout, Post};

/// Makes the folder's list of names durable, as `sync_all` does a file's bytes.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and its journal needs no such help.
    if cfg!(unix) {
        std::fs::File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

/// The folder of a `file:` address, and the mask or name after it if there is one.
fn locate(base: &Path, address: &str) -> Result<(PathBuf, Option<String>), String> {
    let path = super::address::split(address)
        .map_or(address, |(_, path)| path)
        .replace('\\', "/");
    let has_drive =
        |path: &str| matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    let path = match path.strip_prefix("//") {
        Some(rest) if has_drive(rest.trim_start_matches('/')) => rest.trim_start_matches('/'),
        Some(rest) if rest.starts_with('/') => rest,
        _ => &path,
    };
    if cfg!(not(windows)) && (has_drive(path) || path.starts_with("//")) {
        return Err("this is a Windows drive or share; give the port a path on this system, such as file:in/".into());
    }
    if path.is_empty() {
        return Err("this address has no path".into());
    }
    let whole = std::path::absolute(base.join(path)).map_err(|error| error.to_string())?;
    match (
        whole.parent(),
        whole.file_name().and_then(|name| name.to_str()),
    ) {
        (Some(folder), Some(name)) if !path.ends_with('/') && !whole.is_dir() => {
            Ok((folder.into(), Some(name.into())))
        }
        _ => Ok((whole, None)),
    }
}

/// Whether files that are sent to `address` land in `folder`.
pub(super) fn leads_into(base: &Path, address: &str, folder: &Path) -> bool {
    locate(base, address)
        .is_ok_and(|(own, name)| own == folder || name.is_some_and(|it| own.join(it) == folder))
}

/// Puts the path in an error, which otherwise names none.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn addresses_split_into_folder_and_name() {
        let found = |address| {
            locate(Path::new("/no/app"), address)
                .map(|(folder, name)| (folder, name.unwrap_or_default()))
        };
        assert_eq!(
            found("file:in/*.xml"),
            Ok(("/no/app/in".into(), "*.xml".into()))
        );
        assert_eq!(
            found(r"FILE:in\a\*.xml"),
            Ok(("/no/app/in/a".into(), "*.xml".into()))
        );
        assert_eq!(
            found("file:///no/out/"),
            Ok(("/no/out".into(), String::new()))
        );
        for windows in [
            r"file:C:\In\*.xml",
            r"file:\\server\in\*.xml",
            "file://C:/In/a",
        ] {
            assert!(found(windows).unwrap_err().contains("Windows"), "{windows}");
        }
    }
}
