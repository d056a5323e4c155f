//! Label selectors, in the syntax of `kubectl --selector` or as Kubernetes' `LabelSelector` struct.

use std::iter::{self, Peekable};

use super::formats::{label_value_errors, qualified_name_errors};
use super::{Function, arguments};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::{Context, traversal};
use crate::value::text::excerpt;
use crate::value::{OpaqueType, text_part};
use crate::{Map, Value};

/// Its one part is its text, which is known to parse.
static SELECTOR: OpaqueType = OpaqueType::textual("doorward.LabelSelector");

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(&["labelSelector(string) -> LabelSelector"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        parse(text).map_err(|problem| cx.error("invalid label selector", problem))?;
        Ok(SELECTOR.wrap(cx.arena, args))
    })
    .passes(PARSING_PASSES),
    Function::new(&["labelSelector(map<string,A>) -> LabelSelector"], |cx, args| {
        arguments!(args => [selector]);
        let text = text_of(selector.as_map().ok_or(NO_OVERLOAD)?);
        let text = text.map_err(|problem| cx.error("invalid label selector", problem))?;
        cx.charge(traversal(PARSING_PASSES * text.len()))?;
        let text = cx.string(&text)?;
        Ok(SELECTOR.wrap(cx.arena, &[text]))
    }),
    Function::new(&["isLabelSelector(map<string,A>) -> bool"], |cx, args| {
        arguments!(args => [selector]);
        let text = text_of(selector.as_map().ok_or(NO_OVERLOAD)?);
        cx.charge(traversal(PARSING_PASSES * text.as_ref().map_or(MAX_REQUIREMENTS, String::len)))?;
        Ok(Value::Bool(text.is_ok()))
    }),
    Function::new(&["isLabelSelector(string) -> bool"], |_, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(parse(text).is_ok()))
    })
    .passes(PARSING_PASSES),
    Function::new(&["labelSelectorError(string) -> optional<string>"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        let problem = parse(text).err().map(|problem| cx.string(&problem)).transpose()?;
        Ok(cx.optional(problem))
    })
    .passes(PARSING_PASSES),
    Function::new(&["LabelSelector.operators() -> list<string>"], |cx, args| {
        arguments!(args => [selector]);
        let requirements = load(cx, selector)?;
        cx.list(requirements.iter().map(|requirement| Value::String(requirement.operator)))
    }),
    Function::new(&["LabelSelector.selects(map<string,string>) -> bool"], |cx, args| {
        arguments!(args => [selector, labels]);
        let labels = labels.as_map().ok_or(NO_OVERLOAD)?;
        let label = |key| labels.get(Value::String(key)).and_then(Value::as_str);
        Ok(Value::Bool(load(cx, selector)?.iter().all(|it| it.matches(label(it.key)))))
    }),
];

/// Parsing allocates for every few bytes, so it costs more than one pass.
const PARSING_PASSES: usize = 5;

/// The most keys and values in a struct, which bounds the work before its cost is known.
const MAX_REQUIREMENTS: usize = 10_000;

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];
const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

struct Requirement<'t> {
    key: &'t str,
    /// As it was written; `exists` for a bare key.
    operator: &'t str,
    values: Vec<&'t str>,
}

impl Requirement<'_> {
    fn matches(&self, label: Option<&str>) -> bool {
        let is_listed = || label.is_some_and(|label| self.values.contains(&label));
        let numbers = || Some((label?.parse::<i64>().ok()?, self.bound()?));
        match self.operator {
            "exists" => label.is_some(),
            "!" => label.is_none(),
            "!=" | "notin" => !is_listed(),
            "<" => numbers().is_some_and(|(label, bound)| label < bound),
            ">" => numbers().is_some_and(|(label, bound)| label > bound),
            _ => is_listed(),
        }
    }

    fn bound(&self) -> Option<i64> {
        self.values.first()?.parse().ok()
    }

    fn checked(self) -> Result<Self, String> {
        let invalid = |text, what| Err(format!("{} is not {what}", excerpt(text)));
        if !qualified_name_errors(self.key).is_empty() {
            return invalid(self.key, "a valid label key");
        }
        if let Some(value) = self.values.iter().find(|it| !label_value_errors(it).is_empty()) {
            return invalid(value, "a valid label value");
        }
        if matches!(self.operator, "<" | ">") && self.bound().is_none() {
            return invalid(self.key, "compared with an integer");
        }
        Ok(self)
    }
}

fn load<'a>(cx: &mut Context<'a, '_>, selector: Value<'a>) -> Outcome<'a, Vec<Requirement<'a>>> {
    let text = text_part(SELECTOR.parts(&selector)?).ok_or(NO_OVERLOAD)?;
    cx.charge(traversal(PARSING_PASSES * text.len()))?;
    parse(text).map_err(|problem| cx.error("invalid label selector", problem))
}

