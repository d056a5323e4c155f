//! Generated mutations, ill-typed ones included. Either what the policy says is stored, or it is named.
//!
//! The oracle is the same API server, given the intended object directly where no policy applies.

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{apply_configuration, json_patch, list, rule};
use doorward_testbed::{Answer, ControlPlane, crds};
use fastrand::Rng;
use serde_json::{Value, json};

use super::tenant::{SHOP, TenantCluster, policy_on};

/// How many cases go through the policies that read them from `params`.
const CASES: usize = 600;

/// How many more are written out as policies of their own, which `Auto` may place.
const LITERAL_CASES: usize = 40;

struct Subject {
    group: &'static str,
    plural: &'static str,
    object: Value,
    /// Where a value of the right type is also valid, or the schema says why not.
    paths: &'static [&'static str],
}

const COMMON_PATHS: &[&str] = &[
    "/metadata/labels/new",
    "/metadata/labels/bad key",
    "/metadata/labels",
    "/metadata/annotations",
    "/metadata/ownerReferences",
    "/metadata/lables",
    "/metadata/uid",
    "/metadata/generation",
    "/status",
    "/stray",
];

fn subjects() -> [Subject; 4] {
    let pod = json!({"containers": [{"name": "main", "image": "main"}]});
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod});
    let deployment = json!({"selector": {"matchLabels": {"a": "b"}}, "template": template});
    let custom = |kind| json!({"apiVersion": "example.com/v1", "kind": kind, "spec": {"size": 1}});
    [
        Subject {
            group: "apps",
            plural: "deployments",
            object: json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": deployment}),
            paths: &[
                "/spec/replicas",
                "/spec/paused",
                "/spec/replica",
                "/spec/template/spec/schedulerName",
                "/spec/template/spec/terminationGracePeriodSeconds",
                "/spec/template/spec/containers/0/args",
                "/spec/template/spec/containers/0/tty",
                "/spec/template/spec/containers/0/imgae",
            ],
        },
        Subject {
            group: "",
            plural: "configmaps",
            object: json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"old": "x"}}),
            paths: &["/data", "/data/new", "/binaryData", "/immutable"],
        },
        Subject {
            group: "example.com",
            plural: "widgets",
            object: custom("Widget"),
            paths: &[
                "/spec",
                "/spec/size",
                "/spec/ratio",
                "/spec/colour",
                "/spec/word",
                "/spec/since",
                "/spec/port",
                "/spec/optional",
                "/spec/tags",
                "/spec/counts",
                "/spec/free",
                "/spec/parts",
                "/spec/embedded",
                "/spec/stray",
                "/metadata/finalizers",
            ],
        },
        Subject {
            group: "example.com",
            plural: "gadgets",
            object: custom("Gadget"),
            paths: &["/spec", "/spec/size", "/metadata/finalizers"],
        },
    ]
}

fn widget_crd() -> Value {
    let of = |kind: &str| json!({"type": kind});
    let part = json!({"type": "object", "required": ["a"], "properties": {"a": of("string")}});
    let spec = json!({
        "size": {"type": "integer", "format": "int32", "minimum": 1},
        "ratio": {"type": "number", "maximum": 3, "exclusiveMaximum": true},
        "colour": {"type": "string", "enum": ["red"]},
        "word": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 3},
        "since": {"type": "string", "format": "date-time"},
        "port": {"x-kubernetes-int-or-string": true},
        "optional": {"type": "string", "nullable": true},
        "tags": {"type": "array", "items": of("string"), "x-kubernetes-list-type": "set", "minItems": 1},
        "counts": {"type": "object", "additionalProperties": of("integer")},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": of("object")}},
        "parts": {"type": "array", "items": part},
        "embedded": {"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
    });
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut crd = crds::schemaless("example.com/v1", "Widget", "Namespaced");
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"] = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}, "status": status}});
    crd
}

