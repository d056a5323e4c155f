//! What the API server would prune from a custom resource, or refuse in it, by its CRD's schema.

use doorward_json::{Edit, Json, Object, View};

use crate::builtin::{METADATA, TYPES};
use crate::decode::Decoder;
use crate::field_error::{Finding, Step};
use crate::merge::is_type_meta;
use crate::openapi::{flag, reference};
use crate::{Problem, constraints};

/// The schema of one value.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    /// Null where the CRD has none.
    pub(crate) schema: Json<'a>,
    /// Whether keys that the schema does not name are kept. Items inherit this, and fields do not.
    keeps_unknown: bool,
    /// Whether the value has `apiVersion`, `kind` and `metadata`, whatever the schema says.
    pub(crate) is_resource: bool,
}

impl<'a> Node<'a> {
    fn new(schema: Json<'a>, keeps_unknown: bool) -> Self {
        Self {
            schema,
            keeps_unknown: keeps_unknown || flag(schema, "x-kubernetes-preserve-unknown-fields"),
            is_resource: flag(schema, "x-kubernetes-embedded-resource"),
        }
    }

    /// The schema of a whole object. A null one knows only the metadata.
    pub(crate) fn root(schema: Json<'a>) -> Self {
        Self { is_resource: true, ..Self::new(schema, schema.is_null()) }
    }

    pub(crate) fn item(self) -> Self {
        Self::new(self.schema.get("items").unwrap_or(Json::null()), self.keeps_unknown)
    }

    /// The schema of a member, unless the member is pruned.
    pub(crate) fn member(self, key: &str) -> Option<Self> {
        if let Some(property) = self.schema.at(&["properties", key]) {
            return Some(Self::new(property, false));
        }
        match self.schema.get("additionalProperties") {
            Some(others) if others.as_object().is_some() => Some(Self::new(others, false)),
            Some(others) if others.as_bool() == Some(true) => Some(Self::new(Json::null(), false)),
            _ => self.keeps_unknown.then(|| Self::new(Json::null(), true)),
        }
    }

    fn step(self, key: &'a str) -> Step<'a> {
        if self.schema.at(&["properties", key]).is_some() {
            Step::Field(key)
        } else {
            Step::Key(key)
        }
    }
}

/// The findings in what an edit touched. A null `schema` knows only the metadata.
pub(crate) fn findings<'a>(schema: Json<'a>, edit: Edit<'a>) -> Vec<Finding<'a>> {
    let mut walker = Walker(Decoder::new(&TYPES.definitions, edit.lineage));
    if !edit.after.is_null() {
        walker.value(Node::root(schema), Some(edit.before), edit.after);
    }
    walker.0.findings
}

/// The decoder checks the metadata, which has Go's types in every kind.
struct Walker<'a>(Decoder<'a>);

impl<'a> Walker<'a> {
    fn value(&mut self, node: Node<'a>, old: Option<Json<'a>>, value: Json<'a>) {
        // Only an aggregated API server publishes references, and it does not prune by them.
        if reference(node.schema).is_some() {
            return;
        }
        if let Some(problem) = type_problem(node.schema, value) {
            return self.0.report(value, problem);
        }
        if let Some(why) = constraints::violation(node.schema, value) {
            self.0.report(value, Problem::Invalid(why.into()));
        }
        match value.view() {
            View::Object(members) => self.object(node, old, members),
            View::Array(items) => {
                let item_node = node.item();
                for (index, item) in items.iter().enumerate() {
                    let old = old.and_then(|old| old.as_array()?.get(index));
                    if !self.0.is_untouched(old, item) {
                        self.below(Step::Index(index), |walker| walker.value(item_node, old, item));
                    }
                }
            }
            _ => {}
        }
    }

    fn object(&mut self, node: Node<'a>, old: Option<Json<'a>>, members: Object<'a>) {
        for (key, member) in members.iter() {
            let old = old.and_then(|old| old.get(key));
            if self.0.is_untouched(old, member) {
                continue;
            }
            if node.is_resource && key == "metadata" {
                self.below(Step::Field(key), |walker| walker.0.value(&METADATA, old, member));
            } else if !(node.is_resource && is_type_meta(key) && member.as_str().is_some()) {
                self.below(node.step(key), |walker| match node.member(key) {
                    Some(node) => walker.value(node, old, member),
                    None => walker.0.report(member, Problem::Unknown),
                });
            }
        }
        let is_embedded = node.is_resource && !self.0.path.is_empty();
        let of_resource = ["apiVersion", "kind"].into_iter().filter(|_| is_embedded);
        let required =
            node.schema.items_at(&["required"]).filter_map(Json::as_str).chain(of_resource);
        let has_default = |key| node.schema.at(&["properties", key, "default"]).is_some();
        for key in required.filter(|key| members.get(key).is_none() && !has_default(key)) {
            let missing = Problem::Invalid("is required".into());
            self.below(Step::Field(key), |walker| walker.0.report(Json::null(), missing));
        }
    }

    fn below(&mut self, step: Step<'a>, visit: impl FnOnce(&mut Self)) {
        self.0.path.push(step);
        visit(self);
        self.0.path.pop();
    }
}

fn type_problem(schema: Json<'_>, value: Json<'_>) -> Option<Problem> {
    let is_integer = value.as_i64().is_some();
    let (fits, expected) = match (schema.text_at(&["type"]), value.view()) {
        (_, View::Null) => {
            return (!schema.is_null() && !flag(schema, "nullable")).then_some(Problem::Null);
        }
        (_, View::Unparsed(_)) => return None,
        // The API server would round it to a double.
        (_, View::Uint(_)) => (false, "a number that fits an int64"),
        _ if flag(schema, "x-kubernetes-int-or-string") => {
            (is_integer || value.as_str().is_some(), "integer or string")
        }
        ("boolean", _) => (value.as_bool().is_some(), "boolean"),
        ("integer", View::Float(number)) => {
            (number.fract() == 0.0 && number.abs() < i64::MAX as f64, "integer")
        }
        ("integer", _) => (is_integer, "integer"),
        ("number", view) => (is_integer || matches!(view, View::Float(_)), "number"),
        ("string", _) => (value.as_str().is_some(), "string"),
        ("array", _) => (value.as_array().is_some(), "array"),
        ("object", _) => (value.as_object().is_some(), "object"),
        _ => return None,
    };
    (!fits).then(|| Problem::wrong_type(expected, value))
}
