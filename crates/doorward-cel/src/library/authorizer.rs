//! `authorizer`: builders that collect an [`AccessCheck`], and the decision on it.

use bumpalo::Bump;

use super::formats::{Naming, is_valid_name};
use super::{Function, arguments};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::{OpaqueType, key_order};
use crate::{AccessCheck, AccessTarget, Error, Principal, ResourceAttributes, Value};

/// Kubernetes' cost, which lets one expression make two checks.
pub(crate) const CHECK_COST: u64 = 350_000;

/// The parts of every builder. One that was not set is null.
#[derive(Clone, Copy)]
enum Part {
    AccountNamespace,
    AccountName,
    OfRequest,
    Path,
    Group,
    Resource,
    Subresource,
    Namespace,
    Name,
    FieldSelector,
    LabelSelector,
}

type Parts<'a> = [Value<'a>; Part::LabelSelector as usize + 1];

const fn opaque(name: &'static str) -> OpaqueType {
    OpaqueType {
        name,
        equal: |a, b| a.iter().zip(b).all(|(a, b)| key_order(a, b).is_eq()).into(),
        text: |_| None,
    }
}

static AUTHORIZER: OpaqueType = opaque("kubernetes.authorization.Authorizer");
static PATH: OpaqueType = opaque("kubernetes.authorization.PathCheck");
static GROUP: OpaqueType = opaque("kubernetes.authorization.GroupCheck");
static RESOURCE: OpaqueType = opaque("kubernetes.authorization.ResourceCheck");
/// Its parts are whether it allows, the reason, and the error or null.
static DECISION: OpaqueType = opaque("kubernetes.authorization.Decision");

macro_rules! resource_setter {
    ($name:literal, $part:expr) => {
        Function::new(
            &[concat!("ResourceCheck.", $name, "(string) -> ResourceCheck")],
            |cx, args| set(cx, args, &RESOURCE, $part, &RESOURCE),
        )
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(&["Authorizer.serviceAccount(string, string) -> Authorizer"], service_account),
    Function::new(&["Authorizer.path(string) -> PathCheck"], |cx, args| {
        refuse_blank(args, &"path must not be empty")?;
        set(cx, args, &AUTHORIZER, Part::Path, &PATH)
    }),
    Function::new(&["Authorizer.group(string) -> GroupCheck"], |cx, args| {
        set(cx, args, &AUTHORIZER, Part::Group, &GROUP)
    }),
    Function::new(&["GroupCheck.resource(string) -> ResourceCheck"], |cx, args| {
        refuse_blank(args, &"resource must not be empty")?;
        set(cx, args, &GROUP, Part::Resource, &RESOURCE)
    }),
    resource_setter!("subresource", Part::Subresource),
    resource_setter!("namespace", Part::Namespace),
    resource_setter!("name", Part::Name),
    resource_setter!("fieldSelector", Part::FieldSelector),
    resource_setter!("labelSelector", Part::LabelSelector),
    Function::own_cost(
        &["PathCheck.check(string) -> Decision", "ResourceCheck.check(string) -> Decision"],
        check,
    ),
    Function::new(&["Decision.allowed() -> bool"], |_, args| {
        decision(args).map(|[allowed, ..]| allowed)
    }),
    Function::new(&["Decision.reason() -> string"], |_, args| {
        decision(args).map(|[_, reason, _]| reason)
    }),
    Function::new(&["Decision.errored() -> bool"], |_, args| {
        decision(args).map(|[.., error]| Value::Bool(!error.is_null()))
    }),
    Function::new(&["Decision.error() -> string"], |_, args| {
        decision(args).map(|[.., error]| Value::String(error.as_str().unwrap_or_default()))
    }),
];

/// The value of `authorizer`, or of `authorizer.requestResource`.
pub(crate) fn root(arena: &Bump, request_resource: bool) -> Value<'_> {
    let unset: Parts<'_> = [Value::Null; _];
    let parts = with(unset, Part::OfRequest, Value::Bool(request_resource));
    if request_resource { &RESOURCE } else { &AUTHORIZER }.wrap(arena, &parts)
}

fn with<'a>(mut parts: Parts<'a>, part: Part, value: Value<'a>) -> Parts<'a> {
    if let Some(slot) = parts.get_mut(part as usize) {
        *slot = value;
    }
    parts
}

fn parts<'a>(kind: &'static OpaqueType, builder: Value<'a>) -> Outcome<'a, Parts<'a>> {
    kind.parts(&builder)?.try_into().map_err(|_| NO_OVERLOAD)
}

fn refuse_blank(args: &[Value<'_>], message: &'static &'static str) -> Outcome<'static, ()> {
    match args {
        [_, Value::String(text)] if text.trim().is_empty() => Err(Error::text(message)),
        _ => Ok(()),
    }
}

fn set<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    from: &'static OpaqueType,
    part: Part,
    to: &'static OpaqueType,
) -> Outcome<'a> {
    arguments!(args => [builder, text @ Value::String(_)]);
    cx.reserve(size_of::<Parts<'_>>())?;
    Ok(to.wrap(cx.arena, &with(parts(from, builder)?, part, text)))
}

fn service_account<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [builder, Value::String(namespace), Value::String(name)]);
    let parts =
        with(parts(&AUTHORIZER, builder)?, Part::AccountNamespace, Value::String(namespace));
    if !is_valid_name(Naming::Subdomain, name) {
        return Err(Error::text(&"Invalid service account name"));
    }
    if !is_valid_name(Naming::Label, namespace) {
        return Err(Error::text(&"Invalid service account namespace"));
    }
    Ok(AUTHORIZER.wrap(cx.arena, &with(parts, Part::AccountName, Value::String(name))))
}

fn check<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [builder, Value::String(verb)]);
    let parts = parts(&PATH, builder).or_else(|_| parts(&RESOURCE, builder))?;
    let text = |part: Part| parts.get(part as usize).and_then(|value| value.as_str());
    let attributes = ResourceAttributes {
        group: text(Part::Group),
        resource: text(Part::Resource),
        subresource: text(Part::Subresource),
        namespace: text(Part::Namespace),
        name: text(Part::Name),
        field_selector: text(Part::FieldSelector),
        label_selector: text(Part::LabelSelector),
    };
    let target = match (text(Part::Path), parts.get(Part::OfRequest as usize)) {
        (Some(_), _) if verb.trim().is_empty() => return Err(Error::text(&"must specify verb")),
        (Some(path), _) => AccessTarget::Path(path),
        (None, Some(Value::Bool(true))) => AccessTarget::RequestResource(attributes),
        (None, _) => AccessTarget::Resource(attributes),
    };
    let principal = match text(Part::AccountNamespace).zip(text(Part::AccountName)) {
        Some((namespace, name)) => Principal::ServiceAccount { namespace, name },
        None => Principal::Requester,
    };
    cx.charge(CHECK_COST)?;
    let answer = cx.host.authorize(&AccessCheck { principal, verb, target })?;
    let error = answer.error.map_or(Value::Null, Value::String);
    Ok(DECISION.wrap(cx.arena, &[Value::Bool(answer.allowed), Value::String(answer.reason), error]))
}

fn decision<'a>(args: &[Value<'a>]) -> Outcome<'a, [Value<'a>; 3]> {
    arguments!(args => [value]);
    DECISION.parts(&value)?.try_into().map_err(|_| NO_OVERLOAD)
}
