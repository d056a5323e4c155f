//! A validation's `fieldPath`: text with CEL in braces.

use doorward_cel::{CompileError, Error, Evaluator, Program, Scope, Value};

/// Longer than any label key, and short enough that a huge value cannot bloat the reply.
const MAX_VALUE_CHARS: usize = 512;

/// A compiled `fieldPath`.
#[derive(Clone)]
pub struct FieldTemplate {
    /// Each expression with the text before it.
    parts: Vec<(String, Program)>,
    tail: String,
}

impl FieldTemplate {
    pub(crate) fn compile(template: &str, scope: &Scope<'_>) -> Result<Self, CompileError> {
        let (mut parts, mut rest) = (Vec::new(), template);
        while let Some((text, after)) = rest.split_once('{') {
            let start = template.len() - after.len();
            let (source, tail) = after.split_once('}').ok_or_else(|| CompileError {
                message: "this `{` is never closed".to_owned(),
                span: start - 1..start,
                help: None,
            })?;
            let in_template = |error: CompileError| CompileError {
                span: start + error.span.start..start + error.span.end,
                ..error
            };
            parts.push((text.to_owned(), Program::compile(source, scope).map_err(in_template)?));
            rest = tail;
        }
        Ok(Self { parts, tail: rest.to_owned() })
    }

    /// The expressions in it.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.parts.iter().map(|(_, program)| program)
    }

    /// An expression that fails shows as `?`, since the denial stands without it. So does a string, unless
    /// `may_quote` holds once it has been computed.
    pub(crate) fn fill<'a>(
        &'a self,
        evaluator: &mut Evaluator<'a, '_>,
        may_quote: impl Fn() -> bool,
        mut on_error: impl FnMut(Error<'a>),
    ) -> String {
        let mut path = String::new();
        for (text, program) in &self.parts {
            path.push_str(text);
            match evaluator.eval(program).map_err(&mut on_error) {
                Ok(Value::Int(number)) => path.push_str(&number.to_string()),
                Ok(Value::String(text)) if may_quote() => {
                    path.extend(text.chars().take(MAX_VALUE_CHARS))
                }
                _ => path.push('?'),
            }
        }
        path + &self.tail
    }
}
