//! Judges stored objects, for `doorward audit` and for the leader's reports.
//!
//! ```text
//! policies + discovery ─► targets ─► pages ─► Judge ─► Results ─► reports
//! ```
//!
//! Only one page is judged at a time, while the next is read. What is kept grows with the results that
//! are not passes, and not with the objects.

mod judge;
mod reports;
mod results;
mod sources;
mod targets;
mod writer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use doorward_cluster::{Background, Engine};
use doorward_core::cluster::{State, Store, identity};
use doorward_json::Document;
use doorward_kube::{Client, Endpoint, Error};
use doorward_plan::{Instance, Lifelines};
use jiff::Timestamp;

use self::judge::Judge;
pub use self::reports::{ReportApi, reports};
pub use self::results::{Counts, Object, Results, Unlisted};
use self::targets::Target;
pub(crate) use self::writer::write_reports;

/// A page may be large, and the API server busy.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// Objects from files are judged this many at a time, like those of a page.
const BATCH: usize = 500;

/// Counts the reviews that this process has answered. While that grows, an audit rests half of its time.
pub type Load = Arc<dyn Fn() -> u64 + Send + Sync>;

/// One audit of the stored objects.
pub struct Audit {
    pub(crate) engine: Engine,
    /// The cluster whose objects are judged.
    pub(crate) cluster: Option<Client>,
    /// Objects from files, which are judged too, and hide those of the same names in the cluster.
    pub(crate) files: Option<State>,
    /// The Doorward whose lifelines are left out.
    pub(crate) instance: Instance,
    /// The only namespace to judge.
    pub(crate) namespace: Option<String>,
    pub(crate) load: Option<Load>,
}

/// How far an audit has come in one kind.
pub struct Progress<'p> {
    /// The kind's resource.
    pub resource: &'p str,
    /// How many of its objects have been judged.
    pub done: usize,
    /// How many it has, if that is known.
    pub total: Option<usize>,
}

impl Audit {
    /// Judges every object that a policy matches. Lookups see every write from before `began`.
    ///
    /// A kind that cannot be listed is among the results. The error is that the cluster's kinds are not known.
    pub async fn run(
        &self,
        began: Instant,
        mut progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Results> {
        let (policies, is_namespaced) = (&self.engine.policies, self.namespace.is_some());
        let (in_cluster, unlisted) = match &self.cluster {
            Some(client) => targets::in_cluster(client, policies, is_namespaced).await?,
            None => Default::default(),
        };
        let lookups = Background::start(&self.engine.backend, began).await;
        let mut judge = Judge::new(
            lookups,
            Lifelines::new(&self.instance),
            Timestamp::now(),
            self.load.clone(),
        );
        judge.results.unlisted = unlisted;
        if let Some(client) = &self.cluster {
            for target in &in_cluster {
                let error;
                (judge, error) = self.list(client, target, judge, &mut progress).await?;
                judge.results.unlisted.extend(error.map(|error| target.unlisted(error.message())));
            }
        }
        let in_files =
            self.files.as_ref().map(|files| targets::in_files(files, policies, is_namespaced));
        for target in in_files.unwrap_or_default() {
            let mut objects = Vec::from_iter(self.stored(&target).iter());
            objects.retain(|it| self.namespace.as_ref().is_none_or(|only| only == identity(it).0));
            for (index, batch) in objects.chunks(BATCH).enumerate() {
                let (done, batch) = (index * BATCH + batch.len(), batch.to_vec());
                judge =
                    judge.judge(&target, move |each| batch.iter().for_each(|it| each(it))).await?.0;
                progress(Progress {
                    resource: &target.kind.plural,
                    done,
                    total: Some(objects.len()),
                });
            }
        }
        Ok(judge.results.sorted())
    }

    /// Judges a kind's objects in the cluster. The inner error ended the list early.
    async fn list(
        &self,
        client: &Client,
        target: &Arc<Target>,
        mut judge: Judge,
        progress: &mut impl FnMut(Progress<'_>),
    ) -> Result<(Judge, Option<Error>)> {
        let endpoint = Endpoint::of(client, &target.kind).patient(PAGE_TIMEOUT);
        let mut pager = endpoint.pages(self.namespace.as_deref().unwrap_or_default(), "");
        let (hidden, mut done, mut next) = (Arc::new(self.stored(target)), 0, pager.next().await);
        loop {
            let page = match next {
                Ok(Some(page)) => page,
                // Its definition has been removed since discovery.
                Ok(None) | Err(Error::NotServed) => return Ok((judge, None)),
                Err(error) => return Ok((judge, Some(error))),
            };
            done += page.objects().len();
            let (total, hidden) = (page.remaining().map(|rest| done + rest), Arc::clone(&hidden));
            let visit = move |each: &mut dyn FnMut(&Document)| {
                page.objects().try_for_each(|object| {
                    let object = object?;
                    let (namespace, name) = identity(&object);
                    if hidden.get(namespace, name).is_none() {
                        each(&object);
                    }
                    Ok(())
                })
            };
            let (judged, read) = tokio::join!(judge.judge(target, visit), pager.next());
            let parsed: Result<(), Error>;
            (judge, parsed) = judged?;
            next = parsed.and(read);
            progress(Progress { resource: &target.kind.plural, done, total });
        }
    }

    /// The files' objects of a target's kind.
    fn stored(&self, Target { kind_ref, .. }: &Target) -> Store {
        self.files.as_ref().map(|files| files.stored(kind_ref)).unwrap_or_default()
    }
}
