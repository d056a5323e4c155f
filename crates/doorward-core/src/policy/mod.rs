//! The one compiled form of every kind of policy.

mod binding;
mod compile;
mod field_path;
mod kinds_from;
mod kubernetes;
mod lookup;
mod rules;
mod specialized;

use std::fmt;
use std::sync::Arc;

pub use binding::Binding;
pub(crate) use binding::ParamRef;
use doorward_cel::{Global, Program, Variable};
use doorward_json::Document;
pub(crate) use field_path::FieldTemplate;
pub(crate) use lookup::{LookedUpKind, Lookup, namespace_deletion, namespace_labels};

use self::specialized::Specializations;
use crate::cluster::Shape;
use crate::spec::{PatchType, PolicySpec, Reason};
use crate::{KindRef, Operation, Phase};

/// What a policy was written as. The kinds differ in how they answer, not in how they are evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PolicyKind {
    /// `AdmissionPolicy`.
    Doorward,
    /// `ValidatingAdmissionPolicy`.
    Validating,
    /// `MutatingAdmissionPolicy`.
    Mutating,
}

impl fmt::Display for PolicyKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Doorward => "AdmissionPolicy",
            Self::Validating => "ValidatingAdmissionPolicy",
            Self::Mutating => "MutatingAdmissionPolicy",
        })
    }
}

/// A policy whose expressions all compiled.
pub struct Policy {
    pub(crate) name: Arc<str>,
    pub(crate) kind: PolicyKind,
    pub(crate) spec: PolicySpec,
    pub(crate) params: Option<Arc<Document>>,
    pub(crate) param_kind: Option<KindRef>,
    pub(crate) lookups: Vec<Lookup>,
    pub(crate) conditions: Vec<Program>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) validations: Vec<Validation>,
    pub(crate) annotations: Vec<(String, Program)>,
    pub(crate) mutations: Vec<(PatchType, Program)>,
    specializations: Specializations,
}

#[derive(Clone)]
pub(crate) struct Validation {
    pub(crate) for_each: Option<Program>,
    /// A plain validation has one.
    pub(crate) checks: Vec<Check>,
    pub(crate) reason: Reason,
}

#[derive(Clone)]
pub(crate) struct Check {
    pub(crate) rule: Program,
    pub(crate) field: Option<FieldTemplate>,
    pub(crate) message: Option<Program>,
    /// What to say if `message` is absent or unusable.
    pub(crate) fallback: String,
}

impl Check {
    fn programs(&self) -> impl Iterator<Item = &Program> {
        let field = self.field.iter().flat_map(FieldTemplate::programs);
        [&self.rule].into_iter().chain(&self.message).chain(field)
    }
}

impl Policy {
    /// The policy's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// What it was written as.
    pub fn kind(&self) -> PolicyKind {
        self.kind
    }

    /// What was written.
    pub fn spec(&self) -> &PolicySpec {
        &self.spec
    }

    /// Whether it has anything to do in a phase.
    pub fn acts_in(&self, phase: Phase) -> bool {
        match phase {
            Phase::Mutate => !self.mutations.is_empty(),
            Phase::Validate => !(self.validations.is_empty() && self.annotations.is_empty()),
        }
    }

    /// Whether one of its rules is for deletions.
    pub(crate) fn matches_deletions(&self) -> bool {
        let rules = &self.spec.match_constraints.resource_rules;
        rules.iter().any(|rule| rule.covers_operation(Operation::Delete))
    }

    /// The variables, in the order of the spec.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The mutations, in the order of the spec.
    pub fn mutations(&self) -> &[(PatchType, Program)] {
        &self.mutations
    }

    /// The constant that expressions read as `params`.
    pub fn params(&self) -> Option<&Arc<Document>> {
        self.params.as_ref()
    }

    /// The `matchConditions`, in the order of the spec.
    pub fn conditions(&self) -> &[Program] {
        &self.conditions
    }

    /// Every expression but those of the indexes.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let validations = self.validations.iter().flat_map(|validation| {
            validation.for_each.iter().chain(validation.checks.iter().flat_map(Check::programs))
        });
        (self.conditions.iter())
            .chain(self.variables.iter().map(|variable| &variable.program))
            .chain(validations)
            .chain(self.annotations.iter().map(|(_, program)| program))
            .chain(self.mutations.iter().map(|(_, program)| program))
    }

    /// What its lookups, its parameters and `namespaceObject` need of the cluster.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = Shape> {
        let reads_namespace = self.programs().any(|program| program.reads(Global::NamespaceObject));
        let params = self.param_kind.iter().map(|kind| Shape {
            kind: kind.clone(),
            fields: None,
            indexes: Vec::new(),
            cached: true,
        });
        self.lookups
            .iter()
            .flat_map(Lookup::shapes)
            .chain(params)
            .chain(reads_namespace.then(lookup::namespace_object))
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.kind, self.name)
    }
}
