//! etcd, its history as watches deliver it, and the clock.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_plan::Instance;
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::{Member, Route};
use doorward_testbed::POLICIES;
use serde_json::Value;

use super::policies::denied_by;
use super::{Sabotage, TICK};
use crate::registration::{Configuration, ConfigurationId};
use crate::without_token;

/// Objects by their paths.
pub(super) type Objects = BTreeMap<String, Arc<Value>>;

/// What a restore puts back.
#[derive(Clone, Default)]
pub(super) struct Etcd {
    pub(super) objects: Objects,
    revision: u64,
}

/// The configurations and the placed policies at one moment.
#[derive(Default)]
pub(super) struct Admission {
    pub(super) configurations: Vec<Configuration>,
    /// Each entry's path, and its members. The canary has none.
    pub(super) entries: Vec<(String, Vec<Member>)>,
    /// What the placed policies deny.
    pub(super) placed: BTreeSet<String>,
}

/// The values that something has had, each with the time at which it got it.
pub(super) struct History<T>(RefCell<Vec<(Duration, Rc<T>)>>);

impl<T: Default> History<T> {
    fn new() -> Self {
        Self(RefCell::new(vec![Default::default()]))
    }

    pub(super) fn at(&self, moment: Duration) -> Rc<T> {
        Rc::clone(&self.0.borrow().iter().rfind(|(since, _)| *since <= moment).unwrap().1)
    }
}

pub(super) struct Cluster {
    pub(super) rng: RefCell<fastrand::Rng>,
    pub(super) sabotage: Sabotage,
    is_verbose: bool,
    start: Instant,
    elapsed: Cell<Duration>,
    pub(super) etcd: RefCell<Etcd>,
    /// The `AdmissionPolicy` objects, by name.
    pub(super) policies: History<Objects>,
    pub(super) admission: History<Admission>,
    /// How far each API server's admission is behind etcd.
    api_server_lags: [Duration; 2],
    /// When the API servers came back, or will, after the last restore.
    pub(super) restarted: Cell<Duration>,
    /// Writes to paths with this text are throttled.
    pub(super) throttled_path: Cell<Option<&'static str>>,
}

impl Cluster {
    pub(super) fn new(seed: u64, sabotage: Sabotage, is_verbose: bool) -> Rc<Self> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let this = Self {
            api_server_lags: [Duration::ZERO, TICK * rng.u32(..25)],
            rng: rng.into(),
            sabotage,
            is_verbose,
            start: Instant::now(),
            elapsed: Cell::default(),
            etcd: RefCell::default(),
            policies: History::new(),
            admission: History::new(),
            restarted: Cell::default(),
            throttled_path: Cell::default(),
        };
        for id in ConfigurationId::ALL {
            this.store(&path_of(id), Some(Configuration::empty(id, &Instance::default()).object));
        }
        Rc::new(this)
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.elapsed.get()
    }

    pub(super) fn instant(&self, elapsed: Duration) -> Instant {
        self.start + elapsed
    }

    pub(super) fn now(&self) -> Instant {
        self.instant(self.elapsed())
    }

    pub(super) fn tick(&self) {
        self.elapsed.set(self.elapsed() + TICK);
    }

    pub(super) async fn until(&self, is_done: impl Fn() -> bool) {
        std::future::poll_fn(|_| if is_done() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    pub(super) async fn sleep(&self, length: Duration) {
        let end = self.elapsed() + length;
        self.until(|| self.elapsed() >= end).await;
    }

    pub(super) fn chance(&self, percent: u32) -> bool {
        self.rng.borrow_mut().u32(..100) < percent
    }

    /// A whole number of ticks, from `least` to `most` seconds.
    pub(super) fn seconds(&self, least: u32, most: u32) -> Duration {
        TICK * self.rng.borrow_mut().u32(least * 10..=most * 10)
    }

    pub(super) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.rng.borrow_mut().usize(..choices.len())]
    }

    pub(super) fn log(&self, event: impl Display) {
        if self.is_verbose {
            println!("{:>6.1} {event}", self.elapsed().as_secs_f64());
        }
    }

    pub(super) fn is_up(&self) -> bool {
        self.elapsed() >= self.restarted.get()
    }

    /// What each API server enforces. One that starts has the latest.
    pub(super) fn api_servers(&self) -> [Rc<Admission>; 2] {
        let loaded = |lag| self.elapsed().saturating_sub(lag).max(self.restarted.get());
        self.api_server_lags.map(|lag| self.admission.at(loaded(lag)))
    }

    pub(super) fn get(&self, path: &str) -> Option<Arc<Value>> {
        self.etcd.borrow().objects.get(path).cloned()
    }

    pub(super) fn list(&self, collection: &str) -> Objects {
        let (etcd, prefix) = (self.etcd.borrow(), format!("{collection}/"));
        let below = etcd.objects.range(prefix.clone()..);
        below
            .map_while(|(path, it)| Some((path.strip_prefix(&prefix)?.to_owned(), it.clone())))
            .collect()
    }

    /// Stores an object under the next revision, or deletes it.
    pub(super) fn store(&self, path: &str, object: Option<Value>) {
        let mut etcd = self.etcd.borrow_mut();
        etcd.revision += 1;
        match object {
            Some(mut object) => {
                object["metadata"]["resourceVersion"] = etcd.revision.to_string().into();
                etcd.objects.insert(path.to_owned(), object.into())
            }
            None => etcd.objects.remove(path),
        };
        drop(etcd);
        self.record(path);
    }

    /// Puts a snapshot back. The API servers are down for `outage`.
    pub(super) fn restore(&self, snapshot: Etcd, outage: Duration) {
        self.etcd.replace(snapshot);
        self.restarted.set(self.elapsed() + outage);
        self.record(POLICIES);
        self.record(ADMISSION_GROUP);
    }

    fn record(&self, changed: &str) {
        if changed.starts_with(POLICIES) {
            self.policies.0.borrow_mut().push((self.elapsed(), self.list(POLICIES).into()));
        } else if changed.contains(ADMISSION_GROUP) {
            let admission = self.read_admission();
            self.log(format_args!("  {}", admission.summary()));
            self.admission.0.borrow_mut().push((self.elapsed(), admission.into()));
        }
    }

    fn read_admission(&self) -> Admission {
        let read = |id| Some(Configuration { id, object: (*self.get(&path_of(id))?).clone() });
        let configurations = Vec::from_iter(ConfigurationId::ALL.into_iter().filter_map(read));
        let entry = |path: &str| {
            (
                path.to_owned(),
                Route::parse(without_token(path)).map(|it| it.members).unwrap_or_default(),
            )
        };
        let entries = configurations.iter().flat_map(Configuration::paths).map(entry).collect();
        let [policies, bindings] = ["policies", "policybindings"]
            .map(|it| self.list(&format!("/apis/{ADMISSION_GROUP}/v1/validatingadmission{it}")));
        let bound = policies.iter().filter(|(name, _)| bindings.contains_key(*name));
        let placed = bound.map(|(_, policy)| denied_by(&policy["spec"]).to_owned()).collect();
        Admission { configurations, entries, placed }
    }
}

impl Admission {
    fn summary(&self) -> String {
        let paths = Vec::from_iter(self.entries.iter().map(|(path, _)| without_token(path)));
        format!("entries {paths:?}, placed {:?}", self.placed)
    }
}

pub(super) const MUTATING: ConfigurationId = ConfigurationId::Entries(Phase::Mutate);

pub(super) fn path_of(id: ConfigurationId) -> String {
    id.path(&Instance::default())
}
