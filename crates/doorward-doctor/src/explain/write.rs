//! Sends a manifest as a dry run: as a new object, or merged into the stored one.

use std::time::Duration;

use doorward_core::names::{is_dns_label, is_subdomain};
use doorward_json::Document;
use doorward_kube::Client;
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use doorward_schema::Schema;
use http::Method;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::observed::Observed;
use super::path::Path;
use crate::collect::{self, reason};
use crate::facts::Facts;
use crate::matching::Namespace;
use crate::probe::{Answer, Objects, Schemas, Session, honours_dry_run};
use crate::report::{Write, printable};
use crate::request::{Operation, Request, defaulted, merge};
use crate::sample::NAME;
use crate::{Error, Progress};

/// Each costs a dry run, two reads of the API server's metrics and a call to each webhook.
const MAX_MANIFESTS: usize = 100;
/// The API server gives up on a write after 34 s.
const WRITE_TIME: Duration = Duration::from_secs(40);

pub async fn explain_all(
    client: &Client,
    facts: &Facts,
    manifests: &[Manifest],
    namespace: &str,
    progress: Progress<'_>,
) -> Result<Vec<Write>, Error> {
    if let Some(extra) = manifests.get(MAX_MANIFESTS) {
        let message = format!("at most {MAX_MANIFESTS} objects are explained at once");
        return Err(extra.error_at(&FieldPath::root(), message).into());
    }
    let (user, groups) = identity(client).await.unwrap_or_else(|| (NAME.to_owned(), Vec::new()));
    let mut requests = Vec::new();
    for manifest in manifests {
        let request = creation(client, facts, manifest, namespace).await;
        requests.push(request.map(|it| Request {
            user: user.clone(),
            groups: groups.clone(),
            ..it
        }));
    }
    let schemas = Schemas::read(client, requests.iter().flatten()).await;
    for (request, manifest) in requests.iter_mut().zip(manifests) {
        let Ok(creation) = request else { continue };
        match stored(client, creation).await {
            Ok(Some(stored)) => *creation = update(creation, stored, schemas.of(creation).ok()),
            Ok(None) => {}
            Err(reason) => *request = Err(manifest.error_at(&FieldPath::root(), reason)),
        }
    }
    if let (Some(Err(error)), false) = (requests.first(), requests.iter().any(Result::is_ok)) {
        return Err(error.clone().into());
    }
    let session = Session::new(client, facts, schemas, Objects::Real);
    let mut writes = Vec::new();
    for (request, manifest) in requests.iter().zip(manifests) {
        progress(&format!("sending {} of {} as a dry run", writes.len() + 1, manifests.len()));
        let Ok(request) =
            request.as_ref().inspect_err(|error| writes.push(unsent(manifest, error)))
        else {
            continue;
        };
        let path = Path::new(facts, &session, with_defaults(request));
        let (observed, ()) = tokio::join!(dry_run(client, request), path.dial());
        progress("asking each webhook in turn");
        writes.push(Write { notes: notes(request, &observed), ..path.follow(&observed).await });
    }
    Ok(writes)
}

/// One object that cannot be sent does not hide what becomes of the others.
fn unsent(manifest: &Manifest, error: &Diagnostic) -> Write {
    let request =
        printable(&format!("{} {}", manifest.text("/kind"), manifest.text("/metadata/name")));
    Write { request, refusal: Some(printable(&format!("not sent: {error}"))), ..Write::default() }
}

/// What a dry run of one object cannot show.
fn notes(request: &Request, observed: &Observed) -> Vec<String> {
    let templates = ["/spec/template/spec/containers", "/spec/jobTemplate"];
    let notes = [
        (
            observed.lacks_its_namespace(),
            "A dry run stores no Namespace, so that must exist first.",
        ),
        (
            observed.result.is_ok()
                && templates.iter().any(|it| request.object.pointer(it).is_some()),
            "Its pods are later writes with a path of their own. Explain a Pod to see that.",
        ),
    ];
    notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
}

