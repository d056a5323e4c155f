//! Whether kube-apiserver would send a request to a webhook.

use std::collections::BTreeMap;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::request::{Operation, Request, Resource, WRITES};
use crate::webhook::Webhook;

pub type Labels = BTreeMap<String, String>;

/// Whether something matches, which may be unknown. The order makes `min` an "and".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct KnownLabels {
    pub labels: Labels,
    /// Whether the object may have more.
    pub partial: bool,
}

impl KnownLabels {
    pub fn exactly(labels: Labels) -> Self {
        Self { labels, partial: false }
    }

    pub fn selected_by(&self, selector: &LabelSelector) -> Match {
        let Ok(selector) = Selector::try_from(selector.clone()) else { return Match::Maybe };
        let terms = selector.into_iter().map(|term| {
            use kube::core::Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
            let (In(key, _)
            | NotIn(key, _)
            | Equal(key, _)
            | NotEqual(key, _)
            | Exists(key)
            | DoesNotExist(key)) = &term;
            if self.partial && !self.labels.contains_key(key) {
                Match::Maybe
            } else {
                term.matches(&self.labels).into()
            }
        });
        terms.min().unwrap_or(Match::Yes)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Namespace {
    pub name: String,
    pub labels: KnownLabels,
}

impl Namespace {
    /// A namespace that could not be read.
    pub fn named(name: &str) -> Self {
        let labels = Labels::from([(NAMESPACE_NAME_LABEL.to_owned(), name.to_owned())]);
        Self { name: name.to_owned(), labels: KnownLabels { labels, partial: true } }
    }

    /// The level that Pod Security enforces in it.
    pub fn pod_security(&self) -> Option<&str> {
        self.labels.labels.get("pod-security.kubernetes.io/enforce").map(String::as_str)
    }
}

impl Webhook {
    /// Whether the request meets the rules, both selectors and the `matchConditions`.
    pub fn matches(&self, request: &Request) -> Match {
        match self.selects(request) {
            Match::No => Match::No,
            selected if self.conditions.is_empty() => selected,
            selected => selected.min(self.conditions.evaluate(&self.review_of(request))),
        }
    }

    /// [`Self::matches`] without the `matchConditions`, which cost the most.
    pub fn selects(&self, request: &Request) -> Match {
        if !self.has_rule_for(request.operation, &request.resource) {
            return Match::No;
        }
        // A namespaceSelector never exempts a cluster-scoped object.
        let namespace = request.namespace.as_ref().map(|namespace| &namespace.labels);
        let by_namespace =
            namespace.map_or(Match::Yes, |l| l.selected_by(&self.namespace_selector));
        let old = request.old_object.as_ref().map(|old| request.about(old.clone()).labels);
        let labels = old.iter().chain([&request.labels]);
        let by_object = labels.map(|labels| labels.selected_by(&self.object_selector)).max();
        by_namespace.min(by_object.unwrap_or(Match::No))
    }

    /// Whether it has no rule, or asks for a label to be both present and absent, as a stub does. A
    /// conversion webhook is never called for a kind that has one version.
    pub fn is_never_called(&self) -> bool {
        if let Some(conversion) = &self.conversion {
            return conversion.versions.iter().all(|it| *it == conversion.storage_version);
        }
        let terms = || self.object_selector.match_expressions.iter().flatten();
        let keys = |operator: &'static str| {
            terms().filter(move |it| it.operator == operator).map(|it| &it.key)
        };
        self.rules.is_empty() || keys("Exists").any(|key| keys("DoesNotExist").any(|it| it == key))
    }

    pub fn has_write_rule_for(&self, resource: &Resource) -> bool {
        WRITES.iter().any(|&operation| self.has_rule_for(operation, resource))
    }

    /// Whether a rule matches some request about the resource, or about a subresource of it.
    pub fn has_any_rule_for(&self, resource: &Resource) -> bool {
        let has_rule = |it: &Resource| Operation::ALL.iter().any(|&op| self.has_rule_for(op, it));
        let mut groups = self.rules.iter().flat_map(|rule| &rule.api_groups);
        groups.any(|group| group == "*" || *group == resource.group)
            && (self.has_write_rule_for(resource)
                || resource.subresources.iter().any(|name| has_rule(&resource.subresource(name))))
    }

    pub fn has_rule_for(&self, operation: Operation, resource: &Resource) -> bool {
        self.version_for(operation, resource).is_some()
    }

    /// The version in which it would be sent an object, if a rule matches under its `matchPolicy`.
    pub fn version_for<'r>(&self, operation: Operation, resource: &'r Resource) -> Option<&'r str> {
        let Resource { group, version, namespaced, versions, .. } = resource;
        let (resource, subresource) = resource.split();
        let equivalents = versions.iter().filter(|_| self.matches_equivalents);
        [version].into_iter().chain(equivalents).map(String::as_str).find(|version| {
            let resource = doorward_core::Resource { group, version, resource };
            self.rules.iter().any(|rule| rule.covers(operation, resource, subresource, *namespaced))
        })
    }

    /// The `request` that its `matchConditions` would see.
    pub fn review_of(&self, request: &Request) -> serde_json::Value {
        let version = self.version_for(request.operation, &request.resource);
        request.to_json("", version.unwrap_or(&request.resource.version))
    }
}
