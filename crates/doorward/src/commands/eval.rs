//! `doorward eval`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bumpalo::Bump;
use doorward_cel::{Dialect, EXPRESSION_COST_LIMIT, Evaluator, Global, Program, Scope, Value};
use doorward_core::ObjectHost;
use doorward_json::{Document, Draft};
use doorward_manifest::{Diagnostic, FieldPath, Source};

use super::Exit;
use crate::{files, terminal};

/// Values share their parts, so a small one can stand for more JSON than memory holds.
const MAX_PRINTED_BYTES: usize = 256 << 20;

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
        Ok(value) => writeln!(std::io::stdout(), "{}", terminal::json(&value.root().to_value())?)?,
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
    let mut evaluator = Evaluator::new(&arena, &host, &[], 10 * EXPRESSION_COST_LIMIT);
    let value = evaluator.eval(program).map_err(|error| anyhow!("{error}"))?;
    Ok(draft(value, 0, &mut { MAX_PRINTED_BYTES })?.freeze()?)
}

/// Beyond what a patch may hold, this gives text for a key that is no string, for NaN and for infinity.
fn draft<'a>(value: Value<'a>, depth: usize, room: &mut usize) -> Result<Draft<'a>> {
    ensure!(depth <= doorward_json::MAX_DEPTH, "the value nests too deeply to print");
    let mut inner = |value| draft(value, depth + 1, room);
    let printed = match (value, value.as_list(), value.as_map()) {
        (Value::Optional(Some(value)), ..) => inner(*value)?,
        (Value::Double(number), ..) if !number.is_finite() => {
            Draft::String(number.to_string().replace("inf", "Infinity").into())
        }
        (_, Some(list), _) => Draft::Array(list.iter().map(inner).collect::<Result<_>>()?),
        (.., Some(map)) => {
            let members = map.iter().map(|(key, value)| {
                let key = match inner(key)? {
                    Draft::String(text) => text,
                    other => other.freeze()?.root().to_string().into(),
                };
                Ok((key, inner(value)?))
            });
            Draft::Object(members.collect::<Result<_>>()?)
        }
        _ => value.to_draft().map_err(|error| anyhow!("{error}"))?,
    };
    let text = if let Draft::String(text) = &printed { text.len() } else { 0 };
    *room = room
        .checked_sub(size_of::<Draft<'_>>() + text)
        .context("the value is too large to print")?;
    Ok(printed)
}
