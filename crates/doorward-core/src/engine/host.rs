//! What CEL expressions see of the request and the cluster.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use doorward_cel::{
    AccessCheck, AccessDecision, AccessTarget, Error, Global, Host, LookupCall, Principal, Unknown,
    Value,
};
use doorward_json::{Document, Json};

use super::clock::Clock;
use super::reads::Reads;
use super::{Judged, Purpose};
use crate::cluster::{LookupError, Query, Scope, Select, Target, identity};
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::{LookedUpKind, Lookup, NAMESPACE_OBJECT};
use crate::review::Request;
use crate::serializable::Read;
use crate::spec::{Consistency, LabelSelector};
use crate::{KindRef, Operation, Policy, User};

/// The CEL environment of one policy, for one binding and one parameter object.
pub(super) struct PolicyHost<'a> {
    pub(super) arena: &'a Bump,
    pub(super) policy: &'a Policy,
    pub(super) request: &'a Request<'a>,
    pub(super) purpose: Purpose,
    pub(super) judged: Judged<'a>,
    pub(super) reads: &'a Reads<'a>,
    pub(super) clock: &'a Clock,
    pub(super) params: Json<'a>,
    /// The object with the mutations so far.
    pub(super) object: Cell<Json<'a>>,
    /// `index` and `item`, inside `forEach`.
    pub(super) entry: Cell<(Value<'a>, Value<'a>)>,
    /// Kubernetes gives the `matchConditions` of its own kinds no `namespaceObject`.
    pub(super) hides_namespace: Cell<bool>,
}

impl<'a> Host<'a> for PolicyHost<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        Ok(match global {
            Global::Object => Value::from_json(self.object.get()),
            Global::OldObject => Value::from_json(self.request.old_object),
            Global::Request => Value::from_json(self.request.json),
            Global::Params => Value::from_json(self.params),
            Global::NamespaceObject => self.namespace_object()?,
            Global::Index => self.entry.get().0,
            Global::Item => self.entry.get().1,
            Global::Now => Value::Timestamp(self.request.time.into()),
        })
    }

    fn lookup(&self, lookup: usize, call: LookupCall<'a>) -> Result<&'a [Value<'a>], Unknown> {
        let Some(lookup) = self.policy.lookups.get(lookup) else { return Ok(&[]) };
        let mut found = ArenaVec::new_in(self.arena);
        let (consistency, mut unknown) = (self.consistency(lookup), None);
        for kind in &lookup.kinds {
            let Some(query) = query(kind, call, consistency) else { continue };
            if consistency == Consistency::Serializable && self.is_serialized() {
                self.reads.footprint.borrow_mut().reads.push(Read::of(kind, &query));
            }
            let is_other = |object: &&Arc<Document>| !self.is_being_created(&kind.kind, object);
            // The others are asked even after one is unknown, so that one round fetches all.
            let mut ask = |query: &Query<'_>| match self.reads.objects(
                query,
                kind.fields.as_ref(),
                lookup.is_optional,
            ) {
                Ok(objects) => found.extend(
                    objects.iter().filter(is_other).map(|object| (object, kind.fields.as_ref())),
                ),
                Err(token) => unknown = unknown.or(Some(token)),
            };
            if lookup.namespaces.is_empty() {
                ask(&query);
                continue;
            }
            let limited = limited(&query, &lookup.namespaces);
            limited.map_err(|error| self.reads.refuse(&query, error))?.for_each(|it| ask(&it));
        }
        if lookup.kinds.len() > 1 {
            found.sort_by_key(|(object, _)| identity(object));
        }
        let values = found.into_iter().map(|(object, fields)| match fields {
            Some(fields) => Value::projected(self.arena, object.root(), fields),
            None => Value::from_json(object.root()),
        });
        unknown.map_or_else(|| Ok(&*self.arena.alloc_slice_fill_iter(values)), Err)
    }

    fn authorize(&self, check: &AccessCheck<'a>) -> Result<AccessDecision<'a>, Unknown> {
        let user = match check.principal {
            Principal::Requester => self.request.user(),
            Principal::ServiceAccount { namespace, name } => User::service_account(namespace, name),
        };
        let access = self.reads.review_access(user, check.verb, self.target(check.target))?;
        let text = |text: &str| &*self.arena.alloc_str(text);
        Ok(AccessDecision {
            allowed: access.allowed,
            reason: text(&access.reason),
            error: access.error.as_deref().map(text),
        })
    }

    fn interrupted(&self, _: u64) -> bool {
        self.clock.should_stop()
    }
}

impl<'a> PolicyHost<'a> {
    /// A template's pod is never stored, so it is not ordered among the writes.
    pub(super) fn is_serialized(&self) -> bool {
        self.reads.is_serialized && matches!(self.judged, Judged::Object)
    }

