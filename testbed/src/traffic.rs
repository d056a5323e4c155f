//! Steady writes, with a count of how they were answered.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tokio::task::JoinSet;

use crate::{Client, eventually};

/// Writers that never retry.
pub struct Traffic {
    sent: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    writers: JoinSet<Tally>,
}

/// What one writer saw.
#[derive(Default)]
struct Tally {
    /// Each with its time, by which to find it in the logs.
    wrong: Vec<String>,
    slowest: Duration,
}

impl Traffic {
    /// Sends good ConfigMaps, and ones with the forbidden `label`, side by side.
    pub fn start(client: &Client, label: &'static str) -> Self {
        Self::of(client, [true, false, true, false], move |client, is_good| async move {
            let answer = client.try_config_map(if is_good { "good" } else { label }).await?;
            match is_good {
                true => answer.admitted().map(drop),
                false => answer.refused(422, &format!("no {label} here")),
            }
        })
    }

    /// Starts one writer for each of `inputs`. `write` sends a request, and fails if its answer is wrong.
    pub fn of<T: Copy + Send + 'static, F: Future<Output = Result<()>> + Send>(
        client: &Client,
        inputs: impl IntoIterator<Item = T>,
        write: impl Fn(Client, T) -> F + Copy + Send + 'static,
    ) -> Self {
        let mut traffic =
            Self { sent: Arc::default(), stop: Arc::default(), writers: JoinSet::new() };
        for input in inputs {
            let (client, sent, stop) = (client.clone(), traffic.sent.clone(), traffic.stop.clone());
            traffic.writers.spawn(async move {
                let mut tally = Tally::default();
                while !stop.load(Relaxed) {
                    let began = Instant::now();
                    if let Err(error) = write(client.clone(), input).await {
                        tally.wrong.push(format!("at {}: {error:#}", Timestamp::now()));
                    }
                    tally.slowest = tally.slowest.max(began.elapsed());
                    sent.fetch_add(1, Relaxed);
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                tally
            });
        }
        traffic
    }

    /// Goes on to at least `requests`, and fails if a single one got the wrong answer.
    pub async fn finish(self, requests: usize) -> Result<()> {
        let enough = || async {
            ensure!(self.sent.load(Relaxed) >= requests, "{:?} so far", self.sent);
            Ok(())
        };
        eventually("enough requests", enough).await?;
        self.stop.store(true, Relaxed);
        let tallies = self.writers.join_all().await;
        let wrong = Vec::from_iter(tallies.iter().flat_map(|it| &it.wrong));
        let slowest = tallies.iter().map(|it| it.slowest).max().unwrap_or_default();
        let sent = self.sent.load(Relaxed);
        println!("{} wrong answers in {sent} requests, the slowest in {slowest:.1?}", wrong.len());
        ensure!(wrong.is_empty(), "{} wrong in {sent}, such as {:?}", wrong.len(), wrong.first());
        Ok(())
    }
}
