//! Webhooks that work for an ordinary new object and fail otherwise, each beside a sound twin. The
//! faults come from public reports.

use anyhow::Result;
use doorward_doctor::Id::*;
use doorward_doctor::Report;
use doorward_doctor::Severity::{Error, Info, Warning};
use doorward_testbed::{AuditLog, Client, Network, Reply, Service, Stub};
use http::StatusCode;
use serde_json::{Value, json};

use crate::cluster::{Behaviour, Cluster, finding, findings_of, left_of};
use crate::mutators::{annotating, editing, forget};

#[tokio::test(flavor = "multi_thread")]
async fn every_operation_is_probed_and_nothing_is_stored() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let (audit, plane) = AuditLog::attach(network.control_plane())?;
    let mut cluster = Cluster::new(&network, plane.start().await?, "webhook-0").await?;
    cluster.plane.apply(COUNTERS).await?;
    deletions_and_subresources(&mut cluster).await?;
    controllers_and_kubelets(&mut cluster).await?;
    losses(&mut cluster).await?;
    decoding(&mut cluster).await?;
    refusals(&mut cluster).await?;
    rules_and_conditions(&mut cluster).await?;
    versions(&mut cluster).await?;
    mounted_secrets(&mut cluster).await?;
    lifelines(&mut cluster).await?;
    let stray = network.pod("operator-0").await?;
    let shared = services(&mut cluster, &stray).await?;
    cluster.register().await?;

    let earlier = audit.all()?.len();
    let before = cluster.doctor(true).await?;
    nothing_is_stored(&audit.all()?[earlier..]);
    cluster.assert_expected(&before);
    twins_are_checked(&before);
    the_api_server_agrees(&cluster).await?;

    cluster.paste(&before.findings).await?;
    // No controller runs here, so the test writes the endpoints that the new selector gives.
    let selector = &cluster.plane.get("/api/v1/namespaces/shared/services/webhook").await?;
    assert_eq!(selector["spec"]["selector"], json!({"app": "webhook", "component": "webhook"}));
    shared.publish(&cluster.plane, &[&cluster.pod], &[]).await?;
    cluster.plane.kubectl(&["-n", "moved", "delete", "pods", "--all"]).await?.ok()?;
    Service::new("moved", "webhook", 443).publish(&cluster.plane, &[&cluster.pod], &[]).await?;
    let moved = cluster.plane.get("/api/v1/namespaces/moved/services/webhook").await?;
    assert_eq!(moved["spec"]["ports"][0]["targetPort"], 443);
    let after = cluster.doctor(true).await?;
    let left = left_of(&before, &after).into_iter().filter(|(_, id)| *id != Slow);
    let unmendable = [
        ("locked-out", NoEndpoints),
        ("old-autoscalers", BadResponse),
        ("strict", StrictDecoding),
        ("strict-mutator", StrictDecoding),
    ];
    assert_eq!(Vec::from_iter(left), unmendable.map(|(name, id)| (name.to_owned(), id)), "{after}");
    Ok(())
}

