//! Loads the policy files again when they change.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use doorward_core::Sources;
use doorward_core::cluster::State;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::files;
use crate::sources::SourceArgs;

/// Polling also sees a mounted ConfigMap change, which swaps a link above the files.
const POLL: Duration = Duration::from_millis(500);

/// Enough of each file to tell that it has changed.
#[derive(Clone, PartialEq, Eq)]
pub struct Fingerprint(Vec<(PathBuf, Option<[i128; 4]>)>);

impl Fingerprint {
    /// `None` if a source is a pipe, which can be read only once.
    pub fn take(args: &SourceArgs) -> Option<Self> {
        let params = args.packs.iter().filter_map(|pack| pack.params.clone());
        let named: Vec<PathBuf> =
            args.policies.iter().chain(&args.state).cloned().chain(params).collect();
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

/// How many mistakes have something set aside, by source.
pub struct Mistakes {
    pub files: Gauge,
    pub cluster: Gauge,
}

impl Mistakes {
    pub fn register(registry: &mut Registry) -> Self {
        let family = Family::<[(&str, &str); 1], Gauge>::default();
        let of = |source| family.get_or_create_owned(&[("source", source)]);
        let mistakes = Self { files: of("files"), cluster: of("cluster") };
        registry.register("policy_mistakes", "Mistakes for which something is set aside", family);
        mistakes
    }
}

/// Puts reloaded sources in force.
pub type Apply = Box<dyn Fn(&Sources) + Send>;

pub struct Reloader {
    args: SourceArgs,
    /// The policies in force. The state is let go, as it can be large.
    last_good: Sources,
    mistakes: Gauge,
    apply: Apply,
}

impl Reloader {
    pub fn new(args: SourceArgs, mut last_good: Sources, mistakes: Gauge, apply: Apply) -> Self {
        last_good.state = State::default();
        Self { args, last_good, mistakes, apply }
    }

    /// Applies every change since `loaded` was taken.
    pub fn start(self, loaded: Option<Fingerprint>) {
        if let Some(loaded) = loaded {
            tokio::spawn(self.run(loaded));
        }
    }

    async fn run(mut self, mut loaded: Fingerprint) {
        let mut seen = loaded.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let look = move || {
                let now = Fingerprint::take(&self.args).unwrap_or_else(|| loaded.clone());
                // A file that is half written may be valid, and lack policies. So it must hold still.
                if now != loaded && now == seen && self.reload(&now) {
                    loaded = now.clone();
                }
                (self, loaded, now)
            };
            let Ok(next) = tokio::task::spawn_blocking(look).await else {
                return tracing::error!(
                    "policy files are no longer reloaded, for a bug in Doorward"
                );
            };
            (self, loaded, seen) = next;
        }
    }

    /// Returns false if the files changed again while they were read.
    fn reload(&mut self, expected: &Fingerprint) -> bool {
        let Ok((mut sources, mistakes)) = self.args.read() else { return false };
        if Fingerprint::take(&self.args).as_ref() != Some(expected) {
            return false;
        }
        self.mistakes.set(mistakes.len().try_into().unwrap_or(i64::MAX));
        for mistake in &mistakes {
            tracing::warn!(%mistake, "a file has a mistake; the last good version of what it holds stays in force");
        }
        let is_under =
            |file: &str, paths: &[PathBuf]| paths.iter().any(|it| Path::new(file).starts_with(it));
        // A lookup would take an object that could not be read for one that does not exist.
        if mistakes.iter().any(|mistake| is_under(mistake.file(), &self.args.state)) {
            return true;
        }
        let broken: Vec<PathBuf> = mistakes.iter().map(|mistake| mistake.file().into()).collect();
        let is_broken_pack = mistakes.iter().any(|it| !is_under(it.file(), &self.args.policies));
        sources.keep_last_good(&self.last_good, |file| {
            is_under(file, &broken) || is_broken_pack && !is_under(file, &self.args.policies)
        });
        (self.apply)(&sources);
        tracing::info!(mistakes = mistakes.len(), "reloaded the policy files");
        sources.state = State::default();
        self.last_good = sources;
        true
    }
}
