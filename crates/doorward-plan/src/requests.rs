//! What is known of every request that some rules match.

use doorward_cel::{Global, KnownField, Requests, ValueType};
use doorward_core::spec::{ResourceRule, RuleScope};
use doorward_core::{Operation, Phase};
use doorward_schema::{Catalog, Schema};

use crate::conditions::{HOLDER_OF_NAME, Naming};
use crate::lifelines::REVIEW_GROUPS;
use crate::rules::{is_wildcard, split};

/// The API server refuses an object with a longer name or label, whatever admission says of it.
const MAX_NAME_CHARS: u64 = 253;
const MAX_LABEL_CHARS: u64 = 63;

/// What the cost of reading `userInfo` is estimated for. An authenticator fills it, and not the user.
const USER_INFO_SIZE: u64 = 256;

/// The groups whose names need only be path segments, and so have any length.
const LONG_NAMES: [&str; 3] = ["*", "certificates.k8s.io", "rbac.authorization.k8s.io"];

/// One resource that the rules match.
pub(crate) struct Matched {
    pub(crate) resource: String,
    /// The schema, if it is a built-in resource, or a subresource that is sent the same kind.
    pub(crate) schema: Option<Schema>,
    pub(crate) is_subresource: bool,
    is_namespaced: bool,
    may_connect: bool,
}

/// The requests that some rules match in one phase.
pub(crate) struct MatchedRequests<'r> {
    pub(crate) resources: Vec<Matched>,
    pub(crate) rules: &'r [ResourceRule],
    pub(crate) phase: Phase,
    naming: Naming,
}

impl<'r> MatchedRequests<'r> {
    pub(crate) fn new(rules: &'r [ResourceRule], phase: Phase, naming: Naming) -> Self {
        let (catalog, mut resources) = (Catalog::builtin(), Vec::new());
        for rule in rules {
            let patterns = rule.resources.iter().map(|pattern| split(pattern));
            for (group, (resource, subresource)) in
                rule.api_groups.iter().flat_map(|group| patterns.clone().map(move |it| (group, it)))
            {
                let is_subresource = !subresource.is_empty();
                let matched = |schema: Option<Schema>, is_namespaced| Matched {
                    resource: resource.to_owned(),
                    schema,
                    is_subresource,
                    is_namespaced: is_namespaced || rule.scope == RuleScope::Namespaced,
                    may_connect: is_subresource && rule.covers_operation(Operation::Connect),
                };
                let versions = &rule.api_versions;
                let kinds = catalog.iter().filter(|kind| {
                    (kind.group == *group && kind.plural == resource)
                        && (is_wildcard(versions) || versions.contains(&kind.version))
                });
                let known: Vec<_> = kinds
                    .map(|it| {
                        let is_own_kind = !is_subresource
                            || it.subresource(subresource).is_some_and(|sent| sent.kind == it.kind);
                        let schema = catalog.schema(group, &it.version, &it.kind);
                        matched(schema.filter(|_| is_own_kind), it.namespaced)
                    })
                    .collect();
                resources.extend(if known.is_empty() { vec![matched(None, false)] } else { known });
            }
        }
        Self { resources, rules, phase, naming }
    }

    pub(crate) fn are_namespaced(&self) -> bool {
        self.resources.iter().all(|it| it.is_namespaced)
    }

    pub(crate) fn covers(&self, operation: Operation) -> bool {
        self.rules.iter().any(|rule| rule.covers_operation(operation))
    }

    fn has_group(&self, groups: &[&str]) -> bool {
        self.rules.iter().flat_map(|rule| &rule.api_groups).any(|it| groups.contains(&it.as_str()))
    }

    fn name(&self, is_stored: bool) -> KnownField {
        // A name is generated after mutation, and a review has none.
        let is_given = self.phase == Phase::Validate
            && !self.has_group(&["*"])
            && !self.has_group(&REVIEW_GROUPS)
            && !self.resources.iter().any(|it| it.is_subresource);
        KnownField {
            is_present: is_stored || is_given || !self.covers(Operation::Create),
            max_size: (!self.has_group(&LONG_NAMES)).then_some(MAX_NAME_CHARS),
            ..of_type(ValueType::String)
        }
    }

