//! Doorward's webhook configurations: their stored and their desired contents.

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::Phase;
use doorward_core::names::is_subdomain;
use doorward_plan::names::{
    self, ADMISSION_GROUP, INSTANCE_LABEL, OWNER, PAUSED_LABEL, SWITCH_LABEL,
};
use doorward_plan::{Instance, Member, PRECHECK, Route, kind_prefix, lifeline_namespaces, pruned};
use doorward_x509::CaBundle;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Target;
use super::terms::TERMS;
use crate::json::{at, items, label, set, text};
use crate::token;

/// The annotation that records the canary's call, which ended probation.
const REACHED: &str = "doorward.dev/reached";

/// One of Doorward's three webhook configurations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConfigurationId {
    Entries(Phase),
    Switch,
}

impl ConfigurationId {
    /// The first of these that names an owner decides whose they all are.
    pub(crate) const ALL: [Self; 3] =
        [Self::Switch, Self::Entries(Phase::Validate), Self::Entries(Phase::Mutate)];

    pub(crate) fn name(self, instance: &Instance) -> String {
        if self == Self::Switch { instance.switch() } else { instance.name.clone() }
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

    pub(crate) fn path(self, instance: &Instance) -> String {
        format!("{}/{}", self.collection(), self.name(instance))
    }
}

/// What an entry is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Every request that its policies match.
    Whole,
    /// Only what a placed policy cannot decide, or only pod templates.
    Partial,
}

#[derive(Clone)]
pub(crate) struct Configuration {
    pub(crate) id: ConfigurationId,
    pub(crate) object: Value,
}

impl Configuration {
    /// One that has not been stored yet.
    pub(crate) fn empty(id: ConfigurationId, instance: &Instance) -> Self {
        let object = json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"),
            "kind": id.kind(),
            "metadata": {"name": id.name(instance), "labels": instance.labels()},
        });
        Self { id, object }
    }

    pub(crate) fn name(&self) -> &str {
        text(&self.object, "/metadata/name")
    }

    /// The instance that has claimed it.
    pub(crate) fn instance(&self) -> Option<Instance> {
        let name = self.name().strip_suffix("-placement").unwrap_or(self.name());
        let namespace = self.claimed_by()?.to_owned();
        Some(Instance { name: Instance::parse_name(name).ok()?, namespace })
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

    /// The path of each entry, with its token.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.webhooks().iter().map(path_of)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (Member, Role)> {
        self.webhooks().iter().flat_map(|webhook| {
            let role = role_of(webhook);
            route_of(webhook).into_iter().flat_map(|it| it.members).map(move |it| (it, role))
        })
    }

    /// The precheck in the entries for this version of a policy. It is `None` if there is no such entry.
    pub(crate) fn precheck_of(&self, member: &Member) -> Option<Option<&str>> {
        let is_for_it = |webhook: &&Value| {
            role_of(webhook) == Role::Whole
                && path_of(webhook).contains(&*member.id.name)
                && route_of(webhook).is_some_and(|it| it.members.iter().any(|it| it.names(member)))
        };
        let conditions = items(self.webhooks().iter().find(is_for_it)?, "/matchConditions");
        Some(
            conditions
                .iter()
                .find(|it| text(it, "/name") == PRECHECK)
                .map(|it| text(it, "/expression")),
        )
    }

    /// About what etcd must store for it, with room for a second CA in each entry during a rotation.
    pub(crate) fn stored_bytes(&self) -> usize {
        let rotation =
            self.bundles().next().filter(|it| it.len() < 2).map_or(0, |it| it.to_pem().len());
        let bundles: usize =
            self.webhooks().iter().map(|it| text(it, "/clientConfig/caBundle").len()).sum();
        // A bundle is stored without its base64.
        protobuf_bytes(at(&self.object, "/webhooks")) - bundles / 4
            + protobuf_bytes(at(&self.object, "/metadata/annotations"))
            + rotation * self.webhooks().len()
    }

    /// Whether a call of some entry may reserve a write in the ledger.
    pub(crate) fn has_reserving_entry(&self) -> bool {
        self.webhooks().iter().any(|it| text(it, "/sideEffects") == "NoneOnDryRun")
    }

    /// The namespace of the Doorward that has claimed it.
    pub(super) fn claimed_by(&self) -> Option<&str> {
        self.annotation(OWNER).filter(|name| is_subdomain(name))
    }

    /// The namespace of the Doorward that writes it, as the one in the namespace `own` sees it. An
    /// earlier release made no claim, and only left its namespace out in selectors.
    pub(crate) fn owner(&self, own: &str) -> Option<&str> {
        let terms = self.webhooks().iter().flat_map(|webhook| items(webhook, TERMS));
        let left_out = terms.filter_map(|term| {
            let names = Vec::from_iter(items(term, "/values").iter().filter_map(Value::as_str));
            let fits = |name: &&str| is_subdomain(name) && lifeline_namespaces(name) == names;
            names.iter().copied().find(fits).filter(|_| names.len() == 3)
        });
        self.claimed_by().or_else(|| left_out.min_by_key(|name| *name != own))
    }

    pub(crate) fn bundles(&self) -> impl Iterator<Item = CaBundle> {
        self.webhooks().iter().map(bundle_in)
    }

    /// The names and addresses that its entries call.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = String> {
        self.webhooks().iter().filter_map(|it| Target::host_in(at(it, "/clientConfig")))
    }

    /// The owner reference that has an object garbage-collected with this one.
    pub(crate) fn as_owner(&self) -> Value {
        json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"),
            "kind": self.id.kind(),
            "name": self.name(),
            "uid": text(&self.object, "/metadata/uid"),
        })
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        at(&self.object, "/metadata/annotations").get(key)?.as_str()
    }

    pub(super) fn annotate(&mut self, key: &str, value: String) {
        set(&mut self.object, &["metadata", "annotations", key], value.into());
    }

    /// Whether placed policies find it as their switch.
    pub(crate) fn is_switch(&self, instance: &Instance) -> bool {
        label(&self.object, SWITCH_LABEL) == Some(&instance.switch_label())
    }

    /// The same object with its owner, and with the label of the switch if it is that.
    pub(crate) fn owned_by(mut self, instance: &Instance) -> Self {
        self.annotate(OWNER, instance.namespace.clone());
        let mut label = |key, value: String| {
            set(&mut self.object, &["metadata", "labels", key], value.into());
        };
        if !instance.is_default() {
            label(INSTANCE_LABEL, instance.name.clone());
        }
        if self.id == ConfigurationId::Switch {
            label(SWITCH_LABEL, instance.switch_label());
        }
        self
    }

    pub(super) fn mark_reached(mut self, target: &Target, now: Timestamp) -> Self {
        if !self.was_reached_at(target) {
            self.annotate(REACHED, format!("{target}, at {now:.0}"));
        }
        self
    }

    /// The write that makes this into `next`, unless they are equal. It has the resourceVersion that
    /// was read, so it cannot undo a break-glass label that was added since.
    pub(crate) fn change_to(&self, next: Self) -> Option<Self> {
        (pruned(&next.object) != pruned(&self.object)).then_some(next)
    }
}

