//! The entry by which Doorward checks its own objects when they are applied.

use doorward_core::spec::{GROUP, OwnKind};
use doorward_plan::Instance;
use doorward_plan::names::{INSTANCE_LABEL, OWN_OBJECTS_ENTRY};
use serde_json::{Value, json};

/// It fails open and sees no deletion, so a policy can always be repaired or removed.
pub(super) fn webhook(client_config: Value, instance: &Instance, has_conditions: bool) -> Value {
    let changes_spec = json!([{
        "name": "changes-the-spec",
        "expression": "oldObject == null || object.spec != oldObject.spec",
    }]);
    // No selector can say "without the label, or with the default's name", so the handler does that.
    let labels = (!instance.is_default()).then(|| json!({INSTANCE_LABEL: instance.name}));
    json!({
        "name": instance.entry(OWN_OBJECTS_ENTRY),
        "clientConfig": client_config,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{
            "apiGroups": [GROUP], "apiVersions": ["v1alpha1"], "operations": ["CREATE", "UPDATE"],
            "resources": OwnKind::ALL.map(|it| it.plural), "scope": "Cluster",
        }],
        "objectSelector": {"matchLabels": labels},
        "matchConditions": has_conditions.then_some(changes_spec),
        "matchPolicy": "Equivalent",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 4,
    })
}
