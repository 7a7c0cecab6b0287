//! Reads paths, and names each part of XPath that it refuses.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;

use xmlparser::XmlCharExt;

use super::{Function, NameTest, Path, Predicate, Step, Target, XML_NAMESPACE};

const PREDICATES: &str = "a predicate can be [2], [@name], [@name='value'], \
                          or test local-name(), namespace-uri() or position() with `=`";

/// Why some text is not a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathError {
    message: String,
    span: Range<usize>,
}

impl PathError {
    /// The bytes of the text that are at fault; empty at its end if something is missing there.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for PathError {}

type Parsed<T> = Result<T, PathError>;

fn fail<T>(span: Range<usize>, message: impl Into<String>) -> Parsed<T> {
    Err(PathError {
        message: message.into(),
        span,
    })
}

pub(super) struct Parser<'a, 'n> {
    text: &'a str,
    at: usize,
    namespaces: &'a dyn Fn(&str) -> Option<&'n str>,
}

impl<'a, 'n> Parser<'a, 'n> {
    pub(super) fn new(text: &'a str, namespaces: &'a dyn Fn(&str) -> Option<&'n str>) -> Self {
        Parser {
            text,
            at: 0,
            namespaces,
        }
    }

    pub(super) fn whole_path(mut self) -> Parsed<Path> {
        let path = self.path()?;
        self.end()?;
        Ok(path)
    }

    pub(super) fn whole_query(mut self) -> Parsed<(Option<Function>, Path)> {
        let function = if self.eat_call("count") {
            Function::Count
        } else if self.eat_call("string") {
            Function::String
        } else {
            return Ok((None, self.whole_path()?));
        };
        let query = (Some(function), self.path()?);
        self.expect(")")?;
        self.end()?;
        Ok(query)
    }

    fn path(&mut self) -> Parsed<Path> {
        let start = self.skip_space();
        let first = self.separator();
        let mut path = Path {
            absolute: first.is_some(),
            ..Path::default()
        };
        let mut descendant = first.unwrap_or(false);
        loop {
            let step_start = self.skip_space();
            if self.eat("@") {
                path.target = Target::Attribute(self.attribute()?);
            } else if self.eat_call("text") {
                self.expect(")")?;
                path.target = Target::Text;
            } else if self.rest().starts_with("..") {
                return self.unexpected("a name");
            } else if self.eat(".") {
                if descendant {
                    return fail(step_start..self.at, "`//.` is not supported; write `//*`");
                }
            } else {
                path.steps.push(self.step(descendant, false)?);
            }
            if path.target != Target::Element {
                path.deep_target = descendant;
                let after = self.skip_space();
                if self.eat("[") {
                    return fail(after..self.at, "a predicate on text() is not supported");
                }
                if self.separator().is_some() {
                    return fail(after..self.at, "nothing can follow an attribute or text()");
                }
                break;
            }
            match self.separator() {
                Some(next) => descendant = next,
                None => break,
            }
        }
        if path.absolute && path.steps.is_empty() && !path.deep_target {
            return fail(
                start..self.at,
                "a path that starts with `/` must name the root element, or `*`, first",
            );
        }
        Ok(path)
    }

    /// Reads `/` or `//`, and says whether it was the latter.
    fn separator(&mut self) -> Option<bool> {
        let descendant = self.eat("//");
        (descendant || self.eat("/")).then_some(descendant)
    }

    fn attribute(&mut self) -> Parsed<NameTest> {
        Ok(self.step(false, true)?.name)
    }

    fn step(&mut self, descendant: bool, of_attribute: bool) -> Parsed<Step> {
        let mut step = Step {
            descendant,
            ..Step::child(self.name_test()?)
        };
        while self.eat("[") {
            let earlier = step.predicates.len();
            self.term(&mut step, earlier, of_attribute)?;
            while self.eat_word("and") {
                self.term(&mut step, earlier, of_attribute)?;
            }
            self.expect("]")?;
        }
        Ok(step)
    }

