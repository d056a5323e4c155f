//! Objects of every kind are drawn from their schemas, and must come out of defaulting as they do from a
//! real API server's. Few of them are valid, so its audit log is read, which has them as they were decoded.
//!
//! `DOORWARD_DIFFERENTIAL_SEED` draws other objects.

use doorward_schema::{Catalog, Kind, Node, NodeKind};
use doorward_testbed::{AuditLog, ControlPlane, differences, seed};
use fastrand::Rng;
use serde_json::{Map, Value, json};

const OBJECTS_PER_KIND: usize = 40;

const QUANTITIES: [&str; 12] = [
    "0", "0.5", "1", "1000m", "1024Mi", "1.5Gi", "0.1Mi", "1e3", "12e-1", "100u", "2000k", "1.0004",
];

const DIGEST: &str = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

struct Generator(Rng);

impl Generator {
    fn pick<T: Clone + Into<Value>>(&mut self, values: &[T]) -> Value {
        self.0.choice(values).unwrap().clone().into()
    }

    fn value(&mut self, node: Node<'_>, name: &str, depth: u32) -> Value {
        match node.kind() {
            NodeKind::Boolean => self.0.bool().into(),
            NodeKind::Integer | NodeKind::Number => self.pick(&[0, 1, 7, -1]),
            NodeKind::IntOrString => self.pick(&[json!(0), json!(80), json!(""), json!("25%")]),
            NodeKind::Quantity if self.0.u8(..5) == 0 => self.pick(&[json!(2), json!(0.25)]),
            NodeKind::Quantity => self.pick(&QUANTITIES),
            NodeKind::String => self.text(node, name),
            NodeKind::Array(item) => {
                (0..self.0.usize(..3)).map(|_| self.value(item, name, depth + 1)).collect()
            }
            NodeKind::Map(values) => {
                let mut keys = vec!["cpu", "memory", "hugepages-2Mi"];
                keys.retain(|_| self.0.bool());
                keys.into_iter().map(|key| (key, self.value(values, name, depth + 1))).collect()
            }
            NodeKind::Struct { .. } => self.members(node, depth).into(),
            NodeKind::Any => Value::Null,
        }
    }

    fn members(&mut self, node: Node<'_>, depth: u32) -> Map<String, Value> {
        // Fields that decide a default must often be seen both together and alone.
        let percent = *self.0.choice(&[15, 40, 70]).unwrap() / (1 + depth / 6);
        let mut members = Map::new();
        for name in node.field_names().filter(|name| !is_left_out(node, name)) {
            let leads_on = matches!(name, "spec" | "template" | "jobTemplate" | "containers");
            if self.0.u32(..100) < if leads_on { 90 } else { percent } {
                let value = self.value(node.field(name).unwrap().0, name, depth + 1);
                members.insert(name.into(), if self.0.u8(..20) == 0 { Value::Null } else { value });
            }
        }
        members
    }

    fn text(&mut self, node: Node<'_>, name: &str) -> Value {
        let choices: Vec<&str> = node.choices().collect();
        match (node.type_name(), name) {
            ("Time", _) => self.pick(&["2024-02-29T23:30:00+02:00", "2024-01-01T00:00:00.5Z"]),
            ("MicroTime", _) => json!("2024-02-29T23:30:00.123456-05:00"),
            _ if self.0.u8(..6) == 0 => json!(""),
            _ if !choices.is_empty() => self.pick(&choices),
            (_, "image") => {
                let names = ["web", "docker.io/library/web", "host:5000/a/b", "Web", "a//b"];
                let tags = ["", "", ":latest", ":1.2", DIGEST, &format!(":latest{DIGEST}"), "@x"];
                format!("{}{}", self.0.choice(names).unwrap(), self.0.choice(tags).unwrap()).into()
            }
            (_, "kind") => self.pick(&["User", "Group", "ServiceAccount", "Widget"]),
            (_, "type") => self.pick(&["Container", "Pod", "Resource"]),
            (_, "restartPolicy") => json!("Always"),
            // These are base64 too, for the fields that hold bytes.
            _ => self.pick(&["abcd", "d29yZA=="]),
        }
    }
}

fn is_left_out(node: Node<'_>, name: &str) -> bool {
    match (node.type_name(), name) {
        // Free-form JSON, which has no defaults.
        (_, "fieldsV1" | "openAPIV3Schema") | ("ControllerRevision", "data") => true,
        // Go tells an empty one from none, and no manifest has one.
        ("NodeStatus", "allocatable") | ("CustomResourceConversion", "webhook") => true,
        // Its default is the time.
        (_, "taints") => node.type_name() == "Device",
        // The API server keeps most of this version's status in annotations.
        ("HorizontalPodAutoscaler", "status") => true,
        _ => false,
    }
}

/// The kinds in the API versions that are on by default, other than those that are never stored.
fn kinds(catalog: &Catalog) -> impl Iterator<Item = &Kind> {
    let is_stored = |it: &Kind| !it.kind.ends_with("Review") && it.kind != "ComponentStatus";
    catalog.iter().filter(move |it| matches!(&*it.version, "v1" | "v2") && is_stored(it))
}

#[tokio::test]
async fn every_built_in_kind_is_defaulted_as_by_the_api_server() {
    let (log, builder) = AuditLog::attach(ControlPlane::builder()).unwrap();
    let plane = builder.start().await.unwrap();
    let (client, catalog) = (plane.client().unwrap(), Catalog::builtin());
    let (mut generator, mut ids, mut objects) = (Generator(Rng::with_seed(seed())), vec![], vec![]);
    for kind in kinds(&catalog) {
        let schema = catalog.schema(&kind.group, &kind.version, &kind.kind).unwrap();
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let scope = if kind.namespaced { "/namespaces/default" } else { "" };
        let path = format!("/{root}/{}{scope}/{}?dryRun=All", kind.api_version(), kind.plural);
        for _ in 0..OBJECTS_PER_KIND {
            let mut object = generator.members(schema.root(), 0);
            object.insert("apiVersion".into(), kind.api_version().into());
            object.insert("kind".into(), kind.kind.clone().into());
            let id = format!("object-{}", ids.len());
            let request = http::Request::post(&path)
                .header("content-type", "application/json")
                .header(AuditLog::ID_HEADER, &id);
            let body = json!(object).to_string().into_bytes();
            drop(client.request_text(request.body(body).unwrap()).await);
            ids.push(id);
            objects.push(object);
        }
    }
    let mut disagreements = Vec::new();
    for (mut ours, event) in objects.into_iter().zip(log.events(&ids).await.unwrap()) {
        let theirs = event.get("requestObject").unwrap_or_else(|| panic!("not decoded: {event}"));
        catalog.apply_defaults(&mut ours);
        let kind = theirs["kind"].as_str().unwrap();
        disagreements
            .extend(differences(&ours.into(), theirs).iter().map(|it| format!("{kind}{it}")));
    }
    assert!(ids.len() > 50 * OBJECTS_PER_KIND);
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
