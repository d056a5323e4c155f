//! A kind of object, and the resource under which it is served.

/// A kind in one version of its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Such as `apps`; empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The resource's name in URLs and rules, such as `deployments`.
    pub plural: String,
    /// Such as `deployment`.
    pub singular: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Such as `scale` and `status`.
    pub subresources: Vec<Subresource>,
}

/// A subresource, and the kind of object that it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subresource {
    /// Such as `scale`.
    pub name: String,
    /// Such as `autoscaling`.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Scale`.
    pub kind: String,
}

impl Kind {
    /// Such as `apps/v1`, or `v1` in the core group.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// The subresource called `name`.
    pub fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }
}

impl Subresource {
    pub(crate) fn new(name: &str, [group, version, kind]: [&str; 3]) -> Self {
        Self { name: name.into(), group: group.into(), version: version.into(), kind: kind.into() }
    }
}

/// The plural that Kubernetes' own clients guess for a kind they do not know, except that `Gateway`
/// gives `gateways`, as in real CRDs: with their `gatewaies`, no policy would match.
pub fn guess_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if singular.is_empty() || singular.ends_with("endpoints") => singular,
        None if singular.ends_with('s') => singular + "es",
        None => singular + "s",
    }
}
