//! An envelope's outgoing form: given as text, or made from its paths.

use std::borrow::Cow;
use std::ops::Range;

use super::demote::has_root;
use crate::catalog::MessageType;
use crate::context::Context;
use crate::xml::{
    self, EndTag, Flow, Found, Limits, NameTest, Path, Place, Predicate, Scanner, Sink, StartTag,
    Step, Target, Text, Visitor, Walk, Want, escape,
};

/// The most elements that are made so that a position in a path is reached.
const MOST_SIBLINGS: usize = 1000;

/// The XML of an envelope with no messages in it.
pub(crate) enum Template {
    Fixed(String),
    /// Made for each use from these bindings, because one has a node for each of its values, or
    /// because making it fails.
    Varying(Vec<usize>),
}

impl Template {
    /// A template that a user wrote, once it is found to fit the type.
    pub fn given(text: &str, kind: &MessageType, limits: Limits) -> Result<Template, String> {
        let utf8 = xml::to_utf8(text.as_bytes()).map_err(|error| ill_formed(kind, &error))?;
        Halves::cut(&utf8, kind, limits)?;
        Ok(Template::Fixed(String::from_utf8_lossy(&utf8).into_owned()))
    }

    /// The template that has the nodes of these bindings, in this order, and then the body.
    pub fn generated(kind: &MessageType, bindings: Vec<usize>) -> Template {
        let fixed = bindings.iter().all(|&binding| !kind.bindings[binding].many);
        let text = fixed.then(|| {
            generate(
                kind,
                bindings
                    .iter()
                    .map(|&binding| (&kind.bindings[binding].path, 1)),
            )
        });
        text.and_then(Result::ok)
            .map_or(Template::Varying(bindings), Template::Fixed)
    }

    /// Its text, with room for the values of `header`.
    pub fn text(&self, kind: &MessageType, header: &Context<'_>) -> Result<Cow<'_, str>, String> {
        match self {
            Template::Fixed(text) => Ok(text.into()),
            Template::Varying(bindings) => {
                let paths = bindings.iter().map(|&binding| {
                    let binding = &kind.bindings[binding];
                    (
                        &binding.path,
                        binding
                            .property()
                            .map_or(0, |id| header.get_all(id).count()),
                    )
                });
                generate(kind, paths).map(Cow::Owned)
            }
        }
    }
}

/// An envelope cut where its messages go.
pub(super) struct Halves {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    /// Whether a name with no prefix is in a namespace there.
    pub has_default_namespace: bool,
}

impl Halves {
    pub fn cut(xml: &[u8], kind: &MessageType, limits: Limits) -> Result<Halves, String> {
        let mut finder = Finder {
            kind,
            walk: Walk::new(limits.value),
            sight: Sight::default(),
        };
        Scanner::new(limits)
            .scan(xml, &mut finder)
            .map_err(|error| ill_formed(kind, &error))?;
        let Sight {
            problem,
            name,
            end,
            has_default_namespace,
            ..
        } = finder.sight;
        let body = kind.envelope.as_ref().map(|envelope| &envelope.body);
        let end = match (problem, end) {
            (None, Some(end)) => end,
            (problem, _) => {
                let missing = || {
                    format!(
                        "has no body element {}",
                        body.map(Path::to_string).unwrap_or_default()
                    )
                };
                return Err(format!(
                    "the template of {} {}",
                    kind.name,
                    problem.unwrap_or_else(missing)
                ));
            }
        };
        let (head, tail) = xml.split_at(end.start as usize);
        let (head, tail) = match head.strip_suffix(b"/>").filter(|_| end.is_empty()) {
            Some(open) => (
                [open, b">"].concat(),
                [b"</", &name[..], b">", tail].concat(),
            ),
            None => (head.to_vec(), tail.to_vec()),
        };
        Ok(Halves {
            head,
            tail,
            has_default_namespace,
        })
    }
}

fn ill_formed(kind: &MessageType, error: &xml::Error) -> String {
    format!("the template of {} cannot be read: {error}", kind.name)
}

struct Finder<'k> {
    kind: &'k MessageType,
    walk: Walk,
    sight: Sight,
}

