//! Finds the defaults that the API server's Go code gives, which OpenAPI does not tell.
//!
//! Each kind is sent with its structs filled in to every depth in turn, so that each struct is seen both
//! empty and with all its inner structs. A default is what a field that was not sent became every time.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use doorward_testbed::{AuditLog, ControlPlane};
use serde_json::{Map, Value, json};

use super::probe::{Schemas, decoded, held};
use super::{Facts, discovery, reference, text, zeros};

/// The default in every kind that has the field.
const DEFAULT: &str = "x-doorward-default";

/// The default by kind, where that matters: a Job has some that a CronJob's template lacks.
const DEFAULT_IN: &str = "x-doorward-default-in";
pub(super) const KEYS: [&str; 2] = [DEFAULT, DEFAULT_IN];

/// By type and field, and then by kind: each value that the field got.
type Seen<'s> = BTreeMap<(&'s str, &'s str), ByKind<'s>>;
type ByKind<'s> = BTreeMap<&'s str, Vec<Option<Value>>>;

/// The [`KEYS`] of the properties. This API server has the usual feature gates, since alpha features
/// have defaults that few clusters give.
pub(super) async fn facts(schemas: Schemas<'_>) -> Result<Facts> {
    let (log, builder) = AuditLog::attach(ControlPlane::builder())?;
    let plane = builder.flag("--runtime-config=api/all=true").start().await?;
    let lists: Vec<_> = discovery(&plane).await?.into_iter().map(|(_, list)| list).collect();
    let (targets, mut probes) = (schemas.targets(&lists), Vec::new());
    for target in &targets {
        let mut objects: Vec<_> =
            (0..16).map(|depth| schemas.nested(target.name, depth, &mut Vec::new())).collect();
        objects.dedup();
        probes.extend(objects.into_iter().map(|object| (target, object)));
    }
    let decoded = decoded((&plane, &log), probes.iter().map(|(target, it)| (*target, it))).await?;
    let mut seen = Seen::new();
    for ((target, sent), mut object) in probes.iter().zip(decoded) {
        let Some(members) = object.as_object_mut() else { continue };
        members.retain(|key, _| key != "apiVersion" && key != "kind");
        schemas.compare(target.name, target.kind, [sent, &object], &mut seen);
    }
    let fact = |((name, field), by_kind): ((&str, &str), _)| {
        let (key, value) = summarize(by_kind)?;
        Some(((name.to_owned(), field.to_owned(), key), value))
    };
    Ok(seen.into_iter().filter_map(fact).collect())
}

fn summarize(by_kind: ByKind<'_>) -> Option<(&'static str, Value)> {
    let kinds = by_kind.len();
    let constant = |(kind, mut values): (&str, Vec<_>)| {
        values.dedup();
        let [only] = <[Option<Value>; 1]>::try_from(values).ok()?;
        Some((kind.to_owned(), only?))
    };
    let constants: Map<_, _> = by_kind.into_iter().filter_map(constant).collect();
    let distinct: BTreeSet<_> = constants.values().map(Value::to_string).collect();
    let first = constants.values().next()?.clone();
    let is_everywhere = constants.len() == kinds && distinct.len() == 1;
    Some(match first {
        // Only these probes leave out a pointer to a struct, which shows that it has no `omitempty`.
        Value::Null => (zeros::UNSET, first),
        _ if is_everywhere => (DEFAULT, first),
        _ => (DEFAULT_IN, constants.into()),
    })
}

impl<'s> Schemas<'s> {
    /// An object of nothing but structs, of which those at `depth` are empty.
    fn nested(self, name: &'s str, depth: usize, above: &mut Vec<&'s str>) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return json!({}) };
        above.push(name);
        let members = self.properties(name).filter_map(|(field, property)| {
            let inner = self.inner_struct(property).filter(|inner| !above.contains(inner))?;
            let inner = self.nested(inner, depth, above);
            let value = match text(property, "type") {
                "array" => json!([inner]),
                "object" => json!({"key": inner}),
                _ => inner,
            };
            Some((field.clone(), value))
        });
        let members = members.collect();
        above.pop();
        members
    }

    fn compare(self, name: &'s str, kind: &'s str, [sent, got]: [&Value; 2], seen: &mut Seen<'s>) {
        for (field, property) in self.properties(name) {
            let (inner, value) = (self.inner_struct(property), got.get(field));
            if let Some(sent) = sent.get(field) {
                let got = value.map(|value| held(property, value)).unwrap_or_default();
                for pair in held(property, sent).into_iter().zip(got) {
                    inner.inspect(|inner| self.compare(inner, kind, pair.into(), seen));
                }
                continue;
            }
            if reference(property).is_some_and(|name| name.ends_with("Time")) {
                continue;
            }
            // A struct's own defaults are found when it is sent.
            let is_struct = inner.is_some() && property.get("type").is_none();
            let value =
                value.map(|it| if is_struct && !it.is_null() { json!({}) } else { it.clone() });
            let is_known = |it: &Value| {
                [zeros::UNSET, "default"].iter().any(|key| property.get(key) == Some(it))
            };
            let values = seen.entry((name, field)).or_default().entry(kind).or_default();
            values.push(value.filter(|it| !is_known(it)));
        }
    }
}
