//! A pack as objects for a cluster: its policies, and the roles for their lookups.

use std::collections::BTreeMap;

use doorward_core::spec::API_VERSION;
use serde_json::{Value, json};

use crate::names::{AGGREGATE_LABEL, INSTANCE_LABEL, PACK_LABEL};
use crate::{AuditRule, Instance, Permission};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Renders one pack for one instance.
pub struct Renderer<'r> {
    /// The pack's name.
    pub pack: &'r str,
    /// The instance that is to serve it.
    pub instance: &'r Instance,
}

impl Renderer<'_> {
    /// A manifest of the pack, with the labels that give it to the instance.
    pub fn labelled(&self, mut manifest: Value) -> Value {
        let is_served = manifest.get("apiVersion").is_some_and(|it| it == API_VERSION);
        if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
            let mut labels = match metadata.remove("labels") {
                Some(Value::Object(labels)) => labels,
                _ => serde_json::Map::new(),
            };
            labels.insert(PACK_LABEL.to_owned(), self.pack.into());
            labels.remove(INSTANCE_LABEL);
            if is_served && !self.instance.is_default() {
                labels.insert(INSTANCE_LABEL.to_owned(), self.instance.name.clone().into());
            }
            metadata.insert("labels".to_owned(), labels.into());
        }
        manifest
    }

    /// A ClusterRole that the instance's own aggregates. Roles cannot be aggregated, so a lookup that is
    /// limited to namespaces gets a Role in each, bound to the chart's account.
    pub fn roles(&self, lookups: &[Permission], audits: &[AuditRule]) -> Vec<Value> {
        let mut rules = BTreeMap::from([(None, Vec::new())]);
        for permission in lookups {
            rules.entry(permission.namespace.as_deref()).or_default().push(permission.to_rule());
        }
        rules.entry(None).or_default().extend(audits.iter().map(AuditRule::to_rule));
        rules.into_iter().flat_map(|(namespace, rules)| self.role(namespace, rules)).collect()
    }

    fn role(&self, namespace: Option<&str>, rules: Vec<Value>) -> Vec<Value> {
        let (Self { pack, instance }, version) = (self, format!("{RBAC}/v1"));
        let name = instance.object(&format!("pack-{pack}"));
        let Some(namespace) = namespace else {
            let labels = json!({AGGREGATE_LABEL: instance.name, PACK_LABEL: pack});
            let metadata = json!({"name": name, "labels": labels});
            return vec![
                json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
            ];
        };
        let metadata = json!({"name": name, "namespace": namespace, "labels": {PACK_LABEL: pack}});
        let account = json!({"kind": "ServiceAccount", "name": instance.name, "namespace": instance.namespace});
        vec![
            json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules}),
            json!({
                "apiVersion": version, "kind": "RoleBinding", "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
                "subjects": [account],
            }),
        ]
    }
}
