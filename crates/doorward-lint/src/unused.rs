//! Finds the variables, lookups, indexes, imports and functions that nothing reads.

use std::sync::Arc;

use doorward_cel::{Form, Function};
use doorward_core::{Library, Policy};
use foldhash::HashSet;

use crate::expressions::{Expression, Expressions};
use crate::finding::Findings;
use crate::{Finding, Id};

pub(crate) fn check(policy: &Policy, expressions: &Expressions<'_>, findings: &mut Findings<'_>) {
    let (mut variables, mut lookups, mut indexes) =
        <(HashSet<_>, HashSet<_>, HashSet<_>)>::default();
    for part in expressions.all().flat_map(Expression::parts) {
        match &part.form {
            Form::Variable(name) => drop(variables.insert(name)),
            Form::Lookup { name, method, args } => {
                lookups.insert(name);
                // `None` stands for a name that is computed, and so may be any.
                indexes.extend(
                    args.first().filter(|_| method == "by").map(|index| (name, index.as_str())),
                );
            }
            _ => {}
        }
    }
    let called = called_functions(policy);
    for (position, (alias, library)) in policy.imports.iter().enumerate() {
        if !library.functions.iter().any(|it| called.contains(&Arc::as_ptr(it))) {
            let (path, help) = (
                format!("spec.imports[{position}].name"),
                format!("call a function as `{alias}.NAME(…)`, or remove it"),
            );
            findings.at(
                Id::Unused,
                &path,
                format!("this policy calls no function of the library {}", library.name()),
                help,
            );
        }
    }
    for (position, variable) in policy.variables.iter().enumerate() {
        if !variables.contains(&variable.name) {
            let (path, name) = (format!("spec.variables[{position}].name"), &variable.name);
            let help = format!("read it as `variables.{name}`, or remove it");
            findings.at(Id::Unused, &path, format!("nothing reads the variable `{name}`"), help);
        }
    }
    for (position, lookup) in policy.lookups.iter().enumerate() {
        let (path, name) = (format!("spec.lookups[{position}]"), &lookup.name);
        if !lookups.contains(name) {
            let help = "remove it: Doorward watches its kind all the same";
            findings.at(
                Id::Unused,
                &format!("{path}.name"),
                format!("nothing reads the lookup `{name}`"),
                help,
            );
            continue;
        }
        for index in lookup.kinds.iter().take(1).flat_map(|kind| &kind.indexes).map(|it| it.name())
        {
            if ![Some(index), None].iter().any(|index| indexes.contains(&(name, *index))) {
                let message = format!("nothing reads the index `{index}`");
                let diagnostic = findings
                    .manifest
                    .error_at_key(&format!("{path}.indexes[{index}]").as_str().into(), message);
                let help =
                    format!("read it with `lookups.{name}.by('{index}', key)`, or remove it");
                findings.add(Id::Unused, diagnostic.with_help(help));
            }
        }
    }
}

/// A library that is linted by itself may be meant for policies elsewhere, and so has no findings.
pub(crate) fn check_library(library: &Library, policies: &[&Policy]) -> Vec<Finding> {
    let called: HashSet<_> = policies.iter().flat_map(|it| called_functions(it)).collect();
    let functions = library.functions.iter().enumerate().filter(|_| !policies.is_empty());
    let finding = |(position, function): (usize, &Arc<Function>)| {
        let (path, message) = (
            format!("spec.functions[{position}].name"),
            format!("no loaded policy calls the function `{}`", function.name),
        );
        let help = "remove it, unless policies elsewhere import the library";
        Finding::new(
            Id::Unused,
            library.manifest.error_at(&path.as_str().into(), message).with_help(help),
        )
    };
    functions.filter(|(_, it)| !called.contains(&Arc::as_ptr(it))).map(finding).collect()
}

/// The functions that a policy calls, itself or through others.
fn called_functions(policy: &Policy) -> HashSet<*const Function> {
    let indexes = policy
        .lookups
        .iter()
        .flat_map(|it| &it.kinds)
        .flat_map(|it| &it.indexes)
        .map(|it| it.program());
    let mut pending: Vec<_> = policy
        .programs()
        .chain(indexes)
        .flat_map(|it| it.calls())
        .chain(&policy.calls_at_load)
        .collect();
    let mut called = HashSet::default();
    while let Some(function) = pending.pop() {
        pending.extend(
            called.insert(Arc::as_ptr(function)).then_some(&function.calls).into_iter().flatten(),
        );
    }
    called
}