/// In protobuf a field has a tag and a length in place of its name.
fn protobuf_bytes(value: &Value) -> usize {
    3 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(protobuf_bytes).sum(),
        Value::Object(members) => members.values().map(protobuf_bytes).sum(),
        _ => 0,
    }
}

fn role_of(webhook: &Value) -> Role {
    let prefixes = [names::FALLBACK_ENTRY_PREFIX, names::TEMPLATE_ENTRY_PREFIX];
    let is_partial = prefixes.iter().any(|it| text(webhook, "/name").starts_with(it));
    if is_partial { Role::Partial } else { Role::Whole }
}

fn path_of(webhook: &Value) -> &str {
    let url = text(webhook, "/clientConfig/url").trim_start_matches("https://");
    let in_url = url.find('/').and_then(|slash| url.get(slash..));
    in_url.unwrap_or_else(|| text(webhook, "/clientConfig/service/path"))
}

pub(super) fn route_of(webhook: &Value) -> Option<Route> {
    Route::parse(token::without_token(path_of(webhook)))
}

pub(super) fn is_canary(webhook: &Value) -> bool {
    names::is_entry(text(webhook, "/name"), names::CANARY_ENTRY)
}

pub(super) fn trust_also(webhook: &mut Value, bundle: &CaBundle) {
    let both = bundle_in(webhook).with(bundle).to_pem();
    set(webhook, &["clientConfig", "caBundle"], BASE64_STANDARD.encode(both).into());
}

fn bundle_in(webhook: &Value) -> CaBundle {
    let pem = BASE64_STANDARD.decode(text(webhook, "/clientConfig/caBundle"));
    CaBundle::from_pem(&pem.unwrap_or_default())
}
