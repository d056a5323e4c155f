//! One phase of a policy as a Kubernetes admission policy and its bindings.

use doorward_core::spec::{MatchPolicy, NamedExpression, Placement, ResourceRule};
use doorward_core::{Operation, Phase};
use doorward_schema::Catalog;
use serde_json::{Value, json};

use crate::cleanups::Cleanups;
use crate::names::{self, ADMISSION_GROUP, PAUSED_LABEL, SWITCH_LABEL};
use crate::overrides::{NamespaceSet, partition, with_a_namespace};
use crate::rules::{is_wildcard, overlaps, rule, without_names};
use crate::{
    Filter, Instance, PolicyPhase, PrecheckCondition, TargetCluster, conditions, kind_prefix,
    lifelines, mutations,
};

/// Where one phase of a policy runs.
#[derive(Clone, Debug)]
pub enum Location {
    /// In the API server, as these objects.
    ApiServer(Placed),
    /// In the webhook, which the API server calls only for what may not pass.
    Precheck(PrecheckCondition),
    /// In the webhook, for this reason.
    Webhook(String),
    /// Nowhere, as [no request is left for it](crate::MATCHES_NOTHING).
    Nowhere,
}

impl Location {
    /// Whether an entry has all of the policy's requests, unless a precheck passes them.
    pub fn is_called(&self) -> bool {
        matches!(self, Self::Precheck(_) | Self::Webhook(_))
    }
}

/// What to install in the API server.
#[derive(Clone, Debug)]
pub struct Placed {
    /// The name of the policy.
    pub name: String,
    /// A ValidatingAdmissionPolicy or a MutatingAdmissionPolicy.
    pub policy: Value,
    /// Its binding, or one for each set of namespaces that its overrides tell apart.
    pub bindings: Vec<Value>,
}

impl Placed {
    /// Wraps the specs of a policy and its bindings in objects.
    ///
    /// One of several bindings is named after its spec. So it is replaced and never edited, and no
    /// namespace is without a binding in between.
    pub fn new(
        instance: &Instance,
        name: String,
        phase: Phase,
        version: &str,
        policy: Value,
        bindings: Vec<Value>,
    ) -> Self {
        let object = |kind: &str, name: &str, spec: Value| {
            json!({
                "apiVersion": format!("{ADMISSION_GROUP}/{version}"),
                "kind": format!("{}{kind}", kind_prefix(phase)),
                "metadata": {"name": name, "labels": instance.labels()},
                "spec": spec,
            })
        };
        let binding = |spec: Value| match spec.get("matchResources").filter(|it| !it.is_null()) {
            Some(_) => object(
                "AdmissionPolicyBinding",
                &names::with_digest(&name, &spec.to_string()),
                spec,
            ),
            None => object("AdmissionPolicyBinding", &name, spec),
        };
        Self {
            policy: object("AdmissionPolicy", &name, policy),
            bindings: bindings.into_iter().map(binding).collect(),
            name,
        }
    }
}

impl PolicyPhase {
    /// Where it can run, if no other policy is in its way.
    pub fn location(&self, cluster: &TargetCluster) -> Location {
        let rules = self.rules(cluster);
        if rules.is_empty() {
            return Location::Nowhere;
        }
        let not_prechecked = |why, other: &str| {
            Location::Webhook(format!("{why}, and it can have no precheck: {other}"))
        };
        match (self.placed(&rules, cluster), &self.precheck) {
            (Ok(placed), _) => Location::ApiServer(placed),
            (Err(why), None) => Location::Webhook(why),
            (Err(why), Some(Err(other))) => not_prechecked(why, other),
            (Err(why), _) if cluster.filter != Filter::Conditions => {
                not_prechecked(why, "the cluster has no matchConditions")
            }
            (Err(_), Some(Ok(condition))) => Location::Precheck(condition.clone()),
        }
    }

