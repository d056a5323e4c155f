//! Reviews of pods, straight to the webhook.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Target::AtMost;
use super::load::{Side, report_ratio};
use super::{Bench, MIB, json_lines, read_objects, report};
use crate::workspace;

pub async fn pods(bench: &Bench) -> Result<()> {
    let (doorward, floor, pod) = (
        bench.serve(&bench.pod_sources()?).await?,
        bench.floor().await?,
        [bench.review("pod-review.json")?],
    );
    let comparison =
        bench.load.compare(&Side::allowing(&doorward, &pod), &Side::allowing(&floor, &pod)).await?;
    report_ratio("CPU a review, pod policies, to the floor", &comparison.cpu, "µs", AtMost(1.7));
    report_ratio("p99 latency at 16 connections, to the floor", &comparison.p99, "µs", AtMost(2.0));
    let from = format!("the floor has {:.1} MiB", floor.process.usage()?.peak_rss as f64 / MIB);
    report(
        "Peak RSS under load, pod policies",
        doorward.process.usage()?.peak_rss as f64 / MIB,
        " MiB",
        AtMost(25.0),
        &from,
    );
    Ok(())
}

pub async fn mutation(bench: &Bench) -> Result<()> {
    let (floor, pod) = (bench.floor().await?, [bench.review("pod-review.json")?]);
    for policy in read_objects(&workspace::root().join("bench/mutations.yaml"))? {
        let form = policy
            .pointer("/spec/mutations/0/patchType")
            .and_then(Value::as_str)
            .context("no patchType")?;
        let doorward = bench
            .serve(&[
                "--policies",
                &bench.write("mutation.json", &policy.to_string())?,
                "--state",
                &bench.write("nothing.yaml", "")?,
            ])
            .await?;
        let mutating =
            Side { server: &doorward, path: "/mutate", reviews: &pod, expected: "\"patch\":" };
        let comparison = bench.load.compare(&mutating, &Side::allowing(&floor, &pod)).await?;
        report_ratio(
            &format!("CPU a mutation of the pod by {form}, to the floor"),
            &comparison.cpu,
            "µs",
            AtMost(2.5),
        );
    }
    Ok(())
}

/// The others are for other groups, other resources, other operations and other subresources.
pub async fn many_policies(bench: &Bench) -> Result<()> {
    let other = |number: usize| {
        let (group, operation, resource) = match number % 4 {
            0 => (format!("g{number}.example.com"), "*", "*".to_owned()),
            1 => (String::new(), "*", format!("things{number}")),
            2 => (String::new(), "DELETE", "pods".to_owned()),
            _ => (String::new(), "*", "pods/exec".to_owned()),
        };
        let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": format!("object.spec.size > {number}")}]});
        json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": format!("other-{number}")}, "spec": spec})
    };
    let (few, pod) = (bench.pod_sources()?, [bench.review("pod-review.json")?]);
    let many = [
        few.clone(),
        vec!["--policies".into(), bench.write("others.json", &json_lines((0..990).map(other)))?],
    ]
    .concat();
    let (few, many) = (bench.serve(&few).await?, bench.serve(&many).await?);
    let comparison =
        bench.load.compare(&Side::allowing(&many, &pod), &Side::allowing(&few, &pod)).await?;
    report_ratio(
        "CPU a review with 990 more policies that do not match",
        &comparison.cpu,
        "µs",
        AtMost(1.2),
    );
    Ok(())
}

pub async fn large_object(bench: &Bench) -> Result<()> {
    let (usual, mut large) =
        ([bench.review("pod-review.json")?], [bench.review("pod-review.json")?]);
    let [review] = &mut large;
    let size = review.to_string().len();
    for copy in 0.. {
        if review.to_string().len() >= 10 * size {
            break;
        }
        let containers = review
            .pointer_mut("/request/object/spec/containers")
            .and_then(Value::as_array_mut)
            .context("the pod has no containers")?;
        let mut container = containers
            .get(copy)
            .and_then(Value::as_object)
            .cloned()
            .context("the pod has no containers")?;
        container.insert("name".into(), json!(format!("copy-{copy}")));
        containers.push(container.into());
    }
    let sources = bench.pod_sources()?;
    let (for_usual, for_large) = (bench.serve(&sources).await?, bench.serve(&sources).await?);
    let comparison = bench
        .load
        .compare(&Side::allowing(&for_large, &large), &Side::allowing(&for_usual, &usual))
        .await?;
    report_ratio("CPU a review of a pod ten times the size", &comparison.cpu, "µs", AtMost(12.0));
    let peaks = [for_large.process.usage()?, for_usual.process.usage()?]
        .map(|usage| usage.peak_rss as f64 / MIB);
    report_ratio("Peak RSS with a pod ten times the size", &[peaks], "MiB", AtMost(12.0));
    Ok(())
}
