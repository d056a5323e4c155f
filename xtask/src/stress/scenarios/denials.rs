//! Floods against a kind that is too large to list for each denial.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Relay};
use serde_json::{Value, json};

use super::calls::{Answer, Line, count, expect_codes, flood, review};
use super::server::{Cluster, LONG, PROMPT, Server};
use super::{API_VERSION, Run, define, policy};

/// So long that the cache stays current however slow the machine is.
const MAX_STALENESS: Duration = Duration::from_secs(900);

fn route(number: usize) -> Value {
    let metadata = json!({
        "name": format!("route-{number}"),
        "namespace": format!("team-{}", number % 200),
        "uid": format!("7b0c2f6e-3a51-4d0e-9c55-{number:012}"),
        "labels": {"host": host(number)},
    });
    json!({"apiVersion": API_VERSION, "kind": "Route", "metadata": metadata, "spec": {"host": host(number)}})
}

fn host(number: usize) -> String {
    format!("host-{number}.example.com")
}

fn unique(name: &str, consistency: &str, others: &str) -> Value {
    let indexes = json!({"host": "[object.spec.host]"});
    let lookup = json!({"name": "routes", "apiVersion": API_VERSION, "kind": "Route", "consistency": consistency, "fields": ["spec.host"], "indexes": indexes});
    let rule =
        json!({"expression": format!("lookups.routes.{others}.size() == 0"), "reason": "Conflict"});
    policy(name, json!({"lookups": [lookup], "validations": [rule]}))
}

pub async fn denials(run: &Run, plane: &ControlPlane) -> Result<()> {
    let objects = run.size(5001, 100_000);
    plane.seed(&define(plane, "Route").await?, (0..objects).map(route)).await?;
    let policies = [
        unique("by-index", "Cached", "by('host', object.spec.host)"),
        unique("by-label", "Cached", "list('', {'host': object.spec.host})"),
        unique("strong", "Strong", "by('host', object.spec.host)"),
    ];
    let link = plane.relay()?;
    let cluster = Cluster::Behind { plane, link: &link, max_staleness: MAX_STALENESS };
    let server = Server::start(run, cluster, &policies).await?;
    server.until_cache_age_is_below(f64::INFINITY).await?;

    let target = Target { server: &server, plane, link: &link, objects };
    let stress = async {
        for (policy, lines, each) in
            [("by-index", run.size(8, 640), run.size(2, 10)), ("by-label", run.size(4, 32), 2)]
        {
            let (answers, load) = target.flood(run, policy, lines, each).await?;
            expect_codes(&answers, &[409])?;
            ensure!(load.lists == 0 && load.gets == 0, "{policy} cost {load:?}");
        }
        // A `Strong` lookup takes a list, which all who wait share.
        let (answers, load) = target.flood(run, "strong", run.size(24, 200), 1).await?;
        expect_codes(&answers, &[409, 503])?;
        ensure!(load.lists <= answers.len() / 4, "Strong cost {load:?}");
        Ok(())
    };
    server.endure(run, 256, PROMPT, stress).await?;
    server.rest(run).await
}

/// What the API server was asked, apart from watches and their heartbeats.
#[derive(Debug)]
struct Load {
    gets: usize,
    lists: usize,
}

struct Target<'t> {
    server: &'t Server,
    plane: &'t ControlPlane,
    link: &'t Relay,
    objects: usize,
}

impl Target<'_> {
    /// Asks for hosts that are taken, each for another.
    async fn flood(
        &self,
        run: &Run,
        policy: &str,
        lines: usize,
        each: usize,
    ) -> Result<(Vec<Answer>, Load)> {
        let lines = Line::apart(&self.server.webhook, lines).await?;
        let (seen, cpu, began) =
            (self.link.requests().len(), self.plane.api_server_usage()?.cpu, Instant::now());
        let taken = |number| review(policy, json!({"host": host(number * 7919 % self.objects)}));
        let answers = flood(lines, each, LONG, taken).await?;
        let (took, cpu) = (began.elapsed(), self.plane.api_server_usage()?.cpu - cpu);

        let requests = self.link.requests().split_off(seen);
        let load = Load {
            gets: requests.iter().filter(|request| request.path.contains("/routes/")).count(),
            lists: requests.iter().filter(|request| request.begins_a_list_of("routes")).count(),
        };
        run.in_time(
            policy,
            answers.iter().map(|answer| answer.took),
            LONG - Duration::from_secs(1),
        )?;
        println!(
            "    {} denied in {took:.1?}: {load:?}, and {cpu:.1?} of the API server's CPU",
            count(&answers, 409)
        );
        Ok((answers, load))
    }
}
