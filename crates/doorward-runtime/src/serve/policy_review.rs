//! The answer to `kubectl apply` of one of Doorward's own objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use doorward_cel::with_compiler_stack;
use doorward_cluster::{Connection, heavy_work};
use doorward_control::{Policies, instance_of, missing_permission};
use doorward_core::formats::admission_policy::imported_names;
use doorward_core::names::is_subdomain;
use doorward_core::spec::{GROUP, OwnKind, Reason};
use doorward_core::{
    Cause, Details, Operation, PolicySet, Response, Review, Sources, Status, Written,
};
use doorward_json::Json;
use doorward_lint::{Finding, Served, lint_exception};
use doorward_manifest::{Diagnostic, Manifest, head};
use doorward_plan::Instance;
use doorward_plan::names::INSTANCE_LABEL;
use doorward_schema::Catalog;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout_at;

use crate::Loaded;

/// The API server cuts every warning short once they pass 4 KiB in all.
const MAX_WARNINGS: usize = 9;
const MAX_WARNING_CHARS: usize = 380;

/// Checks Doorward's own objects when they are applied.
#[derive(Clone)]
pub(super) struct PolicyReviewer {
    pub(super) cluster: Arc<Connection>,
    pub(super) instance: Instance,
    pub(super) policies: watch::Receiver<Option<Arc<Policies>>>,
}

impl PolicyReviewer {
    /// Refuses an object that does not compile, and warns of what lint finds in one that does. In doubt, or
    /// out of time, it allows: the object's status tells the same later.
    pub(super) async fn review(&self, review: &Review, deadline: Instant) -> Response {
        let request = review.request();
        let (name, spec) = (request.display_name(), request.object.get("spec"));
        let is_changed =
            request.operation != Operation::Delete && spec != request.old_object.get("spec");
        let kind = OwnKind::ALL.into_iter().find(|it| it.kind == request.kind().2);
        let instance = request.object.at(&["metadata", "labels", INSTANCE_LABEL]);
        let Some(kind) =
            kind.filter(|_| is_changed && self.instance.serves(instance.and_then(Json::as_str)))
        else {
            return Response::default();
        };
        let (manifest, loaded) =
            (kind.manifest(name, &json!(spec)), self.policies.borrow().clone().unwrap_or_default());
        let libraries =
            match timeout_at(halfway(deadline).into(), self.libraries(&manifest, &loaded)).await {
                Ok(Ok(libraries)) => libraries,
                Ok(Err(warning)) => {
                    return Response { warnings: vec![warning], ..Response::default() };
                }
                Err(_) => return Response::default(),
            };
        let own = manifest.clone();
        let compile = move || {
            let mut sources = Sources::default();
            // If a library's edit does not compile, the policy gets its last good version, which is not at hand.
            libraries.iter().try_for_each(|it| sources.add(it)).ok()?;
            Some(sources.add(&own).map(|()| sources))
        };
        let (forbidden, findings) =
            match heavy_work(deadline, compile).await.ok().flatten().flatten() {
                Some(Ok(sources)) if kind == OwnKind::EXCEPTION => {
                    (None, lint_exceptions(sources, loaded, deadline).await)
                }
                Some(Ok(sources)) => {
                    tokio::join!(
                        self.forbidden(sources.policy_set(), deadline),
                        self.lint(sources, &manifest, deadline)
                    )
                }
                Some(Err(error)) => {
                    return Response {
                        status: Some(refusal([name, kind.kind], &error)),
                        ..Response::default()
                    };
                }
                None => (None, None),
            };
        let warnings = forbidden.into_iter().chain(warnings(&findings.unwrap_or_default()));
        Response { warnings: warnings.collect(), ..Response::default() }
    }

    /// A warning if the policy has a lookup for which Doorward lacks a permission.
    async fn forbidden(&self, applied: PolicySet, deadline: Instant) -> Option<String> {
        let policy = applied.policies().first().filter(|it| !it.policy.lookups.is_empty())?;
        let missing = missing_permission(&self.cluster.client, policy);
        let missing = timeout_at(halfway(deadline).into(), missing).await.ok()??;
        Some(
            head(
                &format!("a new policy or lookup is not enforced without {missing}"),
                MAX_WARNING_CHARS,
            )
            .into_owned(),
        )
    }

