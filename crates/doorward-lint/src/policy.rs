//! Runs every check on one policy.

use std::collections::BTreeSet;

use doorward_cel::Global;
use doorward_core::{BoundPolicy, KindRef, Operation, Phase, Policy};
use doorward_manifest::{FieldPath, Manifest};

use crate::check::{Environment, Scenario, check};
use crate::expressions::Expressions;
use crate::finding::Findings;
use crate::rules::{self, Target};
use crate::types::{Resource, Ty};
use crate::{Finding, Id, Served, hazards, kinds, kubernetes, paths, unused};

/// What lint has to say of one policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// In the order of the file.
    pub findings: Vec<Finding>,
    /// Whether none of its rules names anything that is served.
    pub matches_nothing: bool,
}

/// The kinds whose schemas a policy is checked against.
pub fn kinds_read(policy: &Policy, served: &Served) -> BTreeSet<KindRef> {
    let matched = rules::targets(&policy.constraints.resource_rules, served);
    let looked_up = policy.lookups.iter().flat_map(|lookup| &lookup.kinds).map(|it| &it.kind);
    let is_served =
        |it: &&KindRef| served.catalog.kind(it.group(), it.version(), it.kind()).is_some();
    let workloads = policy.pod_templates.iter().flat_map(|it| it.extra_kinds()).map(|it| &it.kind);
    let read = looked_up.chain(&policy.param_kind).chain(workloads).filter(is_served).cloned();
    matched.into_iter().filter_map(|target| target.objects.kind).chain(read).collect()
}

/// Checks a policy, which was compiled from `manifest`. It needs a [deep stack](doorward_cel::with_compiler_stack).
pub fn lint_policy(manifest: &Manifest, bound: &BoundPolicy, served: &Served) -> Report {
    let (policy, rules) = (&*bound.policy, &bound.policy.constraints.resource_rules);
    let mut findings = Findings::new(manifest, &policy.name);
    rules::check("spec.matchConstraints", served, &mut findings);
    rules::check_computed(rules, served, &mut findings);
    let mut targets = rules::targets(rules, served);
    let matches_nothing = targets.is_empty();
    // Other `params` may give other kinds. And with none, the expressions can be wrong about all the rest.
    if matches_nothing || rules::computes_kinds(manifest) {
        let is_listed = |it: &Operation| rules.iter().any(|rule| rule.covers_operation(*it));
        targets.push(Target::any(Operation::ALL.into_iter().take(3).filter(is_listed).collect()));
    }
    let kinds = ReadKinds::resolve(policy, served, &mut findings);
    if let Some(expressions) = Expressions::parse(policy, manifest) {
        let environment = kinds.environment(policy, &expressions);
        match check(bound, &expressions, &environment, &scenarios(bound, &targets)) {
            Some(observations) => {
                observations.report(&mut findings);
                hazards::check_writes(bound, &expressions, &observations.writes, &mut findings);
            }
            None => {
                let message =
                    "the expressions are not checked, as they are too large for so many kinds";
                findings.at(Id::NoSchema, "spec.matchConstraints", message, "split the policy");
            }
        }
        paths::check(&expressions, &targets, &kinds.lookups, &mut findings);
        unused::check(policy, &expressions, &mut findings);
        hazards::check_actions(bound, &mut findings);
        hazards::check_deletion(bound, &expressions, &mut findings);
        if kubernetes::is_in_tree(manifest) {
            kubernetes::check_policy(&expressions, served, &mut findings);
        } else {
            rules::check_lifelines(policy, &mut findings);
        }
    }
    Report { findings: findings.finish(), matches_nothing }
}

/// The kinds that a policy reads, other than those that it matches.
struct ReadKinds {
    namespaces: Resource,
    params: Option<Resource>,
    lookups: Vec<Vec<Resource>>,
}

