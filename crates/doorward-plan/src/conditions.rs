//! Writes CEL for the API server. It keeps to what Kubernetes 1.28 has, so no optionals.

use doorward_cel::string_literal;
use doorward_core::spec::{NamedExpression, ResourceRule, RuleOperation, RuleScope};
use doorward_core::{Operation, Policy};
use doorward_schema::EVENT_GROUPS;

use crate::rules::{intersection, is_wildcard, overlaps, rule, split};
use crate::{Instance, lifelines};

// The API server leaves an empty field out of `request`.
const NAME: &str = r#"(has(request.name) ? request.name : "")"#;
pub(crate) const NAMESPACE: &str = r#"(has(request.namespace) ? request.namespace : "")"#;
pub(crate) const SUBRESOURCE: &str = r#"(has(request.subResource) ? request.subResource : "")"#;
pub(crate) const IS_NAMESPACE: &str =
    r#"request.resource.group == "" && request.resource.resource == "namespaces""#;

/// CEL for the map whose `name` is the object's. The deletion of a collection has none of its own.
pub(crate) const HOLDER_OF_NAME: &str = r#"(!has(request.name) && request.operation == "DELETE" && has(oldObject.metadata) ? dyn(oldObject.metadata) : dyn(request))"#;

/// The name prefix of the conditions that no entry may be registered without.
pub(crate) const LIFELINES: &str = "doorward.dev/not-a-lifeline";

/// Which name `resourceNames` are matched against when a collection is deleted.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Naming {
    /// The request's, which is empty, as in Kubernetes.
    AsSent,
    /// That of each object.
    ByObject,
}

impl Naming {
    pub(crate) fn of(policy: &Policy) -> Self {
        if policy.semantics.names_deleted_objects { Self::ByObject } else { Self::AsSent }
    }

    /// Whether the API server would match the rule differently.
    pub(crate) fn matters_for(self, rule: &ResourceRule) -> bool {
        self == Self::ByObject
            && !rule.resource_names.is_empty()
            && rule.covers_operation(Operation::Delete)
    }
}

