//! `format`: Kubernetes' checks of names and of OpenAPI string formats, with its messages.

use super::time::{parse_date, take_digits};
use super::{Function, arguments, url};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::{Context, traversal};
use crate::value::{OpaqueType, text_part};

/// Its one part is its name.
static FORMAT: OpaqueType = OpaqueType::textual("kubernetes.NamedFormat");

struct Format {
    name: &'static str,
    /// The length of the regular expression that Kubernetes computes the cost from.
    pattern_length: u64,
    errors: fn(&str) -> Vec<String>,
}

macro_rules! formats {
    ($($name:literal, $length:literal, $errors:expr;)*) => {
        const FORMATS: &[Format] = &[$(Format { name: $name, pattern_length: $length, errors: $errors }),*];

        pub(super) const FUNCTIONS: &[Function] = &[
            Function::new(&["format::named(string) -> optional<Format>"], named),
            Function::own_cost(&["Format.validate(string) -> optional<list<string>>"], validate),
            $(Function::new(&[concat!("format::", $name, "() -> Format")], |cx, _| {
                Ok(FORMAT.wrap(cx.arena, &[Value::String($name)]))
            })),*
        ];
    };
}

formats! {
    "dns1123Label", 30, |text| name_errors(Naming::Label, text);
    "dns1123Subdomain", 60, |text| name_errors(Naming::Subdomain, text);
    "dns1035Label", 30, |text| name_errors(Naming::Label1035, text);
    "dns1123LabelPrefix", 30, |text| name_errors(Naming::Label, &as_prefix(text));
    "dns1123SubdomainPrefix", 60, |text| name_errors(Naming::Subdomain, &as_prefix(text));
    "dns1035LabelPrefix", 30, |text| name_errors(Naming::Label1035, &as_prefix(text));
    "qualifiedName", 60, qualified_name_errors;
    "labelValue", 40, label_value_errors;
    "uri", 1103, |text| url::check_request_uri(text).err().into_iter().collect();
    "uuid", 70, |text| require(is_uuid(text), "does not match the UUID format");
    "byte", 84, |text| require(is_base64(text), "invalid base64");
    "date", 71, |text| require(parse_date(text).is_some(), "invalid date");
    "datetime", 71, |text| require(is_datetime(text).is_some(), "invalid datetime");
}

/// Whether `text` fails the check that `format.named(name)` gives. An unknown format takes any text.
pub fn violates_format(name: &str, text: &str) -> bool {
    FORMATS.iter().any(|format| format.name == name && !(format.errors)(text).is_empty())
}

fn named<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [Value::String(name)]);
    let exists = FORMATS.iter().any(|format| format.name == name);
    Ok(cx.optional(exists.then(|| FORMAT.wrap(cx.arena, args))))
}

fn validate<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [format, subject @ Value::String(text)]);
    let name = text_part(FORMAT.parts(&format)?);
    let format = FORMATS.iter().find(|format| Some(format.name) == name).ok_or(NO_OVERLOAD)?;
    cx.charge(traversal(1 + subject.size().unwrap_or(0)) * format.pattern_length.div_ceil(4))?;
    let errors = (format.errors)(text);
    if errors.is_empty() {
        return Ok(Value::Optional(None));
    }
    let errors = errors.iter().map(|error| cx.string(error)).collect::<Outcome<'a, Vec<_>>>()?;
    let list = cx.list(errors)?;
    Ok(cx.optional(Some(list)))
}

fn require(valid: bool, error: &str) -> Vec<String> {
    if valid { Vec::new() } else { vec![error.to_owned()] }
}

/// The kinds of DNS name that Kubernetes names objects by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Label,
    Label1035,
    Subdomain,
}

const LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
    and must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const LABEL_1035: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
    start with an alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', \
    regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
    '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const NAME_PART: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with \
    an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', \
    regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, \
    '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  \
    or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";

pub(super) fn is_valid_name(naming: Naming, text: &str) -> bool {
    name_errors(naming, text).is_empty()
}

