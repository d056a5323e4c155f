//! Writes and removes the admission policies of one phase.

use std::collections::BTreeMap;
use std::time::Duration;

use doorward_core::Phase;
use doorward_plan::names::{ADMISSION_GROUP, MANAGED_BY};
use doorward_plan::{Placed, kind_prefix, pruned};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::probation::{probe_rule, probe_selector, send_probe};
use crate::api::{Api, ApiError, Mode, at, items, set, text};

/// The name of the policy that shows whether the API server runs policies at all.
const CANARY: &str = "doorward.canary";

/// An API server compiles new policies once a second.
const CANARY_PATIENCE: Duration = Duration::from_secs(15);

/// Doorward's admission policies and bindings of one phase, as they were listed.
pub(super) struct Installer<'a> {
    api: &'a Api,
    phase: Phase,
    version: &'static str,
    policies: Shelf,
    bindings: Shelf,
}

struct Shelf {
    collection: String,
    objects: BTreeMap<String, Value>,
}

impl Shelf {
    async fn list(api: &Api, collection: String) -> Result<Self, ApiError> {
        let (key, value) = MANAGED_BY;
        let list = api.get(&format!("{collection}?labelSelector={key}%3D{value}")).await?;
        let objects = items(&list, "/items").iter();
        let objects = objects.map(|it| (text(it, "/metadata/name").to_owned(), it.clone()));
        Ok(Self { collection, objects: objects.collect() })
    }

    /// What to write so that the stored object is as `wanted`, if it is not.
    fn change(&self, wanted: &Value, owners: &Value) -> Option<(&str, Value)> {
        let mut next = pruned(wanted);
        if let Some(stored) = self.objects.get(text(wanted, "/metadata/name")) {
            if pruned(at(stored, "/spec")) == *at(&next, "/spec")
                && at(stored, "/metadata/ownerReferences") == owners
            {
                return None;
            }
            set(&mut next, &["metadata"], at(stored, "/metadata").clone());
        }
        set(&mut next, &["metadata", "ownerReferences"], owners.clone());
        Some((&self.collection, next))
    }
}

impl<'a> Installer<'a> {
    pub(super) async fn list(
        api: &'a Api,
        phase: Phase,
        version: &'static str,
    ) -> Result<Self, ApiError> {
        let prefix =
            format!("/apis/{ADMISSION_GROUP}/{version}/{}", kind_prefix(phase).to_lowercase());
        let policies = Shelf::list(api, format!("{prefix}admissionpolicies")).await?;
        let bindings = Shelf::list(api, format!("{prefix}admissionpolicybindings")).await?;
        Ok(Self { api, phase, version, policies, bindings })
    }

    /// The names under which a policy or a binding was listed.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        let orphans =
            self.bindings.objects.keys().filter(|it| !self.policies.objects.contains_key(*it));
        self.policies.objects.keys().chain(orphans)
    }

    /// Whether some policy was placed before, which shows that the API server runs them.
    pub(super) fn is_in_use(&self) -> bool {
        self.names().any(|name| name != CANARY)
    }

    /// Makes the stored objects as planned, and tells whether that took a write. Each is tried in a
    /// dry run first. The binding's needs the policy stored, or only a cluster admin may write it.
    pub(super) async fn install(&self, placed: &Placed, owner: &Value) -> Result<bool, ApiError> {
        let owners = json!([owner]);
        let changes = [
            self.policies.change(&placed.policy, &owners),
            self.bindings.change(&placed.binding, &owners),
        ];
        for (collection, object) in changes.iter().flatten() {
            for mode in [Mode::DryRun, Mode::Store] {
                self.api.write(collection, object, mode).await?;
            }
        }
        Ok(changes.iter().any(Option::is_some))
    }

    pub(super) async fn remove(&self, name: &str) -> Result<(), ApiError> {
        self.api.delete(&format!("{}/{name}", self.bindings.collection)).await?;
        self.api.delete(&format!("{}/{name}", self.policies.collection)).await
    }

    /// Whether a policy that is stored also takes effect. A cluster can serve the API with its feature
    /// gate or its admission plugin off, and a policy placed there would silently not hold.
    pub(super) async fn is_obeyed(&self, namespace: &str, owner: &Value) -> Result<bool, ApiError> {
        self.install(&self.canary(), owner).await?;
        let (deadline, mut is_obeyed) = (Instant::now() + CANARY_PATIENCE, false);
        while !is_obeyed && Instant::now() < deadline {
            sleep(Duration::from_millis(200)).await;
            is_obeyed = match send_probe(self.api, namespace, self.phase.as_str()).await {
                Err(error) if error.message.contains(CANARY) => true,
                // Something else refuses the probe first, so the API is taken at its word.
                Err(error) => error.is_forbidden() || error.is_invalid() || error.is_not_found(),
                Ok(_) => false,
            };
        }
        self.remove(CANARY).await?;
        Ok(is_obeyed)
    }

    /// A policy that refuses the probe and nothing else.
    fn canary(&self) -> Placed {
        let constraints = json!({"resourceRules": [probe_rule()], "objectSelector": probe_selector(self.phase.as_str())});
        let failing = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'remove', path: object.canary}]"}});
        let (mut policy, mut binding) = match self.phase {
            Phase::Mutate => {
                (json!({"mutations": [failing], "reinvocationPolicy": "Never"}), json!({}))
            }
            Phase::Validate => (
                json!({"validations": [{"expression": "false"}]}),
                json!({"validationActions": ["Deny"]}),
            ),
        };
        set(&mut policy, &["matchConstraints"], constraints);
        set(&mut binding, &["policyName"], CANARY.into());
        Placed::new(CANARY.to_owned(), self.phase, self.version, policy, binding)
    }
}
