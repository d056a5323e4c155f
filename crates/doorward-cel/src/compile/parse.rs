//! The `cel` crate's parser.

use std::ops::Range;

use cel::common::ast::operators::OPT_SELECT;
use cel::common::ast::{Expr, LiteralValue, SourceInfo};
use cel::parser::ParseError;

use super::Ast;
use crate::CompileError;

/// Kubernetes' limits.
pub(crate) const MAX_SOURCE_CHARS: usize = 100_000;
const MAX_PARSE_DEPTH: u16 = 250;

/// Parses `source`, leaving macros as plain calls.
pub(crate) fn parse(source: &str) -> Result<(Ast, SourceInfo), CompileError> {
    if let Some((at, c)) = source.char_indices().nth(MAX_SOURCE_CHARS) {
        let message = format!("the expression is longer than {MAX_SOURCE_CHARS} characters");
        return Err(CompileError::new(message, at..at + c.len_utf8()));
    }
    if source.trim().is_empty() {
        return Err(CompileError::new("the expression is empty", 0..source.len()));
    }
    let parser = cel::Env::default().parser().max_recursion_depth(MAX_PARSE_DEPTH);
    parser.parse_with_source_info(source).map_err(|failure| {
        let too_deep = |error: &ParseError| {
            let cause = error.source.as_ref().map(|cause| format!("{cause:?}"));
            error.msg.contains("Recursion limit")
                || cause.is_some_and(|c| c.contains("Recursion limit"))
        };
        let message = format!("the expression nests more than {MAX_PARSE_DEPTH} levels deep");
        match failure.errors.first() {
            Some(error) if !failure.errors.iter().any(too_deep) => syntax_error(source, error),
            _ => CompileError::new(message, 0..source.len()),
        }
    })
}

/// The part of the source that best stands for `expr`: its name, or its operator.
pub(crate) fn span(source: &str, positions: &SourceInfo, expr: &Ast) -> Range<usize> {
    let token = token(source, positions, expr.id);
    let after = |field: &str| {
        let at = source.get(token.start..).and_then(|after| after.find(field));
        at.map(|at| token.start + at).map_or(token.clone(), |at| at..at + field.len())
    };
    match &expr.expr {
        Expr::Select(select) => after(&select.field),
        Expr::Call(call) => match call.args.last().map(|arg| &arg.expr) {
            Some(Expr::Literal(LiteralValue::String(field))) if call.func_name == OPT_SELECT => {
                after(field.inner())
            }
            _ => key_span(source, positions, expr.id, &call.func_name),
        },
        Expr::Struct(literal) => key_span(source, positions, expr.id, &literal.type_name),
        _ => token,
    }
}

/// The span of `name` if it comes right before the token with this id, and else the token's.
pub(crate) fn key_span(source: &str, positions: &SourceInfo, id: u64, name: &str) -> Range<usize> {
    let token = token(source, positions, id);
    let before = source.get(..token.start).and_then(|it| it.trim_end().strip_suffix(name));
    before.map_or(token, |before| before.len()..before.len() + name.len())
}

fn token(source: &str, positions: &SourceInfo, id: u64) -> Range<usize> {
    let (start, last) = positions.offset_for(id).unwrap_or_default();
    let start = source.floor_char_boundary(start as usize);
    start..source.ceil_char_boundary(last as usize + 1).max(start)
}

fn syntax_error(source: &str, error: &ParseError) -> CompileError {
    let detail = error.msg.strip_prefix("Syntax error: ").unwrap_or(&error.msg);
    // The list of every token that could follow helps nobody.
    let detail = detail.split(" expecting {").next().unwrap_or(detail);
    let detail = crate::value::text::clipped(detail).replace("at '<EOF>'", "'<EOF>'");
    let detail = detail.replace("'<EOF>'", "at the end");
    CompileError::new(format!("syntax error: {detail}"), character_at(source, error.pos))
}

/// The span of the character at a line and column, both counted from one.
fn character_at(source: &str, (line, column): (isize, isize)) -> Range<usize> {
    let before = |count: isize| usize::try_from(count - 1).unwrap_or(0);
    let start: usize = source.split_inclusive('\n').take(before(line)).map(str::len).sum();
    let mut rest = source.char_indices().skip_while(|(at, _)| *at < start);
    let found = rest.nth(before(column)).or_else(|| source.trim_end().char_indices().next_back());
    found.map_or(0..0, |(at, c)| at..at + c.len_utf8())
}
