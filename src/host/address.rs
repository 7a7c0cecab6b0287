//! What all addresses share.

use crate::app::{Located, Problem};
pub(super) use crate::context::shown_address as shown;

/// Replaces each `${NAME}` with that variable of the environment.
pub(super) fn expand(text: &Located) -> Result<String, Problem> {
    expand_with(text, |name| std::env::var(name).ok()).map_err(|problem| text.error(problem))
}

fn expand_with(text: &str, read: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or("this `${` has no `}`")?;
        let value = read(name).filter(|value| !value.is_empty());
        expanded += &value.ok_or_else(|| format!("the environment variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}

/// The scheme in lower case, and the rest. A drive letter is no scheme.
pub(super) fn split(address: &str) -> Option<(String, &str)> {
    let (scheme, rest) = address.split_once(':')?;
    let plain = scheme
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    (plain && scheme.len() > 1).then(|| (scheme.to_ascii_lowercase(), rest))
}

/// Whether `address`, which a message gave, is `allowed` or lies under it.
///
/// The comparison is of text, so whatever another party could read as a step upwards is refused.
pub(super) fn is_under(address: &str, allowed: &str) -> bool {
    let (Some((scheme, rest)), Some((allowed_scheme, base))) = (split(address), split(allowed))
    else {
        return false;
    };
    let Some(tail) = rest.strip_prefix(base).filter(|_| scheme == allowed_scheme) else {
        return false;
    };
    let is_url = base.starts_with("//") && scheme != "file";
    let at_boundary = match tail.chars().next() {
        _ if base.is_empty() || base.ends_with("//") => false,
        None | Some('/') => true,
        Some(next) => base.ends_with('/') || (is_url && next == '?'),
    };
    let path = if is_url {
        tail.split('?').next().unwrap_or(tail)
    } else {
        tail
    };
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let climbs = |step: &str| step.starts_with("..") || step.contains(char::is_control);
    let encoded_twice = is_url && path.contains('%');
    at_boundary && !encoded_twice && !path.split(['/', '\\']).any(climbs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_read_once_and_must_be_set() {
        let read = |name: &str| (name == "A").then(|| "${B}".to_owned());
        assert_eq!(expand_with("x${A}y${A}", read).unwrap(), "x${B}y${B}");
        assert!(
            expand_with("${B}", read)
                .unwrap_err()
                .contains("B is not set")
        );
        assert!(expand_with("${A", read).is_err());
    }

    #[test]
    fn secrets_are_not_shown() {
        assert_eq!(
            shown("https://me:pw@shop.example/in?key=k"),
            "https://shop.example/in"
        );
    }

    #[test]
    fn only_addresses_under_an_allowed_one_pass() {
        let cases = [
            ("http://a.example/in", "http://a.example/in", true),
            ("HTTP://a.example/in/x?y=../z", "http://a.example/in", true),
            ("http://a.example/in?y", "http://a.example/in", true),
            ("http://a.example/inner", "http://a.example/in", false),
            ("https://a.example/in", "http://a.example/in", false),
            ("http://a.example.b.example/", "http://a.example", false),
            ("http://a.example@b.example/", "http://a.example", false),
            ("http://a.example:81/", "http://a.example", false),
            ("http://a.example/in/../x", "http://a.example/in", false),
            (
                "http://a.example/in/%2e%2E%2fx",
                "http://a.example/in",
                false,
            ),
            (
                "http://a.example/in/%252e%252e/x",
                "http://a.example/in",
                false,
            ),
            ("http://a.example/in/..;/x", "http://a.example/in", false),
            ("http://b.example/", "http://", false),
            ("file:out/a/%MessageID%.xml", "file:out/", true),
            ("file:out/../x", "file:out", false),
            ("file:out/a\\..\\..\\x", "file:out", false),
            ("file:outer/x", "file:out", false),
            ("file:/x", "file:", false),
        ];
        for (address, allowed, expected) in cases {
            assert_eq!(
                is_under(address, allowed),
                expected,
                "{address} under {allowed}"
            );
        }
    }
}
