//! The subscriptions that start orchestrations, from the designer's model in an `.odx`.

use ahash::{AHashMap, AHashSet};

use super::Notes;
use super::bindings::Bindings;
use super::filter::{self, OPERATORS, Statement};
use super::messages::{Messages, Named};
use super::node::Tag;
use super::properties::Properties;
use crate::app::xsd::source::Source;
use crate::app::{Activation, App, Located};
use crate::filter::Compare;

/// A shape or declaration of the designer's model.
#[derive(Clone, Copy)]
struct Shape<'a>(Tag<'a>);

impl<'a> Shape<'a> {
    /// The shapes of one type, at any depth.
    fn all(self, kind: &'a str) -> impl Iterator<Item = Shape<'a>> {
        self.0
            .descendants("Element")
            .filter(move |tag| tag.node.attribute("Type") == Some(kind))
            .map(Shape)
    }

    fn named(self, kind: &'a str, name: &str) -> Option<Shape<'a>> {
        self.all(kind).find(|shape| shape.get("Name") == name)
    }

    /// A property's value; empty if it has none.
    fn get(self, name: &str) -> &'a str {
        let property = self
            .0
            .children("Property")
            .find(|property| property.name() == name);
        property
            .and_then(|property| property.node.attribute("Value"))
            .unwrap_or("")
    }
}

pub(super) fn read(
    files: &[Source],
    bindings: &Bindings,
    messages: &Messages,
    properties: &mut Properties,
    notes: &mut Notes,
    app: &mut App,
) {
    let declared = |kind| {
        let modules = files
            .iter()
            .flat_map(|file| Shape(Tag::root(file)).all("Module"));
        modules.flat_map(move |module| {
            module.all(kind).map(move |shape| {
                (
                    format!("{}.{}", module.get("Name"), shape.get("Name")),
                    shape,
                )
            })
        })
    };
    let mut reader = Reader {
        bindings,
        messages,
        multipart: declared("MultipartMessageType").collect(),
        notes,
    };
    let correlations: AHashMap<String, Shape> = declared("CorrelationType").collect();
    let mut names = AHashSet::new();
    for (name, service) in declared("ServiceDeclaration") {
        let (activating, following): (Vec<_>, Vec<_>) = service
            .all("Receive")
            .partition(|shape| shape.get("Activate") == "True");
        let rest = if following.is_empty() {
            ""
        } else {
            ", so nothing subscribes for the receives that do not activate it"
        };
        reader.notes.unsupported(
            service.0.origin(),
            format!("the code of the orchestration `{name}` is not run{rest}"),
        );
        let sets = service
            .all("CorrelationDeclaration")
            .filter_map(|set| correlations.get(set.get("Type")));
        let correlates_on: Vec<String> = sets
            .flat_map(|set| set.all("PropertyRef"))
            .map(|property| property.get("Ref").to_owned())
            .collect();
        let state = bindings
            .get("Service", &name)
            .and_then(|bound| bound.node.attribute("State"));
        for receive in activating {
            let at = receive.0.origin();
            let groups = reader.subscription(&name, service, receive);
            match groups
                .and_then(|groups| filter::translate(&groups, &at, properties, reader.notes))
            {
                Ok(text) if text.is_empty() => {}
                Ok(text) => app.activations.push(Activation {
                    orchestration: Located::new(&name, service.0.origin()),
                    filter: Located::new(text, at),
                    compare: Compare::Sql,
                    correlates_on: correlates_on.clone(),
                    unenlisted: state == Some("Unenlisted"),
                }),
                Err(reason) => {
                    let message = format!(
                        "the filter of the orchestration `{name}` cannot be read: {reason}"
                    );
                    reader
                        .notes
                        .push(receive.0.source.error(receive.0.node, message));
                }
            }
        }
        names.insert(name);
    }
    for service in bindings
        .all("Service")
        .filter(|service| !names.contains(service.name()))
    {
        let message = format!(
            "the orchestration `{}` subscribes to nothing, as its .odx is not among the imported files",
            service.name()
        );
        notes.warn(service.origin(), message);
    }
}

struct Reader<'a> {
    bindings: &'a Bindings<'a>,
    messages: &'a Messages<'a>,
    multipart: AHashMap<String, Shape<'a>>,
    notes: &'a mut Notes,
}

impl<'a> Reader<'a> {
    /// What a receive takes: its port and its message type, and then any group of its filter.
    fn subscription(
        &mut self,
        name: &str,
        service: Shape<'a>,
        receive: Shape<'a>,
    ) -> Result<Vec<Vec<Statement>>, String> {
        let at = receive.0.origin();
        let types = match self.message_types(service, receive) {
            Ok(types) => types,
            Err(reason) => {
                self.notes.unsupported(
                    at,
                    format!("this receive of `{name}` subscribes to nothing: {reason}"),
                );
                return Ok(Vec::new());
            }
        };
        let port = self.port(name, service, receive);
        let mut groups = Vec::new();
        for message_type in types {
            for filter in predicates(receive)? {
                let typed = message_type.map(|name| ("BTS.MessageType", name));
                let given = port
                    .iter()
                    .map(|(property, value)| (*property, value.as_str()))
                    .chain(typed);
                groups.push(
                    given
                        .map(|(property, value)| Statement::equals(property, value))
                        .chain(filter)
                        .collect(),
                );
            }
        }
        if groups.iter().all(Vec::is_empty) {
            self.notes.warn(at, format!("this receive of `{name}` subscribes to nothing: it has no port, type or filter to go by"));
        }
        Ok(groups)
    }

