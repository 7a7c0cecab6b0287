//! A context in the form that matching reads: encoded values, lane codes and tokens.

use super::Shared;
use super::attribute::{Attribute, Flags, Wants};
use super::datum::{self, Datum, Short};
use super::screen::{self, Lanes, ones};
use super::token::{LONGEST_AFFIX, Probe, Tokens};
use crate::context::{Context, PropertyId, Role, Stored, Value};
use crate::filter;

/// One value of the event.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    pub start: Short,
    /// The number of the event that it belongs to, which spares clearing a large table.
    event: u64,
    /// Where all its words are, if it is not short.
    place: usize,
    /// One more than the place in `earlier` of the attribute's previous value, or zero.
    previous: u32,
    pub is_nan: bool,
}

/// A fact that is true of the event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Token {
    pub hash: u64,
    pub class: u8,
    /// What to look for in a bucket of ranges.
    pub word: u64,
    /// If a `many` property has several such words: where they all are in `sought`, in order.
    several: (u32, u32),
}

pub(super) struct Event {
    pub lanes: Lanes,
    pub tokens: Vec<Token>,
    number: u64,
    /// Each attribute's last value.
    latest: Box<[Held]>,
    earlier: Vec<Held>,
    words: Vec<u64>,
    sought: Vec<u64>,
    /// Whether a hash may occur twice among the tokens.
    repeats: bool,
    folded: String,
}

impl Event {
    pub fn new(attributes: usize) -> Event {
        Event {
            lanes: Lanes::default(),
            tokens: Vec::new(),
            number: 0,
            latest: vec![Held::default(); attributes].into(),
            earlier: Vec::new(),
            words: Vec::new(),
            sought: Vec::new(),
            repeats: false,
            folded: String::new(),
        }
    }

    /// Takes in those promoted values of `context` that some subscription names.
    #[inline(always)]
    pub fn load(&mut self, shared: &Shared, context: &Context<'_>) {
        self.number += 1;
        self.lanes = Lanes::default();
        self.tokens.clear();
        self.earlier.clear();
        self.words.clear();
        self.repeats = false;

        let is_native = context.schema().is(&shared.schema);
        let (text, wants) = (context.text.as_bytes(), shared.wants.as_chunks::<2>().0);
        for slot in context.slots.iter().filter(|s| s.role == Role::Promoted) {
            let mut property = PropertyId(slot.id);
            if !is_native {
                match filter::counterpart(property, context.schema(), &shared.schema) {
                    Some(own) => property = own,
                    None => continue,
                }
            }
            let [plain, folded] = &wants[property.index()];
            if plain.flags().is_named() {
                // The bytes will do, which spares checking them as UTF-8 again.
                let held = match &slot.value {
                    Stored::Input(span) => {
                        self.hold(&context.input[span.start..], span.end - span.start)
                    }
                    Stored::Text(span) => self.hold(&text[span.start..], span.end - span.start),
                    Stored::Scalar(value) => Held {
                        start: Short::of_value(value),
                        is_nan: matches!(value, Value::Double(number) if number.is_nan()),
                        ..Held::default()
                    },
                };
                self.add(shared, Attribute::new(property, false), plain, held);
            }
            if folded.flags().is_named() {
                let value = slot.value.value(&context.text, context.input);
                self.add_folded(shared, Attribute::new(property, true), value);
            }
        }
        if self.repeats {
            self.merge_tokens();
        }
    }

    /// The attribute's last value, which is only meaningful if the event has one.
    #[inline]
    pub fn latest(&self, attribute: Attribute) -> (&Held, bool) {
        let held = &self.latest[attribute.index()];
        (held, held.event == self.number)
    }

    #[inline]
    pub fn values(&self, attribute: Attribute) -> impl Iterator<Item = &Held> {
        let (latest, is_present) = self.latest(attribute);
        std::iter::successors(is_present.then_some(latest), |held| {
            self.earlier.get((held.previous as usize).wrapping_sub(1))
        })
    }

    #[inline]
    pub fn datum<'a>(&'a self, held: &'a Held) -> Datum<'a> {
        held.datum(&self.words)
    }

    /// The words to look for in the bucket of the token at this place, in order.
    #[inline]
    pub fn sought(&self, token: u32) -> &[u64] {
        let token = &self.tokens[token as usize];
        match token.several {
            (_, 0) => std::slice::from_ref(&token.word),
            (start, end) => &self.sought[start as usize..end as usize],
        }
    }

    /// Takes the string of `len` bytes at the start of `bytes`.
    #[inline(always)]
    fn hold(&mut self, bytes: &[u8], len: usize) -> Held {
        let place = self.words.len();
        if len > Short::MOST {
            datum::push_bytes(&mut self.words, &bytes[..len]);
        }
        Held {
            start: Short::of_bytes(bytes, len),
            place,
            ..Held::default()
        }
    }

