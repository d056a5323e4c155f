//! On the leader, keeps lint's findings of the cluster's policies current, for their status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use doorward_cel::with_compiler_stack;
use doorward_cluster::Connection;
use doorward_control::{Policies, PolicyVersion, TypeCheck, TypeChecks};
use doorward_lint::{Served, lint_policy};
use doorward_schema::Catalog;
use doorward_telemetry::{ThrottledLogger, describe};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::lint::ServedReader;

/// Doorward has no permission to watch CRDs, so it asks discovery this often.
const POLL: Duration = Duration::from_secs(8);

/// What a policy lacks is likely to be installed soon after it.
const POLL_IF_MISSING: Duration = Duration::from_secs(1);
const QUICK_POLLS: u32 = 30;

/// A policy's status waits for its first check, so that must end soon one way or the other.
const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct TypeChecker {
    reader: ServedReader,
    policies: watch::Receiver<Option<Arc<Policies>>>,
    results: watch::Sender<Arc<TypeChecks>>,
    /// What `results` were checked against.
    served: Option<Served>,
    log: ThrottledLogger,
}

impl TypeChecker {
    pub(super) fn new(
        cluster: &Arc<Connection>,
        policies: watch::Receiver<Option<Arc<Policies>>>,
        results: &watch::Sender<Arc<TypeChecks>>,
    ) -> Self {
        let (reader, results) = (ServedReader::new(Arc::clone(cluster)), results.clone());
        Self { reader, policies, results, served: None, log: ThrottledLogger::default() }
    }

    pub(super) async fn run(mut self) {
        let mut quick_polls = 0;
        loop {
            let versions = self.versions();
            let known = Arc::clone(&self.results.borrow());
            if versions.iter().any(|it| !known.contains_key(it.key())) {
                quick_polls = QUICK_POLLS;
            }
            let checked = timeout(TIMEOUT, self.check(&versions, &known)).await;
            let results =
                checked.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
                    self.log.warn(
                        "cannot check the policies against the cluster's schemas",
                        error.as_ref(),
                    );
                    // What was found before is likelier to hold than not.
                    let failed = TypeCheck::Failed(describe(error.as_ref()));
                    let result = |it: &Arc<PolicyVersion>| {
                        (it.key().to_owned(), known.get(it.key()).unwrap_or(&failed).clone())
                    };
                    versions.iter().map(result).collect()
                });
            let is_settled = results.values().all(TypeCheck::is_settled) || quick_polls == 0;
            quick_polls = quick_polls.saturating_sub(1);
            self.results.send_if_modified(|old| {
                (**old != results).then(|| *old = Arc::new(results)).is_some()
            });
            let keys = Vec::from_iter(versions.iter().map(|it| it.key()));
            let edited = self
                .policies
                .wait_for(|it| !of_objects(it).map(|it| it.key()).eq(keys.iter().copied()));
            drop(
                timeout(if is_settled { POLL } else { POLL_IF_MISSING }, async {
                    drop(edited.await)
                })
                .await,
            );
        }
    }

    fn versions(&mut self) -> Vec<Arc<PolicyVersion>> {
        of_objects(&self.policies.borrow_and_update()).cloned().collect()
    }

    async fn check(
        &mut self,
        versions: &[Arc<PolicyVersion>],
        known: &Arc<TypeChecks>,
    ) -> Result<TypeChecks> {
        let policies: Vec<_> = versions.iter().map(|it| Arc::clone(&it.active.policy)).collect();
        while !versions.is_empty() {
            let served = self.reader.read(&Catalog::default(), &policies).await?;
            let still_good = (self.served.as_ref() == Some(&served)).then(|| Arc::clone(known));
            let (versions, against) = (versions.to_vec(), served.clone());
            let check = move || {
                versions.iter().map(|it| check(it, &against, still_good.as_deref())).collect()
            };
            let results: Vec<(String, TypeCheck)> =
                spawn_blocking(|| with_compiler_stack(check)).await??;
            let mut is_suspect = |(policy, (_, it)): &(_, &(_, TypeCheck))| {
                self.reader.suspect(Arc::as_ref(*policy), it.findings(), &served)
            };
            if policies.iter().zip(&results).filter(|it| is_suspect(it)).count() == 0 {
                self.served = Some(served);
                return Ok(results.into_iter().collect());
            }
        }
        Ok(TypeChecks::new())
    }
}

fn of_objects(policies: &Option<Arc<Policies>>) -> impl Iterator<Item = &Arc<PolicyVersion>> {
    policies.iter().flat_map(|it| it.objects.values()).flat_map(|object| object.versions())
}

fn check(
    version: &PolicyVersion,
    served: &Served,
    known: Option<&TypeChecks>,
) -> (String, TypeCheck) {
    let known =
        known.and_then(|it| it.get(version.key())).filter(|it| matches!(it, TypeCheck::Done(_)));
    let lint = |manifest| {
        TypeCheck::Done(Arc::new(lint_policy(&manifest, &version.active.bound(), served)))
    };
    let result = known.cloned().or_else(|| version.manifest().map(lint));
    (version.key().to_owned(), result.unwrap_or_else(|| TypeCheck::Done(Arc::default())))
}
