//! Checks all that was loaded from files.

use doorward_cel::map_with_compiler_stack;
use doorward_core::{Operation, Policy, Sources, Written};
use doorward_manifest::Manifest;
use jiff::Timestamp;

use crate::exceptions::how_to_load;
use crate::finding::Findings;
use crate::{
    Finding, Id, Served, hazards, kubernetes, lint_exception, lint_policy, rules, unknown_object,
    unused,
};

/// Fewer documents than this are not worth another thread.
const DOCUMENTS_PER_THREAD: usize = 32;

/// The findings in those manifests of `sources` that `is_wanted` holds for, and in its
/// objects. They are in the order of the files' names, and of their lines.
pub fn lint(
    sources: &Sources,
    served: &Served,
    now: Timestamp,
    is_wanted: impl Fn(&Manifest) -> bool,
) -> std::io::Result<Vec<Finding>> {
    let all = sources.written();
    let policies = all
        .iter()
        .filter_map(|(_, it)| if let Written::Policy(it) = it { Some(&*it.policy) } else { None });
    let policies: Vec<_> = policies.collect();
    let wanted: Vec<_> = all.iter().filter(|(manifest, _)| is_wanted(manifest)).collect();
    let threads = wanted.len() / DOCUMENTS_PER_THREAD;
    let found = map_with_compiler_stack(wanted.into_iter(), threads, |(manifest, written)| {
        check(manifest, written, &policies, served, now)
    });
    let objects = sources.state.of_unknown_kinds().filter(|object| is_wanted(object));
    let mut findings = found?.concat();
    findings.extend(objects.filter_map(|object| unknown_object(object, &served.catalog)));
    findings.sort_by(|a, b| {
        (a.diagnostic.file(), a.diagnostic.position())
            .cmp(&(b.diagnostic.file(), b.diagnostic.position()))
    });
    Ok(findings)
}

fn check(
    manifest: &Manifest,
    written: &Written,
    policies: &[&Policy],
    served: &Served,
    now: Timestamp,
) -> Vec<Finding> {
    let (name, policy) = match written {
        Written::Policy(bound) => {
            let mut findings = Findings::new(manifest, &bound.policy.name);
            if bound.bindings.is_empty() {
                let message = format!("{:?} has no binding, so it is not in force", bound.policy);
                findings.at(
                    Id::MatchesNothing,
                    "metadata.name",
                    message,
                    "add a binding whose `policyName` is this",
                );
            }
            return [findings.finish(), lint_policy(manifest, bound, served).findings].concat();
        }
        Written::Exception(it) => return lint_exception(manifest, it, policies, served, now),
        Written::Library(it) => return unused::check_library(it, policies),
        Written::Binding { policy_name, policy } => (policy_name, policy),
    };
    let mut findings = Findings::new(manifest, name);
    rules::check("spec.matchResources", served, &mut findings);
    kubernetes::check_binding(served, &mut findings);
    match policy {
        None => {
            let (kind, own) = (manifest.text("/kind"), manifest.text("/metadata/name"));
            let help = how_to_load(name, policies, "add its file to --policies");
            let message = format!("{kind} {own:?} is for {name:?}, which is not loaded");
            findings.at(Id::UnknownPolicy, "spec.policyName", message, help);
        }
        Some(policy)
            if policy
                .constraints
                .resource_rules
                .iter()
                .any(|it| it.covers_operation(Operation::Delete)) =>
        {
            hazards::check_resource_names("spec.matchResources", &mut findings);
        }
        Some(_) => {}
    }
    findings.finish()
}