fn nothing_is_stored(events: &[Value]) {
    let writes = events.iter().filter(|it| !matches!(it["verb"].as_str(), Some("get" | "list")));
    let mut sent = std::collections::BTreeSet::new();
    for event in writes.filter(|it| it["objectRef"]["subresource"] != "proxy") {
        assert!(event["requestURI"].as_str().unwrap().contains("?dryRun=All"), "{event}");
        sent.insert(format!("{} {}", event["verb"], event["objectRef"]["subresource"]));
    }
    assert_eq!(
        Vec::from_iter(sent),
        [r#""create" "eviction""#, r#""create" null"#, r#""patch" null"#]
    );
}

fn twins_are_checked(report: &Report) {
    for gap in &report.not_checked {
        // Only a real deletion or a real Scale would show that the API server reaches these.
        let has_no_dry_run =
            gap.reason.contains("no dry run could be made") && gap.check == "reachability";
        let is_sound = findings_of(report, &gap.configuration).is_empty();
        assert!(!is_sound || has_no_dry_run || gap.configuration == "add-on", "{gap:?}");
    }
    let budget = finding(report, "old-version", TimeoutBudget);
    assert!(budget.evidence.contains("new-version"), "{budget}");
}

/// What the doctor says would be refused is.
async fn the_api_server_agrees(cluster: &Cluster) -> Result<()> {
    let client = Client::new(&cluster.plane)?;
    let object = json!({"metadata": {"name": "doomed", "labels": {"hook": "no-deletes"}}});
    client.post("/api/v1/namespaces/default/configmaps", &object).await?.admitted()?;
    client.delete("/api/v1/namespaces/default/configmaps/doomed").await?.refused(500, "EOF")?;
    let object = json!({"metadata": {"name": "a", "labels": {"hook": "unguarded"}}});
    client.try_create("default", "configmaps", &object).await?.refused(403, "no such key: team")?;
    let object = json!({"metadata": {"name": "a", "labels": {"hook": "singular"}}});
    client.try_create("default", "configmaps", &object).await?.admitted().map(drop)
}

fn needing_an_object(request: &Value, failure: Reply) -> Reply {
    if request["object"].is_null() { failure } else { Reply::allow(request) }
}

async fn deletions_and_subresources(cluster: &mut Cluster) -> Result<()> {
    let all = ["CREATE", "UPDATE", "DELETE"];
    let hangs_up: Behaviour = |it| needing_an_object(it, Reply::HangUp);
    let hook = cluster.at_url("no-deletes", hangs_up).await?.on(&all, "", &["configmaps"]);
    hook.says(FailsOnRequest, Error, "DELETE of configmaps, so none can be deleted");
    let hook = cluster.behind_service("only-deletes", hangs_up).await?;
    hook.on(&["DELETE"], "", &["configmaps"]).says(FailsOnRequest, Error, "hangs up");
    let cannot_decode: Behaviour =
        |it| needing_an_object(it, Reply::deny(it, "cannot decode object"));
    let hook = cluster.at_url("undecoded", cannot_decode).await?.on(&all, "", &["configmaps"]);
    hook.ignored().says(FailsOnRequest, Error, "none can be deleted");
    let protects: Behaviour = |it| needing_an_object(it, Reply::deny(it, "it is protected"));
    cluster.at_url("protecting", protects).await?.on(&all, "", &["configmaps"]);

    let old_evictions: Behaviour = |it| match it["object"]["apiVersion"].as_str() {
        Some("policy/v1") => {
            Reply::deny(it, r#"no kind "Eviction" is registered for version "policy/v1""#)
        }
        _ => Reply::allow(it),
    };
    let hook =
        cluster.at_url("no-drains", old_evictions).await?.on(&["CREATE"], "", &["pods/eviction"]);
    hook.says(FailsOnRequest, Error, "drained");
    let looks_up: Behaviour = |it| {
        Reply::Raw(StatusCode::INTERNAL_SERVER_ERROR, format!("pods {} not found", it["name"]))
    };
    cluster.at_url("looking-up", looks_up).await?.on(&["CREATE"], "", &["pods/eviction"]);

    cluster.namespace("scaled", json!({})).await?;
    let wants_a_template: Behaviour = |it| match it["object"]["spec"]["template"] {
        Value::Null => Reply::Raw(StatusCode::INTERNAL_SERVER_ERROR, "nil pointer".into()),
        _ => Reply::allow(it),
    };
    let hook = cluster.at_url("no-scaling", wants_a_template).await?.only_in(&["scaled"]);
    hook.on(&all, "apps", &["deployments/*"]).says(FailsOnRequest, Error, "autoscalers");

    // Admission sees an update only if there is an object.
    let object = json!({"metadata": {"name": "stored", "labels": {"hook": "only-updates"}}});
    cluster.create("/api/v1/namespaces/default/configmaps", object).await?;
    let hook = cluster.vacant_url("only-updates")?.on(&["UPDATE"], "", &["configmaps"]);
    hook.with(json!({"timeoutSeconds": 5}));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", hook.port)).await?;
    hook.says(TlsUntrusted, Error, "dry run of UPDATE configmaps");
    let certificate = doorward_testbed::Authority::new()?.issue(&["127.0.0.1"])?;
    cluster.stubs.push(Stub::serve(listener, &certificate, Reply::allow)?);
    Ok(())
}

fn add_pull_secret(pod: &mut Value) {
    let secrets =
        pod["spec"].as_object_mut().unwrap().entry("imagePullSecrets").or_insert(json!([]));
    if !secrets.to_string().contains("mirror-registry") {
        secrets.as_array_mut().unwrap().push(json!({"name": "mirror-registry"}));
    }
}

fn marking_templates(request: &Value) -> Reply {
    editing(request, |it| it["spec"]["template"]["metadata"]["annotations"]["seen"] = json!("yes"))
}

async fn controllers_and_kubelets(cluster: &mut Cluster) -> Result<()> {
    let needs_a_name: Behaviour = |it| match it["object"]["metadata"]["name"] {
        Value::Null => Reply::deny(it, "resource name may not be empty"),
        _ => Reply::allow(it),
    };
    let hook = cluster.at_url("needs-a-name", needs_a_name).await?.mutating();
    hook.says(FailsOnRequest, Error, "generateName");
    // A validator is called once the name is there.
    cluster.at_url("sees-the-name", needs_a_name).await?;

    let hook = cluster.at_url("pull-secret", |it| editing(it, add_pull_secret)).await?.mutating();
    hook.says(BreaksMirrorPods, Warning, "Secret mirror-registry");
    let spares_mirrors: Behaviour = |it| match it["object"]["metadata"]["annotations"]["kubernetes.io/config.mirror"]
    {
        Value::Null => editing(it, add_pull_secret),
        _ => Reply::allow(it),
    };
    cluster.at_url("spares-mirrors", spares_mirrors).await?.mutating();

    let hook = cluster.at_url("looping", marking_templates).await?.mutating();
    hook.on(&["CREATE"], "apps", &["replicasets"]).says(RolloutLoop, Warning, "/spec/template");
    let hook = cluster.at_url("consistent", marking_templates).await?.mutating();
    hook.on(&["CREATE"], "apps", &["deployments", "replicasets"]);
    Ok(())
}

fn round_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => *value = json!(number.as_f64().unwrap() as i64),
        Value::Object(fields) => fields.values_mut().for_each(round_numbers),
        Value::Array(items) => items.iter_mut().for_each(round_numbers),
        _ => {}
    }
}

