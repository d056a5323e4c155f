//! A deterministic simulation: replicas, the Lease, etcd and two API servers around the real
//! reconciler, election and inventory, with faults drawn from a seed.
//!
//! `DOORWARD_SEEDS=17..18` replays one seed and prints what happens in it. `0..100000` is a long run.

mod api;
mod cluster;
mod faults;
mod invariants;
mod policies;
mod replica;

use std::ops::Range;
use std::time::Duration;

use self::cluster::Cluster;
use self::faults::{EVENTS, Event, Faults};
use self::invariants::Checker;

const TICK: Duration = Duration::from_millis(100);

/// The first part of a run has faults. In the rest, everything must settle.
const FAULTY: Duration = Duration::from_secs(45);

/// A mistake that is put back, to show that the invariants can fail.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sabotage {
    None,
    /// A leader takes its copy of the policies for current, however old it is.
    TrustsOldCopy,
    /// A configuration that cannot be created ends the whole reconcile.
    StopsAtMissingObject,
    /// The leader does not see the other replicas' Leases.
    AwaitsNobody,
}

/// Runs one seed, and returns the first invariant that it breaks.
fn simulate(
    seed: u64,
    events: &[Event],
    sabotage: Sabotage,
    is_verbose: bool,
) -> Result<(), String> {
    let cluster = Cluster::new(seed, sabotage, is_verbose);
    let (mut faults, mut checker) = (Faults::new(&cluster, events), Checker::default());
    while cluster.elapsed() < FAULTY || !faults.is_calm(&cluster) {
        cluster.tick();
        faults.step(&cluster);
        let checked = checker.check(&cluster, &faults);
        checked.map_err(|broken| format!("at {:?}: {broken}", cluster.elapsed()))?;
    }
    Ok(())
}

/// The failures among `seeds`, each with its seed.
fn failures(
    seeds: Range<u64>,
    events: &[Event],
    sabotage: Sabotage,
) -> impl Iterator<Item = (u64, String)> {
    let is_verbose = seeds.end - seeds.start == 1;
    seeds.filter_map(move |seed| Some((seed, simulate(seed, events, sabotage, is_verbose).err()?)))
}

#[test]
fn the_invariants_hold_for_every_seed() {
    let seeds = doorward_testbed::seeds(0..100).unwrap();
    let run = || Vec::from_iter(failures(seeds, &EVENTS, Sabotage::None).take(10));
    let failed = doorward_cel::with_compiler_stack(run).unwrap();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn each_invariant_can_fail_and_its_seed_replays() {
    let run = || {
        let handovers = [Event::StallWatch, Event::StallWatch, Event::RollLeader, Event::Delete];
        for (sabotage, events, invariant) in [
            (Sabotage::TrustsOldCopy, &handovers[..], "says Enforced"),
            (Sabotage::AwaitsNobody, &EVENTS, "refuses a valid write"),
            (Sabotage::StopsAtMissingObject, &EVENTS, "is held back"),
        ] {
            let found = failures(0..300, events, sabotage).find(|it| it.1.contains(invariant));
            let (seed, failure) = found.unwrap_or_else(|| panic!("no seed shows `{invariant}`"));
            println!("seed {seed}: {failure}");
            assert_eq!(simulate(seed, events, sabotage, false), Err(failure));
            assert_eq!(simulate(seed, events, Sabotage::None, false), Ok(()));
        }
    };
    doorward_cel::with_compiler_stack(run).unwrap();
}
