//! `param-missing`, `type-warnings`, and what is refused by the API server's own policies.

use doorward_cel::Global;
use doorward_core::{FaultKind, RuleResult};
use serde_json::json;

use super::commands::save;
use super::lifelines::{exclusions, raise_refusal};
use super::{Findings, list_some};
use crate::Options;
use crate::conditions::reads_only_metadata;
use crate::facts::Facts;
use crate::matching::{Match, Namespace};
use crate::policy::{Binding, Params, Policy};
use crate::report::{
    Affected, Finding, Id, Impact, PolicySummary, Report, Severity, json_argument, word,
};
use crate::request::{Operation, Request, Resource};
use crate::sample::{Lifeline, MAX_KINDS, NAME};

pub fn check_all(
    facts: &Facts,
    lifelines: &[Lifeline],
    options: &Options,
    is_wanted: &dyn Fn(&Affected) -> bool,
    report: &mut Report,
) {
    for policy in &facts.policies.all {
        let unbound = policy.bindings.is_empty().then_some(None);
        for binding in policy.bindings.iter().map(Some).chain(unbound) {
            let name = policy.as_affected(binding);
            if !is_wanted(&name) {
                continue;
            }
            let mut findings = Findings::new(name.clone(), policy.fails_closed);
            type_warnings(facts, policy, &mut findings);
            if let Some(binding) = binding {
                let bound = Bound { facts, policy, binding };
                bound.check_params(&mut findings);
                bound.check_deletions(&mut findings);
                bound.check_lifelines(lifelines, &mut findings);
            }
            let health = findings.add_to(report, options);
            let failure_policy = if policy.fails_closed { "Fail" } else { "Ignore" };
            report.policies.push(PolicySummary { name, failure_policy, health });
        }
    }
}

fn type_warnings(facts: &Facts, policy: &Policy, findings: &mut Findings) {
    // Doorward checks the types of its own policies, and puts what it finds in their status.
    if policy.type_warnings.is_empty() || policy.is_placed {
        return;
    }
    // The checker cannot type a map of quantities, and calls it undefined.
    let is_spurious = |warning: &str| {
        let mut errors = warning.lines().filter(|line| line.contains("ERROR"));
        errors.all(|line| ["'limits'", "'requests'"].iter().any(|field| line.ends_with(field)))
    };
    let is_harmless =
        policy.bindings.is_empty() || policy.type_warnings.iter().all(|it| is_spurious(&it.1));
    let severity = if is_harmless { Severity::Info } else { Severity::Warning };
    let effect = if policy.fails_closed { "refuses the write" } else { "lets the write through" };
    let message = format!(
        "The cluster's type checker has warnings about it. An expression that fails {effect}."
    );
    let warnings = policy
        .type_warnings
        .iter()
        .map(|(field, warning)| format!("{field}: {}", warning.lines().next().unwrap_or_default()));
    let get = format!("{} get {} {}", facts.kubectl, policy.resource(), word(&policy.name));
    findings
        .raise(Id::TypeWarnings, severity, message)
        .seen_all(warnings)
        .advise("Correct the expressions, or match only kinds that have the fields.")
        .inspect(format!("{get} -o yaml"));
}

struct Bound<'a> {
    facts: &'a Facts,
    policy: &'a Policy,
    binding: &'a Binding,
}

