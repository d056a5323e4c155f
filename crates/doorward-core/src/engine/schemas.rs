//! Which schema a mutation is merged by, and checked against.

use doorward_cel::Unknown;
use doorward_json::{Edit, Json};
use doorward_schema::{FieldError, Problem, Schema};

use super::host::PolicyHost;
use super::reads::ReadState;
use crate::cluster::{LookupError, Origin};
use crate::storage::{Write, ignores_status};
use crate::{KindRef, Operation};

/// The schema that a cluster has for a kind.
pub(super) struct ClusterSchema {
    pub(super) schema: Schema,
    /// Set if this is the built-in fallback, in which a missing field is not the policy's fault.
    pub(super) failed_read: Option<Unknown>,
}

impl PolicyHost<'_> {
    /// The schema that is known without asking the cluster.
    pub(super) fn known_schema(&self) -> Option<Schema> {
        let (group, version, kind) = self.request.kind();
        self.reads.cluster.catalog().schema(group, version, kind)
    }

    pub(super) fn built_in_schema(&self) -> Option<Schema> {
        self.known_schema().filter(Schema::is_go_struct)
    }

    /// An outage of OpenAPI must not stop pods from being created, so the built-in table is the fallback.
    pub(super) fn cluster_schema(&self) -> Result<ClusterSchema, Unknown> {
        let (group, version, kind) = self.request.kind();
        let kind = KindRef::of(group, version, kind);
        let unknown = match self.reads.schema(kind) {
            Ok(schema) => return Ok(ClusterSchema { schema, failed_read: None }),
            Err(unknown) => unknown,
        };
        match (self.reads.state(unknown), self.built_in_schema()) {
            (ReadState::Failed(..), Some(schema)) => {
                Ok(ClusterSchema { schema, failed_read: Some(unknown) })
            }
            _ => Err(unknown),
        }
    }

    /// Why the API server would not store `after` as it is written, given that it would `before`.
    pub(super) fn unstorable(
        &self,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Result<Option<FieldError>, Unknown> {
        let edit = Edit::new(before, after);
        let ClusterSchema { schema, failed_read } = self.schema_for(edit)?;
        let is_update = self.request.operation == Operation::Update;
        let ignores_status = self.request.subresource.is_empty()
            && edit.changes("status")
            && (schema.has_status_subresource()
                || ignores_status(self.reads.cluster.catalog(), self.request.kind(), is_update));
        let write = Write { schema: &schema, is_update, ignores_status };
        match (write.check(edit).err(), failed_read) {
            (Some(FieldError { problem: Problem::Unknown, .. }), Some(unknown)) => Err(unknown),
            (error, _) => Ok(error),
        }
    }

    /// With no cluster to ask, a field that the built-in table lacks may be a newer one.
    pub(super) fn may_be_newer(&self, error: &FieldError) -> bool {
        error.problem == Problem::Unknown
            && self.reads.cluster.origin() != Origin::ApiServer
            && self.built_in_schema().is_some()
    }

    /// Metadata has the same types in every kind, so a change to it alone waits for no read.
    fn schema_for(&self, edit: Edit<'_>) -> Result<ClusterSchema, Unknown> {
        if edit.changes_only("metadata") {
            Ok(self.fallback_schema())
        } else {
            self.published_schema()
        }
    }

    /// The cluster's schema or, if it publishes none for the kind, what is known without.
    pub(super) fn published_schema(&self) -> Result<ClusterSchema, Unknown> {
        self.cluster_schema().or_else(|unknown| match self.reads.state(unknown) {
            ReadState::Failed(_, LookupError::NoSchema) => Ok(self.fallback_schema()),
            _ => Err(unknown),
        })
    }

    fn fallback_schema(&self) -> ClusterSchema {
        ClusterSchema {
            schema: self.known_schema().unwrap_or_else(Schema::untyped),
            failed_read: None,
        }
    }
}
