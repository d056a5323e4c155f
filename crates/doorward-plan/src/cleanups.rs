//! The engine's rules for a *cleanup*, an update that only removes finalizers or owner references, as
//! CEL for the API server. It keeps to what Kubernetes 1.28 has, and cannot fail.

use doorward_cel::{Code, string_literal};
use doorward_core::spec::{NamedExpression, ResourceRule};
use doorward_core::{
    BUILT_IN_GROUPS, CLEANUP_KEYS, MAX_CLEANUP_KEYS, MAX_CLEANUP_PAIRS, Operation, Phase,
};

use crate::conditions::{IS_NAMESPACE, named};
use crate::rules::{overlaps, rule};

/// The cost of comparing one list at its limit.
const LIST_COST: u64 = 40_000;

/// The cost of comparing the rest of two objects: a pass over 3 MiB, and a turn for each key.
const REST_COST: u64 = 360_000;

/// The cleanups among the requests that some rules match.
pub(crate) struct Cleanups {
    has_namespaces: bool,
    has_custom_resources: bool,
}

impl Cleanups {
    /// `None` if the rules match no update.
    pub(crate) fn among(rules: &[ResourceRule]) -> Option<Self> {
        let updates: Vec<_> =
            rules.iter().filter(|it| it.covers_operation(Operation::Update)).collect();
        let mut groups = updates.iter().flat_map(|rule| &rule.api_groups);
        (!updates.is_empty()).then(|| Self {
            has_namespaces: overlaps(&rule("", &["namespaces/*"]), updates.iter().copied()),
            has_custom_resources: groups.any(|group| !BUILT_IN_GROUPS.contains(group)),
        })
    }

    /// False for the cleanups of a terminating object that no policy of this phase looks at.
    pub(crate) fn not_exempt(&self, phase: Phase) -> NamedExpression {
        let removes = self.removes(phase == Phase::Mutate);
        let exempt = Code::all([terminating(), removes, self.rest_is_equal()]);
        named("doorward.dev/not-only-finalizers", exempt.not().text())
    }

    /// True for a cleanup that changes nothing else.
    pub(crate) fn exact(&self) -> Code {
        Code::all([self.removes(true), self.rest_is_equal()])
    }

    /// True for the exact cleanups for which `exact` is, and for each update that may be a cleanup
    /// with empty values added or dropped: CEL has no recursion with which to tell.
    pub(crate) fn inexact_or(&self, exact: &Code) -> Code {
        let built_in: Vec<_> = BUILT_IN_GROUPS.iter().map(|group| string_literal(group)).collect();
        let is_custom =
            Code::new(format!("!(request.resource.group in [{}])", built_in.join(", ")));
        let inexact =
            Code::all([Code::new(self.has_custom_resources.to_string()), terminating(), is_custom]);
        let either = Code::any([inexact.clone(), exact.clone()]);
        let which = Code::fill("($0 ? $1 : $2)", &[&self.rest_is_equal(), exact, &inexact]);
        let may_be = if exact.is_false() { either } else { Code::new("true") };
        Code::all([may_be, self.removes(true), which])
    }

    /// True for an update that removes from the lists, and changes no other metadata.
    fn removes(&self, or_owners: bool) -> Code {
        let metadata = |key: &str| format!("has($0.metadata.{key}) ? $0.metadata.{key}");
        let unchecked = Code::new("false");
        // The API server lets nobody add a finalizer to a terminating object.
        let mut lists =
            vec![(metadata("finalizers"), Code::new("has(oldObject.metadata.deletionTimestamp)"))];
        lists.extend(or_owners.then(|| (metadata("ownerReferences"), unchecked.clone())));
        lists.extend(self.has_namespaces.then(|| {
            (format!("{IS_NAMESPACE} && has($0.spec.finalizers) ? $0.spec.finalizers"), unchecked)
        }));
        let (mut shrinks, mut only_shrinks) = (Vec::new(), Vec::new());
        for (list, if_too_long) in lists {
            let [old, new] = ["oldObject", "object"]
                .map(|object| Code::fill(&format!("({list} : dyn([]))"), &[&Code::new(object)]));
            let is_subset =
                format!("size($0) * size($1) <= {MAX_CLEANUP_PAIRS} ? $1.all(i, i in $0) : $2");
            let template = format!("(size($1) < size($0) ? ({is_subset}) : $0 == $1)");
            only_shrinks
                .push(Code::fill(&template, &[&old, &new, &if_too_long]).costing(LIST_COST));
            shrinks.push(Code::fill("(size($1) < size($0))", &[&old, &new]));
        }
        let ignored = CLEANUP_KEYS.into_iter().filter(|key| or_owners || *key != "ownerReferences");
        let ignored = ignored.map(string_literal).collect::<Vec<_>>().join(", ");
        let others_are_equal = Code::new(format!(
            "oldObject.metadata.all(k, k in [{ignored}] || k in object.metadata && object.metadata[k] == oldObject.metadata[k]) \
             && object.metadata.all(k, k in [{ignored}] || k in oldObject.metadata)"
        ));
        let is_update =
            r#"request.operation == "UPDATE" && has(object.metadata) && has(oldObject.metadata)"#;
        let first = [Code::new(is_update), Code::any(shrinks), others_are_equal];
        Code::all(first.into_iter().chain(only_shrinks))
    }

    fn rest_is_equal(&self) -> Code {
        // A Namespace's `spec` has nothing but its finalizers.
        let spec = if self.has_namespaces {
            format!(r#" || k == "spec" && {IS_NAMESPACE}"#)
        } else {
            String::new()
        };
        let text = format!(
            r#"(size(object) == size(oldObject) && size(object) <= {MAX_CLEANUP_KEYS} && oldObject.all(k, k == "metadata"{spec} || k in object && object[k] == oldObject[k]))"#
        );
        Code::new(text).costing(REST_COST)
    }
}

/// True for an update of an object whose deletion has begun.
pub(crate) fn terminating() -> Code {
    Code::new(
        r#"(request.operation == "UPDATE" && has(oldObject.metadata) && has(oldObject.metadata.deletionTimestamp))"#,
    )
}
