//! Apps around a few schemas.

use std::fs;

use sortyard::xml::Level;
use sortyard::{App, Error, Router};

pub use crate::routing::{Routed, Seen, assert_mentions};
pub use crate::schemas::*;

/// An app whose ports `in` and `out` take and write the flat files of some schemas.
pub struct Flat(pub Router);

pub fn load(files: &[(&str, &str)], app: &str) -> Result<Router, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    App::parse(app, folder.path().join("sortyard.toml"))
        .and_then(Router::new)
        .map_err(|error| error.to_string())
}

impl Flat {
    #[track_caller]
    pub fn new(document: &str) -> Flat {
        Flat::with(&[("document", document)], "", "")
    }

    /// `parts` pairs `header`, `document` or `trailer` with a schema. `port` has further keys of the
    /// receive port, and `rest` further tables.
    #[track_caller]
    pub fn with(parts: &[(&str, &str)], port: &str, rest: &str) -> Flat {
        Flat::try_with(parts, port, rest).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_with(parts: &[(&str, &str)], port: &str, rest: &str) -> Result<Flat, String> {
        let names: Vec<_> = parts
            .iter()
            .map(|(part, _)| format!("{part}.xsd"))
            .collect();
        let files: Vec<_> = names
            .iter()
            .zip(parts)
            .map(|(name, (_, text))| (name.as_str(), *text))
            .collect();
        let keys: String = parts
            .iter()
            .map(|(part, _)| format!("flat_file.{part} = '{part}.xsd'\n"))
            .collect();
        load(&files, &format!("[[receive]]\nname = 'in'\n{keys}{port}\n[[send]]\nname = 'out'\nfilter = 'true'\n{keys}{rest}")).map(Flat)
    }

    /// Routes through every interface, and with no vectors, and checks that all agree.
    #[track_caller]
    pub fn route(&self, input: impl AsRef<[u8]>) -> Routed {
        let routed = crate::routing::route(&self.0, &input);
        for level in Level::available() {
            let mut worker = self.0.clone().with_level(level).worker();
            let other = worker
                .route(input.as_ref())
                .map(|all| all.map(|it| Seen::new(&it)).collect());
            assert!(
                other == routed,
                "{level} gives {other:.2000?}, not {routed:.2000?}"
            );
        }
        routed
    }

    /// Each document in short, as in `Row(@id=7 A=x B=)`, or `!` and its error.
    #[track_caller]
    pub fn read(&self, input: impl AsRef<[u8]>) -> Vec<String> {
        let brief = |seen: Seen| {
            seen.error
                .as_ref()
                .map_or_else(|| outline(seen.text()), |error| format!("!{error}"))
        };
        self.route(input)
            .unwrap_or_else(|error| panic!("{error}"))
            .into_iter()
            .map(brief)
            .collect()
    }

    #[track_caller]
    pub fn error(&self, input: impl AsRef<[u8]>) -> Error {
        self.route(input).expect_err("the input is refused")
    }

    /// The bytes that the send port writes for an XML message.
    pub fn write_bytes(&self, xml: &str) -> Result<Vec<u8>, Error> {
        let mut out = Vec::new();
        self.0
            .assemble("out", &self.0.new_message(xml).build()?, &mut out)
            .map(|()| out)
    }

    #[track_caller]
    pub fn write(&self, xml: &str) -> String {
        String::from_utf8(
            self.write_bytes(xml)
                .unwrap_or_else(|error| panic!("{error}")),
        )
        .unwrap()
    }

    /// What the send port writes for each message of an input.
    #[track_caller]
    pub fn copy(&self, input: impl AsRef<[u8]>) -> Vec<u8> {
        let mut out = Vec::new();
        for outcome in self.0.worker().route(input.as_ref()).unwrap() {
            self.0.assemble("out", outcome.message(), &mut out).unwrap();
        }
        out
    }
}

/// What the root of `xml` holds.
pub fn outline(xml: &str) -> String {
    fn content(node: roxmltree::Node) -> String {
        let attributes = node
            .attributes()
            .map(|attribute| format!("@{}={}", attribute.name(), attribute.value()));
        let children = node
            .children()
            .filter(roxmltree::Node::is_element)
            .map(|child| match (child.tag_name().name(), content(child)) {
                (name, inside) if inside.is_empty() => {
                    format!("{name}={}", child.text().unwrap_or(""))
                }
                (name, inside) => format!("{name}({inside})"),
            });
        attributes.chain(children).collect::<Vec<_>>().join(" ")
    }
    content(
        roxmltree::Document::parse(xml)
            .unwrap_or_else(|error| panic!("{error}: {xml}"))
            .root_element(),
    )
}
