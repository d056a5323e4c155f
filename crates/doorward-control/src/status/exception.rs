//! The status of an exception: what it applies to, and whether it holds.

use std::sync::Arc;

use doorward_core::Exception;
use doorward_core::spec::ExceptedPolicy;
use jiff::Timestamp;

use super::{Condition, Statuses, compiled};
use crate::crd::ExceptionStatus;
use crate::objects::CompiledObject;
use crate::{PolicyVersion, Replicas};

/// What an exception's status depends on, besides its object.
pub(crate) struct Surroundings<'s> {
    pub(crate) in_force: &'s [Arc<PolicyVersion>],
    pub(crate) statuses: &'s Statuses,
    pub(crate) others: &'s Replicas,
    pub(crate) now: Timestamp,
}

/// `None` if too little is known to change the status.
pub(crate) fn of(
    object: &CompiledObject<Exception>,
    is_hidden: bool,
    around: &Surroundings<'_>,
) -> Option<ExceptionStatus> {
    let last_good = object.good.as_ref().map(|(record, _)| record);
    let compiled = compiled(object.error.as_deref(), last_good);
    let exception = object.in_force().filter(|_| !is_hidden);
    let (applies_to, unknown) =
        exception.map(|it| resolve(it, around.in_force)).unwrap_or_default();
    let expired = exception.map(|it| match it.expires {
        Some(time) if it.is_expired(around.now) => {
            Condition::yes("Expired", format!("it expired at {time}"))
        }
        Some(time) => Condition::no("NotYet", format!("it expires at {time}")),
        None => Condition::no("Never", "it has no expiry"),
    });
    let not_in_force = format!("not in force: {}", unknown.join(", "));
    let ready = match (exception, &expired) {
        _ if object.error.is_some() => compiled.clone(),
        (None, _) => Condition::no("Shadowed", "an exception of this name is loaded from a file"),
        (_, Some(Condition { status: Some(true), message, .. })) => {
            Condition::no("Expired", message)
        }
        _ if applies_to.is_empty() => Condition::no("UnknownPolicy", not_in_force),
        (Some(exception), _) => match pending(exception, &object.key()?, around)? {
            Some(reason) => Condition::no("Pending", reason),
            None => {
                let names = Vec::from_iter(applies_to.iter().map(describe)).join(", ");
                let rest =
                    if unknown.is_empty() { String::new() } else { format!("; {not_in_force}") };
                Condition::yes("Active", format!("it applies to {names}{rest}"))
            }
        },
    };
    let conditions = [("Ready", Some(ready)), ("Compiled", Some(compiled)), ("Expired", expired)];
    let stored =
        |(kind, it): (_, Option<Condition>)| Some(it?.stored(kind, &object.observed, around.now));
    Some(ExceptionStatus {
        observed_generation: object.observed.generation,
        conditions: conditions.into_iter().filter_map(stored).collect(),
        applies_to,
        last_good: last_good.cloned(),
    })
}

/// What it names that is in force, and a description of each thing that is not.
fn resolve(
    exception: &Exception,
    in_force: &[Arc<PolicyVersion>],
) -> (Vec<ExceptedPolicy>, Vec<String>) {
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for ExceptedPolicy { name, rules } in &exception.policies {
        let named = || in_force.iter().map(|it| &it.active.policy).filter(|it| *it.name == **name);
        let (found, missing): (Vec<_>, _) = rules
            .iter()
            .flatten()
            .cloned()
            .partition(|rule| named().any(|it| it.position_of(rule).is_some()));
        let entry = |rules: Vec<_>| ExceptedPolicy {
            name: name.clone(),
            rules: Some(rules).filter(|it| !it.is_empty()),
        };
        if named().next().is_none() {
            unknown.push(describe(&entry(Vec::new())));
            continue;
        }
        known.extend((rules.is_none() || !found.is_empty()).then(|| entry(found)));
        unknown.extend((!missing.is_empty()).then(|| describe(&entry(missing))));
    }
    (known, unknown)
}

fn describe(ExceptedPolicy { name, rules }: &ExceptedPolicy) -> String {
    match rules {
        Some(rules) => format!(
            "policy {name} ({})",
            Vec::from_iter(rules.iter().map(ToString::to_string)).join(", ")
        ),
        None => format!("policy {name}"),
    }
}

/// Why a request might not be spared yet. The outer `None` is that this cannot be told.
fn pending(exception: &Exception, key: &str, around: &Surroundings<'_>) -> Option<Option<String>> {
    for version in around.in_force.iter().filter(|it| exception.is_for(&it.active.policy)) {
        let Condition { reason, message, .. } =
            &around.statuses.get(version.id())?.as_ref()?.enforced;
        if matches!(*reason, "Pending" | "RegistrationFailed") {
            return Some(Some(format!("policy {}: {message}", version.id().name)));
        }
    }
    Some(around.others.lacking(key))
}
