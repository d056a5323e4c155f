//! Tells fields lost in a round trip through old types from fields removed on purpose.
//!
//! Every struct of the probe object holds an invented field. No policy can mean to remove that
//! one, so where it vanishes while a neighbour is copied over, the struct went through a type that
//! does not know it, and whatever else vanished there went the same way. A struct that was removed
//! or overwritten as a whole keeps none of our values, and is left alone.

use serde_json::{Map, Value};

use crate::sample::{INVENTED_FIELD, MARK};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Loss {
    /// Whether any invented field was lost.
    pub drops_unknown: bool,
    /// The real fields that were lost, such as `spec.containers[].livenessProbe.grpc`.
    pub fields: Vec<String>,
}

impl Loss {
    pub fn between(sent: &Value, returned: &Value) -> Self {
        let mut loss = Self::default();
        loss.compare("", sent, returned);
        loss
    }

    fn compare(&mut self, path: &str, sent: &Value, returned: &Value) {
        match (sent, returned) {
            (Value::Object(fields), Value::Object(kept)) if copied(sent, returned) > 0 => {
                self.compare_fields(path, fields, kept);
            }
            (Value::Array(items), Value::Array(kept)) => {
                // An injected item may have shifted ours.
                if let Some(item) = items.first()
                    && let Some(closest) = kept.iter().max_by_key(|it| copied(item, it))
                {
                    self.compare(&format!("{path}[]"), item, closest);
                }
            }
            _ => {}
        }
    }

    fn compare_fields(&mut self, path: &str, sent: &Map<String, Value>, kept: &Map<String, Value>) {
        let round_trip = sent.contains_key(INVENTED_FIELD) && !kept.contains_key(INVENTED_FIELD);
        self.drops_unknown |= round_trip;
        for (key, value) in sent.iter().filter(|(key, _)| *key != INVENTED_FIELD) {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            match kept.get(key).filter(|kept| !kept.is_null()) {
                Some(kept) if round_trip && copied(value, kept) == 0 => {
                    self.compare_unmarked(&path, value, kept);
                }
                Some(kept) => self.compare(&path, value, kept),
                None if round_trip && !is_zero(value) => self.fields.push(path),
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
        Loss::between(&pod(), &returned)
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
        assert_eq!(loss, Loss { drops_unknown: true, fields: Vec::new() });
    }
}
