//! A compiled lookup.

use std::sync::Arc;

use doorward_cel::{Expected, Global, Scope};
use doorward_json::Projection;
use doorward_manifest::{Diagnostic, FieldPath, Segment};

use super::compile::Compiler;
use super::rules::Checker;
use crate::KindRef;
use crate::cluster::{Index, Shape};
use crate::kind::NAMESPACE;
use crate::names::{is_identifier, is_subdomain};
use crate::spec::{Consistency, LookupSpec};

pub(crate) struct Lookup {
    pub(crate) consistency: Consistency,
    pub(crate) kinds: Vec<LookedUpKind>,
}

/// One kind of a lookup.
pub(crate) struct LookedUpKind {
    pub(crate) kind: KindRef,
    /// What this lookup may read, though a shared cache may keep more.
    pub(crate) fields: Option<Projection>,
    /// In the order of their names.
    pub(crate) indexes: Vec<Arc<Index>>,
}

impl Lookup {
    pub(super) fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.kinds.iter().map(|LookedUpKind { kind, fields, indexes }| Shape {
            kind: kind.clone(),
            fields: fields.clone(),
            indexes: indexes.clone(),
            cached: self.consistency == Consistency::Cached && !kind.is_discovery(),
        })
    }
}

impl Compiler<'_> {
    pub(super) fn lookup(&self, spec: &LookupSpec, path: &str) -> Result<Lookup, Diagnostic> {
        let kinds = match (&spec.api_version, &spec.kind, &spec.kinds) {
            (Some(api_version), Some(kind), None) => vec![KindRef::new(api_version, kind)],
            (None, None, Some(kinds)) => {
                kinds.iter().map(|kind| KindRef::new(&kind.api_version, &kind.kind)).collect()
            }
            _ => {
                return Err(self.manifest.error_at(
                    &path.into(),
                    "a lookup has `apiVersion` and `kind`, or else `kinds` or `kindsFrom`",
                ));
            }
        };
        let named = spec
            .fields
            .as_deref()
            .map(|fields| self.projection(fields, path, spec.kinds.is_some()))
            .transpose()?;
        let looked_up = |kind: KindRef| {
            Checker(self.manifest).kind(&kind, path)?;
            let fields = named.clone().or_else(|| kind.is_secret().then(secret_without_data));
            let index = |(name, source): (&String, &String)| {
                let scope = Scope {
                    globals: &[Global::Object, Global::Params],
                    authorizer: false,
                    ..self.scope(Expected::List)
                };
                let program = self.program(&format!("{path}.indexes[{name}]"), source, scope)?;
                Ok(Arc::new(Index::new(name, program, fields.clone(), self.params.as_ref())))
            };
            let indexes = spec.indexes.iter().map(index).collect::<Result<_, Diagnostic>>()?;
            Ok(LookedUpKind { kind, fields, indexes })
        };
        Ok(Lookup {
            consistency: spec.consistency,
            kinds: kinds.into_iter().map(looked_up).collect::<Result<_, Diagnostic>>()?,
        })
    }

    fn projection(
        &self,
        fields: &[String],
        path: &str,
        several_kinds: bool,
    ) -> Result<Projection, Diagnostic> {
        let mut projection = metadata(&["name", "namespace", "uid", "labels"]);
        if several_kinds {
            projection.keep(&["apiVersion"]);
            projection.keep(&["kind"]);
        }
        for (index, field) in fields.iter().enumerate() {
            let steps = FieldPath::from(field.as_str());
            let keys = steps.segments().iter().map(|segment| match segment {
                Segment::Key(key) if !matches!(&**key, "" | "*") => Some(&**key),
                _ => None,
            });
            let keys: Vec<&str> = keys.collect::<Option<_>>().unwrap_or_default();
            let message = "a field is a path of keys, such as `spec.ports.name`; it passes through lists without `[]`";
            Checker(self.manifest).require(
                !keys.is_empty(),
                &format!("{path}.fields[{index}]"),
                message,
            )?;
            projection.keep(&keys);
        }
        Ok(projection)
    }
}

impl Checker<'_> {
    /// The parts of a kind become a URL.
    pub(super) fn kind(self, kind: &KindRef, path: &str) -> Result<(), Diagnostic> {
        let group_is_valid = !kind.api_version().contains('/') || is_subdomain(kind.group());
        let is_valid = group_is_valid
            && is_subdomain(kind.version())
            && is_identifier(&kind.kind().replace('-', "_"));
        self.require(
            is_valid,
            path,
            &format!("{:?} is not an `apiVersion` and a `kind`", kind.to_string()),
        )
    }
}

fn metadata(keys: &[&str]) -> Projection {
    let mut projection = Projection::default();
    keys.iter().for_each(|key| projection.keep(&["metadata", key]));
    projection
}

fn secret_without_data() -> Projection {
    let mut projection = Projection::everything();
    projection.leave_out(&["data"]);
    projection.leave_out(&["stringData"]);
    // `kubectl apply` copies the data here.
    projection.leave_out(&[
        "metadata",
        "annotations",
        "kubectl.kubernetes.io/last-applied-configuration",
    ]);
    projection
}

fn namespaces(fields: Projection) -> Shape {
    Shape { kind: NAMESPACE.clone(), fields: Some(fields), indexes: Vec::new(), cached: true }
}

/// What a namespace selector needs.
pub(crate) fn namespace_labels() -> Shape {
    namespaces(metadata(&["name", "labels"]))
}

/// What tells whether a namespace is being deleted. It is read seldom, and then live.
pub(crate) fn namespace_deletion() -> Shape {
    Shape { cached: false, ..namespaces(metadata(&["name", "deletionTimestamp"])) }
}

/// The fields that kube-apiserver gives `namespaceObject`.
pub(super) fn namespace_object() -> Shape {
    let mut fields = metadata(&[
        "name",
        "generateName",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "labels",
        "annotations",
        "finalizers",
    ]);
    fields.keep(&["spec"]);
    fields.keep(&["status"]);
    namespaces(fields)
}
