//! `doorward schema`.

use std::io::Write;

use anyhow::Result;
use doorward_core::spec::{API_VERSION, ExceptionSpec, LibrarySpec, OwnKind, PolicySpec};
use doorward_runtime::case::Case;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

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
    /// An AdmissionException
    Exception,
    /// An AdmissionLibrary
    Library,
    /// A case for `doorward test`
    Case,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Object<Spec> {
    #[schemars(extend("const" = API_VERSION))]
    api_version: Value,
    kind: Value,
    metadata: Map<String, Value>,
    spec: Spec,
    status: Option<Map<String, Value>>,
}

fn of_kind<Spec: JsonSchema>(generator: SchemaGenerator, OwnKind { kind, .. }: OwnKind) -> Schema {
    let mut schema = generator.into_root_schema_for::<Object<Spec>>();
    schema.insert("title".into(), kind.into());
    if let Some(property) = schema.pointer_mut("/properties/kind") {
        *property = json!({"const": kind});
    }
    schema
}

pub fn run(args: &Args) -> Result<()> {
    // The YAML language server reads no later draft in full.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match args.format {
        Format::Policy => of_kind::<PolicySpec>(generator, OwnKind::POLICY),
        Format::Exception => of_kind::<ExceptionSpec>(generator, OwnKind::EXCEPTION),
        Format::Library => of_kind::<LibrarySpec>(generator, OwnKind::LIBRARY),
        Format::Case => generator.into_root_schema_for::<Case>(),
    };
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(&schema)?)?)
}
