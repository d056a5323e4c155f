//! What the chart renders for a named instance, and for a pack from a folder.

use std::fs;
use std::process::Command;

use anyhow::Result;
use doorward_plan::Instance;
use doorward_testbed::Output;
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::render::{everything, find};
use crate::{DOORWARD, documents, helm, items, project_file, texts};

pub fn named() -> Value {
    let mut values = everything();
    json_patch::merge(
        &mut values,
        &json!({"instance": "{{ .Release.Namespace }}-east", "crds": {"enabled": false}}),
    );
    values
}

#[tokio::test]
async fn nothing_is_named_without_the_instance() -> Result<()> {
    let rendered = helm("template --include-crds", &named()).await?.ok()?;
    for object in documents(&rendered) {
        let name = object["metadata"]["name"].as_str().unwrap();
        // HNC's controller looks for this name.
        assert!(
            name.starts_with("gate-east") || name == "hnc-validating-webhook-configuration",
            "{name}"
        );
        assert_eq!(object["metadata"]["labels"]["doorward.dev/instance"], "gate-east", "{name}");
    }
    let is_reference = |line: &&str| line.contains("ame: ") || line.contains("Names: ");
    let references = rendered
        .lines()
        .filter(is_reference)
        .filter(|it| !it.contains("kubernetes.io/name") && !it.contains("mountPath"));
    assert_eq!(
        Vec::from_iter(references.filter(|it| it.contains("doorward"))),
        ["        - name: doorward"]
    );

    let default = documents(&helm("template --include-crds", &json!({})).await?.ok()?);
    assert_eq!(default.iter().filter(|it| it["kind"] == "CustomResourceDefinition").count(), 3);
    Ok(())
}

#[tokio::test]
async fn its_alerts_and_its_dashboard_read_only_its_own_series() -> Result<()> {
    let objects = documents(&helm("template", &named()).await?.ok()?);
    let alerts = &find(&objects, "PrometheusRule", "gate-east")["spec"]["groups"][0]["rules"];
    let dashboard =
        find(&objects, "ConfigMap", "gate-east")["data"]["gate-east.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard)?;
    assert_eq!(dashboard["title"], "Doorward (gate-east)");
    assert_ne!(dashboard["uid"], "doorward");
    assert!(items(alerts).all(|it| it["labels"]["doorward_instance"] == "gate-east"));
    let targets = items(&dashboard["panels"]).flat_map(|it| items(&it["targets"]));
    for query in items(alerts).chain(targets).map(|it| it["expr"].as_str().unwrap()) {
        let selectors =
            Vec::from_iter(query.split('{').skip(1).map(|it| it.split_once('}').unwrap().0));
        let is_own = |it: &&str| it.contains("gate-east") || it.starts_with("job=\"$job\"");
        assert!(selectors.iter().all(is_own), "{query}");
        let metrics =
            query.matches("doorward_").count() - query.matches("doorward_instance").count();
        assert_eq!(metrics, query.matches("{doorward_instance=\"gate-east\"").count(), "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn the_alerts_of_each_instance_match_the_names_of_its_own_entries() -> Result<()> {
    let instances = [("doorward", everything()), ("gate-east", named())];
    for (name, values) in &instances {
        let objects = documents(&helm("template", values).await?.ok()?);
        let alerts = find(&objects, "PrometheusRule", name)["spec"].to_string();
        let pattern = alerts.split_once(r#"name=~\""#).unwrap().1.split_once('\\').unwrap().0;
        let pattern = Regex::new(&format!("^(?:{pattern})$"))?;
        for (other, _) in &instances {
            let instance = Instance { name: (*other).to_owned(), ..Instance::default() };
            for start in
                ["pods.mutate", "pods.2.validate", "pods.validate.earlier", "canary", "lint"]
            {
                assert_eq!(pattern.is_match(&instance.entry(start)), name == other, "{start}");
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_pack_in_values_is_mounted_as_the_same_pack() -> Result<()> {
    let pack = "examples/operator/packs/address-pools";
    let paths = ["params.yaml", "types.yaml", "policies/claim.yaml", "policies/defaults.yaml"];
    // As an editor on Windows saves them, and without a last line break.
    let saved = |path| {
        format!(
            "\u{feff}{}",
            project_file(&format!("{pack}/{path}")).trim_end().replace('\n', "\r\n")
        )
    };
    let files: Value = paths.into_iter().map(|path| (path, saved(path))).collect();
    let values = json!({"packs": {"ipam": {"enabled": true, "files": files, "params": {"leaseTime": "5m"}}}});
    let objects = documents(&helm("template", &values).await?.ok()?);

    let pod = &find(&objects, "Deployment", "doorward")["spec"]["template"]["spec"];
    let flag =
        texts(&pod["containers"][0]["args"]).find_map(|it| it.strip_prefix("--pack=")).unwrap();
    assert_eq!(flag, "/etc/doorward/pack-ipam=/etc/doorward/packs/ipam.yaml");
    let (folder, data) =
        (TempDir::new()?, &find(&objects, "ConfigMap", "doorward-pack-ipam")["data"]);
    fs::create_dir(folder.path().join("policies"))?;
    for item in items(&pod["volumes"]).flat_map(|it| items(&it["configMap"]["items"])) {
        let [key, path] = ["key", "path"].map(|it| item[it].as_str().unwrap());
        fs::write(folder.path().join(path), data[key].as_str().unwrap())?;
    }
    let rendered = Output::of(Command::new(DOORWARD).args(["pack", "render"]).arg(folder.path()))?;
    let specs =
        |text: &str| Vec::from_iter(documents(text).into_iter().map(|mut it| it["spec"].take()));
    let (ours, all) = (
        specs(&rendered.ok()?),
        specs(&project_file("examples/operator/files/address-pools.yaml")),
    );
    assert!(ours.len() == 4 && ours.iter().all(|it| all.contains(it)), "{ours:#?}");
    Ok(())
}
