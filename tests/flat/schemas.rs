//! Flat-file schemas written in a line.

/// The attributes of `key=value key=value`, in which `␣` is a space: those that belong on the
/// declaration, then those of its annotation.
fn attributes(settings: &str) -> (String, String) {
    let (mut own, mut noted) = (String::new(), String::new());
    for setting in settings.split_whitespace() {
        let (key, value) = match setting {
            "?" => ("minOccurs", "0"),
            "+" => ("maxOccurs", "unbounded"),
            "lines" => ("child_delimiter_type='hex' child_delimiter", "0xD 0xA"),
            "prefix" | "infix" | "postfix" => ("child_order", setting),
            "positional" => ("structure", setting),
            _ => setting.split_once('=').unwrap(),
        };
        let key = match key {
            "by" => "child_delimiter_type='char' child_delimiter",
            "wrap" => "wrap_char_type='char' wrap_char",
            "escape" => "escape_char_type='char' escape_char",
            "pad" => "pad_char_type='char' pad_char",
            "tag" => "tag_name",
            "width" => "pos_length",
            "n" => "sequence_number",
            _ => key,
        };
        let value = value
            .replace('␣', " ")
            .replace('&', "&amp;")
            .replace('\'', "&apos;");
        let is_own = ["minOccurs", "maxOccurs", "type", "default", "use"].contains(&key);
        *(if is_own { &mut own } else { &mut noted }) += &format!(" {key}='{value}'");
    }
    (own, noted)
}

fn annotation(kind: &str, noted: &str) -> String {
    format!("<xs:annotation><xs:appinfo><b:{kind}{noted}/></xs:appinfo></xs:annotation>")
}

/// A field such as `Qty width=3`; `@Id` is an attribute.
pub fn field(spec: &str) -> String {
    let (name, settings) = spec.split_once(' ').unwrap_or((spec, ""));
    let (mut own, noted) = attributes(settings);
    if !own.contains("type=") {
        own += " type='xs:string'";
    }
    let (kind, name) = name
        .strip_prefix('@')
        .map_or(("element", name), |name| ("attribute", name));
    format!(
        "<xs:{kind} name='{name}'{own}>{}</xs:{kind}>\n",
        annotation("fieldInfo", &noted)
    )
}

/// A record. A child that is not yet XSD is a field.
pub fn record<const N: usize>(spec: &str, children: [&str; N]) -> String {
    record_of(spec, &children)
}

pub fn record_of(spec: &str, children: &[impl AsRef<str>]) -> String {
    let (name, settings) = spec.split_once(' ').unwrap_or((spec, ""));
    let (own, noted) = attributes(settings);
    let (attributes, elements): (Vec<_>, Vec<_>) =
        declare(children).partition(|child| child.starts_with("<xs:attribute"));
    format!(
        "<xs:element name='{name}'{own}>{}\n<xs:complexType><xs:sequence>\n{}</xs:sequence>{}</xs:complexType></xs:element>\n",
        annotation("recordInfo", &noted),
        elements.concat(),
        attributes.concat()
    )
}

/// `choice` or `sequence`, with its occurrences.
pub fn group(spec: &str, children: &[impl AsRef<str>]) -> String {
    let (kind, settings) = spec.split_once(' ').unwrap_or((spec, ""));
    format!(
        "<xs:{kind}{}>{}</xs:{kind}>",
        attributes(settings).0,
        declare(children).collect::<String>()
    )
}

fn declare(children: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    children.iter().map(AsRef::as_ref).map(|child| {
        if child.starts_with('<') {
            child.into()
        } else {
            field(child)
        }
    })
}

pub fn schema(settings: &str, root: &str) -> String {
    format!(
        "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema' xmlns:b='http://schemas.microsoft.com/BizTalk/2003'>\n{}\n{root}</xs:schema>",
        annotation(
            "schemaInfo",
            &format!(" standard='Flat File'{}", attributes(settings).1)
        )
    )
}

/// A schema in which each line is a document `Doc` that holds this record.
pub fn line(settings: &str, record_: &str) -> String {
    schema(settings, &record("Doc lines postfix", [record_]))
}
