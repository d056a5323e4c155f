//! An `AdmissionLibrary` as users write it, and how a policy imports one.

use schemars::JsonSchema;
use serde::Deserialize;

/// CEL functions that policies share.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LibrarySpec {
    /// Each sees its parameters, and the functions before it.
    pub functions: Vec<FunctionSpec>,
}

/// One function.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FunctionSpec {
    /// A name that is unique in the library.
    pub name: String,
    /// The names of its arguments.
    #[serde(default)]
    pub parameters: Vec<String>,
    /// The CEL expression for its result.
    pub expression: String,
}

/// An AdmissionLibrary whose functions a policy calls.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportSpec {
    /// The library's name.
    pub name: String,
    /// The name that expressions call it by, as in `team.isManaged(object)`. The default is `name`.
    pub r#as: Option<String>,
}
