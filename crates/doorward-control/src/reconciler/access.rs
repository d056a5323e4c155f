//! Asks the API server whether Doorward may make a policy's lookups.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use doorward_core::BoundPolicy;
use doorward_core::cluster::CacheKey;
use doorward_kube::Mode;
use doorward_plan::{Permission, permissions};
use doorward_schema::{Catalog, Kind};
use serde_json::json;

use super::round::{Round, lasting_problem};
use crate::Caches;
use crate::api::{Api, Result};
use crate::json::at;
use crate::status::Condition;

/// A permission or a CRD can go at any time, and nothing else tells of that for a kind without a cache.
/// This is less than the time between idle reconciles, so each of them asks again.
const TTL: Duration = Duration::from_secs(8);

/// Something that is missing is likely to be added soon.
const TTL_IF_MISSING: Duration = Duration::from_secs(1);

/// The latest results of discovery and of access reviews, each with its time.
#[derive(Default)]
pub(super) struct Access {
    kinds: HashMap<String, (Vec<Kind>, Instant)>,
    allowed: HashMap<Permission, (bool, Instant)>,
}

impl Access {
    /// The policy's `LookupsReady` condition, or `None` if the check was throttled.
    pub(super) async fn check(
        &mut self,
        round: &mut Round<'_, impl Api>,
        policy: BoundPolicy,
        caches: &dyn Caches,
    ) -> Option<Condition> {
        self.condition(round.api, policy, caches).await.map_or_else(
            |error| {
                round.report(&error);
                Some(Condition::unknown("CheckFailed", lasting_problem(&error)?))
            },
            Some,
        )
    }

    async fn condition(
        &mut self,
        api: &impl Api,
        policy: BoundPolicy,
        caches: &dyn Caches,
    ) -> Result<Condition> {
        let mut needed = permissions(std::slice::from_ref(&policy), &Catalog::builtin());
        for permission in needed.iter_mut().filter(|it| !it.is_known) {
            let Some(resource) = self.resource(api, permission).await? else {
                let kind = &permission.kind;
                let message = format!("the cluster does not serve {kind}; is its CRD installed?");
                return Ok(Condition::no("KindNotServed", message));
            };
            permission.resource = resource;
        }
        let mut missing = Vec::new();
        for permission in &needed {
            if !self.is_allowed(api, permission).await? {
                let place = permission.namespace.iter().map(|it| format!(" in the namespace {it}"));
                missing.push(format!("{permission}{}", place.collect::<String>()));
            }
        }
        if !missing.is_empty() {
            let rules = missing.join(" and ");
            let message = format!("Doorward's account needs the RBAC rule {rules}");
            return Ok(Condition::no("Forbidden", message));
        }
        let mut kinds =
            needed.into_iter().map(|it| CacheKey { kind: it.kind, namespace: it.namespace });
        if let Some((kind, error)) =
            kinds.find_map(|it| caches.problem(&it).map(|error| (it, error)))
        {
            return Ok(Condition::no("Failing", format!("cannot watch {kind}: {error}")));
        }
        let allowed = "Doorward may read all that the policy needs".to_owned();
        Ok(Condition::yes(
            "Allowed",
            [vec![allowed], caches.unindexed(&policy)].concat().join("; "),
        ))
    }

    /// The plural of a kind that is not built in, if it is served.
    async fn resource(&mut self, api: &impl Api, it: &Permission) -> Result<Option<String>> {
        let (version, kind) = (it.kind.api_version(), it.kind.kind());
        let find = |kinds: &[Kind]| Some(kinds.iter().find(|it| it.kind == kind)?.plural.clone());
        let known = self.kinds.get(version).map(|(kinds, since)| (find(kinds), *since));
        if let Some((found, _)) =
            known.filter(|(found, since)| is_fresh(found.is_some(), *since, api))
        {
            return Ok(found);
        }
        let kinds = api.kinds(version).await?;
        Ok(find(&self.kinds.entry(version.to_owned()).insert_entry((kinds, api.now())).get().0))
    }

    async fn is_allowed(&mut self, api: &impl Api, permission: &Permission) -> Result<bool> {
        const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let known = self.allowed.get(permission);
        if let Some(&(allowed, _)) =
            known.filter(|(allowed, since)| is_fresh(*allowed, *since, api))
        {
            return Ok(allowed);
        }
        let (group, resource) = (permission.kind.group(), &permission.resource);
        let mut allowed = true;
        for verb in permission.verbs {
            let attributes = json!({"group": group, "resource": resource, "namespace": permission.namespace, "verb": verb});
            let review = json!({"spec": {"resourceAttributes": attributes}});
            let answer = api.write(REVIEWS, &review, Mode::Store).await?;
            allowed &= *at(&answer, "/status/allowed") == true;
        }
        self.allowed.insert(permission.clone(), (allowed, api.now()));
        Ok(allowed)
    }
}

fn is_fresh(is_there: bool, since: Instant, api: &impl Api) -> bool {
    api.now() - since < if is_there { TTL } else { TTL_IF_MISSING }
}