/// What has been seen of the first body element.
#[derive(Default)]
struct Sight {
    /// Its depth, while it is open.
    depth: Option<usize>,
    name: Vec<u8>,
    has_default_namespace: bool,
    /// Its end tag.
    end: Option<Range<u64>>,
    problem: Option<String>,
}

impl Visitor for Finder<'_> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        let name = String::from_utf8_lossy(tag.name());
        if tag.depth() == 1 && !has_root(self.kind, tag) {
            let found = String::from_utf8_lossy(tag.namespace());
            self.sight.problem = Some(format!(
                "has another root: <{name}> in the namespace '{found}'"
            ));
            return Want::STOP;
        }
        if self.sight.depth.is_some() {
            self.sight.problem = Some(format!(
                "has <{name}> in its body, where the messages go; leave the body empty"
            ));
            return Want::STOP;
        }
        let want = self.walk.start(&self.kind.trie, tag, &mut self.sight);
        if self.sight.depth.is_some() {
            want | Want::CHILDREN
        } else {
            want
        }
    }

    fn text(&mut self, _: Text<'_>) {}

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        if self.sight.depth.take().is_some() {
            self.sight.end = Some(tag.range());
        }
        self.walk.end(&self.kind.trie, tag, &mut self.sight)
    }
}

impl Sink for Sight {
    fn element(&mut self, _: usize, tag: &StartTag<'_>) -> Flow {
        if self.end.is_none() {
            (self.depth, self.name) = (Some(tag.depth()), tag.name().to_vec());
            self.has_default_namespace = tag.default_namespace().is_some_and(|uri| !uri.is_empty());
        }
        Flow::Continue
    }

    fn value(&mut self, _: usize, _: &Found<'_>) -> Flow {
        Flow::Continue
    }

    fn fail(&mut self, _: usize, error: xml::Error) {
        self.problem = Some(format!("cannot be read: {error}"));
    }
}

type Name<'p> = (&'p str, &'p str);

/// An element of a template being made.
#[derive(Clone)]
struct Element<'p> {
    name: Name<'p>,
    attributes: Vec<(Name<'p>, &'p str)>,
    children: Vec<Element<'p>>,
}

/// An envelope with as many nodes for each path as it comes with, but at least one, and a body.
///
/// Every namespace has a prefix, so that messages can go in unchanged.
fn generate<'p>(
    kind: &'p MessageType,
    paths: impl Iterator<Item = (&'p Path, usize)>,
) -> Result<String, String> {
    let failed =
        |problem: String| format!("the envelope {} needs a `template`: {problem}", kind.name);
    let body = kind.envelope.as_ref().map(|envelope| &envelope.body);
    let mut root = Element {
        name: kind.root(),
        attributes: Vec::new(),
        children: Vec::new(),
    };
    // A node inside the body would be taken for a message.
    let in_header = |path: &Path| body.is_none_or(|body| !leads_into(path, body));
    for (path, count) in paths
        .filter(|(path, _)| in_header(path))
        .chain(body.map(|body| (body, 1)))
    {
        if path.steps().len() > Limits::default().depth {
            return Err(failed(format!("{path} is too deep")));
        }
        root.add(path.steps(), path.target(), count)
            .ok_or_else(|| failed(format!("{path} cannot be made")))?;
    }
    let mut namespaces = Vec::new();
    root.namespaces(&mut namespaces);
    let mut xml = Vec::new();
    let refused = |c: char| failed(format!("one of its paths holds U+{:04X}", u32::from(c)));
    root.write(&namespaces, true, &mut xml).map_err(refused)?;
    Ok(String::from_utf8_lossy(&xml).into_owned())
}

fn leads_into(path: &Path, body: &Path) -> bool {
    let same = |(a, b): (&Step, &Step)| {
        let spaces = a.name.namespace().zip(b.name.namespace());
        a.name.local() == b.name.local()
            && spaces.is_none_or(|(a, b)| a == b)
            && a.predicates == b.predicates
    };
    let own_length = path.steps().len() + usize::from(*path.target() == Target::Element);
    own_length > body.steps().len() && path.steps().iter().zip(body.steps()).all(same)
}

