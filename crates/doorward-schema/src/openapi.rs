//! Reads types from OpenAPI documents and from CRDs, as kube-apiserver does for its merges.

use doorward_json::{Document, Json};

use crate::builtin::OBJECT_META;
use crate::sample::example;
use crate::scalar::Scalar;
use crate::types::{Definitions, Field, Identity, List, Map, Others, Type};

/// The named schemas of an OpenAPI 3 or 2 document.
pub(crate) fn named_schemas(document: Json<'_>) -> impl Iterator<Item = (&str, Json<'_>)> {
    schemas(document).unwrap_or(Json::null()).entries_at(&[])
}

fn schemas(document: Json<'_>) -> Option<Json<'_>> {
    document.at(&["components", "schemas"]).or_else(|| document.get("definitions"))
}

/// The group, version and kind of everything that a named schema describes.
pub(crate) fn kinds_of(schema: Json<'_>) -> impl Iterator<Item = [&str; 3]> {
    let kinds = schema.items_at(&["x-kubernetes-group-version-kind"]);
    kinds.map(|kind| ["group", "version", "kind"].map(|part| kind.text_at(&[part])))
}

/// Whether the document has a path for the `status` subresource of a kind.
pub(crate) fn serves_status(document: Json<'_>, kind: [&str; 3]) -> bool {
    document.entries_at(&["paths"]).any(|(path, operations)| {
        let named = |part| operations.text_at(&["put", "x-kubernetes-group-version-kind", part]);
        path.ends_with("/status") && ["group", "version", "kind"].map(named) == kind
    })
}

/// The definitions called `roots`, and all that they refer to.
pub(crate) fn definitions<'d>(document: Json<'d>, roots: Vec<&'d str>) -> Definitions {
    let mut reader = Reader { referenced: roots, in_crd: false };
    let mut definitions = Definitions::default();
    while let Some(name) = reader.referenced.pop() {
        let schema = schemas(document).and_then(|schemas| schemas.get(name));
        if let Some(schema) = schema.filter(|_| !definitions.0.contains_key(name)) {
            let ty = go_type(name).unwrap_or_else(|| reader.read(schema, false));
            definitions.0.insert(name.into(), ty);
        }
    }
    definitions
}

/// The type of a custom resource. It refers to the built-in definitions for its metadata.
pub(crate) fn custom_resource(schema: Json<'_>) -> Type {
    let mut reader = Reader { referenced: Vec::new(), in_crd: true };
    let preserving = schema.is_null() || flag(schema, "x-kubernetes-preserve-unknown-fields");
    Type::Map(reader.map(schema, preserving, true))
}

/// Go types that decode themselves, in ways that their schemas do not tell.
fn go_type(name: &str) -> Option<Type> {
    let types = [
        ("api.resource.Quantity", Type::Scalar(Scalar::Quantity)),
        ("util.intstr.IntOrString", Type::Scalar(Scalar::IntOrString)),
        ("meta.v1.MicroTime", Type::Scalar(Scalar::MicroTime)),
        ("pkg.runtime.RawExtension", Type::Any(Map { atomic: true, ..Map::free() })),
    ];
    types.into_iter().find_map(|(suffix, ty)| name.ends_with(suffix).then_some(ty))
}

struct Reader<'d> {
    referenced: Vec<&'d str>,
    /// In a CRD, embedded resources do not spell out their metadata as published ones do.
    in_crd: bool,
}

impl<'d> Reader<'d> {
    /// `preserving` is whether a schema around this one keeps unknown fields, which a merge inherits.
    fn read(&mut self, schema: Json<'d>, preserving: bool) -> Type {
        if let Some(name) = reference(schema) {
            self.referenced.push(name);
            return Type::Named { name: name.into(), atomic: is_atomic(schema) };
        }
        let preserving = preserving || flag(schema, "x-kubernetes-preserve-unknown-fields");
        let is_embedded = self.in_crd && flag(schema, "x-kubernetes-embedded-resource");
        Type::Scalar(match (schema.text_at(&["type"]), schema.text_at(&["format"])) {
            ("", _) => return Type::Any(self.map(schema, preserving, is_embedded)),
            ("object", _) => return Type::Map(self.map(schema, preserving, is_embedded)),
            ("array", _) => return Type::List(self.list(schema, preserving)),
            ("boolean", _) => Scalar::Bool,
            ("integer", "int32") => Scalar::Int32,
            ("integer", _) => Scalar::Int64,
            ("number", _) => Scalar::Number,
            ("string", "") => Scalar::String,
            ("string", "byte") => Scalar::Bytes,
            ("string", "date-time") => Scalar::Time,
            _ => Scalar::Any,
        })
    }

