//! The folder that `--out` fills.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use sortyard::app::SendFormat;
use sortyard::{Error, Message, Outcome, Router};

const SUSPENDED: &str = "_suspended";

pub struct Outbox<'a> {
    router: &'a Router,
    folder: &'a Path,
    /// Each send port's file extension, unless it keeps the input's.
    ports: HashMap<String, Option<&'static str>>,
}

impl<'a> Outbox<'a> {
    pub fn new(router: &'a Router, folder: &'a Path) -> io::Result<Outbox<'a>> {
        fs::create_dir_all(folder).map_err(|error| naming(folder, &error))?;
        let app = router.app();
        let extension = |format: &SendFormat| match format {
            SendFormat::Xml => Some("xml"),
            SendFormat::PassThrough => None,
            _ => Some("txt"),
        };
        let ports = app
            .send_ports
            .iter()
            .map(|port| (port.name.value.clone(), extension(&port.pipeline.format)));
        Ok(Outbox {
            router,
            folder,
            ports: ports.collect(),
        })
    }

    /// Writes a copy for each subscriber. If there is none, or one cannot be written, the message
    /// is suspended.
    pub fn write(&self, source: &str, outcome: &Outcome<'_>) -> Result<(), Error> {
        let Some(message) = outcome.delivery() else {
            return self.suspend(source, outcome.message(), is_raw(outcome));
        };
        // A whole input that failed may be anything; the rest is XML if it has a type.
        let xml = message
            .message_type()
            .filter(|_| !is_raw(outcome))
            .map(|_| "xml");
        let mut first_error = None;
        // A convoy keeps its messages, and gets no files.
        for subscriber in (message.subscribers()).filter(|it| !it.is_orchestration()) {
            let (name, port) = (subscriber.name(), self.ports.get(subscriber.name()));
            let extension = xml.map(|xml| port.copied().flatten().unwrap_or(xml));
            let path = self
                .folder
                .join(safe(name))
                .join(file_name(source, message, extension));
            let written = create(&path, |out| match port {
                Some(_) => self.router.assemble(name, message, out),
                None => Ok(message.body().write_to(out)?),
            });
            first_error = first_error.or(written.err());
        }
        first_error.map_or(Ok(()), |error| {
            self.suspend(source, outcome.message(), is_raw(outcome))
                .and(Err(error))
        })
    }

    pub fn suspend(&self, source: &str, message: &Message<'_>, is_raw: bool) -> Result<(), Error> {
        let extension = message.message_type().filter(|_| !is_raw).map(|_| "xml");
        let path = self
            .folder
            .join(SUSPENDED)
            .join(file_name(source, message, extension));
        create(&path, |out| Ok(message.body().write_to(out)?))
    }
}

/// Whether the bytes are a whole input as it came, or a record that failed as flat text.
fn is_raw(outcome: &Outcome<'_>) -> bool {
    let mut first = [0];
    matches!(outcome, Outcome::Failed(failure) if failure.is_whole_input()
        || (failure.message().body().reader().read_exact(&mut first).is_ok() && first != *b"<"))
}

/// `<input>-<index>-<message id>.<extension>`, which no other run will choose.
fn file_name(source: &str, message: &Message<'_>, extension: Option<&str>) -> PathBuf {
    let source = Path::new(if source == "-" { "stdin" } else { source });
    let part = |part: Option<&std::ffi::OsStr>, most| {
        let text = part.unwrap_or_default().to_string_lossy();
        text[..text.floor_char_boundary(most)].to_owned()
    };
    let name = PathBuf::from(format!(
        "{}-{}-{}",
        part(source.file_stem(), 120),
        message.index(),
        message.id()
    ));
    name.with_added_extension(extension.map_or_else(|| part(source.extension(), 20), String::from))
}

/// A subscriber's name as one folder name of its own, on any system.
fn safe(name: &str) -> String {
    let mut safe = String::new();
    for (at, c) in name.char_indices() {
        let at_edge = at == 0 || at + c.len_utf8() == name.len();
        let special = c.is_ascii_control()
            || r#"/\:*?"<>|%"#.contains(c)
            || at_edge && (c == '.' || c == ' ');
        if special || at == 0 && name.eq_ignore_ascii_case(SUSPENDED) {
            let _ = write!(safe, "%{:02X}", c as u32);
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Makes a new file, never over another, and leaves nothing behind if `fill` fails.
fn create(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> Result<(), Error>,
) -> Result<(), Error> {
    let file = File::create_new(path).or_else(|error| match (error.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(folder)) => {
            fs::create_dir_all(folder).and_then(|()| File::create_new(path))
        }
        _ => Err(error),
    });
    let mut out = BufWriter::with_capacity(32 << 10, file.map_err(|error| naming(path, &error))?);
    let filled =
        fill(&mut out).and_then(|()| Ok(out.flush().map_err(|error| naming(path, &error))?));
    drop(out);
    filled.inspect_err(|_| drop(fs::remove_file(path)))
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
