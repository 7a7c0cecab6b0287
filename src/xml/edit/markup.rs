//! Follows well-formed XML just closely enough to know where a character reference may stand.

/// The construct that the next character belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Markup {
    #[default]
    Text,
    /// After `<`.
    Open,
    /// After `<!`.
    Bang,
    /// After `<!-`.
    BangDash,
    Tag,
    /// Inside this quote, in a tag.
    Value(char),
    /// A DOCTYPE or a declaration within it, and the quote that is open, if any.
    Declaration(Option<char>),
    /// The number counts the closing characters just seen: `-`, `]` or `?`.
    Comment(u8),
    Cdata(u8),
    Instruction(u8),
}

impl Markup {
    #[inline]
    pub(super) fn after(self, c: char) -> Markup {
        use Markup::*;
        match (self, c) {
            (Text, '<') => Open,
            (Open, '!') => Bang,
            (Open, '?') => Instruction(0),
            (Open, _) => Tag,
            (Bang, '-') => BangDash,
            (Bang, '[') => Cdata(0),
            (Bang, _) => Declaration(None),
            (BangDash, _) => Comment(0),
            (Tag, '"' | '\'') => Value(c),
            (Value(quote), _) if c == quote => Tag,
            (Declaration(None), '"' | '\'') => Declaration(Some(c)),
            (Declaration(Some(quote)), _) if c == quote => Declaration(None),
            (Declaration(None), '[') => Text,
            (Tag | Declaration(None) | Comment(2) | Cdata(2) | Instruction(1), '>') => Text,
            (Comment(seen), '-') => Comment(2.min(seen + 1)),
            (Comment(_), _) => Comment(0),
            (Cdata(seen), ']') => Cdata(2.min(seen + 1)),
            (Cdata(_), _) => Cdata(0),
            (Instruction(_), _) => Instruction(u8::from(c == '?')),
            (Text | Tag | Value(_) | Declaration(_), _) => self,
        }
    }

    /// XML that means `c` here, in ASCII; or, where there is none, what this place is called.
    pub(super) fn reference(self, c: char) -> Result<String, &'static str> {
        let code = u32::from(c);
        match self {
            Markup::Text | Markup::Value(_) => Ok(format!("&#x{code:X};")),
            Markup::Cdata(_) => Ok(format!("]]>&#x{code:X};<![CDATA[")),
            Markup::Open | Markup::Tag => Err("a name"),
            Markup::Bang | Markup::Declaration(_) => Err("the DOCTYPE"),
            Markup::BangDash | Markup::Comment(_) => Err("a comment"),
            Markup::Instruction(_) => Err("a processing instruction"),
        }
    }
}
