//! Addresses without their secrets.

/// An address as a context shows it: a file's as a bare path, as in BizTalk, and a URL's without
/// its user and password.
pub(crate) fn public_address(address: &str) -> String {
    let (scheme, rest) = match (address.strip_prefix("file:"), address.split_once("://")) {
        (Some(path), _) => return path.into(),
        (None, Some(parts)) => parts,
        (None, None) => return address.into(),
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    let port = authority.rsplit_once(':').map_or("", |(_, port)| port);
    let is_url = scheme.to_ascii_lowercase().starts_with("http")
        && (authority.contains('@') || port.bytes().all(|byte| byte.is_ascii_digit()));
    // Adapters let a password hold a slash, and the settings after the host may hold an `@`.
    let settings = rest.find([';', '?']).filter(|&at| rest[at..].contains('='));
    let head = match is_url {
        true => authority,
        false => &rest[..settings.unwrap_or(rest.len())],
    };
    let host = head.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

/// An address as reports, logs and tracking show it: also without a query or the settings of a
/// connection string, which may hold a key.
pub(crate) fn shown_address(address: &str) -> String {
    let mut shown = public_address(address);
    if !address.starts_with("file:") {
        shown.truncate(shown.find(['?', '#', ';']).unwrap_or(shown.len()));
        if !shown.contains("://") {
            shown.truncate(shown.find('=').unwrap_or(shown.len()));
        }
    }
    shown
}
