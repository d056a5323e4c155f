//! `kindsFrom`: kinds that a policy takes from its `params`.
//!
//! They are written out into the spec at load, so a compiled policy has none.

use std::collections::BTreeSet;
use std::fmt::Display;

use bumpalo::Bump;
use doorward_cel::{EXPRESSION_COST_LIMIT, Evaluator, Expected, Global, Scope, Value};
use doorward_manifest::Diagnostic;
use doorward_schema::{Catalog, guess_plural};
use serde::Deserialize;

use crate::formats::common::{Checker, Compiler};
use crate::names::is_subdomain;
use crate::spec::{KindSpec, PolicySpec, ResourceRule};
use crate::{KindRef, ObjectHost};

/// One item of what a `kindsFrom` yields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct NamedKind {
    api_version: String,
    kind: String,
    resource: Option<String>,
}

impl Compiler<'_> {
    pub(super) fn expand_kinds(&mut self, spec: &mut PolicySpec) -> Result<(), Diagnostic> {
        let constraints = &mut spec.match_constraints;
        self.expand_rules(&mut constraints.resource_rules, "resourceRules")?;
        self.expand_rules(&mut constraints.exclude_resource_rules, "excludeResourceRules")?;
        Checker(self.manifest).require(
            !constraints.resource_rules.is_empty(),
            "spec.matchConstraints.resourceRules",
            "`kindsFrom` yields no kind, so the policy matches nothing",
        )?;
        for (index, lookup) in spec.lookups.iter_mut().enumerate() {
            let Some(source) = lookup.kinds_from.take() else { continue };
            let kinds = lookup.kinds.get_or_insert_default();
            for named in self.kinds(&source, &format!("spec.lookups[{index}].kindsFrom"))? {
                let kind = KindSpec { api_version: named.api_version, kind: named.kind };
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
        }
        Ok(())
    }

    fn expand_rules(&mut self, rules: &mut Vec<ResourceRule>, key: &str) -> Result<(), Diagnostic> {
        for (index, mut rule) in std::mem::take(rules).into_iter().enumerate() {
            let Some(source) = rule.kinds_from.take() else {
                rules.push(rule);
                continue;
            };
            let path = format!("spec.matchConstraints.{key}[{index}].kindsFrom");
            rules.extend(self.kinds(&source, &path)?.iter().map(|named| ResourceRule {
                api_groups: vec![named.kind_ref().group().to_owned()],
                api_versions: vec![named.kind_ref().version().to_owned()],
                resources: plurals(&named.kind_ref(), named.resource.as_ref()),
                ..rule.clone()
            }));
        }
        Ok(())
    }

    fn kinds(&mut self, source: &str, path: &str) -> Result<Vec<NamedKind>, Diagnostic> {
        let scope =
            Scope { globals: &[Global::Params], authorizer: false, ..self.scope(Expected::List) };
        let program = self.program(path, source, scope)?;
        self.calls_at_load.extend_from_slice(program.calls());
        let invalid = |problem: &dyn Display| {
            self.manifest
                .error_at(&path.into(), format!("`kindsFrom` gives no kinds: {problem}"))
                .with_help("it must yield a list such as [{apiVersion: v1, kind: Secret}]")
        };
        let params = self.params.as_ref().map_or(Value::Null, |it| Value::from_json(it.root()));
        let (arena, host) =
            (Bump::new(), ObjectHost { object: Value::Null, params, now: Value::Null });
        let list = Evaluator::new(&arena, &host, &[], EXPRESSION_COST_LIMIT).eval(&program);
        let list = list.and_then(Value::to_draft).map_err(|error| invalid(&error))?;
        let list = list.freeze().map_err(|error| invalid(&error))?.root().to_value();
        let kinds: Vec<NamedKind> =
            serde_json::from_value(list).map_err(|error| invalid(&error))?;
        for named in &kinds {
            Checker(self.manifest).kind(&named.kind_ref(), path)?;
            if let Some(resource) = named.resource.as_ref().filter(|name| !is_subdomain(name)) {
                return Err(invalid(&format!("{resource:?} is not the name of a resource")));
            }
        }
        Ok(kinds)
    }
}

impl NamedKind {
    fn kind_ref(&self) -> KindRef {
        KindRef::new(&self.api_version, &self.kind)
    }
}

/// The plurals that a kind may have. Unless one is `given`, a custom kind gets each regular one: a rule for
/// one that is not served does no harm, and Kubernetes' own guess alone would miss `meshes`.
pub(crate) fn plurals(kind: &KindRef, given: Option<&String>) -> Vec<String> {
    let catalog = Catalog::builtin();
    let built_in = catalog.kind(kind.group(), kind.version(), kind.kind());
    if let Some(plural) = given.or(built_in.map(|known| &known.plural)) {
        return vec![plural.clone()];
    }
    let singular = kind.kind().to_lowercase();
    let takes_es = ["s", "x", "z", "ch", "sh"].iter().any(|end| singular.ends_with(end));
    let regular = singular + if takes_es { "es" } else { "s" };
    Vec::from_iter(BTreeSet::from([guess_plural(kind.kind()), regular]))
}
