//! The path language: the part of XPath that can be answered in one forward pass.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;
use std::str::FromStr;

pub use parse::PathError;

/// What the prefix `xml` is always bound to.
pub(crate) const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";

/// Selects elements, attributes or text nodes of a document.
///
/// A path starts at the root element, unless it begins with `/` and so names the root too.
/// Paths that differ only in spelling (prefixes, or `local-name()` tests for names) are equal.
///
/// ```
/// use sortyard::xml::Path;
///
/// let short = Path::parse("po:Item[2]/@sku", |prefix| (prefix == "po").then_some("urn:po"))?;
/// let long: Path = "*[local-name()='Item' and namespace-uri()='urn:po'][position()='2']/@sku".parse()?;
/// assert_eq!(short, long);
/// assert_eq!(short.to_string(), "po:Item[2]/@sku");
/// assert_eq!(format!("{short:#}"), "Q{urn:po}Item[2]/@sku");
/// # Ok::<(), sortyard::xml::PathError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path {
    absolute: bool,
    steps: Vec<Step>,
    target: Target,
    /// The attribute or text is reached by `//`.
    deep_target: bool,
}

/// One element step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Whether the step follows `//`, and so looks at every depth.
    pub descendant: bool,
    /// The names it accepts.
    pub name: NameTest,
    /// Further tests, each applied to what those before it let through.
    pub predicates: Vec<Predicate>,
}

/// A test in square brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// `[2]`: the second of its siblings to get this far.
    Position(NonZeroU64),
    /// `[@name='value']`, or with no value `[@name]`.
    Attribute(NameTest, Option<String>),
}

/// What a [`Path`] selects once its element steps are done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    /// The element itself.
    #[default]
    Element,
    /// `@name`
    Attribute(NameTest),
    /// `text()`
    Text,
}

/// The element or attribute names that a step accepts.
#[derive(Clone, Debug, Default)]
pub struct NameTest {
    namespace: Option<String>,
    local: Option<String>,
    /// Kept only to show the name as its author wrote it.
    prefix: Option<String>,
}

/// A function that can enclose a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    /// How many nodes are selected.
    Count,
    /// The value of the first node selected, or the empty string.
    String,
}

impl Function {
    /// Reads a path and the function around it, if there is one.
    pub(super) fn parse<'n>(
        text: &str,
        namespaces: &dyn Fn(&str) -> Option<&'n str>,
    ) -> Result<(Option<Function>, Path), PathError> {
        parse::Parser::new(text, namespaces).whole_query()
    }
}

impl Path {
    /// Reads a path. `namespaces` gives the URI of a prefix; `xml` is always bound.
    ///
    /// A path that needs no prefixes can be read with [`str::parse`].
    pub fn parse<'n>(
        text: &str,
        namespaces: impl Fn(&str) -> Option<&'n str>,
    ) -> Result<Path, PathError> {
        parse::Parser::new(text, &namespaces).whole_path()
    }

    /// A path that starts at the root element. With no steps and [`Target::Element`] it is `.`.
    pub fn new(steps: impl IntoIterator<Item = Step>, target: Target) -> Path {
        Path {
            steps: steps.into_iter().collect(),
            target,
            ..Path::default()
        }
    }

    /// Whether the path begins with `/`, so that its first step is tried on the root element.
    pub fn is_absolute(&self) -> bool {
        self.absolute
    }

    /// The element steps.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What is selected at the last element.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether the attribute or text is reached by `//`, as in `Item//@id`.
    pub fn has_deep_target(&self) -> bool {
        self.deep_target
    }

    /// The same path as seen from a root element of this name (`""` is no namespace).
    ///
    /// A relative path is returned as it is, and an absolute one loses its first step. `None` means
    /// that the first step names another root, follows `//` or has a predicate other than `[1]`.
    pub fn relative_to(&self, namespace: &str, local: &str) -> Option<Path> {
        if !self.absolute {
            return Some(self.clone());
        }
        let (root, steps) = self.steps.split_first()?;
        let first = Predicate::Position(NonZeroU64::MIN);
        let names_root = !root.descendant
            && root.name.matches(namespace, local)
            && root.predicates.iter().all(|test| *test == first);
        names_root.then(|| Path {
            deep_target: self.deep_target,
            ..Path::new(steps.iter().cloned(), self.target.clone())
        })
    }

    /// The same path with each name in any namespace.
    pub(crate) fn in_any_namespace(&self) -> Path {
        let loosen = |name: &mut NameTest| (name.namespace, name.prefix) = (None, None);
        let mut path = self.clone();
        for step in &mut path.steps {
            loosen(&mut step.name);
            for predicate in &mut step.predicates {
                if let Predicate::Attribute(name, _) = predicate {
                    loosen(name);
                }
            }
        }
        if let Target::Attribute(name) = &mut path.target {
            loosen(name);
        }
        path
    }

    /// Whether the path is only named child steps, with or without predicates and a final named
    /// attribute: no `//`, `*` or `text()`. Only such a path can be promoted.
    pub fn is_plain(&self) -> bool {
        let named_child = |step: &Step| !step.descendant && step.name.local.is_some();
        !self.deep_target
            && self.steps.iter().all(named_child)
            && match &self.target {
                Target::Element => true,
                Target::Attribute(name) => name.local.is_some(),
                Target::Text => false,
            }
    }

    /// The local names below the root, joined by dots: `Customer.Zip`. It is empty for the root.
    ///
    /// A position is kept, as in `Item[2].Price`, so that two such fields have two names.
    pub fn field_name(&self) -> String {
        let below_root = self.steps.iter().skip(usize::from(self.absolute));
        let mut names: Vec<String> = below_root.map(Step::field_name).collect();
        if let Target::Attribute(name) = &self.target {
            names.push(name.local().unwrap_or("*").to_owned());
        }
        names.join(".")
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Path, PathError> {
        Path::parse(text, |_| None)
    }
}

