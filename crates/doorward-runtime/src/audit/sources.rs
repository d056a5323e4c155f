//! The audit that the command line asks for.

use anyhow::{Context, Result};
use doorward_cel::with_compiler_stack;
use doorward_control::{Files, OwnObjects, Policies, list_own, read_sources};
use doorward_core::spec::OwnKind;
use doorward_core::{PolicySet, Sources};
use doorward_kube::Client;
use doorward_plan::Instance;

use super::Audit;
use crate::Loaded;

impl Loaded {
    /// An audit of the cluster and of the objects in the files, in one namespace or in all.
    ///
    /// If the files hold no policy, it is by the cluster's own. `warn` is told of any that is left out.
    pub async fn audit(
        &self,
        instance: Instance,
        namespace: Option<String>,
        warn: impl Fn(String),
    ) -> Result<Audit> {
        let policies = match self.cluster.as_ref().filter(|_| self.sources.policy_count() == 0) {
            Some(cluster) => {
                installed(&cluster.client.retrying(), &instance, &self.sources, &warn).await?
            }
            None => self.sources.policy_set(),
        };
        anyhow::ensure!(
            !policies.policies().is_empty(),
            "no policy is loaded, so everything would pass; give --policies"
        );
        if !policies.policies().iter().any(|it| it.policy.is_audited()) {
            warn(
                "no policy is audited: each has `background: false`, or no validations".to_owned(),
            );
        }
        Ok(Audit {
            engine: self.cached_engine(policies),
            cluster: self.cluster.as_ref().map(|it| it.client.clone()),
            files: Some(self.sources.state.clone()).filter(|it| !it.is_empty()),
            instance,
            namespace,
            load: None,
        })
    }
}

/// The policies that a Doorward in this cluster runs, with the exceptions and libraries of `own` added.
async fn installed(
    client: &Client,
    instance: &Instance,
    own: &Sources,
    warn: impl Fn(String),
) -> Result<PolicySet> {
    let list =
        async |kind| list_own(client, kind, "").await.context("cannot read the cluster's policies");
    let listed = OwnObjects {
        policies: list(OwnKind::POLICY).await?,
        exceptions: list(OwnKind::EXCEPTION).await?,
        libraries: list(OwnKind::LIBRARY).await?,
        ..OwnObjects::default()
    };
    let listed = listed.of(instance);
    let stored = read_sources(client, instance, &Sources::default(), None).await;
    let stored = stored.inspect_err(|error| {
        warn(format!("the policies from Doorward's files and packs are left out: {error}"))
    });
    let (mut sources, own) = (
        stored.ok().flatten().unwrap_or_default(),
        Vec::from_iter(own.written().into_iter().map(|it| it.0.clone())),
    );
    let policies = with_compiler_stack(|| {
        sources.put(&own).map(|()| Policies::default().updated(Files::from(&sources), &listed))
    })??;
    for (kind, name, error) in policies.errors() {
        warn(format!(
            "{} {name} does not compile, so its last good version is used, if it has one: {error}",
            kind.kind
        ));
    }
    Ok(policies.policy_set())
}
