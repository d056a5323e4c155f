//! The queries of the dashboard and of the alerts, on a Prometheus that scrapes real servers.

use std::fs;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use doorward_manifest::Source;
use doorward_testbed::fixtures::{forbid, forbidding, list, policy};
use doorward_testbed::{
    Binaries, CHART, Caller, Client, ControlPlane, Identity, POLICIES, Process, Server, Signal,
    UNREACHABLE, free_port,
};
use serde_json::{Value, json};

use crate::DOORWARD;
use crate::files::folder;

/// Selects the series without this label, which only a named instance has.
const DEFAULT_INSTANCE: &str = r#"doorward_instance="""#;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_query_finds_what_it_names() -> Result<()> {
    let (program, plane) = tokio::try_join!(Binaries::prometheus(), ControlPlane::start())?;
    plane.apply(&fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?).await?;
    let files = folder(&plane, "policies")?;
    fs::write(files.join("all.json"), list(&policies()))?;
    let replica = Server::registering(DOORWARD, &plane, &files, [free_port()?; 2], &[]).await?;
    // This one never gets a certificate or fills a cache.
    let relay = plane.relay()?;
    relay.cut().await;
    let (cut, ports) = (plane.kubeconfig_via(&relay, &Identity::Admin).await?, [free_port()?; 2]);
    let stranded = Server::registering_with(DOORWARD, &cut, &files, ports, &[]).await?;
    let mut prometheus =
        Prometheus::start(Command::new(program), &plane, [&replica, &stranded]).await?;
    cause_every_series(&Client::new(&plane)?, &replica).await?;
    prometheus.catch_up().await?;

    let dashboard = chart_file("dashboard.json")?;
    check_variables(&prometheus, &dashboard).await?;
    check_panels(&prometheus, &dashboard).await?;
    check_the_stranded_replica_misleads_nobody(&prometheus, &dashboard).await?;
    for alert in items(&chart_file("alerts.yaml")?["groups"][0]["rules"]) {
        let summary = text(&alert["annotations"]["summary"]);
        let labels = Vec::from_iter(between(summary, "$labels.", " "));
        prometheus.check(text(&alert["expr"]), &labels).await.context(summary.to_owned())?;
    }
    for misspelt in [
        "doorward_review_total or vector(0)",
        "sum by (verdicts) (doorward_reviews_total)",
        r#"doorward_reviews_total{verdicts!="denied"}"#,
        r#"doorward_reviews_total{verdict!="deny"}"#,
        r#"doorward_reviews_total{verdict=~"fault|deny"}"#,
    ] {
        let error = prometheus.check(misspelt, &[]).await.unwrap_err();
        assert!(error.to_string().starts_with("no series"), "{misspelt}: {error}");
    }
    Ok(())
}

fn policies() -> [Value; 3] {
    let closed = json!({
        "timeoutSeconds": 1,
        "lookups": [{"name": "namespaces", "apiVersion": "v1", "kind": "Namespace"}],
        "validations": [{"expression": "lookups.namespaces.get('default').hasValue()"}, forbidding("red")[0]],
    });
    let erring = |label: &str, failure_policy: &str| {
        let expression = format!("!('{label}' in object.metadata.labels) || object.data.a == ''");
        json!({
            "placement": "Webhook", "failurePolicy": failure_policy, "timeoutSeconds": 1,
            "validations": [{"expression": expression}],
        })
    };
    [
        policy("closed", closed),
        policy("faulty", erring("faulty", "Fail")),
        policy("open", erring("open", "Ignore")),
    ]
}

/// Some counters do not exist until they have counted something.
async fn cause_every_series(client: &Client, replica: &Server) -> Result<()> {
    client.until_refused("red", 422, "no red here").await?;
    client.try_config_map("faulty").await?.refused(500, "is at fault")?;
    client.try_config_map("open").await?.admitted()?;
    client.post(&format!("{POLICIES}?dryRun=All"), &forbid("linted", "Auto")).await?.admitted()?;

    let entries = client.policy_webhooks().await?;
    let bundle = text(&entries[0]["clientConfig"]["caBundle"]);
    let mut stranger = Caller::trusting(bundle, replica.address).await?;
    assert_eq!(stranger.send("POST", "/validate", "{}").await?.status(), 403);

    replica.process.signal(Signal::STOP)?;
    client.try_config_map("any").await?.refused(UNREACHABLE.0, UNREACHABLE.1)?;
    replica.process.signal(Signal::CONT)
}

