use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;
use doorward_packs::{BuiltIn, PACKS};
use doorward_testbed::Output;
use serde_json::{Map, Value, json};

use crate::{DOORWARD, documents, helm, items, project_file, texts};

/// Values that switch everything on.
pub fn everything() -> Value {
    let packs = PACKS.iter().map(|pack| (pack.name().to_owned(), json!({"enabled": true})));
    let files = json!({"policies/none.yaml": "# nothing"});
    let packs = packs.chain([("own".to_owned(), json!({"enabled": true, "files": files}))]);
    json!({
        "packs": packs.collect::<Map<_, _>>(),
        "policies": {"text": "# {{ not a template }}\r\nkind: \"<A>\"\r\n", "object.yml": {"kind": "B"}},
        "rbac": {"lookups": [{"apiGroups": [""], "resources": ["services"]}]},
        "reports": {"enabled": true},
        "wait": {"enabled": true},
        "hostNetwork": true,
        "port": 9500,
        "certManager": {"enabled": true},
        "clientCA": {"configMap": "callers"},
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true},
        "dashboard": {"enabled": true},
    })
}

pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
        .unwrap()
}

#[tokio::test]
async fn it_lints_and_renders_the_same_twice_with_nothing_that_doorward_writes() -> Result<()> {
    for values in [json!({}), everything()] {
        helm("lint --strict", &values).await?.ok()?;
        let rendered = helm("template", &values).await?.ok()?;
        assert_eq!(rendered, helm("template", &values).await?.ok()?);
        for object in documents(&rendered) {
            assert_ne!(object["kind"], "Secret");
            let is_hncs_stub = object["metadata"]["name"] == "hnc-validating-webhook-configuration";
            assert_eq!(object.get("webhooks").is_some(), is_hncs_stub, "{object}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn replicas_are_spread_over_nodes_whether_or_not_those_have_zones() -> Result<()> {
    let pod = async |version: &str, values: Value| {
        let rendered = helm(&format!("template --kube-version {version}"), &values).await?.ok()?;
        anyhow::Ok(
            find(&documents(&rendered), "Deployment", "doorward")["spec"]["template"]["spec"]
                .clone(),
        )
    };
    let (own, all) = (json!(["pod-template-hash"]), Value::Null);
    for (version, counted) in
        [("1.26", [&all, &all]), ("1.27", [&own, &all]), ("1.31", [&own, &own])]
    {
        let pod = pod(version, json!({"affinity": {"nodeAffinity": {}}})).await?;
        let [node] = &pod["topologySpreadConstraints"].as_array().unwrap()[..] else {
            panic!("{pod}")
        };
        let zone = &pod["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
            [0]["podAffinityTerm"];
        assert_eq!(
            [&node["topologyKey"], &zone["topologyKey"]],
            ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]
        );
        assert_eq!([&node["matchLabelKeys"], &zone["matchLabelKeys"]], counted, "{version}");
        assert_eq!(pod["affinity"]["nodeAffinity"], json!({}));
    }
    let chosen = json!([{"topologyKey": "rack", "maxSkew": 2}]);
    let pod = pod("1.34", json!({"topologySpreadConstraints": chosen})).await?;
    assert_eq!([&pod["topologySpreadConstraints"], &pod["affinity"]], [&chosen, &Value::Null]);
    Ok(())
}

#[tokio::test]
async fn every_option_reaches_the_pod() -> Result<()> {
    let objects = documents(&helm("template", &everything()).await?.ok()?);
    let deployment = &find(&objects, "Deployment", "doorward")["spec"];
    let (pod, container) =
        (&deployment["template"]["spec"], &deployment["template"]["spec"]["containers"][0]);
    assert_eq!(
        deployment["strategy"]["rollingUpdate"],
        json!({"maxSurge": 0, "maxUnavailable": 1})
    );
    assert_eq!(
        (&pod["hostNetwork"], &pod["dnsPolicy"]),
        (&json!(true), &json!("ClusterFirstWithHostNet"))
    );
    assert_eq!(
        container["ports"][0],
        json!({"name": "https", "containerPort": 9500, "hostPort": 9500})
    );
    assert!(texts(&container["args"]).any(|arg| arg == "--listen=0.0.0.0:9500"));

    let paths: Vec<_> =
        texts(&container["args"]).filter_map(|arg| Some(arg.split_once("=/")?.1)).collect();
    assert_eq!(paths.len(), PACKS.len() + 5);
    for path in paths {
        let holds =
            |mount: &Value| format!("/{path}").starts_with(mount["mountPath"].as_str().unwrap());
        assert!(items(&container["volumeMounts"]).any(holds), "{path} is not mounted");
    }

    let policies = &find(&objects, "ConfigMap", "doorward-policies")["data"];
    assert_eq!(
        *policies,
        json!({"text.yaml": everything()["policies"]["text"], "object.yml": "kind: B"})
    );
    let certificate = &find(&objects, "Certificate", "doorward")["spec"];
    assert_eq!(certificate["dnsNames"], json!(["doorward.gate.svc"]));
    assert!(
        items(&pod["volumes"])
            .any(|volume| volume["secret"]["secretName"] == certificate["secretName"])
    );
    let rules = &find(&objects, "PrometheusRule", "doorward")["spec"];
    assert_eq!(*rules, documents(&project_file("chart/files/alerts.yaml"))[0]);
    Ok(())
}

#[tokio::test]
async fn with_reports_it_may_list_all_that_each_pack_audits() -> Result<()> {
    for pack in PACKS.iter().map(BuiltIn::name) {
        let values = json!({"packs": {pack: {"enabled": true}}, "reports": {"enabled": true}});
        let objects = documents(&helm("template", &values).await?.ok()?);
        let roles = objects.iter().filter(|it| it["kind"] == "ClusterRole");
        let granted = listable(roles.flat_map(|it| items(&it["rules"])));
        let plan = Output::of(Command::new(DOORWARD).args(["plan", "-ojson", "--pack", pack]))?;
        let needed = listable(items(&serde_json::from_str::<Value>(&plan.ok()?)?["auditRbac"]));
        assert!(needed.is_subset(&granted), "{pack}: {:?}", needed.difference(&granted));
    }
    Ok(())
}

fn listable<'r>(rules: impl Iterator<Item = &'r Value>) -> BTreeSet<String> {
    let rules = rules.filter(|rule| texts(&rule["verbs"]).any(|verb| verb == "list"));
    let of_rule = |rule: &'r Value| {
        let in_group = |group| texts(&rule["resources"]).map(move |it| format!("{it}.{group}"));
        texts(&rule["apiGroups"]).flat_map(in_group)
    };
    rules.flat_map(of_rule).collect()
}

#[tokio::test]
async fn a_wrong_value_is_refused_by_name() -> Result<()> {
    for (values, said) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"packs": {"hcn": {"enabled": true}}}), "hcn"),
        (
            json!({"rbac": {"lookups": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}]}}),
            "verbs",
        ),
        (json!({"instance": "East"}), "lower-case"),
        (json!({"instance": "east-placement"}), "-placement"),
        (json!({"port": 9444}), "must differ"),
        (json!({"hostNetwork": true, "port": 10250}), "the kubelet's"),
    ] {
        let output = helm("template", &values).await?;
        assert!(!output.success() && output.stderr.contains(said), "{output}");
    }
    Ok(())
}

#[test]
fn the_chart_is_of_this_release() {
    let chart = &documents(&project_file("chart/Chart.yaml"))[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    let example = |file| documents(&project_file(&format!("examples/operator/{file}"))).remove(0);
    assert_eq!(example("Chart.yaml")["dependencies"][0]["version"], chart["version"]);
    assert_eq!(example("values.yaml")["doorward"]["image"]["tag"], chart["version"]);
}
