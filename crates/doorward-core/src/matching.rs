//! Whether rules and object selectors match a request. Nothing here needs a lookup.

use doorward_json::{Json, same_text};
use doorward_schema::{Catalog, Kind};

use crate::kind::qualified;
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

    /// Why [`admits`](Self::admits) is false, if it is. `whose` names the owner of the rules.
    pub(crate) fn why_not(
        &self,
        request: &Request<'_>,
        catalog: &Catalog,
        whose: &str,
    ) -> Option<String> {
        let matching = |rules: &[ResourceRule]| {
            rules.iter().position(|it| it.matches(request, self.match_policy, catalog))
        };
        if !self.resource_rules.is_empty() && matching(&self.resource_rules).is_none() {
            let Resource { group, version, resource } = request.resource;
            let (operation, resource) = (request.operation.as_str(), qualified(resource, group));
            let slash = if request.subresource.is_empty() { "" } else { "/" };
            return Some(format!(
                "none of {whose} resourceRules is for this {operation} of {resource}{slash}{} in {version}",
                request.subresource
            ));
        }
        match matching(&self.exclude_resource_rules) {
            Some(index) => {
                Some(format!("{whose} excludeResourceRules[{index}] leaves the request out"))
            }
            None => (!self.admits(request, catalog)).then(|| {
                format!("{whose} objectSelector `{}` does not match", self.object_selector)
            }),
        }
    }
}

impl ResourceRule {
    fn matches(&self, request: &Request<'_>, policy: MatchPolicy, catalog: &Catalog) -> bool {
        self.covers_operation(request.operation)
            && self.covers_resource(request.resource.resource, request.subresource)
            && self.covers_scope(request.is_namespaced())
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == request.name))
            && self.covers_api(request, policy, catalog)
    }

    /// Whether the rule lists all of these, as under `matchPolicy: Exact`. Names are not looked at.
    pub fn covers(
        &self,
        operation: Operation,
        resource: Resource<'_>,
        subresource: &str,
        is_namespaced: bool,
    ) -> bool {
        self.covers_operation(operation)
            && self.covers_resource(resource.resource, subresource)
            && self.covers_scope(is_namespaced)
            && self.covers_version(resource.group, resource.version)
    }

    /// Whether the rule lists this operation, or `*`.
    pub fn covers_operation(&self, operation: Operation) -> bool {
        let exact = match operation {
            Operation::Create => RuleOperation::Create,
            Operation::Update => RuleOperation::Update,
            Operation::Delete => RuleOperation::Delete,
            Operation::Connect => RuleOperation::Connect,
        };
        self.operations.iter().any(|&listed| listed == exact || listed == RuleOperation::All)
    }

    fn covers_resource(&self, resource: &str, subresource: &str) -> bool {
        self.resources.iter().any(|pattern| {
            let slash = pattern.bytes().position(|byte| byte == b'/').unwrap_or(pattern.len());
            let (parent, child) = pattern.split_at(slash);
            fits(parent, resource) && fits(child.trim_start_matches('/'), subresource)
        })
    }

    fn covers_scope(&self, is_namespaced: bool) -> bool {
        self.scope == RuleScope::All || is_namespaced == (self.scope == RuleScope::Namespaced)
    }

    fn covers_version(&self, group: &str, version: &str) -> bool {
        lists(&self.api_groups, group) && lists(&self.api_versions, version)
    }

    fn covers_api(&self, request: &Request<'_>, policy: MatchPolicy, catalog: &Catalog) -> bool {
        let Resource { group, version, resource } = request.resource;
        // Of a custom resource whose CRD is not at hand, any version that a rule names may be served.
        let may_be_served = || {
            lists(&self.api_groups, group) && catalog.resource(group, version, resource).is_none()
        };
        let covers_kind = |other: &Kind| self.covers_version(&other.group, &other.version);
        self.covers_version(request.requested.group, request.requested.version)
            || policy == MatchPolicy::Equivalent
                && (self.covers_version(group, version)
                    || may_be_served()
                    || catalog.equivalents(group, version, resource).any(covers_kind))
    }
}

fn lists(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| fits(pattern, value))
}

fn fits(pattern: &str, value: &str) -> bool {
    same_text(pattern, value) || pattern == "*"
}