    fn request_field(&self, path: &[&str]) -> Option<KnownField> {
        let present = |ty| KnownField { is_present: true, ..of_type(ty) };
        let short = |known| KnownField { max_size: Some(MAX_NAME_CHARS), ..known };
        let of_user = |known| KnownField { max_size: Some(USER_INFO_SIZE), ..known };
        Some(match path {
            [] | ["kind" | "resource" | "requestKind" | "requestResource" | "userInfo"] => {
                present(ValueType::Map)
            }
            ["operation"] | ["kind" | "resource" | "requestKind" | "requestResource", _] => {
                short(present(ValueType::String))
            }
            ["subResource" | "requestSubResource"] => short(of_type(ValueType::String)),
            ["dryRun"] => present(ValueType::Bool),
            ["namespace"] => {
                let is_present = self.are_namespaced();
                short(KnownField { is_present, ..of_type(ValueType::String) })
            }
            ["name"] => {
                let name = self.name(false);
                let may_lack = self.covers(Operation::Delete) && self.naming == Naming::AsSent;
                KnownField { is_present: name.is_present && !may_lack, ..name }
            }
            ["userInfo", "username"] | ["userInfo", "groups", _] => {
                of_user(present(ValueType::String))
            }
            ["userInfo", "groups"] => of_user(present(ValueType::List)),
            ["userInfo", "uid"] => of_user(of_type(ValueType::String)),
            ["userInfo", "extra"] => of_type(ValueType::Map),
            ["userInfo", "extra", _] => of_type(ValueType::List),
            ["userInfo", "extra", _, _] => of_type(ValueType::String),
            ["options", ..] => KnownField::default(),
            _ => return None,
        })
    }

    fn object_field(&self, global: Global, path: &[String]) -> KnownField {
        let (untyped, is_metadata) =
            (Schema::untyped(), path.first().is_some_and(|it| it == "metadata"));
        let of = |matched: &Matched| match &matched.schema {
            Some(schema) => schema.known_field(path),
            None if is_metadata => KnownField { is_present: false, ..untyped.known_field(path) },
            None => KnownField::default(),
        };
        let known = self.resources.iter().map(of).reduce(KnownField::or).unwrap_or_default();
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => of_type(ValueType::Map),
            // The options of a CONNECT have no metadata.
            ["metadata"] => KnownField {
                is_present: !self.resources.iter().any(|it| it.may_connect),
                ..of_type(ValueType::Map)
            },
            ["metadata", "name"] => self.name(global == Global::OldObject),
            ["metadata", "namespace"] => KnownField { max_size: Some(MAX_NAME_CHARS), ..known },
            ["metadata", "labels", _] => KnownField { max_size: Some(MAX_LABEL_CHARS), ..known },
            _ => known,
        }
    }
}

impl Requests for MatchedRequests<'_> {
    fn field(&self, global: Global, path: &[String]) -> Option<KnownField> {
        match global {
            Global::Object | Global::OldObject => Some(self.object_field(global, path)),
            Global::Request => self.request_field(&Vec::from_iter(path.iter().map(String::as_str))),
            _ => None,
        }
    }

    fn operations_without(&self, global: Global) -> Vec<&'static str> {
        let may_connect = self.resources.iter().any(|it| it.may_connect);
        let (operation, connects) = match global {
            Global::Object => (Operation::Delete, false),
            Global::OldObject => (Operation::Create, may_connect),
            _ => return Vec::new(),
        };
        let operations =
            [self.covers(operation).then_some(operation), connects.then_some(Operation::Connect)];
        operations.into_iter().flatten().map(Operation::as_str).collect()
    }

    fn holder_of_name(&self) -> Option<&str> {
        (self.naming == Naming::ByObject && self.covers(Operation::Delete))
            .then_some(HOLDER_OF_NAME)
    }
}

fn of_type(ty: ValueType) -> KnownField {
    KnownField { ty: Some(ty), ..KnownField::default() }
}
