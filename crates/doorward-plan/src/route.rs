//! The path of a registered webhook entry, which names the policies that the entry is for.
//!
//! ```text
//! /validate/fail/no-host-paths/file/export-needs-slice/5f1c09ae.3.77d0be12
//!  phase    └ failurePolicy    └ origin                └ origin.generation.digest
//! ```
//!
//! So any replica can tell from a call alone whether it has all that the caller expects it to run.

use std::fmt;
use std::sync::Arc;

use doorward_core::Phase;
use doorward_core::spec::FailurePolicy;

/// The path of the canary entry.
pub const CANARY_PATH: &str = "/canary";

/// The path of the entry for Doorward's own objects.
pub const OWN_OBJECTS_PATH: &str = "/lint";

/// What the canary answers, and so the proof that a call arrived.
pub const CANARY_ANSWER: &str = "the canary's call reached Doorward";

/// No entry's path is longer than this.
pub const MAX_PATH_BYTES: usize = 8 << 10;

/// The origin of a policy from a file, unless it has a binding.
pub(crate) const FILE: &str = "file";

const ONLY_UNNAMED: &str = "-unnamed";

/// One policy with one binding, in whichever version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PolicyId {
    /// The policy's name.
    pub name: Arc<str>,
    /// A DNS label that tells policies of the same name apart.
    pub origin: Arc<str>,
}

impl PolicyId {
    /// Whether the policy needs no binding. Only such policies hide each other, or are placed.
    pub fn is_standalone(&self) -> bool {
        !self.origin.contains('-')
    }

    /// Whether the policy is an object in the cluster, and not from a file.
    pub fn is_object(&self) -> bool {
        self.is_standalone() && *self.origin != *FILE
    }
}

/// A policy that an entry is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    /// Which policy.
    pub id: PolicyId,
    /// An object's generation. A file's versions have no order, so its is 0.
    pub generation: u64,
    /// A digest of an object's spec, since a generation comes twice when etcd is restored.
    pub digest: Option<Arc<str>>,
}

impl Member {
    /// Whether this member of an entry stands for exactly the version `loaded`.
    pub fn names(&self, loaded: &Self) -> bool {
        (&self.id, self.generation) == (&loaded.id, loaded.generation)
            && (self.digest.is_none() || self.digest == loaded.digest)
    }
}

/// The parsed path of an entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The phase to run.
    pub phase: Phase,
    /// What becomes of a request if a member is not known.
    pub failure_policy: FailurePolicy,
    /// Whether it is only for objects whose names are yet to be generated.
    pub only_unnamed: bool,
    /// The policies to run.
    pub members: Vec<Member>,
}

impl Route {
    /// Reads what [`Display`](fmt::Display) wrote.
    pub fn parse(path: &str) -> Option<Self> {
        let mut segments = path.strip_prefix('/')?.split('/');
        let phase = segments.next()?;
        let phase = Phase::ALL.into_iter().find(|it| it.as_str() == phase)?;
        let settings = segments.next()?;
        let only_unnamed = settings.ends_with(ONLY_UNNAMED);
        let failure_policy = match settings.strip_suffix(ONLY_UNNAMED).unwrap_or(settings) {
            "fail" => FailurePolicy::Fail,
            "ignore" => FailurePolicy::Ignore,
            _ => return None,
        };
        let mut members = Vec::new();
        while let Some(name) = segments.next() {
            let version = segments.next().filter(|_| doorward_core::names::is_subdomain(name))?;
            let mut parts = version.splitn(3, '.');
            let id = PolicyId { name: name.into(), origin: parts.next()?.into() };
            let generation = parts.next().map_or(Ok(0), str::parse).ok()?;
            members.push(Member { id, generation, digest: parts.next().map(Arc::from) });
        }
        (!members.is_empty()).then_some(Self { phase, failure_policy, only_unnamed, members })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failure_policy = match self.failure_policy {
            FailurePolicy::Fail => "fail",
            FailurePolicy::Ignore => "ignore",
        };
        let only_unnamed = if self.only_unnamed { ONLY_UNNAMED } else { "" };
        write!(formatter, "/{}/{failure_policy}{only_unnamed}", self.phase.as_str())?;
        self.members.iter().try_for_each(|member| write!(formatter, "/{member}"))
    }
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.id.name, self.id.origin)?;
        match (self.generation, &self.digest) {
            (0, None) => Ok(()),
            (generation, None) => write!(formatter, ".{generation}"),
            (generation, Some(digest)) => write!(formatter, ".{generation}.{digest}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_survives_being_read_and_written() {
        for path in [
            "/validate/fail/a.b/file/c/5f1c09ae.3",
            "/validate/fail/c/5f1c09ae.3.77d0be12",
            "/mutate/ignore/a/map-0011aabb",
            "/mutate/fail-unnamed/a/file",
        ] {
            assert_eq!(Route::parse(path).unwrap().to_string(), path);
        }
    }

    #[test]
    fn a_path_that_names_no_whole_member_is_no_route() {
        for path in [
            "/validate/",
            "/validate/fail",
            "/validate/fail/a",
            "/validate/fail/a/file/",
            "/validate/fail/%0A/file",
            "/validate/fail/a/uid.x",
            "/validate/maybe/a/file",
        ] {
            assert_eq!(Route::parse(path), None, "{path}");
        }
    }
}