async fn losses(cluster: &mut Cluster) -> Result<()> {
    fn adding(request: &Value, path: &str, value: Value) -> Reply {
        Reply::patch(request, &json!([{"op": "add", "path": path, "value": value}]))
    }
    let annotations: Behaviour = |it| adding(it, "/metadata/annotations", json!({"seen": "yes"}));
    let hook = cluster.at_url("all-annotations", annotations).await?.mutating();
    hook.says(OverwritesFields, Error, "metadata.annotations, and doorward-key was lost");
    let init: Behaviour =
        |it| adding(it, "/spec/containers/0/env", json!([{"name": "A", "value": "b"}]));
    let hook = cluster.at_url("all-variables", init).await?.mutating();
    hook.says(OverwritesFields, Error, "spec.containers[].env");
    let places: Behaviour =
        |it| adding(it, "/spec/tolerations", json!([{"key": "spot", "operator": "Exists"}]));
    cluster.at_url("all-tolerations", places).await?.mutating().says(
        OverwritesFields,
        Warning,
        "spec.tolerations",
    );
    cluster.at_url("one-annotation", annotating).await?.mutating();

    let hook = cluster.at_url("no-grpc", |it| editing(it, |pod| forget(pod, "grpc"))).await?;
    hook.mutating().says(DropsFields, Error, "spec.containers[].livenessProbe.grpc");
    let rewrites: Behaviour = |it| {
        editing(it, |pod| {
            let probe =
                pod.pointer_mut("/spec/containers/0/livenessProbe").and_then(Value::as_object_mut);
            if let Some(probe) = probe.filter(|it| it.contains_key("grpc")) {
                probe.remove("grpc");
                probe.insert("httpGet".into(), json!({"port": 15020}));
            }
        })
    };
    cluster.at_url("rewrites-probes", rewrites).await?.mutating();

    let hook = cluster.at_url("floating", |it| editing(it, round_numbers)).await?.mutating();
    hook.on(&["CREATE"], "example.com", &["counters"]).says(
        RoundsIntegers,
        Warning,
        "spec.capacity",
    );
    let caps: Behaviour = |it| editing(it, |it| it["spec"]["capacity"] = json!(1000));
    cluster.at_url("capping", caps).await?.mutating().on(&["CREATE"], "example.com", &["counters"]);
    Ok(())
}

