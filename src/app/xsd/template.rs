//! The outgoing form of an envelope.

use super::Element;
use super::find::Children;
use super::writer::{Writer, escaped};
use crate::app::{Problem, Severity};
use crate::xml::{Path, Place, Target};

const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;

/// An envelope with an empty `body`, the `promoted` nodes empty for demotion to fill, and whatever
/// else the schema requires. The paths are relative to `root`.
pub(crate) fn template(root: Element, body: &Path, promoted: &[&Path]) -> Result<String, Problem> {
    let mut writer = Writer::default();
    write(&mut writer, root, 0, Some(body), promoted)?;
    writer.finish(root)
}

/// `body` and `promoted` are the paths that lead to or through `element`, which is `depth` steps down.
fn write<'s>(
    writer: &mut Writer<'s>,
    element: Element<'s>,
    depth: usize,
    body: Option<&Path>,
    promoted: &[&Path],
) -> Result<(), Problem> {
    if depth > MAX_DEPTH || writer.text.len() > MAX_BYTES {
        let message =
            "an envelope that holds all that this element requires would be endless or huge";
        return Err(Problem::new(Severity::Error, message, element.origin()));
    }
    let content = element.content()?;
    let mut targets = promoted
        .iter()
        .filter(|path| path.steps().len() == depth)
        .map(|path| path.target());
    let name = writer.start(element.namespace(), element.name());
    for attribute in content.attributes {
        let (namespace, local) = (attribute.namespace(), attribute.name());
        if targets.clone().any(
            |target| matches!(target, Target::Attribute(test) if test.matches(namespace, local)),
        ) {
            writer.attribute(namespace, local, attribute.fixed().unwrap_or(""));
        } else if attribute.is_required() {
            writer.attribute(namespace, local, attribute.default().unwrap_or(""));
        }
    }
    writer.text.push('>');
    if body.is_none_or(|body| body.steps().len() > depth) {
        let is_promoted = targets.any(|target| *target == Target::Element);
        let text = if is_promoted {
            element.fixed()
        } else {
            element.default()
        };
        writer.text += &escaped(text.unwrap_or(""), Place::Content);
        for child in Children::of(&content.particles)?.named {
            let (namespace, local) = (child.element.namespace(), child.element.name());
            let leads_here = |path: &&Path| {
                path.steps()
                    .get(depth)
                    .is_some_and(|step| step.name.matches(namespace, local))
            };
            let body = body.filter(leads_here);
            let promoted: Vec<&Path> = promoted.iter().copied().filter(leads_here).collect();
            if child.required || body.is_some() || !promoted.is_empty() {
                write(writer, child.element, depth + 1, body, &promoted)?;
            }
        }
    }
    writer.text += &format!("</{name}>");
    Ok(())
}