/// Who the API server takes us for. Before Kubernetes 1.28 it does not say.
async fn identity(client: &Client) -> Option<(String, Vec<String>)> {
    let (path, review) =
        ("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!(SelfSubjectReview::default()));
    let answer = timeout(WRITE_TIME, Answer::dry_run(client, Method::POST, path, &review)).await;
    let review: SelfSubjectReview = serde_json::from_value(answer.ok()?.ok()?.object()?).ok()?;
    let user = review.status?.user_info?;
    Some((user.username?, user.groups.unwrap_or_default()))
}

async fn creation(
    client: &Client,
    facts: &Facts,
    manifest: &Manifest,
    default_namespace: &str,
) -> Result<Request, Diagnostic> {
    let error = |field: &str, message: String| manifest.error_at(&field.into(), message);
    let (api_version, kind) = (manifest.text("/apiVersion"), manifest.text("/kind"));
    let resource =
        facts.resources.iter().find(|it| it.kind == kind && it.api_version() == api_version);
    let resource = resource.ok_or_else(|| {
        error("kind", format!("the cluster does not serve {kind} in {api_version}"))
    })?;
    if !honours_dry_run(client, resource).await {
        let why = "another API server may serve it, and need not honour a dry run";
        return Err(error("kind", format!("a {kind} is not sent: {why}")));
    }
    let name = manifest.text("/metadata/name");
    // RBAC's names have colons. No other character that a path would need escaped is taken.
    if !name.is_empty() && !is_subdomain(&name.to_lowercase().replace([':', '_'], "-")) {
        return Err(error("metadata.name", format!("{name:?} is not a name that can be sent")));
    }
    let namespace = Some(manifest.text("/metadata/namespace"))
        .filter(|it| !it.is_empty())
        .unwrap_or(default_namespace);
    if resource.namespaced && !is_dns_label(namespace) {
        return Err(error(
            "metadata.namespace",
            format!("{namespace:?} is not the name of a namespace"),
        ));
    }
    let place = resource.namespaced.then(|| facts.namespace(namespace));
    let mut object = manifest.value().clone();
    merge(&mut object, json!({"metadata": {}}));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        // What `kubectl get -o yaml` adds would be refused in a new object, or conflict in an old one.
        for key in ["namespace", "resourceVersion", "uid", "managedFields"] {
            metadata.remove(key);
        }
        metadata.extend(place.iter().map(|it| ("namespace".to_owned(), json!(it.name))));
    }
    Ok(Request::new(Operation::Create, resource.clone(), place, name, NAME).about(object))
}

async fn stored(client: &Client, request: &Request) -> Result<Option<Value>, String> {
    let Some(name) = request.name() else { return Ok(None) };
    let path = format!("{}/{name}", request.resource.collection(request.namespace_name()));
    match client.get_opt(&path).await {
        // The dry run will meet the same conversion, and show it.
        Err(error) if error.cause.is(&[500]) => Ok(None),
        object => object.map_err(reason),
    }
}

fn update(creation: &Request, stored: Value, schema: Option<&Schema>) -> Request {
    let merged = || {
        let [old, new] = [&stored, &creation.object].map(Document::from_value);
        let (old, new) = (old.ok()?, new.ok()?);
        let merged = schema.cloned().unwrap_or_else(Schema::untyped).merge(old.root(), new.root());
        Some(merged.freeze().ok()?.root().to_value())
    };
    let request = creation.about(merged().unwrap_or_else(|| creation.object.clone()));
    Request { operation: Operation::Update, old_object: Some(stored), ..request }
}

/// The request as the first mutator gets it.
fn with_defaults(request: &Request) -> Request {
    let request = request.about(defaulted(request.object.clone()));
    if !request.resource.is("", "namespaces") {
        return request;
    }
    // A Namespace is matched by its own labels.
    let name = request.name().unwrap_or_default().to_owned();
    Request { namespace: Some(Namespace { name, labels: request.labels.clone() }), ..request }
}

async fn dry_run(client: &Client, request: &Request) -> Observed {
    let collection = request.resource.collection(request.namespace_name());
    let (method, path) = match (request.operation, request.name()) {
        (Operation::Update, Some(name)) => (Method::PUT, format!("{collection}/{name}")),
        _ => (Method::POST, collection),
    };
    let before = collect::metrics(client).await;
    let started = Instant::now();
    let answer = timeout(WRITE_TIME, Answer::dry_run(client, method, &path, &request.object)).await;
    let elapsed = started.elapsed();
    let metrics = before.ok().zip(collect::metrics(client).await.ok());
    let answer =
        answer.unwrap_or_else(|_| Err(format!("the API server gave no answer in {WRITE_TIME:?}")));
    let warnings = answer.as_ref().map(|it| it.warnings.clone()).unwrap_or_default();
    let result = answer
        .and_then(|it| it.object().ok_or_else(|| it.failure().unwrap_or(it.status.to_string())));
    Observed { elapsed, result, warnings, metrics }
}
