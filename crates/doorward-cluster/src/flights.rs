//! Merges equal live reads, and bounds how many run at once.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use doorward_core::cluster::LookupError;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout_at};

/// The most reads in the air for one kind. A kind that hangs cannot use up another's share.
pub(crate) const MAX_IN_FLIGHT: usize = 16;

/// A read waits this long for its equal to land. One that hangs must not hold up all that follow.
const TURN_TIMEOUT: Duration = Duration::from_secs(1);

type Flight<V> = BoxFuture<'static, Result<V, LookupError>>;

/// Callers share a read only while it has not begun, so each sees every write that finished before
/// it asked. A read is cancelled when the last of its callers gives up.
pub(crate) struct Flights<K, V> {
    lanes: Arc<Mutex<HashMap<K, Lane<V>>>>,
    permits: Arc<Semaphore>,
}

/// The reads of one key.
struct Lane<V> {
    boarding: Option<(WeakShared<Flight<V>>, Departed)>,
    turns: Arc<Turns>,
    flights: usize,
}

type Departed = Arc<AtomicBool>;

/// Only one read may pass a slow equal, which may be slow because it is a long list.
#[derive(Default)]
struct Turns {
    usual: tokio::sync::Mutex<()>,
    spare: tokio::sync::Mutex<()>,
}

impl Turns {
    async fn take(&self) -> tokio::sync::MutexGuard<'_, ()> {
        tokio::select! {
            biased;
            turn = self.usual.lock() => turn,
            turn = async { sleep(TURN_TIMEOUT).await; self.spare.lock().await } => turn,
        }
    }
}

/// A flight's hold on its lane, which goes with the last one.
struct Slot<K: Hash + Eq, V> {
    lanes: Arc<Mutex<HashMap<K, Lane<V>>>>,
    key: K,
}

impl<K, V> Default for Flights<K, V> {
    fn default() -> Self {
        Self::at_most(MAX_IN_FLIGHT)
    }
}

impl<K, V> Flights<K, V> {
    pub(crate) fn at_most(in_flight: usize) -> Self {
        Self { lanes: Arc::default(), permits: Arc::new(Semaphore::new(in_flight)) }
    }
}

impl<K: Clone + Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Flights<K, V> {
    /// The result of `read`, or of another caller's read of `key` that begins after this call. The
    /// caller will wait no longer than `until`.
    pub(crate) async fn share(
        &self,
        key: K,
        until: Instant,
        read: impl Future<Output = Result<V, LookupError>> + Send + 'static,
    ) -> Result<V, LookupError> {
        let (mut flight, departed) = self.board(key, read);
        // In a long queue every read would begin just in time to be cancelled, and none would finish.
        let last_call = until - until.saturating_duration_since(Instant::now()) / 4;
        match timeout_at(last_call.into(), &mut flight).await {
            Ok(result) => result,
            Err(_) if departed.load(Relaxed) || self.permits.available_permits() > 0 => {
                flight.await
            }
            Err(_) => Err(LookupError::Overloaded),
        }
    }

    fn board(
        &self,
        key: K,
        read: impl Future<Output = Result<V, LookupError>> + Send + 'static,
    ) -> (Shared<Flight<V>>, Departed) {
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(key.clone()).or_insert_with(|| Lane {
            boarding: None,
            turns: Arc::default(),
            flights: 0,
        });
        if let Some((flight, departed)) = &lane.boarding
            && let Some(flight) = flight.upgrade()
        {
            return (flight, Arc::clone(departed));
        }
        let (turns, permits) = (Arc::clone(&lane.turns), Arc::clone(&self.permits));
        let slot = Slot { lanes: Arc::clone(&self.lanes), key };
        let flight = async move {
            let _turn = turns.take().await;
            let _permit = permits.acquire().await;
            slot.depart();
            read.await
        };
        let (flight, departed) = (flight.boxed().shared(), Departed::default());
        lane.boarding = flight.downgrade().map(|flight| (flight, Arc::clone(&departed)));
        lane.flights += 1;
        (flight, departed)
    }
}

impl<K: Hash + Eq, V> Slot<K, V> {
    fn depart(&self) {
        let boarding = self.lanes.lock().get_mut(&self.key).and_then(|lane| lane.boarding.take());
        if let Some((_, departed)) = boarding {
            departed.store(true, Relaxed);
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

    fn much_later() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    async fn hang(begun: Arc<AtomicUsize>) -> Result<(), LookupError> {
        begun.fetch_add(1, Ordering::SeqCst);
        std::future::pending().await
    }

    #[tokio::test]
    async fn late_callers_share_the_next_read_and_never_the_running_one() {
        let (flights, begun) = (Flights::default(), Arc::new(AtomicUsize::new(0)));
        let gate = Arc::new(Semaphore::new(0));
        let call = || {
            let (begun, gate) = (Arc::clone(&begun), Arc::clone(&gate));
            flights.share("key", much_later(), async move {
                let number = begun.fetch_add(1, Ordering::SeqCst);
                drop(gate.acquire().await);
                Ok(number)
            })
        };
        let mut first = Box::pin(call());
        assert!(poll!(&mut first).is_pending());
        let mut late = Box::pin(join_all((0..20).map(|_| call())));
        assert!(poll!(&mut late).is_pending());
        gate.add_permits(1);
        assert_eq!(first.await, Ok(0));
        assert_eq!(late.await, vec![Ok(1); 20]);
        assert!(flights.lanes.lock().is_empty());
    }

    #[tokio::test]
    async fn reads_in_the_air_are_bounded_and_go_with_their_callers() {
        let (flights, begun) = (Flights::default(), Arc::new(AtomicUsize::new(0)));
        let call = |key| {
            tokio::task::unconstrained(flights.share(key, much_later(), hang(Arc::clone(&begun))))
        };
        let mut calls = Box::pin(join_all((0..25).map(call)));
        assert!(poll!(&mut calls).is_pending());
        assert_eq!(begun.load(Ordering::SeqCst), MAX_IN_FLIGHT);
        drop(calls);
        assert!(flights.lanes.lock().is_empty());
    }

    #[tokio::test]
    async fn only_one_read_passes_an_equal_that_hangs() {
        let (flights, begun) = (Flights::default(), Arc::new(AtomicUsize::new(0)));
        let mut calls = Vec::new();
        for expected in [1, 2, 2] {
            let mut call = Box::pin(flights.share("key", much_later(), hang(Arc::clone(&begun))));
            assert!(poll!(&mut call).is_pending());
            if !calls.is_empty() {
                sleep(TURN_TIMEOUT + Duration::from_millis(10)).await;
            }
            assert!(poll!(&mut call).is_pending());
            assert_eq!(begun.load(Ordering::SeqCst), expected);
            calls.push(call);
        }
    }

    #[tokio::test]
    async fn a_read_that_has_no_time_to_finish_does_not_begin() {
        let (flights, begun) = (Flights::at_most(1), Arc::new(AtomicUsize::new(0)));
        let soon = Instant::now() + Duration::from_millis(20);
        let mut first = Box::pin(flights.share(1, soon, hang(Arc::clone(&begun))));
        assert!(poll!(&mut first).is_pending());
        let queued = flights.share(2, soon, hang(Arc::clone(&begun))).await;
        assert_eq!((queued, begun.load(Ordering::SeqCst)), (Err(LookupError::Overloaded), 1));
        assert!(poll!(&mut first).is_pending());
    }
}
