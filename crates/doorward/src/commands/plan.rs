//! `doorward plan`.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use doorward_cluster::Connection;
use doorward_control::plan::{self, Entry, Filter, InForce, Part, Placed, Right, Site};
use doorward_control::pruned;
use doorward_core::spec::ResourceRule;
use doorward_core::{BoundPolicy, Phase};
use doorward_schema::Catalog;
use serde_json::{Value, json};

use crate::sources::{self, SourceArgs};
use crate::terminal::{self, GOOD, NOTE, paint, plain};

/// Show where each policy would run, what would be registered, and the RBAC that it needs
///
/// Nothing is written. With --kubeconfig the plan is for what that cluster serves; without it, for a
/// cluster that has every feature. When it registers, Doorward also checks each placement by a dry run.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward plan --policies policies/ --pack hnc",
    mut_args = sources::take_several_paths
)]
pub struct Args {
    /// The namespace that Doorward would run in
    #[arg(long, value_name = "NAMESPACE", default_value = doorward_control::DEFAULT_NAMESPACE)]
    namespace: String,

    /// `json` has the whole of each entry and generated policy
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

enum Place {
    ApiServer(Placed),
    Webhook(String),
    Nowhere,
}

struct Plan<'p> {
    parts: Vec<(&'p InForce, &'p Part, Place)>,
    entries: Vec<Entry>,
    rights: Vec<Right>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = args.sources.load()?;
    let client = args.sources.named_client().await?;
    let mut warnings = sources::warnings(&sources, client.is_some());
    let site = match &client {
        Some(client) => doorward_control::survey(client, &args.namespace).await?,
        None => Site::newest(args.namespace),
    };
    if site.filter != Filter::Conditions {
        warnings.push(plan::WEAKER_PROTECTIONS.to_owned());
    }
    let (policies, mut catalog) = (sources.policy_set(), sources.state.catalog().clone());
    if let Some(cluster) = client.map(|client| Connection::new(client, None)) {
        let shapes = policies.shapes();
        for version in shapes.iter().map(|it| it.kind.api_version()).collect::<BTreeSet<_>>() {
            cluster.discover(version, &mut catalog).await?;
        }
    }
    let policies = InForce::from_files(&policies);
    let plan = doorward_cel::with_compiler_stack(|| Plan::new(&policies, &site, &catalog))?;
    warnings.iter().for_each(terminal::warn);
    let mut out = anstream::stdout();
    match args.output {
        Format::Text => plan.write(&mut out)?,
        Format::Json => writeln!(out, "{:#}", plan.to_json())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl<'p> Plan<'p> {
    fn new(policies: &'p [std::sync::Arc<InForce>], site: &Site, catalog: &Catalog) -> Self {
        let place = |part: &Part| match part.placed(site) {
            _ if part.matches_nothing(site) => Place::Nowhere,
            Ok(placed) => Place::ApiServer(placed),
            Err(reason) => Place::Webhook(reason),
        };
        let parts = policies.iter().flat_map(|it| it.parts().iter().map(move |part| (&**it, part)));
        let parts: Vec<_> = parts.map(|(policy, part)| (policy, part, place(part))).collect();
        let called = || parts.iter().filter(|(_, _, place)| matches!(place, Place::Webhook(_)));
        let entries = [Phase::Mutate, Phase::Validate]
            .map(|phase| plan::entries(called().map(|(_, part, _)| *part), phase, site));
        let bound: Vec<BoundPolicy> = called().map(|(policy, ..)| policy.bound()).collect();
        Self { entries: entries.concat(), rights: plan::rights(&bound, catalog), parts }
    }

    fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        writeln!(out, "{}", paint(NOTE, "Placement"))?;
        let width = self.parts.iter().map(|(policy, ..)| title(policy).len()).max().unwrap_or(0);
        for (policy, part, place) in &self.parts {
            let place = match place {
                Place::ApiServer(placed) => {
                    format!("{}, as {}", paint(GOOD, "APIServer"), placed.name)
                }
                Place::Webhook(reason) => format!("Webhook, as {}", plain(reason)),
                Place::Nowhere => format!("None, as {}", plan::MATCHES_NOTHING),
            };
            writeln!(out, "  {:width$}  {:8}  {place}", title(policy), part.phase.as_str())?;
        }
        writeln!(out, "\n{}", paint(NOTE, "Webhook entries"))?;
        self.entries.iter().try_for_each(|entry| write_entry(out, entry))?;
        if self.entries.is_empty() {
            writeln!(out, "  none")?;
        }
        writeln!(out, "\n{}", paint(NOTE, "RBAC rules for lookups"))?;
        for right in &self.rights {
            let guess =
                if right.is_known { "" } else { "  # a guess: the kind's CRD was not found" };
            writeln!(out, "  - {right}{guess}")?;
        }
        if self.rights.is_empty() {
            writeln!(out, "  none")?;
        }
        Ok(())
    }

    fn to_json(&self) -> Value {
        let placement = self.parts.iter().map(|(policy, part, place)| {
            let (runs_in, reason, objects) = match place {
                Place::ApiServer(it) => ("APIServer", None, vec![&it.policy, &it.binding]),
                Place::Webhook(reason) => ("Webhook", Some(reason.as_str()), vec![]),
                Place::Nowhere => ("None", Some(plan::MATCHES_NOTHING), vec![]),
            };
            pruned(&json!({
                "policy": policy.policy.name(),
                "binding": Some(policy.binding.name()).filter(|name| !name.is_empty()),
                "phase": part.phase.as_str(),
                "runsIn": runs_in,
                "reason": reason,
                "objects": objects,
            }))
        });
        let webhooks = |phase| -> Vec<Value> {
            let entries = self.entries.iter().filter(|entry| entry.route.phase == phase);
            entries
                .map(|it| pruned(&it.to_webhook(json!({"path": it.route.to_string()}))))
                .collect()
        };
        let rule = |it: &Right| json!({"apiGroups": [it.kind.group()], "resources": [it.resource], "verbs": it.verbs});
        json!({
            "placement": placement.collect::<Vec<_>>(),
            "mutatingWebhooks": webhooks(Phase::Mutate),
            "validatingWebhooks": webhooks(Phase::Validate),
            "rbac": self.rights.iter().map(rule).collect::<Vec<_>>(),
        })
    }
}

fn title(policy: &InForce) -> String {
    match policy.binding.name() {
        "" => policy.policy.name().to_string(),
        binding => format!("{} ({binding})", policy.policy.name()),
    }
}

fn write_entry(out: &mut impl Write, entry: &Entry) -> std::io::Result<()> {
    let (failure_policy, timeout) = (entry.route.failure_policy, entry.timeout_seconds());
    writeln!(out, "  {}: {failure_policy:?} after {timeout} s", entry.name)?;
    let policies: Vec<&str> = entry.route.members.iter().map(|member| &*member.id.name).collect();
    let conditions: Vec<&str> = entry.conditions.iter().map(|it| &*it.name).collect();
    let [namespaces, objects] = entry.selectors().map(|selector| selector.to_string());
    let lines = entry.rules.iter().map(|rule| ("rule", describe(rule))).chain([
        ("namespaces", namespaces),
        ("objects", objects),
        ("conditions", conditions.join(", ")),
        ("policies", policies.join(", ")),
    ]);
    lines
        .filter(|(_, text)| !text.is_empty())
        .try_for_each(|(label, text)| writeln!(out, "    {label:10}  {}", plain(text)))
}

fn describe(rule: &ResourceRule) -> String {
    let operations: Vec<String> =
        rule.operations.iter().map(|it| format!("{it:?}").to_uppercase()).collect();
    let groups: Vec<&str> =
        rule.api_groups.iter().map(|it| if it.is_empty() { "core" } else { it }).collect();
    let (resources, versions) = (rule.resources.join(", "), rule.api_versions.join(", "));
    format!("{} of {resources} in {} {versions}", operations.join(", "), groups.join(", "))
}
