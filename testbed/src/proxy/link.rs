//! Holds back the bytes that cross a proxy.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Delayed { replies: Duration, watch_events: Duration },
    Frozen,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Traffic {
    Request,
    Reply,
    WatchEvent,
}

/// What one read gave. The end of a stream travels as an empty chunk, held back like any other.
pub(super) struct Chunk {
    arrived: Instant,
    traffic: Traffic,
    pub(super) bytes: Vec<u8>,
}

impl Chunk {
    pub(super) fn new(traffic: Traffic, bytes: Vec<u8>) -> Self {
        Self { arrived: Instant::now(), traffic, bytes }
    }

    pub(super) async fn read(from: &mut (impl AsyncRead + Unpin), traffic: Traffic) -> Self {
        let mut bytes = Vec::with_capacity(16 * 1024);
        // A failure leaves the chunk empty.
        let _ = from.read_buf(&mut bytes).await;
        Self::new(traffic, bytes)
    }
}

#[derive(Debug, Default)]
pub(super) struct Link(watch::Sender<Option<Fault>>);

impl Link {
    pub(super) fn set(&self, fault: Option<Fault>) {
        self.0.send_replace(fault);
    }

    /// Copies one direction. It reads ahead, so that delays do not add up from chunk to chunk.
    pub(super) async fn copy(
        &self,
        mut from: impl AsyncRead + Unpin,
        to: impl AsyncWrite + Unpin,
        traffic: Traffic,
    ) -> io::Result<()> {
        let (queue, queued) = mpsc::unbounded_channel();
        let read = async move {
            loop {
                let chunk = Chunk::read(&mut from, traffic).await;
                let ended = chunk.bytes.is_empty();
                if queue.send(chunk).is_err() || ended {
                    return Ok(());
                }
            }
        };
        tokio::try_join!(read, self.deliver(queued, to)).map(drop)
    }

    /// Writes each chunk when it is due, to the end of the stream.
    pub(super) async fn deliver(
        &self,
        mut queued: mpsc::UnboundedReceiver<Chunk>,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        while let Some(chunk) = queued.recv().await {
            self.hold(chunk.arrived, chunk.traffic).await;
            if chunk.bytes.is_empty() {
                break;
            }
            to.write_all(&chunk.bytes).await?;
            to.flush().await?;
        }
        to.shutdown().await
    }

    /// Waits until the link is not frozen.
    pub(super) async fn open(&self) {
        self.hold(Instant::now(), Traffic::Request).await;
    }

    /// Waits until the link lets through what arrived at `arrived`.
    async fn hold(&self, arrived: Instant, traffic: Traffic) {
        let mut fault = self.0.subscribe();
        loop {
            let delay = match (*fault.borrow_and_update(), traffic) {
                (Some(Fault::Frozen), _) => None,
                (None, _) | (_, Traffic::Request) => return,
                (Some(Fault::Delayed { replies, .. }), Traffic::Reply) => Some(replies),
                (Some(Fault::Delayed { watch_events, .. }), _) => Some(watch_events),
            };
            if delay.is_some_and(|delay| arrived.elapsed() >= delay) {
                return;
            }
            tokio::select! {
                () = sleep_until(arrived + delay.unwrap_or_default()), if delay.is_some() => {}
                _ = fault.changed() => {}
            }
        }
    }
}
