//! Lists, with vectors, where the delimiters and line ends are in a stretch of plain rows.

use crate::catalog::layout::Shape;
use crate::xml::{Block, Job, Simd, legal_utf8_len};

/// Every index into a list is below this, so masking with it stands in for a bounds check.
const SPAN: usize = 8192;
/// The most bytes that are looked at in one go.
pub(super) const WINDOW: usize = SPAN - 128;

/// Places in a window, in order, and then `u16::MAX`.
pub(super) struct List {
    places: [u16; SPAN + 64],
    pub len: usize,
}

impl List {
    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        self.places[index % SPAN].into()
    }

    /// The index of the first place at or after `place`.
    pub fn find(&self, place: usize) -> usize {
        self.places[..self.len].partition_point(|&other| usize::from(other) < place)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, len: &mut usize, mask: u64, base: usize) {
        let room = self.places[*len % SPAN..]
            .first_chunk_mut()
            .expect("the list has a block to spare");
        simd.list_bits(mask, base as u16, room);
        *len += mask.count_ones() as usize;
    }

    fn close(&mut self, len: usize) {
        (self.len, self.places[len]) = (len, u16::MAX);
    }
}

/// What is known of a window that begins at the start of a line.
pub(super) struct Marks {
    /// The window's offset in the input.
    pub start: u64,
    /// The delimiters outside wrap characters.
    pub delimiters: List,
    /// The line feeds outside wrap characters, and the end of an input that lacks its last.
    pub lines: List,
    /// What only the plain routine can judge. A line that has none of these holds only characters
    /// that XML allows, and its wrap characters stand around whole fields or are doubled in them.
    pub oddities: List,
    /// Whether there is any wrap character.
    pub wraps: bool,
}

impl Marks {
    pub fn new() -> Box<Marks> {
        let list = || List {
            places: [0; _],
            len: 0,
        };
        Box::new(Marks {
            start: 0,
            delimiters: list(),
            lines: list(),
            oddities: list(),
            wraps: false,
        })
    }
}

/// Fills `marks` from the start of `text`.
pub(super) struct Fill<'a> {
    pub marks: &'a mut Marks,
    pub shape: &'a Shape,
    pub text: &'a [u8],
    /// Whether the input ends with `text`.
    pub last: bool,
}

impl Job for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Fill {
            marks,
            shape,
            text,
            last,
        } = self;
        let window = &text[..text.len().min(WINDOW)];
        let (blocks, rest) = window.as_chunks::<64>();
        let mut tail = [b'.'; 64];
        tail[..rest.len()].copy_from_slice(rest);
        let mut length = rest.len();
        if last && window.len() == text.len() && !matches!(text, [] | [.., b'\n']) {
            tail[length] = b'\n';
            length += 1;
        }

        let mut scan = Scan {
            after_field: 1,
            ..Scan::default()
        };
        for (index, block) in blocks.iter().enumerate() {
            scan.block(simd, marks, shape, block, index * 64, u64::MAX);
        }
        scan.block(
            simd,
            marks,
            shape,
            &tail,
            blocks.len() * 64,
            !(u64::MAX.unbounded_shl(length as u32)),
        );
        marks.delimiters.close(scan.delimiters);
        marks.oddities.close(scan.oddities);
        marks.lines.close(scan.lines);
        marks.wraps = scan.wraps != 0;
        if scan.non_ascii != 0 {
            let legal = legal_utf8_len(window);
            if legal < window.len() {
                marks.lines.close(marks.lines.find(legal));
            }
        }
    }
}

/// What one block hands on to the next. Each of the `after` fields is a bit about its last byte.
#[derive(Default)]
struct Scan {
    delimiters: usize,
    lines: usize,
    oddities: usize,
    non_ascii: u64,
    wraps: u64,
    /// All ones inside wrap characters.
    inside: u64,
    after_cr: u64,
    after_field: u64,
    after_closing: u64,
}

impl Scan {
    #[inline(always)]
    fn block<S: Simd>(
        &mut self,
        simd: S,
        marks: &mut Marks,
        shape: &Shape,
        block: &Block,
        base: usize,
        real: u64,
    ) {
        let (cr, mut lf) = (simd.find(block, b'\r'), simd.find(block, b'\n'));
        let controls = simd.mask(
            block,
            #[inline(always)]
            |bytes| simd.at_most(bytes, simd.splat(0x1F)),
        );
        let non_ascii = !simd.mask(
            block,
            #[inline(always)]
            |bytes| simd.at_most(bytes, simd.splat(0x7F)),
        );
        let mut odd = controls & !(cr | lf | simd.find(block, b'\t'));
        let lone_cr = (cr << 1 | self.after_cr) & !lf;
        self.after_cr = cr >> 63;
        match *shape {
            // Its positions are those of bytes only in ASCII.
            Shape::Positional { .. } => odd |= non_ascii,
            Shape::Delimited {
                delimiter,
                wrap,
                escape,
                ..
            } => {
                self.non_ascii |= non_ascii;
                let mut delimiters = simd.find(block, delimiter) & real;
                if let Some(wrap) = wrap {
                    let wraps = simd.find(block, wrap) & real;
                    let inside = simd.prefix_xor(wraps) ^ self.inside;
                    (delimiters, lf) = (delimiters & !inside, lf & !inside);
                    let (opening, closing) = (wraps & inside, wraps & !inside);
                    let may_open = delimiters | lf | closing;
                    odd |= cr & inside
                        | opening & !(may_open << 1 | self.after_field)
                        | (closing << 1 | self.after_closing) & !(delimiters | cr | lf | opening);
                    (self.after_field, self.after_closing) = (may_open >> 63, closing >> 63);
                    self.inside = (inside.cast_signed() >> 63).cast_unsigned();
                    self.wraps |= wraps;
                }
                odd &= !delimiters;
                if let Some(escape) = escape {
                    odd |= simd.find(block, escape);
                }
                marks
                    .delimiters
                    .add(simd, &mut self.delimiters, delimiters, base);
            }
        }
        marks.lines.add(simd, &mut self.lines, lf, base);
        odd = (odd | lone_cr) & real;
        if odd != 0 {
            marks.oddities.add(simd, &mut self.oddities, odd, base);
        }
    }
}
