//! Counts lines and columns a block at a time.

use super::simd::{Block, Simd};
use crate::xml::position::Cursor;

#[inline(always)]
pub(super) fn advance<S: Simd>(simd: S, cursor: &mut Cursor, blocks: &[Block]) {
    let mut after_cr = u64::from(cursor.after_cr);
    let mut lines = 0;
    let mut last_break = None;
    for (index, block) in blocks.iter().enumerate() {
        let (cr, lf) = (simd.find(block, b'\r'), simd.find(block, b'\n'));
        lines += u64::from((cr | lf & !(cr << 1 | after_cr)).count_ones());
        after_cr = cr >> 63;
        last_break = std::hint::select_unpredictable(cr | lf != 0, Some(index), last_break);
    }

    let mut column = cursor.position.column;
    let mut in_line = u64::MAX;
    if let Some(index) = last_break {
        let breaks = simd.find(&blocks[index], b'\r') | simd.find(&blocks[index], b'\n');
        in_line = !(u64::MAX >> breaks.leading_zeros());
        column = 1;
    }
    for block in &blocks[last_break.unwrap_or(0)..] {
        // The bytes 0x80 to 0xBF continue a character.
        let continuing = simd.mask(
            block,
            #[inline(always)]
            |bytes| simd.at_most(simd.xor(bytes, simd.splat(0x80)), simd.splat(0x3F)),
        );
        column += u64::from((!continuing & in_line).count_ones());
        in_line = u64::MAX;
    }

    cursor.after_cr = after_cr != 0;
    cursor.position.line += lines;
    cursor.position.column = column;
    cursor.position.offset += 64 * blocks.len() as u64;
}
