//! The API server's own admission policies, with their bindings and parameters.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_core::cluster::{MemoryCluster, State};
use doorward_core::names::is_subdomain;
use doorward_core::{BoundPolicy, PolicySet, Sources};
use doorward_kube::Client;
use doorward_manifest::Manifest;
use doorward_plan::names::{ADMISSION_GROUP, MANAGED_BY, is_manager};
use doorward_schema::split_api_version;
use futures::{StreamExt, stream};
use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, ParamKind, ParamRef, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::discovery::Served;
use super::{ALL, PARALLEL_READS, list_if_served, list_named, reason};
use crate::facts::Seen;
use crate::policy::{Binding, Params, Policies, Policy};
use crate::report::Phase;
use crate::request::merge;

/// An object as it is stored, and read as the validating kind, which has the fields that matter here.
struct Stored<T> {
    manifest: Manifest,
    object: T,
}

struct Listed {
    phase: Phase,
    policy: Stored<ValidatingAdmissionPolicy>,
    bindings: Vec<Stored<ValidatingAdmissionPolicyBinding>>,
}

/// The policies and bindings, before their parameters are read.
#[derive(Default)]
pub struct Listing(Vec<Listed>);

pub async fn list(client: &Client) -> Seen<Listing> {
    let (mutating, validating) = tokio::try_join!(
        list_phase(client, Phase::MutatingPolicy, "MutatingAdmissionPolicy"),
        list_phase(client, Phase::ValidatingPolicy, "ValidatingAdmissionPolicy"),
    )?;
    Ok(Listing(mutating.into_iter().chain(validating).collect()))
}

async fn list_phase(client: &Client, phase: Phase, kind: &str) -> Seen<Vec<Listed>> {
    for version in ["v1", "v1beta1", "v1alpha1"] {
        let api_version = format!("{ADMISSION_GROUP}/{version}");
        let Some(policies) =
            stored::<ValidatingAdmissionPolicy>(client, &api_version, kind).await?
        else {
            continue;
        };
        let bindings = stored(client, &api_version, &format!("{kind}Binding")).await?;
        let mut bindings: Vec<Stored<_>> = bindings.unwrap_or_default();
        let listed = policies.into_iter().map(|policy| {
            let name = policy.manifest.text("/metadata/name");
            let is_own = |it: &mut Stored<_>| it.manifest.text("/spec/policyName") == name;
            Listed { phase, bindings: bindings.extract_if(.., is_own).collect(), policy }
        });
        return Ok(listed.collect());
    }
    Ok(Vec::new())
}

