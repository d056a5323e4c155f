//! The names and labels of what Doorward keeps in a cluster.

use std::fmt::Write;

use ring::digest::{SHA256, digest};

/// Where Doorward keeps its own objects, unless a flag or its Service names another.
pub const DEFAULT_NAMESPACE: &str = "doorward";

/// Both webhook configurations.
pub const CONFIGURATION: &str = "doorward";

/// The configuration without webhooks on which placed policies depend.
pub const SWITCH: &str = "doorward-placement";

/// The label by which placed policies find the switch.
pub(crate) const SWITCH_LABEL: (&str, &str) = ("doorward.dev/switch", "placement");

/// The label of the way out.
pub(crate) const PAUSED_LABEL: &str = "doorward.dev/paused";

/// The label of everything that Doorward creates.
pub(crate) const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "doorward");

/// The entry that is called during probation.
pub(crate) const CANARY: &str = "canary.doorward.dev";

/// The ConfigMap that is created, as a dry run, to call the canary.
pub(crate) const PROBE: &str = "doorward-canary";

pub(crate) const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

/// Eight hex digits that stand for `text`.
pub(crate) fn short_digest(text: &str) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().take(4).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// The name of the admission policy and binding that stand for a placed policy.
pub(crate) fn placed(policy: &str) -> String {
    const MAX_NAME_BYTES: usize = 253;
    let name = format!("doorward-{policy}");
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start: String = name.chars().take(MAX_NAME_BYTES - 9).collect();
    format!("{}-{}", start.trim_end_matches('.'), short_digest(policy))
}
