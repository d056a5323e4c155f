//! One expression, outside any policy.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bumpalo::Bump;
use doorward_cel::{Dialect, EXPRESSION_COST_LIMIT, Evaluator, Global, Program, Scope, Value};
use doorward_core::ObjectHost;
use doorward_json::{Document, Draft};
use doorward_manifest::{Diagnostic, FieldPath, Source};

use crate::files;

/// Values share their parts, so a small one can stand for more JSON than memory holds.
const MAX_PRINTED_BYTES: usize = 256 << 20;

/// Compiles an expression in the dialect of AdmissionPolicy.
pub fn compile(expression: &str) -> Result<Program, Diagnostic> {
    use Global::{NamespaceObject, Now, Object, OldObject, Params, Request};
    let globals = &[Object, OldObject, Request, Params, NamespaceObject, Now];
    let scope = Scope { dialect: Dialect::Doorward, mutation: true, globals, ..Scope::default() };
    let source = Source::new("<expression>", expression.as_bytes())?;
    Program::compile(expression, &scope).map_err(|error| {
        let diagnostic = Diagnostic::in_source(&source, error.span, error.message);
        error.help.into_iter().fold(diagnostic, Diagnostic::with_help)
    })
}

/// The one object in a file.
pub fn read_object(path: &Path) -> Result<Document> {
    let source = files::read(path)?;
    let mut documents = doorward_manifest::documents(&source);
    let object =
        documents.next().with_context(|| format!("{} holds no object", source.name()))??;
    if let Some(second) = documents.next().transpose()? {
        let message = "--object takes one object, and this is a second";
        bail!(second.error_at(&FieldPath::root(), message));
    }
    Ok(Document::from_value(object.value())?)
}

/// The value of an expression, as JSON.
pub fn evaluate(program: &Program, object: &Document) -> Result<Document> {
    let arena = Bump::new();
    let now = Value::Timestamp(jiff::Timestamp::now().into());
    let host = ObjectHost { object: Value::from_json(object.root()), params: Value::Null, now };
    let mut evaluator = Evaluator::new(&arena, &host, &[], 10 * EXPRESSION_COST_LIMIT);
    let value = evaluator.eval(program).map_err(|error| anyhow!("{error}"))?;
    Ok(draft(value, 0, &mut { MAX_PRINTED_BYTES })?.freeze()?)
}

/// Beyond what a patch may hold, this gives text for a key that is no string, for NaN and for infinity.
fn draft<'a>(value: Value<'a>, depth: usize, budget: &mut usize) -> Result<Draft<'a>> {
    ensure!(depth <= doorward_json::MAX_DEPTH, "the value nests too deeply to print");
    let mut inner = |value| draft(value, depth + 1, budget);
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
    let size = size_of::<Draft<'_>>() + text;
    *budget = budget.checked_sub(size).context("the value is too large to print")?;
    Ok(printed)
}
