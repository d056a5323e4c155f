//! The RBAC that a policy needs when it runs in the webhook.

use std::collections::BTreeMap;
use std::fmt;

use doorward_cel::Program;
use doorward_core::{BoundPolicy, KindRef};
use doorward_schema::{Catalog, guess_plural};

/// One rule of a ClusterRole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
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
pub fn permissions(policies: &[BoundPolicy], catalog: &Catalog) -> Vec<Permission> {
    let mut verbs = BTreeMap::<KindRef, &[&str]>::new();
    let specs = policies.iter().flat_map(BoundPolicy::cache_specs);
    for spec in specs.filter(|spec| !spec.kind.is_discovery()) {
        let verbs = verbs.entry(spec.kind).or_insert(&["get", "list"]);
        if spec.cached {
            *verbs = &["get", "list", "watch"];
        }
    }
    if policies.iter().flat_map(|bound| bound.policy.programs()).any(Program::uses_authorizer) {
        verbs.insert(KindRef::new("authorization.k8s.io/v1", "SubjectAccessReview"), &["create"]);
    }
    let permission = |(kind, verbs): (KindRef, _)| {
        let known = catalog.kind(kind.group(), kind.version(), kind.kind());
        let resource = known.map_or_else(|| guess_plural(kind.kind()), |it| it.plural.clone());
        Permission { is_known: known.is_some(), resource, kind, verbs }
    };
    verbs.into_iter().map(permission).collect()
}

/// The rule as YAML on one line, to paste into a ClusterRole.
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, resource, verbs) = (self.kind.group(), &self.resource, self.verbs.join(", "));
        write!(formatter, "{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}")
    }
}