async fn check_variables(prometheus: &Prometheus, dashboard: &Value) -> Result<()> {
    let mut found = Vec::new();
    for variable in items(&dashboard["templating"]["list"]).filter(|it| it["type"] == "query") {
        let call = interpolate(text(&variable["query"]));
        let arguments = between(&call, "label_values(", ")").next().unwrap();
        let (selector, label) = arguments.rsplit_once(", ").unwrap();
        let series = prometheus.check(selector, &[label]).await?;
        found.push(format!("{}={}", text(&variable["name"]), text(&series[0]["metric"][label])));
    }
    assert_eq!(found, ["job=doorward", "namespace=gate"]);
    Ok(())
}

async fn check_panels(prometheus: &Prometheus, dashboard: &Value) -> Result<()> {
    for panel in items(&dashboard["panels"]) {
        let title = text(&panel["title"]);
        for target in items(&panel["targets"]) {
            let query = interpolate(text(&target["expr"]));
            let series = prometheus.check(&query, &[]).await.context(title.to_owned())?;
            ensure!(!series.is_empty(), "{title} is empty");
            for label in between(target["legendFormat"].as_str().unwrap_or_default(), "{{", "}}") {
                ensure!(series[0]["metric"][label].is_string(), "{title} has no label {label}");
            }
        }
    }
    Ok(())
}

/// Its cache age is `+Inf`, its certificate's expiry is 0, and it has not seen probation end.
async fn check_the_stranded_replica_misleads_nobody(
    prometheus: &Prometheus,
    dashboard: &Value,
) -> Result<()> {
    for (title, expected) in [
        ("Replicas up", 2.0..=2.0),
        ("Probation", 0.0..=0.0),
        ("Cache age", 0.0..=600.0),
        ("Caches that never synced", 1.0..=1.0),
        ("Certificate expires in", 86_400.0..=1e9),
        ("Untrusted replicas", 1.0..=1.0),
    ] {
        let panel = items(&dashboard["panels"]).find(|it| it["title"] == title).context(title)?;
        let series = prometheus.query(&interpolate(text(&panel["targets"][0]["expr"]))).await?;
        ensure!(expected.contains(&number(&series)?), "{title} shows {series:?}");
    }
    Ok(())
}

/// Does what Grafana does before it sends a query.
fn interpolate(query: &str) -> String {
    query
        .replace("$job", "doorward")
        .replace("$namespace", "gate")
        .replace("$__rate_interval", "1m")
}

struct Prometheus {
    process: Process,
    client: Client,
    /// The moment that queries ask about. Once it is set, a later scrape that fails changes nothing.
    time: Option<f64>,
}

