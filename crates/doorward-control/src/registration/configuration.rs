//! Doorward's webhook configurations: their stored and their desired contents.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::Phase;
use doorward_plan::names::{self, ADMISSION_GROUP, MANAGED_BY, PAUSED_LABEL, SWITCH_LABEL};
use doorward_plan::{Route, kind_prefix, pruned};
use doorward_x509::CaBundle;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Target;
use crate::json::{at, items, set, text};

/// The annotation that records the canary's call, which ended probation.
const REACHED: &str = "doorward.dev/reached";

/// The annotation that tells Doorward's own selector terms from those that a platform adds.
const OWN_TERMS: &str = "doorward.dev/own-selector-terms";

const TERMS: &str = "/namespaceSelector/matchExpressions";

/// One of Doorward's three webhook configurations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConfigurationId {
    Entries(Phase),
    Switch,
}

impl ConfigurationId {
    pub(crate) const ALL: [Self; 3] =
        [Self::Entries(Phase::Mutate), Self::Entries(Phase::Validate), Self::Switch];

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Switch { names::SWITCH } else { names::CONFIGURATION }
    }

    fn phase(self) -> Phase {
        if let Self::Entries(phase) = self { phase } else { Phase::Validate }
    }

    pub(crate) fn resource(self) -> &'static str {
        match self.phase() {
            Phase::Mutate => "mutatingwebhookconfigurations",
            Phase::Validate => "validatingwebhookconfigurations",
        }
    }

    pub(crate) fn kind(self) -> String {
        format!("{}WebhookConfiguration", kind_prefix(self.phase()))
    }

    pub(crate) fn collection(self) -> String {
        format!("/apis/{ADMISSION_GROUP}/v1/{}", self.resource())
    }
}

#[derive(Clone)]
pub(crate) struct Configuration {
    pub(crate) id: ConfigurationId,
    pub(crate) object: Value,
}

impl Configuration {
    /// One that has not been stored yet.
    pub(crate) fn empty(id: ConfigurationId) -> Self {
        let object = json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"),
            "kind": id.kind(),
            "metadata": {"name": id.name(), "labels": {MANAGED_BY.0: MANAGED_BY.1}},
        });
        Self { id, object }
    }

    pub(crate) fn webhooks(&self) -> &[Value] {
        items(&self.object, "/webhooks")
    }

    pub(crate) fn is_paused(&self) -> bool {
        at(&self.object, "/metadata/labels").get(PAUSED_LABEL).is_some()
    }

    /// Whether a call to this address has arrived. One to an earlier address does not count.
    pub(crate) fn was_reached_at(&self, target: &Target) -> bool {
        let reached = self.annotation(REACHED).and_then(|it| it.rsplit_once(", at "));
        reached.is_some_and(|(address, _)| address == target.to_string())
    }

    pub(crate) fn was_ever_reached(&self) -> bool {
        self.annotation(REACHED).is_some()
    }

    /// The bundle in the canary's entry, while there is one.
    pub(crate) fn canary_bundle(&self) -> Option<CaBundle> {
        self.webhooks().iter().find(|webhook| is_canary(webhook)).map(bundle_in)
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = Route> {
        self.webhooks().iter().filter_map(|webhook| {
            let url = text(webhook, "/clientConfig/url").parse::<http::Uri>().ok();
            let path = text(webhook, "/clientConfig/service/path");
            Route::parse(url.as_ref().map_or(path, http::Uri::path))
        })
    }

    pub(crate) fn bundles(&self) -> impl Iterator<Item = CaBundle> {
        self.webhooks().iter().map(bundle_in)
    }

    /// The owner reference that has an object garbage-collected with this one.
    pub(crate) fn as_owner(&self) -> Value {
        json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"),
            "kind": self.id.kind(),
            "name": self.id.name(),
            "uid": text(&self.object, "/metadata/uid"),
        })
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        at(&self.object, "/metadata/annotations").get(key)?.as_str()
    }

    fn annotate(&mut self, key: &str, value: String) {
        set(&mut self.object, &["metadata", "annotations", key], value.into());
    }

    /// The write that gives the switch the label by which placed policies find it.
    pub(crate) fn label_as_switch(&self) -> Option<Self> {
        let mut next = self.clone();
        set(&mut next.object, &["metadata", "labels", SWITCH_LABEL.0], SWITCH_LABEL.1.into());
        self.change_to(next)
    }

    pub(super) fn mark_reached(mut self, target: &Target, now: Timestamp) -> Self {
        if !self.was_reached_at(target) {
            self.annotate(REACHED, format!("{target}, at {now:.0}"));
        }
        self
    }

    /// The same object with the canary first. Entries for an earlier address stay in force meanwhile.
    pub(super) fn with_canary(&self, canary: Value) -> Self {
        let mut next = self.with_webhooks(&[canary]);
        let earlier = self.webhooks().iter().filter(|webhook| !is_canary(webhook));
        let webhooks = next.webhooks().iter().chain(earlier).cloned().collect();
        let mut own = self.own_terms();
        own.append(&mut next.own_terms());
        set(&mut next.object, &["webhooks"], webhooks);
        next.annotate(OWN_TERMS, json!(own).to_string());
        next
    }

    /// The same object with these entries, and the selector terms that others have added to them.
    pub(crate) fn with_webhooks(&self, webhooks: &[Value]) -> Self {
        let mut webhooks: Vec<Value> = webhooks.iter().map(pruned).collect();
        let own = webhooks.iter().map(|it| (text(it, "/name").to_owned(), json!(items(it, TERMS))));
        let own: Value = own.collect();
        let added = self.added_terms();
        // A new entry gets what the platform gave all the old ones.
        let mut everywhere = added.values().next().cloned().unwrap_or_default();
        everywhere.retain(|term| added.values().all(|terms| terms.contains(term)));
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
        next
    }

    fn own_terms(&self) -> BTreeMap<String, Vec<Value>> {
        let own = self.annotation(OWN_TERMS).and_then(|own| serde_json::from_str(own).ok());
        own.unwrap_or_default()
    }

    /// By entry, the terms that Doorward did not write.
    fn added_terms(&self) -> BTreeMap<&str, Vec<&Value>> {
        let own = self.own_terms();
        let added = self.webhooks().iter().filter_map(|webhook| {
            let name = text(webhook, "/name");
            let own = own.get(name)?;
            Some((name, items(webhook, TERMS).iter().filter(|it| !own.contains(it)).collect()))
        });
        added.collect()
    }

    /// The write that makes this into `next`, unless they are equal. It has the resourceVersion that
    /// was read, so it cannot undo a break-glass label that was added since.
    pub(super) fn change_to(&self, next: Self) -> Option<Self> {
        (pruned(&next.object) != pruned(&self.object)).then_some(next)
    }
}

fn is_canary(webhook: &Value) -> bool {
    text(webhook, "/name") == names::CANARY
}

fn bundle_in(webhook: &Value) -> CaBundle {
    let pem = BASE64_STANDARD.decode(text(webhook, "/clientConfig/caBundle"));
    CaBundle::from_pem(&pem.unwrap_or_default())
}
