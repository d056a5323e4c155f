//! The defaults of resource requests and limits, which take arithmetic.

use std::collections::BTreeMap;

use doorward_cel::Quantity;
use serde_json::Value;

use crate::members::{Members, MembersExt};

type Amounts = BTreeMap<String, Quantity>;

/// A quantity may be written as a number.
pub(crate) fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => Quantity::parse(text),
        Value::Null => Quantity::parse("0"),
        other => Quantity::parse(&other.to_string()),
    }
}

/// The containers in one of a pod spec's lists.
pub(crate) fn containers<'s>(spec: &'s Members, key: &str) -> impl Iterator<Item = &'s Members> {
    spec.items(&[key]).iter().filter_map(Value::as_object)
}

/// No resource is counted more finely than in thousandths.
pub(super) fn round_up(list: &mut Value) {
    let may_be_finer =
        |value: &&mut Value| value.as_str().is_some_and(|it| it.contains(['n', 'u', 'e']));
    for value in list.as_object_mut().into_iter().flat_map(Members::values_mut).filter(may_be_finer)
    {
        if let Some(amount) = quantity(value) {
            *value = amount.rounded_up_to_milli().to_string().into();
        }
    }
}

/// A pod that has resources of its own gets what it leaves out from its containers, or from its limits.
pub(super) fn pod_level(spec: &mut Members) {
    let is_huge = |name: &str| name.starts_with("hugepages-");
    let is_plain = |name: &str| matches!(name, "cpu" | "memory");
    let fill = |spec: &mut Members, key, name: &str, amount: &Quantity| {
        spec.fill(&["resources", key, name], amount.to_string());
    };
    if spec.is_empty_at(&["resources", "limits"]) && spec.is_empty_at(&["resources", "requests"]) {
        return;
    }
    for (name, amount) in total(spec, "limits") {
        if is_huge(&name) && spec.at(&["resources", "requests", &name]).is_none() {
            fill(spec, "limits", &name, &amount);
        }
    }
    let limits = amounts(spec, "limits");
    if limits.is_empty() {
        return;
    }
    let of_containers = total(spec, "requests").into_iter().filter(|(name, _)| is_plain(name));
    let of_limits = limits.into_iter().filter(|(name, _)| is_plain(name) || is_huge(name));
    of_containers.chain(of_limits).for_each(|(name, it)| fill(spec, "requests", &name, &it));
}

fn amounts(owner: &Members, key: &str) -> Amounts {
    let written = owner.at(&["resources", key]).and_then(Value::as_object).into_iter().flatten();
    written.filter_map(|(name, value)| Some((name.clone(), quantity(value)?))).collect()
}

/// The most that a pod's containers use at once. Init containers run one by one, beside the sidecars
/// that started before them.
fn total(spec: &Members, key: &str) -> Amounts {
    let [mut running, mut sidecars, mut starting] = <[Amounts; 3]>::default();
    containers(spec, "containers").for_each(|it| add(&mut running, &amounts(it, key)));
    for container in containers(spec, "initContainers") {
        let mut own = amounts(container, key);
        if container.text(&["restartPolicy"]) == "Always" {
            add(&mut running, &own);
            add(&mut sidecars, &own);
            own.clone_from(&sidecars);
        } else {
            add(&mut own, &sidecars);
        }
        raise(&mut starting, own);
    }
    raise(&mut running, starting);
    running
}

fn add(sum: &mut Amounts, more: &Amounts) {
    for (name, amount) in more {
        let added = sum.get(name).and_then(|earlier| earlier.plus(amount));
        sum.insert(name.clone(), added.unwrap_or_else(|| amount.clone()));
    }
}

fn raise(highest: &mut Amounts, others: Amounts) {
    for (name, amount) in others {
        if highest.get(&name).is_none_or(|earlier| amount.compare(earlier).is_gt()) {
            highest.insert(name, amount);
        }
    }
}
