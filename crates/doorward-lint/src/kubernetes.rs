//! What an API server refuses in its own kinds of policy, and Doorward loads all the same.

use doorward_core::names::{is_dns_label, is_subdomain};
use doorward_core::storage::Write;
use doorward_json::{Document, Edit};
use doorward_manifest::Manifest;
use doorward_schema::{Schema, split_api_version};
use serde_json::{Value, json};

use crate::expressions::Expressions;
use crate::finding::{Findings, did_you_mean};
use crate::{Id, Served, Severity};

const MAX_AUDIT_ANNOTATIONS: usize = 20;
const MAX_VALUE_EXPRESSION_BYTES: usize = 5 * 1024;

pub(crate) fn is_in_tree(manifest: &Manifest) -> bool {
    manifest.text("/apiVersion").starts_with("admissionregistration.k8s.io/")
}

pub(crate) fn check_policy(
    expressions: &Expressions<'_>,
    served: &Served,
    findings: &mut Findings<'_>,
) {
    check_object(served, findings);
    for expression in expressions.all() {
        let Some(refusal) = expression.program.refusal() else { continue };
        let (verb, severity) = if refusal.is_certain {
            ("refuses", Severity::Error)
        } else {
            ("may refuse", Severity::Warning)
        };
        let message = format!("an API server {verb} this: {}", refusal.error.message);
        let diagnostic = expression.diagnostic(findings.manifest, &refusal.error.span, message);
        let diagnostic = refusal.error.help.iter().fold(diagnostic, |it, help| it.with_help(help));
        findings.add_as(Id::RefusedByKubernetes, severity, diagnostic);
    }
    if expressions.annotations.len() > MAX_AUDIT_ANNOTATIONS {
        refuse(
            "spec.auditAnnotations",
            "more than 20 audit annotations",
            "split the policy",
            findings,
        );
    }
    for (index, annotation) in expressions.annotations.iter().enumerate() {
        if annotation.program.source().trim().len() > MAX_VALUE_EXPRESSION_BYTES {
            let path = format!("spec.auditAnnotations[{index}].valueExpression");
            refuse(
                &path,
                "a `valueExpression` of more than 5 KiB",
                "move a part into a variable",
                findings,
            );
        }
    }
    let manifest = findings.manifest;
    if manifest.text("/kind").starts_with("Mutating") {
        require("spec", "reinvocationPolicy", "Never", findings);
    }
    let (version, kind) =
        (manifest.text("/spec/paramKind/apiVersion"), manifest.text("/spec/paramKind/kind"));
    let is_label = |text: &str| is_dns_label(text) && text.starts_with(char::is_alphabetic);
    let is_valid = is_label(split_api_version(version).1) && is_label(&kind.to_lowercase());
    if !kind.is_empty() && !is_valid {
        refuse(
            "spec.paramKind",
            "this `paramKind`",
            "its version and its kind must be DNS labels",
            findings,
        );
    }
    let name = manifest.text("/metadata/name");
    if !expressions.annotations.is_empty() && !is_subdomain(name) {
        refuse("metadata.name", "this name", "audit annotations need a DNS subdomain", findings);
    }
}

pub(crate) fn check_binding(served: &Served, findings: &mut Findings<'_>) {
    check_object(served, findings);
    // This version has a default for it.
    if !findings.manifest.text("/apiVersion").ends_with("alpha1") {
        require("spec.paramRef", "parameterNotFoundAction", "Deny", findings);
    }
}

/// What is asked of any object: a version that is served, and valid metadata.
fn check_object(served: &Served, findings: &mut Findings<'_>) {
    let manifest = findings.manifest;
    let (api_version, kind) = (manifest.text("/apiVersion"), manifest.text("/kind"));
    let (group, version) = split_api_version(api_version);
    // A cluster that lacks the kind is one reason to run the policy in Doorward.
    let other = served.catalog.in_group(group).find(|it| it.kind == kind);
    if let Some(other) = other.filter(|_| served.catalog.kind(group, version, kind).is_none()) {
        let server = if served.is_complete { "the cluster" } else { "Kubernetes 1.34" };
        let diagnostic = manifest
            .error_at(&"apiVersion".into(), format!("{server} does not serve {kind} in {version}"));
        findings.add_as(
            Id::RefusedByKubernetes,
            Severity::Warning,
            diagnostic.with_help(did_you_mean(&other.api_version())),
        );
    }
    let metadata =
        manifest.value().get("metadata").and_then(Value::as_object).cloned().unwrap_or_default();
    // The API server overwrites what it sets itself.
    let mut stored = metadata.clone();
    stored.retain(|key, _| doorward_core::storage::SET_BY_THE_SERVER.contains(&key.as_str()));
    let [before, after] = [stored, metadata]
        .map(|it| Document::from_value(&json!({"metadata": it})).unwrap_or_default());
    let write = Write { schema: &Schema::untyped(), is_update: false, ignores_status: false };
    if let Err(error) = write.check(Edit::new(before.root(), after.root())) {
        let diagnostic = manifest.error_at(
            &error.location.path.as_str().into(),
            format!("an API server refuses this: {error}"),
        );
        findings.add(Id::RefusedByKubernetes, diagnostic);
    }
}

fn refuse(path: &str, what: &str, help: &str, findings: &mut Findings<'_>) {
    findings.at(Id::RefusedByKubernetes, path, format!("an API server refuses {what}"), help);
}

/// A field for which Doorward takes the documented default, and the API server has none.
fn require(parent: &str, key: &str, default: &str, findings: &mut Findings<'_>) {
    let members = findings.manifest.get(&parent.into()).and_then(Value::as_object);
    if members.is_some_and(|members| members.get(key).is_none_or(Value::is_null)) {
        let message = format!("a cluster requires `{key}`; {default} is assumed");
        findings.at(Id::RefusedByKubernetes, parent, message, format!("add `{key}: {default}`"));
    }
}
