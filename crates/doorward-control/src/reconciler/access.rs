//! Asks the API server whether Doorward may make a policy's lookups.

use std::collections::{BTreeSet, HashMap};

use doorward_core::BoundPolicy;
use doorward_kube::{Client, Mode};
use doorward_plan::{Permission, permissions};
use doorward_schema::Catalog;
use serde_json::json;

use super::Result;
use crate::Policies;
use crate::capabilities::discovery_error;
use crate::json::at;
use crate::status::Condition;

/// Caches the results of discovery and of access reviews.
pub(super) struct Access {
    catalog: Catalog,
    allowed: HashMap<Permission, bool>,
    discovered: BTreeSet<String>,
}

impl Access {
    pub(super) fn new() -> Self {
        Self { catalog: Catalog::builtin(), allowed: HashMap::new(), discovered: BTreeSet::new() }
    }

    /// Makes the next check retry whatever failed.
    pub(super) fn forget_problems(&mut self, policies: &Policies) {
        self.allowed.retain(|it, allowed| *allowed && (policies.watch_error)(&it.kind).is_none());
        self.discovered.clear();
    }

    /// The policy's `LookupsReady` condition.
    pub(super) async fn check(
        &mut self,
        client: &Client,
        policy: BoundPolicy,
        policies: &Policies,
    ) -> Result<Condition> {
        let policy = [policy];
        for Permission { kind, is_known, .. } in permissions(&policy, &self.catalog) {
            if !is_known && self.discovered.insert(kind.api_version().to_owned()) {
                let discovery = client.discover(kind.api_version(), &mut self.catalog);
                discovery.await.map_err(discovery_error(&kind))?;
            }
        }
        let permissions = permissions(&policy, &self.catalog);
        if let Some(Permission { kind, .. }) = permissions.iter().find(|it| !it.is_known) {
            let message = format!("the cluster does not serve {kind}; is its CRD installed?");
            return Ok(Condition::no("KindNotServed", message));
        }
        let mut missing = Vec::new();
        for permission in &permissions {
            if !self.is_allowed(client, permission).await? {
                missing.push(permission.to_string());
            }
        }
        if !missing.is_empty() {
            let rules = missing.join(" and ");
            let message = format!("Doorward's account needs the RBAC rule {rules}");
            return Ok(Condition::no("Forbidden", message));
        }
        let mut kinds = permissions.iter().map(|permission| &permission.kind);
        if let Some((kind, error)) = kinds.find_map(|it| Some((it, (policies.watch_error)(it)?))) {
            return Ok(Condition::no("Failing", format!("cannot watch {kind}: {error}")));
        }
        Ok(Condition::yes("Allowed", "Doorward may read all that the policy needs"))
    }

    async fn is_allowed(&mut self, client: &Client, permission: &Permission) -> Result<bool> {
        const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        if let Some(&allowed) = self.allowed.get(permission) {
            return Ok(allowed);
        }
        let (group, resource) = (permission.kind.group(), &permission.resource);
        let mut allowed = true;
        for verb in permission.verbs {
            let attributes = json!({"group": group, "resource": resource, "verb": verb});
            let review = json!({"spec": {"resourceAttributes": attributes}});
            let answer = client.write(REVIEWS, &review, Mode::Store).await?;
            allowed &= *at(&answer, "/status/allowed") == true;
        }
        self.allowed.insert(permission.clone(), allowed);
        Ok(allowed)
    }
}
