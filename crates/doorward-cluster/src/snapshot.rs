//! Reads all that a `Snapshot` lookup can find from the watch caches.

use std::sync::Arc;
use std::time::Instant;

use doorward_core::Lookup;
use doorward_core::cluster::{CacheSpec, Objects, Scope};

use crate::View;
use crate::cache::Cache;

/// The caches of one lookup, each with the position of its kind.
pub struct LookupCaches(Vec<(usize, Arc<Cache>)>);

impl View {
    /// `None` until every one has been current since `moment`, which they are asked to show.
    pub fn caches_of(&self, lookup: &Lookup, moment: Instant) -> Option<LookupCaches> {
        let cache = |spec: CacheSpec| {
            let position = lookup.kinds.iter().position(|it| it.kind == spec.kind)?;
            let cache = self
                .informers
                .get(&spec.key())?
                .cache()
                .filter(|it| it.spec.keeps(spec.fields.as_ref()))?;
            let is_current = doorward_kube::Store::is_current_as_of(&**cache, moment);
            if !is_current {
                cache.request_check(moment);
            }
            is_current.then(|| (position, Arc::clone(cache)))
        };
        Vec::from_iter(lookup.cache_specs().map(cache))
            .into_iter()
            .collect::<Option<_>>()
            .map(LookupCaches)
    }
}

impl LookupCaches {
    /// The `resourceVersion` of each. While these stay the same, and none is 0, so do the objects.
    pub fn versions(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(_, cache)| cache.version())
    }

    /// How many objects they have.
    pub fn object_count(&self) -> usize {
        self.0.iter().map(|(_, cache)| cache.size().objects).sum()
    }

    /// For each cache, the position of its kind, its scope and its objects. `None` if one has been emptied.
    pub fn contents(&self) -> Option<Vec<(usize, Scope, Objects)>> {
        let of = |(position, cache): &(usize, Arc<Cache>)| {
            cache.objects().map(|(scope, objects)| (*position, scope, objects))
        };
        self.0.iter().map(of).collect()
    }
}