/// Whether `text` starts and ends with an `edge` character, and has only those and `inner` ones.
fn is_word(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || inner.contains(c))
}

fn is_label(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_name_part(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn length_errors(text: &str, most: usize) -> Vec<String> {
    let is_too_long = text.len() > most;
    Vec::from_iter(is_too_long.then(|| format!("must be no more than {most} characters")))
}

fn name_errors(naming: Naming, text: &str) -> Vec<String> {
    let is_subdomain = || text.split('.').all(is_label);
    let error = match naming {
        Naming::Label if is_label(text) => None,
        Naming::Label => Some(if is_subdomain() { "must not contain dots" } else { LABEL }),
        Naming::Label1035 => (!is_label(text) || text.starts_with(|c: char| c.is_ascii_digit()))
            .then_some(LABEL_1035),
        Naming::Subdomain => (!is_subdomain()).then_some(SUBDOMAIN),
    };
    let mut errors = length_errors(text, if naming == Naming::Subdomain { 253 } else { 63 });
    errors.extend(error.map(str::to_owned));
    errors
}

/// A prefix may end in a dash. Kubernetes replaces the dash, and the byte before it, with `a`.
fn as_prefix(text: &str) -> String {
    match text.as_bytes() {
        [kept @ .., _, b'-'] => format!("{}a", String::from_utf8_lossy(kept)),
        _ => text.to_owned(),
    }
}

pub(super) fn qualified_name_errors(text: &str) -> Vec<String> {
    let (prefix, name) =
        text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    if name.contains('/') {
        return vec![format!(
            "a qualified name {NAME_PART} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        )];
    }
    let of_prefix = match prefix {
        Some("") => vec!["must be non-empty".to_owned()],
        Some(prefix) => name_errors(Naming::Subdomain, prefix),
        None => Vec::new(),
    };
    let of_name = [
        require(!name.is_empty(), "must be non-empty"),
        length_errors(name, 63),
        require(is_name_part(name), NAME_PART),
    ];
    let of_prefix = of_prefix.iter().map(|error| format!("prefix part {error}"));
    of_prefix.chain(of_name.iter().flatten().map(|error| format!("name part {error}"))).collect()
}

pub(super) fn label_value_errors(text: &str) -> Vec<String> {
    [length_errors(text, 63), require(text.is_empty() || is_name_part(text), LABEL_VALUE)].concat()
}

/// Each dash is optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, width| {
        let rest = if width == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        let (group, rest) = rest.split_at_checked(width)?;
        group.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

fn is_base64(text: &str) -> bool {
    let digits = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// Looser than RFC 3339: any character may start the fraction, and the offset has no range.
fn is_datetime(text: &str) -> Option<()> {
    let lower = text.to_ascii_lowercase();
    let mut halves = lower.split('t');
    parse_date(halves.next()?)?;
    let (clock, rest) = halves.next()?.split_at_checked(8)?;
    let fraction = match rest.strip_suffix('z') {
        Some(fraction) => fraction,
        None => {
            let (fraction, zone) = rest.split_at_checked(rest.len().checked_sub(6)?)?;
            pairs_within(zone.strip_prefix(['+', '-'])?, &["99", "99"]).then_some(fraction)?
        }
    };
    let mut after_mark = fraction.chars();
    let fraction_fits = after_mark.next().is_none_or(|mark| {
        let (digits, rest) = take_digits(after_mark.as_str());
        mark != '\n' && !digits.is_empty() && rest.is_empty()
    });
    (fraction_fits && pairs_within(clock, &["23", "59", "59"])).then_some(())
}

/// Whether `text` is two-digit numbers between colons, each within its limit.
fn pairs_within(text: &str, limits: &[&str]) -> bool {
    let within = |(pair, limit): (&str, &&str)| {
        pair.len() == 2 && take_digits(pair).1.is_empty() && pair <= *limit
    };
    text.split(':').count() == limits.len() && text.split(':').zip(limits).all(within)
}
