//! Callers that never retry: dry runs through the API servers, and reviews straight to the replicas.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Caller, creation_review, eventually};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Soak;
use super::model::{Call, Outcome, Probe};
use super::writes::{ALIVE, DENIAL, RULE_POLICIES};

const DRY_RUN: &str = "/api/v1/namespaces/default/configmaps?dryRun=All";

/// Longer than any policy's timeout. An API server that has lost etcd hangs for a minute.
const PATIENCE: Duration = Duration::from_secs(10);

/// Keeps a failing server from being flooded, and failures from making up the count of requests.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// How many wrong answers are printed for one fault.
const SHOWN: usize = 5;

/// The entry of the policy on Tickets.
#[derive(Default)]
pub struct Entry {
    path: String,
    bundle: String,
}

fn object(probe: Probe) -> Value {
    let labels = match probe {
        Probe::Ticket(number) => json!({"ticket": number.to_string()}),
        Probe::Rule { policy, value } => {
            json!({"rule": "", format!("rule-{policy}"): value.to_string()})
        }
    };
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "namespace": "default", "labels": labels}})
}

/// Reads a refusal by the API server, or by a replica.
fn refusal(code: u64, message: &str, is_doorwards: bool) -> Outcome {
    match code {
        422 if message.contains(DENIAL) => Outcome::Denied,
        503 => Outcome::Unavailable(message.to_owned()),
        _ if is_doorwards || message.contains("denied") => {
            Outcome::Blamed(format!("{code} {message}"))
        }
        // An API server that is starting has several codes for "not yet".
        _ => Outcome::Unavailable(format!("{code} {message}")),
    }
}

impl Soak<'_> {
    /// Sends requests to an API server, or else to the replicas.
    pub(super) async fn call(&self, server: Option<usize>, seed: u64) -> Result<Infallible> {
        let (mut connection, mut random) = (None, Rng::with_seed(seed));
        loop {
            while server.is_none() && self.has_enough_direct_calls() {
                sleep(Duration::from_millis(20)).await;
            }
            let probe = self.choose(&mut random, server.is_none());
            let call = Call { probe, server, sent: Instant::now() };
            let outcome = self.ask(&mut connection, &call).await;
            if !self.model.borrow_mut().judge(&call, &outcome)
                && self.shown.replace(self.shown.get() + 1) < SHOWN
            {
                let at = call.sent.duration_since(self.began);
                println!("    WRONG at {at:.1?}: {probe:?} through {server:?} got {outcome}");
            }
            if let Outcome::Unavailable(_) | Outcome::Blamed(_) = outcome {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    fn has_enough_direct_calls(&self) -> bool {
        let model = self.model.borrow();
        100 * model.direct.requests >= self.direct_percent * model.requests()
    }

    /// Mostly facts that changed of late. Few are missing Tickets, since such a denial waits to be confirmed.
    fn choose(&self, random: &mut Rng, only_tickets: bool) -> Probe {
        if only_tickets || random.u8(..3) == 0 {
            let age = match random.u8(..20) {
                0 => random.usize(..4 * ALIVE),
                1..=5 => 0,
                _ => random.usize(..ALIVE),
            };
            return Probe::Ticket(self.tickets.get().saturating_sub(age + 1));
        }
        let policy = random.usize(..RULE_POLICIES);
        let in_force = Probe::Rule { policy, value: 0 }..=Probe::Rule { policy, value: usize::MAX };
        let in_force = self.model.borrow().facts.range(in_force).next().copied();
        let recent = Probe::Rule {
            policy,
            value: (self.edition.get() + 1).saturating_sub(random.usize(..6)),
        };
        in_force.filter(|_| random.bool()).unwrap_or(recent)
    }

    async fn ask(&self, connection: &mut Option<Caller>, call: &Call) -> Outcome {
        let exchange = async {
            let mut caller = match (connection.take().filter(Caller::is_open), call.server) {
                (Some(caller), _) => caller,
                (None, Some(index)) => self.plane.api_server(index).connect().await?,
                (None, None) => {
                    let bundle = self.entry.borrow().bundle.clone();
                    Caller::trusting(&bundle, self.balancer.address()).await?
                }
            };
            let (path, body) = match call.server {
                Some(_) => (DRY_RUN.to_owned(), object(call.probe)),
                None => (
                    self.entry.borrow().path.clone(),
                    creation_review("configmaps", &object(call.probe)),
                ),
            };
            let reply = caller.send("POST", &path, body.to_string()).await?;
            *connection = Some(caller).filter(|_| !reply.headers().contains_key("connection"));
            if reply.status() == 201 {
                return Ok(Outcome::Allowed);
            }
            let body: Value =
                serde_json::from_str(reply.body()).with_context(|| reply.body().clone())?;
            if body.pointer("/response/allowed") == Some(&Value::Bool(true)) {
                return Ok(Outcome::Allowed);
            }
            let status = body.pointer("/response/status").unwrap_or(&body);
            let code = status.get("code").and_then(Value::as_u64).unwrap_or_default();
            let message = status.get("message").and_then(Value::as_str).unwrap_or_default();
            anyhow::Ok(refusal(code, message, call.server.is_none()))
        };
        let outcome = timeout(PATIENCE, exchange).await.map_err(anyhow::Error::from).flatten();
        outcome.unwrap_or_else(|error| Outcome::Unavailable(format!("{error:#}")))
    }

    /// Reads the registered path, whose token changes.
    pub(super) async fn read_entry(&self) -> Result<()> {
        let entries =
            self.plane.api_server(self.healthy.get()).client()?.webhooks("validating").await?;
        let entry = entries.iter().find_map(|entry| {
            let text = |field| entry.get("clientConfig")?.get(field)?.as_str();
            let (_, path) = text("url")
                .filter(|it| it.contains("/tickets/"))?
                .strip_prefix("https://")?
                .split_once('/')?;
            Some(Entry {
                path: format!("/{path}?timeout=5s"),
                bundle: text("caBundle")?.to_owned(),
            })
        });
        self.entry.replace(entry.context("the policy on Tickets has no entry")?);
        Ok(())
    }

    /// Waits until both API servers give verdicts, and every replica's cache is current.
    pub(super) async fn recovery(&self, replicas: &super::Replicas<'_>) -> Result<()> {
        eventually("the cluster to recover", || async {
            for replica in replicas.all() {
                let age = replica.server.metric("doorward_cache_age_seconds", &["Ticket"]).await?;
                ensure!(age < super::BOUND.as_secs_f64(), "a cache is {age} s old");
            }
            // Each new direct connection goes to the next replica.
            for server in [Some(0), Some(1), None, None] {
                let rule = server.map(|_| Probe::Rule { policy: 0, value: usize::MAX });
                for probe in rule.into_iter().chain([Probe::Ticket(1 << 40)]) {
                    let outcome =
                        self.ask(&mut None, &Call { probe, server, sent: Instant::now() }).await;
                    ensure!(
                        matches!(outcome, Outcome::Allowed | Outcome::Denied),
                        "{server:?}: {outcome}"
                    );
                }
            }
            Ok(())
        })
        .await
    }
}
