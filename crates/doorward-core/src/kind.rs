//! The name of a kind of object.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use doorward_schema::{Catalog, split_api_version};

use crate::spec::KindSpec;

/// The API groups that have no custom resources.
pub static BUILT_IN_GROUPS: LazyLock<BTreeSet<String>> =
    LazyLock::new(|| Catalog::builtin().iter().map(|kind| kind.group.clone()).collect());

/// Whether an API group is Kubernetes' own. A CRD's has a dot.
pub fn is_kubernetes_group(group: &str) -> bool {
    !group.contains('.') || BUILT_IN_GROUPS.contains(group)
}

/// An `apiVersion` and a `kind`. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KindRef {
    api_version: Arc<str>,
    kind: Arc<str>,
}

pub(crate) static NAMESPACE: LazyLock<KindRef> = LazyLock::new(|| KindRef::new("v1", "Namespace"));

impl KindRef {
    /// Names a kind.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    /// Names a kind by its group and version.
    pub fn of(group: &str, version: &str, kind: &str) -> Self {
        Self::new(&join_api_version(group, version), kind)
    }

    /// `v1` or `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// The version within the group.
    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// `Deployment`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Whether this is `meta.k8s.io/v1` `APIResource`, whose objects are the entries of API discovery.
    pub fn is_discovery(&self) -> bool {
        self.api_version() == "meta.k8s.io/v1" && self.kind() == "APIResource"
    }

    /// Whether this is `v1` `Secret`.
    pub fn is_secret(&self) -> bool {
        self.kind() == "Secret" && self.group().is_empty()
    }
}

impl From<&KindSpec> for KindRef {
    fn from(spec: &KindSpec) -> Self {
        Self::new(&spec.api_version, &spec.kind)
    }
}

impl fmt::Display for KindRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.api_version, self.kind)
    }
}

fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// `deployments.apps`, or `pods` in the core group.
pub(crate) fn qualified(name: &str, group: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{name}.{group}") }
}
