//! XML Schema's patterns: texts that match one, and whether a short text does.

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

/// The longest sample, and the most work that a pattern may take.
pub(super) const MAX_LENGTH: usize = 100_000;

/// Whether `text`, which must be ASCII and under 64 bytes to pass, matches `pattern`.
pub(super) fn is_match(pattern: &str, text: &str) -> bool {
    let ends_of = |hir| ends(&hir, text.as_bytes(), 1, &mut 0);
    text.is_ascii()
        && text.len() < 64
        && regex_syntax::parse(&translate(pattern)).is_ok_and(|hir| ends_of(hir) >> text.len() == 1)
}

/// The places in `text` where a match of `hir` can end, if it begins at one of `starts`. Each is a bit.
fn ends(hir: &Hir, text: &[u8], starts: u64, work: &mut usize) -> u64 {
    *work += 1;
    let advance = |length: usize, fits: &dyn Fn(&[u8]) -> bool| {
        let places = (0..text.len()).filter(|at| starts >> at & 1 == 1);
        let fitting = places.filter(|&at| text.get(at..at + length).is_some_and(fits));
        fitting.fold(0_u64, |ends, at| ends | 1 << (at + length))
    };
    match hir.kind() {
        _ if *work > MAX_LENGTH => 0,
        HirKind::Empty | HirKind::Look(_) => starts,
        HirKind::Literal(literal) => advance(literal.0.len(), &|bytes| *bytes == *literal.0),
        HirKind::Class(Class::Bytes(_)) => 0,
        HirKind::Class(Class::Unicode(class)) => advance(1, &|bytes| has(class, bytes[0].into())),
        HirKind::Capture(capture) => ends(&capture.sub, text, starts, work),
        HirKind::Concat(parts) => {
            (parts.iter()).fold(starts, |at, part| ends(part, text, at, work))
        }
        HirKind::Alternation(options) => {
            (options.iter()).fold(0, |all, option| all | ends(option, text, starts, work))
        }
        HirKind::Repetition(repetition) => {
            // After as many rounds as there are places, another changes nothing.
            let [min, max] = [repetition.min, repetition.max.unwrap_or(64)].map(|it| it.min(64));
            let mut once = |at| ends(&repetition.sub, text, at, work);
            let required = (0..min).fold(starts, |at, _| once(at));
            (min..max).fold(required, |all, _| all | once(all))
        }
    }
}

fn has(class: &ClassUnicode, c: char) -> bool {
    class
        .iter()
        .any(|range| (range.start()..=range.end()).contains(&c))
}

/// Texts that match an XML Schema pattern, of at least `length` characters if it allows.
pub(super) fn matching(pattern: &str, length: usize) -> Vec<String> {
    let Ok(hir) = regex_syntax::parse(&translate(pattern)) else {
        return Vec::new();
    };
    let texts = ["A1a", "0", "9"].into_iter().filter_map(|liked| {
        let mut shortest = Matcher {
            text: String::new(),
            liked,
            spare: 0,
            work: 0,
        };
        shortest.write(&hir)?;
        let spare = length.max(1).saturating_sub(shortest.text.chars().count());
        let mut padded = Matcher {
            text: String::new(),
            liked,
            spare,
            work: 0,
        };
        padded.write(&hir)?;
        Some([padded.text, shortest.text])
    });
    texts.flatten().collect()
}

/// Rewrites what XML Schema's patterns have and Rust's lack, or read differently.
fn translate(pattern: &str) -> String {
    let pattern = pattern
        .replace(r"\p{IsBasicLatin}", "[ -~]")
        .replace(r"\p{IsLatin-1Supplement}", "[\u{a0}-\u{ff}]");
    let (mut out, mut classes) = (String::new(), 0_usize);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek().copied()) {
            ('\\', Some(escaped)) => {
                chars.next();
                match escaped {
                    'i' => out += "[A-Za-z_:]",
                    'I' => out += "[^A-Za-z_:]",
                    'c' => out += r"[A-Za-z0-9_:.\-]",
                    'C' => out += r"[^A-Za-z0-9_:.\-]",
                    _ => out.extend(['\\', escaped]),
                }
            }
            ('-', Some('[')) if classes > 0 => out += "--",
            ('^', _) if classes > 0 => out.push(c),
            ('^' | '$' | '&' | '~', _) => out.extend(['\\', c]),
            _ => {
                classes = (classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                out.push(c);
            }
        }
    }
    out
}

struct Matcher<'a> {
    text: String,
    /// The characters to take from a class, if it has one of them.
    liked: &'a str,
    /// How many characters to add by repeating more than is required.
    spare: usize,
    work: usize,
}

impl Matcher<'_> {
    fn write(&mut self, hir: &Hir) -> Option<()> {
        self.work += 1;
        if self.work > MAX_LENGTH || self.text.len() > MAX_LENGTH {
            return None;
        }
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += str::from_utf8(&literal.0).ok()?,
            HirKind::Class(Class::Bytes(_)) => return None,
            HirKind::Class(Class::Unicode(class)) => {
                let starts = class
                    .iter()
                    .map(|range| range.start())
                    .filter(|c| !c.is_control());
                let c = self
                    .liked
                    .chars()
                    .chain('!'..='~')
                    .find(|&c| has(class, c))
                    .or(starts.min())?;
                self.text.push(c);
            }
            HirKind::Capture(capture) => self.write(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(options) => self.write(options.first()?)?,
            HirKind::Repetition(repetition) => {
                (0..repetition.min).try_for_each(|_| self.write(&repetition.sub))?;
                for _ in repetition.min..repetition.max.unwrap_or(u32::MAX) {
                    if self.spare == 0 {
                        break;
                    }
                    let (before, spare) = (self.text.len(), std::mem::take(&mut self.spare));
                    self.write(&repetition.sub)?;
                    self.spare = spare.saturating_sub(self.text[before..].chars().count());
                    if self.text.len() == before {
                        break;
                    }
                }
            }
        }
        Some(())
    }
}
