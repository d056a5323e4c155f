//! A replica: the real reserver and engine, with caches, calls and faults that the seed decides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use doorward_core::cluster::{Fetched, Need, Reading};
use doorward_core::serializable::Write;
use doorward_core::{Admission, Detail, Effort, Phase, Review, Step};

use super::etcd::uid_of;
use super::objects::{Answering, KINDS};
use super::{BUSY, Sabotage, World};
use crate::ledger::call::{Call, Reply};
use crate::ledger::claim::{Attempt, Claim, Outcome};
use crate::ledger::contents::Reservation;
use crate::ledger::reserver::Reserver;
use crate::ledger::tracker::Probed;
use crate::ledger::{Recency, Sightings};

const DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Replica {
    number: usize,
    reserver: Reserver<usize>,
    sightings: Sightings,
    /// One for each of `KINDS`, and one for the Lease.
    watches: [Watch; 3],
    requests: BTreeMap<usize, Request>,
    call: Option<(Duration, Exchange)>,
    probes: Vec<(Duration, Reservation, Option<Probed>)>,
    frozen_until: Duration,
    well_since: Duration,
}

#[derive(Clone, Copy)]
struct Watch {
    /// How many commits, or versions of the Lease, it has passed.
    position: usize,
    recency: Recency,
    stalled_until: Duration,
}

/// A call to the ledger takes time in both directions.
enum Exchange {
    Sent(Call),
    Answered(Reply),
}

struct Request {
    review: Review,
    write: Option<Write>,
    arrived: Duration,
    may_clash: bool,
    /// `None` while the reserver has its claim.
    evaluation: Option<Evaluation>,
    is_allowed: Sender<bool>,
}

struct Evaluation {
    admission: Admission,
    attempt: Attempt,
    began: Instant,
}

impl Replica {
    /// It starts with caches that are current.
    pub(super) fn new(world: &World, number: usize) -> Self {
        let (etcd, now) = (world.etcd.borrow(), now(world));
        let watch = |position| Watch {
            position,
            recency: Recency { version: 0, as_of: now },
            stalled_until: Duration::ZERO,
        };
        Self {
            number,
            reserver: Reserver::new(world.rng.borrow_mut().u64(..), now),
            sightings: Sightings::default(),
            watches: [etcd.commits().len(), etcd.commits().len(), etcd.leases().len()].map(watch),
            requests: BTreeMap::new(),
            call: None,
            probes: Vec::new(),
            frozen_until: Duration::ZERO,
            well_since: world.elapsed(),
        }
    }

    pub(super) fn well_since(&self) -> Duration {
        self.well_since
    }

    pub(super) fn receive(&mut self, world: &World, review: Review) -> Receiver<bool> {
        let (is_allowed, answer) = channel();
        let mut write = Write::of(&review.request(), &world.policies);
        if let Some(write) = write.as_mut().filter(|_| world.sabotage == Sabotage::ReservesNothing)
        {
            write.changes = None;
        }
        self.sightings.record(review.request().old_object);
        let may_clash = write.as_ref().is_some_and(|it| it.base.is_none());
        let (evaluation, arrived) = (Some(Evaluation::new(world, &review, false)), world.elapsed());
        let request = Request { review, write, arrived, may_clash, evaluation, is_allowed };
        self.requests.insert(world.number(..), request);
        answer
    }

    pub(super) fn step(&mut self, world: &World) {
        self.draw_fault(world);
        self.deliver_call(world);
        if world.elapsed() < self.frozen_until {
            return;
        }
        self.watch(world);
        self.requests.retain(|_, it| world.elapsed() < it.arrived + DEADLINE);
        for id in Vec::from_iter(self.requests.keys().copied()) {
            self.evaluate(world, id);
        }
        self.keep_ledger(world);
        self.answer(world);
    }

    /// Faults come while there are requests, which is when they can do harm.
    fn draw_fault(&mut self, world: &World) {
        if self.requests.is_empty() || !world.one_in(4) || !world.has_fault() {
            return;
        }
        let fault = match world.number(..6) {
            0 => {
                let call = self.call.take();
                *self =
                    Self { frozen_until: world.within(0..5000), ..Self::new(world, self.number) };
                if let Some((_, Exchange::Sent(call))) = call.filter(|_| world.one_in(2)) {
                    world.etcd.borrow_mut().call(call, true);
                }
                "is killed"
            }
            1 => {
                self.frozen_until = world.within(0..50_000);
                "is frozen"
            }
            _ => {
                self.watches[world.number(..3)].stalled_until = world.within(0..60_000);
                "has a watch that stalls"
            }
        };
        self.well_since = self.well_since.max(self.frozen_until);
        world.log(format_args!("replica {} {fault}", self.number));
    }

    /// A call that is under way reaches etcd even if the replica is frozen.
    fn deliver_call(&mut self, world: &World) {
        let is_due = |(at, it): &mut _| *at <= world.elapsed() && matches!(it, Exchange::Sent(_));
        let Some((_, Exchange::Sent(call))) = self.call.take_if(is_due) else { return };
        let compares = world.sabotage != Sabotage::OverwritesTheLedger;
        let send = || world.etcd.borrow_mut().call(call, compares);
        let reply = if world.has_fault() {
            world.log(format_args!("a call of replica {} fails", self.number));
            world.one_in(2).then(send);
            Reply::Failed("the connection was reset".to_owned())
        } else {
            send()
        };
        self.call = Some((world.within(0..60), Exchange::Answered(reply)));
    }

