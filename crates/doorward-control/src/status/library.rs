//! The status of a library.

use doorward_core::Library;
use doorward_core::formats::admission_policy::imported_names;
use jiff::Timestamp;

use super::{Condition, compiled};
use crate::Policies;
use crate::crd::LibraryStatus;
use crate::objects::CompiledObject;

pub(crate) fn of(
    name: &str,
    object: &CompiledObject<Library>,
    loaded: &Policies,
    now: Timestamp,
) -> LibraryStatus {
    let last_good = object.good.as_ref().map(|(record, _)| record);
    let compiled = compiled(object.error.as_deref(), last_good);
    let ready = match loaded.files.libraries.contains_key(name) {
        true => Condition::no("Shadowed", "a library of this name is loaded from a file"),
        false => compiled.clone(),
    };
    let importers = loaded
        .objects
        .iter()
        .filter(|(_, it)| imported_names(&it.observed.object).any(|it| it == name));
    LibraryStatus {
        observed_generation: object.observed.generation,
        conditions: [("Ready", ready), ("Compiled", compiled)]
            .map(|(kind, it)| it.stored(kind, &object.observed, now))
            .into(),
        imported_by: importers.map(|(name, _)| name.clone()).collect(),
        last_good: last_good.cloned(),
    }
}
