//! Errors in a policy that are not in its CEL. The API server refuses the same ones.

use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use foldhash::HashSet;

use crate::KindRef;
use crate::names::{is_identifier, is_label_key, is_short_name, is_subdomain};
use crate::spec::{
    LabelSelector, MatchResources, NamedExpression, PolicySpec, ResourceRule, ValidationAction,
};

/// The API server's limit, which a webhook's derived conditions are under too.
const MAX_MATCH_CONDITIONS: usize = 64;

const QUALIFIED: &str = "must be a qualified name, such as `my-name`";

#[derive(Clone, Copy)]
pub(crate) struct Checker<'m>(pub(crate) &'m Manifest);

pub(crate) type Checked = Result<(), Diagnostic>;

impl Checker<'_> {
    pub(crate) fn require(self, holds: bool, path: &str, message: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.0.error_at(&path.into(), message)) }
    }

    pub(crate) fn policy(self, spec: &PolicySpec) -> Checked {
        let PolicySpec { match_constraints, match_conditions, audit_annotations, .. } = spec;
        self.require(
            !match_constraints.resource_rules.is_empty(),
            "spec.matchConstraints.resourceRules",
            "a policy needs at least one of `resourceRules`",
        )?;
        self.resources(match_constraints, "spec.matchConstraints")?;
        let acts = spec.validations.len() + spec.mutations.len() + audit_annotations.len() > 0;
        let problem =
            "the policy does nothing: it needs validations, mutations or audit annotations";
        self.require(acts, "spec", problem)?;
        self.identifiers("variables", spec.variables.iter().map(|it| &it.name))?;
        self.conditions(match_conditions)?;
        let keys = audit_annotations.iter().map(|it| Some(&it.key));
        self.names(["auditAnnotations", "key"], keys.clone(), is_short_name, QUALIFIED)?;
        self.unique(["auditAnnotations", "key"], keys)
    }

    pub(crate) fn conditions(self, conditions: &[NamedExpression]) -> Checked {
        let problem = "there may be 64 `matchConditions`";
        self.require(conditions.len() <= MAX_MATCH_CONDITIONS, "spec.matchConditions", problem)?;
        let names = conditions.iter().map(|it| Some(&it.name));
        self.names(["matchConditions", "name"], names.clone(), is_label_key, QUALIFIED)?;
        self.unique(["matchConditions", "name"], names)
    }

    /// Checks a list that limits something if it is given, and so must not be empty.
    pub(crate) fn listed(
        self,
        list: Option<&[String]>,
        path: &str,
        is_valid: fn(&str) -> bool,
        what: &str,
    ) -> Checked {
        let Some(list) = list else { return Ok(()) };
        self.require(!list.is_empty(), path, "this list is empty, so it matches nothing")?;
        list.iter().enumerate().try_for_each(|(index, name)| {
            self.require(
                is_valid(name),
                &format!("{path}[{index}]"),
                &format!("{name:?} is not {what}"),
            )
        })
    }

    /// All formats here are read into one type, so each refuses the others' keys under `path`.
    pub(crate) fn absent(self, path: &str, keys: &[&str]) -> Checked {
        let (path, kind) = (FieldPath::from(path), self.0.text("/kind"));
        let is_written = |key: &&&str| self.0.child(&path.key(key)).is_some();
        keys.iter().find(is_written).map_or(Ok(()), |key| {
            Err(self.0.error_at_key(&path.key(key), format!("unknown field `{key}` in {kind}")))
        })
    }

    pub(crate) fn identifiers<'n>(
        self,
        list: &str,
        names: impl Iterator<Item = &'n String>,
    ) -> Checked {
        let form = "must be a CEL identifier: letters, digits and `_`";
        self.names([list, "name"], names.map(Some), is_identifier, form)
    }

    /// Checks the field `key` of each entry of the spec's `list`.
    pub(crate) fn names<'n>(
        self,
        [list, key]: [&str; 2],
        names: impl Iterator<Item = Option<&'n String>>,
        mut is_valid: impl FnMut(&'n str) -> bool,
        problem: &str,
    ) -> Checked {
        let mut given = names.enumerate().filter_map(|(index, name)| Some((index, name?)));
        given.try_for_each(|(index, name)| {
            let path = format!("spec.{list}[{index}].{key}");
            self.require(is_valid(name), &path, &format!("{name:?} {problem}"))
        })
    }

    pub(crate) fn unique<'n>(
        self,
        [list, key]: [&str; 2],
        names: impl Iterator<Item = Option<&'n String>>,
    ) -> Checked {
        let mut seen = HashSet::default();
        self.names([list, key], names, |name| seen.insert(name), &format!("is in `{list}` twice"))
    }

    pub(crate) fn actions(self, actions: &[ValidationAction], path: &str) -> Checked {
        let has = |action| actions.contains(&action);
        let none = "`validationActions` needs at least one of Deny, Warn and Audit";
        self.require(!actions.is_empty(), path, none)?;
        let both = "Deny and Warn cannot be used together, as the user would be told twice";
        self.require(!(has(ValidationAction::Deny) && has(ValidationAction::Warn)), path, both)
    }

    /// The parts of a kind become a URL.
    pub(crate) fn kind(self, kind: &KindRef, path: &str) -> Checked {
        let is_valid = (!kind.api_version().contains('/') || is_subdomain(kind.group()))
            && is_subdomain(kind.version())
            && is_identifier(&kind.kind().replace('-', "_"));
        let message = format!("{:?} is not an `apiVersion` and a `kind`", kind.to_string());
        self.require(is_valid, path, &message)
    }

    pub(crate) fn resources(self, resources: &MatchResources, path: &str) -> Checked {
        self.selector(&resources.namespace_selector, &format!("{path}.namespaceSelector"))?;
        self.selector(&resources.object_selector, &format!("{path}.objectSelector"))?;
        self.each_rule(resources, path, Self::rule)
    }

    pub(crate) fn selector(self, selector: &LabelSelector, path: &str) -> Checked {
        selector.error().map_or(Ok(()), |error| self.require(false, path, &error))
    }

    pub(crate) fn each_rule(
        self,
        resources: &MatchResources,
        path: &str,
        check: fn(Self, &ResourceRule, &str) -> Checked,
    ) -> Checked {
        let MatchResources { resource_rules: included, exclude_resource_rules: excluded, .. } =
            resources;
        for (key, rules) in [("resourceRules", included), ("excludeResourceRules", excluded)] {
            for (index, rule) in rules.iter().enumerate() {
                check(self, rule, &format!("{path}.{key}[{index}]"))?;
            }
        }
        Ok(())
    }

    fn rule(self, rule: &ResourceRule, path: &str) -> Checked {
        let ResourceRule { api_groups, api_versions, resources, .. } = rule;
        let empty = |key| format!("a rule with empty `{key}` matches nothing");
        if rule.kinds_from.is_some() {
            self.require(
                [api_groups, api_versions, resources].into_iter().all(Vec::is_empty),
                path,
                "`kindsFrom` takes the place of `apiGroups`, `apiVersions` and `resources`",
            )?;
            return self.require(!rule.operations.is_empty(), path, &empty("operations"));
        }
        let is_blank = |list: &[String]| list.is_empty() || list.iter().any(String::is_empty);
        let require = |holds, key| self.require(holds, &format!("{path}.{key}"), &empty(key));
        require(!api_groups.is_empty(), "apiGroups")?;
        require(!is_blank(api_versions), "apiVersions")?;
        require(!rule.operations.is_empty(), "operations")?;
        require(!is_blank(resources), "resources")
    }
}
