//! `AdmissionLibrary`.

use std::sync::Arc;

use doorward_cel::{Dialect, Function, Functions};
use doorward_manifest::{Diagnostic, Manifest};
use foldhash::HashSet;

use super::common::{self, Checked, Checker, Compiler, each};
use super::{FrontEnd, Lowered, admission_policy};
use crate::Library;
use crate::names::is_free_identifier;
use crate::spec::{FunctionSpec, LibrarySpec, OwnKind};

const MAX_FUNCTIONS: usize = 500;
const MAX_PARAMETERS: usize = 32;

pub(super) const LIBRARY: FrontEnd = FrontEnd {
    kind: OwnKind::LIBRARY.kind,
    lower: |manifest, _| lower(manifest).map(Lowered::Library),
    ..admission_policy::POLICY
};

/// Compiles an `AdmissionLibrary`.
pub fn lower(manifest: &Manifest) -> Result<Arc<Library>, Diagnostic> {
    let (_, spec) = common::read::<LibrarySpec>(manifest)?;
    let (check, compiler) = (Checker(manifest), Compiler::new(manifest, Dialect::Doorward));
    let problem = format!("a library has from 1 to {MAX_FUNCTIONS} functions");
    check.require(
        (1..=MAX_FUNCTIONS).contains(&spec.functions.len()),
        "spec.functions",
        &problem,
    )?;
    let names = spec.functions.iter().map(|it| Some(&it.name));
    let is_valid = |name| is_free_identifier(name) && !Function::is_reserved_name(name);
    let problem = "must be a CEL identifier, and neither a reserved word nor a macro's name";
    check.names(["functions", "name"], names.clone(), is_valid, problem)?;
    check.unique(["functions", "name"], names)?;
    let mut functions = Functions::default();
    each(&spec.functions, "functions", |it, path| {
        check_parameters(check, it, &format!("{path}.parameters"))?;
        let defined = functions.define(&it.name, &it.parameters, &it.expression);
        defined.map_err(|error| compiler.diagnostic(&format!("{path}.expression"), error))
    })?;
    Ok(Arc::new(Library { manifest: manifest.clone(), functions }))
}

fn check_parameters(check: Checker<'_>, function: &FunctionSpec, path: &str) -> Checked {
    let problem = format!("a function may have {MAX_PARAMETERS} parameters");
    check.require(function.parameters.len() <= MAX_PARAMETERS, path, &problem)?;
    let mut seen = HashSet::default();
    function.parameters.iter().enumerate().try_for_each(|(index, name)| {
        let problem =
            format!("{name:?} must be a CEL identifier that is not reserved, and be listed once");
        check.require(
            is_free_identifier(name) && seen.insert(name),
            &format!("{path}[{index}]"),
            &problem,
        )
    })
}
