//! Which lookups the cases have seen fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use doorward_core::cluster::MemoryCluster;
use doorward_core::{BoundPolicy, Detail, PolicySet, Written};
use doorward_manifest::Manifest;

use super::Prepared;
use crate::{Loaded, admit, files};

/// The lookups of some policies, by the names of both, each with whether a case has met its outage.
#[derive(Default)]
pub struct Outages(BTreeMap<(Arc<str>, String), (Untested, bool)>);

/// A lookup that no case makes fail.
pub struct Untested {
    /// Its policy.
    pub policy: Arc<str>,
    /// Its name.
    pub name: String,
    /// One of its kinds.
    pub kind: String,
    /// The policy's file.
    pub file: String,
    /// `file:line` of the lookup.
    pub position: String,
}

impl Outages {
    /// Adds the lookups that are to have a case. One that the parameters leave no kind needs none.
    pub fn require(&mut self, loaded: &Loaded) {
        for (manifest, written) in loaded.sources.written() {
            if let Written::Policy(bound) = written {
                self.require_of(manifest, &bound);
            }
        }
    }

    fn require_of(&mut self, manifest: &Manifest, BoundPolicy { policy, .. }: &BoundPolicy) {
        for (index, lookup) in policy.lookups.iter().enumerate() {
            let Some(first) = lookup.kinds.first() else { continue };
            let untested = Untested {
                policy: Arc::clone(&policy.name),
                name: lookup.name.clone(),
                kind: first.kind.kind().to_owned(),
                file: manifest.file().to_owned(),
                position: files::position(manifest, &format!("spec.lookups[{index}]")),
            };
            self.0
                .entry((Arc::clone(&policy.name), lookup.name.clone()))
                .or_insert((untested, false));
        }
    }

    /// Notes the lookups that a case really needs, among those whose kinds it makes unavailable.
    pub async fn add(&mut self, case: &Prepared) -> Result<()> {
        for kind in &case.unavailable {
            for bound in case.engine.policies.policies() {
                let of_kind = bound.policy.lookups.iter();
                let of_kind = of_kind.filter(|it| it.kinds.iter().any(|it| it.kind.kind() == kind));
                let keys = of_kind.map(|it| (Arc::clone(&bound.policy.name), it.name.clone()));
                let open = Vec::from_iter(keys.filter(|it| self.0.get(it).is_some_and(|it| !it.1)));
                if !open.is_empty() && meets_outage(case, bound, kind).await? {
                    open.iter().for_each(|key| _ = self.0.get_mut(key).map(|it| it.1 = true));
                }
            }
        }
        Ok(())
    }

    /// The lookups that no case has made fail.
    pub fn untested(&self) -> impl Iterator<Item = &Untested> {
        self.0.values().filter(|(_, is_met)| !is_met).map(|(lookup, _)| lookup)
    }
}

/// Whether the policy needs `kind` for the case's request. It may need another policy's defaults to get
/// that far, or be cut short by another's failure, so it runs both among the others and alone.
async fn meets_outage(case: &Prepared, bound: &BoundPolicy, kind: &str) -> Result<bool> {
    for policies in [case.engine.policies.policies().to_vec(), vec![bound.clone()]] {
        let fail = |files: MemoryCluster| files.with_unavailable(vec![kind.to_owned()]);
        let engine = case.loaded.engine_for(PolicySet::new(policies), fail);
        let results = admit(&engine, case.review.clone(), Detail::Full).await?.results;
        if results.iter().any(|it| it.policy.name == bound.policy.name && it.met_an_outage()) {
            return Ok(true);
        }
    }
    Ok(false)
}
