//! Looks in a message's body for the reasons why its type's promotions gave nothing.

use ahash::AHashMap;

use crate::catalog::Binding;
use crate::context::{Message, PropertyId};
use crate::filter::Absence;
use crate::router::Compiled;
use crate::xml::{Extractor, Scanner};

/// The reason for each property that the message's type promotes and its context lacks, as far as
/// the body can still be read.
pub(super) fn find(app: &Compiled, message: &Message<'_>) -> AHashMap<PropertyId, Absence> {
    let mut reasons = AHashMap::new();
    let name = message.message_type().unwrap_or_default();
    let &[id] = app.catalog.named(name.as_bytes()) else {
        return reasons;
    };
    let kind = &app.catalog[id];
    let lacking: Vec<(PropertyId, &Binding)> = kind.bindings[..kind.read]
        .iter()
        .filter_map(|binding| Some((binding.property()?, binding)))
        .filter(|&(property, _)| message.context().get(property).is_none())
        .collect();
    if lacking.is_empty() {
        return reasons;
    }
    let paths: Vec<_> = lacking
        .iter()
        .map(|(_, binding)| [binding.path.clone(), binding.path.in_any_namespace()])
        .collect();
    let mut extractor = Extractor::with_scanner(paths.as_flattened(), Scanner::new(app.app.limits));
    let Ok(found) = extractor.read(message.body().reader()) else {
        return reasons;
    };
    for (at, ((property, _), [path, loose])) in lacking.into_iter().zip(paths).enumerate() {
        let values: Vec<String> = found.all(2 * at + 1).map(String::from).collect();
        let reason = match found.first(2 * at) {
            Some(text) if text.trim_ascii().is_empty() => Absence::Blank(path),
            // Code has removed it.
            Some(_) => continue,
            None if values.is_empty() => Absence::NoNode(path),
            None => Absence::OtherNamespace {
                path,
                loose,
                values,
            },
        };
        reasons.entry(property).or_insert(reason);
    }
    reasons
}
