//! The pod that a workload's controller would make of its template.

use doorward_json::Json;
use doorward_schema::Catalog;
use serde_json::{Map, Value, json};

use crate::review::Request;
use crate::{Defaults, OfflineRequest, OfflineReview, TemplateKind, User};

/// The lists of a pod's spec into which a mutation may put items of its own.
const NAMED_LISTS: [&str; 3] = ["containers", "initContainers", "volumes"];

/// The request by which the controller would create the pod. `None` if that is past a limit.
pub(super) fn creation(
    workload: &Request<'_>,
    kind: &TemplateKind,
    template: Json<'_>,
    catalog: &Catalog,
) -> Option<OfflineReview> {
    let name = workload.display_name().trim_end_matches('-');
    let (owner, account) = match (kind.kind.group(), kind.kind.kind()) {
        ("apps", "DaemonSet") => (["apps/v1", "DaemonSet"], "daemon-set-controller"),
        ("apps", "StatefulSet") => (["apps/v1", "StatefulSet"], "statefulset-controller"),
        ("apps", _) => (["apps/v1", "ReplicaSet"], "replicaset-controller"),
        ("batch", _) => (["batch/v1", "Job"], "job-controller"),
        ("", "ReplicationController") => {
            (["v1", "ReplicationController"], "replication-controller")
        }
        (_, other) => ([kind.kind.api_version(), other], "default"),
    };
    let owner = json!({
        "apiVersion": owner[0], "kind": owner[1], "name": name, "controller": true, "blockOwnerDeletion": true,
        "uid": workload.object.text_at(&["metadata", "uid"]),
    });
    let copied = ["labels", "annotations", "finalizers"].into_iter().filter_map(|key| {
        Some((
            key.to_owned(),
            template.at(&["metadata", key]).filter(|it| !it.is_null())?.to_value(),
        ))
    });
    let mut metadata = Map::from_iter(copied);
    metadata.insert("generateName".into(), format!("{name}-").into());
    metadata.insert("ownerReferences".into(), json!([owner]));
    let mut spec = template.get("spec").map_or(json!({}), Json::to_value);
    add_claims(&mut spec, workload.object.items_at(&["spec", "volumeClaimTemplates"]), name);
    let pod = [
        ("apiVersion", json!("v1")),
        ("kind", json!("Pod")),
        ("metadata", metadata.into()),
        ("spec", spec),
    ];
    let request = OfflineRequest {
        object: Some(pod.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()),
        namespace: Some(workload.namespace.to_owned()).filter(|it| !it.is_empty()),
        user: User::impersonated(
            format!("system:serviceaccount:kube-system:{account}"),
            Vec::new(),
        ),
        time: Some(workload.time.to_string()),
        ..OfflineRequest::default()
    };
    request.into_review(catalog, Defaults::Applied).ok()
}

/// A StatefulSet gives its pods a volume for each claim, in place of any of that name.
fn add_claims<'j>(spec: &mut Value, claims: impl Iterator<Item = Json<'j>>, workload: &str) {
    for claim in claims {
        let name = claim.text_at(&["metadata", "name"]);
        let volumes = spec.as_object_mut().map(|spec| spec.entry("volumes").or_insert(json!([])));
        let Some(Value::Array(volumes)) = volumes else { return };
        volumes.retain(|volume| volume.get("name").is_none_or(|it| it != name));
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{name}-{workload}-0")}}));
    }
}

/// The field of the workload that stands for one of the pod.
pub(super) fn field_in_workload(
    field: Option<&str>,
    pod: Json<'_>,
    kind: &TemplateKind,
    template: Json<'_>,
) -> String {
    let path = kind.path.join(".");
    let Some(field) = field else { return path };
    let position_in_template = |list: &str| {
        let (index, rest) = field.strip_prefix(&format!("spec.{list}["))?.split_once(']')?;
        let name = pod.items_at(&["spec", list]).nth(index.parse().ok()?)?.get("name");
        Some(match template.items_at(&["spec", list]).position(|item| item.get("name") == name) {
            Some(index) => format!("spec.{list}[{index}]{rest}"),
            None => format!("spec.{list}"),
        })
    };
    let moved = NAMED_LISTS.into_iter().find_map(position_in_template);
    format!("{path}.{}", moved.as_deref().unwrap_or(field))
}
