//! Semantic versions.

use std::cmp::Ordering;

use super::conversions::parse_digits;
use super::{Function, arguments, cut};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::value::text::excerpt;
use crate::value::{OpaqueType, text_part};

/// Its one part is its text, which is known to parse.
static SEMVER: OpaqueType = OpaqueType {
    name: "kubernetes.Semver",
    equal: |a, b| load(a).zip(load(b)).is_some_and(|(a, b)| a == b).into(),
    text: |parts| text_part(parts).map(str::to_owned),
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::linear(
        &["semver(string) -> Semver", "semver(string, bool) -> Semver"],
        |cx, args| {
            let text =
                checked(args)?.map_err(|problem| cx.error("invalid semantic version", problem))?;
            let text = cx.string(&text)?;
            Ok(SEMVER.wrap(cx.arena, &[text]))
        },
    ),
    Function::linear(&["isSemver(string) -> bool", "isSemver(string, bool) -> bool"], |_, args| {
        Ok(Value::Bool(checked(args)?.is_ok()))
    }),
    Function::new(&["Semver.major() -> int"], |_, args| number(args, |[major, ..]| major)),
    Function::new(&["Semver.minor() -> int"], |_, args| number(args, |[_, minor, _]| minor)),
    Function::new(&["Semver.patch() -> int"], |_, args| number(args, |[.., patch]| patch)),
    Function::new(&["Semver.isGreaterThan(Semver) -> bool"], |_, args| {
        Ok(Value::Bool(order(args)?.is_gt()))
    }),
    Function::new(&["Semver.isLessThan(Semver) -> bool"], |_, args| {
        Ok(Value::Bool(order(args)?.is_lt()))
    }),
    Function::new(&["Semver.compareTo(Semver) -> int"], |_, args| {
        Ok(Value::Int(order(args)? as i64))
    }),
];

/// The fields are in order of precedence. Build metadata has none.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'t> {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier<'t>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'t> {
    Number(u64),
    Word(&'t str),
}

fn load<'a>(parts: &[Value<'a>]) -> Option<Version<'a>> {
    parse(text_part(parts)?).ok()
}

fn version<'a>(value: Value<'a>) -> Outcome<'a, Version<'a>> {
    load(SEMVER.parts(&value)?).ok_or(NO_OVERLOAD)
}

fn number<'a>(args: &[Value<'a>], pick: fn([u64; 3]) -> u64) -> Outcome<'a> {
    arguments!(args => [value]);
    Ok(Value::Int(pick(version(value)?.numbers).cast_signed()))
}

fn order<'a>(args: &[Value<'a>]) -> Outcome<'a, Ordering> {
    arguments!(args => [a, b]);
    Ok(version(a)?.cmp(&version(b)?))
}

/// The version's text, normalised if the call asks for that, or why it is invalid.
fn checked(args: &[Value<'_>]) -> Outcome<'static, Result<String, String>> {
    let text = match *args {
        [Value::String(text)] | [Value::String(text), Value::Bool(false)] => Ok(text.to_owned()),
        [Value::String(text), Value::Bool(true)] => normalized(text),
        _ => return Err(NO_OVERLOAD),
    };
    Ok(text.and_then(|text| parse(&text).map(drop).map(|()| text.clone())))
}

/// Drops a `v` and leading zeros, and adds a missing minor and patch.
fn normalized(text: &str) -> Result<String, String> {
    let trimmed = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.to_owned(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> =
        text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trimmed).collect();
    if parts.len() < 3 && parts.last().is_some_and(|last| last.contains(['+', '-'])) {
        return Err("short version cannot contain PreRelease/Build meta data".into());
    }
    parts.resize(3, "0".into());
    Ok(parts.join("."))
}

fn parse(text: &str) -> Result<Version<'_>, String> {
    if text.is_empty() {
        return Err("Version string empty".into());
    }
    let parts = text.split_once('.').and_then(|(major, rest)| Some((major, rest.split_once('.')?)));
    let (major, (minor, rest)) = parts.ok_or("No Major.Minor.Patch elements found")?;
    let (rest, build) = cut(rest, '+');
    let (patch, prerelease) = cut(rest, '-');
    let major = numeric(major, "major number")?;
    let numbers = [major, numeric(minor, "minor number")?, numeric(patch, "patch number")?];
    let identifiers = prerelease.into_iter().flat_map(|tag| tag.split('.')).map(|part| {
        if word(part, "prerelease")?.bytes().all(|byte| byte.is_ascii_digit()) {
            return numeric(part, "prerelease").map(Identifier::Number);
        }
        Ok(Identifier::Word(part))
    });
    let prerelease = identifiers.collect::<Result<Vec<_>, _>>()?;
    for part in build.into_iter().flat_map(|build| build.split('.')) {
        word(part, "build meta data")?;
    }
    Ok(Version { numbers, is_release: prerelease.is_empty(), prerelease })
}

fn invalid(text: &str, what: &str) -> String {
    format!("Invalid character(s) found in {what} {}", excerpt(text))
}

fn numeric(text: &str, what: &str) -> Result<u64, String> {
    let number = parse_digits(text).ok_or_else(|| invalid(text, what))?;
    if text.len() > 1 && text.starts_with('0') {
        return Err(format!("{what} must not contain leading zeroes {}", excerpt(text)));
    }
    Ok(number)
}

fn word<'t>(text: &'t str, what: &str) -> Result<&'t str, String> {
    let is_valid =
        !text.is_empty() && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric());
    if is_valid { Ok(text) } else { Err(invalid(text, what)) }
}
