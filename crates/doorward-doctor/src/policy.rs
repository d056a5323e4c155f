//! The cluster's ValidatingAdmissionPolicies and MutatingAdmissionPolicies, run by Doorward's engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_core::cluster::{MemoryCluster, State};
use doorward_core::{Admission, Decision, Detail, Effort, PolicySet, Review, Step};
use doorward_json::Document;
use k8s_openapi::api::admissionregistration::v1::{ParamKind, ParamRef};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;

use crate::facts::Seen;
use crate::report::{Affected, Phase, printable};
use crate::request::Request;

pub struct Policies {
    /// Mutating ones first, each phase in the order of running.
    pub all: Vec<Policy>,
    /// The namespaces and the parameters.
    pub objects: MemoryCluster,
}

impl Default for Policies {
    fn default() -> Self {
        Self { all: Vec::new(), objects: MemoryCluster::new(&State::default(), None, &[]) }
    }
}

pub struct Policy {
    pub phase: Phase,
    pub name: String,
    pub fails_closed: bool,
    /// Whether Doorward has placed it.
    pub is_placed: bool,
    pub param_kind: Option<ParamKind>,
    pub namespace_selector: LabelSelector,
    /// What the cluster's type checker found, each with the field that it is about.
    pub type_warnings: Vec<(String, String)>,
    pub bindings: Vec<Binding>,
}

pub struct Binding {
    pub name: String,
    pub namespace_selector: LabelSelector,
    pub param_ref: Option<ParamRef>,
    pub params: Params,
    /// The policy under this binding alone.
    pub compiled: Seen<Arc<PolicySet>>,
}

/// What a binding's `paramRef` finds.
pub enum Params {
    /// The policy or the binding names none.
    Unused,
    KindNotServed,
    /// The namespaces that have one. A cluster-scoped one is in `""`.
    Found {
        is_namespaced: bool,
        namespaces: BTreeSet<String>,
    },
    Unknown(String),
}

impl Policy {
    /// `validatingadmissionpolicy` or `mutatingadmissionpolicy`, as kubectl takes it.
    pub fn resource(&self) -> String {
        format!("{}admissionpolicy", if self.mutates() { "mutating" } else { "validating" })
    }

    pub fn mutates(&self) -> bool {
        self.phase == Phase::MutatingPolicy
    }

    /// The policy under one binding, or as a whole.
    pub fn as_affected(&self, binding: Option<&Binding>) -> Affected {
        let webhook = printable(binding.map_or(&self.name, |binding| &binding.name));
        Affected { configuration: printable(&self.name), webhook, phase: self.phase }
    }
}

impl Policies {
    /// What the API server would decide under one binding. A decision with no outcome did not match.
    pub fn decide(&self, policy: &Policy, binding: &Binding, request: &Request) -> Seen<Decision> {
        let request = request.to_json("doctor", &request.resource.version);
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let review = Document::from_value(&review).map_err(|error| error.to_string())?;
        let review = Review::new(review).map_err(|error| error.to_string())?;
        let phase = if policy.mutates() {
            doorward_core::Phase::Mutate
        } else {
            doorward_core::Phase::Validate
        };
        let mut admission =
            Admission::new(binding.compiled.clone()?, review, phase, Detail::Failures, None);
        match admission.step(&self.objects, Effort::Full) {
            Step::Decided(decision) if !decision.results.iter().any(|it| it.met_an_outage()) => {
                Ok(decision)
            }
            _ => Err(match &binding.params {
                Params::Unknown(reason) => reason.clone(),
                _ => "it needs the authorizer, or a namespace that could not be read".to_owned(),
            }),
        }
    }
}
