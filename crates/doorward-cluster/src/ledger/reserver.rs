//! One replica's side of the protocol: which claims to confirm, and which call to make next. There is no
//! I/O here, so the simulation runs the same code.

use std::time::{Duration, Instant};

use doorward_core::serializable::LedgerStatus;

use super::Sightings;
use super::call::{Call, Reply, Stored};
use super::claim::{Claim, Outcome};
use super::contents::{Contents, Continuity, Reservation};
use super::history::History;
use super::tracker::{LIFETIME, Probed, Tracker};

/// How long a creation waits for another of its name. That one is usually stored at once, and this one
/// would then leave a reservation for a write that fails.
const NAMESAKE_WAIT: Duration = Duration::from_millis(500);
/// How often the ledger is read while a claim waits, in case its watch is behind.
const POLL: Duration = Duration::from_millis(250);
/// And otherwise. A reservation is timed from when it is first seen, so that must not wait for the watch.
const IDLE_POLL: Duration = Duration::from_secs(3);
/// After a conflict, the watch has this long to deliver the Lease before it is read.
const WATCH_WAIT: Duration = Duration::from_millis(10);
/// Ended reservations leave the ledger with the next write, or else at this age.
const SWEEP_DELAY: Duration = Duration::from_secs(3);
/// How often an idle replica checks that it could write.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// A call that takes longer than the quickest one did shows that the API server is busy. The replica then
/// pauses for that delay, once for each other write that is under way, so that its next call carries more
/// reservations and conflicts less often. A lone write is not held up.
const MAX_DELAYS: usize = 8;
const MAX_PAUSE: Duration = Duration::from_millis(16);
/// A write that was reserved longer ago has probably failed.
const UNDER_WAY: Duration = Duration::from_millis(100);
const RECOVERING: &str =
    "cannot order the write, since the ledger was lost and takes 40 s to recover";

/// What this replica knows of the Lease.
enum Known {
    Nothing,
    Absent,
    /// It has left this version.
    Replaced(u64),
    /// Its contents are swept in place. If that has changed them, they must be stored by `write_by`.
    Present {
        stored: Stored,
        write_by: Option<Instant>,
    },
}

impl Known {
    fn version(&self) -> Option<u64> {
        match self {
            Self::Nothing | Self::Absent => None,
            Self::Replaced(version) | Self::Present { stored: Stored { version, .. }, .. } => {
                Some(*version)
            }
        }
    }
}

struct Waiting<T> {
    claim: Claim,
    ticket: T,
    /// Whether the Lease has been read since the claim came.
    has_current_copy: bool,
}

/// The claims that a call confirms, each with the id of its reservation.
type Batch<T> = Vec<(u64, Waiting<T>)>;

/// The call that is under way.
struct Running<T> {
    batch: Batch<T>,
    /// How many claims of the queue were there before it.
    earlier: usize,
    is_write: bool,
    began: Instant,
}

/// A claim's ticket and its outcome. A confirmed one has the id of its reservation.
pub(super) type Answer<T> = (T, Outcome, Option<u64>);

/// `T` is a ticket, by which the caller knows each claim.
pub(super) struct Reserver<T> {
    known: Known,
    /// Whether a ledger is known to have existed, so that an absent one was lost.
    pub(super) was_in_use: bool,
    /// After a loss, its number, and from when on no write that the lost ledger had reserved can be stored.
    recovery: Option<(u64, Instant)>,
    tracker: Tracker,
    history: History,
    queue: Vec<Waiting<T>>,
    running: Option<Running<T>>,
    answers: Vec<Answer<T>>,
    next_id: u64,
    last_reply: Instant,
    last_write: Instant,
    /// The failure of the last call.
    failure: Option<Reply>,
    not_before: Instant,
    /// The shortest time that it has taken to reserve.
    quickest: Duration,
}

/// What stands between a claim and its confirmation.
enum Obstacle {
    Answer(Outcome),
    /// It waits for these reservations.
    Pending(Vec<u64>),
}

