//! Sorts manifests into policies, bindings and state.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest, nearest};

use crate::cluster::State;
use crate::kind::split_api_version;
use crate::spec::API_VERSION;
use crate::{Binding, BoundPolicy, Policy, PolicyKind, PolicySet};

const ADMISSION: &str = "admissionregistration.k8s.io";

#[derive(Clone, Copy)]
enum Role {
    Policy(PolicyKind),
    Binding(PolicyKind),
    State,
}

/// The kinds of the two groups in which an unknown kind is a slip: its policy would silently not hold.
const KINDS: [(&str, Role); 7] = [
    ("AdmissionPolicy", Role::Policy(PolicyKind::Doorward)),
    ("ValidatingAdmissionPolicy", Role::Policy(PolicyKind::Validating)),
    ("ValidatingAdmissionPolicyBinding", Role::Binding(PolicyKind::Validating)),
    ("MutatingAdmissionPolicy", Role::Policy(PolicyKind::Mutating)),
    ("MutatingAdmissionPolicyBinding", Role::Binding(PolicyKind::Mutating)),
    ("ValidatingWebhookConfiguration", Role::State),
    ("MutatingWebhookConfiguration", Role::State),
];

type Key = (PolicyKind, Arc<str>);

/// Everything that was loaded. Clones share the compiled policies.
#[derive(Clone, Default)]
pub struct Sources {
    policies: BTreeMap<Key, Arc<Policy>>,
    bindings: BTreeMap<Key, Arc<Binding>>,
    policy_files: BTreeMap<Key, Arc<str>>,
    binding_files: BTreeMap<Key, Arc<str>>,
    /// Fields that the API server requires, and whose documented defaults were assumed.
    assumed: Vec<String>,
    /// The objects that are neither.
    pub state: State,
}

impl Sources {
    /// Adds a policy, a binding or another object. Two policies or bindings of one name are a mistake.
    pub fn add(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        if self.put(manifest)? {
            return Err(manifest
                .error_at(&"metadata.name".into(), "another one of this kind has this name"));
        }
        Ok(())
    }

    /// Adds a manifest in place of any namesake, and tells whether a policy or binding was replaced.
    pub fn put(&mut self, manifest: &Manifest) -> Result<bool, Diagnostic> {
        let role = role(manifest)?;
        self.assumed.extend(assumption(manifest, role));
        Ok(match role {
            Role::Policy(kind) => {
                let policy = Policy::compile(manifest, kind)?;
                let key = (kind, Arc::clone(&policy.name));
                self.policy_files.insert(key.clone(), manifest.file().into());
                self.policies.insert(key, Arc::new(policy)).is_some()
            }
            Role::Binding(kind) => {
                let binding = Binding::compile(manifest, kind)?;
                let key = (kind, Arc::clone(&binding.name));
                self.binding_files.insert(key.clone(), manifest.file().into());
                self.bindings.insert(key, Arc::new(binding)).is_some()
            }
            Role::State => {
                self.state.add(manifest)?;
                false
            }
        })
    }

    /// Takes over the policies and bindings that `earlier` had and these lack, if `is_in_doubt` holds
    /// for the file that they came from. A mistake in a file must not delete what was in it.
    pub fn keep_last_good(&mut self, earlier: &Self, is_in_doubt: impl Fn(&str) -> bool) {
        for (key, file) in earlier.policy_files.iter().filter(|(_, file)| is_in_doubt(file)) {
            if let (None, Some(policy)) = (self.policies.get(key), earlier.policies.get(key)) {
                self.policies.insert(key.clone(), Arc::clone(policy));
                self.policy_files.insert(key.clone(), Arc::clone(file));
            }
        }
        for (key, file) in earlier.binding_files.iter().filter(|(_, file)| is_in_doubt(file)) {
            if let (None, Some(binding)) = (self.bindings.get(key), earlier.bindings.get(key)) {
                self.bindings.insert(key.clone(), Arc::clone(binding));
                self.binding_files.insert(key.clone(), Arc::clone(file));
            }
        }
    }

    /// Whether any policy was loaded, in force or not.
    pub fn has_policies(&self) -> bool {
        !self.policies.is_empty()
    }

