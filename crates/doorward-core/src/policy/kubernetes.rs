//! What the API server refuses in its own kinds, although it has a meaning. A file that loads here
//! should load there.

use foldhash::HashSet;

use super::PolicyKind;
use super::rules::{Checked, Checker};
use crate::spec::{BindingSpec, MatchResources, PolicySpec, Reason, ResourceRule, RuleOperation};

const RESERVED_WORDS: &str = "as break const continue else false for function if import in let \
    loop namespace null package return true var void while";

impl Checker<'_> {
    pub(super) fn kubernetes_policy(self, kind: PolicyKind, spec: &PolicySpec) -> Checked {
        self.kubernetes_rules(kind, &spec.match_constraints, "spec.matchConstraints")?;
        for (index, variable) in spec.variables.iter().enumerate() {
            let is_free = RESERVED_WORDS.split(' ').all(|word| word != variable.name);
            self.require(
                is_free,
                &format!("spec.variables[{index}].name"),
                "CEL reserves this word",
            )?;
        }
        spec.validations.iter().enumerate().try_for_each(|(index, validation)| {
            let path = |key| format!("spec.validations[{index}].{key}");
            let message = validation.message.as_deref().filter(|message| !message.is_empty());
            let is_line = message
                .map(str::trim)
                .is_none_or(|text| !text.is_empty() && !text.contains(['\n', '\r']));
            self.require(is_line, &path("message"), "a message is one line that is not blank")?;
            self.require(
                validation.reason != Reason::Unauthorized,
                &path("reason"),
                "only an AdmissionPolicy can give this reason",
            )
        })
    }

    pub(super) fn kubernetes_binding(self, kind: PolicyKind, spec: &BindingSpec) -> Checked {
        self.require(
            crate::names::is_subdomain(&spec.policy_name),
            "spec.policyName",
            "this is no policy's name",
        )?;
        let actions = spec.validation_actions.as_deref().unwrap_or_default();
        let repeats = actions
            .iter()
            .any(|action| actions.iter().filter(|other| *other == action).count() > 1);
        self.require(!repeats, "spec.validationActions", "an action is listed twice")?;
        let is_name = spec.param_ref.as_ref().is_none_or(|params| is_path_segment(&params.name));
        self.require(is_name, "spec.paramRef.name", "no object can have this name")?;
        self.kubernetes_rules(kind, &spec.match_resources, "spec.matchResources")
    }

    fn kubernetes_rules(self, kind: PolicyKind, resources: &MatchResources, path: &str) -> Checked {
        for (index, rule) in resources.resource_rules.iter().enumerate() {
            let path = format!("{path}.resourceRules[{index}]");
            self.require(
                kind != PolicyKind::Mutating || !rule.operations.contains(&RuleOperation::Delete),
                &format!("{path}.operations"),
                "a DELETE has no object to mutate",
            )?;
            self.kubernetes_rule(rule, &path)?;
        }
        resources.exclude_resource_rules.iter().enumerate().try_for_each(|(index, rule)| {
            self.kubernetes_rule(rule, &format!("{path}.excludeResourceRules[{index}]"))
        })
    }

    fn kubernetes_rule(self, rule: &ResourceRule, path: &str) -> Checked {
        let overlaps = |list: &[String]| list.len() > 1 && list.iter().any(|entry| entry == "*");
        for (key, overlaps) in [
            ("apiGroups", overlaps(&rule.api_groups)),
            ("apiVersions", overlaps(&rule.api_versions)),
            (
                "operations",
                rule.operations.len() > 1 && rule.operations.contains(&RuleOperation::All),
            ),
            ("resources", resources_overlap(&rule.resources)),
        ] {
            self.require(
                !overlaps,
                &format!("{path}.{key}"),
                "a wildcard here covers another entry",
            )?;
        }
        let mut seen = HashSet::default();
        self.require(
            rule.resource_names.iter().all(|name| is_path_segment(name) && seen.insert(name)),
            &format!("{path}.resourceNames"),
            "each entry must be an object's name, listed once",
        )
    }
}

/// The API server notices a covered subresource only after its wildcard, and a covered resource only
/// if it is the last one.
fn resources_overlap(resources: &[String]) -> bool {
    let has = |pattern: &str| resources.iter().any(|resource| resource == pattern);
    let last_plain = resources.iter().rfind(|resource| !resource.contains('/'));
    let mut earlier = HashSet::default();
    let covered =
        resources.iter().filter_map(|entry| entry.split_once('/')).any(|(parent, child)| {
            let covered = earlier.contains(&(parent, "*")) || earlier.contains(&("*", child));
            earlier.insert((parent, child));
            covered
        });
    covered
        || resources.len() > 1 && has("*/*")
        || has("*") && last_plain.is_some_and(|last| last != "*")
}

fn is_path_segment(name: &str) -> bool {
    !matches!(name, "." | "..") && !name.contains(['/', '%'])
}