impl Prometheus {
    async fn start(mut command: Command, plane: &ControlPlane, of: [&Server; 2]) -> Result<Self> {
        plane.kubectl(&["create", "serviceaccount", "prometheus"]).await?.ok()?;
        let grant = "create clusterrolebinding prometheus --clusterrole=system:monitoring --serviceaccount=default:prometheus";
        plane.kubectl(&Vec::from_iter(grant.split(' '))).await?.ok()?;
        let replicas = json!({
            "job_name": "doorward",
            "static_configs": [{"targets": of.map(|it| it.metrics_address), "labels": {"namespace": "gate"}}],
        });
        let api_server = json!({
            "job_name": "apiserver", "scheme": "https", "tls_config": {"ca_file": "ca.crt"},
            "authorization": {"credentials": plane.token("default", "prometheus").await?},
            "static_configs": [{"targets": [plane.address()]}],
        });
        let config =
            json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [replicas, api_server]});
        let (home, address) = (folder(plane, "prometheus")?, format!("127.0.0.1:{}", free_port()?));
        fs::write(home.join("ca.crt"), plane.authority().pem())?;
        fs::write(home.join("prometheus.yml"), config.to_string())?;
        command.current_dir(home).arg("--config.file=prometheus.yml");
        let process = Process::spawn(command.arg(format!("--web.listen-address={address}")))?;
        let config = kube::Config::new(format!("http://{address}").parse()?);
        Ok(Self { process, client: kube::Client::try_from(config)?.into(), time: None })
    }

    /// Waits for two more scrapes of each target, as a rate needs, and stops the clock there.
    async fn catch_up(&mut self) -> Result<()> {
        let start = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
        let scraped = || async {
            let time = number(&self.query("min(timestamp(up))").await?)?;
            let window = ((time - start) * 1000.0).max(1.0) as u64;
            let query = format!("up == 1 and sum_over_time(up[{window}ms]) >= 2");
            let targets = self.query_at(&query, Some(time)).await?;
            ensure!(targets.len() == 3, "only {targets:?}");
            Ok(time)
        };
        self.time = Some(self.process.wait_until("two scrapes of each target", scraped).await?);
        Ok(())
    }

    async fn query(&self, query: &str) -> Result<Vec<Value>> {
        self.query_at(query, self.time).await
    }

    async fn query_at(&self, query: &str, time: Option<f64>) -> Result<Vec<Value>> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let time = time.map(|it| format!("&time={it}")).unwrap_or_default();
        let path = format!("/api/v1/query?query={encoded}{time}");
        let answer = self.client.send("GET", &path, &Value::Null).await?;
        ensure!(answer.is_admitted(), "{query}: {}", answer.body);
        Ok(items(&answer.body["data"]["result"]).cloned().collect())
    }

    /// Runs a query, all of whose metrics, labels and values must exist. A result alone would not
    /// show that, since `or`, `by` and `!=` all accept a misspelt name.
    async fn check(&self, query: &str, labels: &[&str]) -> Result<Vec<Value>> {
        let result = self.query(query).await?;
        let grouped = between(query, " by (", ")").flat_map(|it| it.split(", "));
        let labels = Vec::from_iter(grouped.chain(labels.iter().copied()));
        for (metric, matchers) in selectors(query) {
            let mut needed = vec![format!("{metric}{{{matchers}}}")];
            needed.extend(labels.iter().map(|label| format!("{metric}{{{label}!=''}}")));
            for matcher in matchers.split(", ").filter(|it| !["", DEFAULT_INSTANCE].contains(it)) {
                let (label, value) = matcher.trim_end_matches('"').split_once('"').unwrap();
                // What a query leaves out need not have happened, so any metric may have the value.
                let owner = if label.contains('!') { "" } else { metric };
                let label = label.trim_end_matches(['=', '!', '~']);
                needed.push(format!("{metric}{{{label}!=''}}"));
                // No one moment has an entry of every sort.
                let value = value.replace("(.*[.])?(mutate|validate|earlier|canary|lint)", ".*");
                needed.extend(alternatives(&value).map(|it| format!("{owner}{{{label}=~'{it}'}}")));
            }
            for selector in needed {
                let found = self.query(&format!("count({selector})")).await?;
                ensure!(!found.is_empty(), "no series is {selector}");
            }
        }
        Ok(result)
    }
}

/// Each metric in a query, and what is in its braces.
fn selectors(query: &str) -> Vec<(&str, &str)> {
    const KEYWORDS: [&str; 10] =
        ["and", "bool", "count", "Inf", "max", "min", "offset", "or", "sum", "unless"];
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut found, mut rest) = (Vec::new(), query);
    while let Some(start) = rest.find(is_letter) {
        let (_, tail) = rest.split_at(start);
        let (word, tail) = tail.split_at(tail.find(|it| !is_letter(it)).unwrap_or(tail.len()));
        rest = tail;
        if word == "by" {
            rest = tail.split_once(')').unwrap().1;
        } else if let Some((matchers, after)) =
            tail.strip_prefix('{').and_then(|it| it.split_once('}'))
        {
            found.push((word, matchers));
            rest = after;
        } else if !(tail.starts_with('(')
            || word.starts_with(char::is_numeric)
            || KEYWORDS.contains(&word))
        {
            found.push((word, ""));
        }
    }
    assert!(!found.is_empty(), "no metric in {query}");
    found
}

/// `a|b`, or `x(a|b)y`, as one pattern for each choice.
fn alternatives(pattern: &str) -> impl Iterator<Item = String> {
    let (before, rest) = pattern.split_once('(').unwrap_or(("", pattern));
    let (choices, after) = rest.split_once(')').unwrap_or((rest, ""));
    choices.split('|').map(move |choice| format!("{before}{choice}{after}"))
}

fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

fn chart_file(name: &str) -> Result<Value> {
    let source = Source::new(name, &fs::read(format!("{CHART}/files/{name}"))?)?;
    Ok(doorward_manifest::documents(&source).next().unwrap()?.into_value())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(series: &[Value]) -> Result<f64> {
    Ok(text(&series.first().context("no series")?["value"][1]).parse()?)
}
