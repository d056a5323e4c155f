//! Has a real kube-apiserver evaluate expressions, as the variables of a policy.

use std::collections::BTreeMap;

use doorward_testbed::eventually;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, PostParams};
use kube::core::Status;
use kube::{Api, Client};
use serde_json::{Value, json};

/// What an expression came to.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Rejected(String),
    Error(String),
    Text(String),
}

/// The object under review. Its name tells the policy which expression to evaluate.
pub fn object(policy: &str, index: usize) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": format!("e{index}"),
            "labels": {"policy": policy},
            "annotations": {"k": "v"},
            "finalizers": ["a.test/x", "a.test/y"],
        },
        "immutable": true,
        "data": {"word": "añb", "empty": ""},
    })
}

fn api(client: &Client, kind: &str) -> Api<DynamicObject> {
    if kind == "ConfigMap" {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
        return Api::namespaced_with(client.clone(), "default", &resource);
    }
    let kind = GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind);
    Api::all_with(client.clone(), &ApiResource::from_gvk(&kind))
}

/// Creates the object, and returns the refusal if there is one.
async fn create(client: &Client, object: Value, dry_run: bool) -> Option<Box<Status>> {
    let api = api(client, object["kind"].as_str().unwrap());
    let options = PostParams { dry_run, ..PostParams::default() };
    match api.create(&options, &serde_json::from_value(object).unwrap()).await {
        Ok(_) => None,
        Err(kube::Error::Api(status)) => Some(status),
        Err(error) => panic!("{error}"),
    }
}

fn policy(name: &str, expressions: &[&str]) -> Value {
    let variables = expressions
        .iter()
        .enumerate()
        .map(|(index, source)| json!({"name": format!("e{index}"), "expression": source}));
    let validations = (0..expressions.len()).map(|index| {
        json!({
            "expression": format!("request.name != 'e{index}' || variables.e{index} == ''"),
            "messageExpression": format!("request.name == 'e{index}' ? variables.e{index} : ''"),
        })
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": name},
        "spec": {
            "matchConstraints": {
                "objectSelector": {"matchLabels": {"policy": name}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            },
            "variables": variables.collect::<Vec<_>>(),
            "validations": validations.collect::<Vec<_>>(),
        },
    })
}

/// The expressions that a new policy may not have, by position, with the reason.
async fn rejections(client: &Client, name: &str, expressions: &[&str]) -> BTreeMap<usize, String> {
    let refusal = create(client, policy(name, expressions), true).await;
    let causes = refusal.into_iter().flat_map(|status| status.details.unwrap().causes);
    let position =
        |field: &str| field.strip_prefix("spec.variables[")?.split(']').next()?.parse().ok();
    causes.filter_map(|cause| Some((position(&cause.field)?, cause.message))).collect()
}

/// Puts a policy with these expressions in force.
pub async fn install(client: &Client, name: &str, sources: &[&str]) {
    let binding = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    });
    assert_eq!(create(client, policy(name, sources), false).await, None);
    assert_eq!(create(client, binding, false).await, None);
    let in_force = || async {
        create(client, object(name, 0), true).await.ok_or_else(|| anyhow::anyhow!("admitted"))
    };
    eventually("the policy is in force", in_force).await.unwrap();
}

/// The answer of the expression that `object` names.
pub async fn ask(client: &Client, object: Value) -> Answer {
    answer(&create(client, object, true).await.unwrap().message)
}

/// The answers to expressions that each yield a string that is not empty.
pub async fn evaluate(client: &Client, name: &str, expressions: &[String]) -> Vec<Answer> {
    let mut sources: Vec<_> = expressions.iter().map(String::as_str).collect();
    let mut rejected = rejections(client, name, &sources).await;
    rejected.keys().for_each(|index| sources[*index] = "'rejected'");
    install(client, name, &sources).await;
    let mut answers = Vec::new();
    for index in 0..sources.len() {
        answers.push(match rejected.remove(&index) {
            Some(reason) => Answer::Rejected(reason),
            None => ask(client, object(name, index)).await,
        });
    }
    for kind in ["ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"] {
        api(client, kind).delete(name, &DeleteParams::default()).await.unwrap();
    }
    answers
}

fn answer(denial: &str) -> Answer {
    let (_, message) = denial.split_once("denied request: ").unwrap_or_else(|| panic!("{denial}"));
    match message.split_once(" fails to evaluate: ") {
        Some((_, error)) => Answer::Error(error.into()),
        None => Answer::Text(message.into()),
    }
}
