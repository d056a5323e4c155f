//! The whole plan for a set of policies, as `doorward plan` shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_core::Phase;
use doorward_schema::Catalog;
use serde_json::{Value, json};

use crate::permissions::audit_rules;
use crate::{
    ActivePolicy, AuditRule, Entry, Location, MATCHES_NOTHING, Permission, PolicyPhase,
    TargetCluster, entries, fallback_entries, locations, permissions, precheck_entries,
    template_entries,
};

/// What would be registered for some policies, if the API server took every placement.
pub struct Plan<'p> {
    /// Where each phase of each policy would run.
    pub locations: Vec<(&'p PolicyPhase, Location)>,
    /// The entries of both webhook configurations.
    pub entries: Vec<Entry>,
    /// What the policies in the webhook need to read.
    pub permissions: Vec<Permission>,
    /// What audits list.
    pub audit_rules: Vec<AuditRule>,
}

impl<'p> Plan<'p> {
    /// Plans for a cluster. This compiles expressions, so it needs the compiler's stack.
    pub fn new(
        policies: &'p [Arc<ActivePolicy>],
        cluster: &TargetCluster,
        catalog: &Catalog,
    ) -> Self {
        let phases: Vec<_> = policies.iter().flat_map(|policy| policy.phases()).collect();
        let locations: Vec<_> =
            phases.iter().copied().zip(locations(&phases, cluster, |_| false)).collect();
        let in_place = |is_there: fn(&Location) -> bool| {
            locations.iter().filter(move |(_, location)| is_there(location)).map(|&(it, _)| it)
        };
        let shared = in_place(|it| matches!(it, Location::Webhook(_)));
        let mut entries = Phase::ALL.map(|phase| entries(shared.clone(), phase, cluster)).concat();
        let prechecked = locations.iter().filter_map(|(it, location)| match location {
            Location::Precheck(condition) => Some((*it, condition)),
            _ => None,
        });
        entries.extend(precheck_entries(prechecked, cluster));
        let mut for_placed =
            fallback_entries(in_place(|it| matches!(it, Location::ApiServer(_))), cluster);
        for_placed
            .extend(template_entries(in_place(|it| !matches!(it, Location::Nowhere)), cluster));
        let mut ids: BTreeSet<_> =
            in_place(Location::is_called).map(|it| it.member.id.clone()).collect();
        ids.extend(for_placed.iter().flat_map(|it| &it.route.members).map(|it| it.id.clone()));
        entries.extend(for_placed);
        let called = policies.iter().filter(|policy| ids.contains(&policy.member.id));
        let bound: Vec<_> = called.map(|policy| policy.bound()).collect();
        let audit_rules = audit_rules(&phases, cluster);
        Self { entries, permissions: permissions(&bound, catalog), audit_rules, locations }
    }

    /// The permissions by the namespace of their Role. Those of the ClusterRole have none.
    pub fn roles(&self) -> BTreeMap<Option<&str>, Vec<&Permission>> {
        let mut roles = BTreeMap::<_, Vec<_>>::new();
        self.permissions
            .iter()
            .for_each(|it| roles.entry(it.namespace.as_deref()).or_default().push(it));
        roles
    }

    /// The output of `doorward plan --output json`.
    pub fn to_json(&self) -> Value {
        let placement = self.locations.iter().map(|(it, location)| {
            let (runs_in, reason, objects) = match location {
                Location::ApiServer(it) => {
                    ("APIServer", None, [&it.policy].into_iter().chain(&it.bindings).collect())
                }
                Location::Precheck(_) => ("Precheck", None, vec![]),
                Location::Webhook(reason) => ("Webhook", Some(reason.as_str()), vec![]),
                Location::Nowhere => ("None", Some(MATCHES_NOTHING), vec![]),
            };
            pruned(&json!({
                "policy": it.policy.name,
                "binding": Some(&it.binding.name).filter(|name| !name.is_empty()),
                "phase": it.phase.as_str(),
                "runsIn": runs_in,
                "reason": reason,
                "objects": objects,
            }))
        });
        let webhooks = |phase| -> Value {
            let entries = self.entries.iter().filter(|entry| entry.route.phase == phase);
            entries
                .map(|it| pruned(&it.to_webhook(json!({"path": it.route.to_string()}), true)))
                .collect()
        };
        let role = |(namespace, rules): (_, Vec<_>)| json!({"namespace": namespace, "rules": rules.into_iter().map(Permission::to_rule).collect::<Value>()});
        let mut roles = self.roles();
        json!({
            "placement": placement.collect::<Value>(),
            "mutatingWebhooks": webhooks(Phase::Mutate),
            "validatingWebhooks": webhooks(Phase::Validate),
            "rbac": roles.remove(&None).into_iter().flatten().map(Permission::to_rule).collect::<Value>(),
            "roles": roles.into_iter().map(role).collect::<Value>(),
            "auditRbac": self.audit_rules.iter().map(AuditRule::to_rule).collect::<Value>(),
        })
    }
}

/// The value without its null and empty members, which the API server adds and drops as it likes.
pub fn pruned(value: &Value) -> Value {
    let is_empty = |value: &Value| {
        value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(serde_json::Map::is_empty)
    };
    match value {
        Value::Array(items) => items.iter().map(pruned).collect(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| (key.clone(), pruned(member)));
            members.filter(|(_, member)| !is_empty(member)).collect()
        }
        scalar => scalar.clone(),
    }
}
