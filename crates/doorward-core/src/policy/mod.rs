//! The one compiled form, to which every [format](crate::formats) is lowered.

mod binding;
mod exception;
mod field_path;
mod library;
mod lookup;
mod semantics;
mod snapshot;
mod specialized;
mod subject;
mod templates;

use std::fmt;
use std::sync::Arc;

use doorward_cel::{Function, Program, Variable};
use doorward_json::Document;

pub use self::binding::Binding;
pub(crate) use self::binding::{NotFoundAction, ParamRef};
pub use self::exception::Exception;
pub(crate) use self::field_path::FieldTemplate;
pub use self::library::{Libraries, Library};
pub use self::lookup::{LookedUpKind, Lookup, NAMESPACE_OBJECT};
pub(crate) use self::lookup::{NAMESPACE_DELETION, NAMESPACE_LABELS, metadata, namespaces};
pub(crate) use self::semantics::{ErrorHandling, Patching, Semantics, Wording};
use self::specialized::Specializations;
pub(crate) use self::specialized::Specialized;
pub use self::subject::Subject;
pub use self::templates::{PodTemplates, TemplateKind};
use crate::cluster::{CacheKey, CacheSpec};
use crate::spec::{
    ExistingViolations, FailurePolicy, MatchResources, MutationMode, PatchType, Placement, Reason,
    ReinvocationPolicy, RuleName,
};
use crate::{KindRef, Phase};

/// A policy whose expressions all compiled.
#[expect(missing_docs, reason = "the fields are those of `PolicySpec`, with defaults filled in")]
pub struct Policy {
    pub name: Arc<str>,
    /// The manifest's kind. It only tells policies of the same name apart.
    pub(crate) kind: &'static str,
    pub semantics: &'static Semantics,
    pub constraints: MatchResources,
    pub failure_policy: FailurePolicy,
    pub reinvocation_policy: ReinvocationPolicy,
    pub placement: Placement,
    pub timeout_seconds: u8,
    pub include_lifelines: bool,
    pub existing_violations: ExistingViolations,
    pub mutation_mode: MutationMode,
    pub background: bool,
    pub pod_templates: Option<PodTemplates>,
    /// Each library, with the name that expressions call it by.
    pub imports: Vec<(String, Arc<Library>)>,
    /// The functions that its `kindsFrom` expressions called, which are not kept.
    pub calls_at_load: Vec<Arc<Function>>,
    pub params: Option<Arc<Document>>,
    pub param_kind: Option<KindRef>,
    pub lookups: Vec<Lookup>,
    pub conditions: Vec<Variable>,
    /// What each of the conditions depends on.
    pub(crate) condition_subjects: Vec<Subject>,
    pub variables: Vec<Variable>,
    pub validations: Vec<Validation>,
    pub annotations: Vec<Variable>,
    pub mutations: Vec<(PatchType, Program)>,
    pub(crate) specializations: Specializations,
}

/// One rule of a policy.
#[derive(Clone)]
pub struct Validation {
    /// The name that it was given, or else its position.
    pub name: String,
    /// The list or map for whose entries the checks run.
    pub for_each: Option<Program>,
    /// A plain validation has one.
    pub checks: Vec<Check>,
    /// The reason of the denial.
    pub reason: Reason,
    /// What its verdict depends on.
    pub subject: Subject,
}

/// An expression that must be true, and what to say if it is not.
#[derive(Clone)]
pub struct Check {
    /// The expression.
    pub expression: Program,
    /// The `fieldPath`.
    pub field: Option<FieldTemplate>,
    /// The `messageExpression`.
    pub message: Option<Program>,
    /// What to say if `message` is absent or unusable.
    pub fallback: String,
}

impl Check {
    fn programs(&self) -> impl Iterator<Item = &Program> {
        let field = self.field.iter().flat_map(FieldTemplate::programs);
        [&self.expression].into_iter().chain(&self.message).chain(field)
    }
}

impl Policy {
    /// Policies run in the order of this key.
    pub fn order(&self) -> (&str, &str) {
        (&self.name, self.kind)
    }

    /// Whether it has anything to do in a phase.
    pub fn acts_in(&self, phase: Phase) -> bool {
        match phase {
            Phase::Mutate => !self.mutations.is_empty(),
            Phase::Validate => !(self.validations.is_empty() && self.annotations.is_empty()),
        }
    }

    /// Whether audits evaluate it.
    pub fn is_audited(&self) -> bool {
        self.background && !self.validations.is_empty()
    }

    /// Whether its `matchConditions` can tell the objects of an exact cleanup apart.
    pub fn conditions_see_cleanups(&self) -> bool {
        self.condition_subjects.iter().any(|subject| subject.sees_cleanups)
    }

    /// The position of the validation that has this name or position, if there is one.
    pub fn position_of(&self, rule: &RuleName) -> Option<usize> {
        match rule {
            RuleName::Name(name) => self.validations.iter().position(|it| it.name == *name),
            RuleName::Position(position) => {
                Some(*position).filter(|it| *it < self.validations.len())
            }
        }
    }

    /// The lookups whose reads are checked against the ledger.
    pub fn serializable_lookups(&self) -> impl Iterator<Item = &Lookup> + Clone {
        self.lookups.iter().filter(|lookup| lookup.is_serializable())
    }

    /// The expressions that decide whether a request passes. They may read variables.
    pub fn deciding_programs(&self) -> impl Iterator<Item = &Program> {
        let validations = self.validations.iter().flat_map(|validation| {
            validation.for_each.iter().chain(validation.checks.iter().map(|it| &it.expression))
        });
        self.conditions.iter().map(|it| &it.program).chain(validations)
    }

    /// Every expression but those of the indexes.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let validations = self.validations.iter().flat_map(|validation| {
            validation.for_each.iter().chain(validation.checks.iter().flat_map(Check::programs))
        });
        let named = self.conditions.iter().chain(&self.variables).chain(&self.annotations);
        let mutations = self.mutations.iter().map(|(_, program)| program);
        named.map(|it| &it.program).chain(validations).chain(mutations)
    }

    /// The caches that its lookups read in a way that those of an `earlier` version do not. Each comes
    /// with whether that version reads those objects at all.
    pub fn lookups_added_since(&self, earlier: &Self) -> Vec<(CacheKey, bool)> {
        let known: Vec<_> = earlier.lookups.iter().flat_map(Lookup::cache_specs).collect();
        let added =
            self.lookups.iter().flat_map(Lookup::cache_specs).filter(|it| !known.contains(it));
        added.map(|it| (it.key(), known.iter().any(|known| known.key() == it.key()))).collect()
    }

    /// Whether it can do without a kind that it reads, if the cluster does not serve that.
    pub fn is_optional(&self, kind: &KindRef) -> bool {
        self.cache_specs().filter(|it| it.kind == *kind).all(|it| it.optional)
    }

    /// What its lookups and its parameters need of the cluster.
    pub(crate) fn cache_specs(&self) -> impl Iterator<Item = CacheSpec> {
        (self.lookups.iter().flat_map(Lookup::cache_specs)).chain(
            self.param_kind.clone().map(|it| CacheSpec { by_label: true, ..CacheSpec::whole(it) }),
        )
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.kind, self.name)
    }
}
