//! Comparing the short strings that Kubernetes objects are made of.

/// `left == right`, without calling `memcmp` for a short string. That call costs more than the
/// comparison, and far more for an empty one: glibc's AVX-512 version loads from its dangling pointer
/// under a mask, which takes the processor about as long as a hundred other comparisons.
#[inline]
pub fn same_text(left: &str, right: &str) -> bool {
    same_bytes(left.as_bytes(), right.as_bytes())
}

#[inline(always)]
pub(crate) fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && match left.len() {
            0..4 => left.iter().zip(right).all(|(left, right)| left == right),
            4..8 => same_ends::<4>(left, right),
            8..16 => same_ends::<8>(left, right),
            16..=32 => same_ends::<16>(left, right),
            _ => left == right,
        }
}

/// For equally long strings, of `N` to twice `N` bytes.
#[inline]
fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
    let last = left.len() - N;
    left.get(..N) == right.get(..N) && left.get(last..last + N) == right.get(last..last + N)
}