/// True for the creation of an object whose name is yet to be generated.
pub(crate) fn unnamed() -> NamedExpression {
    named(LIFELINES, format!(r#"{NAME} == """#))
}

/// False in the namespaces with these names, and for those namespaces themselves.
pub(crate) fn outside_namespaces(names: &[String]) -> NamedExpression {
    named(LIFELINES, format!("!({})", one_of(&own_namespace(), names)))
}

/// The name of the namespace that the object lives in, or is.
pub(crate) fn own_namespace() -> String {
    format!("({IS_NAMESPACE} ? {NAME} : {NAMESPACE})")
}

/// The object's name, in the deletion of a collection too.
pub(crate) fn given_name() -> String {
    format!(r#"(has({HOLDER_OF_NAME}.name) ? {HOLDER_OF_NAME}.name : "")"#)
}

pub(crate) fn named(name: &str, expression: impl Into<String>) -> NamedExpression {
    NamedExpression { name: name.to_owned(), expression: expression.into() }
}

/// Leaves out the lifelines that neither a rule nor a selector can: the API server's own writes, and
/// those of Doorward's own objects that `rules` could match.
pub(crate) fn own_writes(
    rules: &[ResourceRule],
    instance: &Instance,
    include_lifelines: bool,
) -> Vec<NamedExpression> {
    let namespace = string_literal(&instance.namespace);
    let [user, group] = lifelines::API_SERVER.map(string_literal);
    let for_a_user = overlapping(&[lifelines::quota_updates()], rules, Naming::AsSent);
    let by_api_server = all_of([
        Some(format!("has(request.userInfo.username) && request.userInfo.username == {user}")),
        Some(format!("has(request.userInfo.groups) && {group} in request.userInfo.groups")),
        for_a_user.filter(|_| include_lifelines).map(|it| format!("!({it})")),
    ]);
    let in_namespace = lifelines::own_writes(instance).into_iter().filter_map(|(rule, prefix)| {
        let prefix =
            (!prefix.is_empty()).then(|| format!("{NAME}.startsWith({})", string_literal(&prefix)));
        all_of([Some(overlapping(&[rule], rules, Naming::AsSent)?), prefix])
    });
    // Without `includeLifelines`, a selector leaves out the whole namespace of the default instance.
    let in_namespace = join(in_namespace, "||")
        .filter(|_| include_lifelines || !instance.is_default())
        .map(|writes| format!("{NAMESPACE} == {namespace} && !({IS_NAMESPACE}) && ({writes})"));
    let uninstall = overlapping(&lifelines::uninstall(instance), rules, Naming::AsSent);
    let own_objects = join(in_namespace.into_iter().chain(uninstall), "||");
    let own_kinds = (!include_lifelines && !instance.is_default())
        .then(|| overlapping(std::slice::from_ref(&lifelines::OWN_KINDS), rules, Naming::AsSent))
        .flatten()
        .map(|kinds| format!("{} == {namespace} && {kinds}", own_namespace()));
    [("api-server", by_api_server), ("own-object", own_objects), ("own-namespace", own_kinds)]
        .into_iter()
        .filter_map(|(name, it)| Some(named(&format!("{LIFELINES}.{name}"), format!("!({})", it?))))
        .collect()
}

/// False for the creation of another instance's pods. Two webhooks that each judged the other's could
/// never start again once both were down.
pub(crate) fn other_instances(
    rules: &[ResourceRule],
    others: &[Instance],
) -> Option<NamedExpression> {
    let creation = overlapping(&[lifelines::pod_creations()], rules, Naming::AsSent)?;
    let runs_as = |Instance { name, namespace }: &Instance| {
        let [name, namespace] = [name, namespace].map(|it| string_literal(it));
        format!("{NAMESPACE} == {namespace} && object.spec.serviceAccountName == {name}")
    };
    let by_controller = is_by(lifelines::REPLICA_SET_CONTROLLER);
    let accounts = join(others.iter().map(runs_as), "||")?;
    let expression = format!(
        "!({creation} && {by_controller} && has(object.spec.serviceAccountName) && ({accounts}))"
    );
    Some(named(&format!("{LIFELINES}.other-instance"), expression))
}

/// True for the deletions by which a terminating namespace is emptied.
pub(crate) fn empties_a_namespace() -> String {
    format!(r#"request.operation == "DELETE" && {}"#, is_by(lifelines::NAMESPACE_CONTROLLER))
}

fn is_by(users: [&str; 2]) -> String {
    let is_listed = one_of("request.userInfo.username", &users.map(str::to_owned));
    format!("has(request.userInfo.username) && {is_listed}")
}

/// False for what `excluded` matches, if `rules` could match any of that.
pub(crate) fn none_of(
    name: &str,
    excluded: &[ResourceRule],
    rules: &[ResourceRule],
    naming: Naming,
) -> Option<NamedExpression> {
    Some(named(name, format!("!({})", overlapping(excluded, rules, naming)?)))
}

/// True for what `rules` match in any version, as `Equivalent` may convert it.
pub(crate) fn any_of(rules: &[ResourceRule], naming: Naming) -> String {
    let in_any_version = |rule: ResourceRule| {
        matches(&ResourceRule { api_versions: vec!["*".to_owned()], ..rule }, naming)
    };
    let rules = rules.iter().cloned().chain(rules.iter().filter_map(for_all_events));
    join(rules.map(in_any_version), "||").unwrap_or_else(|| "false".to_owned())
}

/// Joins expressions with `&&` or `||`.
pub(crate) fn join(terms: impl IntoIterator<Item = String>, operator: &str) -> Option<String> {
    let mut terms: Vec<String> = terms.into_iter().collect();
    if terms.len() < 2 {
        return terms.pop();
    }
    let enclosed: Vec<String> = terms.iter().map(|term| enclose(term)).collect();
    Some(enclosed.join(&format!(" {operator} ")))
}

/// Puts an expression in parentheses, which a comment at its end cannot swallow.
pub(crate) fn enclose(expression: &str) -> String {
    let line_break = if expression.contains("//") { "\n" } else { "" };
    format!("({}{line_break})", expression.trim())
}

/// True for what the `others` that overlap `rules` match, if there are any.
fn overlapping(others: &[ResourceRule], rules: &[ResourceRule], naming: Naming) -> Option<String> {
    join(others.iter().filter(|it| overlaps(it, rules)).map(|it| matches(it, naming)), "||")
}

/// Two groups serve the same Events. This is the rule's part that is for them, in both groups.
fn for_all_events(ours: &ResourceRule) -> Option<ResourceRule> {
    let api_groups = EVENT_GROUPS.map(str::to_owned).to_vec();
    let events = ResourceRule { api_groups: api_groups.clone(), ..rule("", &["events"]) };
    let met = intersection(ours, &events).filter(|met| met.api_groups != api_groups)?;
    Some(ResourceRule { api_groups, ..met })
}

fn matches(rule: &ResourceRule, naming: Naming) -> String {
    let name = if naming.matters_for(rule) { given_name() } else { NAME.to_owned() };
    let listed = |field, list: &[String]| (!is_wildcard(list)).then(|| one_of(field, list));
    let operations: Vec<_> =
        rule.operations.iter().map(|operation| format!("{operation:?}").to_uppercase()).collect();
    let is_namespaced = format!(r#"({NAMESPACE} != "" && !({IS_NAMESPACE}))"#);
    let terms = [
        listed("request.resource.group", &rule.api_groups),
        listed("request.resource.version", &rule.api_versions),
        resources(&rule.resources),
        (!rule.operations.contains(&RuleOperation::All))
            .then(|| one_of("request.operation", &operations)),
        (!rule.resource_names.is_empty()).then(|| one_of(&name, &rule.resource_names)),
        match rule.scope {
            RuleScope::All => None,
            RuleScope::Namespaced => Some(is_namespaced),
            RuleScope::Cluster => Some(format!("!{is_namespaced}")),
        },
    ];
    all_of(terms).unwrap_or_else(|| "true".to_owned())
}

/// Joins terms that need no parentheses with `&&`.
fn all_of(terms: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    terms.into_iter().flatten().reduce(|left, right| format!("{left} && {right}"))
}

fn resources(patterns: &[String]) -> Option<String> {
    let mut by_subresource = std::collections::BTreeMap::<&str, Vec<String>>::new();
    for (resource, subresource) in patterns.iter().map(|pattern| split(pattern)) {
        by_subresource.entry(subresource).or_default().push(resource.to_owned());
    }
    let alternatives = by_subresource.into_iter().map(|(subresource, resources)| {
        all_of([
            (!is_wildcard(&resources)).then(|| one_of("request.resource.resource", &resources)),
            (subresource != "*").then(|| one_of(SUBRESOURCE, &[subresource.to_owned()])),
        ])
    });
    let alternatives: Vec<String> = alternatives.collect::<Option<_>>()?;
    let has_several = alternatives.len() > 1;
    join(alternatives, "||").map(|joined| if has_several { format!("({joined})") } else { joined })
}

pub(crate) fn one_of(field: &str, values: &[String]) -> String {
    let literals: Vec<String> = values.iter().map(|value| string_literal(value)).collect();
    match &literals[..] {
        [only] => format!("{field} == {only}"),
        _ => format!("{field} in [{}]", literals.join(", ")),
    }
}
