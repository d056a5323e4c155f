//! The RBAC that a policy needs when it runs in the webhook.

use std::collections::BTreeMap;
use std::fmt;

use doorward_cel::Program;
use doorward_core::{BoundPolicy, KindRef};
use doorward_schema::{Catalog, guess_plural};

/// One rule of a ClusterRole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Right {
    /// The kind that it is for.
    pub kind: KindRef,
    /// The kind's resource.
    pub resource: String,
    /// Whether the catalog has the kind. If not, `resource` is a guess.
    pub is_known: bool,
    /// What must be allowed.
    pub verbs: &'static [&'static str],
}

/// What the policies' lookups, selectors and `authorizer` need.
pub fn rights(policies: &[BoundPolicy], catalog: &Catalog) -> Vec<Right> {
    let mut verbs = BTreeMap::<KindRef, &[&str]>::new();
    let shapes = policies.iter().flat_map(BoundPolicy::shapes);
    for shape in shapes.filter(|shape| !shape.kind.is_discovery()) {
        let verbs = verbs.entry(shape.kind).or_insert(&["get", "list"]);
        if shape.cached {
            *verbs = &["get", "list", "watch"];
        }
    }
    if policies.iter().flat_map(|bound| bound.policy.programs()).any(Program::uses_authorizer) {
        verbs.insert(KindRef::new("authorization.k8s.io/v1", "SubjectAccessReview"), &["create"]);
    }
    let right = |(kind, verbs): (KindRef, _)| {
        let known = catalog.kind(kind.group(), kind.version(), kind.kind());
        let resource = known.map_or_else(|| guess_plural(kind.kind()), |it| it.plural.clone());
        Right { is_known: known.is_some(), resource, kind, verbs }
    };
    verbs.into_iter().map(right).collect()
}

/// The rule as YAML on one line, to paste into a ClusterRole.
impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, resource, verbs) = (self.kind.group(), &self.resource, self.verbs.join(", "));
        write!(formatter, "{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}")
    }
}
