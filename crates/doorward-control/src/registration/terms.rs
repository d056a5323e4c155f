//! Keeps the terms that a platform such as AKS adds to the entries' namespace selectors.

use std::collections::{BTreeMap, BTreeSet};

use doorward_core::spec::LabelSelector;
use doorward_plan::names::{OWN_OBJECTS_ENTRY, is_entry, short_digest};
use doorward_plan::{PolicyId, pruned};
use serde_json::{Value, json};

use super::configuration::{Configuration, is_canary, route_of};
use crate::json::{items, set, text};

/// The annotation that tells Doorward's own selector terms from those that a platform adds. It has a
/// digest of each, by entry, since all annotations together may take only 256 KiB.
const OWN_TERMS: &str = "doorward.dev/own-selector-digests";

/// The same with the terms in full. Only a leader of release 0.1 writes it, so it is the later of the two.
const OWN_TERMS_IN_FULL: &str = "doorward.dev/own-selector-terms";

pub(super) const TERMS: &str = "/namespaceSelector/matchExpressions";

impl Configuration {
    /// The entries but the canary, as Doorward wrote them.
    pub(super) fn own_entries(&self) -> Vec<Value> {
        let own = self.own_terms();
        let entries = self.webhooks().iter().filter(|webhook| !is_canary(webhook)).cloned();
        let as_written = |mut webhook: Value| {
            if let Some(own) = own.get(text(&webhook, "/name")) {
                let mut terms = items(&webhook, TERMS).to_vec();
                terms.retain(|term| own.contains(&digest_of(term)));
                set(&mut webhook, &["namespaceSelector", "matchExpressions"], json!(terms));
            }
            webhook
        };
        entries.map(as_written).collect()
    }

    /// By policy, the selector terms that a platform has added to its entries.
    pub(crate) fn foreign_terms(&self) -> BTreeMap<PolicyId, BTreeSet<String>> {
        let (added, mut by_policy) = (self.added_terms(), BTreeMap::<_, BTreeSet<_>>::new());
        for webhook in self.webhooks() {
            let Some(terms) = added.get(text(webhook, "/name")).filter(|it| !it.is_empty()) else {
                continue;
            };
            let selector = serde_json::from_value(json!({"matchExpressions": terms}));
            let selector: LabelSelector = selector.unwrap_or_default();
            for member in route_of(webhook).into_iter().flat_map(|route| route.members) {
                by_policy.entry(member.id).or_default().insert(selector.to_string());
            }
        }
        by_policy
    }

    /// The same object with these entries, and the selector terms that others have added to them.
    pub(crate) fn with_webhooks(&self, webhooks: &[Value]) -> Self {
        let mut webhooks: Vec<Value> = webhooks.iter().map(pruned).collect();
        let digests = |it: &Value| Value::from_iter(items(it, TERMS).iter().map(digest_of));
        let own: Value = webhooks.iter().map(|it| (text(it, "/name"), digests(it))).collect();
        let added = self.added_terms();
        // A new entry gets what the platform gave all the old ones of policies.
        let of_policies =
            || added.iter().filter(|it| !is_entry(it.0, OWN_OBJECTS_ENTRY)).map(|it| it.1);
        let mut everywhere = of_policies().next().cloned().unwrap_or_default();
        everywhere.retain(|term| of_policies().all(|terms| terms.contains(term)));
        for webhook in &mut webhooks {
            let name = text(webhook, "/name");
            let mut terms = items(webhook, TERMS).to_vec();
            let foreign = added.get(name).unwrap_or(&everywhere).iter().copied();
            terms.extend(foreign.filter(|it| !items(webhook, TERMS).contains(it)).cloned());
            let stored = self.webhooks().iter().find(|it| text(it, "/name") == name);
            let order = stored.map_or(&[][..], |stored| items(stored, TERMS));
            terms.sort_by_key(|term| order.iter().position(|it| it == term).unwrap_or(usize::MAX));
            set(webhook, &["namespaceSelector", "matchExpressions"], terms.into());
        }
        let mut next = self.clone();
        set(&mut next.object, &["webhooks"], webhooks.into());
        next.annotate(OWN_TERMS, own.to_string());
        let annotations = next.object.pointer_mut("/metadata/annotations");
        annotations.and_then(Value::as_object_mut).map(|it| it.remove(OWN_TERMS_IN_FULL));
        next
    }

    /// By entry, the digests of the terms that Doorward wrote.
    fn own_terms(&self) -> BTreeMap<String, Vec<String>> {
        let own = self.annotation(OWN_TERMS_IN_FULL).or(self.annotation(OWN_TERMS));
        let own: BTreeMap<String, Vec<Value>> =
            own.and_then(|own| serde_json::from_str(own).ok()).unwrap_or_default();
        let digest = |term: &Value| term.as_str().map_or_else(|| digest_of(term), str::to_owned);
        own.into_iter().map(|(name, terms)| (name, terms.iter().map(digest).collect())).collect()
    }

    /// By entry, the terms that Doorward did not write.
    fn added_terms(&self) -> BTreeMap<&str, Vec<&Value>> {
        let own = self.own_terms();
        let added = self.webhooks().iter().filter_map(|webhook| {
            let name = text(webhook, "/name");
            let own = own.get(name)?;
            let terms = items(webhook, TERMS).iter();
            Some((name, terms.filter(|it| !own.contains(&digest_of(it))).collect()))
        });
        added.collect()
    }
}

fn digest_of(term: &Value) -> String {
    short_digest(&term.to_string())
}
