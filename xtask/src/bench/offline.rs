//! `doorward check` on many manifests, `doorward test` on many cases, and `doorward lint` on many policies.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_manifest::{Source, documents, to_yaml};
use doorward_testbed::{Output, fixtures};
use serde_json::{Value, json};

use super::Target::AtMost;
use super::load::report_ratio;
use super::{Bench, MIB, json_lines, report, timed};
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
    report_ratio("Peak RSS of `check` on 5,000 pods, to 500", &peaks, "MiB", AtMost(1.5));
    report_ratio("Time for `check` with defaults, to without", &defaults, "ms", AtMost(1.3));
    Ok(())
}

/// A `List` is one document, however many objects it has.
pub async fn check_list(bench: &Bench) -> Result<()> {
    const PODS: usize = 10_000;
    let review = bench.review("pod-review.json")?;
    let pod = review.pointer("/request/object").context("the review has no object")?;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": vec![pod; PODS]});
    for (format, text) in [("YAML", to_yaml(&list)), ("JSON", list.to_string())] {
        let (_, peak) = check_file(bench, &text, PODS, &[]).await?;
        let measure =
            format!("Peak RSS of `check` on a `List` of 10,000 pods in {format}, to its size");
        report_ratio(&measure, &[[peak, text.len() as f64 / MIB]], "MiB", AtMost(10.0));
    }
    Ok(())
}

/// Each case has an object of its own, beside a state with as many as there are cases.
pub async fn test(bench: &Bench) -> Result<()> {
    let config_map = |name: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"host": name}});
    let spec = json!({
        "lookups": [{"name": "others", "apiVersion": "v1", "kind": "ConfigMap", "indexes": {"host": "[object.data.host]"}}],
        "validations": [{"expression": "lookups.others.by('host', object.data.host).size() == 1"}],
    });
    let policy = bench.write("policy.json", &fixtures::policy("hosts", spec).to_string())?;
    let run = async |count: usize| {
        let case = |number| {
            json!({
                "name": format!("case {number}"), "state": [config_map(format!("own-{number}"))],
                "request": {"object": config_map(format!("shared-{number}"))}, "expect": {"allowed": true},
            })
        };
        let state = json_lines((0..count).map(|it| config_map(format!("shared-{it}"))));
        let mut test = Command::new(&bench.doorward);
        test.args(["test", "--policies", &policy, "--state", &bench.write("state.json", &state)?]);
        let (time, _, output) =
            timed(test.arg(bench.write("cases.json", &json_lines((0..count).map(case)))?)).await?;
        ensure!(output.contains(&format!("{count} passed")), "{output}");
        Ok(time)
    };
    let mut times = Vec::new();
    for _ in 0..bench.load.turns {
        times.push([run(10_000).await?, run(1000).await?]);
    }
    report_ratio(
        "Time for `test` with ten times the cases and the state",
        &times,
        "ms",
        AtMost(12.0),
    );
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
    check_file(bench, &format!("---\n{pod}\n").repeat(count), count, flags).await
}

async fn check_file(bench: &Bench, text: &str, count: usize, flags: &[&str]) -> Result<(f64, f64)> {
    let manifests = bench.write("pods.yaml", text)?;
    let mut check = Command::new(&bench.doorward);
    let (time, peak, output) =
        timed(check.arg("check").args(flags).args(bench.pod_sources()?).arg(manifests)).await?;
    ensure!(
        output.contains(&format!("{count} allowed")),
        "check did not allow every pod: {output}"
    );
    Ok((time, peak))
}
