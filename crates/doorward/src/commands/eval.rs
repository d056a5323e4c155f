//! `doorward eval`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use bumpalo::Bump;
use doorward_cel::{Dialect, EXPRESSION_COST_LIMIT, Evaluator, Global, Program, Scope, Value};
use doorward_core::ObjectHost;
use doorward_json::Document;
use doorward_manifest::{Diagnostic, FieldPath, Source};

use super::Exit;
use crate::{files, terminal};

/// Evaluate a CEL expression, and print its value as JSON
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward eval 'object.spec.containers.map(c, c.image)' --object pod.yaml"
)]
pub struct Args {
    /// An expression in the dialect of AdmissionPolicy
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// A file with the value of `object`, or - for standard input
    #[arg(long, value_name = "FILE")]
    object: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let globals = [
        Global::Object,
        Global::OldObject,
        Global::Request,
        Global::Params,
        Global::NamespaceObject,
    ];
    let scope =
        Scope { dialect: Dialect::Doorward, mutation: true, globals: &globals, ..Scope::default() };
    let source = Source::new("<expression>", args.expression.as_bytes())?;
    let program = Program::compile(&args.expression, &scope).map_err(|error| {
        error
            .help
            .into_iter()
            .fold(Diagnostic::in_source(&source, error.span, error.message), Diagnostic::with_help)
    })?;
    let object = args.object.as_deref().map(read_object).transpose()?.unwrap_or_default();
    match evaluate(&program, &object) {
        Ok(value) => writeln!(std::io::stdout(), "{}", value.root())?,
        Err(error) => {
            terminal::report(&error);
            return Ok(Exit::Refused.into());
        }
    }
    Ok(Exit::Fine.into())
}

fn read_object(path: &Path) -> Result<Document> {
    let source = files::read(path)?;
    let mut documents = doorward_manifest::documents(&source);
    let Some(object) = documents.next().transpose()? else {
        bail!("{} holds no object", source.name())
    };
    if let Some(second) = documents.next().transpose()? {
        bail!(
            second.error_at(&FieldPath::root(), "--object takes one object, and this is a second")
        );
    }
    Ok(Document::from_value(object.value())?)
}

fn evaluate(program: &Program, object: &Document) -> Result<Document> {
    let arena = Bump::new();
    let host = ObjectHost { object: Value::from_json(object.root()), params: Value::Null };
    let value = Evaluator::new(&arena, &host, &[], 10 * EXPRESSION_COST_LIMIT)
        .eval(program)
        .and_then(Value::to_draft);
    Ok(value.map_err(|error| anyhow!("{error}"))?.freeze()?)
}
