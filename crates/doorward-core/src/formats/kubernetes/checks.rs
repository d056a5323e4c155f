//! What the API server refuses in its own kinds. A file that loads here should load there.

use foldhash::HashSet;

use crate::Phase;
use crate::formats::common::{Checked, Checker};
use crate::names::is_reserved_word;
use crate::spec::{MatchResources, PolicySpec, Reason, ResourceRule, RuleOperation};

impl Checker<'_> {
    pub(super) fn kubernetes_policy(self, phase: Phase, spec: &PolicySpec) -> Checked {
        self.absent("spec", &["validationActions", "placement", "timeoutSeconds"])?;
        self.absent("spec", &["includeLifelines", "params", "lookups", "imports"])?;
        self.absent("spec", &["validationActionOverrides", "existingViolations", "mutationMode"])?;
        self.absent("spec", &["background", "podTemplates"])?;
        match phase {
            Phase::Mutate => self.absent("spec", &["validations", "auditAnnotations"])?,
            Phase::Validate => self.absent("spec", &["mutations", "reinvocationPolicy"])?,
        }
        for (index, validation) in spec.validations.iter().enumerate() {
            let path = format!("spec.validations[{index}]");
            self.absent(&path, &["name", "forEach", "fieldPath", "checks"])?;
            self.require(
                validation.reason.is_kubernetes() && validation.reason != Reason::Unauthorized,
                &format!("{path}.reason"),
                "only an AdmissionPolicy can give this reason",
            )?;
            let message = validation.message.as_deref().filter(|message| !message.is_empty());
            let is_line = |text: &str| !text.is_empty() && !text.contains(['\n', '\r']);
            let (path, problem) = (path + ".message", "a message is one line that is not blank");
            self.require(message.map(str::trim).is_none_or(is_line), &path, problem)?;
        }
        self.kubernetes_rules(phase, &spec.match_constraints, "spec.matchConstraints")?;
        for (index, variable) in spec.variables.iter().enumerate() {
            let path = format!("spec.variables[{index}].name");
            self.require(!is_reserved_word(&variable.name), &path, "CEL reserves this word")?;
        }
        self.policy(spec)?;
        spec.param_kind.as_ref().map_or(Ok(()), |kind| self.kind(&kind.into(), "spec.paramKind"))
    }

    pub(super) fn kubernetes_rules(
        self,
        phase: Phase,
        resources: &MatchResources,
        path: &str,
    ) -> Checked {
        for (index, rule) in resources.resource_rules.iter().enumerate() {
            self.require(
                phase == Phase::Validate || !rule.operations.contains(&RuleOperation::Delete),
                &format!("{path}.resourceRules[{index}].operations"),
                "a DELETE has no object to mutate",
            )?;
        }
        self.each_rule(resources, path, Self::kubernetes_rule)
    }

    fn kubernetes_rule(self, rule: &ResourceRule, path: &str) -> Checked {
        self.require(rule.kinds_from.is_none(), path, "only an AdmissionPolicy has `kindsFrom`")?;
        let ResourceRule { api_groups, api_versions, operations, resources, .. } = rule;
        let overlaps = |list: &[String]| list.len() > 1 && list.iter().any(|entry| entry == "*");
        for (key, overlaps) in [
            ("apiGroups", overlaps(api_groups)),
            ("apiVersions", overlaps(api_versions)),
            ("operations", operations.len() > 1 && operations.contains(&RuleOperation::All)),
            ("resources", resources_overlap(resources)),
        ] {
            let problem = "a wildcard here covers another entry";
            self.require(!overlaps, &format!("{path}.{key}"), problem)?;
        }
        let mut seen = HashSet::default();
        self.require(
            rule.resource_names
                .iter()
                .all(|name| is_empty_or_path_segment(name) && seen.insert(name)),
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

pub(super) fn is_empty_or_path_segment(name: &str) -> bool {
    !matches!(name, "." | "..") && !name.contains(['/', '%'])
}
