//! Merges equal live reads, and bounds how many run at once.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// The most reads in the air for one kind. A kind that hangs cannot use up another's share.
const MAX_IN_FLIGHT: usize = 16;

/// A read waits this long for its equal to land. One that hangs must not hold up all that follow.
const TURN_TIMEOUT: Duration = Duration::from_secs(1);

/// Callers share a read only while it has not begun, so each sees every write that finished before
/// it asked. A read is cancelled when the last of its callers gives up.
pub(crate) struct Flights<K, V> {
    lanes: Arc<Mutex<HashMap<K, Lane<V>>>>,
    permits: Arc<Semaphore>,
}

/// The reads of one key.
struct Lane<V> {
    boarding: Option<WeakShared<BoxFuture<'static, V>>>,
    turn: Arc<tokio::sync::Mutex<()>>,
    flights: usize,
}

/// A flight's hold on its lane, which goes with the last one.
struct Slot<K: Hash + Eq, V> {
    lanes: Arc<Mutex<HashMap<K, Lane<V>>>>,
    key: K,
}

impl<K, V> Default for Flights<K, V> {
    fn default() -> Self {
        Self { lanes: Arc::default(), permits: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) }
    }
}

impl<K: Clone + Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Flights<K, V> {
    /// The result of `read`, or of another caller's read of `key` that begins after this call.
    pub(crate) async fn share(&self, key: K, read: impl Future<Output = V> + Send + 'static) -> V {
        let flight = {
            let mut lanes = self.lanes.lock();
            let lane = lanes.entry(key.clone()).or_insert_with(|| Lane {
                boarding: None,
                turn: Arc::default(),
                flights: 0,
            });
            lane.boarding.as_ref().and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let (turn, permits) = (Arc::clone(&lane.turn), Arc::clone(&self.permits));
                let slot = Slot { lanes: Arc::clone(&self.lanes), key };
                let flight = async move {
                    let _turn = tokio::time::timeout(TURN_TIMEOUT, turn.lock()).await;
                    let _permit = permits.acquire().await;
                    slot.depart();
                    read.await
                };
                let flight = flight.boxed().shared();
                lane.boarding = flight.downgrade();
                lane.flights += 1;
                flight
            })
        };
        flight.await
    }
}

impl<K: Hash + Eq, V> Slot<K, V> {
    fn depart(&self) {
        if let Some(lane) = self.lanes.lock().get_mut(&self.key) {
            lane.boarding = None;
        }
    }
}

impl<K: Hash + Eq, V> Drop for Slot<K, V> {
    fn drop(&mut self) {
        let mut lanes = self.lanes.lock();
        let Some(lane) = lanes.get_mut(&self.key) else { return };
        lane.flights -= 1;
        if lane.flights == 0 {
            lanes.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures::future::join_all;
    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn late_callers_share_the_next_read_and_never_the_running_one() {
        let (flights, begun) = (Flights::default(), Arc::new(AtomicUsize::new(0)));
        let gate = Arc::new(Semaphore::new(0));
        let call = || {
            let (begun, gate) = (Arc::clone(&begun), Arc::clone(&gate));
            flights.share("key", async move {
                let number = begun.fetch_add(1, Ordering::SeqCst);
                drop(gate.acquire().await);
                number
            })
        };
        let mut first = Box::pin(call());
        assert!(poll!(&mut first).is_pending());
        let mut late = Box::pin(join_all((0..20).map(|_| call())));
        assert!(poll!(&mut late).is_pending());
        gate.add_permits(1);
        assert_eq!(first.await, 0);
        assert_eq!(late.await, [1; 20]);
        assert!(flights.lanes.lock().is_empty());
    }

    #[tokio::test]
    async fn reads_in_the_air_are_bounded_and_go_with_their_callers() {
        let (flights, begun) = (Flights::default(), Arc::new(AtomicUsize::new(0)));
        let hang = |key| {
            let begun = Arc::clone(&begun);
            tokio::task::unconstrained(flights.share(key, async move {
                begun.fetch_add(1, Ordering::SeqCst);
                std::future::pending::<()>().await;
            }))
        };
        let mut calls = Box::pin(join_all((0..25).map(hang)));
        assert!(poll!(&mut calls).is_pending());
        assert_eq!(begun.load(Ordering::SeqCst), MAX_IN_FLIGHT);
        drop(calls);
        assert!(flights.lanes.lock().is_empty());
    }
}