    /// How a lookup is read for this request. The handler reads no snapshot.
    #[inline]
    fn consistency(&self, lookup: &Lookup) -> Consistency {
        match lookup.consistency {
            Consistency::Serializable if lookup.is_explicit || self.is_serialized() => {
                Consistency::Serializable
            }
            Consistency::Strong => Consistency::Strong,
            _ => Consistency::Cached,
        }
    }

    /// An audit judges a stored object as its creation, before which no lookup would have found it.
    #[inline]
    fn is_being_created(&self, kind: &KindRef, found: &Document) -> bool {
        self.purpose == Purpose::Audit && self.request.operation == Operation::Create && {
            let ((group, _, name), own) = (self.request.kind(), self.request.object);
            (kind.group(), kind.kind()) == (group, name)
                && identity(found)
                    == ["namespace", "name"].map(|key| own.text_at(&["metadata", key])).into()
        }
    }

    fn namespace_object(&self) -> Result<Value<'a>, Unknown> {
        if self.hides_namespace.get() || !self.request.is_namespaced() {
            return Ok(Value::Null);
        }
        let name = self.request.namespace;
        self.reads.mark_confidential();
        let found = self.reads.namespace(name, &NAMESPACE_OBJECT, Consistency::Cached)?;
        Ok(Value::from_json(found.unwrap_or_else(|| {
            // A cluster made of files need not list every namespace.
            let bare = serde_json::json!({"metadata": {"name": name, "labels": {NAMESPACE_NAME_LABEL: name}}});
            self.reads.hold(Document::from_value(&bare).unwrap_or_default())
        })))
    }

    fn target(&self, target: AccessTarget<'_>) -> Target {
        let Request { requested, subresource, namespace, requested_name: name, .. } = *self.request;
        let (given, [group, resource, subresource, namespace, name]) = match target {
            AccessTarget::Path(path) => return Target::Path(path.to_owned()),
            AccessTarget::Resource(given) => (given, [""; 5]),
            AccessTarget::RequestResource(given) => {
                (given, [requested.group, requested.resource, subresource, namespace, name])
            }
        };
        Target::Resource {
            group: given.group.unwrap_or(group).to_owned(),
            resource: given.resource.unwrap_or(resource).to_owned(),
            subresource: given.subresource.unwrap_or(subresource).to_owned(),
            namespace: given.namespace.unwrap_or(namespace).to_owned(),
            name: given.name.unwrap_or(name).to_owned(),
            field_selector: given.field_selector.unwrap_or_default().to_owned(),
            label_selector: given.label_selector.unwrap_or_default().to_owned(),
        }
    }
}

fn query<'q>(
    kind: &'q LookedUpKind,
    call: LookupCall<'q>,
    consistency: Consistency,
) -> Option<Query<'q>> {
    let (namespace, select, assumes) = match call {
        LookupCall::Get { namespace, name } => {
            (namespace, Select::Name(name.into()), namespace.is_empty().then_some(Scope::Cluster))
        }
        LookupCall::List { namespace, labels } => {
            let match_labels =
                labels.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
            let selector = LabelSelector { match_labels, ..LabelSelector::default() };
            (namespace, Select::Labels(Cow::Owned(selector)), None)
        }
        LookupCall::By { index, key } => {
            ("", Select::Key(Cow::Borrowed(kind.indexes.get(index)?), key.into()), None)
        }
    };
    let (kind, namespace) = (Cow::Borrowed(&kind.kind), namespace.into());
    Some(Query { kind, namespace, is_limited: false, select, assumes, consistency })
}

/// The queries that stand for one of a lookup that reads only these namespaces.
fn limited<'q>(
    query: &'q Query<'q>,
    namespaces: &'q [Arc<str>],
) -> Result<impl Iterator<Item = Query<'q>>, LookupError> {
    let asked =
        namespaces.iter().filter(|it| query.namespace.is_empty() || ***it == query.namespace);
    if query.assumes == Some(Scope::Cluster) {
        return Err(LookupError::WrongScope(Scope::Namespaced));
    }
    asked.clone().next().ok_or(LookupError::OtherNamespace)?;
    Ok(asked.map(|namespace| Query {
        kind: Cow::Borrowed(&*query.kind),
        namespace: Cow::Borrowed(&**namespace),
        is_limited: true,
        select: query.select.borrowed(),
        assumes: Some(Scope::Namespaced),
        consistency: query.consistency,
    }))
}

/// The CEL environment of an expression that sees one object and no cluster.
pub struct ObjectHost<'a> {
    /// `object`.
    pub object: Value<'a>,
    /// `params`.
    pub params: Value<'a>,
    /// `now()`, which is null where an expression may not call it.
    pub now: Value<'a>,
}

impl<'a> Host<'a> for ObjectHost<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        Ok(match global {
            Global::Object => self.object,
            Global::Params => self.params,
            Global::Now => self.now,
            _ => Value::Null,
        })
    }
}
