//! Compiles an annotated XSD into a layout.

use super::settings::{Settings, code};
use crate::app::xsd::{
    self, Annotations, Attribute, Compositor, Element, Particle, Schema, SimpleType,
};
use crate::app::{Origin, Problem, Severity};
use crate::catalog::layout::{
    Case, DateFormat, DateKind, Delimiter, Field, Kind, Layout, Node, NodeId, Occurs, Options,
    Order, Padding, Record,
};
use crate::xml::Charset;

/// Named types can make a small schema stand for a huge tree, or an endless one.
const MOST_NODES: usize = 50_000;
const DEEPEST: usize = 64;
/// Output is filled up to a node's least number of occurrences, and to the most in a positional record.
const MOST_FILLED: u64 = 100_000;
const LONGEST_DELIMITER: usize = 100;

const NUMBERS: &str = "decimal integer long int short byte float double nonNegativeInteger positiveInteger \
                       nonPositiveInteger negativeInteger unsignedLong unsignedInt unsignedShort unsignedByte";

/// The layout of the documents whose root is `root`.
pub(super) fn read(schema: Schema, root: Element) -> Result<Layout, Problem> {
    let settings = Settings::new(schema.annotations(), "schemaInfo")?;
    let options = options(schema, &settings)?;
    let mut reader = Reader {
        schema: settings,
        options,
        nodes: Vec::new(),
        origins: Vec::new(),
        depth: 0,
    };
    reader.add(
        Member::Particle(Particle::Element(root)),
        None,
        &Record::default(),
    )?;
    if reader.nodes[Layout::ROOT].record().is_none() {
        return Err(error(
            root.origin(),
            "the root of a flat-file schema must be a record that holds fields",
        ));
    }
    Layout::new(reader.nodes, reader.options)
        .map_err(|(id, message)| error(reader.origins[id].clone(), message))
}

fn error(origin: Origin, message: impl std::fmt::Display) -> Problem {
    Problem::new(Severity::Error, message, origin)
}

fn options(schema: Schema, settings: &Settings) -> Result<Options, Problem> {
    let charset = settings.get("codepage").map(|page| {
        page.value.trim().parse().ok().and_then(charset_of).ok_or_else(|| {
            page.error(format!("the code page {} is not supported; convert the files and use 65001, which is UTF-8", page.value))
        })
    });
    let mut restricted = Vec::new();
    for (source, info) in schema.annotations().all("schemaInfo") {
        for interval in info
            .descendants()
            .filter(|node| node.tag_name().name() == "interval")
        {
            let bound = |name| {
                interval
                    .attribute(name)
                    .and_then(|text| text.parse().ok().or_else(|| code(text)))
            };
            let (Some(start), Some(end)) = (bound("start"), bound("end")) else {
                return Err(source.error(interval, "an interval needs a `start` and an `end`, each a character or a code such as 0x7E"));
            };
            restricted.push(start..=end);
        }
    }
    // Every look-ahead is bounded by bytes instead, and goes at least as far as this would.
    settings.number("lookahead_depth")?;
    let cases = [
        ("upper", Some(Case::Upper)),
        ("lower", Some(Case::Lower)),
        ("default", None),
        ("none", None),
    ];
    let suppress = settings.flag("suppress_empty_nodes", false)?;
    Ok(Options {
        charset: charset.transpose()?,
        by_byte: settings.flag("count_positions_by_byte", false)?
            || settings.flag("count_positions_by_bytes", false)?,
        case: settings.one_of("case", &cases)?.flatten(),
        restricted,
        thorough: settings.one_of(
            "parser_optimization",
            &[("speed", false), ("complexity", true)],
        )? == Some(true),
        early_end: settings.flag("allow_early_termination", false)?,
        early_end_optional: settings.flag("early_terminate_optional_fields", false)?,
        split_infix: settings.flag("allow_message_breakup_of_infix_root", false)?,
        omit_empty_required: suppress,
        omit_empty_optional: suppress || !settings.flag("generate_empty_nodes", true)?,
    })
}

/// The character set of a Windows code page.
fn charset_of(page: u16) -> Option<Charset> {
    match page {
        20127 => "us-ascii".parse().ok(),
        28591 => "iso-8859-1".parse().ok(),
        _ => Charset::of(codepage::to_encoding_no_replacement(page)?),
    }
}

struct Reader<'s> {
    schema: Settings<'s>,
    options: Options,
    nodes: Vec<Node>,
    origins: Vec<Origin>,
    depth: usize,
}

