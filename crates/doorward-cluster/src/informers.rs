//! The informers of one view.

use std::sync::Arc;

use doorward_core::KindRef;
use doorward_core::cluster::{CacheKey, Query};
use foldhash::HashMap;

use crate::informer::Informer;

/// A kind has one for all namespaces, one for each that a lookup is limited to, or both.
#[derive(Default)]
pub(crate) struct Informers(HashMap<KindRef, Vec<Arc<Informer>>>);

impl Informers {
    pub(crate) fn get(&self, key: &CacheKey) -> Option<&Arc<Informer>> {
        self.find(&key.kind, key.namespace.as_deref())
    }

    #[inline]
    pub(crate) fn answering(&self, query: &Query<'_>) -> Option<&Arc<Informer>> {
        self.find(&query.kind, query.cache_namespace())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Informer>> {
        self.0.values().flatten()
    }

    #[inline]
    fn find(&self, kind: &KindRef, namespace: Option<&str>) -> Option<&Arc<Informer>> {
        self.0.get(kind)?.iter().find(|it| it.spec.namespace.as_deref() == namespace)
    }
}

impl FromIterator<Arc<Informer>> for Informers {
    fn from_iter<I: IntoIterator<Item = Arc<Informer>>>(all: I) -> Self {
        let mut informers = Self::default();
        all.into_iter()
            .for_each(|it| informers.0.entry(it.spec.kind.clone()).or_default().push(it));
        informers
    }
}