impl Step {
    /// A child step with no predicates.
    pub fn child(name: NameTest) -> Step {
        Step {
            descendant: false,
            name,
            predicates: Vec::new(),
        }
    }

    fn field_name(&self) -> String {
        let mut name = self.name.local().unwrap_or("*").to_owned();
        for predicate in &self.predicates {
            if matches!(predicate, Predicate::Position(_)) {
                name += &predicate.to_string();
            }
        }
        name
    }
}

impl NameTest {
    /// Exactly this name; `""` is no namespace.
    pub fn new(namespace: impl Into<String>, local: impl Into<String>) -> NameTest {
        NameTest {
            namespace: Some(namespace.into()),
            ..NameTest::in_any_namespace(local)
        }
    }

    /// `*:local`
    pub fn in_any_namespace(local: impl Into<String>) -> NameTest {
        NameTest {
            local: Some(local.into()),
            ..NameTest::any()
        }
    }

    /// `*`
    pub fn any() -> NameTest {
        NameTest::default()
    }

    /// The namespace required (`""` is no namespace), or `None` if any will do.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The local name required, or `None` if any will do.
    pub fn local(&self) -> Option<&str> {
        self.local.as_deref()
    }

    /// Whether this name passes the test.
    pub fn matches(&self, namespace: &str, local: &str) -> bool {
        self.namespace().is_none_or(|wanted| wanted == namespace)
            && self.local().is_none_or(|wanted| wanted == local)
    }
}

impl PartialEq for NameTest {
    fn eq(&self, other: &NameTest) -> bool {
        (&self.namespace, &self.local) == (&other.namespace, &other.local)
    }
}

impl Eq for NameTest {}

impl Hash for NameTest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.namespace, &self.local).hash(state);
    }
}

/// Shows the short form, with the prefixes it was written with. `{:#}` writes every namespace as
/// `Q{uri}`, so that the text can be parsed again without knowing any prefix.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut at_start = !self.absolute;
        let mut separator = |descendant| match (std::mem::take(&mut at_start), descendant) {
            (true, false) => "",
            (true, true) => ".//",
            (false, false) => "/",
            (false, true) => "//",
        };
        for step in &self.steps {
            f.write_str(separator(step.descendant))?;
            step.name.fmt(f)?;
            step.predicates.iter().try_for_each(|test| test.fmt(f))?;
        }
        match &self.target {
            Target::Element if self.steps.is_empty() => f.write_str("."),
            Target::Element => Ok(()),
            Target::Attribute(name) => {
                write!(f, "{}@", separator(self.deep_target))?;
                name.fmt(f)
            }
            Target::Text => write!(f, "{}text()", separator(self.deep_target)),
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Predicate::Position(position) => write!(f, "[{position}]"),
            Predicate::Attribute(name, value) => {
                f.write_str("[@")?;
                name.fmt(f)?;
                match value {
                    Some(value) => write!(f, "={}]", quoted(value)),
                    None => f.write_str("]"),
                }
            }
        }
    }
}

impl fmt::Display for NameTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = self.local().unwrap_or("*");
        match (self.namespace(), &self.prefix) {
            (_, Some(prefix)) if !f.alternate() => write!(f, "{prefix}:{local}"),
            (None, _) if self.local.is_none() => f.write_str("*"),
            (None, _) => write!(f, "*:{local}"),
            (Some(""), _) if self.local.is_some() => f.write_str(local),
            (Some(uri), _) if uri.contains('}') => {
                let name = NameTest {
                    local: self.local.clone(),
                    ..NameTest::any()
                };
                write!(f, "{name}[namespace-uri()={}]", quoted(uri))
            }
            (Some(uri), _) => write!(f, "Q{{{uri}}}{local}"),
        }
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
