//! Which mutations the API server is known to make as the engine does.
//!
//! There nothing checks a result, a struct in a JSON Patch can crash the handler, and an apply
//! configuration fails on any object with a repeated list key. So a mutation is placed only if its
//! source shows what it writes, and always as a JSON Patch of plain values.

mod footprint;
mod merge;
mod stored;

use doorward_cel::{Outline, Program};
use doorward_core::Policy;
use doorward_core::spec::{PatchType, ReinvocationPolicy};
use doorward_json::unescape_pointer_token;

pub(crate) use self::footprint::Footprint;
use crate::requests::MatchedRequests;

/// The first version whose MutatingAdmissionPolicy was compared with the engine.
pub(crate) const KNOWN_SINCE: u32 = 34;

const COMPUTED: &str =
    "computes what it writes, and the API server would not check that it is stored whole";
const NOT_REPEATABLE: &str = "might not give the same result if it ran twice, as it does while it moves to or from the API server";

type Checked<T = ()> = Result<T, &'static str>;

/// One operation of a JSON Patch.
struct PatchOperation {
    op: String,
    path: Vec<String>,
    value: Option<Outline>,
}

impl PatchOperation {
    fn read(operation: &Outline) -> Option<Self> {
        let text = |key| match operation.member(key)? {
            Outline::Constant(text) => text.root().as_str().map(str::to_owned),
            _ => None,
        };
        let pointer = text("path")?;
        let steps = pointer.strip_prefix('/')?.split('/');
        let path = steps.map(|step| unescape_pointer_token(step).into_owned()).collect();
        Some(Self { op: text("op")?, path, value: operation.member("value") })
    }

    /// The operations of each patch that a program can yield.
    fn alternatives(program: &Program, policy: &Policy) -> Option<Vec<Vec<Self>>> {
        let read = |patch: &Outline| patch.items()?.iter().map(Self::read).collect();
        program.outlines(&policy.variables)?.iter().map(read).collect()
    }
}

/// Why none of a policy's mutations can be placed, whatever they say.
pub(crate) fn check_policy(policy: &Policy, requests: &MatchedRequests<'_>) -> Checked {
    // These two are served by other parts of the API server, like custom resources.
    const DELEGATED: [&str; 2] = ["apiservices", "customresourcedefinitions"];
    let mut resources = requests.resources.iter();
    if policy.reinvocation_policy == ReinvocationPolicy::IfNeeded {
        Err(
            "its reinvocationPolicy is IfNeeded, and the API server would run it again at other times",
        )
    } else if resources.clone().any(|it| it.is_subresource) {
        Err("it is for a subresource, which stores only a part of the object")
    } else if resources.any(|it| it.schema.is_none() || DELEGATED.contains(&&*it.resource)) {
        Err(
            "it can match a custom resource, which the API server cannot mutate in the first seconds after its definition is made",
        )
    } else {
        Ok(())
    }
}

/// The JSON Patch to place for a mutation. `translate` gives its own source for the API server.
pub(crate) fn json_patch(
    policy: &Policy,
    (patch_type, program): &(PatchType, Program),
    requests: &MatchedRequests<'_>,
    translate: impl FnOnce() -> Checked<String>,
) -> Checked<String> {
    let checkers = stored::checkers(policy, requests);
    if *patch_type == PatchType::ApplyConfiguration {
        let outlines = program.outlines(&policy.variables).ok_or(COMPUTED)?;
        let [configuration] = &outlines[..] else { return Err(merge::NOT_PLAIN) };
        checkers.iter().try_for_each(|checker| checker.configuration(configuration))?;
        return merge::as_json_patch(configuration);
    }
    let source = translate()?;
    if program.builds_objects() {
        return Err("has an Object in a JSON Patch, on which the API server can fail; write a map");
    }
    let alternatives = PatchOperation::alternatives(program, policy).ok_or(COMPUTED)?;
    for operation in alternatives.iter().flatten() {
        checkers.iter().try_for_each(|checker| checker.operation(operation))?;
        check_repeatable(operation, policy.mutations.len())?;
    }
    Ok(source)
}

/// The API server drops an empty value after each mutation, so what comes next would not find it.
fn check_repeatable(
    PatchOperation { op, path, value }: &PatchOperation,
    mutations: usize,
) -> Checked {
    let is_empty =
        matches!(value, Some(Outline::Constant(it)) if doorward_core::is_empty_value(it.root()));
    let is_found_later = op == "add" && mutations == 1;
    if path.last().is_some_and(|step| is_index(step)) || is_empty && !is_found_later {
        return Err(NOT_REPEATABLE);
    }
    Ok(())
}

/// Checks that a second run of a policy's mutations changes nothing.
pub(crate) fn check_idempotent(policy: &Policy) -> Result<(), String> {
    footprint::not_idempotent(policy)
        .map_or(Ok(()), |index| Err(format!("mutations[{index}] {NOT_REPEATABLE}")))
}

fn is_index(step: &str) -> bool {
    step == "-" || step.parse::<isize>().is_ok()
}

/// The members of a map, whether it is constant or not.
fn members(outline: &Outline) -> Option<Vec<(String, Outline)>> {
    let keys: Vec<String> = match outline {
        Outline::Map(members) => members.keys().cloned().collect(),
        Outline::Constant(it) => {
            it.root().as_object()?.iter().map(|(key, _)| key.to_owned()).collect()
        }
        _ => return None,
    };
    keys.into_iter().map(|key| Some((key.clone(), outline.member(&key)?))).collect()
}

/// Each value below `path` that is no map, with its own path.
fn leaves(path: &[String], outline: &Outline) -> Vec<(Vec<String>, Outline)> {
    let Some(members) = members(outline) else { return vec![(path.to_vec(), outline.clone())] };
    members
        .into_iter()
        .flat_map(|(key, member)| leaves(&[path, &[key]].concat(), &member))
        .collect()
}
