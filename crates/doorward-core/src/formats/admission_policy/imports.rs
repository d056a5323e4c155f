//! Resolves `imports`.

use std::sync::Arc;

use doorward_cel::Import;
use doorward_manifest::{Diagnostic, Manifest};
use foldhash::HashSet;
use serde_json::Value;

use crate::formats::common::{Checker, each};
use crate::names::is_free_identifier;
use crate::spec::ImportSpec;
use crate::{Libraries, Library};

/// The names of the libraries that a policy imports, as far as its manifest can be read.
pub fn imported_names(policy: &Value) -> impl Iterator<Item = &str> {
    let imports = policy.pointer("/spec/imports").and_then(|it| it.as_array());
    imports.into_iter().flatten().filter_map(|import| import.get("name")?.as_str())
}

/// Each imported library, with the name that expressions call it by.
pub(super) fn resolve(
    manifest: &Manifest,
    imports: &[ImportSpec],
    libraries: &Libraries,
) -> Result<Vec<(String, Arc<Library>)>, Diagnostic> {
    let mut aliases = HashSet::default();
    each(imports, "imports", |ImportSpec { name, r#as }, path| {
        let alias = r#as.as_ref().unwrap_or(name);
        let is_free = is_free_identifier(alias)
            && !Import::is_reserved_alias(alias)
            && aliases.insert(alias.clone());
        let problem = format!(
            "expressions cannot call the library {alias:?}; give `as` an identifier that means nothing else"
        );
        let key = if r#as.is_some() { "as" } else { "name" };
        Checker(manifest).require(is_free, &format!("{path}.{key}"), &problem)?;
        let missing = || {
            let message = format!("no AdmissionLibrary {name:?} is loaded");
            manifest.error_at(&format!("{path}.name").as_str().into(), message)
                .with_help("it is missing or has an error; a policy in a file imports only from files and packs")
                .suggesting(name, libraries.keys().map(String::as_str))
        };
        Ok((alias.clone(), Arc::clone(libraries.get(name).ok_or_else(missing)?)))
    })
}