impl Bound<'_> {
    fn command(&self, verb: &str) -> String {
        let (kubectl, resource) = (&self.facts.kubectl, self.policy.resource());
        format!("{kubectl} {verb} {resource}binding {}", word(&self.binding.name))
    }

    fn remove_binding(&self, finding: &mut Finding) {
        finding
            .advise("To turn the policy off meanwhile, keep a copy of its binding and delete it:")
            .run(save(&self.command("get"), &self.binding.name))
            .run(self.command("delete"));
    }

    fn check_params(&self, findings: &mut Findings) {
        let (Some(kind), Some(reference)) = (&self.policy.param_kind, &self.binding.param_ref)
        else {
            return;
        };
        let kind = kind.kind.as_deref().unwrap_or_default();
        let namespace = reference.namespace.as_deref().filter(|it| !it.is_empty());
        let wanted = match reference.name.as_deref().filter(|it| !it.is_empty()) {
            Some(name) => format!("{kind} {name}"),
            None => format!("{kind} with the labels of its paramRef"),
        };
        let is_optional = reference.parameter_not_found_action.as_deref() == Some("Allow");
        let (evidence, is_everywhere, can_allow) = match (&self.binding.params, namespace) {
            (Params::KindNotServed, _) => {
                (format!("the cluster does not serve {kind}"), true, false)
            }
            (Params::Found { is_namespaced: false, .. }, Some(_)) => {
                (format!("its paramRef has a namespace, and a {kind} has none"), true, false)
            }
            _ if is_optional => return,
            (Params::Unknown(reason), _) => return findings.skip_unread("parameters", reason),
            (Params::Found { is_namespaced: true, namespaces }, None) => {
                let selected: Vec<_> = self.namespaces().map(|it| &it.name).collect();
                let lacking: Vec<_> =
                    selected.iter().filter(|it| !namespaces.contains(**it)).collect();
                if lacking.is_empty() {
                    return;
                }
                let evidence = format!("there is no {wanted} in {}", list_some(&lacking, 5));
                (evidence, lacking.len() == selected.len(), true)
            }
            (Params::Found { namespaces, .. }, _) if namespaces.is_empty() => {
                let place = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
                (format!("there is no {wanted}{place}"), true, true)
            }
            (Params::Found { .. } | Params::Unused, _) => return,
        };
        let (severity, effect) = match (self.policy.fails_closed, is_everywhere) {
            (true, true) => (Severity::Error, "every request that it matches is refused"),
            (true, false) => (Severity::Warning, "in some namespaces what it matches is refused"),
            (false, _) => (Severity::Warning, "requests pass without it"),
        };
        let impact = findings.impact_of_failure();
        let finding = findings.raise(
            Id::ParamMissing,
            severity,
            format!("Its parameter is missing, so {effect}."),
        );
        finding.has(impact).caused_by(format!("{evidence} {effect}")).seen(evidence);
        if can_allow {
            let patch = json!({"spec": {"paramRef": {"parameterNotFoundAction": "Allow"}}});
            finding
                .advise("Create the parameter. To let requests through without it, unchecked:")
                .run(format!(
                    "{} --type=merge -p {}",
                    self.command("patch"),
                    json_argument(&patch)
                ));
        } else {
            self.remove_binding(
                finding.advise("Install the parameter's CRD, or correct the paramRef."),
            );
        }
    }

    fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        let selectors = [&self.policy.namespace_selector, &self.binding.namespace_selector];
        let all = self.facts.namespaces.iter().flatten();
        all.filter(move |it| selectors.iter().all(|own| it.labels.selected_by(own) == Match::Yes))
    }

    fn check_lifelines(&self, lifelines: &[Lifeline], findings: &mut Findings) {
        let mut refused = Vec::new();
        for lifeline in lifelines {
            for request in &lifeline.requests {
                let decision = match self.facts.policies.decide(self.policy, self.binding, request)
                {
                    Ok(decision) => decision,
                    Err(reason) => {
                        findings.skip("lifelines", reason);
                        continue;
                    }
                };
                let Some(reason) = decision.refusal().and_then(certain_reason) else { continue };
                raise_refusal(lifeline, request, &reason, findings);
                refused.push(request);
            }
        }
        let Some(finding) = findings.by_id.get_mut(&Id::BlocksLifeline) else { return };
        self.leave_out(finding, "Leave those writes out:", exclusions(&refused));
    }

    /// A policy for every operation that reads only `object` fails when that is null.
    fn check_deletions(&self, findings: &mut Findings) {
        let Some(namespace) = self.namespaces().min_by_key(|it| it.name != "default") else {
            return;
        };
        let Some(compiled) = self.binding.compiled.iter().find_map(|it| it.policies().first())
        else {
            return;
        };
        if compiled.policy.programs().any(|program| program.reads(Global::OldObject)) {
            return;
        }
        let is_matched = |it: &&Resource| {
            let resource = doorward_core::Resource {
                group: &it.group,
                version: &it.version,
                resource: &it.name,
            };
            compiled.may_match(Operation::Delete, resource, "", it.namespaced)
        };
        let failure =
            self.facts.resources.iter().filter(is_matched).take(MAX_KINDS).find_map(|resource| {
                let place = resource.namespaced.then(|| namespace.clone());
                let request = Request::new(Operation::Delete, resource.clone(), place, NAME, NAME);
                let decision =
                    self.facts.policies.decide(self.policy, self.binding, &request).ok()?;
                let fault =
                    decision.refusal()?.fault().filter(|it| it.kind == FaultKind::Evaluation)?;
                compiled
                    .policy
                    .programs()
                    .any(|it| it.reads(Global::Object))
                    .then(|| format!("for {request}: {}", fault.message))
            });
        let Some(evidence) = failure else { return };
        let message = "It reads the object of a DELETE, which is null, so nothing that it matches can be deleted.";
        let finding = findings.raise(Id::FailsOnRequest, Severity::Error, message);
        let deletions = ("not-delete", r#"request.operation == "DELETE""#.to_owned());
        self.leave_out(
            finding.has(Impact::Blocked).seen(evidence),
            "Read oldObject, or leave deletions out:",
            [deletions],
        );
    }

    fn leave_out(
        &self,
        finding: &mut Finding,
        advice: &str,
        exclusions: impl IntoIterator<Item = (&'static str, String)>,
    ) {
        let (kubectl, policy) = (&self.facts.kubectl, self.policy);
        if policy.is_placed {
            finding.advise(
                "Doorward writes this policy, and would undo a patch. Change its AdmissionPolicy.",
            );
            return;
        }
        let conditions = exclusions
            .into_iter()
            .map(|(name, it)| json!({"name": name, "expression": format!("!({it})")}));
        let patch =
            json_argument(&json!({"spec": {"matchConditions": Vec::from_iter(conditions)}}));
        finding.advise(advice).run(format!(
            "{kubectl} patch {} {} -p {patch}",
            policy.resource(),
            word(&policy.name)
        ));
    }
}

/// Why a made-up object is refused, unless that is for want of a parameter or of a field that a real
/// one has.
fn certain_reason(result: &RuleResult) -> Option<String> {
    let policy = &result.policy;
    match (result.violation(), result.fault()) {
        (Some(violation), _) => Some(violation.message.clone()),
        (_, Some(fault)) if fault.kind == FaultKind::Evaluation => {
            let is_certain = policy.programs().all(|it| reads_only_metadata(it, &policy.variables));
            is_certain.then(|| fault.message.clone())
        }
        _ => None,
    }
}
