//! The names and labels that every [instance](crate::Instance) uses.

use ring::digest::SHA256;

/// Where Doorward keeps its own objects, unless a flag or its Service names another.
pub const DEFAULT_NAMESPACE: &str = "doorward";

/// The instance's name, unless a flag gives another.
pub const DEFAULT_INSTANCE: &str = "doorward";

/// The label that gives a policy, an exception or a library to an instance. A named instance puts it on
/// what it creates, too.
pub const INSTANCE_LABEL: &str = "doorward.dev/instance";

/// The label that adds a ClusterRole's rules to those of the instance that it names.
pub(crate) const AGGREGATE_LABEL: &str = "doorward.dev/aggregate-to";

/// The label that names the pack from which an object was rendered.
pub(crate) const PACK_LABEL: &str = "doorward.dev/pack";

/// The name prefix of an entry that only sees what a placed policy cannot decide, cleanups above all.
pub const FALLBACK_ENTRY_PREFIX: &str = "cleanup.";
/// The name prefix of an entry that has a precheck.
pub(crate) const PRECHECK_ENTRY_PREFIX: &str = "precheck.";
/// The name prefix of an entry that only sees workloads, for their pod templates.
pub const TEMPLATE_ENTRY_PREFIX: &str = "pod-templates.workloads.";

/// The label by which placed policies find the switch.
pub const SWITCH_LABEL: &str = "doorward.dev/switch";

/// The label that turns Doorward off: the break-glass switch.
pub const PAUSED_LABEL: &str = "doorward.dev/paused";

/// The annotation that names the namespace of the Doorward that writes a configuration.
pub const OWNER: &str = "doorward.dev/owner";

/// The label of everything that Doorward creates.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The name prefix of the entry that matches only the dry runs with which Doorward tests its route.
pub const CANARY_ENTRY: &str = "canary";

/// The name prefix of the entry by which Doorward checks its own objects when they are applied.
pub const OWN_OBJECTS_ENTRY: &str = "lint";

/// The API group of webhook configurations and admission policies.
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

const MAX_NAME_BYTES: usize = 253;

/// Eight hex digits that stand for `text`.
pub fn short_digest(text: &str) -> String {
    digest(text, 4)
}

/// So many bytes of the SHA-256 of `text`, in hex.
pub fn digest(text: &str, bytes: usize) -> String {
    let digest = ring::digest::digest(&SHA256, text.as_bytes());
    digest.as_ref().iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
}

/// Whether a value of [`MANAGED_BY`] is that of some instance.
pub fn is_manager(value: &str) -> bool {
    value.split('.').next() == Some(DEFAULT_INSTANCE)
}

/// Whether a webhook's name is that of some instance's entry which begins with `start`.
pub fn is_entry(name: &str, start: &str) -> bool {
    let rest = name.strip_prefix(start).and_then(|it| it.strip_suffix(".doorward.dev"));
    // An entry for a resource of that name has its phase there.
    let is_instance = |it: &str| crate::Instance::parse_name(it).is_ok();
    rest.is_some_and(|it| it.is_empty() || it.strip_prefix('.').is_some_and(is_instance))
}

/// `name`, or its start and a digest of `text` if it is too long for an object.
pub(crate) fn shortened(name: String, text: &str) -> String {
    if name.len() <= MAX_NAME_BYTES { name } else { with_digest(&name, text) }
}

/// As much of `name` as leaves room for a digest of `text` after it.
pub(crate) fn with_digest(name: &str, text: &str) -> String {
    let start: String = name.chars().take(MAX_NAME_BYTES - 9).collect();
    format!("{}-{}", start.trim_end_matches('.'), short_digest(text))
}
