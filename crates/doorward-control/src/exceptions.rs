//! The exceptions that one replica has, from its files and from the cluster.

use std::sync::Arc;

use doorward_core::{BoundPolicy, Exception};
use jiff::Timestamp;

use crate::PolicyVersion;

/// Unlike a policy, an exception is in no entry's path: each replica applies those that it has.
#[derive(Clone, Default)]
pub struct Exceptions {
    pub(crate) files: Vec<Arc<Exception>>,
    /// Without those that a file's exception hides by having their name.
    pub(crate) objects: Vec<Arc<Exception>>,
}

impl Exceptions {
    /// Those that may be for a policy. One from a file was loaded with the exceptions of its own files,
    /// which may be another replica's.
    pub(crate) fn around(&self, version: &PolicyVersion) -> Vec<Arc<Exception>> {
        let of_files =
            if version.id().is_object() { &self.files } else { &version.active.exceptions };
        [&of_files[..], &self.objects].concat()
    }

    /// A policy with its exceptions, for the engine.
    pub fn bind(&self, version: &PolicyVersion) -> BoundPolicy {
        version.active.bound().with_exceptions(&self.around(version))
    }

    /// The first time after `now` at which one expires.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.files
            .iter()
            .chain(&self.objects)
            .filter_map(|it| it.expires)
            .filter(|it| *it > now)
            .min()
    }
}
