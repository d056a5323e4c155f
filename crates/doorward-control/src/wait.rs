//! `doorward wait`: tells which policies are not in force yet. It only reads.

use std::collections::BTreeSet;

use doorward_core::Sources;
use doorward_core::formats::admission_policy::imported_names;
use doorward_core::spec::OwnKind;
use doorward_kube::{Client, RequestError};
use doorward_plan::Instance;
use doorward_plan::names::{DEFAULT_INSTANCE, INSTANCE_LABEL};
use serde_json::Value;

use crate::PolicyVersion;
use crate::json::{label, text};
use crate::objects::Observed;
use crate::registration::{Configuration, ConfigurationId};
use crate::status::FileStatuses;
use crate::stored_files::read_file_statuses;

/// What is waited for.
pub enum AwaitedPolicies {
    /// The policies that are objects and have these names, whichever instance serves them.
    Named(Vec<String>),
    /// The policies that are objects and match this label selector. There must be some.
    Selected(String),
    /// These versions, among the policies from an instance's files: each name, with its version's key.
    Files(Instance, Vec<(String, String)>),
    /// All that an instance has loaded.
    All(Instance),
}

impl AwaitedPolicies {
    /// The policies that `instance` has once its files are those that `sources` were read from.
    pub fn files(instance: Instance, sources: &Sources) -> Self {
        let versions = PolicyVersion::from_files(sources);
        let named = versions.iter().map(|it| (it.id().name.to_string(), it.key().to_owned()));
        Self::Files(instance, named.collect())
    }

    /// A line for each thing that is not ready, so none once the wait is over.
    pub async fn pending(&self, client: &Client) -> Result<Vec<String>, RequestError> {
        Ok(match self {
            Self::Named(names) => {
                let all = list(client, OwnKind::POLICY, "").await?;
                let found = Vec::from_iter(
                    all.iter().filter(|it| names.iter().any(|name| name == name_of(it))),
                );
                let missing =
                    names.iter().filter(|name| found.iter().all(|it| name_of(it) != *name));
                let missing =
                    missing.map(|name| format!("{name}: there is no such AdmissionPolicy"));
                let pending = objects_pending(client, &found).await?;
                missing.chain(pending).collect()
            }
            Self::Selected(selector) => {
                let policies = list(client, OwnKind::POLICY, selector).await?;
                if policies.is_empty() {
                    return Ok(vec![format!("no AdmissionPolicy matches {selector}")]);
                }
                objects_pending(client, &Vec::from_iter(&policies)).await?
            }
            Self::Files(instance, versions) => match file_statuses(client, instance).await? {
                Ok(statuses) => {
                    let pending = versions.iter().filter(|(_, key)| !statuses.ready.contains(key));
                    let describe = |(name, _): &(String, _)| match statuses.problems.get(name) {
                        Some(problem) => format!("{name}: {problem}"),
                        None => format!(
                            "{name}: this version is not in force yet; does every replica have it?"
                        ),
                    };
                    pending.map(describe).collect()
                }
                Err(why) => vec![why],
            },
            Self::All(instance) => {
                let mut policies = list(client, OwnKind::POLICY, "").await?;
                policies.retain(|it| instance.serves(label(it, INSTANCE_LABEL)));
                let mut pending = objects_pending(client, &Vec::from_iter(&policies)).await?;
                match file_statuses(client, instance).await? {
                    Ok(it) => {
                        pending.extend(it.problems.iter().map(|(name, it)| format!("{name}: {it}")))
                    }
                    Err(why) => pending.push(why),
                }
                pending.dedup();
                pending
            }
        })
    }
}

/// The uid of the instance's switch, or else why it enforces nothing. No replica need be running to
/// say so in a status.
async fn installation(
    client: &Client,
    instance: &Instance,
) -> Result<Result<String, String>, RequestError> {
    let mut uid = String::new();
    for id in ConfigurationId::ALL {
        let (kind, name) = (id.kind(), id.name(instance));
        let Some(object) = client.get_opt(&id.path(instance)).await? else {
            return Ok(Err(format!("there is no {kind} {name}; is Doorward installed?")));
        };
        if id == ConfigurationId::Switch {
            text(&object, "/metadata/uid").clone_into(&mut uid);
        }
        if (Configuration { id, object }).is_paused() {
            return Ok(Err(format!("Paused: the {kind} {name} has the break-glass label")));
        }
    }
    Ok(Ok(uid))
}

/// The inner error is why nothing can be said.
async fn file_statuses(
    client: &Client,
    instance: &Instance,
) -> Result<Result<FileStatuses, String>, RequestError> {
    let (uid, statuses) =
        (installation(client, instance).await?, read_file_statuses(client, instance).await?);
    Ok(uid.and_then(|uid| match statuses.installation == uid {
        true => Ok(statuses),
        false => {
            Err(format!("no replica in the namespace {} has reported yet", instance.namespace))
        }
    }))
}

/// Without the CRD there are none.
async fn list(client: &Client, kind: OwnKind, selector: &str) -> Result<Vec<Value>, RequestError> {
    match client.list(&kind.collection(), selector, usize::MAX).await {
        Err(error) if error.cause.is(&[404]) => Ok(Vec::new()),
        listed => listed,
    }
}

async fn objects_pending(
    client: &Client,
    policies: &[&Value],
) -> Result<Vec<String>, RequestError> {
    let libraries = match policies.iter().any(|it| imported_names(it).next().is_some()) {
        true => list(client, OwnKind::LIBRARY, "").await?,
        false => Vec::new(),
    };
    let line = |it: &&Value| Some(format!("{}: {}", name_of(it), problem(it, &libraries)?));
    let mut pending = Vec::from_iter(policies.iter().filter_map(line));
    if pending.is_empty() {
        for name in BTreeSet::from_iter(policies.iter().map(|it| instance_of(it))) {
            let instance = Instance { name: name.to_owned(), ..Instance::default() };
            pending.extend(installation(client, &instance).await?.err());
        }
    }
    Ok(pending)
}

/// Why a policy is not in force as it is stored now, with its libraries as they are stored now.
fn problem(policy: &Value, libraries: &[Value]) -> Option<String> {
    let Observed { status, generation, .. } = Observed::new(&policy.clone().into());
    let status = Some(status).filter(|it| it.observed_generation == generation);
    let ready = status.iter().flat_map(|it| &it.conditions).find(|it| it.r#type == "Ready");
    let Some(ready) = ready else {
        let instance = instance_of(policy);
        return Some(format!("the instance {instance} has not reported on it; is that running?"));
    };
    if ready.status != "True" {
        return Some(format!("{}: {}", ready.reason, ready.message));
    }
    // An edit of a library leaves the policy's generation, and for a moment its status, as they were.
    let mut in_force = status.iter().flat_map(|it| &it.last_good).flat_map(|it| &it.libraries);
    let is_ours = |it: &&Value| instance_of(it) == instance_of(policy);
    let is_outdated = |(name, spec): &(&String, &Value)| {
        let mut stored = libraries.iter().filter(is_ours);
        stored.any(|it| name_of(it) == *name && it.get("spec") != Some(spec))
    };
    let (name, _) = in_force.find(is_outdated)?;
    Some(format!("the latest version of the AdmissionLibrary {name} is not in force"))
}

fn instance_of(object: &Value) -> &str {
    label(object, INSTANCE_LABEL).unwrap_or(DEFAULT_INSTANCE)
}

fn name_of(object: &Value) -> &str {
    text(object, "/metadata/name")
}