/// The text that selects what a `LabelSelector` struct does. Its keys and values are checked, so none
/// can be taken for a part of the syntax.
fn text_of<'a>(selector: Map<'a>) -> Result<String, String> {
    let member = |map: Map<'a>, key| map.get(Value::String(key)).filter(|it| !it.is_null());
    let wrong = |what: &str| format!("{what} has the wrong type");
    let mut parts_left = MAX_REQUIREMENTS;
    let mut text = |value: Option<Value<'a>>| {
        parts_left = parts_left.checked_sub(1).ok_or("it has too many keys and values")?;
        value.and_then(Value::as_str).ok_or_else(|| wrong("a key, an operator or a value"))
    };
    let is_known =
        |key: Value<'_>| matches!(key.as_str(), Some("matchLabels" | "matchExpressions"));
    // A plain map of labels would otherwise select everything.
    if !selector.iter().all(|(key, _)| is_known(key)) {
        return Err("it may have only `matchLabels` and `matchExpressions`".to_owned());
    }
    let mut requirements = Vec::new();
    if let Some(labels) = member(selector, "matchLabels") {
        for (key, value) in labels.as_map().ok_or_else(|| wrong("`matchLabels`"))?.iter() {
            let (key, values) = (text(Some(key))?, vec![text(Some(value))?]);
            requirements.push(Requirement { key, operator: "in", values }.checked()?);
        }
    }
    if let Some(terms) = member(selector, "matchExpressions") {
        for term in terms.as_list().ok_or_else(|| wrong("`matchExpressions`"))?.iter() {
            let term = term.as_map().ok_or_else(|| wrong("an expression"))?;
            let values = member(term, "values").unwrap_or(Value::List(&[]));
            let values = values.as_list().ok_or_else(|| wrong("`values`"))?.iter();
            let values = values.map(|value| text(Some(value))).collect::<Result<Vec<_>, _>>()?;
            let operator = match (text(member(term, "operator"))?, values.is_empty()) {
                ("In", false) => "in",
                ("NotIn", false) => "notin",
                ("Exists", true) => "exists",
                ("DoesNotExist", true) => "!",
                (other, _) => {
                    return Err(format!("{} is no operator for these values", excerpt(other)));
                }
            };
            requirements
                .push(Requirement { key: text(member(term, "key"))?, operator, values }.checked()?);
        }
    }
    let written = |Requirement { key, operator, values }| match operator {
        "exists" => key.to_owned(),
        "!" => format!("!{key}"),
        _ => format!("{key} {operator} ({})", values.join(",")),
    };
    Ok(requirements.into_iter().map(written).collect::<Vec<_>>().join(","))
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let text = rest.trim_start_matches(SPACES);
        let length = match text.find(|c| SYMBOLS.contains(&c) || SPACES.contains(&c)) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(text.len()),
        };
        let (token, after) = text.split_at_checked(length)?;
        rest = after;
        (!token.is_empty()).then_some(token)
    })
}

fn parse(text: &str) -> Result<Vec<Requirement<'_>>, String> {
    let mut parser = Parser(tokens(text).peekable());
    let mut requirements = Vec::new();
    while parser.0.peek().is_some() {
        if !requirements.is_empty() {
            parser.expect(&[","])?;
        }
        requirements.push(parser.requirement()?.checked()?);
    }
    Ok(requirements)
}

struct Parser<I: Iterator>(Peekable<I>);

impl<'t, I: Iterator<Item = &'t str>> Parser<I> {
    fn requirement(&mut self) -> Result<Requirement<'t>, String> {
        let negation = self.0.next_if_eq(&"!");
        let key = self.word().ok_or_else(|| self.expected("a label key"))?;
        if negation.is_some() || matches!(self.0.peek(), None | Some(&",")) {
            return Ok(Requirement { key, operator: negation.unwrap_or("exists"), values: vec![] });
        }
        let operator = self.expect(&["=", "==", "!=", "in", "notin", "<", ">"])?;
        let values = match operator {
            "in" | "notin" => self.set()?,
            _ => vec![self.word().unwrap_or_default()],
        };
        Ok(Requirement { key, operator, values })
    }

    /// Any value may be empty, so `()` holds one.
    fn set(&mut self) -> Result<Vec<&'t str>, String> {
        self.expect(&["("])?;
        let mut values = Vec::new();
        loop {
            values.push(self.word().unwrap_or_default());
            if self.expect(&[",", ")"])? == ")" {
                return Ok(values);
            }
        }
    }

    fn word(&mut self) -> Option<&'t str> {
        self.0.next_if(|token| !token.starts_with(SYMBOLS))
    }

    fn expect(&mut self, choices: &[&str]) -> Result<&'t str, String> {
        (self.0.next_if(|token| choices.contains(token)))
            .ok_or_else(|| self.expected(&format!("`{}`", choices.join("` or `"))))
    }

    fn expected(&mut self, what: &str) -> String {
        let found = self.0.peek().map_or_else(|| "the end".to_owned(), |it| excerpt(it));
        format!("expected {what}, found {found}")
    }
}
