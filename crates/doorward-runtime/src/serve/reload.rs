//! Loads the policy files again when they change.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::{Connection, View};
use doorward_core::cluster::State;
use doorward_core::{PolicySet, Sources};
use doorward_manifest::Diagnostic;
use prometheus_client::metrics::gauge::Gauge;
use tokio::task::{JoinHandle, block_in_place, spawn_blocking};

use crate::{Loaded, SourcePaths, files};

/// Polling also sees a mounted ConfigMap change, which swaps a link above the files.
const POLL: Duration = Duration::from_millis(500);

/// Enough of each file to tell that it has changed.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Fingerprint(Vec<(PathBuf, Option<[i128; 4]>)>);

impl Fingerprint {
    /// `None` if a source is a pipe, which can be read only once.
    pub(super) fn take(paths: &SourcePaths) -> Option<Self> {
        let named = paths.all();
        let is_pipe =
            |path: &PathBuf| path == "-" || path.exists() && !path.is_file() && !path.is_dir();
        let stamp = |path: PathBuf| {
            let stamp = path.metadata().ok().map(|it| {
                [it.ino().into(), it.size().into(), it.ctime().into(), it.ctime_nsec().into()]
            });
            (path, stamp)
        };
        let stamps = || files::expand(&named).map(|file| stamp(file.unwrap_or_default())).collect();
        (!named.iter().any(is_pipe)).then(|| Self(stamps()))
    }
}

/// Puts reloaded files in force.
pub(super) type Apply = Box<dyn Fn(&Loaded) + Send>;

pub(super) struct Reloader {
    pub(super) paths: SourcePaths,
    /// The policies in force. The objects are dropped, as they can be large.
    pub(super) last_good: Loaded,
    /// The files as they were when they were last read.
    pub(super) fingerprint: Option<Fingerprint>,
    pub(super) errors: Gauge,
    pub(super) apply: Apply,
    pub(super) held: Option<Held>,
}

/// Reloaded files in which some policies have new lookups. Each keeps its earlier version until those
/// can be served.
pub(super) struct Held {
    sources: Sources,
    /// Warms the caches.
    view: View,
    /// How many of the policies have a lookup that fails.
    failing: usize,
}

impl Held {
    /// Puts back in `sources` the version `in_force` of each policy whose lookups have changed.
    pub(super) fn take(
        sources: &mut Sources,
        in_force: &Sources,
        cluster: &Arc<Connection>,
    ) -> Option<Self> {
        let edited = sources.clone();
        sources.hold_back(in_force, |old, new| !new.lookups_added_since(old).is_empty());
        let edits = sources.held().to_vec();
        (!edits.is_empty()).then(|| Self {
            sources: edited,
            view: cluster.view(&PolicySet::new(edits)),
            failing: 0,
        })
    }
}

impl Reloader {
    /// Applies every change since `fingerprint` was taken.
    pub(super) async fn run(&mut self) {
        self.last_good.sources.state = State::default();
        let mut seen = self.fingerprint.clone();
        while self.fingerprint.is_some() {
            tokio::time::sleep(POLL).await;
            block_in_place(|| self.release_edits());
            let paths = self.paths.clone();
            let now = spawn_blocking(move || Fingerprint::take(&paths)).await.ok().flatten();
            // A file that is half written may be valid, and lack policies. So two polls must agree.
            let has_settled = now.is_some() && now != self.fingerprint && now == seen;
            if has_settled && block_in_place(|| self.reload(&now)) {
                self.fingerprint.clone_from(&now);
            }
            seen = now;
        }
    }

    /// Returns false if the files changed again while they were read.
    fn reload(&mut self, expected: &Option<Fingerprint>) -> bool {
        let Ok((Loaded { mut sources, .. }, errors)) = self.paths.read() else { return false };
        if Fingerprint::take(&self.paths) != *expected {
            return false;
        }
        self.errors.set(errors.len() as i64);
        keep_last_good(&mut sources, &self.last_good.sources, &errors, &self.paths);
        // A lookup would take an object that could not be read for one that does not exist.
        if errors.iter().any(|error| is_under(error.file(), &self.paths.state)) {
            return true;
        }
        log_findings(&Loaded { sources: sources.clone(), ..self.last_good.clone() });
        let Loaded { cluster, sources: in_force, .. } = &self.last_good;
        self.held = cluster.as_ref().and_then(|it| Held::take(&mut sources, in_force, it));
        self.put_in_force(sources);
        tracing::info!(mistakes = errors.len(), "reloaded the policy files");
        true
    }

    fn put_in_force(&mut self, sources: Sources) {
        self.last_good.sources = sources;
        (self.apply)(&self.last_good);
        self.last_good.sources.state = State::default();
    }

    fn release_edits(&mut self) {
        let were_waiting = self.last_good.sources.held().len();
        // The view outlives the last release by one poll, by when the engine has taken over its caches.
        let Some(mut held) = self.held.take().filter(|_| were_waiting > 0) else { return };
        let (mut sources, failures) = (held.sources.clone(), RefCell::new(Vec::new()));
        sources.hold_back(&self.last_good.sources, |old, new| {
            let readiness = held.view.can_replace(old, new);
            failures.borrow_mut().extend(
                readiness.clone().and_then(Result::err).map(|it| (Arc::clone(&new.name), it)),
            );
            readiness != Some(Ok(()))
        });
        let (waiting, failures) = (sources.held().len(), failures.into_inner());
        for (policy, (kind, error)) in failures.iter().filter(|_| failures.len() != held.failing) {
            tracing::warn!(%policy, %kind, %error, "an edit has a lookup that cannot be served; the earlier version stays in force");
        }
        if waiting != were_waiting {
            self.put_in_force(sources);
            tracing::info!(waiting, "the lookups of an edit are ready, and it is in force");
        }
        held.failing = failures.len();
        self.held = Some(held);
    }
}

/// Logs what lint finds, as soon as it can.
pub(super) fn log_findings(loaded: &Loaded) -> JoinHandle<()> {
    let mut loaded = loaded.clone();
    loaded.sources.state.clear();
    tokio::spawn(async move {
        for finding in loaded.lint_warnings().await {
            tracing::warn!(
                policy = finding.policy.as_deref(),
                id = finding.id.as_str(),
                "{}",
                finding.diagnostic
            );
        }
    })
}

/// Logs the errors, and takes from `last_good` what the files with errors held.
pub(super) fn keep_last_good(
    sources: &mut Sources,
    last_good: &Sources,
    errors: &[Diagnostic],
    paths: &SourcePaths,
) {
    for error in errors {
        tracing::warn!(mistake = %error, "a file has an error; the last good version of what it holds stays in force");
    }
    let broken: Vec<PathBuf> = errors.iter().map(|error| error.file().into()).collect();
    let is_broken_pack = errors.iter().any(|it| !is_under(it.file(), &paths.policies));
    sources.keep_last_good(last_good, |file| {
        is_under(file, &broken) || is_broken_pack && !is_under(file, &paths.policies)
    });
}

fn is_under(file: &str, paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| Path::new(file).starts_with(path))
}
