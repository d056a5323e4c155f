//! The type of one kind, and what can be done with it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use doorward_json::{Document, Draft, Edit, Json};

use crate::decode::Decoder;
use crate::field_error::{Finding, Step, worst_new_error};
use crate::merge::{Merger, is_type_meta};
use crate::settle::Settler;
use crate::types::{Definitions, Type};
use crate::validate::{Side, validate};
use crate::{DecodeError, FieldError, Mismatch, Problem, builtin, openapi, structural};

/// The fields of a kind, their types, and how they merge. Clones are cheap.
#[derive(Clone)]
pub struct Schema(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) root: Type,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) storage: Storage,
}

/// How the API server holds the objects of a kind.
pub(crate) enum Storage {
    /// Decoded into the Go struct of this name.
    Go(Box<str>),
    /// As JSON, which it prunes and validates by this OpenAPI schema.
    Json { schema: Document, has_status_subresource: bool },
}

/// Why an apply configuration was not merged, in nearly the API server's words. It answers 403 to each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    /// The configuration has an unknown field, a wrong type, a null or a repeated key.
    #[error("error applying patch: failed to convert patch object to typed object: {0}")]
    Configuration(Mismatch),
    /// The configuration sets these fields, which could only be replaced as a whole.
    #[error(
        "error applying patch: invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}",
        .0.join(", ")
    )]
    Atomic(Vec<String>),
    /// The object has a wrong type or a repeated key, even if the configuration does not touch it.
    #[error("error applying patch: failed to convert original object to typed object: {0}")]
    Object(Mismatch),
    /// A value of the configuration would not decode, such as an invalid quantity.
    #[error("unable to convert unstructured object: {0}")]
    Result(DecodeError),
}

impl MergeError {
    /// The error without the keys of maps and of list items, which are data.
    pub fn summary(&self) -> String {
        match self {
            Self::Configuration(it) => {
                format!("the apply configuration does not fit: {}", it.summary)
            }
            Self::Object(it) => format!("the object does not fit its schema: {}", it.summary),
            Self::Atomic(_) => self.to_string(),
            Self::Result(error) => error.summary(),
        }
    }
}

impl Schema {
    pub(crate) fn new(root: Type, definitions: Arc<Definitions>, storage: Storage) -> Self {
        Self(Arc::new(Inner { root, definitions, storage }))
    }

    pub(crate) fn custom_resource(schema: Json<'_>, has_status_subresource: bool) -> Self {
        let storage = Storage::Json { schema: Document::copy_of(schema), has_status_subresource };
        Self::new(openapi::custom_resource(schema), builtin::TYPES.definitions.clone(), storage)
    }

    /// The schema of a kind in the document of `/openapi/v3/api/v1` or `/openapi/v3/apis/GROUP/VERSION`.
    ///
    /// `/openapi/v2` is read too, but lacks the defaults of list keys, such as a port's `TCP`.
    pub fn from_openapi(
        document: Json<'_>,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Option<Self> {
        let (name, schema) = openapi::named_schemas(document).find(|(_, schema)| {
            openapi::kinds_of(*schema).any(|described| described == [group, version, kind])
        })?;
        let has_status_subresource = openapi::serves_status(document, [group, version, kind]);
        // A CRD that has no structural schema is published as a bare object.
        if schema.get("properties").is_none() {
            return Some(Self::custom_resource(Json::null(), has_status_subresource));
        }
        // Go types are named after their package, custom resources after their group.
        let storage = if name.starts_with("io.k8s.api.") || name.contains(".pkg.apis.") {
            Storage::Go(kind.into())
        } else {
            Storage::Json { schema: Document::copy_of(schema), has_status_subresource }
        };
        let definitions = Arc::new(openapi::definitions(document, vec![name]));
        Some(Self::new(Type::named(name), definitions, storage))
    }

    /// For a kind of which only the metadata is known: maps merge, and lists are replaced.
    pub fn untyped() -> Self {
        static UNTYPED: LazyLock<Schema> =
            LazyLock::new(|| Schema::custom_resource(Json::null(), false));
        UNTYPED.clone()
    }

