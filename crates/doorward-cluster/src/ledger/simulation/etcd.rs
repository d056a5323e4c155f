//! The objects and the Lease, with every version that each has had.

use std::sync::Arc;
use std::time::Duration;

use doorward_core::PolicySet;
use doorward_core::serializable::{Uid, Write};
use doorward_json::Document;
use serde_json::json;

use super::objects::{Change, State};
use crate::ledger::call::{Call, Reply, Stored};
use crate::ledger::contents::Contents;
use crate::ledger::tracker::Probed;

/// A write that was stored.
pub(super) struct Commit {
    pub(super) change: Change,
    /// The object with its `resourceVersion`.
    pub(super) stored: Option<Arc<Document>>,
    pub(super) revision: u64,
    pub(super) began: Duration,
    pub(super) ended: Duration,
}

pub(super) struct Etcd {
    revision: u64,
    commits: Vec<Commit>,
    /// Before the first commit, and after each.
    states: Vec<State>,
    leases: Vec<Option<Stored>>,
}

pub(super) fn uid_of(object: &Document) -> Uid {
    Uid::of(object.root().text_at(&["metadata", "uid"]))
}

impl Etcd {
    pub(super) fn new(policies: &PolicySet) -> Self {
        let lease = Stored { uid: "1".to_owned(), version: 1, contents: Contents::default() };
        let (states, leases) = (vec![State::new(policies)], vec![Some(lease)]);
        Self { revision: 1, commits: Vec::new(), states, leases }
    }

    pub(super) fn commits(&self) -> &[Commit] {
        &self.commits
    }

    pub(super) fn state_after(&self, commits: usize) -> &State {
        &self.states[commits]
    }

    pub(super) fn state(&self) -> &State {
        self.state_after(self.commits.len())
    }

    /// Stores a write, unless its object has changed since it was admitted.
    pub(super) fn store(&mut self, change: &Change, began: Duration, ended: Duration) -> bool {
        if self.state().objects.get(&change.key) != change.old.as_ref() {
            return false;
        }
        self.revision += 1;
        let stored = change.new.clone().map(|mut object| {
            object["metadata"]["resourceVersion"] = json!(self.revision.to_string());
            Arc::new(Document::from_value(&object).unwrap())
        });
        self.states.push(self.state().with(&change.key, stored.clone()));
        let (change, revision) = (change.clone(), self.revision);
        self.commits.push(Commit { change, stored, revision, began, ended });
        true
    }

    pub(super) fn probe(&self, write: &Write) -> Probed {
        let is_named = |(kind, name): &_| *kind == write.kind().kind() && *name == write.name;
        let object = self.state().objects.iter().find(|it| is_named(it.0)).map(|(_, object)| {
            let version = object.root().text_at(&["metadata", "resourceVersion"]);
            (uid_of(object), version.parse().unwrap())
        });
        Probed::Listed { object, version: self.revision }
    }

    pub(super) fn leases(&self) -> &[Option<Stored>] {
        &self.leases
    }

    pub(super) fn lease(&self) -> Option<&Stored> {
        self.leases.last()?.as_ref()
    }

    pub(super) fn delete_lease(&mut self) {
        self.revision += 1;
        self.leases.push(None);
    }

    pub(super) fn call(&mut self, call: Call, compares: bool) -> Reply {
        let is_current = |it: &Stored| {
            self.lease().is_some_and(|lease| {
                lease.uid == it.uid && (lease.version == it.version || !compares)
            })
        };
        let (uid, contents) = match call {
            Call::Read => return Reply::Stored(self.lease().cloned()),
            Call::Check(it) if is_current(&it) => return Reply::Stored(Some(it)),
            Call::Replace(it) if is_current(&it) => (it.uid, it.contents),
            Call::Create(it) if self.lease().is_none() => (self.revision.to_string(), it),
            _ => return Reply::Conflict,
        };
        self.revision += 1;
        // As in the annotation.
        let contents = serde_json::from_str(&serde_json::to_string(&contents).unwrap()).unwrap();
        self.leases.push(Some(Stored { uid, version: self.revision, contents }));
        Reply::Stored(self.lease().cloned())
    }
}
