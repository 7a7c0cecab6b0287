//! Flat-file schemas, and the settings by which a port reads or writes flat files.

mod reader;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::xsd::source::identity;
use super::xsd::{Element, Schema, Schemas, instance};
use crate::pipeline::flat::sample_text;

use super::{App, LoadError, Located, Problem, ReceiveFormat, SendFormat, Severity, biztalk};
use crate::catalog::layout::Layout;

/// The schemas of one kind of flat file. Each is named by the path of its XSD, which starts at the
/// app's folder, or as a message type that has been imported.
///
/// ```no_run
/// use sortyard::app::{App, FlatFile, MessageType, ReceivePort, SendPort};
///
/// let app = App::new()
///     .message(MessageType::new("urn:shop#Order").promote("State", "State"))
///     .receive(ReceivePort::new("drop").flat_file(FlatFile::new("Order.xsd").header("Header.xsd")))
///     .send(SendPort::new("west").filter("State == 'WA'").flat_file(FlatFile::new("Order.xsd")));
/// let router = sortyard::Router::new(app)?;
/// # Ok::<(), sortyard::LoadError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FlatFile {
    /// Each match of this schema is a message. A send port may leave it out, and then goes by each
    /// message's type.
    pub document: Option<Located>,
    /// What comes once before the documents. Its promotions reach every message.
    pub header: Option<Located>,
    /// What comes once after them.
    pub trailer: Option<Located>,
    /// On a receive port, whether each message carries the header's XML, for a send port to write again.
    pub preserve_header: bool,
    /// The label of the files' encoding, in place of the schema's code page.
    pub charset: Option<Located>,
}

impl FlatFile {
    /// Files that hold only documents of this schema.
    pub fn new(document: impl Into<Located>) -> FlatFile {
        FlatFile {
            document: Some(document.into()),
            ..FlatFile::default()
        }
    }

    /// Sets the header's schema.
    pub fn header(self, header: impl Into<Located>) -> FlatFile {
        FlatFile {
            header: Some(header.into()),
            ..self
        }
    }

    /// Sets the trailer's schema.
    pub fn trailer(self, trailer: impl Into<Located>) -> FlatFile {
        FlatFile {
            trailer: Some(trailer.into()),
            ..self
        }
    }

    fn names(&mut self) -> impl Iterator<Item = &mut Located> {
        [&mut self.document, &mut self.header, &mut self.trailer]
            .into_iter()
            .flatten()
    }
}

/// The flat form of a message type, or why its schema does not give one. That is an error only if a
/// port needs it.
pub(crate) type FlatForm = Result<Arc<Layout>, Problem>;

/// The flat form of the documents whose root is `root`, if `schema` is a flat-file schema.
pub(crate) fn flat_form(schema: Schema, root: Element) -> Option<FlatForm> {
    let is_flat = schema
        .info("standard")
        .is_some_and(|standard| standard.trim().eq_ignore_ascii_case("Flat File"));
    is_flat.then(|| reader::read(schema, root).map(Arc::new))
}

/// As [`sample_instance`](super::sample_instance), but as flat text in the schema's code page.
/// `None` means that `schema` is not a flat-file schema.
///
/// ```
/// let text = sortyard::app::sample_flat_file("examples/flat-file/Header.xsd", None)?;
/// assert!(text.unwrap().starts_with(b"BATCH,"));
/// # Ok::<(), sortyard::app::LoadError>(())
/// ```
pub fn sample_flat_file(
    schema: impl AsRef<Path>,
    root: Option<&str>,
) -> Result<Option<Vec<u8>>, LoadError> {
    let schemas = Schemas::open(schema.as_ref())?;
    let (schema, root) = (schemas.first(), schemas.first().root(root)?);
    let Some(layout) = flat_form(schema, root).transpose()? else {
        return Ok(None);
    };
    let text = sample_text(&layout, &instance(schema, root)?);
    Ok(Some(text.map_err(|error| {
        Problem::new(Severity::Error, error.message(), root.origin())
    })?))
}

impl App {
    fn flat_names(&mut self) -> impl Iterator<Item = &mut Located> {
        let receiving = self.receive_ports.iter_mut().flat_map(|port| {
            let own = port
                .locations
                .iter_mut()
                .filter_map(|location| location.pipeline.as_mut());
            own.chain([&mut port.pipeline])
                .flat_map(|pipeline| match &mut pipeline.format {
                    ReceiveFormat::FlatFile { files, .. } => &mut files[..],
                    _ => &mut [],
                })
        });
        let sending =
            self.send_ports
                .iter_mut()
                .filter_map(|port| match &mut port.pipeline.format {
                    SendFormat::FlatFile(file) => Some(&mut **file),
                    _ => None,
                });
        receiving.chain(sending).flat_map(FlatFile::names)
    }

    /// Imports the schemas that ports name by path, and has the ports name their types instead.
    pub(crate) fn import_flat_schemas(&mut self) -> Result<(), LoadError> {
        let folder = self.folder.clone();
        let is_path = |name: &Located| name.to_ascii_lowercase().ends_with(".xsd");
        let path = |name: &Located| {
            Located::<PathBuf>::new(folder.join(name.as_str()), name.origin.clone())
        };
        let names: Vec<Located> = self
            .flat_names()
            .filter(|name| is_path(name))
            .map(|name| name.clone())
            .collect();
        let missing: Vec<_> = names
            .iter()
            .filter(|name| self.type_in(&path(name)).is_none())
            .map(path)
            .collect();
        if !missing.is_empty() {
            let known = self.messages.len();
            biztalk::import(&missing, self)?;
            // A schema that these import may have been imported before.
            let place = |root: &Located| (root.origin.path().map(identity), root.origin.offset());
            let mut added = self.messages.split_off(known);
            added.retain(|new| {
                !self
                    .messages
                    .iter()
                    .any(|old| place(&old.root) == place(&new.root))
            });
            self.messages.append(&mut added);
        }
        for name in names {
            let Some(at) = self.type_in(&path(&name)) else {
                return Err(name
                    .error(format!("{name} declares no root element"))
                    .into());
            };
            let message = &mut self.messages[at];
            let handle = message
                .name
                .get_or_insert_with(|| path(&name).display().to_string())
                .clone();
            self.flat_names()
                .filter(|other| other.value == name.value)
                .for_each(|other| other.value.clone_from(&handle));
        }
        Ok(())
    }

    /// The message type whose root the schema at `path` declares.
    fn type_in(&self, path: &Path) -> Option<usize> {
        let file = Some(identity(path));
        let declared = |at: &usize| self.messages[*at].root.origin.path().map(identity) == file;
        (0..self.messages.len())
            .filter(declared)
            .min_by_key(|&at| !matches!(self.messages[at].flat, Some(Ok(_))))
    }
}