    /// Merges `configuration` into `object` as a MutatingAdmissionPolicy's `ApplyConfiguration` does.
    ///
    /// Fields of `object` that the schema does not know are kept, and what is untouched stays shared.
    pub fn apply<'a>(
        &self,
        object: Json<'a>,
        configuration: Json<'a>,
    ) -> Result<Draft<'a>, MergeError> {
        self.validate_configuration(configuration)?;
        self.validate(Side::Object, object).map_err(MergeError::Object)?;
        self.decode_configuration(configuration).map_err(MergeError::Result)?;
        Ok(self.merger(true).root(&self.0.root, object, configuration))
    }

    /// Like [`apply`](Self::apply), but never fails because of `object`. A pod may repeat an
    /// environment variable, for one, and kube-apiserver then cannot merge anything into it. Here each
    /// item with the configured key is merged, and the rest are left alone. And an empty list
    /// reaches a custom resource as such, where kube-apiserver makes it null. Whether the result
    /// decodes is left to [`check_stored`](Self::check_stored).
    pub fn apply_tolerantly<'a>(
        &self,
        object: Json<'a>,
        configuration: Json<'a>,
    ) -> Result<Draft<'a>, MergeError> {
        self.validate_configuration(configuration)?;
        Ok(self.merger(false).root(&self.0.root, object, configuration))
    }

    /// Merges a manifest into `object` as a forced server-side apply by a new manager does.
    pub fn merge<'a>(&self, object: Json<'a>, manifest: Json<'a>) -> Draft<'a> {
        self.merger(false).root(&self.0.root, object, manifest)
    }

    /// Whether kube-apiserver could strictly decode `after`. It takes any custom resource at this stage.
    /// Errors that `before` already has are ignored, such as a field from a later version of Kubernetes.
    pub fn check_change(&self, before: Json<'_>, after: Json<'_>) -> Result<(), DecodeError> {
        let Storage::Go(kind) = &self.0.storage else { return Ok(()) };
        let walk = |edit| {
            let mut findings = self.findings(edit);
            findings.retain(|finding| finding.problem != Problem::Null);
            findings
        };
        worst_new_error(Edit::new(before, after), walk)
            .map_err(|cause| DecodeError { kind: kind.clone(), cause })
    }

    /// Whether the API server would store an edit as it is written, as far as the schema tells. Errors
    /// that were there before it are ignored.
    pub fn check_stored(&self, edit: Edit<'_>) -> Result<(), FieldError> {
        worst_new_error(edit, |edit| self.findings(edit))
    }

    /// Whether the API server decodes the kind into a Go struct. It does not for a custom resource.
    pub fn is_go_struct(&self) -> bool {
        matches!(self.0.storage, Storage::Go(_))
    }

    /// Whether this is a custom resource with a `status` subresource. A [`Kind`](crate::Kind) tells for others.
    pub fn has_status_subresource(&self) -> bool {
        matches!(self.0.storage, Storage::Json { has_status_subresource: true, .. })
    }

    /// What kube-apiserver makes of the parts in which `after` differs from `before`. They get the
    /// defaults that the schema has. In a built-in kind they also pass through its Go types, which drop
    /// empty values, write out structs and rewrite quantities; only the built-in table knows how.
    pub fn settle<'a>(&'a self, before: Json<'a>, after: Json<'a>) -> Draft<'a> {
        let Inner { root, definitions, .. } = &*self.0;
        Settler { definitions, is_go: self.is_go_struct() }.value(root, before, after)
    }

    fn findings<'a>(&'a self, edit: Edit<'a>) -> Vec<Finding<'a>> {
        let Inner { root, definitions, storage } = &*self.0;
        if let Storage::Json { schema, .. } = storage {
            return structural::findings(schema.root(), edit);
        }
        let mut decoder = Decoder::new(definitions, edit.lineage);
        decoder.value(root, Some(edit.before), edit.after);
        decoder.findings
    }

    fn decode_configuration(&self, configuration: Json<'_>) -> Result<(), DecodeError> {
        let Storage::Go(kind) = &self.0.storage else { return Ok(()) };
        let is_merged = |finding: &Finding<'_>| {
            finding.problem != Problem::Null
                && !matches!(finding.path.first(), Some(Step::Field(key)) if is_type_meta(key))
        };
        let first =
            self.findings(Edit::new(Json::null(), configuration)).into_iter().find(is_merged);
        first.map_or(Ok(()), |it| Err(DecodeError { kind: kind.clone(), cause: it.into_error() }))
    }

    fn validate_configuration(&self, configuration: Json<'_>) -> Result<(), MergeError> {
        let atomic =
            self.validate(Side::Configuration, configuration).map_err(MergeError::Configuration)?;
        if atomic.is_empty() { Ok(()) } else { Err(MergeError::Atomic(atomic)) }
    }

    fn validate(&self, side: Side, value: Json<'_>) -> Result<Vec<String>, Mismatch> {
        validate(&self.0.definitions, side, &self.0.root, value)
    }

    fn merger(&self, nulls_empty_lists: bool) -> Merger<'_> {
        let definitions = &self.0.definitions;
        Merger { definitions, omits_empty: self.is_go_struct(), nulls_empty_lists }
    }
}

/// Only clones are equal, which is enough to tell that a schema has not been read anew.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("is_go_struct", &self.is_go_struct()).finish_non_exhaustive()
    }
}
