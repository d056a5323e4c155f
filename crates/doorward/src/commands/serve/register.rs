//! The flags that make `serve` write to its cluster.

use std::time::Duration;

use doorward_control::{Registration, Target};
use doorward_plan::names::DEFAULT_NAMESPACE;

use crate::sources::{InstanceArgs, namespace};

#[derive(clap::Args)]
#[command(next_help_heading = "Registration", group = clap::ArgGroup::new("register").conflicts_with("state"))]
pub struct RegisterArgs {
    /// Register with the API server, to be called through this Service, and serve the cluster's AdmissionPolicy objects too
    #[arg(long, group = "register", value_name = "NAMESPACE/NAME[:PORT]", value_parser = Target::service)]
    register_service: Option<Target>,

    /// The same, to be called at https://HOST[:PORT]
    #[arg(long, group = "register", value_name = "URL", value_parser = Target::url)]
    register_url: Option<Target>,

    #[command(flatten)]
    instance: InstanceArgs,

    /// Where Doorward's own Secrets, Leases and ConfigMap are kept. Policies leave it out [default: the Service's, else doorward]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,

    /// How long the API servers are given to load a change: a policy is Pending for this long, and one that moves runs in both places
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    handover_delay: Duration,

    /// Answer anybody who can connect, at /validate and /mutate too, and not only the API server
    #[arg(long)]
    allow_direct_calls: bool,

    /// How long the other replicas wait before they take over from a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    pub lease_duration: Duration,
    /// Audit the stored objects, count each policy's violations in its status, and write policy reports if their CRDs are installed
    #[arg(long, requires = "register")]
    reports: bool,
    /// How often --reports audits, besides whenever a policy or an exception changes
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = audit_interval, requires = "reports")]
    audit_interval: Duration,
}

impl RegisterArgs {
    pub fn audit_interval(&self) -> Option<Duration> {
        self.reports.then_some(self.audit_interval)
    }

    pub fn registration(&self) -> Option<Registration> {
        let target = self.register_service.clone().or_else(|| self.register_url.clone())?;
        let namespace = match (&self.namespace, &target) {
            (Some(namespace), _) | (None, Target::Service { namespace, .. }) => namespace.clone(),
            // Not the kubeconfig's: that is where its user works, and policies would leave it out.
            (None, Target::Url(_)) => DEFAULT_NAMESPACE.to_owned(),
        };
        let (handover_delay, allows_direct_calls) = (self.handover_delay, self.allow_direct_calls);
        let instance = self.instance.in_namespace(namespace);
        Some(Registration { target, instance, handover_delay, allows_direct_calls })
    }
}

fn audit_interval(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(
        (1..=30 * 24 * 3600).contains(&duration.as_secs()),
        "audits are from 1s to 30d apart"
    );
    Ok(duration)
}

fn lease_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!((1..=3600).contains(&duration.as_secs()), "a Lease lasts from 1s to 1h");
    Ok(duration)
}
