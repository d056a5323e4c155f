//! Finds out whether a kind that is not watched can be read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::LookupError;
use parking_lot::Mutex;

use crate::live::{LiveRead, LiveReader};

const INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Probe(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    result: Option<Result<(), LookupError>>,
    /// No read is begun before this.
    next: Option<Instant>,
}

impl Probe {
    /// The result of the latest read, if there has been one. Until one succeeds, asking begins another.
    pub(crate) fn result(&self, reader: &Arc<LiveReader>) -> Option<Result<(), LookupError>> {
        let mut state = self.0.lock();
        if state.result != Some(Ok(())) && state.next.is_none_or(|next| next <= Instant::now()) {
            state.next = Some(Instant::now() + TIMEOUT);
            let (shared, reader) = (Arc::clone(&self.0), Arc::clone(reader));
            tokio::spawn(async move {
                let read =
                    LiveRead::Get { namespace: "default".into(), name: "doorward-probe".into() };
                let result = match tokio::time::timeout(TIMEOUT, reader.perform(&read)).await {
                    Ok(found) => found.map(drop).map_err(LookupError::from),
                    Err(_) => Err(LookupError::TimedOut),
                };
                *shared.lock() =
                    State { result: Some(result), next: Some(Instant::now() + INTERVAL) };
            });
        }
        state.result.clone()
    }
}
