//! The order of an object's members: by key, and of those with one key only the last, as in Go.

use crate::node::Node;

/// A key and its value.
pub(crate) type Member = [Node; 2];

/// The order of a few members that were left as written.
///
/// Most objects of a request are read by key or not at all, so they are only sorted when iterated.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order {
    /// Four bits for each member, the first in the lowest.
    positions: u64,
    len: usize,
}

impl Order {
    pub(crate) const MAX_MEMBERS: usize = 16;

    /// The longest key of a label or an annotation.
    const MAX_KEY_BYTES: usize = 317;

    /// Whether sorting these members is cheap enough to repeat for every `iter` and `len`.
    #[inline]
    pub(crate) fn can_sort_lazily(members: &[Member]) -> bool {
        members.len() <= Self::MAX_MEMBERS
            && members.iter().all(|[key, _]| key.len() <= Self::MAX_KEY_BYTES)
    }

    pub(crate) fn of(members: &[Member], text: &str) -> Self {
        let (mut ranks, mut order) = ([0; Self::MAX_MEMBERS], Self::default());
        in_order(members, text, ranks.get_mut(..members.len()).unwrap_or_default(), |position| {
            order.positions |= (position as u64) << (4 * order.len);
            order.len += 1;
        });
        order
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// Where the member that comes `index`th was written.
    #[inline]
    pub(crate) fn position(self, index: usize) -> usize {
        (self.positions >> (4 * index) & 0xf) as usize
    }
}

/// Appends any number of members to `sorted`, in order.
pub(crate) fn append_sorted(members: &[Member], text: &str, sorted: &mut Vec<Node>) {
    in_order(members, text, &mut vec![0; members.len()], |position| {
        sorted.extend(members.get(position).into_iter().flatten());
    });
}

/// Visits the members' positions in key order. `ranks` is scratch space for the sort keys: each holds
/// the first bytes of a key, and in the low bits its position.
#[inline]
fn in_order(members: &[Member], text: &str, ranks: &mut [u64], mut visit: impl FnMut(usize)) {
    let position_bits = members.len().next_power_of_two() as u64 - 1;
    let position = |rank: &u64| (rank & position_bits) as usize;
    let key = |rank: &u64| members.get(position(rank)).map(|[key, _]| key.bytes(text));

    for ((rank, [key, _]), position) in ranks.iter_mut().zip(members).zip(0..) {
        *rank = key.prefix(text) & !position_bits | position;
    }
    ranks.sort_unstable();
    for same_prefix in ranks.chunk_by_mut(|left, right| left ^ right <= position_bits) {
        if let [only] = same_prefix {
            visit(position(only));
            continue;
        }
        same_prefix.sort_by_key(key);
        let repeats = same_prefix.chunk_by(|left, right| key(left) == key(right));
        repeats.filter_map(<[u64]>::last).map(position).for_each(&mut visit);
    }
}

#[cfg(test)]
mod tests {
    use crate::Document;
    use crate::node::Tag;

    #[test]
    fn long_keys_are_sorted_once() {
        for (key_bytes, tag) in [(317, Tag::UnsortedObject), (318, Tag::Object)] {
            let prefix = "k".repeat(key_bytes - 1);
            let text = format!(r#"{{"{prefix}b":2,"{prefix}a":1}}"#);
            let parsed = Document::parse(text.as_bytes()).unwrap();
            assert_eq!(parsed.root().node.tag(), tag);
            assert_eq!(parsed.root().to_string(), format!(r#"{{"{prefix}a":1,"{prefix}b":2}}"#));
        }
    }
}