/// Something that takes a place in a record's text.
#[derive(Clone, Copy)]
enum Member<'s> {
    Particle(Particle<'s>),
    Attribute(Attribute<'s>),
}

impl<'s> Member<'s> {
    /// Its `sequence_number`. A group with none has that of its first member.
    fn number(self, depth: usize) -> Result<Option<usize>, Problem> {
        let of = |annotations: Annotations, kind| {
            Settings::new(annotations, kind)?.number("sequence_number")
        };
        let number = match self {
            Member::Attribute(attribute) => of(attribute.annotations(), "fieldInfo")?,
            Member::Particle(Particle::Element(element)) => {
                let is_field = element.content()?.value.is_some();
                of(
                    element.annotations(),
                    if is_field { "fieldInfo" } else { "recordInfo" },
                )?
            }
            Member::Particle(Particle::Group(group)) => match (
                of(group.annotations(), "groupInfo")?,
                group.particles()?.first(),
            ) {
                (None | Some(0), Some(&first)) if depth == 0 => {
                    Member::Particle(first).number(depth + 1)?
                }
                (number, _) => number,
            },
            Member::Particle(Particle::Any(_)) => None,
        };
        Ok(number.filter(|&number| number > 0))
    }
}

impl<'s> Reader<'s> {
    fn push(&mut self, node: Node, origin: Origin) -> Result<NodeId, Problem> {
        let id = self.nodes.len();
        if id == MOST_NODES || self.depth > DEEPEST {
            let message = format!(
                "a flat-file schema cannot be recursive, nest more than {DEEPEST} deep, or have more than {MOST_NODES} nodes"
            );
            return Err(error(origin, message));
        }
        if node.occurs.min > MOST_FILLED.min(node.occurs.max) {
            return Err(error(
                origin,
                format!("minOccurs can be at most {MOST_FILLED} here, and no more than maxOccurs"),
            ));
        }
        if let Some(parent) = node.parent {
            self.nodes[parent].children.push(id);
        }
        self.nodes.push(node);
        self.origins.push(origin);
        Ok(id)
    }

    fn add(
        &mut self,
        member: Member<'s>,
        parent: Option<NodeId>,
        owner: &Record,
    ) -> Result<(), Problem> {
        let node = |name: &str, namespace: &str, occurs, kind| Node {
            name: name.into(),
            namespace: namespace.into(),
            occurs,
            kind,
            rank: None,
            parent,
            children: Vec::new(),
        };
        let particle = match member {
            Member::Particle(particle) => particle,
            Member::Attribute(attribute) => {
                // The schema editor declares every attribute optional, yet each has its column.
                let mut field = self.field(
                    attribute.annotations(),
                    &attribute.value()?,
                    owner,
                    attribute.origin(),
                )?;
                (field.attribute, field.default) = (true, attribute.default().map(Into::into));
                field.omit_empty |= self.options.omit_empty_optional && !attribute.is_required();
                let occurs = Occurs {
                    min: attribute.is_required().into(),
                    max: 1,
                };
                let node = node(
                    attribute.name(),
                    attribute.namespace(),
                    occurs,
                    Kind::Field(field),
                );
                return self.push(node, attribute.origin()).map(drop);
            }
        };
        let xsd::Occurs { min, max } = particle.occurs();
        let occurs = Occurs {
            min: min.into(),
            max: max.map_or(u64::MAX, Into::into),
        };
        if (min, max) == (0, Some(0)) && parent.is_some() {
            return Ok(());
        }
        let element = match particle {
            Particle::Element(element) => element,
            Particle::Any(any) => {
                return Err(error(
                    any.site.origin(),
                    "`xs:any` has no form in a flat file; declare the records and fields",
                ));
            }
            Particle::Group(group) => {
                let particles = group.particles()?;
                let count = particles.len();
                let kind = if group.compositor() == Compositor::Choice {
                    Kind::Choice
                } else {
                    Kind::Sequence
                };
                let id = self.push(node("", "", occurs, kind), group.origin())?;
                self.add_members(
                    particles.into_iter().map(Member::Particle).collect(),
                    id,
                    owner,
                )?;
                self.tidy_group(id, count);
                return Ok(());
            }
        };
        let (content, origin) = (element.content()?, element.origin());
        if owner.positional && occurs.max > MOST_FILLED {
            return Err(error(
                origin,
                format!("inside a positional record, maxOccurs can be at most {MOST_FILLED}"),
            ));
        }
        if content.mixed || (content.value.is_some() && !content.attributes.is_empty()) {
            return Err(error(
                origin,
                "a record with text of its own is not supported; move the text into a field",
            ));
        }
        if let Some(value) = &content.value {
            let mut field = self.field(element.annotations(), value, owner, origin.clone())?;
            field.default = element.default().map(Into::into);
            field.omit_empty |= self.options.omit_empty_optional && occurs.min == 0;
            return self
                .push(
                    node(
                        element.name(),
                        element.namespace(),
                        occurs,
                        Kind::Field(field),
                    ),
                    origin,
                )
                .map(drop);
        }

        let record = self.record(element.annotations())?;
        if owner.positional && !record.positional {
            return Err(error(
                origin,
                "a positional record can hold only fields and positional records",
            ));
        }
        let mut members = Vec::new();
        for particle in content.particles {
            match particle {
                Particle::Group(group)
                    if group.compositor() != Compositor::Choice
                        && (group.occurs.min, group.occurs.max) == (1, Some(1)) =>
                {
                    Settings::new(group.annotations(), "groupInfo")?;
                    members.extend(group.particles()?.into_iter().map(Member::Particle));
                }
                _ => members.push(Member::Particle(particle)),
            }
        }
        members.extend(content.attributes.into_iter().map(Member::Attribute));
        let mut forms = vec![record];
        // A repeating delimiter separates records, not the choices that two forms would make of them.
        let in_run = occurs.repeats() && owner.repeating.is_some();
        if parent.is_some() && !in_run && has_widths(&forms[0], &members) {
            forms.push(Record {
                positional: true,
                order: Order::Infix,
                ..forms[0].clone()
            });
        }
        let (parent, occurs) = match forms.len() {
            1 => (parent, occurs),
            _ => (
                Some(self.push(node("", "", occurs, Kind::Choice), origin.clone())?),
                Occurs::ONCE,
            ),
        };
        for record in forms {
            let node = node(
                element.name(),
                element.namespace(),
                occurs,
                Kind::Record(record.clone()),
            );
            let id = self.push(Node { parent, ..node }, origin.clone())?;
            self.add_members(members.clone(), id, &record)?;
        }
        Ok(())
    }

    /// Some of a group's `declared` members may have no text. A choice of one of those is a choice of
    /// nothing, and a group of nothing else is dropped.
    fn tidy_group(&mut self, id: NodeId, declared: usize) {
        let group = &mut self.nodes[id];
        if matches!(group.kind, Kind::Choice) && group.children.len() < declared {
            group.occurs.min = 0;
        }
        if let (Some(parent), []) = (group.parent, &group.children[..]) {
            self.nodes[parent].children.pop();
            self.nodes.truncate(id);
            self.origins.truncate(id);
        }
    }

    /// Adds `members` in text order. One with no number stays after the one declared before it.
    fn add_members(
        &mut self,
        members: Vec<Member<'s>>,
        parent: NodeId,
        owner: &Record,
    ) -> Result<(), Problem> {
        let mut numbered = Vec::new();
        let mut last = 0;
        for (rank, member) in members.into_iter().enumerate() {
            last = match (member, member.number(0)?) {
                (Member::Particle(Particle::Group(_)), Some(number)) => number.max(last),
                (_, number) => number.unwrap_or(last),
            };
            numbered.push((last, rank, member));
        }
        if !matches!(self.nodes[parent].kind, Kind::Choice) {
            numbered.sort_by_key(|&(number, ..)| number);
        }
        let elements = numbered
            .iter()
            .filter(|(.., member)| matches!(member, Member::Particle(_)));
        let reordered = !elements.is_sorted_by_key(|&(_, rank, _)| rank);
        self.depth += 1;
        for (_, rank, member) in numbered {
            let id = self.nodes.len();
            self.add(member, Some(parent), owner)?;
            if reordered && id < self.nodes.len() {
                let node = &self.nodes[id];
                if node.field().is_none() || node.occurs.repeats() || self.nodes[parent].is_group()
                {
                    let message = "`sequence_number` can reorder only the single fields of a record that holds nothing else; \
                                   declare these in the order that they have in the text";
                    return Err(error(self.origins[id].clone(), message));
                }
                self.nodes[id].rank = Some(rank);
            }
        }
        self.depth -= 1;
        self.require_inner_attributes(parent);
        Ok(())
    }

    /// An attribute that something required follows has its column, optional or not.
    fn require_inner_attributes(&mut self, parent: NodeId) {
        let children = self.nodes[parent].children.clone();
        let required = children
            .iter()
            .rposition(|&id| self.nodes[id].occurs.min > 0);
        for &id in &children[..required.map_or(children.len().min(1), |last| last)] {
            if self.nodes[id].is_attribute() {
                self.nodes[id].occurs = Occurs::ONCE;
            }
        }
    }

    fn record(&self, annotations: Annotations<'s>) -> Result<Record, Problem> {
        let settings = Settings::new(annotations, "recordInfo")?;
        let tag = settings.get("tag_name").unwrap_or_default().value;
        if settings.one_of("structure", &[("delimited", false), ("positional", true)])?
            == Some(true)
        {
            let tag_offset = settings.number("tag_offset")?.unwrap_or(0);
            return Ok(Record {
                positional: true,
                tag,
                tag_offset,
                ..Record::default()
            });
        }
        let delimiter = |name| match settings.text(name, &self.schema, false)? {
            Some(text) if text.value.chars().count() > LONGEST_DELIMITER => Err(text.error(
                format!("a delimiter can have at most {LONGEST_DELIMITER} characters"),
            )),
            text => Ok(text.map(|text| Delimiter::new(text.value))),
        };
        let orders = [
            ("prefix", Some(Order::Prefix)),
            ("infix", Some(Order::Infix)),
            ("postfix", Some(Order::Postfix)),
            ("default", None),
            ("conditional_default", None),
        ];
        let order = match settings.one_of("child_order", &orders)? {
            Some(None)
                if settings
                    .get("child_order")
                    .is_some_and(|order| order.value == "default") =>
            {
                self.schema
                    .one_of("default_child_order", &orders)?
                    .flatten()
            }
            order => order.flatten(),
        };
        Ok(Record {
            delimiter: delimiter("child_delimiter")?,
            repeating: delimiter("repeating_delimiter")?,
            order: order.unwrap_or(if tag.is_empty() {
                Order::Infix
            } else {
                Order::Prefix
            }),
            escape: settings.character("escape_char", &self.schema, false)?,
            drops_inner: !settings.flag("preserve_delimiter_for_empty_data", true)?,
            drops_trailing: settings.flag("suppress_trailing_delimiters", false)?,
            tag,
            ..Record::default()
        })
    }

    fn field(
        &self,
        annotations: Annotations<'s>,
        value: &SimpleType,
        owner: &Record,
        origin: Origin,
    ) -> Result<Field, Problem> {
        let settings = Settings::new(annotations, "fieldInfo")?;
        let unpadded = settings
            .get("pad_char_type")
            .is_some_and(|form| form.value.eq_ignore_ascii_case("none"));
        let padding = Padding {
            pad: settings
                .character("pad_char", &self.schema, false)?
                .or((!unpadded).then_some(' ')),
            right_justified: settings
                .one_of("justification", &[("left", false), ("right", true)])?
                == Some(true),
            numeric: NUMBERS.split(' ').any(|name| name == value.base),
        };
        let kind = match value.base {
            "date" => Some(DateKind::Date),
            "time" => Some(DateKind::Time),
            "dateTime" => Some(DateKind::DateTime),
            _ => None,
        };
        let date = settings.get("datetime_format").map(|pattern| {
            DateFormat::new(&pattern.value, kind)
                .map_err(|why| pattern.error(format!("in this date format, {why}")))
        });
        let field = Field {
            padding,
            date: date.transpose()?,
            omit_empty: self.options.omit_empty_required,
            ..Field::default()
        };
        if owner.positional {
            let width = settings.number("pos_length")?.filter(|&width| width > 0);
            let width = width.ok_or_else(|| {
                error(
                    origin,
                    "a field of a positional record needs a `pos_length` of 1 or more",
                )
            })?;
            return Ok(Field {
                width,
                offset: settings.number("pos_offset")?.unwrap_or(0),
                ..field
            });
        }
        let least = settings
            .number("min_length_with_pad_char")?
            .or(settings.number("min_length_with_pad")?);
        Ok(Field {
            width: least.unwrap_or(0),
            wrap: settings.character("wrap_char", &self.schema, true)?,
            ..field
        })
    }
}

/// Whether a delimited record also gives each of its fields a width. The schema editor leaves both
/// in place when a record's structure is changed, and files of either form are then in use.
fn has_widths(record: &Record, members: &[Member]) -> bool {
    let has_width = |member: &Member| {
        let annotations = match member {
            Member::Attribute(attribute) => attribute.annotations(),
            Member::Particle(Particle::Element(element)) if !element.occurs.repeats() => {
                element.annotations()
            }
            Member::Particle(_) => return false,
        };
        annotations
            .get("fieldInfo", "pos_length")
            .and_then(|width| width.parse::<u16>().ok())
            > Some(0)
    };
    !record.positional
        && record.tag.is_empty()
        && record.delimiter.is_some()
        && members.len() > 1
        && members.iter().all(has_width)
}
