//! Puts an object's members in the order of their keys.

use crate::node::Node;

/// Sorts numbers in place of members: each holds the first bytes of a key, and below them its position.
#[derive(Default)]
pub(crate) struct Sorter(Vec<u64>);

impl Sorter {
    pub(crate) fn with_capacity(members: usize) -> Self {
        Self(Vec::with_capacity(members))
    }

    /// Appends the members to `sorted`. Of those with one key, only the last is kept.
    #[inline]
    pub(crate) fn append(&mut self, members: &[[Node; 2]], text: &str, sorted: &mut Vec<Node>) {
        let position_bits = members.len().next_power_of_two() as u64 - 1;
        let rank = |(position, [key, _]): (usize, &[Node; 2])| {
            key.prefix(text) & !position_bits | position as u64
        };
        let member =
            |rank: &u64| members.get((rank & position_bits) as usize).unwrap_or(&[Node::NULL; 2]);
        let key = |rank: &u64| member(rank)[0].bytes(text);

        self.0.clear();
        self.0.extend(members.iter().enumerate().map(rank));
        self.0.sort_unstable();
        for alike in self.0.chunk_by_mut(|left, right| left ^ right <= position_bits) {
            if let [only] = alike {
                sorted.extend_from_slice(member(only));
                continue;
            }
            alike.sort_by_key(key);
            let repeats = alike.chunk_by(|left, right| key(left) == key(right));
            sorted.extend(repeats.filter_map(<[u64]>::last).flat_map(member));
        }
    }
}
