//! When this replica learnt that a `resourceVersion` had been given out. An answer from after that moment
//! has reached the version, even if no event has shown that.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use doorward_core::serializable::Digest;

use super::Recency;

/// To forget an older one only makes some answer seem older than it is.
const MAX_VERSIONS: usize = 256;

/// By kind, rising versions.
#[derive(Default)]
pub(super) struct History(BTreeMap<Digest, VecDeque<(Instant, u64)>>);

impl History {
    pub(super) fn record(&mut self, versions: impl Iterator<Item = (Digest, u64)>, now: Instant) {
        for (kind, version) in versions {
            let known = self.0.entry(kind).or_default();
            match known.back_mut() {
                Some((_, highest)) if *highest >= version => {}
                Some((since, highest)) if *since == now => *highest = version,
                _ => known.push_back((now, version)),
            }
            if known.len() > MAX_VERSIONS {
                known.pop_front();
            }
        }
    }

    /// The highest version that an answer about a kind is known to have reached.
    pub(super) fn reached(&self, kind: Digest, answer: Recency) -> u64 {
        let known = self.0.get(&kind).into_iter().flatten();
        let earlier = known.rev().find(|(since, _)| *since <= answer.as_of);
        earlier.map_or(0, |(_, version)| *version).max(answer.version)
    }
}