    fn watch(&mut self, world: &World) {
        let etcd = world.etcd.borrow();
        let runs = |it: &Watch| it.stalled_until.min(BUSY) < world.elapsed() && !world.one_in(3);
        let [caches @ .., lease] = &mut self.watches;
        for (cache, kind) in caches.iter_mut().zip(KINDS).filter(|it| runs(it.0)) {
            for commit in
                etcd.commits()[cache.position..].iter().filter(|it| it.change.key.0 == kind)
            {
                let object = commit.stored.as_ref().or(commit.change.old.as_ref()).unwrap();
                self.sightings.record_version(uid_of(object), commit.revision);
                cache.recency.version = commit.revision;
            }
            cache.position = etcd.commits().len();
            // A cache is now and then checked to be current.
            if world.one_in(100) {
                cache.recency.as_of = now(world);
            }
        }
        if self.call.is_none() && lease.position < etcd.leases().len() && runs(lease) {
            lease.position = world.number(lease.position..etcd.leases().len()) + 1;
            self.reserver.watched(etcd.leases()[lease.position - 1].clone(), now(world));
        }
    }

    /// Runs one round of a request's evaluation. Its live reads are of this moment, and the next round's
    /// of a later one.
    fn evaluate(&mut self, world: &World, id: usize) {
        let (etcd, request) = (world.etcd.borrow(), self.requests.get_mut(&id).unwrap());
        let Some(Evaluation { admission, attempt, began }) = &mut request.evaluation else {
            return;
        };
        let caches = Answering::new(|query| {
            let cache = self.watches[usize::from(query.kind.kind() == KINDS[1])];
            if attempt.is_exact {
                return Reading::MustFetch;
            }
            attempt.record(query, cache.recency);
            Reading::Cached(etcd.state_after(cache.position).select(query).unwrap())
        });
        let decision = match admission.step(&caches, Effort::Full) {
            Step::Decided(decision) => decision,
            Step::TooHeavy => return,
            Step::Fetch(needs) => {
                for need in needs {
                    let Need::Objects(query) = need else { panic!("{need}") };
                    attempt.record(&query, Recency { version: 0, as_of: *began });
                    admission.provide(Fetched::Objects(query.clone(), etcd.state().select(&query)));
                }
                return;
            }
        };
        let is_allowed = decision.refusal().is_none();
        let needs_ledger = is_allowed && decision.footprint.needs_ledger();
        let Some(write) = request.write.clone().filter(|_| needs_ledger) else {
            return self.reply(id, is_allowed);
        };
        let mut answers = attempt.answers();
        answers.retain(|_| world.sabotage != Sabotage::TrustsEveryCache);
        let (reads, arrived) = (decision.footprint.reads, world.start + request.arrived);
        self.reserver
            .submit(Claim { write, reads, answers, arrived, may_clash: request.may_clash }, id);
        request.evaluation = None;
    }

    fn keep_ledger(&mut self, world: &World) {
        let is_due =
            |(at, it): &mut _| *at <= world.elapsed() && matches!(it, Exchange::Answered(_));
        if let Some((_, Exchange::Answered(reply))) = self.call.take_if(is_due) {
            self.reserver.complete(reply, now(world));
        }
        for (_, reservation, result) in self.probes.extract_if(.., |it| it.0 <= world.elapsed()) {
            self.reserver.probed(&reservation, result);
        }
        self.reserver.abandon(|id| !self.requests.contains_key(id));
        self.reserver.was_in_use = world.sabotage != Sabotage::ForgetsALoss;
        if let Some(call) = self.reserver.step(&self.sightings, now(world)) {
            self.call = Some((world.within(0..60), Exchange::Sent(call)));
        }
        if world.sabotage != Sabotage::NeverProbes {
            for reservation in self.reserver.start_probes(now(world)) {
                let result = world.etcd.borrow().probe(&reservation.write);
                let result = Some(result).filter(|_| !world.has_fault());
                self.probes.push((world.within(0..200), reservation, result));
            }
        }
    }

    fn answer(&mut self, world: &World) {
        for (id, outcome, reservation) in self.reserver.take_answers() {
            let Some(request) = self.requests.get_mut(&id) else {
                reservation.inspect(|it| self.reserver.withdraw(*it, now(world)));
                continue;
            };
            let name = request.review.request().name;
            world.log(format_args!("replica {} has {outcome:?} for {name}", self.number));
            match outcome {
                Outcome::Outdated { .. } | Outcome::NameClash => {
                    request.may_clash &= outcome != Outcome::NameClash;
                    request.evaluation =
                        Some(Evaluation::new(world, &request.review, world.one_in(2)));
                }
                _ => self.reply(id, outcome == Outcome::Confirmed),
            }
        }
    }

    fn reply(&mut self, id: usize, is_allowed: bool) {
        // The API server may have given up.
        self.requests.remove(&id).unwrap().is_allowed.send(is_allowed).ok();
    }
}

impl Evaluation {
    fn new(world: &World, review: &Review, is_exact: bool) -> Self {
        let (policies, review) = (Arc::clone(&world.policies), review.clone());
        let admission = Admission::new(policies, review, Phase::Validate, Detail::Failures, None);
        Self {
            admission: admission.serialized(),
            attempt: Attempt::new(is_exact),
            began: now(world),
        }
    }
}

/// The time by a replica's clock.
fn now(world: &World) -> Instant {
    world.start + world.elapsed() * if world.sabotage == Sabotage::ExpiresEarly { 4 } else { 1 }
}
