//! Finds the variables, lookups and indexes that nothing reads.

use doorward_cel::Form;
use doorward_core::Policy;
use foldhash::HashSet;

use crate::Id;
use crate::expressions::{Expression, Expressions};
use crate::finding::Findings;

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
