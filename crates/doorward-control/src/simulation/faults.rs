//! What people and machines do to the simulated cluster.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use doorward_testbed::POLICIES;
use serde_json::json;

use super::FAULTY;
use super::cluster::{Cluster, Etcd, MUTATING, path_of};
use super::policies::{FILE, Flaw, NAMES, spec};
use super::replica::{Replica, State};

/// After this long without a fault or a change, a policy must be as it should be. A silent leader's
/// Lease, a silent replica and the handover delay take 28 s between them, at worst.
pub(super) const SETTLING: Duration = Duration::from_secs(35);

const SHUTDOWN_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Edit,
    Delete,
    ChangeFile,
    Roll,
    RollLeader,
    Kill,
    Freeze,
    StallWatch,
    FlakyLink,
    Snapshot,
    Restore,
    /// This and the next last for ever, and must harm nobody else.
    DeleteMutatingConfiguration,
    ThrottleOnePolicy,
}

use Event::*;

pub(super) const EVENTS: [Event; 12] = [
    Delete,
    ChangeFile,
    Roll,
    RollLeader,
    Kill,
    Freeze,
    StallWatch,
    FlakyLink,
    Snapshot,
    Restore,
    DeleteMutatingConfiguration,
    ThrottleOnePolicy,
];

/// The policy whose placed copy can be throttled for good.
pub(super) const THROTTLED: &str = "c";

#[derive(Default)]
pub(super) struct Faults {
    events: Vec<Event>,
    pub(super) replicas: Vec<Replica>,
    started: usize,
    created: u64,
    snapshot: Option<Etcd>,
    /// Whether new replicas have the file, and when each running one follows.
    pub(super) has_file: bool,
    reloads: BTreeMap<String, Duration>,
    /// When each replica's last fault ends.
    pub(super) faulty_until: BTreeMap<String, Duration>,
    /// When the last fault ends that concerns every policy.
    pub(super) calm_since: Duration,
    /// When each policy was last changed.
    pub(super) changed: BTreeMap<&'static str, Duration>,
}

impl Faults {
    /// A run has edits, and about half of `events`. With fewer kinds, it meets each more often.
    pub(super) fn new(cluster: &Cluster, events: &[Event]) -> Self {
        let chosen = events.iter().copied().filter(|_| cluster.chance(50));
        let events = chosen.chain([Edit; 3]).collect();
        let mut this = Self { events, has_file: cluster.chance(50), ..Self::default() };
        this.edit(cluster);
        this
    }

    pub(super) fn is_calm(&self, cluster: &Cluster) -> bool {
        let last = self.changed.values().fold(self.calm_since, |last, it| last.max(*it));
        cluster.elapsed() >= last + SETTLING
    }

    pub(super) fn step(&mut self, cluster: &Rc<Cluster>) {
        if cluster.elapsed() < FAULTY && cluster.is_up() && cluster.chance(4) {
            let event = cluster.pick(&self.events);
            // They were shuffled.
            let is_target = |it: &&Replica| event != RollLeader || it.state.term.get().is_some();
            if let Some(state) = self.replicas.iter().find(is_target).map(|it| Rc::clone(&it.state))
            {
                cluster.log(format_args!("{event:?} ({})", state.name));
                self.apply(cluster, event, &state);
            }
        }
        while self.replicas.iter().filter(|it| it.state.stops.get().is_none()).count() < 2 {
            self.start(cluster);
        }
        for Replica { state, .. } in &self.replicas {
            if self.reloads.get(&state.name).is_some_and(|due| *due <= cluster.elapsed()) {
                state.has_file.set(self.has_file);
            }
        }
        cluster.rng.borrow_mut().shuffle(&mut self.replicas);
        self.replicas.retain_mut(Replica::step);
    }

    fn start(&mut self, cluster: &Rc<Cluster>) {
        self.started += 1;
        let replica = Replica::start(cluster, format!("replica-{}", self.started), self.has_file);
        cluster.log(format_args!(
            "{} starts, with a lag of {:?}",
            replica.state.name, replica.state.lag
        ));
        self.replicas.push(replica);
    }

    fn apply(&mut self, cluster: &Rc<Cluster>, event: Event, replica: &State) {
        let (now, until) = (cluster.elapsed(), cluster.elapsed() + cluster.seconds(1, 30));
        match event {
            Edit => self.edit(cluster),
            Delete => {
                let name = cluster.pick(&NAMES);
                cluster.log(format_args!("  {name} is deleted"));
                cluster.store(&format!("{POLICIES}/{name}"), None);
                self.changed.insert(name, now);
            }
            ChangeFile => {
                self.has_file = !self.has_file;
                let reload = |it: &Replica| (it.state.name.clone(), now + cluster.seconds(0, 15));
                self.reloads = self.replicas.iter().map(reload).collect();
                self.changed.insert(FILE, self.reloads.values().copied().max().unwrap_or(now));
            }
            Roll | RollLeader => {
                replica.stops.set(replica.stops.get().or(Some(now + SHUTDOWN_DELAY)));
                self.calm_since = self.calm_since.max(now);
            }
            Kill => {
                self.replicas.retain(|it| it.state.name != replica.name);
                self.calm_since = self.calm_since.max(now);
            }
            Freeze => self.harm(replica, &replica.frozen_until, until),
            StallWatch => self.harm(replica, &replica.stalled_until, until),
            FlakyLink => self.harm(replica, &replica.link.flaky_until, until),
            Snapshot => self.snapshot = Some(cluster.etcd.borrow().clone()),
            Restore => {
                let Some(snapshot) = self.snapshot.clone() else { return };
                cluster.restore(snapshot, cluster.seconds(1, 12));
                self.calm_since = self.calm_since.max(cluster.restarted.get());
            }
            DeleteMutatingConfiguration => cluster.store(&path_of(MUTATING), None),
            ThrottleOnePolicy => cluster.throttled_path.set(Some("/doorward-c")),
        }
    }

    fn harm(&mut self, replica: &State, fault: &Cell<Duration>, until: Duration) {
        fault.set(fault.get().max(until));
        let ends = self.faulty_until.entry(replica.name.clone()).or_default();
        (*ends, self.calm_since) = (until.max(*ends), until.max(self.calm_since));
    }

    /// Creates a policy, or changes it.
    fn edit(&mut self, cluster: &Cluster) {
        let name = cluster.pick(&NAMES);
        let path = format!("{POLICIES}/{name}");
        let flaw = cluster
            .pick(&[[Flaw::None; 6].as_slice(), &[Flaw::DoesNotCompile, Flaw::IsRefused]].concat());
        let spec = spec(&format!("{name}{}", cluster.pick(&[1, 2, 3])), cluster.chance(50), flaw);
        let mut object = cluster.get(&path).map(|it| (*it).clone()).unwrap_or_else(|| {
            self.created += 1;
            json!({"metadata": {"name": name, "uid": self.created.to_string(), "generation": 0}})
        });
        if object["spec"] != spec {
            let generation = object["metadata"]["generation"].as_u64().unwrap() + 1;
            cluster.log(format_args!(
                "  {name} at {generation} is {flaw:?}: {} in {}",
                spec["validations"], spec["placement"]
            ));
            (object["metadata"]["generation"], object["spec"]) = (generation.into(), spec);
            cluster.store(&path, Some(object));
            self.changed.insert(name, cluster.elapsed());
        }
    }
}