    fn list(&mut self, schema: Json<'d>, preserving: bool) -> List {
        let item = schema.get("items").map(|item| Box::new(self.read(item, preserving)));
        List { item, identity: identity(schema) }
    }

    fn map(&mut self, schema: Json<'d>, preserving: bool, is_resource: bool) -> Map {
        let mut map = Map { atomic: is_atomic(schema) == Some(true), ..Map::free() };
        for (name, property) in schema.entries_at(&["properties"]) {
            let field = Field {
                ty: self.read(property, preserving),
                default: property.get("default").map(Document::copy_of),
                go_defaults: go_defaults(property),
                choices: choices(property.get("items").unwrap_or(property)),
                unset: property.get("x-doorward-unset").map(Document::copy_of),
                keeps_empty: flag(property, "x-doorward-keeps-zero") || flag(property, "nullable"),
                is_required: schema.items_at(&["required"]).any(|it| it.as_str() == Some(name)),
                example: example(property).map(Box::new),
            };
            map.fields.insert(name.into(), field);
        }
        if is_resource {
            add_object_fields(&mut map);
        }
        map.others = match schema.get("additionalProperties").filter(|others| !others.is_null()) {
            Some(others) => match others.as_bool() {
                Some(true) => Others::Free,
                Some(false) => Others::Unknown,
                None => Others::Typed(Box::new(self.read(others, preserving))),
            },
            None if preserving || map.fields.is_empty() => Others::Free,
            None => Others::Unknown,
        };
        map
    }
}

fn add_object_fields(map: &mut Map) {
    let fields = [
        ("apiVersion", Type::Scalar(Scalar::String)),
        ("kind", Type::Scalar(Scalar::String)),
        ("metadata", Type::named(OBJECT_META)),
    ];
    map.fields.extend(fields.map(|(name, ty)| (name.into(), Field::of(ty))));
}

fn go_defaults(property: Json<'_>) -> Box<[(Option<Box<str>>, Document)]> {
    let by_kind = property.entries_at(&["x-doorward-default-in"]);
    let by_kind = by_kind.map(|(kind, default)| (Some(kind.into()), default));
    let all = by_kind.chain(property.get("x-doorward-default").map(|default| (None, default)));
    all.map(|(kind, default)| (kind, Document::copy_of(default))).collect()
}

fn choices(schema: Json<'_>) -> Box<[Box<str>]> {
    schema.items_at(&["enum"]).filter_map(Json::as_str).map(Box::from).collect()
}

/// OpenAPI 3 wraps a reference in `allOf` when it has sibling keys.
pub(crate) fn reference(schema: Json<'_>) -> Option<&str> {
    let reference =
        schema.get("$ref").or_else(|| schema.items_at(&["allOf"]).next()?.get("$ref"))?;
    reference.as_str()?.rsplit('/').next()
}

fn identity(schema: Json<'_>) -> Identity {
    let strategies = schema.text_at(&["x-kubernetes-patch-strategy"]);
    let merges = strategies.split(',').any(|strategy| strategy == "merge");
    let keys: Vec<_> = match schema.text_at(&["x-kubernetes-list-type"]) {
        "set" => Vec::new(),
        "map" => schema.items_at(&["x-kubernetes-list-map-keys"]).collect(),
        "" if merges => schema.get("x-kubernetes-patch-merge-key").into_iter().collect(),
        _ => return Identity::Atomic,
    };
    let mut keys: Vec<_> = keys.into_iter().filter_map(Json::as_str).map(Box::from).collect();
    keys.sort();
    if keys.is_empty() { Identity::Value } else { Identity::Keys(keys) }
}

fn is_atomic(schema: Json<'_>) -> Option<bool> {
    Some(schema.get("x-kubernetes-map-type")?.as_str()? == "atomic")
}

pub(crate) fn flag(schema: Json<'_>, name: &str) -> bool {
    schema.get(name).and_then(Json::as_bool) == Some(true)
}