/// Knows the fields of a Counter, and of metadata.
fn decoding_strictly(request: &Value) -> Reply {
    let known = "capacity name namespace generateName labels annotations uid resourceVersion \
        generation creationTimestamp managedFields";
    let parts = ["metadata", "spec"].map(|part| request["object"][part].as_object());
    match parts.iter().flatten().flat_map(|it| it.keys()).find(|key| !known.contains(*key)) {
        Some(key) => Reply::deny(request, &format!("decoding failed: json: unknown field {key:?}")),
        None => Reply::allow(request),
    }
}

async fn decoding(cluster: &mut Cluster) -> Result<()> {
    let hook = cluster.at_url("strict", decoding_strictly).await?;
    hook.on(&["UPDATE"], "example.com", &["counters/status"]).says(
        StrictDecoding,
        Warning,
        "status writes",
    );
    let hook = cluster.at_url("strict-mutator", decoding_strictly).await?.mutating();
    hook.on(&["CREATE"], "example.com", &["counters"]).expect(StrictDecoding, Warning);
    cluster.at_url("lenient", Reply::allow).await?.on(&["*"], "example.com", &["counters/*"]);

    let cut_off: Behaviour =
        |it| Reply::deny(it, "cannot get the policy: dial tcp 10.0.0.9:443: i/o timeout");
    cluster.at_url("cut-off", cut_off).await?.ignored().says(DeniesInOutage, Error, "i/o timeout");
    let verifying: Behaviour =
        |it| Reply::deny(it, "dial tcp: lookup registry.invalid: no such host");
    cluster.at_url("verifying", verifying).await?;

    let untyped: Behaviour = |it| {
        Reply::Raw(
            StatusCode::OK,
            json!({"response": {"uid": it["uid"], "allowed": true}}).to_string(),
        )
    };
    let hook = cluster.at_url("untyped", untyped).await?.mutating();
    hook.says(BadResponse, Error, r#""admissionReviewVersions":["v1beta1"]"#);
    let hook = cluster.at_url("untyped-beta", untyped).await?.mutating();
    hook.with(json!({"admissionReviewVersions": ["v1beta1"]}));
    Ok(())
}

fn injecting(request: &Value, context: Value) -> Reply {
    editing(request, |pod| {
        let containers = pod["spec"]["containers"].as_array_mut().unwrap();
        if containers.iter().all(|it| it["name"] != "mesh-proxy") {
            containers
                .push(json!({"name": "mesh-proxy", "image": "proxy", "securityContext": context}));
        }
    })
}

async fn refusals(cluster: &mut Cluster) -> Result<()> {
    for name in ["guarded", "guarded-too"] {
        cluster.namespace(name, json!({"pod-security.kubernetes.io/enforce": "baseline"})).await?;
    }
    let hook =
        cluster.at_url("privileged", |it| injecting(it, json!({"privileged": true}))).await?;
    hook.mutating().says(RefusedAfterMutation, Warning, "violates PodSecurity");
    cluster.namespace("meshed", json!({"pod-security.kubernetes.io/enforce": "baseline"})).await?;
    let hook =
        cluster.at_url("mesh", |it| injecting(it, json!({"privileged": true}))).await?.mutating();
    hook.only_in(&["default", "meshed"]).when("!has(object.metadata.labels)");
    hook.says(RefusedAfterMutation, Error, "Leave out meshed");
    cluster.at_url("unprivileged", |it| injecting(it, json!({}))).await?.mutating();

    // A sound mutator is in the same path.
    let prioritising: Behaviour =
        |it| editing(it, |pod| pod["spec"]["priorityClassName"] = json!("urgent"));
    let hook = cluster.at_url("prioritising", prioritising).await?.mutating();
    hook.says(RefusedAfterMutation, Error, "no PriorityClass with name urgent");
    let hook = cluster.at_url("bystander", |it| injecting(it, json!({}))).await?.mutating();
    hook.with(json!({"objectSelector": {"matchLabels": {"hook": "prioritising"}}}));

    // The API server refuses what an unmutated object is refused for.
    let validator = cluster.at_url("behind-validation", Reply::allow).await?;
    validator.on(&["CREATE"], "", &["persistentvolumes"]).says(DryRunRefused, Info, "is invalid");
    Ok(())
}

async fn rules_and_conditions(cluster: &mut Cluster) -> Result<()> {
    let deny: Behaviour = |it| Reply::deny(it, "no");
    for (name, operation, group, resource, words) in [
        ("singular", "CREATE", "", "configmap", "configmaps, and not configmap"),
        ("versioned-group", "CREATE", "example.com/v1", "counters", r#"and not "example.com/v1""#),
        ("wrong-group", "CREATE", "", "jobs", r#"in the API group "batch""#),
        ("wrong-operation", "DELETE", "", "pods/eviction", "is CREATE"),
    ] {
        let hook = cluster.at_url(name, deny).await?.on(&[operation], group, &[resource]);
        hook.says(RuleMatchesNothing, Warning, words);
    }
    let rule = |group, version| json!({"operations": ["CREATE"], "apiGroups": [group], "apiVersions": [version], "resources": ["ingresses"]});
    let hook = cluster
        .at_url("gone", deny)
        .await?
        .with(json!({"rules": [rule("networking.k8s.io", "v1beta1")]}));
    hook.says(RuleMatchesNothing, Warning, "served in v1, and not in v1beta1");
    let both = [rule("extensions", "v1beta1"), rule("networking.k8s.io", "v1")];
    cluster.at_url("old-and-new", Reply::allow).await?.with(json!({"rules": both}));
    cluster.at_url("add-on", deny).await?.on(&["CREATE"], "serving.example.org", &["services"]);

    for (name, operation, expression, words) in [
        (
            "unguarded",
            "CREATE",
            "object.metadata.labels['team'] != 'ops'",
            Some("no such key: team"),
        ),
        ("guarded-read", "CREATE", "object.metadata.?labels[?'team'].orValue('') != 'ops'", None),
        (
            "half-guarded",
            "CREATE",
            "has(object.metadata.annotations) && object.metadata.annotations.lb == 'x'",
            Some("no such key: lb"),
        ),
        ("null-object", "DELETE", "object.metadata.name != 'keep'", Some("oldObject : object")),
        ("with-data", "CREATE", "object.data.missing == 'x'", Some("dry run of CREATE")),
    ] {
        let hook = cluster.at_url(name, Reply::allow).await?.on(&[operation], "", &["configmaps"]);
        hook.when(expression);
        words.map(|words| {
            hook.says(ConditionFails, Error, words).says(
                ConditionFails,
                Error,
                "matchCondition wanted",
            )
        });
    }
    Ok(())
}

const COUNTERS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: counters.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Counter, plural: counters}
  versions:
  - &v1
    name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {capacity: {type: integer, format: int64}}}
          status: {type: object}
  - {<<: *v1, name: v1beta1, storage: false}
  - {<<: *v1, name: v1alpha1, storage: false, served: false}";

async fn versions(cluster: &mut Cluster) -> Result<()> {
    let on = |version| {
        let rule = json!({"operations": ["CREATE"], "apiGroups": ["example.com"], "apiVersions": [version], "resources": ["counters"]});
        json!({"rules": [rule]})
    };
    let slow =
        json!({"timeoutSeconds": 20, "objectSelector": {"matchLabels": {"hook": "old-version"}}});
    let hook = cluster.at_url("old-version", annotating).await?.mutating().with(on("v1beta1"));
    hook.with(slow.clone()).with(json!({"timeoutSeconds": 21})).expect(TimeoutBudget, Warning);
    cluster.at_url("new-version", Reply::allow).await?.mutating().with(on("v1")).with(slow);

    let rule = json!({"operations": ["CREATE"], "apiGroups": ["autoscaling"], "apiVersions": ["v1"], "resources": ["horizontalpodautoscalers"]});
    let failing: Behaviour = |_| Reply::Raw(StatusCode::INTERNAL_SERVER_ERROR, String::new());
    let hook = cluster.at_url("old-autoscalers", failing).await?.with(json!({"rules": [rule]}));
    hook.says(BadResponse, Error, "dry run of CREATE horizontalpodautoscalers");

    // The API server converts to a version that it does not serve, too.
    let only_alpha: Behaviour = |it| match it["object"]["apiVersion"].as_str() {
        Some("example.com/v1alpha1") => {
            Reply::patch(it, &json!([{"op": "remove", "path": "/metadata/x"}]))
        }
        _ => Reply::HangUp,
    };
    let hook =
        cluster.at_url("unserved-version", only_alpha).await?.mutating().with(on("v1alpha1"));
    hook.says(BadPatch, Error, "dry run of CREATE counters (v1)");
    Ok(())
}

async fn mounted_secrets(cluster: &mut Cluster) -> Result<()> {
    for (name, is_ready, optional) in
        [("locked-out", false, false), ("running", true, false), ("optional", true, true)]
    {
        let hook = match is_ready {
            true => cluster.behind_service(name, Reply::allow).await?,
            false => cluster.vacant(name, false).await?.expect(NoEndpoints, Error),
        };
        hook.on(&["CREATE", "UPDATE"], "", &["secrets"]).only_in(&[name]);
        let severity = if is_ready { Warning } else { Error };
        (!optional).then(|| hook.says(BlocksOwnPods, severity, "Secret serving-cert"));
        let volume =
            json!({"name": "tls", "secret": {"secretName": "serving-cert", "optional": optional}});
        let pod = json!({
            "metadata": {"name": "a-new-pod", "labels": {"app": "webhook"}},
            "spec": {"containers": [{"name": "webhook", "image": "webhook"}], "volumes": [volume]},
        });
        cluster.create(&format!("/api/v1/namespaces/{name}/pods"), pod).await?;
    }
    Ok(())
}

async fn lifelines(cluster: &mut Cluster) -> Result<()> {
    let hook =
        cluster.at_url("no-heartbeats", |it| Reply::deny(it, "needs an owner label")).await?;
    hook.on(&["UPDATE"], "coordination.k8s.io", &["leases"])
        .only_in(&["kube-node-lease"])
        .ignored();
    hook.says(BlocksLifeline, Error, "node heartbeats: it refuses UPDATE leases");
    Ok(())
}

/// One Service also selects the operator's pod, and one has a wrong `targetPort`.
async fn services(cluster: &mut Cluster, stray: &doorward_testbed::Pod) -> Result<Service> {
    cluster.vacant("moved", true).await?.says(Unreachable, Error, "its port 443 does speak TLS");
    let certificate = cluster.plane.authority().issue(&["webhook.moved.svc"])?;
    cluster.stubs.push(Stub::serve(cluster.pod.listen(443)?, &certificate, Reply::allow)?);

    let hook = cluster.behind_service("shared", Reply::allow).await?;
    let port = hook.says(Unreachable, Error, "also selects pods that do not serve it").port;
    let service = Service::new("shared", "webhook", port);
    service.publish(&cluster.plane, &[&cluster.pod, stray], &[]).await?;
    for (pod, component) in [(cluster.pod.name(), "webhook"), (stray.name(), "operator")] {
        let label = format!("component={component}");
        cluster.plane.kubectl(&["-n", "shared", "label", "pod", pod, &label]).await?.ok()?;
    }
    Ok(service)
}
