//! `ValidatingAdmissionPolicy`, `MutatingAdmissionPolicy` and their bindings, as kube-apiserver runs them.

mod binding;
mod checks;
mod wording;

use std::sync::Arc;

use doorward_cel::{Dialect, Global};
use doorward_manifest::{Diagnostic, Manifest};

use super::common::{self, Checker, Compiler};
use super::{FrontEnd, Lowered};
use crate::policy::{ErrorHandling, Patching, Semantics};
use crate::spec::PolicySpec;
use crate::{BoundPolicy, Phase};

pub(super) const VALIDATING_POLICY: FrontEnd = FrontEnd {
    kind: "ValidatingAdmissionPolicy",
    group: "admissionregistration.k8s.io",
    versions: &["v1", "v1beta1", "v1alpha1"],
    lower: |manifest, _| lower(manifest, Phase::Validate),
};

pub(super) const MUTATING_POLICY: FrontEnd = FrontEnd {
    kind: "MutatingAdmissionPolicy",
    lower: |manifest, _| lower(manifest, Phase::Mutate),
    ..VALIDATING_POLICY
};

pub(super) const VALIDATING_BINDING: FrontEnd = FrontEnd {
    kind: "ValidatingAdmissionPolicyBinding",
    lower: |manifest, _| binding::lower(manifest, Phase::Validate),
    ..VALIDATING_POLICY
};

pub(super) const MUTATING_BINDING: FrontEnd = FrontEnd {
    kind: "MutatingAdmissionPolicyBinding",
    lower: |manifest, _| binding::lower(manifest, Phase::Mutate),
    ..VALIDATING_BINDING
};

const VALIDATING: Semantics = Semantics {
    spares_cleanups: false,
    names_deleted_objects: false,
    webhook_only: Some(
        "it is of one of Kubernetes' own kinds, which can be applied to a cluster directly",
    ),
    exempts_policies_and_reviews: true,
    trusts_name_label: true,
    conditions_see_namespace: false,
    matches_mutated_object: false,
    reinvoked_after_any_change: true,
    separate_annotation_budget: true,
    keeps_spaces_in_warnings: true,
    patching: Patching::AsApiServer,
    errors: ErrorHandling::EachIsViolation,
    wording: wording::VALIDATING,
};

const MUTATING: Semantics = Semantics { wording: wording::MUTATING, ..VALIDATING };

fn lower(manifest: &Manifest, phase: Phase) -> Result<Lowered, Diagnostic> {
    let (name, spec) = common::read::<PolicySpec>(manifest)?;
    Checker(manifest).kubernetes_policy(phase, &spec)?;
    let mut compiler = Compiler::new(manifest, Dialect::Kubernetes);
    compiler.globals.extend(spec.param_kind.as_ref().map(|_| Global::Params));
    compiler.mutation = phase == Phase::Mutate;
    let format = match phase {
        Phase::Mutate => (MUTATING_POLICY.kind, &MUTATING),
        Phase::Validate => (VALIDATING_POLICY.kind, &VALIDATING),
    };
    let mut policy = compiler.policy(format, name, spec)?;
    // In kube-apiserver a message cannot reach the authorizer, even through a variable.
    for check in policy.validations.iter_mut().flat_map(|validation| &mut validation.checks) {
        check.message.take_if(|message| message.uses_authorizer());
    }
    Ok(Lowered::Policy(BoundPolicy::new(Arc::new(policy), Vec::new())))
}