fn values() -> Value {
    let embedded = |label: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"a": label}}});
    json!([
        null, true, false, 0, 2, 3, 2.5, 3_000_000_000_i64, "red", "", "not a word!", "2026-01-02T03:04:05Z",
        [], ["example.com/a"], ["example.com/a", "example.com/a"], [1], [null], [{"a": "b"}], [{"b": "c"}], [{}],
        {}, {"a": "aGk="}, {"a": "b"}, {"a": 1}, {"a": null}, {"a": {"b": 1}}, {"size": 2}, embedded(json!("b")), embedded(json!(1)),
    ])
}

struct Case<'s> {
    name: String,
    subject: &'s Subject,
    path: &'static str,
    value: Value,
    /// The policy that makes it.
    policy: String,
}

impl<'s> Case<'s> {
    fn generate(rng: &mut Rng, subjects: &'s [Subject], number: usize) -> Self {
        let subject = rng.choice(subjects).unwrap();
        let paths = if rng.u8(..3) == 0 { COMMON_PATHS } else { subject.paths };
        let (path, name) = (*rng.choice(paths).unwrap(), format!("case-{number}"));
        let value = rng.choice(values().as_array().unwrap()).unwrap().clone();
        let policy = match rng.u8(..3) {
            _ if number >= CASES => &name,
            0 if !path.contains("/0/") => "merge",
            1 if value.is_number() => "double",
            _ => "patch",
        };
        Self { policy: policy.to_owned(), name, subject, path, value }
    }

    fn input(&self) -> Value {
        let mut object = self.subject.object.clone();
        object["metadata"] =
            json!({"name": self.name, "labels": {"policy": self.policy, "team": "shop"}});
        object
    }

    fn configuration(&self) -> Value {
        self.path
            .rsplit('/')
            .filter(|key| !key.is_empty())
            .fold(self.value.clone(), |value, key| json!({key: value}))
    }

    /// The input plus what the policy says.
    fn intended(&self) -> Value {
        let mut object = self.input();
        if self.policy == "merge" {
            json_patch::merge(&mut object, &self.configuration());
        } else {
            let patch = json!([{"op": "add", "path": self.path, "value": self.value}]);
            json_patch::patch(
                &mut object,
                &serde_json::from_value::<json_patch::Patch>(patch).unwrap(),
            )
            .unwrap();
        }
        object
    }

    async fn create(
        &self,
        cluster: &TenantCluster,
        namespace: &str,
        object: &Value,
    ) -> Result<Answer> {
        let Subject { group, plural, .. } = self.subject;
        let api = if group.is_empty() { "/api".to_owned() } else { format!("/apis/{group}") };
        cluster
            .admin
            .post(&format!("{api}/v1/namespaces/{namespace}/{plural}?dryRun=All"), object)
            .await
    }

    /// Whether the policy's change was stored.
    async fn judge(&self, cluster: &TenantCluster) -> Result<bool> {
        let (ours, intended) = (self.create(cluster, SHOP, &self.input()).await?, self.intended());
        let direct = self.create(cluster, "default", &intended).await?;
        if !ours.is_admitted() {
            // A merge also refuses to replace an atomic list. The server's own fields are stored only by chance, and
            // a list in place of a string with a format only because the API server forgets to check.
            let is_plainly_fine = direct.is_admitted()
                && direct.body.pointer(self.path) == Some(&self.value)
                && self.policy != "merge";
            ensure!(
                !is_plainly_fine
                    || matches!(self.path, "/status" | "/metadata/generation")
                    || self.path == "/spec/since" && self.value.is_array(),
                "refused what the API server stores: {}",
                ours.body["message"]
            );
            return ours
                .refused(500, &format!("policy {} is at fault", self.policy))
                .map(|()| false);
        }
        let stored = ours.body;
        ensure!(contains(&stored, &intended), "stored {stored}");
        ensure!(comparable(stored.clone()) == comparable(direct.admitted()?), "stored {stored}");
        Ok(true)
    }
}

