//! What must hold after every tick.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::cluster::{Admission, Cluster};
use super::faults::{Faults, SETTLING, THROTTLED};
use super::policies::{FILE, NAMES, denied_by, is_flawless};
use super::replica::{State, Verdict};

/// A call waits this long for a replica to load a policy.
const CATCH_UP: Duration = Duration::from_secs(1);

/// A replica counts as out for this long after a fault. It takes a check of its copy (1 s), a renewal of
/// its Lease (2 s), and another check (1 s) whose events may be late (3 s).
const RECOVERY: Duration = Duration::from_secs(7);

#[derive(Default)]
pub(super) struct Checker {
    /// Since when each replica has been failing valid writes.
    failing: BTreeMap<String, Duration>,
}

impl Checker {
    pub(super) fn check(&mut self, cluster: &Cluster, faults: &Faults) -> Result<(), String> {
        if !cluster.is_up() {
            self.failing.clear();
            return Ok(());
        }
        let (api_servers, mut replicas) = (cluster.api_servers(), serving(faults));
        for (name, object) in cluster.policies.at(cluster.elapsed()).iter() {
            if let Some(label) = enforced(object)
                && let Some(way) = admitted(&api_servers, serving(faults), label)
            {
                return Err(format!("{name} says Enforced, and {label} is admitted {way}"));
            }
        }
        replicas.try_for_each(|it| self.check_valid_write(cluster, faults, &api_servers, it))?;
        Self::check_settled(cluster, faults)
    }

    fn check_valid_write(
        &mut self,
        cluster: &Cluster,
        faults: &Faults,
        api_servers: &[Rc<Admission>],
        replica: &State,
    ) -> Result<(), String> {
        let fault_ends = faults.faulty_until.get(&replica.name).copied().unwrap_or_default();
        let out_until = fault_ends.max(cluster.restarted.get());
        let is_out = !out_until.is_zero() && cluster.elapsed() < out_until + RECOVERY;
        if is_out || api_servers.iter().all(|it| verdict(it, replica, "valid") == Verdict::Allows) {
            self.failing.remove(&replica.name);
            return Ok(());
        }
        let since = *self.failing.entry(replica.name.clone()).or_insert(cluster.elapsed());
        match cluster.elapsed() - since > CATCH_UP {
            true => Err(format!("{} refuses a valid write, and nothing is out", replica.name)),
            false => Ok(()),
        }
    }

    /// Whatever is wrong with other policies, one that was left alone for long enough is as it should be.
    fn check_settled(cluster: &Cluster, faults: &Faults) -> Result<(), String> {
        let is_settled = |name: &str| {
            let changed = faults.changed.get(name).copied().unwrap_or_default();
            cluster.elapsed() >= changed.max(faults.calm_since) + SETTLING
        };
        let (api_servers, objects) =
            (cluster.api_servers(), cluster.policies.at(cluster.elapsed()));
        let is_registered = |name: &str| {
            let mut members = api_servers.iter().flat_map(|it| &it.entries).flat_map(|it| &it.1);
            let mut placed = api_servers.iter().flat_map(|it| &it.placed);
            members.any(|it| *it.id.name == *name) || placed.any(|it| it.starts_with(name))
        };
        for name in NAMES.into_iter().chain([FILE]).filter(|name| is_settled(name)) {
            let is_as_it_should_be = match objects.get(name) {
                _ if name == FILE => is_registered(name) == faults.has_file,
                _ if name == THROTTLED && cluster.throttled_path.get().is_some() => true,
                Some(object) => !is_flawless(&object["spec"]) || enforced(object).is_some(),
                None => !is_registered(name),
            };
            if !is_as_it_should_be {
                return Err(format!("{name} is held back"));
            }
        }
        Ok(())
    }
}

fn serving(faults: &Faults) -> impl Iterator<Item = &State> {
    faults.replicas.iter().map(|it| &*it.state).filter(|it| it.is_serving())
}

/// What a policy denies, if its status says that it is enforced.
fn enforced(object: &Value) -> Option<&str> {
    let status = &object["status"];
    let is_current = status["observedGeneration"] == object["metadata"]["generation"];
    let is_enforced = |it: &Value| it["type"] == "Enforced" && it["status"] == "True";
    (is_current && status["conditions"].as_array()?.iter().any(is_enforced))
        .then(|| denied_by(&status["lastGood"]["spec"]))
}

/// A way by which an object with `label` gets in, if there is one.
fn admitted<'s>(
    api_servers: &[Rc<Admission>],
    mut replicas: impl Iterator<Item = &'s State>,
    label: &str,
) -> Option<String> {
    replicas.find_map(|replica| {
        let allows = |it: &Rc<_>| verdict(it, replica, label) == Verdict::Allows;
        let api_server = api_servers.iter().position(allows)?;
        Some(format!("by API server {api_server} and {}", replica.name))
    })
}

fn verdict(api_server: &Admission, replica: &State, label: &str) -> Verdict {
    if api_server.placed.contains(label) {
        return Verdict::Denies;
    }
    let called = api_server.entries.iter().filter(|(_, members)| !members.is_empty());
    called
        .map(|(path, members)| replica.review(path, members, label))
        .max()
        .unwrap_or(Verdict::Allows)
}
