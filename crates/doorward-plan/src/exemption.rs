//! Recognises lifelines in the handler. An entry cannot leave them all out before Kubernetes 1.28, and
//! it may have been planned for another version of a policy than the one that a replica runs.

use doorward_core::Request;
use doorward_core::spec::ResourceRule;

use crate::Instance;
use crate::lifelines::{self, API_SERVER};

/// Which policies a request is exempt from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    /// It is no lifeline.
    None,
    /// Those without `includeLifelines`.
    Default,
    /// Every policy.
    All,
}

/// The lifelines of one installation.
pub struct Lifelines {
    own_namespace: String,
    resources: Vec<ResourceRule>,
    never_matched: Vec<ResourceRule>,
    quota_updates: ResourceRule,
    own_writes: Vec<(ResourceRule, String)>,
    /// The lifelines in its own namespace, unless all of that is one.
    own_kinds: Option<&'static ResourceRule>,
    uninstall: [ResourceRule; 3],
}

impl Lifelines {
    /// Those of this instance.
    pub fn new(instance: &Instance) -> Self {
        Self {
            own_namespace: instance.namespace.clone(),
            resources: lifelines::resources(false),
            never_matched: lifelines::resources(true),
            quota_updates: lifelines::quota_updates(),
            own_writes: lifelines::own_writes(instance),
            own_kinds: (!instance.is_default()).then(|| &*lifelines::OWN_KINDS),
            uninstall: lifelines::uninstall(instance),
        }
    }

    /// What the entries' rules, selectors and conditions would have made of a request.
    pub fn exemption(&self, request: &Request<'_>) -> Exemption {
        let Request { operation, resource, subresource, name, .. } = *request;
        let matches = |rule: &ResourceRule| {
            (rule.resource_names.is_empty() || rule.resource_names.iter().any(|it| it == name))
                && rule.covers(operation, resource, subresource, request.is_namespaced())
        };
        let is_own_write = |(rule, prefix): &(_, String)| name.starts_with(prefix) && matches(rule);
        let namespace = if request.is_about_a_namespace() { name } else { request.namespace };
        if is_by_api_server(request) {
            if matches(&self.quota_updates) { Exemption::Default } else { Exemption::All }
        } else if self.uninstall.iter().chain(&self.never_matched).any(matches)
            || request.namespace == self.own_namespace
                && request.is_namespaced()
                && self.own_writes.iter().any(is_own_write)
        {
            Exemption::All
        } else if lifelines::SYSTEM_NAMESPACES.contains(&namespace)
            || namespace == self.own_namespace && self.own_kinds.is_none_or(matches)
            || self.resources.iter().any(matches)
        {
            Exemption::Default
        } else {
            Exemption::None
        }
    }
}

fn is_by_api_server(request: &Request<'_>) -> bool {
    let [user, group] = API_SERVER;
    request.json.text_at(&["userInfo", "username"]) == user
        && request.json.items_at(&["userInfo", "groups"]).any(|it| it.as_str() == Some(group))
}
