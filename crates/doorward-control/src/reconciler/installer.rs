//! Reads, writes and removes the admission policies of one phase.

use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::{Client, Error, Mode, RequestError};
use doorward_plan::names::{ADMISSION_GROUP, MANAGED_BY};
use doorward_plan::{Location, Placed, kind_prefix};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Result;
use super::probation::send_probe;
use crate::json::{set, text};
use crate::placement::{CANARY, Desired, Placement, Stored, Write};
use crate::registration::Configuration;
use crate::registration::canary::{probe_rule, probe_selector};

/// An API server compiles new policies once a second.
const CANARY_TIMEOUT: Duration = Duration::from_secs(15);

/// The outer error is transient. The inner one is the reason why the API server refused.
type Refusable<T> = Result<Result<T, String>>;

pub(super) struct Installer<'c> {
    pub(super) client: &'c Client,
    pub(super) phase: Phase,
    pub(super) version: &'static str,
}

impl Installer<'_> {
    /// Installs the policies that can run in the API server, and returns what was stored before.
    pub(super) async fn place(
        &self,
        placement: &mut Placement,
        desired: &mut [Desired<'_>],
        namespace: &str,
        switch: &Configuration,
    ) -> Result<Stored> {
        let stored = match self.list().await {
            Err(error) if error.cause.is(&[403]) => {
                let reason = format!("Doorward may not place it: {}", error.cause.message());
                let placed = desired.iter_mut().filter(|it| matches!(it.1, Location::ApiServer(_)));
                placed.for_each(|(_, location)| *location = Location::Webhook(reason.clone()));
                return Ok(Stored::default());
            }
            listed => listed?,
        };
        let owner = switch.as_owner();
        placement.observe_stored(&stored, Instant::now());
        if placement.needs_canary(desired) {
            let result = self.try_canary(&stored, namespace, &owner).await?;
            placement.record_canary(desired, result, Instant::now());
        }
        for (placed, write) in placement.writes(desired, &stored, &owner) {
            placement.record_write(placed, self.write(&write).await?, Instant::now());
        }
        Ok(stored)
    }

    /// The paths of the policies and of the bindings.
    fn collections(&self) -> [String; 2] {
        let (version, prefix) = (self.version, kind_prefix(self.phase).to_lowercase());
        ["policies", "policybindings"]
            .map(|it| format!("/apis/{ADMISSION_GROUP}/{version}/{prefix}admission{it}"))
    }

    async fn list(&self) -> Result<Stored> {
        let [policies, bindings] = self.collections();
        let ours = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        let named = |object: Value| (text(&object, "/metadata/name").to_owned(), object);
        let by_name = |objects: Vec<Value>| objects.into_iter().map(named).collect();
        Ok(Stored {
            policies: by_name(self.client.list(&policies, &ours, usize::MAX).await?),
            bindings: by_name(self.client.list(&bindings, &ours, usize::MAX).await?),
        })
    }

    /// Each object is tried in a dry run first. The binding's needs the policy to be stored, or else
    /// only a cluster admin may write it.
    async fn write(&self, Write { policy, binding }: &Write) -> Refusable<()> {
        for (collection, object) in self.collections().iter().zip([policy, binding]) {
            let Some(object) = object else { continue };
            for mode in [Mode::DryRun, Mode::Store] {
                match self.client.write(collection, object, mode).await {
                    Err(RequestError { cause, .. }) if is_refusal(&cause) => {
                        return Ok(Err(format!("the API server refused it: {}", cause.message())));
                    }
                    result => drop(result?),
                }
            }
        }
        Ok(Ok(()))
    }

    pub(super) async fn remove(&self, name: &str) -> Result<()> {
        let [policies, bindings] = self.collections();
        self.client.delete(&format!("{bindings}/{name}")).await?;
        self.client.delete(&format!("{policies}/{name}")).await
    }

    /// Whether a policy that is stored also takes effect. A cluster can serve the API with its feature
    /// gate or its admission plugin off, and a policy placed there would silently not be enforced.
    async fn try_canary(&self, stored: &Stored, namespace: &str, owner: &Value) -> Refusable<bool> {
        if let Some(write) = stored.write_for(&self.canary(), owner)
            && let Err(reason) = self.write(&write).await?
        {
            return Ok(Err(reason));
        }
        let (deadline, mut runs) = (Instant::now() + CANARY_TIMEOUT, false);
        while !runs && Instant::now() < deadline {
            sleep(Duration::from_millis(200)).await;
            let refusal = send_probe(self.client, namespace, self.phase.as_str()).await.err();
            // If something else refuses the probe first, the policies are assumed to run.
            runs = refusal.is_some_and(|it| {
                it.cause.message().contains(CANARY) || it.cause.is(&[400, 403, 404, 422])
            });
        }
        self.remove(CANARY).await?;
        Ok(Ok(runs))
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

/// Whether the error is a refusal, and not a transient failure.
fn is_refusal(error: &Error) -> bool {
    error.is(&[400, 403, 413, 422])
        || error.is(&[409]) && error.message().contains("already exists")
}
