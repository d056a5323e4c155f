//! The task that makes the [`Reserver`]'s calls, and hands it all that happens.

use std::time::{Duration, Instant};

use doorward_telemetry::{ThrottledLogger, register};
use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::call::Reply;
use super::claim::Claim;
use super::contents::Reservation;
use super::reserver::Reserver;
use super::{Ledger, Results, Ticket, lease, results};

/// How often timers are looked at, while a claim waits and otherwise.
const BUSY_TICK: Duration = Duration::from_millis(10);
const IDLE_TICK: Duration = Duration::from_millis(250);

/// Keeps this replica's copy of the ledger, and writes its reservations.
pub struct Keeper {
    ledger: Ledger,
    claims: mpsc::UnboundedReceiver<(Claim, Ticket)>,
    calls: Results,
    pending: Gauge,
    log: ThrottledLogger,
}

impl Keeper {
    pub(super) fn new(
        ledger: Ledger,
        claims: mpsc::UnboundedReceiver<(Claim, Ticket)>,
        registry: &mut Registry,
    ) -> Self {
        let calls =
            results(registry, "ledger_calls", "Reads and writes of the ledger, by result", "ok");
        let help = "Reservations in the ledger whose writes have not been seen stored";
        let pending = register(registry, "ledger_reservations", help);
        Self { ledger, claims, calls, pending, log: ThrottledLogger::default() }
    }

    /// Never ends. `was_in_use` tells whether any replica may have reserved a write, so that a ledger which
    /// is absent has been lost.
    pub async fn run(&mut self, was_in_use: impl Fn() -> bool) {
        let Ledger { lease, sightings, needed, .. } = &self.ledger.clone();
        needed.notified().await;
        // Should this task be restarted, the ledger is still needed.
        needed.notify_one();
        let mut reserver = Reserver::new(fastrand::u64(..), Instant::now());
        let (mut watched, mut events, mut resets) =
            (lease.watch(), sightings.subscribe(), sightings.resets());
        let (mut call, mut probes) = (None, FuturesUnordered::new());
        loop {
            let now = Instant::now();
            while let Ok((claim, ticket)) = self.claims.try_recv() {
                reserver.submit(claim, ticket);
            }
            reserver.abandon(Ticket::is_closed);
            if !reserver.is_calling() && watched.has_changed().unwrap_or(false) {
                let latest =
                    watched.borrow_and_update().as_ref().map(|it| it.values().next().cloned());
                latest
                    .into_iter()
                    .for_each(|it| reserver.watched(it.as_deref().map(lease::stored), now));
            }
            if std::mem::replace(&mut resets, sightings.resets()) != resets {
                reserver.reset();
            }
            reserver.was_in_use = reserver.was_in_use || was_in_use();
            events.mark_unchanged();
            call = call.or_else(|| reserver.step(sightings, now).map(|it| lease.call(it).boxed()));
            let probe = |it: Reservation| async move { (lease.probe(&it.write).await, it) };
            probes.extend(reserver.start_probes(now).into_iter().map(probe));
            self.publish(&mut reserver, now);

            let (is_calling, has_claims) = (reserver.is_calling(), reserver.has_claims());
            let tick =
                reserver.pause(now).unwrap_or(if has_claims { BUSY_TICK } else { IDLE_TICK });
            tokio::select! {
                Some(reply) = OptionFuture::from(call.as_mut()) => {
                    self.record(&reply);
                    reserver.complete(reply, Instant::now());
                    call = None;
                }
                Some((result, reservation)) = probes.next() => {
                    let failed = |error: &doorward_kube::Error| self.log.warn("cannot read the object of a reservation", error);
                    reserver.probed(&reservation, result.inspect_err(failed).ok());
                }
                Some((claim, ticket)) = self.claims.recv(), if !is_calling => reserver.submit(claim, ticket),
                Ok(()) = watched.changed(), if !is_calling => watched.mark_changed(),
                Ok(()) = events.changed(), if !is_calling && has_claims => {}
                () = sleep(tick), if !is_calling => {}
            }
        }
    }

    fn publish(&self, reserver: &mut Reserver<Ticket>, now: Instant) {
        for (ticket, outcome, reservation) in reserver.take_answers() {
            if let (Err(_), Some(id)) = (ticket.send(outcome), reservation) {
                reserver.withdraw(id, now);
            }
        }
        let Some(status) = reserver.status() else { return };
        self.pending.set(reserver.pending().len() as i64);
        self.ledger.status.send_if_modified(|known| known.replace(status.clone()) != Some(status));
    }

    fn record(&self, reply: &Reply) {
        let result = match reply {
            Reply::Stored(_) => "ok",
            Reply::Conflict => "conflict",
            Reply::Forbidden(why) | Reply::Failed(why) => {
                self.log.warn("cannot keep the ledger", &std::io::Error::other(why.clone()));
                "failed"
            }
        };
        self.calls.get_or_create(&[("result", result)]).inc();
    }
}