    /// The policies that are in force.
    pub fn policy_set(&self) -> PolicySet {
        PolicySet::new(
            self.bound().into_iter().filter(|bound| !bound.bindings.is_empty()).collect(),
        )
    }

    /// What was loaded to no effect, which is seldom meant, and what a cluster would want spelt out.
    pub fn idle(&self) -> Vec<String> {
        let unbound = self.bound().into_iter().filter(|bound| bound.bindings.is_empty());
        let unbound = unbound
            .map(|bound| format!("{:?} has no binding, so it is not in force", bound.policy));
        let dangling = self.bindings.iter().filter(|((kind, _), binding)| {
            !self.policies.contains_key(&(*kind, Arc::clone(&binding.policy_name)))
        });
        let dangling = dangling.map(|((kind, name), binding)| {
            format!("{kind}Binding {name:?} is for {:?}, which is not loaded", binding.policy_name)
        });
        unbound.chain(dangling).chain(self.assumed.iter().cloned()).collect()
    }

    fn bound(&self) -> Vec<BoundPolicy> {
        let mut bindings: BTreeMap<(PolicyKind, &str), Vec<Arc<Binding>>> = BTreeMap::new();
        for ((kind, _), binding) in &self.bindings {
            bindings.entry((*kind, &binding.policy_name)).or_default().push(Arc::clone(binding));
        }
        let bind = |policy: &'_ Arc<Policy>| match policy.kind {
            PolicyKind::Doorward => BoundPolicy::standalone(Arc::clone(policy)),
            kind => BoundPolicy {
                policy: Arc::clone(policy),
                bindings: bindings.get(&(kind, &*policy.name)).cloned().unwrap_or_default(),
            },
        };
        self.policies.values().map(bind).collect()
    }
}

fn assumption(manifest: &Manifest, role: Role) -> Option<String> {
    let (parent, key, default) = match role {
        Role::Policy(PolicyKind::Mutating) => ("/spec", "reinvocationPolicy", "Never"),
        Role::Binding(_) => ("/spec/paramRef", "parameterNotFoundAction", "Deny"),
        _ => return None,
    };
    let is_absent = !manifest.value().pointer(parent)?.as_object()?.contains_key(key);
    let place = || format!("{}:{}", manifest.file(), manifest.line().unwrap_or(1));
    is_absent.then(|| format!("{}: a cluster requires `{key}`; {default} is assumed", place()))
}

/// Whether a manifest is one of the kinds of policy that Doorward runs.
pub fn is_policy(manifest: &Manifest) -> bool {
    matches!(role(manifest), Ok(Role::Policy(_)))
}

fn role(manifest: &Manifest) -> Result<Role, Diagnostic> {
    let text =
        |key| manifest.value().get(key).and_then(serde_json::Value::as_str).unwrap_or_default();
    let (api_version, kind) = (text("apiVersion"), text("kind"));
    let (group, version) = split_api_version(api_version);
    let known = KINDS.iter().find(|(name, _)| *name == kind).map(|&(_, role)| role);
    let wrong_version = |expected: &str| {
        Err(manifest
            .error_at(&"apiVersion".into(), format!("the `apiVersion` of {kind} is {expected}")))
    };
    match known {
        // Kubewarden has a kind of this name too.
        Some(Role::Policy(PolicyKind::Doorward)) if group == "policies.kubewarden.io" => {
            Ok(Role::State)
        }
        Some(Role::Policy(PolicyKind::Doorward)) if api_version != API_VERSION => {
            wrong_version(API_VERSION)
        }
        Some(role @ (Role::Policy(PolicyKind::Doorward) | Role::State)) => Ok(role),
        Some(role) if group == ADMISSION && matches!(version, "v1" | "v1beta1" | "v1alpha1") => {
            Ok(role)
        }
        Some(_) => wrong_version(&format!("{ADMISSION}/v1, v1beta1 or v1alpha1")),
        None if group == ADMISSION || group == crate::spec::GROUP => {
            let error = manifest.error_at(&"kind".into(), format!("{group} has no kind {kind:?}"));
            let nearest = nearest(kind, KINDS.iter().map(|(name, _)| *name))
                .map(|name| format!("did you mean `{name}`?"));
            Err(nearest.into_iter().fold(error, Diagnostic::with_help))
        }
        None => Ok(Role::State),
    }
}
