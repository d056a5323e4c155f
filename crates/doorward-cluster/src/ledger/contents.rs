//! What the ledger holds, and the rules that need nothing else.

use std::collections::{BTreeMap, VecDeque};

use doorward_core::serializable::{Changes, Digest, Read, Write};
use serde::{Deserialize, Serialize};

/// The ended reservations that keep their keys. Without them, every write of a kind would outdate all
/// the reads of a cache that is a moment behind. Each makes every write of the Lease slower.
const MAX_ENDED: usize = 24;
const MAX_ENDED_DIGESTS: usize = 512;
/// The most bytes of pending reservations: in all, of one user, and of one user in one namespace. An
/// object's annotations may have 256 KiB.
const MAX_BYTES: [usize; 3] = [192 << 10, 64 << 10, 16 << 10];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    pub(super) continuity: Continuity,
    /// The writes that were allowed, and may yet be stored. The oldest comes first.
    pub(super) pending: Vec<Reservation>,
    ended: VecDeque<Ended>,
    /// By kind, the highest `resourceVersion` of the reservations that have left `ended`.
    floors: BTreeMap<Digest, u64>,
}

/// Whether the ledger has had every reservation. The number tells one loss from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Continuity {
    #[default]
    Unbroken,
    /// An earlier ledger was lost, and writes that it had reserved may yet be stored.
    Recovering(u64),
    /// They no longer can, but an older cache may lack them.
    Recovered(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reservation {
    pub(super) id: u64,
    /// The digest of the write's kind.
    pub(super) kind: Digest,
    pub(super) write: Write,
}

/// A reservation whose write, if it was ever stored, is in every cache that has reached `version`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ended {
    kind: Digest,
    version: u64,
    changes: Changes,
    /// For a creation, its namespace and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    created: Option<Digest>,
}

/// How a reservation ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    /// Its write was stored by this `resourceVersion`, or never will be.
    At(u64),
    /// No cache can lack its write.
    Void,
}

impl Reservation {
    pub(super) fn new(id: u64, write: Write) -> Self {
        Self { id, kind: Digest::of_kind(&write.kind()), write }
    }

    /// No fewer than its JSON has.
    fn bytes(write: &Write) -> usize {
        let texts = write.kind().to_string().len() + 2 * (write.namespace.len() + write.name.len());
        260 + texts + 11 * write.changes.as_ref().map_or(0, Changes::size)
    }
}

impl Contents {
    pub(super) fn new(continuity: Continuity) -> Self {
        Self { continuity, ..Self::default() }
    }

    /// Ends the reservations for which `end_of` gives an end, and returns their ids.
    pub(super) fn sweep(&mut self, end_of: impl Fn(&Reservation) -> Option<End>) -> Vec<u64> {
        let mut ids = Vec::new();
        self.pending.retain_mut(|it| {
            let end = end_of(it);
            if let Some(End::At(version)) = end {
                let created = it.write.base.is_none().then(|| name_of(&it.write));
                let changes = it.write.changes.take().unwrap_or_default();
                self.ended.push_back(Ended { kind: it.kind, version, changes, created });
            }
            ids.extend(end.map(|_| it.id));
            end.is_none()
        });
        let mut digests = self.ended.iter().map(|it| it.changes.size()).sum::<usize>();
        while (self.ended.len() > MAX_ENDED || digests > MAX_ENDED_DIGESTS)
            && let Some(Ended { kind, version, changes, .. }) = self.ended.pop_front()
        {
            digests -= changes.size();
            self.floors.entry(kind).and_modify(|it| *it = version.max(*it)).or_insert(version);
        }
        ids
    }

    /// Versions that are known to have been given out, each with its kind.
    pub(super) fn versions(&self) -> impl Iterator<Item = (Digest, u64)> {
        let floors = self.floors.iter().map(|(kind, version)| (*kind, *version));
        floors.chain(self.ended.iter().map(|it| (it.kind, it.version)))
    }