async fn stored<T: DeserializeOwned>(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Seen<Option<Vec<Stored<T>>>> {
    let path = format!("/apis/{api_version}/{}", doorward_schema::guess_plural(kind));
    let read = |value: Value| {
        let object = T::deserialize(&value).map_err(|error| error.to_string())?;
        Ok(Stored { manifest: typed(value, api_version, kind), object })
    };
    let items = list_if_served(client, &path).await?;
    items.map(|items| items.into_iter().map(read).collect()).transpose()
}

/// The items of a list have no `apiVersion` and `kind`.
fn typed(mut object: Value, api_version: &str, kind: &str) -> Manifest {
    merge(&mut object, json!({"apiVersion": api_version, "kind": kind}));
    Manifest::from_value(kind, object)
}

impl Listed {
    fn param_kind(&self) -> Option<&ParamKind> {
        self.policy.object.spec.as_ref()?.param_kind.as_ref()
    }
}

impl Listing {
    pub fn param_groups(&self) -> impl Iterator<Item = &str> {
        let versions = self.0.iter().filter_map(|it| it.param_kind()?.api_version.as_deref());
        versions.map(|version| split_api_version(version).0)
    }

    pub async fn resolve(
        &self,
        client: &Client,
        served: &Served,
        namespaces: Option<&[Namespace]>,
    ) -> Policies {
        if self.0.is_empty() {
            return Policies::default();
        }
        let mut state = State::default();
        for kind in &served.kinds {
            if state.catalog.kind(&kind.group, &kind.version, &kind.kind).is_none() {
                state.catalog.add_kind(kind.clone(), None);
            }
        }
        let resolved = stream::iter(&self.0).map(|listed| resolve(client, served, listed));
        let (all, params): (Vec<_>, Vec<_>) = resolved.buffered(PARALLEL_READS).unzip().await;
        let known = namespaces.into_iter().flatten().map(|it| typed(json!(it), "v1", "Namespace"));
        params.into_iter().flatten().chain(known).for_each(|it| drop(state.add(&it)));

        let bindings = || all.iter().flat_map(|it| it.bindings.iter().map(move |own| (it, own)));
        let unread = bindings().filter(|(_, binding)| matches!(binding.params, Params::Unknown(_)));
        let unavailable = (unread.filter_map(|(it, _)| it.param_kind.as_ref()?.kind.clone()))
            .chain(namespaces.is_none().then(|| "Namespace".to_owned()))
            .chain(["SubjectAccessReview".to_owned()]);
        let sets = bindings().filter_map(|(_, binding)| binding.compiled.as_ref().ok());
        let specs: Vec<_> =
            sets.flat_map(|set| set.policies()).flat_map(BoundPolicy::cache_specs).collect();
        let objects =
            MemoryCluster::new(&state, None, &specs).with_unavailable(unavailable.collect());
        Policies { all, objects }
    }
}

/// The policy, and the parameters of its bindings.
async fn resolve(client: &Client, served: &Served, listed: &Listed) -> (Policy, Vec<Manifest>) {
    let ValidatingAdmissionPolicy { metadata, spec, status } = listed.policy.object.clone();
    let spec = spec.unwrap_or_default();
    let (mut bindings, mut objects) = (Vec::new(), Vec::new());
    let mut sources = Sources::default();
    let compiled = sources.add(&listed.policy.manifest);
    for Stored { manifest, object } in &listed.bindings {
        let own = object.spec.clone().unwrap_or_default();
        let params = match (&spec.param_kind, &own.param_ref) {
            (Some(kind), Some(reference)) => {
                let found = params(client, served, kind, reference, &mut objects).await;
                found.unwrap_or_else(Params::Unknown)
            }
            _ => Params::Unused,
        };
        let compiled = compiled.clone().and_then(|()| bound(sources.clone(), manifest));
        bindings.push(Binding {
            name: object.metadata.name.clone().unwrap_or_default(),
            namespace_selector: namespace_selector(own.match_resources),
            compiled: compiled
                .map_err(|error| format!("it cannot be run here: {}", error.message())),
            param_ref: own.param_ref,
            params,
        });
    }
    let warnings = status.and_then(|status| status.type_checking?.expression_warnings);
    let policy = Policy {
        phase: listed.phase,
        is_placed: metadata
            .labels
            .iter()
            .flatten()
            .any(|(key, value)| key == MANAGED_BY && is_manager(value)),
        name: metadata.name.unwrap_or_default(),
        fails_closed: spec.failure_policy.as_deref() != Some("Ignore"),
        param_kind: spec.param_kind,
        namespace_selector: namespace_selector(spec.match_constraints),
        type_warnings: warnings
            .into_iter()
            .flatten()
            .map(|it| (it.field_ref, it.warning))
            .collect(),
        bindings,
    };
    (policy, objects)
}

fn bound(
    mut policy: Sources,
    binding: &Manifest,
) -> Result<Arc<PolicySet>, doorward_manifest::Diagnostic> {
    policy.add(binding).map(|()| Arc::new(policy.policy_set()))
}

fn namespace_selector(resources: Option<MatchResources>) -> LabelSelector {
    resources.and_then(|it| it.namespace_selector).unwrap_or_default()
}

async fn params(
    client: &Client,
    served: &Served,
    ParamKind { api_version, kind }: &ParamKind,
    reference: &ParamRef,
    objects: &mut Vec<Manifest>,
) -> Seen<Params> {
    let [api_version, kind] = [api_version, kind].map(|it| it.as_deref().unwrap_or_default());
    let mut resources = served.resources.iter();
    let Some(resource) = resources.find(|it| it.kind == kind && it.api_version() == api_version)
    else {
        let group = split_api_version(api_version).0;
        if ["*", group].iter().any(|it| served.unknown_groups.contains(*it)) {
            return Err(format!("it is not known whether {api_version} is served"));
        }
        return Ok(Params::KindNotServed);
    };
    let [name, namespace] =
        [&reference.name, &reference.namespace].map(|it| it.as_deref().filter(|it| !it.is_empty()));
    if resource.is("", "secrets") {
        return Err("its parameter is a Secret, and the doctor reads none".to_owned());
    }
    if !name.into_iter().chain(namespace).all(is_subdomain) {
        return Err("its paramRef has a name that the doctor does not look up".to_owned());
    }
    let path = resource.collection(namespace);
    let found: Vec<Value> = match name {
        Some(name) => list_named(client, &path, name).await?,
        None => {
            let selector = Selector::try_from(reference.selector.clone().unwrap_or_default());
            let selector = selector.map_err(|error| error.to_string())?.to_string();
            client.list(&path, &selector, ALL).await.map_err(reason)?
        }
    };
    let found: Vec<_> = found.into_iter().map(|it| typed(it, api_version, kind)).collect();
    let namespaces: BTreeSet<_> =
        found.iter().map(|it| it.text("/metadata/namespace").to_owned()).collect();
    objects.extend(found);
    Ok(Params::Found { is_namespaced: resource.namespaced, namespaces })
}