impl<T> Reserver<T> {
    /// The ids of reservations count up from `seed`, which must be random.
    pub(super) fn new(seed: u64, now: Instant) -> Self {
        Self {
            known: Known::Nothing,
            was_in_use: false,
            recovery: None,
            tracker: Tracker::default(),
            history: History::default(),
            queue: Vec::new(),
            running: None,
            answers: Vec::new(),
            next_id: seed,
            last_reply: now,
            last_write: now,
            failure: None,
            not_before: now,
            quickest: Duration::MAX,
        }
    }

    pub(super) fn submit(&mut self, claim: Claim, ticket: T) {
        match &self.failure {
            Some(Reply::Forbidden(why)) => {
                self.answers.push((ticket, Outcome::NoLedger(why.clone()), None))
            }
            _ => self.queue.push(Waiting { claim, ticket, has_current_copy: false }),
        }
    }

    /// Forgets the waiting claims whose requests have been answered without them.
    pub(super) fn abandon(&mut self, is_gone: impl Fn(&T) -> bool) {
        if self.running.is_none() {
            self.queue.retain(|it| !is_gone(&it.ticket));
        }
    }

    /// Ends a reservation whose confirmation came too late for its request.
    pub(super) fn withdraw(&mut self, id: u64, now: Instant) {
        self.tracker.withdraw(id, now);
    }

    pub(super) fn take_answers(&mut self) -> Vec<Answer<T>> {
        std::mem::take(&mut self.answers)
    }

    pub(super) fn has_claims(&self) -> bool {
        !self.queue.is_empty()
    }

    /// For how long it makes no call.
    pub(super) fn pause(&self, now: Instant) -> Option<Duration> {
        self.not_before.checked_duration_since(now)
    }

