//! The addresses of a binding file, with their adapters' settings.

use std::time::Duration;

use super::node::{Settings, Tag};
use super::{Notes, unsupported};
use crate::app::{CopyMode, Destination, Located, Problem, ReceiveLocation};

/// Where an HTTP location listens. Its binding has only a path, since IIS held the host and port.
const HTTP_HOST: &str = "http://127.0.0.1:8080";

/// The address that an HTTP location has here. Any other address stays as it is.
pub(super) fn http_address(address: &str) -> String {
    let host = if address.to_lowercase().contains("btshttpreceive.dll") && address.starts_with('/')
    {
        HTTP_HOST
    } else {
        ""
    };
    format!("{host}{address}")
}

pub(super) fn location(tag: Tag, notes: &mut Notes) -> ReceiveLocation {
    let address = tag
        .text("Address")
        .unwrap_or_else(|| Located::new("", tag.origin()));
    let mut location = ReceiveLocation::new(tag.name(), placeholders(address));
    location.enabled = tag.flag("Enable", notes).unwrap_or(true);
    let adapter = tag.reference("ReceiveLocationTransportType");
    let address = &mut location.address.value;
    match adapter.as_ref().map(|name| name.to_uppercase()).as_deref() {
        Some("FILE") => address.insert_str(0, "file:"),
        Some("HTTP") => {
            *address = http_address(address);
            let settings = settings(tag, "ReceiveLocationTransportTypeData", notes);
            if settings.flag("UseSSO", notes) == Some(true) {
                location.unsupported =
                    Some(unsupported(tag.origin(), "single sign-on is not provided"));
            }
        }
        _ => {
            location.transport = adapter.as_ref().map(|name| name.value.clone());
            location.unsupported = Some(other_transport(adapter, tag));
        }
    }
    let schedules = [
        "ReceiveLocationServiceWindowEnabled",
        "ReceiveLocationStartDateEnabled",
        "ReceiveLocationEndDateEnabled",
    ];
    report_schedule(tag, &schedules, notes);
    location
}

/// A send port's primary or secondary transport, unless it has no address.
pub(super) fn destination(tag: Tag, notes: &mut Notes) -> Option<Destination> {
    let mut to = Destination::new(placeholders(tag.text("Address")?));
    to.retries = tag.number("RetryCount", notes).unwrap_or(to.retries);
    let minutes: u32 = tag.number("RetryInterval", notes).unwrap_or(5);
    to.retry_interval = Some(Duration::from_secs(u64::from(minutes) * 60));
    let adapter = tag.reference("TransportType");
    match adapter.as_ref().map(|name| name.to_uppercase()).as_deref() {
        Some("FILE") => {
            to.address.value.insert_str(0, "file:");
            to.copy_mode = match settings(tag, "TransportTypeData", notes).number("CopyMode", notes)
            {
                Some(0_u8) => CopyMode::Append,
                Some(2) => CopyMode::Overwrite,
                _ => CopyMode::CreateNew,
            };
        }
        Some("HTTP") => {
            let settings = settings(tag, "TransportTypeData", notes);
            to.content_type = settings.get("ContentType").map(|text| text.value.clone());
            to.timeout = settings
                .number("RequestTimeout", notes)
                .filter(|&seconds| seconds > 0)
                .map(Duration::from_secs);
            let scheme = settings
                .get("AuthenticationScheme")
                .filter(|scheme| !scheme.eq_ignore_ascii_case("Anonymous"));
            if let Some(setting) = scheme.or(settings.get("Certificate")) {
                to.unsupported = Some(unsupported(
                    setting.origin.clone(),
                    "the port's HTTP credentials are not imported",
                ));
            } else if let Some(proxy) = settings
                .get("ProxyName")
                .filter(|_| settings.flag("UseProxy", notes) == Some(true))
            {
                to.unsupported = Some(unsupported(
                    proxy.origin.clone(),
                    "the port's HTTP proxy is not imported",
                ));
            }
        }
        _ => to.unsupported = Some(other_transport(adapter, tag)),
    }
    report_schedule(tag, &["ServiceWindowEnabled"], notes);
    Some(to)
}

fn other_transport(adapter: Option<Located>, owner: Tag) -> Problem {
    match adapter {
        Some(name) => unsupported(
            name.origin.clone(),
            format!("the transport `{name}` is not provided"),
        ),
        None => unsupported(
            owner.origin(),
            "the binding names no transport for this address",
        ),
    }
}

fn report_schedule(tag: Tag, switches: &[&str], notes: &mut Notes) {
    if switches
        .iter()
        .any(|switch| tag.flag(switch, notes) == Some(true))
    {
        notes.unsupported(
            tag.origin(),
            "schedules and service windows are not kept: this address is used at all hours",
        );
    }
}

fn settings(owner: Tag, holder: &str, notes: &mut Notes) -> Settings {
    let mut settings = Settings::default();
    if let Some(holder) = owner.child(holder) {
        notes.tolerate(holder.embedded(|root| {
            let bags = root
                .children()
                .filter(|node| node.has_tag_name("CustomProps"));
            bags.for_each(|bag| settings.set_all(bag, &holder.origin()));
        }));
    }
    settings
}

/// Rewrites a template's `$(NAME)` as `${NAME}`, which reads the environment.
fn placeholders(mut address: Located) -> Located {
    let mut pieces = address.split("$(");
    let start = pieces.next().unwrap_or("").to_owned();
    address.value = pieces.fold(start, |text, piece| match piece.split_once(')') {
        Some((name, rest)) => format!("{text}${{{name}}}{rest}"),
        None => format!("{text}$({piece}"),
    });
    address
}
