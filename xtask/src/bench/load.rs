//! Load from wrk, with every answer checked.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::Server;
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Target, json_lines, report};
use crate::workspace;

pub const ALLOWED: &str = "\"allowed\":true";

pub struct Generator {
    seconds: u32,
    pub turns: usize,
}

/// What `bench/load.lua` prints.
#[derive(Deserialize)]
pub struct Run {
    pub requests: f64,
    failed: u64,
    pub micros: f64,
    p99: f64,
}

/// A server, and what to ask it.
pub struct Side<'a> {
    pub server: &'a Server,
    pub path: &'a str,
    pub reviews: &'a [Value],
    /// Text that every reply must hold.
    pub expected: &'a str,
}

impl<'a> Side<'a> {
    pub fn allowing(server: &'a Server, reviews: &'a [Value]) -> Self {
        Self { server, path: "/validate", reviews, expected: ALLOWED }
    }
}

/// Microseconds, turn by turn: of the side that is measured, and of the one it is compared with.
#[derive(Default)]
pub struct Comparison {
    pub cpu: Vec<[f64; 2]>,
    pub p99: Vec<[f64; 2]>,
}

impl Generator {
    pub fn new(seconds: u32, turns: usize) -> Result<Self> {
        Command::new("wrk").arg("--version").output().context(
            "the load generator `wrk` is missing; Debian, Homebrew and conda-forge have it",
        )?;
        Ok(Self { seconds, turns })
    }

    /// Posts the bodies in turn, for one turn's time.
    pub async fn post(
        &self,
        url: &str,
        options: &[&str],
        bodies: &[Value],
        expected: &str,
    ) -> Result<Run> {
        let mut file = NamedTempFile::new()?;
        file.write_all(json_lines(bodies.iter().cloned()).as_bytes())?;
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "--timeout=10s", &format!("-d{}s", self.seconds)]).args(options);
        wrk.arg("-s")
            .arg(workspace::root().join("bench/load.lua"))
            .args([url, "--"])
            .arg(file.path())
            .arg(expected);
        let output = doorward_testbed::run(wrk, "").await?.ok()?;
        let run: Run = serde_json::from_str(output.lines().last().unwrap_or_default())?;
        ensure!(
            run.failed == 0 && run.requests > 0.0,
            "{} of {} answers from {url} were wrong or missing",
            run.failed,
            run.requests
        );
        Ok(run)
    }

    /// The CPU time of one review, and the p99 latency.
    async fn turn(&self, side: &Side<'_>) -> Result<(f64, f64)> {
        let before = side.server.process.usage()?.cpu;
        let run = self
            .post(
                &format!("https://{}{}?timeout=10s", side.server.address, side.path),
                &["-c16"],
                side.reviews,
                side.expected,
            )
            .await?;
        Ok((
            (side.server.process.usage()?.cpu - before).as_secs_f64() * 1e6 / run.requests,
            run.p99,
        ))
    }

    /// Loads the two sides in turns, so that a noisy neighbour slows both.
    pub async fn compare(&self, measured: &Side<'_>, baseline: &Side<'_>) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        for _ in 0..self.turns {
            let (baseline, measured) = (self.turn(baseline).await?, self.turn(measured).await?);
            comparison.cpu.push([measured.0, baseline.0]);
            comparison.p99.push([measured.1, baseline.1]);
        }
        Ok(comparison)
    }
}

/// Reports the turn whose ratio is the median.
pub fn report_ratio(measure: &str, turns: &[[f64; 2]], unit: &str, target: Target) {
    let mut turns = turns.to_vec();
    turns.sort_by(|[a, b], [c, d]| (a / b).total_cmp(&(c / d)));
    if let Some([measured, baseline]) = turns.get(turns.len() / 2) {
        report(
            measure,
            measured / baseline,
            "×",
            target,
            &format!("{measured:.1} against {baseline:.1} {unit}"),
        );
    }
}
