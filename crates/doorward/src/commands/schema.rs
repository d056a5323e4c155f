//! `doorward schema`.

use std::io::Write;

use anyhow::Result;
use doorward_core::spec::{API_VERSION, PolicySpec};
use doorward_runtime::case::Case;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// Print the JSON Schema of a file format, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward schema policy > policy.schema.json")]
pub struct Args {
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// An AdmissionPolicy
    Policy,
    /// A case for `doorward test`
    Case,
}

/// A rule for admitting objects, which may depend on other objects.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct AdmissionPolicy {
    #[schemars(extend("const" = API_VERSION))]
    api_version: Value,
    #[schemars(extend("const" = "AdmissionPolicy"))]
    kind: Value,
    metadata: Map<String, Value>,
    spec: PolicySpec,
    status: Option<Map<String, Value>>,
}

pub fn run(args: &Args) -> Result<()> {
    // The YAML language server reads no later draft in full.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match args.format {
        Format::Policy => generator.into_root_schema_for::<AdmissionPolicy>(),
        Format::Case => generator.into_root_schema_for::<Case>(),
    };
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(&schema)?)?)
}
