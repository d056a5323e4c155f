//! Asks the API server whether Doorward may make a policy's lookups.

use std::collections::{BTreeSet, HashMap};

use doorward_cluster::{Connection, View};
use doorward_core::BoundPolicy;
use doorward_plan::{Permission, permissions};
use doorward_schema::Catalog;
use serde_json::json;

use super::status::Aspect;
use crate::api::{Api, ApiError, Mode, at};

/// The answers so far.
pub(super) struct Access {
    catalog: Catalog,
    allowed: HashMap<Permission, bool>,
    discovered: BTreeSet<String>,
}

impl Access {
    pub(super) fn new() -> Self {
        Self { catalog: Catalog::builtin(), allowed: HashMap::new(), discovered: BTreeSet::new() }
    }

    /// Makes the next check ask again about whatever was amiss.
    pub(super) fn forget_problems(&mut self, view: &View) {
        self.allowed
            .retain(|permission, allowed| *allowed && view.problem(&permission.kind).is_none());
        self.discovered.clear();
    }

    pub(super) async fn check(
        &mut self,
        policy: BoundPolicy,
        api: &Api,
        connection: &Connection,
        view: &View,
    ) -> Result<Aspect, ApiError> {
        let policy = [policy];
        for permission in
            permissions(&policy, &self.catalog).iter().filter(|permission| !permission.is_known)
        {
            if self.discovered.insert(permission.kind.api_version().to_owned()) {
                let discovery =
                    connection.discover(permission.kind.api_version(), &mut self.catalog);
                let action = || format!("discover {}", permission.kind);
                tokio::time::timeout(crate::api::TIMEOUT, discovery)
                    .await
                    .map_err(|error| ApiError::unanswered(action(), error))?
                    .map_err(|error| ApiError::unanswered(action(), error))?;
            }
        }
        let permissions = permissions(&policy, &self.catalog);
        if let Some(Permission { kind, .. }) =
            permissions.iter().find(|permission| !permission.is_known)
        {
            let message = format!("the cluster does not serve {kind}; is its CRD installed?");
            return Ok(Aspect::no("KindNotServed", message));
        }
        let mut lacking = Vec::new();
        for permission in &permissions {
            if !self.is_allowed(api, permission).await? {
                lacking.push(permission.to_string());
            }
        }
        if !lacking.is_empty() {
            let message =
                format!("Doorward's account needs the RBAC rule {}", lacking.join(" and "));
            return Ok(Aspect::no("Forbidden", message));
        }
        let problem = permissions.iter().find_map(|it| Some((&it.kind, view.problem(&it.kind)?)));
        Ok(match problem {
            Some((kind, error)) => Aspect::no("Failing", format!("cannot watch {kind}: {error}")),
            None => Aspect::yes("Allowed", "Doorward may read all that the policy needs"),
        })
    }

    async fn is_allowed(&mut self, api: &Api, permission: &Permission) -> Result<bool, ApiError> {
        if let Some(&allowed) = self.allowed.get(permission) {
            return Ok(allowed);
        }
        let mut allowed = true;
        for verb in permission.verbs {
            let attributes = json!({"group": permission.kind.group(), "resource": permission.resource, "verb": verb});
            let review = json!({"spec": {"resourceAttributes": attributes}});
            let reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
            allowed &=
                *at(&api.write(reviews, &review, Mode::Store).await?, "/status/allowed") == true;
        }
        self.allowed.insert(permission.clone(), allowed);
        Ok(allowed)
    }
}
