//! A deterministic simulation: writers, API servers, etcd and replicas around the real [`Reserver`] and
//! policy engine, with faults drawn from a seed.
//!
//! `DOORWARD_SEEDS=17..18` replays one seed and prints what happens in it. `0..100000` is a long run.
//!
//! [`Reserver`]: super::reserver::Reserver

mod checker;
mod etcd;
mod objects;
mod replica;
mod writer;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::{PolicySet, Sources};
use doorward_manifest::Source;

use self::etcd::Etcd;
use self::replica::Replica;
use self::writer::Writer;

const TICK: Duration = Duration::from_millis(50);
/// The first part of a run has faults and writes. In the rest, the ledger must empty.
const BUSY: Duration = Duration::from_secs(100);
/// No reservation is older than this, if some replica has been well for as long.
const MAX_STUCK: Duration = Duration::from_secs(45);

/// A rule of the protocol that is taken out, to show that the checker can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sabotage {
    None,
    /// Writes are checked against the ledger, but not entered in it.
    ReservesNothing,
    /// The Lease is replaced whatever its version.
    OverwritesTheLedger,
    /// A cache counts as current, however old it is.
    TrustsEveryCache,
    /// A reservation expires before the API server has given its write up.
    ExpiresEarly,
    /// A ledger that was deleted starts again at once.
    ForgetsALoss,
    /// The objects of reservations are never read, so one that is not stored never ends.
    NeverProbes,
}

/// What every part of a run shares.
struct World {
    policies: Arc<PolicySet>,
    etcd: RefCell<Etcd>,
    rng: RefCell<fastrand::Rng>,
    start: Instant,
    elapsed: Cell<Duration>,
    sabotage: Sabotage,
    /// Of a thousand writes, how many meet each of the faults that a write can have.
    fault_rate: u32,
    is_verbose: bool,
}

impl World {
    /// No two readings are the same, so they are in the order of what happened.
    fn elapsed(&self) -> Duration {
        self.elapsed.update(|it| it + Duration::from_nanos(1));
        self.elapsed.get()
    }

    fn one_in(&self, count: u32) -> bool {
        self.rng.borrow_mut().u32(..count) == 0
    }

    fn has_fault(&self) -> bool {
        self.elapsed() < BUSY && self.rng.borrow_mut().u32(..1000) < self.fault_rate
    }

    fn number(&self, range: impl RangeBounds<usize>) -> usize {
        self.rng.borrow_mut().usize(range)
    }

    /// A moment that is some milliseconds away.
    fn within(&self, millis: Range<u64>) -> Duration {
        self.elapsed() + Duration::from_millis(self.rng.borrow_mut().u64(millis))
    }

    fn log(&self, text: std::fmt::Arguments<'_>) {
        if self.is_verbose {
            println!("{:>8.2?} {text}", self.elapsed.get());
        }
    }
}

fn policies() -> Arc<PolicySet> {
    let source = Source::new("policies.yaml", include_bytes!("policies.yaml")).unwrap();
    let mut sources = Sources::default();
    doorward_manifest::objects(&source).for_each(|it| sources.add(&it.unwrap()).unwrap());
    Arc::new(sources.policy_set())
}

/// Runs one seed, and returns how many writes were stored, or else the first invariant that it breaks.
fn simulate(
    policies: &Arc<PolicySet>,
    seed: u64,
    sabotage: Sabotage,
    is_verbose: bool,
) -> Result<usize, String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let world = &World {
        policies: Arc::clone(policies),
        etcd: RefCell::new(Etcd::new(policies)),
        fault_rate: rng.choice([0, 5, 20, 80]).unwrap(),
        rng: RefCell::new(rng),
        start: Instant::now(),
        elapsed: Cell::default(),
        sabotage,
        is_verbose,
    };
    let mut replicas = Vec::from_iter((0..world.number(2..=3)).map(|it| Replica::new(world, it)));
    let mut writers = Vec::from_iter((0..world.number(3..=8)).map(|_| Writer::Idle));
    let (mut first_seen, mut next_burst) = (BTreeMap::new(), Duration::ZERO);
    loop {
        world.elapsed.update(|it| it + TICK);
        let now = world.elapsed();
        if (next_burst..BUSY).contains(&now) {
            next_burst = world.within(100..5000);
            writers.iter_mut().for_each(|it| it.begin(world, &mut replicas));
        }
        if now < BUSY && world.one_in(4000) {
            world.log(format_args!("the ledger is deleted"));
            world.etcd.borrow_mut().delete_lease();
        }
        writers.iter_mut().for_each(|it| it.step(world, &mut replicas));
        replicas.iter_mut().for_each(|it| it.step(world));

        let etcd = world.etcd.borrow();
        let pending = etcd.lease().map(|it| &it.contents.pending[..]);
        let well_since = replicas.iter().map(Replica::well_since).min().unwrap();
        for reservation in pending.unwrap_or_default() {
            let since = *first_seen.entry(reservation.id).or_insert(now);
            if now > since.max(well_since) + MAX_STUCK {
                return Err(format!(
                    "at {now:?}, the write of {} is stuck",
                    reservation.write.name
                ));
            }
        }
        let is_idle = writers.iter().all(|it| matches!(it, Writer::Idle));
        if now > BUSY && is_idle && pending.is_some_and(<[_]>::is_empty) {
            return checker::find_serial_order(policies, etcd.commits());
        }
    }
}

#[test]
fn the_stored_writes_have_a_serial_order_for_every_seed() {
    let seeds = doorward_testbed::seeds(0..60).unwrap();
    let run = || {
        let (policies, is_verbose) = (policies(), seeds.end - seeds.start == 1);
        let stored = |seed| {
            simulate(&policies, seed, Sabotage::None, is_verbose)
                .unwrap_or_else(|broken| panic!("seed {seed}: {broken}"))
        };
        seeds.clone().map(stored).sum::<usize>()
    };
    let stored = doorward_cel::with_compiler_stack(run).unwrap();
    println!("{stored} writes were stored");
    assert!(stored >= seeds.count(), "a protocol that refuses every write is serial too");
}

#[test]
fn the_checker_fails_without_any_one_rule_and_its_seed_replays() {
    let run = || {
        let policies = policies();
        for (sabotage, invariant) in [
            (Sabotage::ReservesNothing, "no serial order"),
            (Sabotage::OverwritesTheLedger, "no serial order"),
            (Sabotage::TrustsEveryCache, "no serial order"),
            (Sabotage::ExpiresEarly, "no serial order"),
            (Sabotage::ForgetsALoss, "no serial order"),
            (Sabotage::NeverProbes, "is stuck"),
        ] {
            let run = |seed, sabotage| simulate(&policies, seed, sabotage, false);
            let broken = |seed| Some((seed, run(seed, sabotage).err()?));
            let found = (0..1000).filter_map(broken).find(|it| it.1.contains(invariant));
            let (seed, failure) = found.unwrap_or_else(|| panic!("no seed shows {sabotage:?}"));
            println!("{sabotage:?}, seed {seed}: {failure}");
            assert_eq!(run(seed, sabotage), Err(failure));
            run(seed, Sabotage::None).unwrap();
        }
    };
    doorward_cel::with_compiler_stack(run).unwrap();
}
