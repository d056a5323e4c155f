//! What is known of the kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use doorward_core::KindRef;
use doorward_manifest::nearest;
use doorward_schema::{Catalog, Schema, split_api_version};

use crate::types::Resource;

/// The kinds and schemas that policies are checked against.
#[derive(Clone, PartialEq)]
pub struct Served {
    /// The kinds, with the schemas of the built-in ones and of the CRDs in files.
    pub catalog: Catalog,
    /// Whether the catalog has all that a cluster serves. Offline, any other group may be a CRD's.
    pub is_complete: bool,
    /// Each `apiVersion` whose kinds could not be read.
    pub unavailable: Vec<String>,
    /// The schemas that the cluster publishes.
    pub published: BTreeMap<KindRef, Schema>,
}

/// What can be said of an API group.
pub(crate) enum Group {
    Served,
    /// It may be served, with any kinds.
    Unchecked,
    /// It is not served. This one may be meant.
    Unknown(Option<String>),
}

impl Served {
    /// The built-in kinds, and those of some CRDs.
    pub fn offline(catalog: Catalog) -> Self {
        Self { catalog, is_complete: false, unavailable: Vec::new(), published: BTreeMap::new() }
    }

    /// `has_name` tells whether a kind is one of those that are asked for in the group.
    pub(crate) fn group(
        &self,
        group: &str,
        has_name: impl Fn(&doorward_schema::Kind) -> bool,
    ) -> Group {
        if self.unavailable.iter().any(|it| split_api_version(it).0 == group) {
            return Group::Unchecked;
        }
        if self.catalog.in_group(group).next().is_some() {
            return Group::Served;
        }
        let named = self.catalog.iter().filter(|kind| has_name(kind));
        let homes: BTreeSet<&str> = named.map(|kind| &*kind.group).collect();
        let is_misspelt = |home: &&str| !home.is_empty() && strsim::osa_distance(group, home) <= 2;
        // The group of a CRD has a dot in it.
        if !self.is_complete && group.contains('.') && !homes.iter().any(is_misspelt) {
            return Group::Unchecked;
        }
        let all = self.catalog.iter().map(|kind| &*kind.group);
        let meant = nearest(group, homes.iter().copied()).or(homes.first().copied());
        Group::Unknown(meant.or_else(|| nearest(group, all)).map(str::to_owned))
    }

    /// A built-in kind has the fields of Kubernetes 1.34 as well as the cluster's, since a policy that
    /// guards a newer field is right on an older cluster too.
    pub(crate) fn resource(&self, kind: &KindRef, is_namespaced: Option<bool>) -> Resource {
        let known = self.catalog.schema(kind.group(), kind.version(), kind.kind());
        let is_from_file = known.as_ref().is_some_and(|schema| !schema.is_go_struct());
        let published = self.published.get(kind).filter(|_| !is_from_file).cloned();
        Resource::new(
            Some(kind.clone()),
            known.into_iter().chain(published).collect(),
            is_namespaced,
        )
    }

    /// What to do about a custom kind that is not known.
    pub(crate) fn crd_help(&self) -> &'static str {
        match self.is_complete {
            true => "if it is a custom resource, install its CustomResourceDefinition",
            false => "if it is a custom resource, add its CustomResourceDefinition to --state",
        }
    }
}

/// `apps`, or `the core group`.
pub(crate) fn group_name(group: &str) -> String {
    if group.is_empty() { "the core group".to_owned() } else { format!("the group `{group}`") }
}

/// A group as it is written in a rule.
pub(crate) fn written_group(group: &str) -> &str {
    if group.is_empty() { "\"\"" } else { group }
}
