//! `doorward check` on many manifests.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_manifest::to_yaml;
use doorward_testbed::Process;

use super::Target::AtMost;
use super::load::report_ratio;
use super::{Bench, MIB};

pub async fn check(bench: &Bench) -> Result<()> {
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..bench.load.turns {
        let (few, many) = (check_pods(bench, 500).await?, check_pods(bench, 5000).await?);
        times.push([many.0, few.0]);
        peaks.push([many.1, few.1]);
    }
    report_ratio("Time for `check` on 5,000 pods, to 500", &times, "ms", AtMost(12.0));
    report_ratio("Peak RSS of `check` on 5,000 pods, to 500", &peaks, "MiB", AtMost(12.0));
    Ok(())
}

/// The milliseconds and mebibytes that it takes.
async fn check_pods(bench: &Bench, count: usize) -> Result<(f64, f64)> {
    let pod = to_yaml(
        bench
            .review("pod-review.json")?
            .pointer("/request/object")
            .context("the review has no object")?,
    );
    let manifests = bench.write("pods.yaml", &format!("---\n{pod}\n").repeat(count))?;
    let began = Instant::now();
    let check = Process::spawn(
        Command::new(&bench.doorward).arg("check").args(bench.pod_sources()?).arg(manifests),
    )?;
    let mut peak = 0;
    while check.exit_status().is_none() {
        peak = check.usage().map_or(peak, |usage| usage.peak_rss);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let elapsed = began.elapsed();
    ensure!(
        check.logs().contains(&format!("{count} allowed")),
        "check did not allow every pod: {}",
        check.logs()
    );
    Ok((elapsed.as_secs_f64() * 1e3, peak as f64 / MIB))
}
