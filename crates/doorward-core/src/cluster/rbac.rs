//! Kubernetes' RBAC authorizer, over the roles and bindings of a cluster made of files.

use std::sync::{Arc, LazyLock};

use doorward_json::{Document, Json};
use serde::Deserialize;

use super::{Access, AccessReview, Objects, Target, identity};
use crate::spec::LabelSelector;

/// The API server's default roles and bindings, recorded by `cargo xtask kinds`.
static DEFAULTS: LazyLock<Objects> = LazyLock::new(|| {
    let table = Document::parse(include_bytes!("../../builtin/rbac.json")).unwrap_or_default();
    table.root().items_at(&[]).map(|object| Arc::new(Document::copy_of(object))).collect()
});

pub(super) struct Rbac {
    roles: Objects,
    cluster_roles: Objects,
    bindings: Objects,
    cluster_bindings: Objects,
}

impl Rbac {
    /// The default objects, and those that `given` has of each kind, which win over defaults of the same name.
    pub(super) fn new(given: impl Fn(&str) -> Objects) -> Self {
        let of_kind = |kind| {
            let mut objects = given(kind);
            let defaults =
                DEFAULTS.iter().filter(|object| object.root().text_at(&["kind"]) == kind);
            objects.extend(defaults.cloned());
            objects.sort_by(|left, right| identity(left).cmp(&identity(right)));
            objects.dedup_by(|later, first| identity(later) == identity(first));
            objects
        };
        Self {
            roles: of_kind("Role"),
            cluster_roles: of_kind("ClusterRole"),
            bindings: of_kind("RoleBinding"),
            cluster_bindings: of_kind("ClusterRoleBinding"),
        }
    }

    pub(super) fn decide(&self, review: &AccessReview) -> Access {
        if review.groups.iter().any(|group| group == "system:masters") {
            return Access { allowed: true, ..Access::default() };
        }
        let in_scope = |binding: &&Arc<Document>| match &review.target {
            Target::Resource { namespace, .. } => namespace == identity(binding).0,
            Target::Path(_) => false,
        };
        let mut bindings =
            self.cluster_bindings.iter().chain(self.bindings.iter().filter(in_scope));
        let reason = bindings.find_map(|binding| self.grant(binding, review));
        Access { allowed: reason.is_some(), reason: reason.unwrap_or_default(), error: None }
    }

    /// The reason that the API server gives if this binding allows the access.
    fn grant(&self, binding: &Document, review: &AccessReview) -> Option<String> {
        let (namespace, name) = identity(binding);
        let binding = binding.root();
        let mut subjects = binding.items_at(&["subjects"]);
        let (subject_kind, subject) =
            subjects.find_map(|it| matching_subject(it, namespace, review))?;
        let [role_kind, role] = ["kind", "name"].map(|key| binding.text_at(&["roleRef", key]));
        let roles = if role_kind == "Role" {
            let named = self.roles.iter().filter(|other| identity(other) == (namespace, role));
            named.map(|role| role.root()).collect()
        } else {
            self.with_aggregated(role)
        };
        let mut rules = roles.iter().flat_map(|role| role.items_at(&["rules"]));
        let allowed = rules.any(|rule| allows(rule, review));
        let name =
            if namespace.is_empty() { name.to_owned() } else { format!("{name}/{namespace}") };
        let kind = binding.text_at(&["kind"]);
        allowed.then(|| format!("RBAC: allowed by {kind} {name:?} of {role_kind} {role:?} to {subject_kind} {subject:?}"))
    }

    /// A ClusterRole and all that a controller would aggregate into it.
    fn with_aggregated(&self, name: &str) -> Vec<Json<'_>> {
        let roles = self.cluster_roles.iter().map(|role| role.root());
        let (mut found, mut others): (Vec<_>, Vec<_>) =
            roles.partition(|role| role.text_at(&["metadata", "name"]) == name);
        let mut next = 0;
        while let Some(&role) = found.get(next) {
            for selector in role.items_at(&["aggregationRule", "clusterRoleSelectors"]) {
                if let Ok(selector) = LabelSelector::deserialize(selector.to_value()) {
                    found.extend(others.extract_if(.., |other| selector.selects(*other)));
                }
            }
            next += 1;
        }
        found
    }
}

/// The subject's kind and printed name, if it stands for the user.
fn matching_subject<'a>(
    subject: Json<'a>,
    binding_namespace: &str,
    review: &AccessReview,
) -> Option<(&'a str, String)> {
    let (kind, name) = (subject.text_at(&["kind"]), subject.text_at(&["name"]));
    match kind {
        "User" => (review.user == name).then(|| (kind, name.to_owned())),
        "Group" => review.groups.iter().any(|group| group == name).then(|| (kind, name.to_owned())),
        "ServiceAccount" => {
            let own = subject.text_at(&["namespace"]);
            let namespace = if own.is_empty() { binding_namespace } else { own };
            (review.user == format!("system:serviceaccount:{namespace}:{name}"))
                .then(|| (kind, format!("{name}/{namespace}")))
        }
        _ => None,
    }
}

fn allows(rule: Json<'_>, review: &AccessReview) -> bool {
    let patterns = |key| rule.items_at(&[key]).filter_map(Json::as_str);
    let lists = |key, value: &str| patterns(key).any(|pattern| pattern == value || pattern == "*");
    lists("verbs", &review.verb)
        && match &review.target {
            Target::Path(path) => patterns("nonResourceURLs").any(|pattern| {
                pattern == path
                    || pattern.ends_with('*') && path.starts_with(pattern.trim_end_matches('*'))
            }),
            Target::Resource { group, resource, subresource, name, .. } => {
                let covers_resource = if subresource.is_empty() {
                    lists("resources", resource)
                } else {
                    let covers = |parent| lists("resources", &format!("{parent}/{subresource}"));
                    covers(resource.as_str()) || covers("*")
                };
                let covers_name = patterns("resourceNames").next().is_none()
                    || patterns("resourceNames").any(|listed| listed == name);
                lists("apiGroups", group) && covers_resource && covers_name
            }
        }
}