    /// The version that the answer to a read must have reached.
    pub(super) fn version_for(&self, read: &Read) -> u64 {
        let ended = self.ended.iter().filter(|it| it.kind == read.kind && it.changes.affect(read));
        ended.map(|it| it.version).chain(self.floors.get(&read.kind).copied()).max().unwrap_or(0)
    }

    /// The reservations that would change a result which `write` was allowed on. Those for its own name
    /// do not count: the API server repeats admission, and only one of them can be the stored object.
    pub(super) fn conflicts(
        &self,
        write: &Write,
        reads: &[Read],
    ) -> impl Iterator<Item = &Reservation> {
        self.pending.iter().filter(move |it| {
            let affects = |read: &Read| {
                read.kind == it.kind && it.write.changes.iter().any(|changes| changes.affect(read))
            };
            reads.iter().any(affects) && !it.write.has_name_of(write)
        })
    }

    /// The pending creations of other objects under the name of `write`.
    pub(super) fn namesakes(&self, write: &Write) -> impl Iterator<Item = &Reservation> {
        self.pending.iter().filter(move |Reservation { write: other, .. }| {
            other.base.is_none() && other.uid != write.uid && other.has_name_of(write)
        })
    }

    /// Whether an object of its name was created a short while ago.
    pub(super) fn has_created(&self, write: &Write) -> bool {
        let name = Some(name_of(write));
        self.ended.iter().any(|it| it.created == name)
    }

    /// The reservations of which some must end before `write` can have one. There are none if it has room.
    pub(super) fn in_the_way(&self, write: &Write) -> Vec<&Reservation> {
        let scopes: [&dyn Fn(&Write) -> bool; 3] =
            [&|_| true, &|it| it.user == write.user, &|it| {
                it.user == write.user && it.namespace == write.namespace
            }];
        let full = scopes.into_iter().zip(MAX_BYTES).rev().find_map(|(is_counted, max_bytes)| {
            let counted = Vec::from_iter(self.pending.iter().filter(|it| is_counted(&it.write)));
            let writes = counted.iter().map(|it| &it.write).chain([write]);
            (!counted.is_empty() && writes.map(Reservation::bytes).sum::<usize>() > max_bytes)
                .then_some(counted)
        });
        full.unwrap_or_default()
    }
}

fn name_of(write: &Write) -> Digest {
    Digest::of(&[write.kind().kind(), &write.namespace, &write.name])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The longest that Kubernetes allows, with the longest digests.
    fn write(user: u32, namespace: u32) -> Write {
        let write = json!({
            "apiVersion": "example.com/v1", "kind": "Widget", "name": "n".repeat(253),
            "namespace": format!("{namespace:063}"), "uid": u64::MAX, "base": u64::MAX,
            "isInCollection": true, "user": u32::MAX - user,
            "changes": {"lookups": [u32::MAX], "keys": vec![u32::MAX; 20], "isClusterScoped": true},
        });
        serde_json::from_value(write).unwrap()
    }

    fn fill(contents: &mut Contents, write_of: impl Fn(u32) -> Write) {
        for write in (0..).map(write_of) {
            if !contents.in_the_way(&write).is_empty() {
                return;
            }
            contents.pending.push(Reservation::new(u64::MAX, write));
        }
    }

    #[test]
    fn one_user_leaves_room_for_others_and_all_fit_in_an_annotation() {
        let (mut contents, has_room) =
            (Contents::default(), |it: &Contents, write| it.in_the_way(&write).is_empty());
        fill(&mut contents, |_| write(0, 0));
        assert!(has_room(&contents, write(0, 1)) && has_room(&contents, write(1, 0)));
        fill(&mut contents, |it| write(0, it + 1));
        assert!(has_room(&contents, write(1, 0)));
        fill(&mut contents, |it| write(it + 1, 0));
        assert!(!has_room(&contents, write(9999, 9999)));
        assert!(serde_json::to_string(&contents).unwrap().len() <= MAX_BYTES[0]);
    }
}
