//! The patterns of `like`.

use super::text::fold_char;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Literal(char),
    /// `_`
    One,
    /// `%`
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pattern(pub Vec<Piece>);

impl Pattern {
    /// Gives `None` if `escape` stands before anything but `%`, `_` or itself.
    pub fn parse(text: &str, escape: Option<char>) -> Option<Pattern> {
        let mut pieces = Vec::with_capacity(text.len());
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            pieces.push(match letter {
                _ if Some(letter) == escape => Piece::Literal(
                    letters
                        .next()
                        .filter(|&next| matches!(next, '%' | '_') || next == letter)?,
                ),
                '%' => Piece::Any,
                '_' => Piece::One,
                _ => Piece::Literal(letter),
            });
        }
        Some(Pattern(pieces))
    }

    /// The text that parses back to this pattern, and the escape character if it needs one.
    pub fn spelling(&self) -> (String, Option<char>) {
        let is_wild = |piece: &Piece| matches!(piece, Piece::Literal('%' | '_'));
        let escape = self.0.iter().any(is_wild).then_some('\\');
        let mut text = String::new();
        for piece in &self.0 {
            if is_wild(piece) || *piece == Piece::Literal('\\') {
                text.extend(escape);
            }
            text.push(match *piece {
                Piece::Literal(letter) => letter,
                Piece::One => '_',
                Piece::Any => '%',
            });
        }
        (text, escape)
    }

    /// The pattern with no case and no trailing spaces.
    pub fn folded(&self) -> Pattern {
        let spaces = self.0.iter().rev();
        let spaces = spaces.take_while(|&&piece| piece == Piece::Literal(' '));
        let kept = &self.0[..self.0.len() - spaces.count()];
        let fold = |&piece| match piece {
            Piece::Literal(letter) => Piece::Literal(fold_char(letter)),
            wild => wild,
        };
        Pattern(kept.iter().map(fold).collect())
    }

    /// The characters before the first wildcard.
    pub fn prefix(&self) -> impl Iterator<Item = char> {
        self.0.iter().map_while(|piece| match piece {
            Piece::Literal(letter) => Some(*letter),
            _ => None,
        })
    }

    /// Only the latest `%` is ever widened, so the time is at most the product of the lengths.
    pub fn matches(&self, mut text: impl Iterator<Item = char> + Clone) -> bool {
        let mut pieces = self.0.iter();
        let mut retry = None;
        loop {
            let fits = match pieces.next() {
                Some(Piece::Any) => {
                    retry = Some((pieces.clone(), text.clone()));
                    true
                }
                Some(Piece::One) => text.next().is_some(),
                Some(&Piece::Literal(letter)) => text.next() == Some(letter),
                None if text.next().is_none() => return true,
                None => false,
            };
            if !fits {
                let Some((rest, from)) = &mut retry else {
                    return false;
                };
                if from.next().is_none() {
                    return false;
                }
                (pieces, text) = (rest.clone(), from.clone());
            }
        }
    }
}
