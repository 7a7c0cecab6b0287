//! Property schemas, and the names by which promotions and filters refer to their properties.

use ahash::AHashMap;

use super::{Notes, listing};
use crate::app::xsd::{Element, Schema, Schemas};
use crate::app::{Located, Origin, Problem};
use crate::context::{self, Base, NameError, Property, PropertyId, SchemaBuilder, Type};

const MICROSOFT: &str = "http://schemas.microsoft.com/BizTalk/";

/// BizTalk's own property schemas: the .NET namespace, and the end of the XML namespace. The
/// properties that this crate sets are always there; the others are declared when first named.
const BUILT_IN: [(&str, &str); 11] = [
    ("BTS", "2003/system-properties"),
    ("BTF2", "2003/btf2-properties"),
    ("ErrorReport", "2005/error-report"),
    ("FILE", "2003/file-properties"),
    ("FTP", "2003/ftp-properties"),
    ("HTTP", "2003/http-properties"),
    ("MIME", "2003/mime-properties"),
    ("SMTP", "2003/smtp-properties"),
    ("SOAP", "2003/soap-properties"),
    ("WCF", "2006/01/Adapters/WCF-properties"),
    ("XMLNORM", "2003/xmlnorm-properties"),
];

/// The .NET namespaces of the property schemas of BizTalk's other adapters and of its EDI support.
const OTHER_QUALIFIERS: [&str; 10] = [
    "EDI",
    "EdiIntAS",
    "MQSeries",
    "MSMQ",
    "MSMQT",
    "POP3",
    "SBMessaging",
    "SFTP",
    "SQL",
    "WSS",
];

fn built_in_qualifier(namespace: &str) -> Option<&'static str> {
    let tail = namespace.strip_prefix(MICROSOFT)?;
    BUILT_IN
        .iter()
        .find(|(_, known)| *known == tail)
        .map(|(qualifier, _)| *qualifier)
}

pub(super) fn is_property_schema(schema: Schema) -> bool {
    schema
        .info("schema_type")
        .is_some_and(|kind| kind.eq_ignore_ascii_case("property"))
}

/// The properties that an import can name.
pub(super) struct Properties {
    known: SchemaBuilder,
    imported: Vec<Located<Property>>,
    origins: AHashMap<PropertyId, Origin>,
    /// The .NET names of properties that a second schema declares again.
    aliases: AHashMap<String, PropertyId>,
}

impl Properties {
    /// Reads the property schemas among `schemas`. The app file has already `declared` some properties.
    pub fn read(
        schemas: &Schemas,
        declared: &[Located<Property>],
        notes: &mut Notes,
    ) -> Properties {
        let mut known = context::Schema::builder();
        for property in declared {
            // A property declared twice is reported when the app is compiled.
            let _ = known.add(property.value.clone());
        }
        let mut properties = Properties {
            known,
            imported: Vec::new(),
            origins: AHashMap::new(),
            aliases: AHashMap::new(),
        };
        for schema in schemas.iter().filter(|&schema| is_property_schema(schema)) {
            for element in schema.elements() {
                if let Some(property) = notes.tolerate(definition(schema, element)) {
                    properties.define(Located::new(property, element.origin()), notes);
                }
            }
        }
        properties
    }

    fn define(&mut self, property: Located<Property>, notes: &mut Notes) {
        let Some(id) = self.known.get(&property.namespace, &property.name) else {
            self.declare(property);
            return;
        };
        let Some(first) = self.origins.get(&id) else {
            return;
        };
        let name = property.full_name();
        if self.known[id].sensitive != property.sensitive {
            notes.push(property.error(format!(
                "`{name}` is also declared at {first}, and is sensitive in only one of the two"
            )));
        } else if self.known[id].kind == property.kind {
            notes.warn(
                property.origin.clone(),
                format!("`{name}` is also declared at {first}; the two are one property"),
            );
        } else {
            let (here, there) = (property.kind, self.known[id].kind);
            notes.push(property.error(format!(
                "`{name}` has the type {here} here, but {there} at {first}"
            )));
        }
        if let Some(qualifier) = &property.qualifier {
            self.aliases
                .insert(format!("{qualifier}.{}", property.name), id);
        }
    }