    /// Reads one test between brackets. The step had `earlier` predicates before these brackets.
    fn term(&mut self, step: &mut Step, earlier: usize, of_attribute: bool) -> Parsed<()> {
        let start = self.skip_space();
        let is_position = |test: &Predicate| matches!(test, Predicate::Position(_));
        let local = self.eat_call("local-name");
        if local || self.eat_call("namespace-uri") {
            self.eat(".");
            self.expect(")")?;
            self.expect("=")?;
            let value = self.literal()?;
            let span = start..self.at;
            if step.predicates[..earlier].iter().any(is_position) {
                return fail(span, "a name test after a position is not supported");
            }
            if local && !Parser::new(&value, self.namespaces).is_one_name() {
                return fail(span, format!("'{value}' cannot be a local name"));
            }
            let name = &mut step.name;
            let part = if local {
                &mut name.local
            } else {
                &mut name.namespace
            };
            return match part {
                Some(other) if *other != value => fail(
                    span,
                    format!("this step already requires '{other}', so it can never match"),
                ),
                _ => {
                    *part = Some(value);
                    Ok(())
                }
            };
        }
        if of_attribute {
            return fail(
                start..self.token_end(),
                "a predicate on an attribute can only test local-name() and namespace-uri()",
            );
        }
        if self.eat("@") {
            let name = self.attribute()?;
            let value = self.eat("=").then(|| self.literal()).transpose()?;
            step.predicates.push(Predicate::Attribute(name, value));
            return Ok(());
        }
        let position = self.position(start)?;
        if step.predicates[earlier..].iter().any(is_position) {
            return fail(start..self.at, "this predicate already has a position");
        }
        // In one pair of brackets, attribute tests do not thin out what a position counts.
        step.predicates
            .insert(earlier, Predicate::Position(position));
        Ok(())
    }

    fn position(&mut self, start: usize) -> Parsed<NonZeroU64> {
        let named = self.eat_call("position");
        if named {
            self.expect(")")?;
            self.expect("=")?;
        }
        self.skip_space();
        let digits = if named && self.rest().starts_with(['\'', '"']) {
            self.literal()?
        } else if self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            self.take_while(|c| c.is_ascii_digit() || c == '.').into()
        } else if self.refusal().is_some() {
            return self.unexpected("a position");
        } else {
            let what = match self.rest().chars().next() {
                Some('.' | '*') => "a test on an element's text is not supported",
                Some(c) if c.is_xml_name_start() => "a test on a child element is not supported",
                _ => "expected a test",
            };
            return fail(self.at..self.token_end(), format!("{what}; {PREDICATES}"));
        };
        let position = digits.trim().parse();
        position.or_else(|_| fail(start..self.at, "a position is a whole number from 1"))
    }

    fn name_test(&mut self) -> Parsed<NameTest> {
        let start = self.skip_space();
        let mut test = NameTest::any();
        if self.eat("Q{") {
            test.namespace = Some(self.take_while(|c| c != '}').to_owned());
            self.expect("}")?;
            test.local = self.name_or_star()?;
            return Ok(test);
        }
        let first = self.name_or_star()?;
        if !self.rest().starts_with(':') {
            test.namespace = first.as_ref().map(|_| String::new());
            test.local = first;
            return Ok(test);
        }
        let span = start..self.at;
        self.at += 1;
        test.local = self.name_or_star()?;
        if let Some(prefix) = first {
            let built_in = (prefix == "xml").then_some(XML_NAMESPACE);
            let Some(uri) = built_in.or_else(|| (self.namespaces)(&prefix)) else {
                let local = test.local().unwrap_or("*");
                let hint = format!("declare it, or write `*:{local}` for any namespace");
                return fail(span, format!("unknown prefix `{prefix}`; {hint}"));
            };
            test.namespace = Some(uri.to_owned());
            test.prefix = Some(prefix);
        }
        Ok(test)
    }

    fn name_or_star(&mut self) -> Parsed<Option<String>> {
        if self.rest().starts_with('*') {
            self.at += 1;
            return Ok(None);
        }
        let name = self.peek_name();
        let after = self.rest()[name.len()..].trim_start();
        if name.is_empty() || after.starts_with('(') || after.starts_with("::") {
            return self.unexpected("a name");
        }
        self.at += name.len();
        Ok(Some(name.to_owned()))
    }