    /// The types that a receive's message may have; `None` stands for any.
    fn message_types(
        &self,
        service: Shape<'a>,
        receive: Shape<'a>,
    ) -> Result<Vec<Option<&'a str>>, String> {
        let message = receive.get("MessageName");
        let declaration = service.named("MessageDeclaration", message);
        let mut class = declaration
            .ok_or_else(|| format!("its message `{message}` is not declared"))?
            .get("Type");
        if let Some(multipart) = self.multipart.get(class) {
            let body = multipart
                .all("PartDeclaration")
                .find(|part| part.get("IsBodyPart") == "True");
            class = body
                .ok_or_else(|| format!("the message type `{class}` has no body part"))?
                .get("ClassName");
        }
        Ok(match self.messages.named(class, None)? {
            Named::Any => vec![None],
            Named::Types(types) => types
                .into_iter()
                .map(|message| Some(message.root.as_str()))
                .collect(),
        })
    }

    /// The properties and values that a message has if it came by the receive's port.
    fn port(
        &mut self,
        name: &str,
        service: Shape<'a>,
        receive: Shape<'a>,
    ) -> Vec<(&'static str, String)> {
        let port = match receive.get("ServiceLinkName") {
            "" => receive.get("PortName").to_owned(),
            link => format!(
                "__{link}_{}",
                receive
                    .get("ServiceLinkPortTypeName")
                    .rsplit('.')
                    .next()
                    .unwrap_or("")
            ),
        };
        if let Some(direct) = service
            .named("PortDeclaration", &port)
            .and_then(|it| it.all("DirectBindingAttribute").next())
        {
            return match direct.get("DirectBindingType") {
                "MessageBox" => Vec::new(),
                // Only another orchestration sends to such a port.
                _ => vec![
                    (
                        "BTS.PartnerService",
                        direct.get("PartnerService").to_owned(),
                    ),
                    ("BTS.PartnerPort", direct.get("PartnerPort").to_owned()),
                ],
            };
        }
        let mut bound = self
            .bindings
            .get("Service", name)
            .into_iter()
            .flat_map(|service| service.list("Ports", "Port"));
        match bound
            .find(|binding| binding.name() == port)
            .and_then(|binding| binding.reference("ReceivePortRef"))
        {
            Some(receive_port) => vec![("BTS.ReceivePortName", receive_port.value)],
            None => {
                let message = format!(
                    "no binding file binds the port `{port}` of `{name}`, so it takes its messages from any receive port"
                );
                self.notes.warn(receive.0.origin(), message);
                Vec::new()
            }
        }
    }
}

/// The groups of a receive's filter; one empty group if it has none.
fn predicates(receive: Shape) -> Result<Vec<Vec<Statement>>, String> {
    let mut groups = Vec::new();
    let mut group = Vec::new();
    for predicate in receive.all("DNFPredicate") {
        let name = predicate.get("Operator");
        let operator = OPERATORS.iter().find(|(_, known)| *known == name);
        let (operator, _) = operator.ok_or_else(|| format!("`{name}` is not an operator"))?;
        let value =
            Some(predicate.get("RHS").trim()).filter(|text| !text.is_empty() && name != "Exists");
        let property = predicate.get("LHS").trim().to_owned();
        group.push(Statement {
            property,
            operator,
            value: value.map(literal).transpose()?,
        });
        if predicate.get("Grouping") == "OR" {
            groups.push(std::mem::take(&mut group));
        }
    }
    if !group.is_empty() || groups.is_empty() {
        groups.push(group);
    }
    Ok(groups)
}

/// The text of a C# literal.
fn literal(code: &str) -> Result<String, String> {
    let not_constant = || format!("`{code}` is not a constant");
    if let Some(verbatim) = code
        .strip_prefix("@\"")
        .and_then(|rest| rest.strip_suffix('"'))
    {
        return Ok(verbatim.replace("\"\"", "\""));
    }
    let Some(quoted) = code
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        let number = code.trim_end_matches(['m', 'M', 'd', 'D', 'f', 'F', 'l', 'L', 'u', 'U']);
        return match code {
            "true" | "false" => Ok(code.to_owned()),
            _ => number
                .parse::<f64>()
                .map(|_| number.to_owned())
                .map_err(|_| not_constant()),
        };
    };
    let mut chars = quoted.chars();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        let unescaped = match (c, (c == '\\').then(|| chars.next()).flatten()) {
            ('"', _) => None,
            ('\\', Some('n')) => Some('\n'),
            ('\\', Some('r')) => Some('\r'),
            ('\\', Some('t')) => Some('\t'),
            ('\\', Some('u')) => {
                u32::from_str_radix(&String::from_iter(chars.by_ref().take(4)), 16)
                    .ok()
                    .and_then(char::from_u32)
            }
            ('\\', escaped) => escaped.filter(|c| ['\\', '"', '\''].contains(c)),
            _ => Some(c),
        };
        text.push(unescaped.ok_or_else(not_constant)?);
    }
    Ok(text)
}
