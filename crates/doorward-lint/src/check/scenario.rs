//! The kinds of request for which a policy is checked, and what its expressions see in each.

use doorward_cel::{Form, Global};
use doorward_core::spec::{LabelSelector, MatchResources, SelectorOperator};
use doorward_core::{BoundPolicy, NAMESPACE_OBJECT, Operation, Phase, Policy};
use foldhash::HashSet;

use super::value::{Guards, Trust, Value};
use super::{Checker, Observations, ValueId};
use crate::expressions::{Expression, Expressions};
use crate::rules::Target;
use crate::types::{Absence, Origin, RecordField, Resource, Ty};

/// About a second of work. A policy on every kind of a large cluster takes a tenth of this.
const MAX_STEPS: usize = 5_000_000;

/// What is the same in every scenario.
pub(crate) struct Environment<'s> {
    pub(crate) params: Ty<'s>,
    pub(crate) namespaces: &'s Resource,
    /// The objects of each lookup, and whether they are all namespaced.
    pub(crate) lookups: Vec<(Ty<'s>, bool)>,
    /// Every field name and string in the policy's expressions.
    pub(crate) names_in_source: HashSet<&'s str>,
}

impl<'s> Environment<'s> {
    pub(crate) fn names_in(expressions: &'s Expressions<'s>) -> HashSet<&'s str> {
        let name = |part: &'s doorward_cel::Syntax| match &part.form {
            Form::Field { name, .. } => Some(name.as_str()),
            _ => part.as_str(),
        };
        expressions.all().flat_map(Expression::parts).filter_map(name).collect()
    }
}

/// One operation on one resource, in one phase.
#[derive(Clone, Copy)]
pub(crate) struct Scenario<'s> {
    pub(crate) target: &'s Target,
    pub(crate) operation: Operation,
    pub(crate) phase: Phase,
    /// False if an exclusion or the bindings leave it out.
    pub(crate) is_matched: bool,
}

/// `None` if that is too much work.
pub(crate) fn check<'s>(
    bound: &'s BoundPolicy,
    expressions: &'s Expressions<'s>,
    environment: &Environment<'s>,
    scenarios: &[Scenario<'s>],
) -> Option<Observations<'s>> {
    let (mut observations, first) = (Observations::default(), expressions.all().next()?);
    let selected = selected_labels(bound);
    for (scenario, is_first) in
        scenarios.iter().zip([true].into_iter().chain(std::iter::repeat(false)))
    {
        let mut checker = Checker {
            policy: &bound.policy,
            environment,
            observations: &mut observations,
            expression: first,
            names: scenario.globals(&bound.policy, environment),
            variables: Default::default(),
            object: scenario.target.objects.ty(None),
            absent: scenario.absent_metadata(),
            may_be_none: HashSet::default(),
            always_true_tests: HashSet::default(),
            needs: Vec::new(),
            written: Vec::new(),
            is_reachable: scenario.is_matched,
            is_unrolling: false,
        };
        checker.policy(expressions, scenario.phase, selected.clone());
        if is_first {
            checker.indexes(expressions);
        }
        if observations.steps > MAX_STEPS {
            return None;
        }
    }
    Some(observations)
}

pub(super) fn global(global: Global, ty: Ty<'_>) -> (&'static str, Value<'_>) {
    (global.name(), Value::new(ty, ValueId::ROOT.member(global.name())))
}

impl<'s> Scenario<'s> {
    fn globals(&self, policy: &Policy, environment: &Environment<'s>) -> Vec<(&'s str, Value<'s>)> {
        let objects = &self.target.objects;
        let null = |why| Ty::Null(Some(why));
        let (object, old_object) = match self.operation {
            Operation::Create => (objects.ty(None), null("`oldObject` is null in a CREATE")),
            Operation::Connect => (objects.ty(None), null("`oldObject` is null in a CONNECT")),
            Operation::Update => (objects.ty(None), objects.ty(None)),
            Operation::Delete => (null("`object` is null in a DELETE"), objects.ty(None)),
        };
        let namespace = environment.namespaces.ty(Some(&NAMESPACE_OBJECT));
        let namespace = match objects.is_namespaced {
            Some(true) => namespace,
            Some(false) => null("`namespaceObject` is null for a cluster-scoped object"),
            None => Ty::union([namespace, Ty::Null(None)]),
        };
        let (name, params) = global(Global::Params, environment.params.clone());
        let mut globals = vec![
            global(Global::Object, object),
            global(Global::OldObject, old_object),
            global(Global::NamespaceObject, namespace),
            (name, Value { trust: Trust::Trusted, ..params }),
        ];
        if policy.programs().any(|program| program.reads(Global::Request)) {
            globals.push(global(Global::Request, self.request()));
        }
        globals
    }

