//! Kubernetes' own kinds, from tables that `cargo xtask kinds` writes: a real API server's discovery and
//! OpenAPI documents, without what Doorward does not read. Each is parsed on its first use.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use doorward_json::Document;

use crate::schema::Storage;
use crate::types::{Definitions, Type};
use crate::{Catalog, Schema, openapi};

/// The table's name for `ObjectMeta`.
pub(crate) const OBJECT_META: &str = "meta.v1.ObjectMeta";

pub(crate) static METADATA: LazyLock<Type> = LazyLock::new(|| Type::named(OBJECT_META));

pub(crate) static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let mut catalog = Catalog::default();
    let table = parse(include_str!("../builtin/resources.json"));
    table.root().items_at(&[]).for_each(|list| catalog.add_discovery(list));
    catalog
});

pub(crate) static TYPES: LazyLock<Types> = LazyLock::new(|| {
    let mut by_kind = HashMap::new();
    // OpenAPI leaves out the options of `pods/exec` and its like, so that table is kept by hand.
    add_table(include_str!("../builtin/connect-options.json"), &mut by_kind);
    Types { definitions: add_table(include_str!("../builtin/types.json"), &mut by_kind), by_kind }
});

/// The groups and versions that have a kind of each name.
type ByKind = HashMap<String, Vec<(String, String, Schema)>>;

fn add_table(table: &str, by_kind: &mut ByKind) -> Arc<Definitions> {
    let table = parse(table);
    let schemas = || openapi::named_schemas(table.root());
    let definitions =
        Arc::new(openapi::definitions(table.root(), schemas().map(|(name, _)| name).collect()));
    for (name, schema) in schemas() {
        for [group, version, kind] in openapi::kinds_of(schema) {
            let schema =
                Schema::new(Type::named(name), definitions.clone(), Storage::Go(kind.into()));
            let versions = by_kind.entry(kind.to_owned()).or_default();
            versions.push((group.to_owned(), version.to_owned(), schema));
        }
    }
    definitions
}

pub(crate) struct Types {
    pub definitions: Arc<Definitions>,
    by_kind: ByKind,
}

impl Types {
    pub(crate) fn schema(&self, group: &str, version: &str, kind: &str) -> Option<&Schema> {
        let mut versions = self.by_kind.get(kind)?.iter();
        versions.find_map(|(g, v, schema)| (g == group && v == version).then_some(schema))
    }
}

#[expect(clippy::expect_used, reason = "the tables are compiled in, and the tests read each")]
fn parse(table: &str) -> Document {
    Document::parse(table.as_bytes()).expect("a built-in table is JSON")
}
