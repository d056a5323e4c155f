//! Tells fields lost in a round trip through old types from fields removed on purpose.
//!
//! Every struct of the probe object holds an invented field. No policy can mean to remove that
//! one, so where it vanishes while a neighbour is copied over, the struct went through a type that
//! does not know it, and whatever else vanished there went the same way. A struct that was removed
//! or overwritten as a whole keeps none of our values, and is left alone.

use serde_json::{Map, Value};

use crate::sample::{INVENTED_FIELD, MARK};

/// Fields that Kubernetes has added since 1.20, each after its parent. Old types lack them, and no
/// policy has a reason to take one away.
const RECENT_FIELDS: [&str; 16] = [
    "Probe.terminationGracePeriodSeconds",
    "initContainers[].restartPolicy",
    "].resizePolicy",
    "resources.claims",
    "securityContext.appArmorProfile",
    "securityContext.supplementalGroupsPolicy",
    "volumeMounts[].recursiveReadOnly",
    "topologySpreadConstraints[].matchLabelKeys",
    "topologySpreadConstraints[].minDomains",
    "spec.hostUsers",
    "spec.os",
    "spec.resourceClaims",
    "spec.schedulingGates",
    "spec.trafficDistribution",
    "spec.podFailurePolicy",
    "spec.persistentVolumeClaimRetentionPolicy",
];

/// The same for those that are one choice of several, and that a mutator may swap for another.
const RECENT_CHOICES: [&str; 4] =
    ["Probe.grpc", "postStart.sleep", "preStop.sleep", "volumes[].image"];

/// The maps and lists that a mutator means to add to.
const SHARED_COLLECTIONS: [&str; 8] = [
    "metadata.annotations",
    "metadata.labels",
    "spec.containers",
    "spec.initContainers",
    "spec.volumes",
    "spec.imagePullSecrets",
    "].volumeMounts",
    "].env",
];

/// The same for those that a few mutators overwrite on purpose, to keep a pod in its place.
pub const PLACEMENT_COLLECTIONS: [&str; 2] = ["spec.nodeSelector", "spec.tolerations"];

/// The first integer that a 64-bit float cannot hold.
pub const LARGE_INTEGER: i64 = (1 << 53) + 1;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Loss {
    /// Whether any invented field was lost.
    pub drops_unknown: bool,
    /// The real fields that were lost, such as `spec.containers[].livenessProbe.grpc`.
    pub fields: Vec<String>,
    /// The maps and lists that were replaced whole, each with the key or name that it lost.
    pub overwritten: Vec<(String, String)>,
    /// The fields in which [`LARGE_INTEGER`] was rounded.
    pub rounded: Vec<String>,
}

impl Loss {
    /// Adds what was lost of one object.
    pub fn add(&mut self, sent: &Value, returned: &Value) {
        self.compare("", sent, returned);
        self.find_rounded("", sent, returned);
        for paths in [&mut self.fields, &mut self.rounded] {
            paths.sort();
            paths.dedup();
        }
    }

    fn find_rounded(&mut self, path: &str, sent: &Value, returned: &Value) {
        match (sent, returned) {
            (Value::Object(fields), Value::Object(kept)) => {
                for (key, (value, kept)) in
                    fields.iter().filter_map(|(key, it)| Some((key, (it, kept.get(key)?))))
                {
                    self.find_rounded(&join(path, key), value, kept);
                }
            }
            (Value::Array(items), Value::Array(kept)) => {
                if let Some((item, kept)) = first_item(items, kept) {
                    self.find_rounded(&format!("{path}[]"), item, kept);
                }
            }
            _ if *sent == LARGE_INTEGER
                && sent != returned
                && sent.as_f64() == returned.as_f64() =>
            {
                self.rounded.push(path.to_owned());
            }
            _ => {}
        }
    }

    fn compare(&mut self, path: &str, sent: &Value, returned: &Value) {
        match (sent, returned) {
            (Value::Object(fields), Value::Object(kept)) if copied(sent, returned) > 0 => {
                self.compare_fields(path, fields, kept);
            }
            (Value::Array(items), Value::Array(kept)) => {
                if let Some((item, kept)) = first_item(items, kept) {
                    self.compare(&format!("{path}[]"), item, kept);
                }
            }
            _ => {}
        }
    }

    fn compare_fields(&mut self, path: &str, sent: &Map<String, Value>, kept: &Map<String, Value>) {
        let round_trip = sent.contains_key(INVENTED_FIELD) && !kept.contains_key(INVENTED_FIELD);
        self.drops_unknown |= round_trip;
        for (key, value) in sent.iter().filter(|(key, _)| *key != INVENTED_FIELD) {
            let path = join(path, key);
            let is_among = |paths: &[&str]| paths.iter().any(|end| path.ends_with(end));
            let is_swapped =
                || kept.iter().any(|(key, it)| it.is_object() && sent.get(key) != Some(it));
            let found = kept.get(key).filter(|kept| !kept.is_null());
            if let Some(lost) = found
                .filter(|_| is_among(&SHARED_COLLECTIONS) || is_among(&PLACEMENT_COLLECTIONS))
                .and_then(|it| displaced(value, it))
                && self.overwritten.iter().all(|(known, _)| *known != path)
            {
                self.overwritten.push((path.clone(), lost));
            }
            match found {
                Some(kept) if round_trip && copied(value, kept) == 0 => {
                    self.compare_unmarked(&path, value, kept);
                }
                Some(kept) => self.compare(&path, value, kept),
                None if round_trip && !is_zero(value) => self.fields.push(path),
                None if is_among(&RECENT_FIELDS) || is_among(&RECENT_CHOICES) && !is_swapped() => {
                    self.fields.push(path)
                }
                None => {}
            }
        }
    }

