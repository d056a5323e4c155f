//! What a rule is about. That decides whether it can refuse a cleanup, and whether an audit or a pod
//! template can tell its verdict.

use doorward_cel::{FieldRead, Global, Program, Variable};

use crate::spec::ResourceRule;
use crate::{CLEANUP_KEYS, Operation, Resource, Validation};

/// What the verdict of some expressions depends on.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    /// Whether it is about the object, and not about the change or who makes it. Only such a rule can
    /// have existing violations on a living object.
    pub is_the_object: bool,
    /// Whether it can tell the objects of an exact cleanup apart.
    pub sees_cleanups: bool,
    /// Whether it depends on who makes the request.
    pub(crate) needs_user: bool,
    /// Whether it names the object's name.
    pub(crate) needs_name: bool,
}

impl Subject {
    pub(crate) fn of<'p>(
        programs: impl IntoIterator<Item = &'p Program>,
        variables: &[Variable],
        rules: &[ResourceRule],
    ) -> Self {
        let (mut reads, mut uses_authorizer) = (Vec::new(), false);
        for program in programs {
            reads.extend(program.field_reads(variables));
            uses_authorizer |= program.uses_authorizer();
        }
        let namespaces = Resource { group: "", version: "v1", resource: "namespaces" };
        let may_be_namespace = rules.iter().any(|rule| {
            ["", "finalize", "status"]
                .iter()
                .any(|it| rule.covers(Operation::Update, namespaces, it, false))
        });
        let of = |global| reads.iter().filter(move |read| read.global == global);
        let sees_cleanups = |read: &FieldRead| {
            CLEANUP_KEYS.iter().any(|key| read.sees(&["metadata", key]))
                || may_be_namespace && read.sees(&["spec", "finalizers"])
        };
        // `dyn(request)` has both objects, and keeps them when the old one is judged by itself.
        let request_has = |key| of(Global::Request).any(|read| read.sees(&[key]));
        let begins =
            |read: &FieldRead, path: &[&str]| read.path.len() >= path.len() && read.sees(path);
        Self {
            needs_user: uses_authorizer || request_has("userInfo"),
            needs_name: of(Global::Object).any(|read| begins(read, &["metadata", "name"]))
                || of(Global::Request).any(|read| begins(read, &["name"])),
            is_the_object: of(Global::Object).next().is_some()
                && of(Global::OldObject).next().is_none()
                && !["userInfo", "object", "oldObject"].into_iter().any(request_has)
                && !uses_authorizer,
            sees_cleanups: of(Global::Object).any(sees_cleanups) || request_has("object"),
        }
    }
}

impl Validation {
    /// Whether it reads some of what the `later` expressions do, so that they may rely on its passing.
    /// Otherwise their errors have causes of their own, which a user could bring about.
    pub(crate) fn may_guard<'p>(
        &'p self,
        later: impl Iterator<Item = &'p Program> + Clone,
        variables: &[Variable],
    ) -> bool {
        let own = self.for_each.iter().chain(self.checks.iter().map(|it| &it.expression));
        let is_of_the_request = |it: &FieldRead| {
            !matches!(it.global, Global::Params | Global::Item | Global::Index | Global::Now)
        };
        let ours = Vec::from_iter(
            own.clone().flat_map(|it| it.field_reads(variables)).filter(is_of_the_request),
        );
        let overlaps = |theirs: FieldRead| {
            ours.iter().any(|it| {
                it.global == theirs.global && it.path.iter().zip(&theirs.path).all(|(a, b)| a == b)
            })
        };
        ours.is_empty()
            || own.clone().any(Program::uses_lookups) && later.clone().any(Program::uses_lookups)
            || later.flat_map(|it| it.field_reads(variables)).any(overlaps)
    }
}
