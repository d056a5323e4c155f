//! The names and labels of what Doorward keeps in a cluster.

use ring::digest::SHA256;

/// Where Doorward keeps its own objects, unless a flag or its Service names another.
pub const DEFAULT_NAMESPACE: &str = "doorward";

/// Both webhook configurations.
pub const CONFIGURATION: &str = "doorward";

/// The configuration without webhooks on which placed policies depend.
pub const SWITCH: &str = "doorward-placement";

/// The Lease of the leader election.
pub const LEASE: &str = "doorward";

/// The Lease that holds the reservations of Serializable lookups.
pub const LEDGER: &str = "doorward-ledger";
/// The Secret that holds the CA.
pub const CA_SECRET: &str = "doorward-ca";

/// The Secret that holds the key of the tokens in registered paths.
pub const TOKEN_SECRET: &str = "doorward-token";

/// The ConfigMap that holds the last good version of the policies from files.
pub const STORED_FILES: &str = "doorward-last-good";

/// How the name of each replica's own Lease begins.
pub const REPLICA_LEASE_PREFIX: &str = "doorward-replica-";

/// How the name of an entry begins that only sees what a placed policy cannot decide, cleanups above all.
pub const FALLBACK_ENTRY_PREFIX: &str = "cleanup.";
/// How the name of an entry begins that has a precheck.
pub(crate) const PRECHECK_ENTRY_PREFIX: &str = "precheck.";
/// How the name of an entry begins that only sees workloads, for their pod templates.
pub const TEMPLATE_ENTRY_PREFIX: &str = "pod-templates.workloads.";

/// The label by which placed policies find the switch.
pub const SWITCH_LABEL: (&str, &str) = ("doorward.dev/switch", "placement");

/// The label that turns Doorward off: the break-glass switch.
pub const PAUSED_LABEL: &str = "doorward.dev/paused";

/// The annotation that names the namespace of the Doorward that writes a configuration.
pub const OWNER: &str = "doorward.dev/owner";

/// The label of everything that Doorward creates.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "doorward");

pub use doorward_core::names::CANARY;

/// The entry by which Doorward checks its own objects when they are applied.
pub const OWN_OBJECTS_ENTRY: &str = "lint.doorward.dev";

/// The ConfigMap that is created, as a dry run, to call the canary.
pub const PROBE: &str = "doorward-canary";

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

/// The name of the admission policy and binding that stand for a placed policy.
pub fn placed(policy: &str) -> String {
    let name = format!("doorward-{policy}");
    if name.len() <= MAX_NAME_BYTES { name } else { with_digest(&name, policy) }
}

/// As much of `name` as leaves room for a digest of `text` after it.
pub(crate) fn with_digest(name: &str, text: &str) -> String {
    let start: String = name.chars().take(MAX_NAME_BYTES - 9).collect();
    format!("{}-{}", start.trim_end_matches('.'), short_digest(text))
}
