//! What a process has used, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::Process;

/// `USER_HZ`, which is 100 on every architecture that Kubernetes runs on.
const TICK: Duration = Duration::from_millis(10);

/// A process's CPU time and memory.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// User and system time, of all its threads.
    pub cpu: Duration,
    /// Resident memory now, in bytes.
    pub rss: u64,
    /// The most resident memory that it has had, in bytes.
    pub peak_rss: u64,
}

impl Process {
    /// What the running process has used so far.
    pub fn usage(&self) -> Result<Usage> {
        let read = |file| {
            fs::read_to_string(format!("/proc/{}/{file}", self.id())).context("reading /proc")
        };
        let (stat, status) = (read("stat")?, read("status")?);
        // The name in brackets may hold spaces. User and system time are the 12th and 13th after it.
        let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        let bytes = |key| {
            let line = status
                .lines()
                .find_map(|line| line.strip_prefix(key))
                .context("the process has ended")?;
            anyhow::Ok(line.trim_end_matches("kB").trim().parse::<u64>()? << 10)
        };
        Ok(Usage {
            cpu: TICK * times.map(str::parse::<u32>).sum::<Result<u32, _>>()?,
            rss: bytes("VmRSS:")?,
            peak_rss: bytes("VmHWM:")?,
        })
    }
}