    /// Reads a quoted string, in which a doubled quote stands for one.
    fn literal(&mut self) -> Parsed<String> {
        let start = self.skip_space();
        let Some(quote) = self.rest().chars().next().filter(|c| "'\"".contains(*c)) else {
            return self.unexpected("a value in quotes");
        };
        let mut value = String::new();
        loop {
            self.at += 1;
            value += self.take_while(|c| c != quote);
            if self.rest().is_empty() {
                return fail(start..self.at, "this quote is never closed");
            }
            self.at += 1;
            if !self.rest().starts_with(quote) {
                return Ok(value);
            }
            value.push(quote);
        }
    }

    fn end(&mut self) -> Parsed<()> {
        if self.skip_space() == self.text.len() {
            return Ok(());
        }
        self.unexpected("`/` or the end of the path")
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            return Ok(());
        }
        self.unexpected(&format!("`{token}`"))
    }

    fn unexpected<T>(&self, expected: &str) -> Parsed<T> {
        if let Some((length, message)) = self.refusal() {
            return fail(self.at..self.at + length, message);
        }
        let span = self.at..self.token_end();
        match &self.text[span.clone()] {
            "" => fail(span, format!("expected {expected}, but the path ends here")),
            found => fail(span, format!("expected {expected}, found `{found}`")),
        }
    }

    /// If XPath that we do not support comes next, its length and what to call it.
    fn refusal(&self) -> Option<(usize, String)> {
        let rest = self.rest();
        let name = self.peek_name();
        let after = rest[name.len()..].trim_start();
        let operators = ["!=", "<=", ">=", "<", ">", "=", "+", "-"];
        let (length, what, hint) = if ["or", "and", "div", "mod"].contains(&name) {
            (name.len(), format!("the operator `{name}`"), "")
        } else if !name.is_empty() && after.starts_with("::") {
            let hint = "; use `/`, `//` and `@`, which look forward only";
            (name.len(), format!("the axis `{name}::`"), hint)
        } else if !name.is_empty() && after.starts_with('(') {
            let hint = match name {
                "count" | "string" => {
                    " here; it can only enclose a whole expression, and only when reading"
                }
                "text" => " here; it can only end a path",
                "last" => "; one pass cannot know which sibling is the last",
                "name" => "; use local-name() and namespace-uri()",
                _ => "",
            };
            (name.len(), format!("`{name}()`"), hint)
        } else if let Some(operator) = operators.iter().find(|o| rest.starts_with(**o)) {
            (
                operator.len(),
                format!("the operator `{operator}`"),
                " here",
            )
        } else if rest.starts_with("..") {
            (2, "the parent step `..`".to_owned(), "")
        } else {
            let what = match rest.chars().next()? {
                '|' => "the union operator `|`",
                '$' => "a variable",
                '(' => "grouping with parentheses",
                _ => return None,
            };
            (1, what.to_owned(), "")
        };
        Some((length, format!("{what} is not supported{hint}")))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_space(&mut self) -> usize {
        self.take_while(char::is_whitespace);
        self.at
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn peek_name(&self) -> &'a str {
        let rest = self.rest();
        if !rest.starts_with(|c: char| c.is_xml_name_start()) {
            return "";
        }
        let length = rest.find(|c: char| c == ':' || !c.is_xml_name());
        &rest[..length.unwrap_or(rest.len())]
    }

    fn is_one_name(&self) -> bool {
        !self.text.is_empty() && self.peek_name() == self.text
    }

    /// Where the next name, or else the next character, ends.
    fn token_end(&self) -> usize {
        let first = self.rest().chars().next().map_or(0, char::len_utf8);
        self.at + self.peek_name().len().max(first)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.skip_space();
        self.peek_name() == word && self.eat(word)
    }

    /// Reads a function's name and its opening parenthesis, or nothing.
    fn eat_call(&mut self, function: &str) -> bool {
        let start = self.skip_space();
        let found = self.eat_word(function) && self.eat("(");
        if !found {
            self.at = start;
        }
        found
    }
}