    #[inline(never)]
    fn add_folded(&mut self, shared: &Shared, attribute: Attribute, value: Value<'_>) {
        let mut folded = std::mem::take(&mut self.folded);
        filter::fold_into(&mut folded, value.as_str().unwrap_or_default());
        let held = self.hold(folded.as_bytes(), folded.len());
        self.add(shared, attribute, &shared.wants[attribute.index()], held);
        self.folded = folded;
    }

    #[inline(always)]
    fn add(&mut self, shared: &Shared, attribute: Attribute, wants: &Wants, mut held: Held) {
        let latest = &mut self.latest[attribute.index()];
        if latest.event == self.number {
            self.earlier.push(*latest);
            held.previous = self.earlier.len() as u32;
            self.repeats = true;
        }
        held.event = self.number;
        *latest = held;

        let (flags, word) = (wants.flags(), u64::from_be(held.start.words[0]));
        if flags.is_hashed() {
            let rest = match held.start.len {
                ..=Short::MOST => &[],
                _ => &self.words[held.place + 2..],
            };
            let hash = shared.tokens.equal(attribute, held.start, rest);
            self.lanes.set(flags.hash_lane(), screen::hash_code(hash));
            if flags.equal() {
                shared.table.prefetch(hash);
                self.tokens
                    .push(Token::new(Probe::Equal, attribute, hash, 0));
            }
        }
        if flags.order_lane() != 0 {
            let code = screen::order_code(word, wants.origin());
            self.lanes.set(flags.order_lane(), code);
        }
        if flags.range_levels() & 1 != 0 {
            let hash = shared.tokens.range(attribute, 0, Datum::new(&[], 0));
            let probe = Probe::Range { level: 0 };
            self.tokens.push(Token::new(probe, attribute, hash, word));
        }
        if flags.has_rare_probes() {
            self.add_rare_tokens(shared, attribute, flags);
        }
    }

    #[inline(never)]
    fn add_rare_tokens(&mut self, shared: &Shared, attribute: Attribute, flags: Flags) {
        self.repeats |= flags.gram_lengths() != 0;
        let value = self.latest[attribute.index()].datum(&self.words);
        let mut emit = |probe, hash, word| {
            shared.table.prefetch(hash);
            self.tokens.push(Token::new(probe, attribute, hash, word));
        };
        let wants = &shared.wants[attribute.index()];
        rare_tokens(&shared.tokens, attribute, wants, flags, value, &mut emit);
    }

    /// Leaves one token for each bucket, so that none is searched twice.
    #[inline(never)]
    fn merge_tokens(&mut self) {
        self.tokens.sort_unstable();
        self.sought.clear();
        self.tokens.dedup_by(|next, kept| {
            let is_same = (next.hash, next.class) == (kept.hash, kept.class);
            if is_same && next.word != kept.word {
                if kept.several.1 == 0 {
                    kept.several.0 = self.sought.len() as u32;
                    self.sought.push(kept.word);
                }
                self.sought.push(next.word);
                kept.several.1 = self.sought.len() as u32;
            }
            is_same
        });
    }
}

impl Held {
    #[inline]
    fn datum<'a>(&'a self, words: &'a [u64]) -> Datum<'a> {
        match self.start.len {
            len @ ..=Short::MOST => Datum::new(&self.start.words, len),
            len => Datum::new(&words[self.place..], len),
        }
    }
}

impl Token {
    #[inline]
    fn new(probe: Probe, attribute: Attribute, hash: u64, word: u64) -> Token {
        Token {
            hash,
            class: probe.class(attribute),
            word,
            several: (0, 0),
        }
    }
}

fn rare_tokens(
    tokens: &Tokens,
    attribute: Attribute,
    wants: &Wants,
    flags: Flags,
    value: Datum<'_>,
    emit: &mut impl FnMut(Probe, u64, u64),
) {
    for level in ones(flags.range_levels() & !1) {
        let hash = tokens.range(attribute, level, value);
        emit(Probe::Range { level }, hash, value.word(level));
    }
    let mut emit = |probe, bytes: &[u8]| emit(probe, tokens.other(attribute, probe, bytes), 0);
    if flags.present() {
        emit(Probe::Present, &[]);
    }
    if flags.bits() {
        for place in ones(wants.starts() & datum::bits(value)) {
            emit(Probe::Bit { place }, &[]);
        }
        return;
    }
    let bytes = value.bytes();
    let longest = bytes.len().min(LONGEST_AFFIX);
    let lengths = |bits| ones(bits).flat_map(|len| (len..=longest).step_by(64));
    for len in lengths(wants.starts()) {
        emit(Probe::Prefix { len }, &bytes[..len]);
    }
    for len in lengths(wants.ends()) {
        emit(Probe::Suffix { len }, &bytes[bytes.len() - len..]);
    }
    for len in ones(flags.gram_lengths()) {
        for gram in bytes.windows(len) {
            emit(Probe::Gram { len }, gram);
        }
    }
}
