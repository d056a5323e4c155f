//! Matches selectors against the labels of a request's namespace.

use super::reads::Reads;
use super::run::Applies;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::NAMESPACE_LABELS;
use crate::review::Request;
use crate::spec::{Consistency, LabelSelector};
use crate::{BoundPolicy, Phase, PolicySet};

impl Reads<'_> {
    /// The policies that may match a request, given the labels of its namespace if those are at hand.
    pub(super) fn candidates<'p>(
        &self,
        policies: &'p PolicySet,
        phase: Phase,
        request: &Request<'_>,
    ) -> Vec<(usize, &'p BoundPolicy)> {
        let namespace = || {
            self.begin_policy(false);
            self.namespace(request.namespace, &NAMESPACE_LABELS, Consistency::Cached).ok()
        };
        policies.candidates(phase, request, Some(&namespace))
    }

    /// As a policy's `namespaceSelector` matches: every cluster-scoped object does, but for a Namespace.
    /// `None` is no match.
    #[inline]
    pub(super) fn selects_namespace(
        &self,
        selector: &LabelSelector,
        request: &Request<'_>,
        trusts_name_label: bool,
    ) -> Option<Applies> {
        if selector.is_empty() || !request.has_a_namespace() {
            return Some(Applies::Yes);
        }
        let (name, namespace) = if request.is_about_a_namespace() {
            // Only a write to the Namespace itself is matched on its new labels.
            let is_new = request.subresource.is_empty() && !request.object.is_null();
            (request.object_name(), Some(if is_new { request.object } else { request.old_object }))
        } else if selector.keys().all(|key| key == NAMESPACE_NAME_LABEL) {
            (Some(request.namespace), None)
        } else {
            match self.namespace(request.namespace, &NAMESPACE_LABELS, Consistency::Cached) {
                Ok(namespace) => (Some(request.namespace), namespace),
                Err(unknown) => return Some(Applies::Unknown(unknown)),
            }
        };
        let labels = namespace.and_then(|namespace| namespace.at(&["metadata", "labels"]));
        // Until a name is generated, the label for it is whatever the user wrote.
        let is_name =
            |key: &str| key == NAMESPACE_NAME_LABEL && (name.is_some() || !trusts_name_label);
        let value_of = |key: &str| if is_name(key) { name } else { labels?.get(key)?.as_str() };
        selector.matches(value_of).then_some(Applies::Yes)
    }

    /// As the selector of an override or an exception matches: no cluster-scoped object does, but for a
    /// Namespace.
    pub(super) fn is_in_selected_namespace(
        &self,
        selector: &LabelSelector,
        request: &Request<'_>,
    ) -> Option<Applies> {
        request.has_a_namespace().then(|| self.selects_namespace(selector, request, false))?
    }
}
