//! Asks the API server whether Doorward may make a policy's lookups.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::CacheKey;
use doorward_core::{BoundPolicy, KindRef};
use doorward_kube::{Client, Mode};
use doorward_plan::{Permission, permissions};
use doorward_schema::{Catalog, Kind};
use serde_json::json;

use super::round::{RETRY, Round, lasting_problem};
use crate::Caches;
use crate::api::{Api, Live, Result};
use crate::json::at;
use crate::status::{Condition, Progress};

/// A permission or a CRD can go at any time, and nothing else tells of that for a kind without a cache.
/// This is less than the time between idle reconciles, so each of them asks again.
const TTL: Duration = Duration::from_secs(8);

/// Something that is missing is likely to be added soon.
const TTL_IF_MISSING: Duration = Duration::from_secs(1);

/// The latest results of discovery and of access reviews, each with its time.
#[derive(Default)]
pub(super) struct Access {
    kinds: HashMap<String, (Vec<Kind>, Instant)>,
    /// The verbs of each permission that are denied.
    denied: HashMap<Permission, (Vec<&'static str>, Instant)>,
    /// Since when the permissions of each new policy could not be checked.
    unchecked: HashMap<Arc<str>, Instant>,
}

/// What Doorward may do of all that one policy needs.
#[derive(Default)]
struct Grants {
    /// The kinds that the cluster does not serve, and whose resources are therefore unknown.
    not_served: Vec<KindRef>,
    /// Each other permission, with those of its verbs that are denied.
    reviewed: Vec<(Permission, Vec<&'static str>)>,
}

impl Grants {
    /// The permissions of which a verb that counts is denied.
    fn lacking(&self, counts: fn(&str) -> bool) -> impl Iterator<Item = &Permission> {
        let lacking =
            self.reviewed.iter().filter(move |(_, denied)| denied.iter().any(|it| counts(it)));
        lacking.map(|(permission, _)| permission)
    }

    /// Every rule that Doorward's account lacks, for a role.
    fn missing_rules(&self) -> Option<String> {
        let rule = |permission: &Permission| match &permission.namespace {
            Some(namespace) => format!("{permission} in the namespace {namespace}"),
            None => permission.to_string(),
        };
        joined(self.lacking(|_| true).map(rule))
    }

    /// What the policy cannot work without, for the chart. Without `watch`, lookups are only slower.
    fn required(&self) -> Option<String> {
        let entries = joined(self.lacking(|verb| verb != "watch").map(Permission::chart_entry))?;
        Some(format!(
            "an RBAC rule that Doorward lacks; with the chart, add to rbac.lookups: {entries}"
        ))
    }
}

fn joined(parts: impl Iterator<Item = String>) -> Option<String> {
    parts.reduce(|all, part| format!("{all} and {part}"))
}

/// Names the permissions without which a policy does not come into force, if any is known to be missing.
pub async fn missing_permission(client: &Client, policy: &BoundPolicy) -> Option<String> {
    Access::default().grants(&Live::new(client), policy).await.ok()?.required()
}

impl Access {
    /// Why a policy that has no entry yet must not get one: every write that needs its lookup would fail.
    pub(super) async fn before_registering(
        &mut self,
        round: &mut Round<'_, impl Api>,
        policy: &BoundPolicy,
    ) -> Option<Progress> {
        let (name, now) = (&policy.policy.name, round.api.now());
        match self.grants(round.api, policy).await {
            Ok(grants) => {
                self.unchecked.remove(name);
                let required = grants.required()?;
                round.requeue_within(RETRY);
                Some(Progress::Forbidden(format!("it is not enforced without {required}")))
            }
            Err(error) => {
                round.report(&error);
                // A check that goes on failing is no reason to leave a policy unenforced.
                let since = *self.unchecked.entry(Arc::clone(name)).or_insert(now);
                (now - since < TTL || lasting_problem(&error).is_none())
                    .then_some(Progress::Unknown)
            }
        }
    }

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

    /// The plural of each kind that the policy reads, as far as [`check`](Self::check) has found.
    pub(super) fn resources(&self, policy: &BoundPolicy) -> BTreeMap<KindRef, String> {
        let resource = |it: Permission| {
            let served = || {
                let (kinds, _) = self.kinds.get(it.kind.api_version())?;
                Some(kinds.iter().find(|served| served.kind == it.kind.kind())?.plural.clone())
            };
            let resource = if it.is_known { it.resource.clone() } else { served()? };
            Some((it.kind, resource))
        };
        permissions(std::slice::from_ref(policy), &Catalog::builtin())
            .into_iter()
            .filter_map(resource)
            .collect()
    }

    async fn condition(
        &mut self,
        api: &impl Api,
        policy: BoundPolicy,
        caches: &dyn Caches,
    ) -> Result<Condition> {
        let grants = self.grants(api, &policy).await?;
        if let Some(kind) = grants.not_served.iter().find(|it| !policy.policy.is_optional(it)) {
            let message = format!("the cluster does not serve {kind}; is its CRD installed?");
            return Ok(Condition::no("KindNotServed", message));
        }
        if let Some(rules) = grants.missing_rules() {
            let message = format!("Doorward's account needs the RBAC rule {rules}");
            return Ok(Condition::no("Forbidden", message));
        }
        let mut kinds = grants
            .reviewed
            .into_iter()
            .map(|(it, _)| CacheKey { kind: it.kind, namespace: it.namespace });
        if let Some((kind, error)) =
            kinds.find_map(|it| caches.problem(&it).map(|error| (it, error)))
        {
            return Ok(Condition::no("Failing", format!("cannot watch {kind}: {error}")));
        }
        let allowed = "Doorward may read all that the policy needs".to_owned();
        let absent = |kind| format!("the optional {kind} is not served, so it has no objects");
        Ok(Condition::yes(
            "Allowed",
            [
                vec![allowed],
                grants.not_served.iter().map(absent).collect(),
                caches.unindexed(&policy),
            ]
            .concat()
            .join("; "),
        ))
    }

    async fn grants(&mut self, api: &impl Api, policy: &BoundPolicy) -> Result<Grants> {
        let mut grants = Grants::default();
        for mut permission in permissions(std::slice::from_ref(policy), &Catalog::builtin()) {
            if !permission.is_known {
                let Some(resource) = self.resource(api, &permission).await? else {
                    grants.not_served.push(permission.kind);
                    continue;
                };
                permission.resource = resource;
            }
            let denied = self.denied_verbs(api, &permission).await?;
            grants.reviewed.push((permission, denied));
        }
        Ok(grants)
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

    async fn denied_verbs(
        &mut self,
        api: &impl Api,
        permission: &Permission,
    ) -> Result<Vec<&'static str>> {
        const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let known = self.denied.get(permission);
        if let Some((denied, _)) =
            known.filter(|(denied, since)| is_fresh(denied.is_empty(), *since, api))
        {
            return Ok(denied.clone());
        }
        let (group, resource) = (permission.kind.group(), &permission.resource);
        let mut denied = Vec::new();
        for verb in permission.verbs {
            let attributes = json!({"group": group, "resource": resource, "namespace": permission.namespace, "verb": verb});
            let review = json!({"spec": {"resourceAttributes": attributes}});
            let answer = api.write(REVIEWS, &review, Mode::Store).await?;
            denied.extend((*at(&answer, "/status/allowed") != true).then_some(*verb));
        }
        self.denied.insert(permission.clone(), (denied.clone(), api.now()));
        Ok(denied)
    }
}

fn is_fresh(is_there: bool, since: Instant, api: &impl Api) -> bool {
    api.now() - since < if is_there { TTL } else { TTL_IF_MISSING }
}
