//! `doorward check` on many manifests, and `doorward lint` on many policies.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_manifest::{Source, documents, to_yaml};
use doorward_testbed::Output;
use serde_json::Value;

use super::Target::AtMost;
use super::load::report_ratio;
use super::{Bench, report, timed};
use crate::workspace;

pub async fn check(bench: &Bench) -> Result<()> {
    let (mut times, mut peaks, mut defaults) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.load.turns {
        let (few, many) = (check_pods(bench, 500, &[]).await?, check_pods(bench, 5000, &[]).await?);
        defaults.push([many.0, check_pods(bench, 5000, &["--no-defaults"]).await?.0]);
        times.push([many.0, few.0]);
        peaks.push([many.1, few.1]);
    }
    report_ratio("Time for `check` on 5,000 pods, to 500", &times, "ms", AtMost(12.0));
    report_ratio("Peak RSS of `check` on 5,000 pods, to 500", &peaks, "MiB", AtMost(12.0));
    report_ratio("Time for `check` with defaults, to without", &defaults, "ms", AtMost(1.3));
    Ok(())
}

pub async fn lint(bench: &Bench) -> Result<()> {
    const POLICIES: usize = 1000;
    let [file, _] = bench.kubernetes_policies().unwrap_or_else(|| {
        ["policies", "state.yaml"]
            .map(|it| format!("{}/examples/{it}", workspace::root().display()))
    });
    let policies = bench.write("many.yaml", &copies(Path::new(&file), POLICIES)?)?;
    let mut times = Vec::new();
    for _ in 0..bench.load.turns {
        let mut lint = Command::new(&bench.doorward);
        lint.args(["lint", "--policies", &policies, "--state"]);
        let began = Instant::now();
        let output = Output::of(lint.arg(workspace::root().join("examples/crds.yaml")))?;
        times.push(began.elapsed().as_secs_f64());
        ensure!(output.stdout.contains(&format!("{POLICIES} policies: ")), "{}", output.stderr);
    }
    times.sort_by(f64::total_cmp);
    let median = times.get(times.len() / 2).context("there was no turn")?;
    report("Time for `lint` on 1,000 policies", *median, " s", AtMost(1.0), "");
    Ok(())
}

/// As YAML, this many policies and their bindings: those of a file or a folder, under new names.
fn copies(path: &Path, count: usize) -> Result<String> {
    let files = match path.read_dir() {
        Ok(entries) => entries.map(|it| Ok(it?.path())).collect::<Result<_>>()?,
        Err(_) => vec![path.to_owned()],
    };
    let mut objects = Vec::new();
    for file in files {
        for manifest in documents(&Source::new("policies", &std::fs::read(file)?)?) {
            objects.push(manifest?.value().clone());
        }
    }
    let is_policy = |it: &&Value| it.pointer("/spec/policyName").is_none();
    let rounds = count / objects.iter().filter(is_policy).count().max(1);
    let copy = |round: usize, object: &Value| {
        let mut object = object.clone();
        for name in ["/metadata/name", "/spec/policyName"] {
            if let Some(Value::String(name)) = object.pointer_mut(name) {
                name.push_str(&format!("-{round}"));
            }
        }
        format!("---\n{}\n", to_yaml(&object))
    };
    Ok((0..rounds).flat_map(|round| objects.iter().map(move |it| copy(round, it))).collect())
}

/// The milliseconds and mebibytes that it takes.
async fn check_pods(bench: &Bench, count: usize, flags: &[&str]) -> Result<(f64, f64)> {
    let pod = to_yaml(
        bench
            .review("pod-review.json")?
            .pointer("/request/object")
            .context("the review has no object")?,
    );
    let manifests = bench.write("pods.yaml", &format!("---\n{pod}\n").repeat(count))?;
    let mut check = Command::new(&bench.doorward);
    let (time, peak, output) =
        timed(check.arg("check").args(flags).args(bench.pod_sources()?).arg(manifests)).await?;
    ensure!(
        output.contains(&format!("{count} allowed")),
        "check did not allow every pod: {output}"
    );
    Ok((time, peak))
}
