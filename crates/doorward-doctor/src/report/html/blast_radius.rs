//! A grid of the webhooks and the sorts of write that stop with them.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::write_path::symbol;
use crate::report::{Activity, Report};

pub fn table(report: &Report) -> Markup {
    let columns: BTreeSet<_> = report.webhooks.iter().flat_map(|it| &it.intercepts).collect();
    let mut rows = Vec::from_iter(&report.webhooks);
    rows.sort_by_key(|it| (it.health, it.failure_policy));
    html! {
        p.quiet { "■ Some or all of these writes fail. □ They wait for its timeout, and pass unchecked." }
        div.scroll { table.grid {
            tr { th { "Webhook" } @for activity in &columns { th.activity { (title(**activity)) } } th { "In words" } }
            @for row in rows {
                tr {
                    td.(row.health) title={ (row.name) " (" (row.name.phase) ") at " (row.server) } {
                        (symbol(row.health)) " " (row.name.webhook)
                    }
                    @for activity in &columns {
                        @if !row.intercepts.contains(activity) { td {} }
                        @else if row.failure_policy == "Fail" { td.blocks { "■" } }
                        @else { td.skips { "□" } }
                    }
                    td.quiet { (row.if_down) }
                }
            }
        } }
    }
}

fn title(activity: Activity) -> &'static str {
    match activity {
        Activity::ApiServerStart => "API server start",
        Activity::LeaderElection => "Leader election",
        Activity::NodeHeartbeats => "Node heartbeats",
        Activity::NodeRegistration => "Nodes",
        Activity::Authentication => "Access reviews",
        Activity::KubeSystem => "kube-system",
        Activity::Pods => "New pods",
        Activity::Drains => "Drains",
        Activity::Workloads => "Workloads",
        Activity::Services => "Services",
        Activity::Configuration => "ConfigMaps, Secrets",
        Activity::Namespaces => "Namespaces",
        Activity::CustomResources => "Custom resources",
    }
}
