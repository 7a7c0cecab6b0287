//! Puts into words how a text fails to fit its layout.

use super::text::{Halt, Miss, Text, Why};
use crate::catalog::layout::{Delimiter, Kind, Layout, NodeId, Op};
use crate::{Error, ErrorKind};

/// The field or record, with the record that holds a field.
pub(super) fn name(layout: &Layout, id: NodeId) -> String {
    let (node, owner) = (&layout[id], &layout[layout.owner(id)].name);
    match node.kind {
        Kind::Field(_) => format!("the field `{}` of the record `{owner}`", node.name),
        Kind::Record(_) => format!("the record `{}`", node.name),
        Kind::Sequence | Kind::Choice => format!("a group in the record `{owner}`"),
    }
}

/// Text in backticks, with what cannot be seen written as an escape.
pub(super) fn quote(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    let cut = if text.chars().count() > 40 { "..." } else { "" };
    format!(
        "`{}`{cut}",
        text.chars().take(40).map(shown).collect::<String>()
    )
}

pub(super) fn delimiter(delimiter: &Delimiter) -> String {
    if delimiter.is_line_end() {
        "a line end".into()
    } else {
        quote(&delimiter.text)
    }
}

/// What stands at `at`: up to `count` characters, since a record may hold secrets.
fn found(text: &Text, at: usize, count: usize) -> Result<String, Halt> {
    let mut end = at;
    while end < at + 4 * count && !text.is_end(end)? && !matches!(text.bytes[end], b'\r' | b'\n') {
        end += 1;
    }
    let line_start = at == 0 || matches!(text.bytes[at - 1], b'\r' | b'\n');
    Ok(match String::from_utf8_lossy(&text.bytes[at..end]) {
        shown if !shown.is_empty() => quote(&shown.chars().take(count).collect::<String>()),
        _ if text.is_end(at)? => "the end of the input".into(),
        _ if line_start => "an empty line".into(),
        _ => "the end of the line".into(),
    })
}

/// The error for a miss, without its position.
#[cold]
pub(super) fn explain(
    layout: &Layout,
    text: &Text,
    Miss { at, node, why }: Miss,
) -> Result<Error, Halt> {
    let subject = name(layout, node);
    let wrap = || {
        quote(
            &layout
                .field(node)
                .wrap
                .map(String::from)
                .unwrap_or_default(),
        )
    };
    let message = match why {
        Why::Tag => {
            let choice = layout[node]
                .parent
                .filter(|&parent| matches!(layout[parent].kind, Kind::Choice));
            let rivals = choice.map_or(vec![node], |choice| layout.members(choice));
            let tagged = rivals.into_iter().filter(|&id| layout[id].is_tagged());
            let wanted = tagged.map(|id| {
                format!(
                    "{} (tag {})",
                    name(layout, id),
                    quote(&layout.record(id).tag)
                )
            });
            let record = layout.record(node);
            let found = found(text, at, record.tag_offset + record.tag.chars().count() + 1)?;
            format!(
                "expected {}, found {found}",
                wanted.collect::<Vec<_>>().join(" or ")
            )
        }
        Why::Delimiter(step) => match &layout.program.ops[step] {
            Op::Before(_, wanted) => format!(
                "expected {} and then {subject}, found {}",
                delimiter(wanted),
                found(text, at, 1)?
            ),
            Op::After(_, wanted) => format!(
                "expected {} after {subject}, found {}",
                delimiter(wanted),
                found(text, at, 1)?
            ),
            _ => unreachable!("only these steps read a delimiter"),
        },
        Why::Absent => format!("expected {subject}, found the end of the input"),
        Why::Narrow(got) => {
            let field = layout.field(node);
            let unit = if layout.options.by_byte {
                "bytes"
            } else {
                "characters"
            };
            format!(
                "expected {} {unit} for {subject}, found {} after {got}; pad the record, or set \
                 `allow_early_termination` in the schema if its last field may be short",
                field.offset + field.width,
                found(text, at, 1)?
            )
        }
        Why::Unclosed => format!(
            "expected a {} to close {subject}, found the end of the input",
            wrap()
        ),
        Why::AfterWrap => format!(
            "expected {subject} to end at its closing {0}; write a {0} inside it twice",
            wrap()
        ),
        Why::Surplus => format!(
            "expected the end of {subject}, found {}",
            found(text, at, 1)?
        ),
        Why::TooLong => {
            let message = format!(
                "{subject} is over the limit of {} bytes; raise `limits.value` to allow it",
                text.limit
            );
            return Ok(Error::new(ErrorKind::Limit, message));
        }
        Why::Ambiguous => {
            let message = format!(
                "there are too many ways to read {subject} from here; give its optional records tags"
            );
            return Ok(Error::new(ErrorKind::Limit, message));
        }
    };
    Ok(Error::new(ErrorKind::IllFormed, message))
}

/// The error for a value that starts with `bytes`, which XML cannot hold.
#[cold]
pub(super) fn illegal(layout: &Layout, id: NodeId, bytes: &[u8]) -> Error {
    let subject = name(layout, id);
    let message = match bytes
        .utf8_chunks()
        .next()
        .and_then(|chunk| chunk.valid().chars().next())
    {
        Some('\0') => format!(
            "{subject} holds a NUL; if the file is UTF-16, save it with a byte order mark or set the schema's `codepage`"
        ),
        Some(c) => format!(
            "{subject} holds the character U+{:04X}, which XML does not allow",
            u32::from(c)
        ),
        None => format!(
            "the bytes in {subject} are not valid UTF-8; save the file as UTF-8, or set the schema's `codepage`"
        ),
    };
    Error::new(ErrorKind::IllFormed, message)
}

#[cold]
pub(super) fn bad_date(layout: &Layout, id: NodeId, value: &[u8], pattern: &str) -> Error {
    let (subject, value) = (name(layout, id), quote(&String::from_utf8_lossy(value)));
    Error::new(
        ErrorKind::BadValue,
        format!("expected a date or time of the form `{pattern}` in {subject}, found {value}"),
    )
}