    /// The libraries that a policy imports. They are read live, as one may have been applied a moment
    /// before. The error is a warning: a missing one may be applied a moment after.
    async fn libraries(
        &self,
        policy: &Manifest,
        loaded: &Policies,
    ) -> Result<Vec<Manifest>, String> {
        let mut found = Vec::new();
        for name in
            BTreeSet::from_iter(imported_names(policy.value()).filter(|it| is_subdomain(it)))
        {
            if let Some(library) = loaded.files.libraries.get(name) {
                found.push(library.manifest.clone());
                continue;
            }
            let read = self
                .cluster
                .client
                .get_opt::<Value>(&format!("{}/{name}", OwnKind::LIBRARY.collection()))
                .await;
            let object = read.map_err(|error| format!("the policy is not checked: {error}"))?;
            let object = object.filter(|it| instance_of(it) == self.instance.name);
            let missing = || {
                format!(
                    "there is no AdmissionLibrary {name}, and this version of the policy is not in force until there is"
                )
            };
            found.push(OwnKind::LIBRARY.manifest(
                name,
                object.as_ref().and_then(|it| it.get("spec")).ok_or_else(missing)?,
            ));
        }
        Ok(found)
    }

    async fn lint(
        &self,
        sources: Sources,
        manifest: &Manifest,
        deadline: Instant,
    ) -> Option<Vec<Finding>> {
        let offline = Loaded::new(sources);
        let live = Loaded { cluster: Some(Arc::clone(&self.cluster)), ..offline.clone() };
        let only = || Some(vec![manifest.clone()]);
        match timeout_at(halfway(deadline).into(), live.lint_only(only())).await {
            Ok(Ok(findings)) => Some(findings),
            _ => timeout_at(deadline.into(), offline.lint_only(only())).await.ok()?.ok(),
        }
    }
}

/// Checks the exceptions in `sources` against the policies in force.
async fn lint_exceptions(
    sources: Sources,
    loaded: Arc<Policies>,
    deadline: Instant,
) -> Option<Vec<Finding>> {
    let lint = move || {
        let (in_force, served) = (loaded.in_force(), Served::offline(Catalog::builtin()));
        let policies = Vec::from_iter(in_force.iter().map(|it| &*it.active.policy));
        let findings =
            sources.written().into_iter().flat_map(|(manifest, written)| match written {
                Written::Exception(it) => {
                    lint_exception(manifest, &it, &policies, &served, Timestamp::now())
                }
                _ => Vec::new(),
            });
        findings.collect()
    };
    heavy_work(deadline, || with_compiler_stack(lint)).await.ok()??.ok()
}

fn halfway(deadline: Instant) -> Instant {
    deadline - deadline.saturating_duration_since(Instant::now()) / 2
}

fn warnings(findings: &[Finding]) -> Vec<String> {
    let findings = Vec::from_iter(findings.iter().filter(|it| it.is_above_info()));
    let mut warnings: Vec<_> = findings
        .iter()
        .take(MAX_WARNINGS)
        .map(|it| head(&it.to_string(), MAX_WARNING_CHARS).into_owned())
        .collect();
    if findings.len() > MAX_WARNINGS {
        warnings.push(format!(
            "and {} more, which `doorward lint` shows",
            findings.len() - MAX_WARNINGS
        ));
    }
    warnings
}

/// Worded like the API server's own validation errors, which kubectl lays out by field.
fn refusal([name, kind]: [&str; 2], error: &Diagnostic) -> Status {
    let cause = Cause {
        reason: Some("FieldValueInvalid"),
        message: error.message_with_help(),
        field: error.field().map(ToString::to_string),
    };
    let message = format!("{kind}.{GROUP} {name:?} is invalid: {cause}");
    Status::new(Reason::Invalid.status(), message, Details::of([name, GROUP, kind], vec![cause]))
}
