//! `podTemplates`: runs the policies for pods on the pod that a workload would make.

mod pod;

use doorward_json::{Document, Json};
use foldhash::HashSet;

use super::controlled::controller_of;
use super::{Evaluation, Evaluations, Judged, Purpose};
use crate::review::Request;
use crate::{
    BoundPolicy, Decision, Detail, Failure, Fault, Finding, Operation, Phase, PolicySet,
    RuleResult, TemplateKind,
};

/// The policies that check one template of a workload, each with its position.
pub(super) type TemplateCheck<'p> = (&'p TemplateKind, Vec<(usize, &'p BoundPolicy)>);

/// The positions of the policies that read live for the pod, in each phase.
#[derive(Default)]
pub(super) struct Confirming {
    mutations: HashSet<usize>,
    validations: HashSet<usize>,
}

/// The checks of the templates that are new in a request, or changed.
#[inline]
pub(super) fn due<'p>(policies: &'p PolicySet, request: &Request<'_>) -> Vec<TemplateCheck<'p>> {
    let mut checks: Vec<TemplateCheck<'p>> = Vec::new();
    for (position, bound) in policies.with_templates() {
        let is_write = matches!(request.operation, Operation::Create | Operation::Update);
        if !(is_write && request.subresource.is_empty()) {
            break;
        }
        let (group, _, kind) = request.kind();
        let Some(kind) = bound.policy.pod_templates.as_ref().and_then(|it| it.kind(group, kind))
        else {
            continue;
        };
        match checks.iter_mut().find(|(other, _)| other.path == kind.path) {
            Some((_, policies)) => policies.push((position, bound)),
            None => checks.push((kind, vec![(position, bound)])),
        }
    }
    checks.retain(|(kind, _)| {
        kind.template_in(request.object) != kind.template_in(request.old_object)
    });
    checks
}

impl Evaluations<'_> {
    /// Adds to `decision` how a workload's template comes out.
    #[cold]
    pub(super) fn check_template(
        &self,
        workload: &Request<'_>,
        (kind, mut policies): TemplateCheck<'_>,
        confirming: &mut Confirming,
        decision: &mut Decision,
    ) -> Option<()> {
        let template = kind.template_in(workload.object)?;
        policies.retain(|(_, bound)| !self.has_checked_owner(workload, bound));
        policies.first()?;
        let mut of_pod = self.judge_pod(workload, (kind, template), &policies, confirming)?;
        let is_checked = |name: &str| policies.iter().any(|(_, bound)| *bound.policy.name == *name);
        decision.explanations.retain(|it| it.matched || !is_checked(&it.policy));
        decision.results.append(&mut of_pod.results);
        decision.outcomes.append(&mut of_pod.outcomes);
        decision.unmatched.append(&mut of_pod.unmatched);
        decision.explanations.append(&mut of_pod.explanations);
        Some(())
    }

    /// Anybody can write an owner reference, so one alone must not spare a tenant's template.
    fn has_checked_owner(&self, workload: &Request<'_>, bound: &BoundPolicy) -> bool {
        let templates = bound.policy.pod_templates.as_ref();
        let is_checked =
            controller_of(workload.object).and_then(|(group, kind)| templates?.kind(group, kind));
        let is_believed = || {
            let is_by_controller = self.reads.is_by_a_controller(workload);
            is_by_controller
                .inspect_err(|unknown| drop(self.reads.depend_on(*unknown)))
                .unwrap_or(false)
        };
        is_checked.is_some() && (self.purpose == Purpose::Audit || is_believed())
    }

    /// Mutates the pod and validates it. `None` while that waits for a read.
    fn judge_pod(
        &self,
        workload: &Request<'_>,
        (kind, template): (&TemplateKind, Json<'_>),
        policies: &[(usize, &BoundPolicy)],
        confirming: &mut Confirming,
    ) -> Option<Decision> {
        let pod = pod::creation(workload, kind, template, self.reads.cluster.catalog())?;
        let (request, judged) = (pod.review.request(), Judged::PodOf(workload.display_name()));
        // Each matches its own selector, so that stale labels are confirmed with the rest.
        let mutators = self.policies.whole().candidates(Phase::Mutate, &request, None);
        self.reads.any_read_cache.set(false);
        // Mutations are made as for the controller, in an audit too.
        let for_mutation = Self { purpose: Purpose::Admission, detail: Detail::Failures, ..*self };
        let mutation =
            for_mutation.begin(request, Phase::Mutate, &mut confirming.mutations).mutate(&mutators);
        let mutated_by_cache = self.reads.any_read_cache.get();
        if self.reads.is_waiting() {
            return None;
        }
        let failure = mutation.results.iter().find_map(mutation_failure);
        let review =
            pod.clone().for_validation(mutation.object.as_ref().map(Document::root)).ok()?;
        let evaluation = self.begin(review.request(), Phase::Validate, &mut confirming.validations);
        let mut decision = Evaluation { judged, mutation_failure: failure.as_ref(), ..evaluation }
            .validate(policies);
        // The cache may lack the object by which a mutation would have mended the pod.
        if mutated_by_cache && decision.refusal().is_some() {
            confirming.mutations.extend(mutators.iter().map(|(position, _)| position));
            return self.judge_pod(workload, (kind, template), policies, confirming);
        }
        for result in &mut decision.results {
            if let Finding::Failure(Failure::Violation(it)) = &mut result.finding {
                it.field = Some(pod::field_in_workload(
                    it.field.as_deref(),
                    review.request().object,
                    kind,
                    template,
                ));
            }
        }
        Some(decision)
    }
}

/// Why the pod cannot be judged, if this result of a mutation leaves in doubt what it would be.
fn mutation_failure(result: &RuleResult) -> Option<Failure> {
    let is_applied = result.policy.mutation_mode == crate::spec::MutationMode::Apply;
    let message = result
        .message()
        .filter(|_| is_applied && (result.refuses() || result.depends_on_a_failed_lookup()))?;
    Some(match result.fault() {
        Some(fault) => {
            Failure::Fault(Fault { kind: fault.kind, place: "podTemplates".to_owned(), message })
        }
        None => Failure::Unavailable(format!("could not check the pod template: {message}")),
    })
}