    pub(super) fn is_calling(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn pending(&self) -> &[Reservation] {
        if let Known::Present { stored, .. } = &self.known { &stored.contents.pending } else { &[] }
    }

    /// Forgets every version, since etcd may have been restored.
    pub(super) fn reset(&mut self) {
        (self.known, self.history) = (Known::Nothing, History::default());
    }

    /// Takes in what the watch has delivered. That saves calls, and nothing relies on it.
    pub(super) fn watched(&mut self, watched: Option<Stored>, now: Instant) {
        let Some(version) = self.known.version() else { return };
        match watched {
            Some(watched) if watched.version > version => self.observe(watched, now),
            Some(_) => {}
            None => self.known = Known::Nothing,
        }
    }

    fn observe(&mut self, stored: Stored, now: Instant) {
        let known = |loss| self.recovery.filter(|it| it.0 == loss).map(|it| it.1);
        self.recovery = match stored.contents.continuity {
            Continuity::Unbroken => None,
            Continuity::Recovering(loss) => Some((loss, known(loss).unwrap_or(now + LIFETIME))),
            Continuity::Recovered(loss) => Some((loss, known(loss).unwrap_or(now).min(now))),
        };
        self.tracker.observe(&stored.contents.pending, now);
        self.was_in_use = true;
        self.known = Known::Present { stored, write_by: None };
    }

    /// Answers the claims that need no call, and gives the call to make now, if any.
    pub(super) fn step(&mut self, sightings: &Sightings, now: Instant) -> Option<Call> {
        if self.running.is_some() || now < self.not_before {
            return None;
        }
        self.sweep(sightings, now);
        let (call, batch) = match &self.known {
            Known::Replaced(_) if now < self.last_reply + WATCH_WAIT => return None,
            Known::Nothing | Known::Replaced(_) => (Call::Read, Vec::new()),
            Known::Absent if self.was_in_use => {
                (Call::Create(Contents::new(Continuity::Recovering(self.new_id()))), Vec::new())
            }
            Known::Absent => (Call::Create(Contents::default()), Vec::new()),
            Known::Present { stored, write_by } => self.call_on(stored.clone(), *write_by, now)?,
        };
        let is_write = !matches!(call, Call::Read);
        self.running = Some(Running { batch, earlier: self.queue.len(), is_write, began: now });
        Some(call)
    }

    fn sweep(&mut self, sightings: &Sightings, now: Instant) {
        let Known::Present { stored: Stored { contents, .. }, write_by } = &mut self.known else {
            return;
        };
        let ended = contents.sweep(|it| self.tracker.end_of(it, sightings, now));
        // Not from the last write: a replica that started later may keep writing, and keep them in.
        let due = |id| now + SWEEP_DELAY.saturating_sub(self.tracker.age(id, now));
        *write_by = ended.into_iter().map(due).chain(*write_by).min();
        if let (Continuity::Recovering(loss), Some((_, end))) = (contents.continuity, self.recovery)
            && now >= end
        {
            (contents.continuity, *write_by) = (Continuity::Recovered(loss), Some(now));
        }
        self.history.record(contents.versions(), now);
    }

    /// Goes through the claims, oldest first, and reserves in `next` those that nothing stands in the way of.
    fn call_on(
        &mut self,
        mut next: Stored,
        write_by: Option<Instant>,
        now: Instant,
    ) -> Option<(Call, Batch<T>)> {
        let (mut batch, mut needs_read) = (Vec::new(), now >= self.last_reply + IDLE_POLL);
        self.queue.sort_by_key(|it| it.claim.arrived);
        for waiting in std::mem::take(&mut self.queue) {
            match self.obstacle(&waiting.claim, &next.contents, now) {
                Some(Obstacle::Answer(outcome)) => {
                    self.answers.push((waiting.ticket, outcome, None))
                }
                Some(Obstacle::Pending(ids)) => {
                    ids.into_iter().for_each(|id| self.tracker.mark_awaited(id));
                    needs_read |= now >= self.last_reply + POLL;
                    self.queue.push(waiting);
                }
                None if waiting.claim.write.changes.is_some() => {
                    let id = self.new_id();
                    next.contents.pending.push(Reservation::new(id, waiting.claim.write.clone()));
                    batch.push((id, waiting));
                }
                None if waiting.has_current_copy => {
                    self.answers.push((waiting.ticket, Outcome::Confirmed, None))
                }
                None => {
                    needs_read = true;
                    self.queue.push(waiting);
                }
            }
        }
        let is_check_due = self.failure.is_some() || now >= self.last_write + CHECK_INTERVAL;
        let call = match write_by {
            _ if !batch.is_empty() => Call::Replace(next),
            Some(due) if now >= due || is_check_due => Call::Replace(next),
            _ if needs_read => Call::Read,
            _ if is_check_due => Call::Check(next),
            _ => return None,
        };
        Some((call, batch))
    }

    fn obstacle(&self, claim: &Claim, contents: &Contents, now: Instant) -> Option<Obstacle> {
        let Claim { write, reads, may_clash, .. } = claim;
        if matches!(contents.continuity, Continuity::Recovering(_)) && !reads.is_empty() {
            return Some(Obstacle::Answer(Outcome::Unavailable(RECOVERING.to_owned())));
        }
        if *may_clash && contents.has_created(write) {
            return Some(Obstacle::Answer(Outcome::NameClash));
        }
        if let Some(outdated) = self.outdated(claim, contents) {
            return Some(Obstacle::Answer(outdated));
        }
        let is_young =
            |it: &&Reservation| *may_clash && self.tracker.age(it.id, now) < NAMESAKE_WAIT;
        let full = write.changes.iter().flat_map(|_| contents.in_the_way(write));
        let awaited =
            contents.conflicts(write, reads).chain(contents.namesakes(write).filter(is_young));
        let ids = Vec::from_iter(awaited.chain(full).map(|it| it.id));
        (!ids.is_empty()).then_some(Obstacle::Pending(ids))
    }

    /// Whether some answer that the claim relies on may lack a write whose reservation has ended.
    fn outdated(
        &self,
        Claim { reads, answers, .. }: &Claim,
        contents: &Contents,
    ) -> Option<Outcome> {
        answers.iter().find_map(|&(kind, answer)| {
            let of_kind = reads.iter().filter(|read| read.kind == kind);
            let version = of_kind.map(|read| contents.version_for(read)).max()?;
            if self.recovery.is_some_and(|(_, end)| answer.as_of < end) {
                return Some(Outcome::Outdated { kind, version: u64::MAX });
            }
            (self.history.reached(kind, answer) < version)
                .then_some(Outcome::Outdated { kind, version })
        })
    }

    fn new_id(&mut self) -> u64 {
        self.next_id = self.next_id.wrapping_add(1);
        self.next_id
    }

    /// Takes in the reply to the call that [`step`](Self::step) gave.
    pub(super) fn complete(&mut self, reply: Reply, now: Instant) {
        let Some(Running { batch, earlier, is_write, began }) = self.running.take() else { return };
        self.last_reply = now;
        if is_write {
            self.last_write = now;
        }
        match reply {
            Reply::Stored(stored) => {
                // To read the Lease does not show that it may be written.
                self.failure.take_if(|it| is_write || !matches!(it, Reply::Forbidden(_)));
                self.queue.iter_mut().take(earlier).for_each(|it| it.has_current_copy = true);
                let confirmed =
                    |(id, it): (_, Waiting<T>)| (it.ticket, Outcome::Confirmed, Some(id));
                let has_reserved = !batch.is_empty();
                self.answers.extend(batch.into_iter().map(confirmed));
                match stored {
                    Some(stored) => self.observe(stored, now),
                    None => self.known = Known::Absent,
                }
                if has_reserved {
                    self.quickest = self.quickest.min(now - began);
                    self.not_before = now + self.pause_after(now - began - self.quickest, now);
                }
            }
            Reply::Conflict => {
                self.known = self.known.version().map_or(Known::Nothing, Known::Replaced);
                self.queue.extend(batch.into_iter().map(|(_, waiting)| waiting));
            }
            Reply::Forbidden(ref why) | Reply::Failed(ref why) => {
                for (id, waiting) in batch {
                    self.tracker.withdraw(id, now);
                    self.queue.push(waiting);
                }
                // One failure may be no more than a connection that died while it was idle.
                let outcome = match reply {
                    Reply::Forbidden(_) => Some(Outcome::NoLedger(why.clone())),
                    _ => self
                        .failure
                        .as_ref()
                        .map(|_| Outcome::Unavailable(format!("cannot reach the ledger: {why}"))),
                };
                if let Some(outcome) = outcome {
                    self.answers
                        .extend(self.queue.drain(..).map(|it| (it.ticket, outcome.clone(), None)));
                    self.not_before = now + RETRY_DELAY;
                }
                self.failure = Some(reply);
                self.reset();
            }
        }
    }

    fn pause_after(&self, delay: Duration, now: Instant) -> Duration {
        let under_way = self.pending().iter().filter(|it| self.tracker.age(it.id, now) < UNDER_WAY);
        under_way.skip(1).take(MAX_DELAYS).map(|_| delay).sum::<Duration>().min(MAX_PAUSE)
    }

    /// The reservations whose objects are to be read now. Each result goes to [`probed`](Self::probed).
    pub(super) fn start_probes(&mut self, now: Instant) -> Vec<Reservation> {
        let Known::Present { stored, .. } = &self.known else { return Vec::new() };
        self.tracker.start_probes(&stored.contents.pending, now)
    }

    pub(super) fn probed(&mut self, reservation: &Reservation, result: Option<Probed>) {
        self.tracker.probed(reservation, result);
    }

    /// Whether there is a ledger, or why there can be none.
    pub(super) fn status(&self) -> LedgerStatus {
        match (&self.failure, &self.known) {
            (Some(Reply::Forbidden(why)), _) => Some(Err(why.clone())),
            (_, Known::Present { .. }) => Some(Ok(())),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_replica_reads_the_lease_often_and_tries_to_write_it_seldom() {
        let (start, sightings) = (Instant::now(), Sightings::default());
        let lease = Stored { uid: "a".to_owned(), version: 1, contents: Contents::default() };
        let (mut reserver, mut calls) = (Reserver::<()>::new(0, start), Vec::new());
        for second in 0..12 {
            let now = start + Duration::from_secs(second);
            if let Some(call) = reserver.step(&sightings, now) {
                calls.push((second, matches!(call, Call::Check(_))));
                reserver.complete(Reply::Stored(Some(lease.clone())), now);
            }
        }
        assert_eq!(calls, [(0, false), (3, false), (6, false), (9, false), (10, true)]);
    }
}
