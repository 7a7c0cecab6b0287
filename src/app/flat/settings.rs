//! Reads the attributes of one flat-file annotation, and refuses those that are not understood.

use crate::app::xsd::Annotations;
use crate::app::{Located, Problem};
use crate::context::nearest;

/// The attributes of `schemaInfo`, `recordInfo`, `fieldInfo` or `groupInfo` on one node.
pub(super) struct Settings<'s> {
    annotations: Annotations<'s>,
    kind: &'static str,
}

/// For each annotation, the attributes that are read or that do not bear on the text.
const KNOWN: [(&str, &str); 4] = [
    (
        "schemaInfo",
        "standard root_reference codepage count_positions_by_byte count_positions_by_bytes case \
         default_child_delimiter child_delimiter_type default_repeating_delimiter repeating_delimiter_type \
         default_escape_char escape_char_type default_wrap_char wrap_char_type default_pad_char pad_char_type \
         default_child_order parser_optimization lookahead_depth generate_empty_nodes suppress_empty_nodes \
         allow_early_termination early_terminate_optional_fields allow_message_breakup_of_infix_root \
         compile_parse_tables version document_type document_version standards_version displayroot_reference \
         schema_type is_envelope receipt specification_name notes",
    ),
    (
        "recordInfo",
        "structure child_delimiter child_delimiter_type repeating_delimiter repeating_delimiter_type escape_char \
         escape_char_type child_order tag_name tag_offset preserve_delimiter_for_empty_data \
         suppress_trailing_delimiters sequence_number max_seq_number rootTypeName notes",
    ),
    (
        "fieldInfo",
        "justification pos_length pos_offset pad_char pad_char_type wrap_char wrap_char_type min_length_with_pad \
         min_length_with_pad_char datetime_format sequence_number rootTypeName notes",
    ),
    ("groupInfo", "sequence_number notes"),
];

/// No field is wider than this, as in BizTalk.
const WIDEST: usize = 50_000_000;

impl<'s> Settings<'s> {
    pub fn new(annotations: Annotations<'s>, kind: &'static str) -> Result<Self, Problem> {
        let known = || {
            KNOWN
                .iter()
                .filter(|(own, _)| *own == kind)
                .flat_map(|(_, names)| names.split(' '))
        };
        for (source, node) in annotations.all(kind) {
            let mut names = node
                .attributes()
                .filter(|attribute| attribute.namespace().is_none());
            if let Some(unknown) =
                names.find(|attribute| !known().any(|name| name == attribute.name()))
            {
                let name = unknown.name();
                let advice = nearest(name, known())
                    .map_or("remove it if it does not bear on the text".into(), |near| {
                        format!("did you mean `{near}`?")
                    });
                let place = source.attribute(node, name).unwrap_or_default();
                return Err(place.error(format!("`{name}` on `{kind}` is not supported; {advice}")));
            }
        }
        Ok(Settings { annotations, kind })
    }

    /// The setting, unless it is absent or empty.
    pub fn get(&self, name: &str) -> Option<Located> {
        self.annotations
            .located(self.kind, name)
            .filter(|setting| !setting.value.is_empty())
    }

    pub fn one_of<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Problem> {
        let Some(setting) = self.get(name) else {
            return Ok(None);
        };
        let chosen = choices
            .iter()
            .find(|(text, _)| text.eq_ignore_ascii_case(setting.value.trim()));
        chosen.map(|&(_, value)| Some(value)).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(text, _)| text).collect();
            setting.error(format!(
                "`{name}` must be one of {}, not `{}`",
                names.join(", "),
                setting.value
            ))
        })
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, Problem> {
        let choices = [
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
            ("1", true),
            ("0", false),
        ];
        Ok(self.one_of(name, &choices)?.unwrap_or(default))
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>, Problem> {
        let Some(setting) = self.get(name) else {
            return Ok(None);
        };
        match setting.value.trim().parse() {
            Ok(number @ ..=WIDEST) => Ok(Some(number)),
            _ => Err(setting.error(format!(
                "`{name}` must be a whole number from 0 to {WIDEST}, not `{}`",
                setting.value
            ))),
        }
    }

    /// The text of `name`, read as `{name}_type` says. `schema` holds the defaults, and `inherit`
    /// says whether one applies when the type is not given.
    pub fn text(
        &self,
        name: &str,
        schema: &Settings,
        inherit: bool,
    ) -> Result<Option<Located>, Problem> {
        #[derive(Clone, Copy)]
        enum Form {
            Char,
            Hex,
            Default,
            None,
        }
        let is_schema = self.kind == schema.kind;
        let value = if is_schema {
            format!("default_{name}")
        } else {
            name.to_owned()
        };
        let form = format!("{name}_type");
        let forms = [
            ("char", Form::Char),
            ("hex", Form::Hex),
            ("default", Form::Default),
            ("none", Form::None),
        ];
        let fail = |message: String| Err(self.get(&form).unwrap_or_default().error(message));
        match (self.one_of(&form, &forms)?, self.get(&value)) {
            (Some(Form::None), _) => Ok(None),
            (Some(Form::Char) | None, Some(text)) => Ok(Some(text)),
            (Some(Form::Hex), Some(codes)) => from_hex(codes).map(Some),
            (None, None) if inherit && !is_schema => schema.text(name, schema, false),
            (None, None) => Ok(None),
            (Some(_), _) if is_schema => Ok(None),
            (Some(Form::Default), _) => match schema.text(name, schema, false)? {
                None if name != "pad_char" => fail(format!(
                    "`{form}` is `default`, but `schemaInfo` has no `default_{name}`"
                )),
                text => Ok(text),
            },
            (Some(_), None) => fail(format!("`{form}` is set, but `{name}` is not")),
        }
    }

    /// As [`Settings::text`], for a setting of one character.
    pub fn character(
        &self,
        name: &str,
        schema: &Settings,
        inherit: bool,
    ) -> Result<Option<char>, Problem> {
        let one = |text: Located| {
            text.value
                .parse()
                .map_err(|_| text.error(format!("`{name}` must be one character")))
        };
        self.text(name, schema, inherit)?.map(one).transpose()
    }
}

/// A character's code, as in `0x0D`.
pub(super) fn code(text: &str) -> Option<char> {
    let digits = text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text);
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}

fn from_hex(codes: Located) -> Result<Located, Problem> {
    match codes
        .value
        .split_whitespace()
        .map(code)
        .collect::<Option<String>>()
    {
        Some(value) if !value.is_empty() => Ok(Located { value, ..codes }),
        _ => Err(codes.error(format!(
            "expected character codes such as `0x0D 0x0A`, not `{}`",
            codes.value
        ))),
    }
}
