//! A context in the form that matching reads: encoded values, lane codes and tokens.

use super::Shared;
use super::attribute::{Attribute, Flags, Wants};
use super::datum::{self, Datum};
use super::screen::{self, Lanes, ones};
use super::token::{LONGEST_AFFIX, Probe, Tokens};
use crate::context::{Context, PropertyId, Role, Stored, Value};
use crate::filter;

/// One value of the event.
#[derive(Clone, Copy)]
pub(super) struct Held {
    attribute: Attribute,
    /// One more than the place of the attribute's previous value, or zero.
    previous: u32,
    start: usize,
    len: usize,
    pub is_nan: bool,
}

/// A fact that is true of the event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Token {
    pub hash: u64,
    pub class: u8,
    /// What to look for in a bucket of ranges.
    pub word: u64,
}

pub(super) struct Event {
    pub lanes: Lanes,
    pub tokens: Vec<Token>,
    held: Vec<Held>,
    words: Vec<u64>,
    /// By attribute: one more than the place of its last value in `held`, or zero.
    last: Vec<u32>,
    /// Whether a hash may occur twice among the tokens.
    repeats: bool,
    folded: String,
}

impl Event {
    pub fn new(attributes: usize) -> Event {
        Event {
            lanes: Lanes::new(),
            tokens: Vec::new(),
            held: Vec::new(),
            words: Vec::new(),
            last: vec![0; attributes],
            repeats: false,
            folded: String::new(),
        }
    }

    /// Takes in those promoted values of `context` that some subscription names.
    #[inline]
    pub fn load(&mut self, shared: &Shared, context: &Context<'_>) {
        for held in self.held.drain(..) {
            self.last[held.attribute.index()] = 0;
        }
        self.words.clear();
        self.tokens.clear();
        self.lanes.clear();
        self.repeats = false;

        let is_native = context.schema().is(&shared.schema);
        for slot in context.slots.iter().filter(|s| s.role == Role::Promoted) {
            let mut property = PropertyId(slot.id);
            if !is_native {
                match filter::counterpart(property, context.schema(), &shared.schema) {
                    Some(own) => property = own,
                    None => continue,
                }
            }
            let [plain, folded] = [false, true].map(|folded| Attribute::new(property, folded));
            if shared.wants[plain.index()].flags().is_named() {
                let start = self.words.len();
                // The bytes will do, which spares checking them as UTF-8 again.
                let len = match slot.value {
                    Stored::Input(span) => {
                        datum::push_bytes(&mut self.words, &context.input[span.range()])
                    }
                    Stored::Text(span) => {
                        datum::push_bytes(&mut self.words, &context.text.as_bytes()[span.range()])
                    }
                    Stored::Scalar(value) => datum::push_value(&mut self.words, value),
                };
                let is_nan = matches!(slot.value, Stored::Scalar(Value::Double(n)) if n.is_nan());
                self.add(shared, plain, start, len, is_nan);
            }
            if shared.wants[folded.index()].flags().is_named() {
                self.add_folded(
                    shared,
                    folded,
                    slot.value.value(&context.text, context.input),
                );
            }
        }
        if self.repeats {
            self.tokens.sort_unstable();
            self.tokens.dedup();
        }
    }

    /// The tokens, with those that differ only in their word together and in order.
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = &[Token]> {
        let same = |a: &Token, b: &Token| self.repeats && (a.hash, a.class) == (b.hash, b.class);
        self.tokens.chunk_by(same)
    }

    #[inline]
    pub fn values(&self, attribute: Attribute) -> impl Iterator<Item = &Held> {
        let at = |place: u32| self.held.get((place as usize).wrapping_sub(1));
        std::iter::successors(at(self.last[attribute.index()]), move |held| {
            at(held.previous)
        })
    }

    #[inline]
    pub fn datum(&self, held: &Held) -> Datum<'_> {
        Datum::new(&self.words[held.start..], held.len)
    }

    #[inline(never)]
    fn add_folded(&mut self, shared: &Shared, attribute: Attribute, value: Value<'_>) {
        filter::fold_into(&mut self.folded, value.as_str().unwrap_or_default());
        let start = self.words.len();
        let len = datum::push_bytes(&mut self.words, self.folded.as_bytes());
        self.add(shared, attribute, start, len, false);
    }

    #[inline(always)]
    fn add(
        &mut self,
        shared: &Shared,
        attribute: Attribute,
        start: usize,
        len: usize,
        is_nan: bool,
    ) {
        let last = &mut self.last[attribute.index()];
        self.repeats |= *last != 0;
        self.held.push(Held {
            attribute,
            previous: *last,
            start,
            len,
            is_nan,
        });
        *last = self.held.len() as u32;

        let value = Datum::new(&self.words[start..], len);
        let wants = &shared.wants[attribute.index()];
        let flags = wants.flags();
        let mut emit = |probe: Probe, hash, word| {
            shared.table.prefetch(hash);
            let class = probe.class(attribute);
            self.tokens.push(Token { hash, word, class });
        };
        if flags.equal() || flags.hash_lane() != 0 {
            let hash = shared.tokens.equal(attribute, value);
            self.lanes.set(flags.hash_lane(), screen::hash_code(hash));
            if flags.equal() {
                emit(Probe::Equal, hash, 0);
            }
        }
        if flags.order_lane() != 0 {
            let code = screen::order_code(value.word(0), wants.origin());
            self.lanes.set(flags.order_lane(), code);
        }
        if flags.range_levels() & 1 != 0 {
            let hash = shared.tokens.range(attribute, 0, value);
            emit(Probe::Range { level: 0 }, hash, value.word(0));
        }
        if flags.has_rare_probes() {
            self.repeats |= flags.gram_lengths() != 0;
            rare_tokens(&shared.tokens, attribute, wants, flags, value, &mut emit);
        }
    }
}

#[inline(never)]
fn rare_tokens(
    tokens: &Tokens,
    attribute: Attribute,
    wants: &Wants,
    flags: Flags,
    value: Datum<'_>,
    emit: &mut dyn FnMut(Probe, u64, u64),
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