    fn declare(&mut self, property: Located<Property>) -> PropertyId {
        if let Some(id) = self.known.get(&property.namespace, &property.name) {
            return id;
        }
        let id = self
            .known
            .add(property.value.clone())
            .expect("it was just found to be new");
        self.origins.insert(id, property.origin.clone());
        self.imported.push(property);
        id
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Property> {
        Some(&self.known[self.known.get(namespace, name)?])
    }

    pub fn find(&self, name: &str) -> Result<&Property, NameError> {
        Ok(&self.known[self.known.find(name)?])
    }

    /// Declares a property that a schema promotes to, though no property schema has it.
    pub fn assume(
        &mut self,
        namespace: &str,
        name: &str,
        kind: Type,
        at: Origin,
        notes: &mut Notes,
    ) -> &Property {
        let qualifier = built_in_qualifier(namespace).map(str::to_owned);
        if qualifier.is_none() {
            let message = format!(
                "no property schema here declares `{namespace}#{name}`, so it takes its node's type, {kind}"
            );
            notes.warn(at.clone(), message);
        }
        let property = Property {
            namespace: namespace.to_owned(),
            qualifier,
            ..Property::new(name, kind)
        };
        let id = self.declare(Located::new(property, at));
        &self.known[id]
    }

    /// The property that a filter means by a .NET name: how our filters name it, and its type.
    pub fn resolve(
        &mut self,
        name: &str,
        at: &Origin,
        notes: &mut Notes,
    ) -> Result<(String, Type), String> {
        let candidates: Vec<PropertyId> = self.known.candidates(name).collect();
        let id = match (self.aliases.get(name), &candidates[..]) {
            (Some(&id), _) => id,
            _ if candidates.is_empty() || self.only_resembles(name) => {
                return Ok((self.assume_named(name, at, notes), Type::String));
            }
            (None, &[id]) => return Ok((name.to_owned(), self.known[id].kind)),
            (None, _) => self.by_convention(name).ok_or_else(|| {
                let candidates = listing(candidates.iter().map(|&id| self.known[id].full_name()));
                format!("`{name}` may be any of {candidates}; import the .btproj that names their schemas")
            })?,
        };
        Ok((self.known[id].full_name(), self.known[id].kind))
    }

    /// Whether `name` is one of BizTalk's own, such as `WCF.Action`, and all that fits it is a
    /// property of the project's with the same last part.
    fn only_resembles(&self, name: &str) -> bool {
        let qualifier = name.rsplit_once('.').map_or("", |(qualifier, _)| qualifier);
        let mut qualifiers = BUILT_IN.iter().map(|(it, _)| *it).chain(OTHER_QUALIFIERS);
        qualifiers.any(|it| it == qualifier)
            && self.known.candidates(name).all(|id| {
                let Property {
                    namespace,
                    qualifier,
                    ..
                } = &self.known[id];
                qualifier.is_none()
                    && !namespace.is_empty()
                    && !namespace.starts_with("http://schemas.microsoft.com/")
            })
    }

    /// Of the properties that `name` may mean, the one in the namespace that Visual Studio derives
    /// from the .NET name of a new schema.
    fn by_convention(&self, name: &str) -> Option<PropertyId> {
        let (qualifier, _) = name.rsplit_once('.')?;
        let mut fitting = self.known.candidates(name).filter(|&id| {
            let dotted = self.known[id]
                .namespace
                .split_once("://")
                .map_or("", |(_, rest)| rest);
            dotted == qualifier
                || dotted
                    .rsplit_once('.')
                    .is_some_and(|(start, _)| start == qualifier)
        });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    fn assume_named(&mut self, name: &str, at: &Origin, notes: &mut Notes) -> String {
        let built_in = name.split_once('.').and_then(|(qualifier, local)| {
            let (_, tail) = BUILT_IN.iter().find(|(known, _)| *known == qualifier)?;
            let (namespace, qualifier) = (format!("{MICROSOFT}{tail}"), Some(qualifier.to_owned()));
            Some(Property {
                namespace,
                qualifier,
                ..Property::new(local, Type::String)
            })
        });
        if built_in.is_none() {
            let message = format!(
                "no property schema here declares `{name}`; it is taken to be a string, which only code can promote"
            );
            notes.warn(at.clone(), message);
        }
        let property = built_in.unwrap_or_else(|| Property::new(name, Type::String));
        self.declare(Located::new(property, at.clone()));
        name.to_owned()
    }

    pub fn into_imported(self) -> Vec<Located<Property>> {
        self.imported
    }
}

fn definition(schema: Schema, element: Element) -> Result<Property, Problem> {
    let Some(value) = element.content()?.value else {
        let name = Located::<&str>::new(element.name(), element.origin());
        return Err(name.error(format!(
            "`{name}` is not of a simple type, so it is no property"
        )));
    };
    let annotations = element.annotations();
    let declared = schema
        .type_name()
        .and_then(|name| Some(name.rsplit_once('.')?.0));
    Ok(Property {
        namespace: schema.namespace().to_owned(),
        qualifier: declared
            .or(built_in_qualifier(schema.namespace()))
            .map(str::to_owned),
        base: match annotations.get("fieldInfo", "propSchFieldBase") {
            Some("MessageContextPropertyBase") => Base::Context,
            Some("PartContextPropertyBase") => Base::Part,
            _ => Base::Data,
        },
        sensitive: matches!(
            annotations.get("fieldInfo", "isSensitive"),
            Some("true" | "True" | "yes" | "1")
        ),
        ..Property::new(element.name(), value.property_type())
    })
}
