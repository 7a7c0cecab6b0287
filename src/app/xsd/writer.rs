//! Writes an instance of a schema, with every namespace declared on its root.

use super::Element;
use crate::app::{Problem, Severity};
use crate::xml::{Place, escape};

pub(super) const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

#[derive(Default)]
pub(super) struct Writer<'s> {
    pub text: String,
    namespaces: Vec<&'s str>,
}

impl<'s> Writer<'s> {
    /// A name with the prefix of its namespace.
    pub fn name(&mut self, namespace: &'s str, local: &str) -> String {
        if namespace.is_empty() {
            return local.to_owned();
        }
        if namespace == roxmltree::NS_XML_URI {
            return format!("xml:{local}");
        }
        let index = self
            .namespaces
            .iter()
            .position(|&known| known == namespace)
            .unwrap_or_else(|| {
                self.namespaces.push(namespace);
                self.namespaces.len() - 1
            });
        format!("{}:{local}", prefix(index, namespace))
    }

    /// Writes a start tag up to its attributes, and returns the element's name.
    pub fn start(&mut self, namespace: &'s str, local: &str) -> String {
        let name = self.name(namespace, local);
        self.text += &format!("<{name}");
        name
    }

    pub fn attribute(&mut self, namespace: &'s str, local: &str, value: &str) {
        let name = self.name(namespace, local);
        self.text += &format!(" {name}=\"{}\"", escaped(value, Place::Attribute));
    }

    /// Fails if the schema of `root` gives names that XML does not allow, or one attribute twice.
    pub fn finish(mut self, root: Element) -> Result<String, Problem> {
        let declarations = self
            .namespaces
            .iter()
            .enumerate()
            .map(|(index, namespace)| {
                format!(
                    " xmlns:{}=\"{}\"",
                    prefix(index, namespace),
                    escaped(namespace, Place::Attribute)
                )
            });
        let after_name = self.text.find([' ', '/', '>']).unwrap_or(0);
        self.text
            .insert_str(after_name, &declarations.collect::<String>());
        if let Err(error) = roxmltree::Document::parse(&self.text) {
            let line = self
                .text
                .lines()
                .nth(error.pos().row as usize - 1)
                .unwrap_or("")
                .trim();
            let message = format!(
                "a name in this schema is missing, repeated or not an XML name: it would give `{line:.80}`"
            );
            return Err(Problem::new(Severity::Error, message, root.origin()));
        }
        Ok(self.text)
    }
}

fn prefix(index: usize, namespace: &str) -> String {
    if namespace == XSI {
        "xsi".to_owned()
    } else {
        format!("ns{index}")
    }
}

/// `text` as XML, up to any character that XML cannot hold. Text read from a schema has none.
pub(crate) fn escaped(text: &str, place: Place) -> String {
    let mut bytes = Vec::new();
    let _ = escape(text, place, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}
