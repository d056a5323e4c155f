//! Whether rules and object selectors match a request. Nothing here needs a lookup.

use doorward_json::{Json, same_text};
use doorward_schema::Catalog;

use crate::review::{Operation, Request, Resource};
use crate::spec::{MatchPolicy, MatchResources, ResourceRule, RuleOperation, RuleScope};

impl MatchResources {
    /// Whether everything but the namespace selector matches. No rules at all, as a binding may have,
    /// match every request.
    pub(crate) fn admits(&self, request: &Request<'_>, catalog: &Catalog) -> bool {
        let any = |rules: &[ResourceRule]| {
            rules.iter().any(|rule| rule.matches(request, self.match_policy, catalog))
        };
        let selects = |object: Json<'_>| {
            object.get("metadata").is_some() && self.object_selector.selects(object)
        };
        (self.resource_rules.is_empty() || any(&self.resource_rules))
            && !any(&self.exclude_resource_rules)
            && (self.object_selector.is_empty()
                || selects(request.object)
                || selects(request.old_object))
    }
}

impl ResourceRule {
    fn matches(&self, request: &Request<'_>, policy: MatchPolicy, catalog: &Catalog) -> bool {
        self.covers_operation(request.operation)
            && self.covers_resource(request.resource.resource, request.subresource)
            && self.covers_scope(request)
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == request.name))
            && self.covers_api(request, policy, catalog)
    }

    /// Whether the rule lists this operation, or `*`.
    pub fn covers_operation(&self, operation: Operation) -> bool {
        self.operations.iter().any(|listed| listed.covers(operation))
    }

    fn covers_resource(&self, resource: &str, subresource: &str) -> bool {
        self.resources.iter().any(|pattern| {
            let slash = pattern.bytes().position(|byte| byte == b'/').unwrap_or(pattern.len());
            let (parent, child) = pattern.split_at(slash);
            fits(parent, resource) && fits(child.trim_start_matches('/'), subresource)
        })
    }

    fn covers_scope(&self, request: &Request<'_>) -> bool {
        match self.scope {
            RuleScope::All => true,
            RuleScope::Cluster => !request.is_namespaced(),
            RuleScope::Namespaced => request.is_namespaced(),
        }
    }

    fn covers_api(&self, request: &Request<'_>, policy: MatchPolicy, catalog: &Catalog) -> bool {
        let listed =
            |patterns: &[String], value: &str| patterns.iter().any(|pattern| fits(pattern, value));
        let covers = |group: &str, version: &str| {
            listed(&self.api_groups, group) && listed(&self.api_versions, version)
        };
        let Resource { group, version, resource } = request.resource;
        // Of a custom resource whose CRD is not at hand, any version that a rule names may be served.
        let may_be_served = || {
            listed(&self.api_groups, group) && catalog.resource(group, version, resource).is_none()
        };
        covers(request.requested.group, request.requested.version)
            || policy == MatchPolicy::Equivalent
                && (covers(group, version)
                    || may_be_served()
                    || catalog
                        .equivalents(group, version, resource)
                        .any(|other| covers(&other.group, &other.version)))
    }
}

fn fits(pattern: &str, value: &str) -> bool {
    same_text(pattern, value) || pattern == "*"
}

impl RuleOperation {
    fn covers(self, operation: Operation) -> bool {
        matches!(
            (self, operation),
            (Self::All, _)
                | (Self::Create, Operation::Create)
                | (Self::Update, Operation::Update)
                | (Self::Delete, Operation::Delete)
                | (Self::Connect, Operation::Connect)
        )
    }
}