/// Go leaves out a zero, or gives the field its default.
fn contains(stored: &Value, intended: &Value) -> bool {
    match intended {
        Value::Null => true,
        Value::Object(members) => {
            members.iter().all(|(key, member)| contains(&stored[key], member))
        }
        Value::Array(items) => {
            items.iter().enumerate().all(|(index, item)| contains(&stored[index], item))
        }
        _ => {
            stored == intended
                || stored.is_null() && [json!(0), json!(false)].contains(intended)
                || intended == ""
        }
    }
}

fn comparable(mut object: Value) -> Value {
    for key in ["creationTimestamp", "managedFields", "namespace", "uid"] {
        object["metadata"].as_object_mut().unwrap().remove(key);
    }
    object
}

fn policies(subjects: &[Subject], cases: &[Case<'_>]) -> Vec<Value> {
    let rules = |subjects: &[&Subject]| -> Vec<_> {
        subjects.iter().map(|it| rule(it.group, it.plural, &["CREATE"])).collect()
    };
    let selected = |name: &str, subjects: &[&Subject], mutation: Value, params: Value| {
        let constraints = json!({"objectSelector": {"matchLabels": {"policy": name}}});
        policy_on(
            name,
            &rules(subjects),
            json!({"matchConstraints": constraints, "params": params, "mutations": [mutation]}),
        )
    };
    let (shared, literal) = cases.split_at(CASES);
    let reading = |name: &str, mutation: Value| {
        let own = shared.iter().filter(|case| case.policy == name);
        let params = own.map(|case| (case.name.clone(), json!({"path": case.path, "value": case.value, "configuration": case.configuration()})));
        selected(
            name,
            &subjects.iter().collect::<Vec<_>>(),
            mutation,
            params.collect::<serde_json::Map<_, _>>().into(),
        )
    };
    let add = |path: &str, value: &str| {
        json_patch(&format!("[JSONPatch{{op: 'add', path: {path}, value: {value}}}]"))
    };
    let case = "params[object.metadata.name]";
    let written = |case: &Case<'_>| {
        selected(
            &case.name,
            &[case.subject],
            add(&json!(case.path).to_string(), &case.value.to_string()),
            Value::Null,
        )
    };
    [
        reading("patch", add(&format!("{case}.path"), &format!("{case}.value"))),
        reading("double", add(&format!("{case}.path"), &format!("double({case}.value)"))),
        reading("merge", apply_configuration(&format!("{case}.configuration"))),
    ]
    .into_iter()
    .chain(literal.iter().map(written))
    .collect()
}

#[tokio::test]
async fn a_mutation_is_stored_whole_or_its_policy_is_named() -> Result<()> {
    let seed = doorward_testbed::seed();
    let (mut rng, subjects) = (Rng::with_seed(seed), subjects());
    let cases: Vec<_> = (0..CASES + LITERAL_CASES)
        .map(|number| Case::generate(&mut rng, &subjects, number))
        .collect();
    let plane = ControlPlane::start().await?;
    plane
        .apply(&list(&[widget_crd(), crds::schemaless("example.com/v1", "Gadget", "Namespaced")]))
        .await?;
    let cluster = &TenantCluster::new(plane, &policies(&subjects, &cases)).await?;

    let (mut stored, mut placed, mut wrong) = (0, 0, Vec::new());
    for case in &cases {
        let what =
            || format!("{} {} = {} by {}", case.subject.plural, case.path, case.value, case.policy);
        match case.judge(cluster).await.with_context(what) {
            Ok(is_stored) => stored += usize::from(is_stored),
            Err(error) => wrong.push(format!("{error:#}")),
        }
        placed += usize::from(
            case.policy == case.name && cluster.placement(&case.name).await? == "APIServer",
        );
    }
    println!("{} cases: {stored} stored, {placed} placed, {} wrong", cases.len(), wrong.len());
    ensure!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
    ensure!(
        (50..cases.len() - 50).contains(&stored) && placed > 0,
        "{stored} stored, {placed} placed"
    );
    Ok(())
}
