//! The macros of an outgoing file's name.

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use crate::Message;
use crate::context::system;

/// The most bytes in a name that common file systems take.
const LONGEST: usize = 255;

const MACROS: [&str; 11] = [
    "MessageID",
    "SourceFileName",
    "SourceParty",
    "SourcePartyQualifier",
    "DestinationParty",
    "DestinationPartyQualifier",
    "datetime",
    "datetime_bts2000",
    "datetime.tz",
    "time",
    "time.tz",
];

/// The macro that `text` starts with, in any case.
fn leading_macro(text: &str) -> Option<&'static str> {
    let (name, _) = text.strip_prefix('%')?.split_once('%')?;
    MACROS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(name))
}

pub(super) fn has_macro(text: &str) -> bool {
    text.match_indices('%')
        .any(|(at, _)| leading_macro(&text[at..]).is_some())
}

/// Fills in the macros. One that is unknown or unset, or would give an illegal name, stays as it is,
/// so that no value can lead out of the folder.
pub(super) fn expand(pattern: &str, message: &Message<'_>, now: &ZonedDateTime) -> String {
    let (mut name, mut rest) = (String::new(), pattern);
    while let Some(at) = rest.find('%') {
        name += &rest[..at];
        let known = leading_macro(&rest[at..]);
        let (written, after) = rest[at..].split_at(known.map_or(1, |it| it.len() + 2));
        let fits =
            |value: &String| is_legal(value) && name.len() + value.len() + after.len() <= LONGEST;
        let value = known.and_then(|it| value(it, message, now)).filter(fits);
        name += value.as_deref().unwrap_or(written);
        rest = after;
    }
    name + rest
}

fn value(name: &str, message: &Message<'_>, now: &ZonedDateTime) -> Option<String> {
    let text = |id| message.context().get(id).map(|value| value.to_string());
    let utc = || now.with_time_zone(TimeZone::UTC);
    let local = |format| {
        let minutes = now.offset().seconds() / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        format!(
            "{}{sign}{}{:02}",
            now.strftime(format),
            minutes.abs() / 60,
            minutes.abs() % 60
        )
    };
    Some(match name {
        "MessageID" => message.id().to_string(),
        "SourceFileName" => text(system::RECEIVED_FILE_NAME)?
            .rsplit(['/', '\\'])
            .next()?
            .into(),
        "SourceParty" => text(system::SOURCE_PARTY)?,
        "SourcePartyQualifier" => text(system::SOURCE_PARTY_QUALIFIER)?,
        "DestinationParty" => text(system::DESTINATION_PARTY)?,
        "DestinationPartyQualifier" => text(system::DESTINATION_PARTY_QUALIFIER)?,
        "datetime" => utc().strftime("%Y-%m-%dT%H%M%S").to_string(),
        "datetime_bts2000" => format!(
            "{}{}",
            utc().strftime("%Y%m%d%H%M%S"),
            now.millisecond() / 100
        ),
        "datetime.tz" => local("%Y-%m-%dT%H%M%S"),
        "time" => utc().strftime("%H%M%S").to_string(),
        _ => local("%H%M%S"),
    })
}

/// Whether a value may stand in a name on any system, since the folder may be a share.
fn is_legal(value: &str) -> bool {
    let stem = value
        .split('.')
        .next()
        .unwrap_or(value)
        .trim_end()
        .to_ascii_uppercase();
    let is_device = match stem.as_bytes() {
        [b'C', b'O', b'M', digit] | [b'L', b'P', b'T', digit] => digit.is_ascii_digit(),
        name => matches!(name, b"CON" | b"PRN" | b"AUX" | b"NUL"),
    };
    let is_illegal = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    !(value.trim_matches(['.', ' ']).is_empty()
        || value.contains(is_illegal)
        || cfg!(windows) && is_device)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::{Context, Schema};

    fn named(pattern: &str, party: &str) -> String {
        let mut context = Context::new(&Schema::new([]).unwrap());
        context.write(system::SOURCE_PARTY, party).unwrap();
        context
            .write(system::RECEIVED_FILE_NAME, r"C:\In\a b.ord")
            .unwrap();
        let message = Message::shared(uuid::Uuid::nil(), context, "".into());
        expand(
            pattern,
            &message,
            &"2031-04-09T13:45:02.75+05:30[+05:30]".parse().unwrap(),
        )
    }

    #[test]
    fn each_macro_has_its_form() {
        for (pattern, expected) in [
            (
                "%MessageID%.xml",
                "00000000-0000-0000-0000-000000000000.xml",
            ),
            ("%sourcefilename%", "a b.ord"),
            ("%datetime%", "2031-04-09T081502"),
            ("%datetime_bts2000%", "203104090815027"),
            ("%datetime.tz%", "2031-04-09T134502+530"),
            ("%time%_%time.tz%", "081502_134502+530"),
            ("100%%SourceParty%%", "100%Åre%"),
            (
                "%Other%-%DestinationParty%-%SourceParty%",
                "%Other%-%DestinationParty%-Åre",
            ),
        ] {
            assert_eq!(named(pattern, "Åre"), expected);
        }
    }

    #[test]
    fn a_value_that_is_no_plain_name_is_not_put_in() {
        for value in [
            "..",
            ".",
            "",
            "../x",
            "/x",
            r"..\x",
            "c:x",
            "a\0",
            "a\nb",
            &"é".repeat(128),
        ] {
            assert_eq!(named("%SourceParty%", value), "%SourceParty%", "{value:?}");
        }
        assert_eq!(named("%SourceParty%", "%MessageID%"), "%MessageID%");
    }
}