impl<'p> Element<'p> {
    /// Makes whatever is lacking for the path to select a node, then repeats its last element.
    fn add(&mut self, steps: &'p [Step], target: &'p Target, count: usize) -> Option<()> {
        let Some((step, rest)) = steps.split_first() else {
            if let Target::Attribute(name) = target {
                self.require(name, None);
            }
            return Some(());
        };
        let at = self.child(step)?;
        self.children[at].add(rest, target, count)?;
        if rest.is_empty() {
            let copies = vec![self.children[at].clone(); count.saturating_sub(1)];
            self.children.splice(at..at, copies);
        }
        Some(())
    }

    /// The index of the first child that the step selects, after adding any that it takes.
    fn child(&mut self, step: &'p Step) -> Option<usize> {
        let name = (
            step.name.namespace().unwrap_or(self.name.0),
            step.name.local()?,
        );
        for _ in 0..=MOST_SIBLINGS {
            let named = |&at: &usize| {
                step.name
                    .matches(self.children[at].name.0, self.children[at].name.1)
            };
            let mut selected: Vec<usize> = (0..self.children.len()).filter(named).collect();
            let mut new = Element {
                name,
                attributes: Vec::new(),
                children: Vec::new(),
            };
            for predicate in &step.predicates {
                match predicate {
                    Predicate::Position(n) => {
                        selected = selected
                            .into_iter()
                            .skip(usize::try_from(n.get() - 1).ok()?)
                            .take(1)
                            .collect();
                    }
                    Predicate::Attribute(name, value) => {
                        selected.retain(|&at| self.children[at].has(name, value.as_deref()));
                        new.require(name, value.as_deref());
                    }
                }
            }
            match selected.first() {
                Some(&at) => return Some(at),
                None => self.children.push(new),
            }
        }
        None
    }

    fn has(&self, test: &NameTest, wanted: Option<&str>) -> bool {
        let passes = |&((namespace, local), value): &(Name<'_>, &str)| {
            test.matches(namespace, local) && wanted.is_none_or(|wanted| wanted == value)
        };
        self.attributes.iter().any(passes)
    }

    fn require(&mut self, test: &'p NameTest, value: Option<&'p str>) {
        if let Some(local) = test.local().filter(|_| !self.has(test, None)) {
            self.attributes
                .push(((test.namespace().unwrap_or(""), local), value.unwrap_or("")));
        }
    }

    fn namespaces(&self, found: &mut Vec<&'p str>) {
        for (namespace, _) in [self.name]
            .into_iter()
            .chain(self.attributes.iter().map(|&(name, _)| name))
        {
            if !["", xml::XML_NAMESPACE].contains(&namespace) && !found.contains(&namespace) {
                found.push(namespace);
            }
        }
        self.children
            .iter()
            .for_each(|child| child.namespaces(found));
    }

    fn write(&self, namespaces: &[&str], is_root: bool, xml: &mut Vec<u8>) -> Result<(), char> {
        let qualified = |(namespace, local): Name<'_>| match namespaces
            .iter()
            .position(|&known| known == namespace)
        {
            Some(number) => format!("ns{number}:{local}"),
            None if namespace.is_empty() => local.to_owned(),
            None => format!("xml:{local}"),
        };
        let name = qualified(self.name);
        xml.extend(format!("<{name}").bytes());
        let declared = namespaces.iter().enumerate().filter(|_| is_root);
        let declarations =
            declared.map(|(number, &namespace)| (format!("xmlns:ns{number}"), namespace));
        for (name, value) in declarations.chain(
            self.attributes
                .iter()
                .map(|&(name, value)| (qualified(name), value)),
        ) {
            xml.extend(format!(" {name}=\"").bytes());
            escape(value, Place::Attribute, xml)?;
            xml.push(b'"');
        }
        if self.children.is_empty() {
            xml.extend(b"/>");
            return Ok(());
        }
        xml.push(b'>');
        self.children
            .iter()
            .try_for_each(|child| child.write(namespaces, false, xml))?;
        xml.extend(format!("</{name}>").bytes());
        Ok(())
    }
}
