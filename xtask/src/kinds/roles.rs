//! The roles and bindings that every API server makes for itself.

use anyhow::Result;
use doorward_testbed::ControlPlane;
use serde_json::json;

use super::{items, lines, pick};

/// A JSON list, with one object a line. Feature gates add rules, so this server has the default ones.
pub(super) async fn table() -> Result<String> {
    let plane = ControlPlane::start().await?;
    let mut objects = Vec::new();
    for kind in ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"] {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/{}s", kind.to_lowercase());
        for item in items(&plane.get(&path).await?, "items") {
            let mut object = pick(item, &["rules", "aggregationRule", "roleRef", "subjects"]);
            let metadata =
                item.get("metadata").map(|all| pick(all, &["name", "namespace", "labels"]));
            object.extend([("kind".into(), json!(kind)), ("metadata".into(), json!(metadata))]);
            objects.push(json!(object).to_string());
        }
    }
    Ok(format!("[\n{}\n]\n", lines(objects.into_iter())))
}