    fn request(&self) -> Ty<'s> {
        let Target { resource, subresource, objects, .. } = self.target;
        let text = |text: Option<&str>| text.map_or_else(Ty::string, Ty::text);
        let record = |fields: Vec<(&str, Ty<'s>)>| {
            fields.into_iter().map(|(name, ty)| RecordField::new(name, ty)).collect::<Vec<_>>()
        };
        // Under `matchPolicy: Equivalent` the version may be another than the rule's.
        let named = |key, group, name| {
            Ty::record(
                Origin::Request,
                record(vec![("group", text(group)), ("version", Ty::string()), (key, text(name))]),
            )
        };
        let kind = objects.kind.as_ref();
        let kind = named("kind", kind.map(|it| it.group()), kind.map(|it| it.kind()));
        let (group, plural) =
            resource.as_ref().map(|[group, _, plural]| (&**group, &**plural)).unzip();
        let strings = || Ty::list(Ty::string());
        let user = vec![
            ("username", Ty::string()),
            ("uid", Ty::string()),
            ("groups", strings()),
            ("extra", Ty::map(Ty::string(), strings())),
        ];
        let mut fields = record(vec![
            ("kind", kind.clone()),
            ("requestKind", kind),
            ("resource", named("resource", group, plural)),
            ("requestResource", named("resource", group, plural)),
            ("subResource", text(subresource.as_deref())),
            ("requestSubResource", text(subresource.as_deref())),
            ("name", Ty::string()),
            ("namespace", Ty::string()),
            ("operation", Ty::text(self.operation.as_str())),
            ("userInfo", Ty::record(Origin::Request, record(user))),
            ("dryRun", Ty::BOOL),
            ("uid", Ty::string()),
            ("options", Ty::Dyn),
            ("object", Ty::Dyn),
            ("oldObject", Ty::Dyn),
        ]);
        for field in &mut fields {
            field.absence = match &*field.name {
                "subResource" | "requestSubResource" if subresource.as_deref() == Some("") => {
                    Some(Absence::Always("unless the request is for a subresource"))
                }
                "namespace"
                    if objects.is_namespaced == Some(false) && plural != Some("namespaces") =>
                {
                    Some(Absence::Always("for a cluster-scoped object"))
                }
                _ => None,
            };
        }
        Ty::record(Origin::Request, fields)
    }

    /// What the API server has not set yet.
    fn absent_metadata(&self) -> Vec<(ValueId, &'static str)> {
        let field = |key| ValueId::ROOT.along(["object", "metadata", key]);
        let mut absent = Vec::new();
        if self.operation == Operation::Create {
            absent.push((field("resourceVersion"), "in a CREATE"));
        }
        if (self.operation, self.phase) == (Operation::Create, Phase::Mutate) {
            absent.extend(
                ["uid", "creationTimestamp", "generation"]
                    .map(|key| (field(key), "while a new object is mutated")),
            );
            if self.target.objects.kind_name() == "Pod" {
                absent.push((field("name"), "while a pod that a controller makes is mutated"));
            }
        }
        absent
    }
}

/// The labels that the selectors demand.
fn selected_labels(bound: &BoundPolicy) -> Guards {
    let all =
        bound.bindings.iter().map(|binding| &binding.resources).chain([&bound.policy.constraints]);
    let mut guards = Guards::new();
    for MatchResources { object_selector, namespace_selector, .. } in all {
        let roots = [
            ("object", object_selector),
            ("oldObject", object_selector),
            ("namespaceObject", namespace_selector),
        ];
        for (root, selector) in roots {
            let labels = ValueId::ROOT.along([root, "metadata", "labels"]);
            guards.extend(required_keys(selector).flat_map(|key| [labels, labels.member(key)]));
        }
    }
    guards
}

/// The labels that an object must have to be selected.
pub(crate) fn required_keys(selector: &LabelSelector) -> impl Iterator<Item = &str> {
    let terms = selector.match_expressions.iter();
    let terms =
        terms.filter(|it| matches!(it.operator, SelectorOperator::In | SelectorOperator::Exists));
    selector.match_labels.keys().chain(terms.map(|it| &it.key)).map(String::as_str)
}
