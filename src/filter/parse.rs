//! Parses a filter and checks its types in the same pass.

use super::lex::{self, Kind, Token};
use super::pattern::Pattern;
use super::{Constant, Expr, FilterError, Op, Test, quote_value};
use crate::context::{PropertyId, Schema, Type, Value};

type Parsed<T> = Result<T, FilterError>;

pub(super) fn parse(source: &str, schema: &Schema, nesting: usize) -> Parsed<Expr> {
    let mut parser = Parser {
        source,
        schema,
        next: lex::token(source, 0)?,
        depth: 0,
        nesting,
    };
    if parser.next.kind == Kind::End {
        let message = "the filter is empty; write `true` to match every message";
        return Err(parser.error(parser.next, message));
    }
    let expr = parser.any_of()?;
    match parser.next.kind {
        Kind::End => Ok(expr),
        Kind::Close => Err(parser.error(parser.next, "this `)` closes nothing")),
        _ => Err(parser.expected("`and`, `or` or the end of the filter")),
    }
}

struct Parser<'a> {
    source: &'a str,
    schema: &'a Schema,
    next: Token<'a>,
    depth: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn any_of(&mut self) -> Parsed<Expr> {
        self.joined("or", Self::all_of, Expr::Or)
    }

    fn all_of(&mut self) -> Parsed<Expr> {
        self.joined("and", Self::term, Expr::And)
    }

    fn joined(
        &mut self,
        keyword: &str,
        part: fn(&mut Self) -> Parsed<Expr>,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Parsed<Expr> {
        let first = part(self)?;
        if !self.next.is(keyword) {
            return Ok(first);
        }
        let mut parts = Vec::with_capacity(4);
        parts.push(first);
        while self.skip(keyword)? {
            parts.push(part(self)?);
        }
        Ok(join(parts))
    }

    fn term(&mut self) -> Parsed<Expr> {
        if self.next.kind == Kind::Open {
            let open = self.advance()?;
            let inner = self.nested(open, Self::any_of)?;
            return match self.next.kind {
                Kind::Close => self.advance().map(|_| inner),
                Kind::End => Err(self.error(open, "this `(` is never closed")),
                _ => Err(self.expected("`and`, `or` or `)`")),
            };
        }
        let first = self.name()?;
        // Before an operator, a keyword is the name of a property.
        if self.at_operator() {
            self.test(first)
        } else if first.is("not") {
            self.nested(first, Self::term).map(Expr::negated)
        } else if first.is("true") || first.is("false") {
            Ok(Expr::Always(first.is("true")))
        } else if first.is("exists") {
            self.exists()
        } else if first.is("and") || first.is("or") {
            Err(self.error(first, format!("expected a test before `{}`", first.text)))
        } else {
            self.test(first)
        }
    }

    fn nested(&mut self, at: Token<'_>, inner: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.depth == self.nesting {
            let limit = self.nesting;
            let message = format!(
                "the filter is nested deeper than the limit of {limit}; `limits.filter_nesting` raises it, up to {}",
                super::Filter::MAX_NESTING
            );
            return Err(self.error(at, message));
        }
        self.depth += 1;
        let expr = inner(self);
        self.depth -= 1;
        expr
    }

    fn exists(&mut self) -> Parsed<Expr> {
        let bracketed = self.skip_kind(Kind::Open)?;
        let name = self.name()?;
        let property = self.property(name)?;
        if bracketed && !self.skip_kind(Kind::Close)? {
            return Err(self.expected("`)`"));
        }
        let op = Op::Exists;
        Ok(Expr::Test(Test { property, op }))
    }

    fn name(&mut self) -> Parsed<Token<'a>> {
        match self.next.kind {
            Kind::Word | Kind::DoubleQuoted => self.advance(),
            Kind::Number | Kind::SingleQuoted => Err(self.error(
                self.next,
                "a test starts with a property and ends with a value, as in Total > 100",
            )),
            _ => Err(self.expected("a property")),
        }
    }

    fn property(&self, name: Token<'_>) -> Parsed<PropertyId> {
        let id = self.schema.find(&name.content());
        let id = id.map_err(|error| self.error(name, error.to_string()))?;
        match self.schema[id].unpromotable() {
            None => Ok(id),
            Some(reason) => {
                let key = self.schema.key(id);
                let message = format!("{key} is never promoted, so it cannot route: {reason}");
                Err(self.error(name, message))
            }
        }
    }

    fn test(&mut self, name: Token<'_>) -> Parsed<Expr> {
        let property = self.property(name)?;
        let mut negated = self.skip("not")?;
        let operator = self.next;
        let op = if self.skip("in")? {
            Op::In(self.list(property)?)
        } else if self.skip("between")? {
            let low = self.constant(property)?;
            if !self.skip("and")? {
                return Err(self.expected("`and` and the upper end of the range"));
            }
            Op::Between(low, self.constant(property)?)
        } else if self.skip("like")? {
            self.require(property, Type::String, operator)?;
            Op::Like(self.pattern()?)
        } else if negated {
            return Err(self.expected("`in`, `between` or `like` after `not`"));
        } else if self.at_operator() {
            self.advance()?;
            negated = operator.kind == Kind::NotEqual;
            match operator.kind {
                Kind::Order(order) => Op::Order(order, self.constant(property)?),
                Kind::Ampersand => self.mask(property, operator)?,
                _ => Op::Equal(self.constant(property)?),
            }
        } else if operator.is("is") || operator.is("exists") {
            let name = name.text;
            let message = format!("write `exists {name}`, or `not exists {name}` for absence");
            return Err(self.error(operator, message));
        } else if self.schema[property].kind == Type::Bool {
            Op::Equal(Value::Bool(true).into())
        } else {
            return Err(self.expected("an operator: ==, !=, <, <=, >, >=, in, between, like or &"));
        };
        let test = Expr::Test(Test { property, op });
        Ok(if negated { test.negated() } else { test })
    }

    fn list(&mut self, property: PropertyId) -> Parsed<Vec<Constant>> {
        if !self.skip_kind(Kind::Open)? {
            return Err(self.expected("a list in brackets, such as ('WA', 'OR')"));
        }
        let mut constants = vec![self.constant(property)?];
        while self.skip_kind(Kind::Comma)? {
            constants.push(self.constant(property)?);
        }
        if !self.skip_kind(Kind::Close)? {
            return Err(self.expected("`,` or `)`"));
        }
        Ok(constants)
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let pattern = self.quoted("a pattern in quotes, such as 'A%'")?;
        let mut escape = None;
        if self.skip("escape")? {
            let token = self.quoted("a character in quotes, such as '!'")?;
            let only = token.content().parse::<char>();
            escape = Some(only.map_err(|_| self.error(token, "the escape is one character"))?);
        }
        Pattern::parse(&pattern.content(), escape).ok_or_else(|| {
            let message = "the escape character can only stand before %, _ or itself";
            self.error(pattern, message)
        })
    }

    fn mask(&mut self, property: PropertyId, operator: Token<'_>) -> Parsed<Op> {
        self.require(property, Type::Int, operator)?;
        let bits = (self.next.kind == Kind::Number).then(|| whole_number(self.next.text));
        let Some(mask) = bits.flatten() else {
            return Err(self.expected("a mask, such as 6 or 0x06"));
        };
        self.advance()?;
        if self.at_operator() {
            let message = "`P & mask` is a whole test, which holds if any of the bits is set; \
                           put `not` before it to ask for none";
            return Err(self.error(self.next, message));
        }
        Ok(Op::Mask(mask))
    }

    fn require(&self, property: PropertyId, kind: Type, operator: Token<'_>) -> Parsed<()> {
        if self.schema[property].kind == kind {
            return Ok(());
        }
        let (is, symbol) = (self.is_a(property), operator.text);
        Err(self.error(operator, format!("{is}, and `{symbol}` works on {kind}s")))
    }

    fn constant(&mut self, property: PropertyId) -> Parsed<Constant> {
        let token = self.next;
        if !token.is_quoted() && !matches!(token.kind, Kind::Number | Kind::Word) {
            return Err(self.expected("a value"));
        }
        let kind = self.schema[property].kind;
        let text = token.content();
        let value = match kind {
            Type::String | Type::Date | Type::Time | Type::DateTime if !token.is_quoted() => None,
            Type::Int => whole_number(text.trim_ascii()).map(Value::Int),
            _ => kind.parse(&text, self.schema.zone()).ok(),
        };
        match value {
            Some(Value::Double(number)) if number.is_nan() => {
                Err(self.error(token, "NaN is neither equal to, above nor below any value"))
            }
            // It could not be displayed in a form that parses back.
            Some(Value::DateTime(instant)) if instant.year() < 0 => {
                Err(self.error(token, "in UTC this lies before the year 0000"))
            }
            Some(value) => self.advance().map(|_| value.into()),
            None => Err(self.error(token, self.misfit(property, token))),
        }
    }

    /// Why `token` is no value for `property`, and what to write.
    #[cold]
    fn misfit(&self, property: PropertyId, token: Token<'_>) -> String {
        let (key, kind) = (self.schema.key(property), self.schema[property].kind);
        let (is, quoted) = (self.is_a(property), quote_value(token.text.into()));
        if token.is("null") {
            return format!("write `exists {key}`, or `not exists {key}` for absence");
        }
        if token.kind == Kind::Word && self.schema.find(token.text).is_ok() {
            return format!("{key} can be compared with a value, but not with another property");
        }
        match (kind, token.kind) {
            (Type::String, Kind::Number) => {
                format!("{is}; write {quoted} in quotes, or declare {key} as an int or a decimal")
            }
            (Type::String, _) => format!("{is}; write {quoted} in quotes"),
            (Type::Bool, _) => format!("{is}; compare it with true or false"),
            (Type::Int | Type::Decimal | Type::Double, found) if found != Kind::Number => {
                format!("{is}; compare it with a number")
            }
            _ if kind.parse(token.text, self.schema.zone()).is_ok() => {
                format!("{is}; write {quoted} in quotes")
            }
            _ => format!("{key} needs {}", kind.described()),
        }
    }

    fn is_a(&self, property: PropertyId) -> String {
        let kind = self.schema[property].kind;
        let article = if kind == Type::Int { "an" } else { "a" };
        format!("{} is {article} {kind}", self.schema.key(property))
    }

    fn at_operator(&self) -> bool {
        matches!(
            self.next.kind,
            Kind::Equal | Kind::NotEqual | Kind::Order(_) | Kind::Ampersand
        )
    }

    fn quoted(&mut self, wanted: &str) -> Parsed<Token<'a>> {
        if self.next.is_quoted() {
            self.advance()
        } else {
            Err(self.expected(wanted))
        }
    }

    fn advance(&mut self) -> Parsed<Token<'a>> {
        let following = lex::token(self.source, self.next.span().end)?;
        Ok(std::mem::replace(&mut self.next, following))
    }

    fn skip(&mut self, keyword: &str) -> Parsed<bool> {
        Ok(self.next.is(keyword) && self.skip_kind(Kind::Word)?)
    }

    fn skip_kind(&mut self, kind: Kind) -> Parsed<bool> {
        let found = self.next.kind == kind;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expected(&self, wanted: &str) -> FilterError {
        let ending = match self.next.kind {
            Kind::End => ", but the filter ends here",
            _ => "",
        };
        self.error(self.next, format!("expected {wanted}{ending}"))
    }

    fn error(&self, at: Token<'_>, message: impl Into<String>) -> FilterError {
        FilterError::new(self.source, at.span(), message)
    }
}

/// Reads `42`, `42.00` or `0x2A`. Hexadecimal gives the bits, so it can set the sign bit.
fn whole_number(text: &str) -> Option<i64> {
    if let Some(digits) = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        return u64::from_str_radix(digits, 16).ok().map(u64::cast_signed);
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_whole = fraction.bytes().all(|digit| digit == b'0');
    whole.parse().ok().filter(|_| is_whole)
}
