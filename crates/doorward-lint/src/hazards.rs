//! Finds policies that are well typed, and are known to hurt a cluster or to be evaded.

use doorward_cel::Form;
use doorward_core::spec::{MatchResources, MutationMode};
use doorward_core::{BoundPolicy, Operation};

use crate::Id;
use crate::check::{Write, required_keys};
use crate::expressions::Expressions;
use crate::finding::Findings;
use crate::rules::written;

/// The keys under a pod's `spec` by which it refers to a Secret or an account.
const CREDENTIALS: [&str; 8] = [
    "imagePullSecrets",
    "secret",
    "secretKeyRef",
    "secretRef",
    "serviceAccount",
    "serviceAccountName",
    "serviceAccountToken",
    "nodePublishSecretRef",
];

pub(crate) fn check_actions(bound: &BoundPolicy, findings: &mut Findings<'_>) {
    let denies = bound.bindings.iter().all(|it| it.always_denies());
    if !denies
        && !bound.policy.mutations.is_empty()
        && bound.policy.mutation_mode == MutationMode::Apply
    {
        let message =
            "`validationActions` apply to validations only, so the mutations are still made";
        let help = "set `mutationMode: DryRun`, or move the mutations to a policy of their own";
        findings.at(Id::MutatesWithoutDenying, "spec.validationActions", message, help);
    }
}

pub(crate) fn check_writes(
    bound: &BoundPolicy,
    expressions: &Expressions<'_>,
    writes: &[Write<'_>],
    findings: &mut Findings<'_>,
) {
    let mut report = |id, Write { site, .. }: &Write<'_>, message, help| {
        let diagnostic = site.expression.diagnostic(findings.manifest, &site.syntax.span, message);
        findings.add(id, diagnostic.with_help(help));
    };
    let of_kind = |kind| writes.iter().filter(move |write| write.kind == kind);
    let is_under = |write: &Write<'_>, keys: &[&str]| {
        write.keys.iter().map(|it| &**it).take(keys.len()).eq(keys.iter().copied())
    };

    let mut to_template = of_kind("ReplicaSet").filter(|it| is_under(it, &["spec", "template"]));
    let unmatched = to_template.find(|write| of_kind("Deployment").all(|it| it.keys != write.keys));
    if let Some(write) = unmatched.filter(|_| !expressions.mention("ownerReferences")) {
        let message = "a ReplicaSet's template gets this change, and its Deployment's does not";
        let help = "mutate Deployments or pods: a Deployment makes new ReplicaSets without end if its own differ, so Doorward leaves them alone";
        report(Id::MutatesReplicaSets, write, message, help);
    }

    let is_credential = |it: &&Write<'_>| {
        is_under(it, &["spec"]) && it.keys.iter().any(|key| CREDENTIALS.contains(&&**key))
    };
    let is_opt_in = |it: &MatchResources| {
        required_keys(&it.object_selector)
            .chain(required_keys(&it.namespace_selector))
            .next()
            .is_some()
    };
    let spares_them = is_opt_in(&bound.policy.constraints)
        || !bound.bindings.is_empty() && bound.bindings.iter().all(|it| is_opt_in(&it.resources))
        || ["kubernetes.io/config.", "system:node", "ownerReferences"]
            .iter()
            .any(|it| expressions.mention(it));
    if let Some(write) = of_kind("Pod").find(is_credential).filter(|_| !spares_them) {
        let message = "the API server refuses a mirror pod that has a Secret or a service account";
        let help = "add the matchCondition `!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))`";
        report(Id::BreaksMirrorPods, write, message, help);
    }
}

const NAMELESS: &str = "when a collection is deleted the request has no name, so this is";
const USE_OLD_OBJECT: &str = "go by `oldObject.metadata.name`";

pub(crate) fn check_deletion(
    bound: &BoundPolicy,
    expressions: &Expressions<'_>,
    findings: &mut Findings<'_>,
) {
    let rules = &bound.policy.constraints.resource_rules;
    if bound.policy.semantics.names_deleted_objects || !rules.iter().any(deletes_collections) {
        return;
    }
    check_resource_names("spec.matchConstraints", findings);
    let tests = expressions.checks().map(|check| &check.test);
    for expression in expressions.conditions.iter().chain(&expressions.variables).chain(tests) {
        let is_name = |part: &&doorward_cel::Syntax| {
            matches!(&part.form, Form::Field { operand, name, .. }
                if name == "name" && matches!(&operand.form, Form::Name(root) if root == "request"))
        };
        let has_fallback = expression.program.expanded_source().contains("oldObject.metadata.name");
        if let Some(part) = expression.parts().find(is_name).filter(|_| !has_fallback) {
            let diagnostic =
                expression.diagnostic(findings.manifest, &part.span, format!("{NAMELESS} absent"));
            findings.add(Id::SkipsCollectionDelete, diagnostic.with_help(USE_OLD_OBJECT));
        }
    }
}

/// Checks the rules under `path`, which is a `matchConstraints` or a `matchResources`.
pub(crate) fn check_resource_names(path: &str, findings: &mut Findings<'_>) {
    for (path, rule) in written(findings.manifest, &format!("{path}.resourceRules")) {
        if deletes_collections(&rule) && !rule.resource_names.is_empty() {
            let (path, message) =
                (format!("{path}.resourceNames"), format!("{NAMELESS} not matched"));
            findings.at(Id::SkipsCollectionDelete, &path, message, USE_OLD_OBJECT);
        }
    }
}

/// Namespaces can only be deleted one by one.
fn deletes_collections(rule: &doorward_core::spec::ResourceRule) -> bool {
    rule.covers_operation(Operation::Delete) && rule.resources.iter().any(|it| it != "namespaces")
}
