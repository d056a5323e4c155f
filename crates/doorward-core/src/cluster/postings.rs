//! Which objects are filed under a hash.

use std::collections::BTreeSet;

use super::slots::Id;

/// A multimap from hashes of `N` words to objects. As a tree it has no size per key, never doubles, and
/// finds all that is under the first words of a hash.
#[derive(Default)]
pub(super) struct Postings<const N: usize>(BTreeSet<([u32; N], Id)>);

impl<const N: usize> Postings<N> {
    pub(super) fn insert(&mut self, hash: [u32; N], id: Id) {
        self.0.insert((hash, id));
    }

    pub(super) fn remove(&mut self, hash: [u32; N], id: Id) {
        self.0.remove(&(hash, id));
    }

    pub(super) fn contains(&self, hash: [u32; N], id: Id) -> bool {
        self.0.contains(&(hash, id))
    }

    /// What is under the hashes that begin with `prefix`.
    #[inline]
    pub(super) fn under<const P: usize>(
        &self,
        prefix: [u32; P],
    ) -> impl Iterator<Item = ([u32; N], Id)> + Clone + use<'_, N, P> {
        let first = std::array::from_fn(|word| prefix.get(word).copied().unwrap_or(0));
        self.0.range((first, 0)..).copied().take_while(move |(hash, _)| hash.starts_with(&prefix))
    }
}
