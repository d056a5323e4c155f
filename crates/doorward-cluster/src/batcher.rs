//! Batches equal live reads, and bounds how many run at once.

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

/// The most reads in flight for one kind. A kind that hangs cannot use up another's share.
pub(crate) const MAX_IN_FLIGHT: usize = 16;

/// A read waits this long for an equal one to finish. One that hangs must not hold up all that follow.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(1);

type SharedRead<V> = BoxFuture<'static, Result<V, LookupError>>;

/// Callers share a read only until it begins, so each sees every write that finished before it
/// asked. A read is cancelled when the last of its callers gives up.
pub(crate) struct ReadBatcher<K, V> {
    queues: Arc<Mutex<HashMap<K, Queue<V>>>>,
    permits: Arc<Semaphore>,
}

struct Queue<V> {
    joinable: Option<(WeakShared<SharedRead<V>>, HasBegun)>,
    locks: Arc<Locks>,
    reads: usize,
}

type HasBegun = Arc<AtomicBool>;

/// Only one read may overtake a slow read of the same key, which may be a long list.
#[derive(Default)]
struct Locks {
    primary: tokio::sync::Mutex<()>,
    overflow: tokio::sync::Mutex<()>,
}

impl Locks {
    async fn take(&self) -> tokio::sync::MutexGuard<'_, ()> {
        tokio::select! {
            biased;
            guard = self.primary.lock() => guard,
            guard = async { sleep(QUEUE_TIMEOUT).await; self.overflow.lock().await } => guard,
        }
    }
}

/// Counts a read in its queue, which is removed with its last read.
struct QueueGuard<K: Hash + Eq, V> {
    queues: Arc<Mutex<HashMap<K, Queue<V>>>>,
    key: K,
}

impl<K, V> ReadBatcher<K, V> {
    pub(crate) fn new(in_flight: usize) -> Self {
        Self { queues: Arc::default(), permits: Arc::new(Semaphore::new(in_flight)) }
    }
}

impl<K: Clone + Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>
    ReadBatcher<K, V>
{
    /// The result of `read`, or of another caller's read of `key` that begins after this call. The
    /// caller will wait no longer than `until`.
    pub(crate) async fn share(
        &self,
        key: K,
        until: Instant,
        read: impl Future<Output = Result<V, LookupError>> + Send + 'static,
    ) -> Result<V, LookupError> {
        let (mut shared, has_begun) = self.join(key, read);
        // In a long queue every read would begin just in time to be cancelled, and none would finish.
        let latest_start = until - until.saturating_duration_since(Instant::now()) / 4;
        match timeout_at(latest_start.into(), &mut shared).await {
            Ok(result) => result,
            Err(_) if has_begun.load(Relaxed) || self.permits.available_permits() > 0 => {
                shared.await
            }
            Err(_) => Err(LookupError::Overloaded),
        }
    }

    fn join(
        &self,
        key: K,
        read: impl Future<Output = Result<V, LookupError>> + Send + 'static,
    ) -> (Shared<SharedRead<V>>, HasBegun) {
        let mut queues = self.queues.lock();
        let queue = queues.entry(key.clone()).or_insert_with(|| Queue {
            joinable: None,
            locks: Arc::default(),
            reads: 0,
        });
        if let Some((shared, has_begun)) = &queue.joinable
            && let Some(shared) = shared.upgrade()
        {
            return (shared, Arc::clone(has_begun));
        }
        let (locks, permits) = (Arc::clone(&queue.locks), Arc::clone(&self.permits));
        let queue_guard = QueueGuard { queues: Arc::clone(&self.queues), key };
        let shared = async move {
            let _guard = locks.take().await;
            let _permit = permits.acquire().await;
            queue_guard.begin();
            read.await
        };
        let (shared, has_begun) = (shared.boxed().shared(), HasBegun::default());
        queue.joinable = shared.downgrade().map(|shared| (shared, Arc::clone(&has_begun)));
        queue.reads += 1;
        (shared, has_begun)
    }
}

impl<K: Hash + Eq, V> QueueGuard<K, V> {
    fn begin(&self) {
        let joinable =
            self.queues.lock().get_mut(&self.key).and_then(|queue| queue.joinable.take());
        if let Some((_, has_begun)) = joinable {
            has_begun.store(true, Relaxed);
        }
    }
}

impl<K: Hash + Eq, V> Drop for QueueGuard<K, V> {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        let Some(queue) = queues.get_mut(&self.key) else { return };
        queue.reads -= 1;
        if queue.reads == 0 {
            queues.remove(&self.key);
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
        let (batcher, begun) = (ReadBatcher::new(MAX_IN_FLIGHT), Arc::new(AtomicUsize::new(0)));
        let gate = Arc::new(Semaphore::new(0));
        let call = || {
            let (begun, gate) = (Arc::clone(&begun), Arc::clone(&gate));
            batcher.share("key", much_later(), async move {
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
        assert!(batcher.queues.lock().is_empty());
    }

    #[tokio::test]
    async fn reads_in_flight_are_bounded_and_go_with_their_callers() {
        let (batcher, begun) = (ReadBatcher::new(MAX_IN_FLIGHT), Arc::new(AtomicUsize::new(0)));
        let call = |key| {
            tokio::task::unconstrained(batcher.share(key, much_later(), hang(Arc::clone(&begun))))
        };
        let mut calls = Box::pin(join_all((0..25).map(call)));
        assert!(poll!(&mut calls).is_pending());
        assert_eq!(begun.load(Ordering::SeqCst), MAX_IN_FLIGHT);
        drop(calls);
        assert!(batcher.queues.lock().is_empty());
    }

    #[tokio::test]
    async fn only_one_read_overtakes_one_that_hangs() {
        let (batcher, begun) = (ReadBatcher::new(MAX_IN_FLIGHT), Arc::new(AtomicUsize::new(0)));
        let mut calls = Vec::new();
        for expected in [1, 2, 2] {
            let mut call = Box::pin(batcher.share("key", much_later(), hang(Arc::clone(&begun))));
            assert!(poll!(&mut call).is_pending());
            if !calls.is_empty() {
                sleep(QUEUE_TIMEOUT + Duration::from_millis(10)).await;
            }
            assert!(poll!(&mut call).is_pending());
            assert_eq!(begun.load(Ordering::SeqCst), expected);
            calls.push(call);
        }
    }

    #[tokio::test]
    async fn a_read_that_has_no_time_to_finish_does_not_begin() {
        let (batcher, begun) = (ReadBatcher::new(1), Arc::new(AtomicUsize::new(0)));
        let soon = Instant::now() + Duration::from_millis(20);
        let mut first = Box::pin(batcher.share(1, soon, hang(Arc::clone(&begun))));
        assert!(poll!(&mut first).is_pending());
        let queued = batcher.share(2, soon, hang(Arc::clone(&begun))).await;
        assert_eq!((queued, begun.load(Ordering::SeqCst)), (Err(LookupError::Overloaded), 1));
        assert!(poll!(&mut first).is_pending());
    }
}
