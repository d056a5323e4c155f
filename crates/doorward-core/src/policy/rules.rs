//! Mistakes in a policy that are not in its CEL. The API server refuses the same ones.

use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use foldhash::HashSet;

use super::PolicyKind;
use crate::names::{is_identifier, is_label_key, is_short_name, is_subdomain};
use crate::spec::{MatchResources, PolicySpec, ResourceRule, ValidationAction};

/// The API server's limit, which a webhook's derived conditions are under too.
const MAX_MATCH_CONDITIONS: usize = 64;

/// Checks the parts of one manifest.
#[derive(Clone, Copy)]
pub(super) struct Checker<'m>(pub(super) &'m Manifest);

pub(super) type Checked = Result<(), Diagnostic>;

impl Checker<'_> {
    pub(super) fn require(self, holds: bool, path: &str, message: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.0.error_at(&path.into(), message)) }
    }

    pub(super) fn name(self, name: &str) -> Checked {
        self.require(
            is_subdomain(name),
            "metadata.name",
            "a name is made of lower-case letters, digits, `-` and `.`",
        )
    }

    pub(super) fn policy(self, kind: PolicyKind, spec: &PolicySpec) -> Checked {
        self.foreign_keys(kind, spec)?;
        if kind != PolicyKind::Doorward {
            self.kubernetes_policy(kind, spec)?;
        }
        let constraints = &spec.match_constraints;
        self.require(
            !constraints.resource_rules.is_empty(),
            "spec.matchConstraints.resourceRules",
            "a policy needs at least one of `resourceRules`",
        )?;
        self.resources(constraints, "spec.matchConstraints")?;
        if let Some(kind) = &spec.param_kind {
            self.kind(&crate::KindRef::new(&kind.api_version, &kind.kind), "spec.paramKind")?;
        }
        let acts = !(spec.validations.is_empty()
            && spec.mutations.is_empty()
            && spec.audit_annotations.is_empty());
        self.require(
            acts,
            "spec",
            "the policy does nothing: it needs validations, mutations or audit annotations",
        )?;
        self.require(
            spec.timeout_seconds.is_none_or(|seconds| (1..=30).contains(&seconds)),
            "spec.timeoutSeconds",
            "`timeoutSeconds` is from 1 to 30",
        )?;
        self.require(
            spec.match_conditions.len() <= MAX_MATCH_CONDITIONS,
            "spec.matchConditions",
            "a policy may have 64 `matchConditions`",
        )?;
        spec.validation_actions.as_deref().map_or(Ok(()), |actions| self.actions(actions))?;
        let identifier = "a CEL identifier: letters, digits and `_`";
        let qualified = "a qualified name, such as `my-name`";
        // In Kubernetes' kinds, a variable may hide an earlier one of its name.
        let mut declared = HashSet::default();
        let variables = spec.variables.iter().map(|variable| &variable.name);
        self.names(
            "variables",
            "name",
            variables.filter(|name| declared.insert(*name) || kind == PolicyKind::Doorward),
            is_identifier,
            identifier,
        )?;
        self.names(
            "lookups",
            "name",
            spec.lookups.iter().map(|lookup| &lookup.name),
            is_identifier,
            identifier,
        )?;
        self.names(
            "matchConditions",
            "name",
            spec.match_conditions.iter().map(|condition| &condition.name),
            is_label_key,
            qualified,
        )?;
        self.names(
            "auditAnnotations",
            "key",
            spec.audit_annotations.iter().map(|annotation| &annotation.key),
            is_short_name,
            qualified,
        )
    }

    /// All kinds are read into one type, so the keys of the other kinds are refused here.
    fn foreign_keys(self, kind: PolicyKind, spec: &PolicySpec) -> Checked {
        let doorward_only = [
            "validationActions",
            "placement",
            "timeoutSeconds",
            "includeLifelines",
            "params",
            "lookups",
        ];
        let foreign = match kind {
            PolicyKind::Doorward => vec!["paramKind"],
            PolicyKind::Validating => {
                [&doorward_only[..], &["mutations", "reinvocationPolicy"]].concat()
            }
            PolicyKind::Mutating => {
                [&doorward_only[..], &["validations", "auditAnnotations"]].concat()
            }
        };
        let refuse = |path: FieldPath, key| {
            Err(self.0.error_at_key(&path.key(key), format!("unknown field `{key}` in {kind}")))
        };
        let written = self.0.value().get("spec");
        if let Some(key) =
            foreign.into_iter().find(|key| written.and_then(|spec| spec.get(key)).is_some())
        {
            return refuse("spec".into(), key);
        }
        for (index, validation) in
            spec.validations.iter().enumerate().filter(|_| kind != PolicyKind::Doorward)
        {
            let path = format!("spec.validations[{index}]");
            for (key, is_set) in [
                ("forEach", validation.for_each.is_some()),
                ("fieldPath", validation.field_path.is_some()),
                ("checks", !validation.checks.is_empty()),
            ] {
                if is_set {
                    return refuse(path.as_str().into(), key);
                }
            }
            self.require(
                validation.reason.is_kubernetes(),
                &format!("{path}.reason"),
                "only an AdmissionPolicy can give this reason",
            )?;
        }
        Ok(())
    }

    fn names<'n>(
        self,
        list: &str,
        key: &str,
        names: impl Iterator<Item = &'n String>,
        is_valid: fn(&str) -> bool,
        form: &str,
    ) -> Checked {
        let mut seen = HashSet::default();
        for (index, name) in names.enumerate() {
            let path = format!("spec.{list}[{index}].{key}");
            self.require(is_valid(name), &path, &format!("{name:?} must be {form}"))?;
            self.require(seen.insert(name), &path, &format!("{name:?} is in `{list}` twice"))?;
        }
        Ok(())
    }

    pub(super) fn actions(self, actions: &[ValidationAction]) -> Checked {
        let path = "spec.validationActions";
        self.require(
            !actions.is_empty(),
            path,
            "`validationActions` needs at least one of Deny, Warn and Audit",
        )?;
        let both =
            actions.contains(&ValidationAction::Deny) && actions.contains(&ValidationAction::Warn);
        self.require(
            !both,
            path,
            "Deny and Warn cannot be used together, as the user would be told twice",
        )
    }

    pub(super) fn resources(self, resources: &MatchResources, path: &str) -> Checked {
        for (key, selector) in [
            ("namespaceSelector", &resources.namespace_selector),
            ("objectSelector", &resources.object_selector),
        ] {
            selector.mistake().map_or(Ok(()), |mistake| {
                self.require(false, &format!("{path}.{key}"), &mistake)
            })?;
        }
        for (key, rules) in [
            ("resourceRules", &resources.resource_rules),
            ("excludeResourceRules", &resources.exclude_resource_rules),
        ] {
            rules
                .iter()
                .enumerate()
                .try_for_each(|(index, rule)| self.rule(rule, &format!("{path}.{key}[{index}]")))?;
        }
        Ok(())
    }

    fn rule_with_kinds_from(self, rule: &ResourceRule, path: &str) -> Checked {
        let is_doorward = self.0.value().get("kind").is_some_and(|kind| kind == "AdmissionPolicy");
        let replaced = [&rule.api_groups, &rule.api_versions, &rule.resources];
        self.require(is_doorward, path, "only an AdmissionPolicy has `kindsFrom`")?;
        self.require(
            replaced.into_iter().all(Vec::is_empty),
            path,
            "`kindsFrom` takes the place of `apiGroups`, `apiVersions` and `resources`",
        )?;
        self.require(
            !rule.operations.is_empty(),
            path,
            "a rule with empty `operations` matches nothing",
        )
    }

    fn rule(self, rule: &ResourceRule, path: &str) -> Checked {
        if rule.kinds_from.is_some() {
            return self.rule_with_kinds_from(rule, path);
        }
        let lists = [
            ("apiGroups", rule.api_groups.is_empty()),
            (
                "apiVersions",
                rule.api_versions.is_empty() || rule.api_versions.iter().any(String::is_empty),
            ),
            ("operations", rule.operations.is_empty()),
            ("resources", rule.resources.is_empty() || rule.resources.iter().any(String::is_empty)),
        ];
        lists.into_iter().try_for_each(|(key, is_empty)| {
            self.require(
                !is_empty,
                &format!("{path}.{key}"),
                &format!("a rule with empty `{key}` matches nothing"),
            )
        })
    }
}
