//! Regular expressions: `matches`, `find` and `findAll`.

mod go_syntax;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

use super::strings::limit;
use super::{Function, arguments};
use crate::Value;
use crate::error::Outcome;
use crate::eval::{Context, traversal};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::with_pattern(
        &["string.matches(string) -> bool", "matches(string, string) -> bool"],
        |_, regex, args| {
            arguments!(args => [Value::String(text), _]);
            Ok(Value::Bool(regex.is_match(text)))
        },
    ),
    Function::with_pattern(&["string.find(string) -> string"], |_, regex, args| {
        arguments!(args => [Value::String(text), _]);
        Ok(Value::String(regex.find(text).map_or("", |found| found.as_str())))
    }),
    Function::with_pattern(
        &["string.findAll(string) -> list<string>", "string.findAll(string, int) -> list<string>"],
        find_all,
    ),
];

/// The cache holds this many small patterns. A large one counts as several.
const CACHE_ENTRIES: usize = 512;
const LARGE_ENTRIES: usize = 64;
const SMALL_SOURCE_BYTES: usize = 4 << 10;
const SMALL_PROGRAM_BYTES: usize = 256 << 10;

const MAX_SOURCE_BYTES: usize = 128 << 10;
const MAX_PROGRAM_BYTES: usize = 16 << 20;
const TOO_LARGE: &str = "error parsing regexp: expression too large";

/// The `regex` crate compiles by recursion, here on a request's stack.
const MAX_NESTING: u32 = 64;

/// The work that compiling a pattern counts as: one that is small, and one that is not.
const COMPILE_WORK: usize = 5_000;
const LARGE_COMPILE_WORK: usize = 2_000_000;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Cache {
    by_source: foldhash::HashMap<Box<str>, Arc<Regex>>,
    entries: usize,
}

impl Cache {
    /// A full cache is cleared. Programs hold their constant patterns themselves.
    fn insert(&mut self, source: &str, regex: Arc<Regex>, entries: usize) {
        if self.entries + entries > CACHE_ENTRIES {
            *self = Self::default();
        }
        self.entries += entries;
        self.by_source.insert(source.into(), regex);
    }
}

fn find_all<'a>(cx: &mut Context<'a, '_>, regex: &Regex, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [Value::String(text), _, ref rest @ ..]);
    let most = limit(rest)?;
    let mut found = cx.vec(0)?;
    for one in regex.find_iter(text).take(most) {
        // One search can read all the rest of the text.
        cx.work(8)?;
        cx.push(&mut found, Value::String(one.as_str()))?;
    }
    Ok(Value::List(found.into_bump_slice()))
}

/// What Kubernetes charges for a search.
pub(super) fn cost(text: &str, pattern: &str) -> u64 {
    let size = |text| Value::String(text).size().unwrap_or(0);
    traversal(1 + size(text)).saturating_mul(size(pattern).div_ceil(4) as u64)
}

/// Compiles a pattern in Go's syntax. The error is Go's message.
pub fn compile(source: &str) -> Result<Arc<Regex>, String> {
    cached_or_built(source).0
}

/// Compiles a pattern that is only known at run time.
pub(super) fn compile_now<'a>(cx: &mut Context<'a, '_>, source: &str) -> Outcome<'a, Arc<Regex>> {
    let (regex, work) = cached_or_built(source);
    cx.work(work)?;
    regex.map_err(|message| cx.error("invalid regular expression", message))
}

fn cached_or_built(source: &str) -> (Result<Arc<Regex>, String>, usize) {
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = cache().by_source.get(source) {
        return (Ok(regex.clone()), 1);
    }
    if source.len() > MAX_SOURCE_BYTES {
        return (Err(TOO_LARGE.to_owned()), 1);
    }
    let translated = match go_syntax::translate(source) {
        Ok(translated) => translated,
        Err(problem) => return (Err(format!("error parsing regexp: {problem}")), source.len()),
    };
    let small =
        (source.len() <= SMALL_SOURCE_BYTES).then(|| build(&translated, SMALL_PROGRAM_BYTES));
    let (built, entries, work) = match small {
        Some(Ok(regex)) => (Ok(regex), 1, COMPILE_WORK),
        _ => (build(&translated, MAX_PROGRAM_BYTES), LARGE_ENTRIES, LARGE_COMPILE_WORK),
    };
    (built.inspect(|regex| cache().insert(source, regex.clone(), entries)), work)
}

fn build(translated: &str, bytes: usize) -> Result<Arc<Regex>, String> {
    let mut builder = RegexBuilder::new(translated);
    builder.size_limit(bytes).dfa_size_limit(bytes.min(2 << 20)).nest_limit(MAX_NESTING);
    builder.build().map(Arc::new).map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => TOO_LARGE.to_owned(),
        _ => "error parsing regexp: expression nests too deeply".to_owned(),
    })
}
