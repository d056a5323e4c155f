//! Arrays that are parsed only if they are read.
//!
//! `managedFields` is a third of a typical review and half of its values, and policies hardly ever read it.

use std::sync::OnceLock;

use wide::u8x16;

use crate::Document;

/// A review has an object and an old object.
pub(crate) const MAX_DEFERRED: usize = 2;

/// The key of the arrays, as it stands before them.
pub(crate) const DEFERRED_KEY: &str = r#""managedFields":"#;

/// How many objects lie around that key in a review.
pub(crate) const DEFERRED_DEPTH: usize = 4;

/// A document's deferred arrays, once they are parsed. `None` is one that is not JSON after all.
pub(crate) type Deferred = [OnceLock<Option<Document>>; MAX_DEFERRED];

/// The position after the array that `text` begins with. Only brackets and strings are looked at.
pub(crate) fn array_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut is_in_string, mut is_escaped) = (0_usize, false, false);
    for (block, start) in text.as_chunks::<64>().0.iter().zip((0..).step_by(64)) {
        let mut escaped = u64::from(std::mem::take(&mut is_escaped));
        let mut backslashes = positions(block, b'\\') & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, is_escaped) = (escaped | first << 1, first << 1 == 0);
            backslashes &= !(first | first << 1);
        }
        // Each quote flips all the bits from its own on.
        let quotes = positions(block, b'"') & !escaped;
        let flipped = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |it, shift| it ^ it << shift);
        let in_strings = if is_in_string { !flipped } else { flipped };
        is_in_string = in_strings >> 63 == 1;
        let opening = positions(block, b'[');
        let mut brackets = (opening | positions(block, b']')) & !in_strings;
        while brackets != 0 {
            let at = brackets.trailing_zeros();
            depth = if opening >> at & 1 == 1 { depth + 1 } else { depth.checked_sub(1)? };
            if depth == 0 {
                return Some(start + at as usize + 1);
            }
            brackets &= brackets - 1;
        }
    }
    None
}

/// A bit for each byte of the block that is `wanted`.
#[inline]
fn positions(block: &[u8; 64], wanted: u8) -> u64 {
    let parts = block.as_chunks::<16>().0.iter().zip([0, 16, 32, 48]);
    let bits =
        |part: &[u8; 16]| u8x16::from_array(*part).simd_eq(u8x16::splat(wanted)).to_bitmask();
    parts.fold(0, |all, (part, shift)| all | u64::from(bits(part)) << shift)
}
