//! The requests for which a policy checks pod templates.

use doorward_cel::string_literal;
use doorward_core::TemplateKind;
use doorward_core::spec::{NamedExpression, ResourceRule, RuleOperation};

use crate::conditions::named;

/// The creations and updates of a kind of workload.
pub(crate) fn rule(workload: &TemplateKind) -> ResourceRule {
    ResourceRule {
        api_groups: vec![workload.kind.group().to_owned()],
        api_versions: vec![workload.kind.version().to_owned()],
        operations: vec![RuleOperation::Create, RuleOperation::Update],
        resources: workload.resources.clone(),
        ..ResourceRule::default()
    }
}

/// False for an update that leaves the template alone, so that scaling never waits for the webhook.
pub(crate) fn is_new_or_changed(workload: &TemplateKind) -> NamedExpression {
    let (mut tests, mut path) =
        (vec![r#"request.operation == "UPDATE""#.to_owned()], String::new());
    for key in workload.path.iter().map(|key| string_literal(key)) {
        tests.push(format!("{key} in object{path} && {key} in oldObject{path}"));
        path += &format!("[{key}]");
    }
    named(
        "doorward.dev/new-template",
        format!("!({} && object{path} == oldObject{path})", tests.join(" && ")),
    )
}