impl ReadKinds {
    fn resolve(policy: &Policy, served: &Served, findings: &mut Findings<'_>) -> Self {
        let params = policy
            .param_kind
            .as_ref()
            .map(|it| kinds::resolve(it, "spec.paramKind", false, served, findings));
        let mut lookups = Vec::new();
        for (index, lookup) in policy.lookups.iter().enumerate() {
            let path = format!("spec.lookups[{index}]");
            let resolve = |(position, kind): (usize, &KindRef)| {
                let places = [format!("{path}.kinds[{position}]"), format!("{path}.kindsFrom")];
                let place =
                    places.iter().find(|it| findings.manifest.get(&it.as_str().into()).is_some());
                kinds::resolve(kind, place.unwrap_or(&path), lookup.is_optional, served, findings)
            };
            let mut resources: Vec<_> =
                lookup.kinds.iter().map(|it| &it.kind).enumerate().map(resolve).collect();
            if findings.manifest.get(&FieldPath::from(&*path).key("kindsFrom")).is_some() {
                resources.push(Resource::new(None, Vec::new(), None));
            }
            if !lookup.namespaces.is_empty()
                && resources.iter().any(|it| it.is_namespaced == Some(false))
            {
                let message = format!(
                    "`lookups.{}` reads a cluster-scoped kind, which is in no namespace",
                    lookup.name
                );
                findings.at(
                    Id::TypeMismatch,
                    &format!("{path}.namespaces"),
                    message,
                    "remove `namespaces`",
                );
            }
            lookups.push(resources);
        }
        for (index, extra) in
            policy.pod_templates.iter().flat_map(|it| it.extra_kinds()).enumerate()
        {
            kinds::check_template(
                extra,
                &format!("spec.podTemplates.extraKinds[{index}]"),
                served,
                findings,
            );
        }
        let namespaces = served.resource(&KindRef::new("v1", "Namespace"), Some(false));
        Self { namespaces, params, lookups }
    }

    fn environment<'s>(
        &'s self,
        policy: &'s Policy,
        expressions: &'s Expressions<'s>,
    ) -> Environment<'s> {
        let lookups = policy.lookups.iter().zip(&self.lookups).map(|(lookup, resources)| {
            let types = lookup
                .kinds
                .iter()
                .cycle()
                .zip(resources)
                .map(|(kind, it)| it.ty(kind.fields.as_ref()));
            (Ty::union(types), resources.iter().any(|it| it.is_namespaced == Some(true)))
        });
        let params = match (&self.params, &policy.params) {
            (Some(resource), _) => Ty::union([resource.ty(None), Ty::Null(None)]),
            (None, Some(params)) if !params.root().is_null() => Ty::of_params(params.root()),
            (None, _) => Ty::record(crate::types::Origin::Params, Vec::new()),
        };
        let names_in_source = Environment::names_in(expressions);
        Environment {
            params,
            namespaces: &self.namespaces,
            lookups: lookups.collect(),
            names_in_source,
        }
    }
}

fn scenarios<'s>(bound: &BoundPolicy, targets: &'s [Target]) -> Vec<Scenario<'s>> {
    let policy = &bound.policy;
    // To any other policy an update is like a creation, only with fewer absent fields.
    let sees_updates = policy
        .programs()
        .any(|it| it.reads(Global::OldObject) || it.expanded_source().contains("operation"));
    let mut scenarios = Vec::new();
    for target in targets {
        for phase in Phase::ALL.into_iter().filter(|phase| policy.acts_in(*phase)) {
            let mut has_creation = false;
            for operation in Operation::ALL.into_iter().filter(|it| target.operations.contains(it))
            {
                let has_object = (phase, operation) != (Phase::Mutate, Operation::Delete);
                let is_matched = has_object && is_matched(bound, target, operation);
                if operation != Operation::Update || sees_updates || !has_creation {
                    scenarios.push(Scenario { target, operation, phase, is_matched });
                }
                has_creation |= operation == Operation::Create && is_matched;
            }
        }
    }
    scenarios
}

/// Whether some binding lets the request through, and no exclusion leaves it out.
fn is_matched(bound: &BoundPolicy, target: &Target, operation: Operation) -> bool {
    let (Some([group, version, resource]), Some(subresource)) =
        (&target.resource, &target.subresource)
    else {
        return true;
    };
    let resource = doorward_core::Resource { group, version, resource };
    bound.may_match(operation, resource, subresource, target.objects.is_namespaced == Some(true))
}
