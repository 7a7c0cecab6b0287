//! The files that a command is to read.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// One input.
pub enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Input::Stdin => None,
            Input::File(path) => Some(path),
        }
    }

    /// The input as reports name it.
    pub fn name(&self) -> Cow<'_, str> {
        self.path().map_or("-".into(), Path::to_string_lossy)
    }
}

/// Turns arguments into inputs. No argument, or `-`, is standard input. A folder gives the files in
/// and below it in name order, except hidden ones and those in the folder `except`.
pub fn list(arguments: &[PathBuf], except: Option<&Path>) -> io::Result<Vec<Input>> {
    if arguments.is_empty() {
        return Ok(vec![Input::Stdin]);
    }
    let except = except.and_then(|folder| folder.canonicalize().ok());
    let wanted = |entry: &DirEntry| {
        let excepted = || {
            except.is_some()
                && entry.file_type().is_dir()
                && entry.path().canonicalize().ok() == except
        };
        entry.depth() == 0 || !(is_hidden(entry.path()) || excepted())
    };
    let mut inputs = Vec::new();
    for path in arguments {
        if path == Path::new("-") {
            inputs.push(Input::Stdin);
            continue;
        }
        let unreadable = |error: &dyn std::fmt::Display| {
            io::Error::other(format!("cannot read {}: {error}", path.display()))
        };
        if !path
            .metadata()
            .map_err(|error| unreadable(&error))?
            .is_dir()
        {
            inputs.push(Input::File(path.clone()));
            continue;
        }
        // Siblings differ only in their last part, and whole paths compare without being parsed.
        let walk = WalkDir::new(path)
            .follow_links(true)
            .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
        for entry in walk.into_iter().filter_entry(wanted) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    inputs.push(Input::File(entry.into_path()))
                }
                Ok(_) => {}
                // The files behind a link to an enclosing folder are listed already.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => match error.path().filter(|_| error.depth() > 0) {
                    // Such as the dangling link by which an editor locks a file.
                    Some(path) if is_hidden(path) => {}
                    // It fails in its turn, and keeps no other input from being read.
                    Some(path) => inputs.push(Input::File(path.into())),
                    None => return Err(unreadable(&error)),
                },
            }
        }
    }
    Ok(inputs)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
