//! The type of one kind, and what can be done with it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use doorward_json::{Draft, Json};

use crate::merge::Merger;
use crate::settle::Settler;
use crate::types::{Definitions, Type};
use crate::validate::{Side, Validator};
use crate::{DecodeError, builtin, decode, nulls, openapi};

/// The fields of a kind, their types, and how they merge. Clones are cheap.
#[derive(Clone)]
pub struct Schema(Arc<Inner>);

struct Inner {
    root: Type,
    definitions: Arc<Definitions>,
    /// The Go struct that the API server decodes objects into. Custom resources have none.
    go_struct: Option<Box<str>>,
}

/// Why an apply configuration was not merged, in nearly the API server's words. It answers 403 to each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    /// The configuration has an unknown field, a wrong type, a null or a repeated key.
    #[error("error applying patch: failed to convert patch object to typed object: {0}")]
    Configuration(String),
    /// The configuration sets these fields, which could only be replaced as a whole.
    #[error(
        "error applying patch: invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}",
        .0.join(", ")
    )]
    Atomic(Vec<String>),
    /// The object has a wrong type or a repeated key, even if the configuration does not touch it.
    #[error("error applying patch: failed to convert original object to typed object: {0}")]
    Object(String),
    /// A value of the configuration would not decode, such as a quantity that is none.
    #[error("unable to convert unstructured object: {0}")]
    Result(DecodeError),
}

impl Schema {
    pub(crate) fn new(root: Type, definitions: Arc<Definitions>, go_struct: Option<&str>) -> Self {
        Self(Arc::new(Inner { root, definitions, go_struct: go_struct.map(Box::from) }))
    }

    pub(crate) fn custom_resource(schema: Json<'_>) -> Self {
        Self::new(openapi::custom_resource(schema), Arc::clone(&builtin::TYPES.definitions), None)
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
        let (name, _) = openapi::named_schemas(document).find(|(_, schema)| {
            openapi::kinds_of(*schema).any(|described| described == [group, version, kind])
        })?;
        // Go types are named after their package, custom resources after their group.
        let is_go_struct = name.starts_with("io.k8s.api.") || name.contains(".pkg.apis.");
        let definitions = Arc::new(openapi::definitions(document, vec![name]));
        Some(Self::new(
            Type::Named { name: name.into(), atomic: None },
            definitions,
            is_go_struct.then_some(kind),
        ))
    }

    /// For a kind of which only the metadata is known: maps merge, and lists are replaced.
    pub fn untyped() -> Self {
        static UNTYPED: LazyLock<Schema> = LazyLock::new(|| Schema::custom_resource(Json::null()));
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
        self.accept(configuration)?;
        self.validate(Side::Object, object).map_err(MergeError::Object)?;
        self.merge(object, configuration, true)
    }

    /// Like [`apply`](Self::apply), but never fails because of `object`. A pod may repeat an
    /// environment variable, for one, and kube-apiserver then cannot merge anything into it. Here each
    /// item with the configured key is merged, and the rest are left alone. And an empty list
    /// reaches a custom resource as such, where kube-apiserver makes it null.
    pub fn apply_tolerantly<'a>(
        &self,
        object: Json<'a>,
        configuration: Json<'a>,
    ) -> Result<Draft<'a>, MergeError> {
        self.accept(configuration)?;
        self.merge(object, configuration, false)
    }

    /// Whether kube-apiserver could strictly decode `object`. It takes any custom resource at this
    /// stage, and prunes and validates it after mutation.
    pub fn check(&self, object: Json<'_>) -> Result<(), DecodeError> {
        self.check_change(Json::null(), object)
    }

    /// Like [`check`](Self::check), but excuses what was already so in `before`, such as a field
    /// from a later version of Kubernetes.
    pub fn check_change(&self, before: Json<'_>, after: Json<'_>) -> Result<(), DecodeError> {
        let Inner { root, definitions, go_struct } = &*self.0;
        go_struct
            .as_ref()
            .map_or(Ok(()), |name| decode::check_change(definitions, root, name, before, after))
    }

    /// What kube-apiserver makes of the parts in which `after` differs from `before`. They get the
    /// defaults that the schema has. In a built-in kind they also pass through its Go types, which drop
    /// empty values, write out structs and rewrite quantities; only the built-in table knows how.
    pub fn settle<'a>(&'a self, before: Json<'a>, after: Json<'a>) -> Draft<'a> {
        let Inner { root, definitions, go_struct } = &*self.0;
        Settler { definitions, is_go: go_struct.is_some() }.value(root, before, after)
    }

    pub(crate) fn without_nulls<'a>(&self, object: Json<'a>) -> Draft<'a> {
        let Inner { root, definitions, go_struct } = &*self.0;
        nulls::without_nulls(definitions, go_struct.is_some(), root, object)
    }

    fn accept(&self, configuration: Json<'_>) -> Result<(), MergeError> {
        let atomic =
            self.validate(Side::Configuration, configuration).map_err(MergeError::Configuration)?;
        if atomic.is_empty() { Ok(()) } else { Err(MergeError::Atomic(atomic)) }
    }

    fn validate(&self, side: Side, value: Json<'_>) -> Result<Vec<String>, String> {
        Validator::new(&self.0.definitions, side).run(&self.0.root, value)
    }

    fn merge<'a>(
        &self,
        object: Json<'a>,
        configuration: Json<'a>,
        nulls_empty_lists: bool,
    ) -> Result<Draft<'a>, MergeError> {
        let Inner { root, definitions, go_struct } = &*self.0;
        if let Some(name) = go_struct {
            decode::check_configuration(definitions, root, name, configuration)
                .map_err(MergeError::Result)?;
        }
        Ok(Merger { definitions, omits_empty: go_struct.is_some(), nulls_empty_lists }.root(
            root,
            object,
            configuration,
        ))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("go_struct", &self.0.go_struct).finish_non_exhaustive()
    }
}
