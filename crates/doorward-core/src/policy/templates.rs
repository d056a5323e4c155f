//! The workloads whose pod templates a policy checks.

use doorward_json::Json;

use crate::KindRef;
use crate::spec::ValidationAction;

/// A compiled `podTemplates`.
pub struct PodTemplates {
    /// The actions, if they are to be milder than the policy's.
    pub(crate) actions: Option<Vec<ValidationAction>>,
    /// Kubernetes' own kinds, and then the `extraKinds`.
    pub kinds: Vec<TemplateKind>,
}

/// A kind that holds a pod template.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplateKind {
    /// The kind.
    pub kind: KindRef,
    /// The plurals that it may have.
    pub resources: Vec<String>,
    /// The keys that lead to the template.
    pub path: Vec<String>,
}

/// The `apiVersion`, kind, plural and template of each of Kubernetes' own workloads.
const BUILT_IN: [[&str; 4]; 7] = [
    ["apps/v1", "DaemonSet", "daemonsets", "spec.template"],
    ["apps/v1", "Deployment", "deployments", "spec.template"],
    ["apps/v1", "ReplicaSet", "replicasets", "spec.template"],
    ["apps/v1", "StatefulSet", "statefulsets", "spec.template"],
    ["batch/v1", "CronJob", "cronjobs", "spec.jobTemplate.spec.template"],
    ["batch/v1", "Job", "jobs", "spec.template"],
    ["v1", "ReplicationController", "replicationcontrollers", "spec.template"],
];

impl TemplateKind {
    pub(crate) fn built_in() -> Vec<Self> {
        let kind = |[api_version, kind, resource, path]: [&str; 4]| Self {
            kind: KindRef::new(api_version, kind),
            resources: vec![resource.to_owned()],
            path: path.split('.').map(str::to_owned).collect(),
        };
        BUILT_IN.map(kind).to_vec()
    }

    /// The template in an object of this kind, if it has one.
    pub(crate) fn template_in<'a>(&self, workload: Json<'a>) -> Option<Json<'a>> {
        let template = self.path.iter().try_fold(workload, |parent, key| parent.get(key));
        template.filter(|it| it.as_object().is_some())
    }
}

impl PodTemplates {
    /// The entry for a kind, in any version.
    pub fn kind(&self, group: &str, kind: &str) -> Option<&TemplateKind> {
        self.kinds.iter().find(|it| it.kind.kind() == kind && it.kind.group() == group)
    }

    /// The `extraKinds`.
    pub fn extra_kinds(&self) -> &[TemplateKind] {
        self.kinds.get(BUILT_IN.len()..).unwrap_or_default()
    }

    /// What a broken rule leads to in a template, given what it leads to in a pod.
    pub(crate) fn actions<'a>(&'a self, of_pods: &'a [ValidationAction]) -> &'a [ValidationAction] {
        let strictness = |actions: &[ValidationAction]| {
            [ValidationAction::Deny, ValidationAction::Warn].map(|it| actions.contains(&it))
        };
        self.actions
            .as_deref()
            .filter(|own| strictness(own) <= strictness(of_pods))
            .unwrap_or(of_pods)
    }
}
