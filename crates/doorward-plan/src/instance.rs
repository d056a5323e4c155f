//! One installation of Doorward, and the names of what it keeps in a cluster.

use std::collections::BTreeMap;

use doorward_core::names::is_dns_label;
use doorward_core::spec::GROUP;

use crate::names::{self, DEFAULT_INSTANCE, DEFAULT_NAMESPACE, INSTANCE_LABEL, MANAGED_BY};

/// Leaves room in a label's value for what is added to it. Helm has the same limit for a release.
const MAX_NAME_BYTES: usize = 53;

/// One installation. Those with different names share a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The name of its configurations with entries, and of its leader's Lease.
    pub name: String,
    /// Where its own objects are kept.
    pub namespace: String,
}

impl Default for Instance {
    fn default() -> Self {
        Self::default_in(DEFAULT_NAMESPACE)
    }
}

impl Instance {
    /// The default instance, in this namespace.
    pub fn default_in(namespace: &str) -> Self {
        Self { name: DEFAULT_INSTANCE.to_owned(), namespace: namespace.to_owned() }
    }

    /// Checks that `text` can name an instance.
    pub fn parse_name(text: &str) -> Result<String, &'static str> {
        if !is_dns_label(text) || text.len() > MAX_NAME_BYTES {
            return Err("an instance's name is at most 53 lower-case letters, digits and `-`");
        }
        // Its entries, or its configuration, would have the names of another instance's.
        if ["canary", "earlier", "lint", "mutate", "validate"].contains(&text)
            || text.ends_with("-placement")
        {
            return Err(
                "an instance cannot be called canary, earlier, lint, mutate or validate, or end in -placement",
            );
        }
        Ok(text.to_owned())
    }

    /// Whether it is the cluster's own Doorward. Any other shares its namespace with an operator.
    pub fn is_default(&self) -> bool {
        self.name == DEFAULT_INSTANCE
    }

    /// Whether it serves an object that has this value, if any, in its [`INSTANCE_LABEL`].
    pub fn serves(&self, label: Option<&str>) -> bool {
        label.unwrap_or(DEFAULT_INSTANCE) == self.name
    }

    /// The name with a suffix, as most of its objects are called.
    pub fn object(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// The configuration without webhooks on which placed policies depend.
    pub fn switch(&self) -> String {
        self.object("placement")
    }

    /// The value of the [label](names::SWITCH_LABEL) by which placed policies find the switch.
    pub fn switch_label(&self) -> String {
        self.label_value("placement")
    }

    /// The Lease that holds the reservations of Serializable lookups.
    pub fn ledger(&self) -> String {
        self.object("ledger")
    }

    /// The Secret that holds the CA.
    pub fn ca_secret(&self) -> String {
        self.object("ca")
    }

    /// The Secret that holds the key of the tokens in registered paths.
    pub fn token_secret(&self) -> String {
        self.object("token")
    }

    /// The ConfigMap that holds the last good version of the policies from files.
    pub fn stored_files(&self) -> String {
        self.object("last-good")
    }

    /// The name prefix of each replica's own Lease.
    pub fn replica_lease_prefix(&self) -> String {
        self.object("replica-")
    }

    /// The ConfigMap that is created, as a dry run, to call the canary.
    pub fn probe(&self) -> String {
        self.object("canary")
    }

    /// The admission policy that shows whether the API server runs policies at all.
    pub fn canary_policy(&self) -> String {
        format!("{}.canary", self.name)
    }

    /// The name of the admission policy and binding that stand for a placed policy.
    pub fn placed(&self, policy: &str) -> String {
        names::shortened(self.object(policy), policy)
    }

    /// The name of a webhook entry. The API server's metrics tell entries apart by nothing else.
    pub fn entry(&self, start: &str) -> String {
        match self.is_default() {
            true => format!("{start}.{GROUP}"),
            false => format!("{start}.{}.{GROUP}", self.name),
        }
    }

    /// The name of a namespace's report. They are numbered from 1.
    pub fn report(&self, number: usize) -> String {
        match (self.is_default(), number) {
            (true, 1) => DEFAULT_INSTANCE.to_owned(),
            (true, _) => format!("{DEFAULT_INSTANCE}-{number}"),
            (false, 1) => self.manager(),
            (false, _) => format!("{}.{number}", self.manager()),
        }
    }

    /// The value of a label that marks its objects of one `sort`, and no other instance's.
    pub fn label_value(&self, sort: &str) -> String {
        if self.is_default() { sort.to_owned() } else { self.object(sort) }
    }

    /// The value of [`MANAGED_BY`]. It differs for each instance, since a release that knows no
    /// instances deletes every admission policy and report that it takes for its own.
    pub fn manager(&self) -> String {
        match self.is_default() {
            true => DEFAULT_INSTANCE.to_owned(),
            false => format!("{DEFAULT_INSTANCE}.{}", self.name),
        }
    }

    /// The labels of everything that it creates.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let name = (!self.is_default()).then(|| (INSTANCE_LABEL.to_owned(), self.name.clone()));
        name.into_iter().chain([(MANAGED_BY.to_owned(), self.manager())]).collect()
    }

    /// The label selector for what it has created.
    pub fn selector(&self) -> String {
        format!("{MANAGED_BY}={}", self.manager())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_fits_in_every_label() {
        let name = Instance::parse_name(&"a".repeat(MAX_NAME_BYTES)).unwrap();
        let instance = Instance { name, ..Instance::default() };
        for value in [instance.manager(), instance.switch_label(), instance.label_value("validate")]
        {
            assert!(value.len() <= 63, "{value}");
        }
        for refused in [&*"a".repeat(54), "", "A", "a.b", "a-", "validate", "doorward-placement"] {
            assert!(Instance::parse_name(refused).is_err(), "{refused}");
        }
    }
}
