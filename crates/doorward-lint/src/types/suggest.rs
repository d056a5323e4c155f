//! The nearest right name, for a field or a value that a type does not have.

use std::collections::{BTreeSet, VecDeque};

use doorward_manifest::nearest;
use doorward_schema::{Node, NodeKind};

use super::{Class, Presence, Ty};
use crate::finding::{did_you_mean, listed};

/// How many types are searched for a field that was selected at the wrong level.
const MAX_SEARCHED: usize = 400;

/// The message and the help for `name`, which none of `types` has. `owner` is how they are written.
pub(crate) fn explain_unknown_field(
    owner: &str,
    name: &str,
    types: &[&Ty<'_>],
) -> (String, Option<String>) {
    if types.iter().any(|ty| ty.member(name).presence == Presence::NotKept) {
        let help = "add it to the lookup's `fields`".to_owned();
        return (format!("the field `{name}` of {owner} is not kept"), Some(help));
    }
    let class = types.iter().map(|ty| ty.class()).reduce(Class::or).unwrap_or(Class::MAP);
    if !class.overlaps(Class::MAP) {
        let help =
            (class == Class::LIST).then(|| "go through its items, as in `.all(x, …)`".to_owned());
        return (format!("{owner} is {class}, and has no field `{name}`"), help);
    }
    let described = || {
        types.iter().flat_map(|ty| ty.alternatives()).filter_map(|ty| match ty {
            Ty::Schema(described) => Some(described),
            _ => None,
        })
    };
    let kinds: BTreeSet<_> =
        described().map(|it| it.resource.kind_name()).filter(|it| !it.is_empty()).collect();
    let place =
        if kinds.is_empty() { String::new() } else { format!(" in {}", listed(kinds, "or")) };
    let names: BTreeSet<&str> = types.iter().flat_map(|ty| ty.field_names()).collect();
    let same_but_for_case =
        names.iter().copied().find(|it| it.eq_ignore_ascii_case(name)).map(did_you_mean);
    let below =
        || find_below(described().filter_map(|it| it.node), name).map(|path| did_you_mean(&path));
    let misspelt = || nearest(name, names.iter().copied());
    let is_close = |meant: &&str| strsim::osa_distance(meant, name) <= 2;
    let extended = || names.iter().copied().find(|it| it.starts_with(name) || name.starts_with(it));
    let help = same_but_for_case
        .or_else(|| misspelt().filter(is_close).map(did_you_mean))
        .or_else(below)
        .or_else(|| misspelt().or_else(extended).map(did_you_mean))
        .or_else(|| (!names.is_empty()).then(|| format!("it has {}", listed(&names, "and"))));
    (format!("{owner} has no field `{name}`{place}"), help)
}

/// The shortest path from one of `roots`, through structs alone, to a field called `name`.
fn find_below<'s>(roots: impl Iterator<Item = Node<'s>>, name: &str) -> Option<String> {
    let mut pending: VecDeque<_> = roots.map(|node| (String::new(), node)).collect();
    for _ in 0..MAX_SEARCHED {
        let (path, node) = pending.pop_front()?;
        if node.field(name).is_some() {
            return Some(path + name);
        }
        let fields = node.field_names().filter_map(|field| Some((field, node.field(field)?.0)));
        let structs = fields.filter(|(_, inner)| matches!(inner.kind(), NodeKind::Struct { .. }));
        pending.extend(structs.map(|(field, inner)| (format!("{path}{field}."), inner)));
    }
    None
}

/// Whether a value of `ty` can be the string `text`. If not, the error has the one that is meant.
///
/// A later Kubernetes may allow more strings, so only one that is close to a known one counts as wrong.
/// `None` if nothing is known either way.
pub(crate) fn misspelt_choice(ty: &Ty<'_>, text: &str) -> Option<Result<(), String>> {
    let mut choices: Vec<&str> = Vec::new();
    for ty in ty.alternatives() {
        match ty {
            Ty::Schema(it) if it.node.is_some_and(|node| node.choices().next().is_some()) => {
                choices.extend(it.node.into_iter().flat_map(Node::choices));
            }
            _ if !ty.class().overlaps(Class::STRING) => {}
            _ => match ty.as_constant() {
                Some(constant) => choices.push(constant),
                None => return Some(Ok(())),
            },
        }
    }
    if choices.contains(&text) {
        return Some(Ok(()));
    }
    let is_word = text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_meant = |choice: &&str| {
        let [text, choice] = [text, choice].map(str::to_lowercase);
        text == choice
            || choice.strip_suffix('s') == Some(&text)
            || is_word && strsim::osa_distance(&text, &choice) == 1
    };
    choices.into_iter().find(is_meant).map(|meant| Err(meant.to_owned()))
}
