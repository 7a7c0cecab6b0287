//! Counts lines and columns a block at a time.

use super::simd::{Block, Simd};
use crate::xml::position::Cursor;

/// Moves `cursor` over `bytes`, of which there are some.
#[inline(always)]
pub(super) fn advance<S: Simd>(simd: S, cursor: &mut Cursor, bytes: &[u8]) {
    let (blocks, rest) = bytes.as_chunks();
    // Bytes that continue a character count for nothing.
    let mut padded = [0x80; 64];
    padded[..rest.len()].copy_from_slice(rest);
    advance_blocks(simd, cursor, blocks);
    advance_blocks(simd, cursor, &[padded]);
    cursor.after_cr = bytes.ends_with(b"\r");
    cursor.position.offset += bytes.len() as u64;
}

#[inline(always)]
fn advance_blocks<S: Simd>(simd: S, cursor: &mut Cursor, blocks: &[Block]) {
    // Backwards over the last line, for the column.
    let mut characters = 0;
    let mut with_breaks = blocks;
    while let [before @ .., block] = with_breaks {
        let breaks = simd.find(block, b'\r') | simd.find(block, b'\n');
        let continuing = simd.mask(
            block,
            #[inline(always)]
            |bytes| simd.at_most(simd.xor(bytes, simd.splat(0x80)), simd.splat(0x3F)),
        );
        if breaks != 0 {
            characters += (!continuing & !(u64::MAX >> breaks.leading_zeros())).count_ones() as u64;
            cursor.position.column = 1;
            break;
        }
        characters += u64::from(continuing.count_zeros());
        with_breaks = before;
    }
    cursor.position.column += characters;
    cursor.position.line += line_ends(simd, with_breaks, cursor.after_cr);
    if let Some(block) = blocks.last() {
        cursor.after_cr = block[63] == b'\r';
    }
}

#[inline(always)]
fn line_ends<S: Simd>(simd: S, blocks: &[Block], after_cr: bool) -> u64 {
    let mut count = 0;
    let mut rest = blocks;
    // Until there is a CR, there is only LF to count.
    while !after_cr
        && let [block, after @ ..] = rest
        && simd.find(block, b'\r') == 0
    {
        count += u64::from(simd.find(block, b'\n').count_ones());
        rest = after;
    }
    let mut after_cr = u64::from(after_cr);
    for block in rest {
        let (cr, lf) = (simd.find(block, b'\r'), simd.find(block, b'\n'));
        count += u64::from((cr | lf & !(cr << 1 | after_cr)).count_ones());
        after_cr = cr >> 63;
    }
    count
}