    fn placed(&self, rules: &[ResourceRule], cluster: &TargetCluster) -> Result<Placed, String> {
        let body = self.body.as_ref().map_err(String::clone)?;
        let mut spec = body.spec.clone();
        let kind = format!("{}AdmissionPolicy", kind_prefix(self.phase));
        let version = cluster.policy_version(self.phase);
        let version = version.ok_or_else(|| format!("the cluster does not run {kind}"))?;
        if self.needs_reviews(rules) {
            return Err("the API server does not show reviews to its own policies".to_owned());
        }
        if self.phase == Phase::Mutate && cluster.minor < mutations::KNOWN_SINCE {
            return Err(format!("this version's {kind} is not known to give the same results"));
        }
        let is_matched = |group: &&String| overlaps(&rule(group, &["*/*"]), rules);
        if let Some(group) = cluster.aggregated_groups.iter().find(is_matched) {
            return Err(format!(
                "it can match the group {group}, whose aggregated API server may not run admission policies"
            ));
        }
        let (constraints, matching) = self.constraints(rules, cluster);
        let mut all =
            conditions::own_writes(rules, &cluster.instance, self.policy.include_lifelines);
        if self.policy.semantics.spares_cleanups {
            all.extend(Cleanups::among(rules).map(|it| it.not_exempt(self.phase)));
        }
        all.extend(
            matching.into_iter().chain(body.not_excepted.clone()).chain(self.surely_applies()),
        );
        let switch = json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"), "kind": "ValidatingWebhookConfiguration",
        });
        // An audit annotation's error would deny, whatever the actions are.
        let has_annotations = !self.policy.annotations.is_empty();
        let failure_policy = if has_annotations {
            self.failure_policy(&self.binding.actions)
        } else {
            self.policy.failure_policy
        };
        spec.insert("failurePolicy".into(), json!(failure_policy));
        spec.insert("matchConstraints".into(), constraints);
        spec.insert("matchConditions".into(), json!(all));
        spec.insert("paramKind".into(), switch);
        let name = cluster.instance.placed(&self.policy.name);
        let is_validation = self.phase == Phase::Validate;
        let sets = partition(&self.binding, self.is_namespaced, |actions| {
            is_validation.then_some(actions)
        });
        let bindings =
            sets.iter().map(|set| self.binding_spec(&name, set, &cluster.instance)).collect();
        Ok(Placed::new(&cluster.instance, name, self.phase, version, spec.into(), bindings))
    }

    /// Whether it matches token or access reviews. With `placement: APIServer`, wildcards do without them.
    fn needs_reviews(&self, rules: &[ResourceRule]) -> bool {
        let is_only_wildcards = |it: &ResourceRule| {
            is_wildcard(&it.api_groups) && !it.resources.iter().any(|it| it.ends_with("reviews"))
        };
        let counted = rules.iter().filter(|it| {
            it.covers_operation(Operation::Create)
                && !(self.policy.placement == Placement::ApiServer && is_only_wildcards(it))
        });
        let catalog = Catalog::builtin();
        let mut reviews =
            catalog.iter().filter(|it| lifelines::REVIEW_GROUPS.contains(&&*it.group));
        self.policy.include_lifelines
            && reviews.any(|kind| overlaps(&rule(&kind.group, &[&kind.plural]), counted.clone()))
    }

    /// The `matchConstraints`, and conditions for what those would match differently than the engine.
    fn constraints(
        &self,
        rules: &[ResourceRule],
        cluster: &TargetCluster,
    ) -> (Value, Vec<NamedExpression>) {
        let (naming, mut extra) = (self.naming(), Vec::new());
        let mut excluded = lifelines::resources(self.policy.include_lifelines);
        // No webhook sees these. A placed policy that did could block the break-glass label.
        excluded.push(rule(ADMISSION_GROUP, &["*/*"]));
        excluded.extend(self.excluded());
        excluded.retain(|rule| overlaps(rule, rules));
        let by_name: Vec<_> =
            excluded.iter().filter(|it| naming.matters_for(it)).cloned().collect();
        extra.extend(conditions::none_of("doorward.dev/not-excluded", &by_name, rules, naming));
        let mut matched = rules.to_vec();
        if rules.iter().any(|rule| naming.matters_for(rule)) {
            let expression = conditions::any_of(rules, naming);
            extra.push(conditions::named("doorward.dev/resource-names", expression));
            matched = rules.iter().map(without_names).collect();
        }
        let mut terms = self.namespace_terms(cluster);
        if self.phase == Phase::Mutate
            && let Some(spoofable) = lifelines::spoofable(rules, &terms)
        {
            extra.push(conditions::outside_namespaces(&spoofable.names));
            terms = spoofable.other_terms;
        }
        let constraints = json!({
            "resourceRules": matched,
            "excludeResourceRules": excluded,
            "namespaceSelector": {"matchExpressions": terms},
            "objectSelector": self.object_selector(),
            "matchPolicy": self.policy.constraints.match_policy,
        });
        (constraints, extra)
    }

    /// No expression reads the parameter. It is there so that the policy stops applying once the
    /// switch is paused or deleted, with nothing of Doorward's running.
    fn binding_spec(&self, name: &str, set: &NamespaceSet<'_>, instance: &Instance) -> Value {
        let selector = json!({
            "matchLabels": {SWITCH_LABEL: instance.switch_label()},
            "matchExpressions": [{"key": PAUSED_LABEL, "operator": "DoesNotExist"}],
        });
        let resources = (!(set.terms.is_empty() && set.has_cluster_scoped)).then(|| {
            json!({
                "namespaceSelector": {"matchExpressions": set.terms},
                "resourceRules": (!set.has_cluster_scoped).then(with_a_namespace),
                "matchPolicy": MatchPolicy::Equivalent,
            })
        });
        json!({
            "policyName": name,
            "paramRef": {"selector": selector, "parameterNotFoundAction": "Allow"},
            "matchResources": resources,
            "validationActions": (self.phase == Phase::Validate).then_some(set.actions),
        })
    }
}
