//! `doorward plan`.

use std::io::Write;

use anyhow::Result;
use doorward_core::spec::ResourceRule;
use doorward_plan::names::DEFAULT_NAMESPACE;
use doorward_plan::{
    Entry, Filter, Location, MATCHES_NOTHING, Plan, PolicyPhase, WEAKER_PROTECTIONS,
};

use super::Format;
use crate::sources::{self, InstanceArgs, SourceArgs};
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
    #[command(flatten)]
    instance: InstanceArgs,

    /// The namespace that Doorward would run in
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    namespace: String,

    /// `json` has the whole of each entry and generated policy
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let loaded = args.sources.load().await?;
    let (cluster, catalog) = loaded.target(args.instance.in_namespace(args.namespace)).await?;
    let policies = loaded.active_policies();
    let plan = doorward_cel::with_compiler_stack(|| Plan::new(&policies, &cluster, &catalog))?;
    terminal::warn_of(&loaded).await;
    if cluster.filter != Filter::Conditions {
        terminal::warn(WEAKER_PROTECTIONS);
    }
    let mut out = anstream::stdout();
    match args.output {
        Format::Text => write_plan(&mut out, &plan)?,
        Format::Json => writeln!(out, "{}", terminal::escaped(&format!("{:#}", plan.to_json())))?,
    }
    Ok(())
}

fn write_plan(out: &mut impl Write, plan: &Plan<'_>) -> std::io::Result<()> {
    writeln!(out, "{}", paint(NOTE, "Placement"))?;
    let width = plan.locations.iter().map(|(policy, _)| title(policy).len()).max().unwrap_or(0);
    for (policy, location) in &plan.locations {
        let location = match location {
            Location::ApiServer(it) => format!("{}, as {}", paint(GOOD, "APIServer"), it.name),
            Location::Precheck(Some(_)) => paint(GOOD, "Precheck").to_string(),
            Location::Precheck(None) => {
                format!("{}, if its snapshot fits", paint(GOOD, "Precheck"))
            }
            Location::Webhook(reason) => format!("Webhook, as {}", plain(reason)),
            Location::Nowhere => format!("None, as {MATCHES_NOTHING}"),
        };
        writeln!(out, "  {:width$}  {:8}  {location}", title(policy), policy.phase.as_str())?;
    }
    let none = |is_empty| if is_empty { "\n  none" } else { "" };
    writeln!(out, "\n{}{}", paint(NOTE, "Webhook entries"), none(plan.entries.is_empty()))?;
    plan.entries.iter().try_for_each(|entry| write_entry(out, entry))?;
    let heading = paint(NOTE, "RBAC rules for lookups");
    writeln!(out, "\n{heading}{}", none(plan.permissions.is_empty()))?;
    for (namespace, rules) in plan.roles() {
        namespace.map(|it| writeln!(out, "  # in a Role in the namespace {it}")).transpose()?;
        for rule in rules {
            let guess =
                if rule.is_known { "" } else { "  # a guess: the kind's CRD was not found" };
            writeln!(out, "  - {rule}{guess}")?;
        }
    }
    let heading = paint(NOTE, "RBAC rules for audits");
    writeln!(out, "\n{heading}{}", none(plan.audit_rules.is_empty()))?;
    plan.audit_rules.iter().try_for_each(|rule| writeln!(out, "  - {}", plain(rule)))
}

fn title(policy: &PolicyPhase) -> String {
    match &*policy.binding.name {
        "" => policy.member.id.name.to_string(),
        binding => format!("{} ({binding})", policy.member.id.name),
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