    /// Inside a round trip, a struct of numbers and booleans needs no mark to be ours.
    fn compare_unmarked(&mut self, path: &str, sent: &Value, kept: &Value) {
        if let (Value::Object(sent), Value::Object(kept)) = (sent, kept)
            && kept.iter().all(|(key, value)| is_zero(value) || sent.get(key) == Some(value))
        {
            self.compare_fields(path, sent, kept);
        }
    }
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// Our item of a list, and what became of it. An injected item may have shifted it.
fn first_item<'v>(sent: &'v [Value], kept: &'v [Value]) -> Option<(&'v Value, &'v Value)> {
    let item = sent.first()?;
    Some((item, kept.iter().max_by_key(|it| copied(item, it))?))
}

/// The key or name of ours that a map or list has lost, if it has gained something else.
fn displaced(sent: &Value, kept: &Value) -> Option<String> {
    match (sent, kept) {
        (Value::Object(sent), Value::Object(kept)) => {
            let lost = sent.keys().find(|key| key.starts_with(MARK) && !kept.contains_key(*key));
            lost.filter(|_| kept.keys().any(|key| !sent.contains_key(key))).cloned()
        }
        (Value::Array(items), Value::Array(others)) if !others.is_empty() => {
            let name = identity(items.first()?)?;
            let is_kept = others.iter().any(|it| identity(it) == Some(name));
            (!is_kept && copied(sent, kept) == 0).then(|| name.to_owned())
        }
        _ => None,
    }
}

fn identity(item: &Value) -> Option<&str> {
    item.get("name").or(item.get("key"))?.as_str()
}

/// Go's `omitempty` drops these, and nothing is lost by it.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.keys().all(|key| key == INVENTED_FIELD),
    }
}

/// How many of our marked strings are still in their place.
fn copied(sent: &Value, returned: &Value) -> usize {
    match (sent, returned) {
        (Value::String(text), _) => usize::from(text.starts_with(MARK) && sent == returned),
        (Value::Object(sent), Value::Object(kept)) => {
            sent.iter().filter_map(|(key, value)| Some(copied(value, kept.get(key)?))).sum()
        }
        (Value::Array(sent), Value::Array(kept)) => {
            sent.iter().filter_map(|item| kept.iter().map(|it| copied(item, it)).max()).sum()
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Value {
        let ours = format!("{MARK}-value");
        json!({"spec": {
            INVENTED_FIELD: ours, "hostNetwork": true,
            "securityContext": {INVENTED_FIELD: ours, "runAsUser": 1, "runAsNonRoot": true},
            "containers": [{
                INVENTED_FIELD: ours, "name": ours, "resources": {INVENTED_FIELD: ours},
                "livenessProbe": {INVENTED_FIELD: ours, "periodSeconds": 1, "grpc": {"port": 1}},
            }],
        }})
    }

    fn loss_by(patch: Value) -> Loss {
        let mut returned = pod();
        json_patch::patch(
            &mut returned,
            &serde_json::from_value::<json_patch::Patch>(patch).unwrap(),
        )
        .unwrap();
        let mut loss = Loss::default();
        loss.add(&pod(), &returned);
        loss
    }

    #[test]
    fn deliberate_changes_lose_nothing() {
        let loss = loss_by(json!([
            {"op": "remove", "path": "/spec/hostNetwork"},
            {"op": "remove", "path": "/spec/containers/0/livenessProbe"},
            {"op": "replace", "path": "/spec/securityContext", "value": {"runAsNonRoot": true}},
            {"op": "add", "path": "/spec/containers/0", "value": {"name": "sidecar"}},
        ]));
        assert_eq!(loss, Loss::default());
    }

    #[test]
    fn a_round_trip_of_one_part_is_found_behind_a_sidecar() {
        let old = json!({"name": format!("{MARK}-value"), "livenessProbe": {"periodSeconds": 1}});
        let loss = loss_by(json!([
            {"op": "remove", "path": "/spec/hostNetwork"},
            {"op": "replace", "path": "/spec/containers", "value": [{"name": "sidecar"}, old]},
        ]));
        assert_eq!(loss.fields, ["spec.containers[].livenessProbe.grpc"]);
    }

    #[test]
    fn current_types_lose_only_what_was_invented() {
        let loss = loss_by(json!([{"op": "remove", "path": format!("/spec/{INVENTED_FIELD}")}]));
        assert_eq!(loss, Loss { drops_unknown: true, ..Loss::default() });
    }
}
