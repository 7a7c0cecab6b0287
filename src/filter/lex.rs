//! Cuts a filter's text into tokens.

use std::borrow::Cow;
use std::ops::Range;

use xmlparser::XmlCharExt;

use super::{FilterError, Order};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    Number,
    SingleQuoted,
    DoubleQuoted,
    Equal,
    NotEqual,
    Order(Order),
    Ampersand,
    Open,
    Close,
    Comma,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is(self, keyword: &str) -> bool {
        self.kind == Kind::Word && self.text.eq_ignore_ascii_case(keyword)
    }

    pub fn is_quoted(self) -> bool {
        matches!(self.kind, Kind::SingleQuoted | Kind::DoubleQuoted)
    }

    /// The text without its quotes, if it has any.
    pub fn content(self) -> Cow<'a, str> {
        let doubled = match self.kind {
            Kind::SingleQuoted => "''",
            Kind::DoubleQuoted => "\"\"",
            _ => return self.text.into(),
        };
        let inner = &self.text[1..self.text.len() - 1];
        if inner.as_bytes().contains(&doubled.as_bytes()[0]) {
            inner.replace(doubled, &doubled[1..]).into()
        } else {
            inner.into()
        }
    }
}

pub(super) fn starts_word(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

pub(super) fn continues_word(letter: char) -> bool {
    letter.is_alphanumeric() || (letter != ':' && letter.is_xml_name())
}

/// The first token at or after `from`.
pub(super) fn token(source: &str, from: usize) -> Result<Token<'_>, FilterError> {
    let rest = source[from..].trim_start();
    let start = source.len() - rest.len();
    let fail = |length: usize, message: &str| {
        Err(FilterError::new(source, start..start + length, message))
    };
    let Some(first) = rest.chars().next() else {
        return Ok(Token {
            kind: Kind::End,
            text: "",
            start: from,
        });
    };
    let (kind, length) = match rest.as_bytes() {
        [b'&', b'&', ..] => return fail(2, "write `and` in place of `&&`"),
        [b'|', b'|', ..] => return fail(2, "write `or` in place of `||`"),
        [b'=', b'>', ..] => return fail(2, "write `>=` in place of `=>`"),
        [b'=', b'<', ..] => return fail(2, "write `<=` in place of `=<`"),
        [b'=', b'=', ..] => (Kind::Equal, 2),
        [b'!', b'=', ..] | [b'<', b'>', ..] => (Kind::NotEqual, 2),
        [b'<', b'=', ..] => (Kind::Order(Order::AtMost), 2),
        [b'>', b'=', ..] => (Kind::Order(Order::AtLeast), 2),
        [b'!', ..] => return fail(1, "write `not` in place of `!`"),
        [b'=', ..] => (Kind::Equal, 1),
        [b'<', ..] => (Kind::Order(Order::Less), 1),
        [b'>', ..] => (Kind::Order(Order::Greater), 1),
        [b'&', ..] => (Kind::Ampersand, 1),
        [b'(', ..] => (Kind::Open, 1),
        [b')', ..] => (Kind::Close, 1),
        [b',', ..] => (Kind::Comma, 1),
        [quote @ (b'\'' | b'"'), ..] => match quoted_length(rest.as_bytes(), *quote) {
            Some(length) if *quote == b'"' => (Kind::DoubleQuoted, length),
            Some(length) => (Kind::SingleQuoted, length),
            None => {
                let message = format!(
                    "this string has no closing {first}; to put a quote inside a string, write it twice"
                );
                return fail(rest.len(), &message);
            }
        },
        // A date or time with no quotes comes out whole, so that the error can show it whole.
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => (
            Kind::Number,
            length_while(rest, |c| c.is_alphanumeric() || "+-.:_".contains(c)),
        ),
        _ if starts_word(first) => (Kind::Word, length_while(rest, continues_word)),
        _ => return fail(first.len_utf8(), &stray(first)),
    };
    Ok(Token {
        kind,
        text: &rest[..length],
        start,
    })
}

fn length_while(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    text.find(|letter| !wanted(letter)).unwrap_or(text.len())
}

fn quoted_length(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr(quote, &text[at..])? + 1;
        if text.get(at) != Some(&quote) {
            return Some(at);
        }
        at += 1;
    }
}

fn stray(letter: char) -> String {
    match letter {
        '‘' | '’' | '“' | '”' | '„' | '`' | '´' => {
            format!("{letter} is not a quote here; write a straight one, '")
        }
        '[' | '{' => "a list goes in round brackets, as in State in ('WA', 'OR')".into(),
        '#' | ':' => "a name with a namespace goes in double quotes, as in \"urn:shop#Total\", \
                      and a string in single ones"
            .into(),
        '/' | '@' => "a filter tests properties, not paths; promote the path to a property and \
                      name that"
            .into(),
        _ => format!("{letter:?} has no meaning in a filter"),
    }
}
