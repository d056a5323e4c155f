//! Changes to policies and Tickets, each told to the model before it is sent and after it holds.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::policy;
use doorward_testbed::{Client, POLICIES, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::model::Probe;
use super::{API_VERSION, BOUND, Soak};

const TICKETS: &str = "/apis/stress.example.com/v1/namespaces/default/tickets";
const WRITE_PAUSE: Duration = Duration::from_millis(200);

/// How many Tickets exist at a time.
pub const ALIVE: usize = 40;

/// Policy 0 never changes, and shares its webhook entry with those that do.
pub const RULE_POLICIES: usize = 4;

/// How long a rule that was taken away may go on denying. No status says when it has stopped.
pub const REMOVAL_LAG: Duration = Duration::from_secs(20);

/// How every denial's message ends.
pub const DENIAL: &str = "so says the soak";

/// The stored version of a policy that forbids one value of one label.
#[derive(Clone, Copy)]
pub struct Rule {
    value: usize,
    is_placed: bool,
}

fn rule_policy(number: usize, Rule { value, is_placed }: Rule) -> Value {
    let expression = format!("object.metadata.labels[?'rule-{number}'].orValue('') != '{value}'");
    let spec = json!({
        "matchConstraints": constraints("rule"),
        "placement": if is_placed { "Auto" } else { "Webhook" },
        "timeoutSeconds": 4,
        "validations": [{"expression": expression, "message": DENIAL}],
    });
    policy(&format!("rule-{number}"), spec)
}

/// Demands a Ticket by name or by index. Its entry is its own, so that it can be called directly.
fn ticket_policy() -> Value {
    let lookup = json!({"name": "l", "apiVersion": API_VERSION, "kind": "Ticket", "fields": ["spec.key"], "indexes": {"key": "[object.spec.key]"}});
    let expression = "cel.bind(key, object.metadata.labels.ticket, int(key) % 2 == 0 \
        ? lookups.l.get('default', 'ticket-' + key).hasValue() : lookups.l.by('key', key).size() == 1)";
    let spec = json!({
        "matchConstraints": constraints("ticket"),
        "timeoutSeconds": 5,
        "lookups": [lookup],
        "validations": [{"expression": expression, "message": DENIAL}],
    });
    policy("tickets", spec)
}

/// ConfigMaps that have this label.
fn constraints(label: &str) -> Value {
    let rule = doorward_testbed::fixtures::rule("", "configmaps", &["CREATE"]);
    json!({"resourceRules": [rule], "objectSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}})
}

impl Soak<'_> {
    fn writer(&self) -> Result<&Client> {
        self.clients.get(self.healthy.get()).context("no such API server")
    }

    /// Creates or replaces an object's spec, or deletes it if there is none. A write that failed may
    /// have taken effect, so it is repeated until the outcome is known.
    async fn write(&self, collection: &str, name: &str, object: Option<&Value>) -> Result<()> {
        let path = format!("{collection}/{name}");
        let attempt = async || {
            let client = self.writer()?;
            let answer = match object {
                None => client.delete(&path).await?,
                Some(object) => match client.post(collection, object).await? {
                    exists if exists.code == 409 => client.patch(&path, object).await?,
                    answer => answer,
                },
            };
            // While it starts, an API server also answers 404 for the whole kind.
            let was_gone = object.is_none() && answer.refused(404, name).is_ok();
            // A policy that does not compile is stored only while no replica answers.
            let is_broken = answer.refused(422, "syntax error").is_ok();
            ensure!(answer.is_admitted() || was_gone || is_broken, "{}", answer.message());
            Ok(())
        };
        eventually(&format!("a write to {path}"), || async {
            tokio::time::timeout(BOUND, attempt()).await?
        })
        .await
    }

    async fn enforce(&self, name: &str, policy: &Value) -> Result<()> {
        self.write(POLICIES, name, Some(policy)).await?;
        self.writer()?.condition(name, "Ready", "Enforced").await.map(drop)
    }

    pub(super) async fn add_first_policies(&self) -> Result<()> {
        let tickets = ticket_policy();
        let first = |number| self.set_rule(number, Some(Rule { value: 0, is_placed: number == 1 }));
        tokio::try_join!(self.enforce("tickets", &tickets), first(0), first(1), first(2)).map(drop)
    }

    /// Adds, edits, moves or removes each policy but the first, and troubles one more.
    pub(super) async fn change_policies(&self) -> Result<()> {
        let value = self.edition.get() + 1;
        self.edition.set(value);
        let changes = (1..RULE_POLICIES).map(|number| {
            let mut random = self.random.borrow_mut();
            let next = match (self.rules.borrow().get(&number).copied(), random.u8(..6)) {
                (None, _) | (_, 0) => Some(Rule { value, is_placed: random.bool() }),
                (Some(rule), 1 | 2) => Some(Rule { value, ..rule }),
                (Some(rule), 3 | 4) => Some(Rule { is_placed: !rule.is_placed, ..rule }),
                (Some(_), _) => None,
            };
            self.set_rule(number, next)
        });
        tokio::try_join!(futures::future::try_join_all(changes), self.trouble(value)).map(drop)
    }

    /// A rule that only moves must hold throughout.
    async fn set_rule(&self, policy: usize, next: Option<Rule>) -> Result<()> {
        let probe = |rule: Rule| Probe::Rule { policy, value: rule.value };
        let (old, new) = (self.rules.borrow().get(&policy).copied().map(probe), next.map(probe));
        let changes = [(old, false, REMOVAL_LAG), (new, true, Duration::ZERO)];
        let changes =
            changes.map(|(probe, holds, lag)| Some((probe.filter(|_| old != new)?, holds, lag)));
        for (probe, ..) in changes.into_iter().flatten() {
            self.model.borrow_mut().changing(probe);
        }
        let name = format!("rule-{policy}");
        if let Some(rule) = next {
            self.enforce(&name, &rule_policy(policy, rule)).await?;
            self.rules.borrow_mut().insert(policy, rule);
        } else {
            self.write(POLICIES, &name, None).await?;
            self.rules.borrow_mut().remove(&policy);
        }
        for (probe, holds, lag) in changes.into_iter().flatten() {
            self.model.borrow_mut().changed(probe, holds, lag);
        }
        Ok(())
    }

    /// A policy that matches no request of the soak, and in turn looks up a kind that is not served,
    /// fails to compile, and is deleted.
    async fn trouble(&self, edition: usize) -> Result<()> {
        let lookup = json!({"name": "l", "apiVersion": API_VERSION, "kind": "Missing"});
        let expression = ["lookups.l.get('default', 'a').hasValue()", "1 +"].get(edition % 3);
        let troubled = expression.map(|expression| {
            let spec = json!({"matchConstraints": constraints("trouble"), "lookups": [lookup], "validations": [{"expression": expression}]});
            policy("troubled", spec)
        });
        self.write(POLICIES, "troubled", troubled.as_ref()).await
    }

    /// Creates Tickets, and deletes the oldest.
    pub(super) async fn write_tickets(&self) -> Result<Infallible> {
        loop {
            let turn = self.writing.lock().await;
            let number = self.tickets.get();
            self.set_ticket(number, true).await?;
            self.tickets.set(number + 1);
            let alive: Vec<_> =
                self.model.borrow().facts.range(..=Probe::Ticket(number)).copied().collect();
            if let Some(&Probe::Ticket(oldest)) = alive.first().filter(|_| alive.len() > ALIVE) {
                self.set_ticket(oldest, false).await?;
            }
            drop(turn);
            sleep(WRITE_PAUSE).await;
        }
    }

    /// A creation must be seen at once, and a deletion within the bound.
    async fn set_ticket(&self, number: usize, exists: bool) -> Result<()> {
        let (probe, name) = (Probe::Ticket(number), format!("ticket-{number}"));
        let ticket = json!({"apiVersion": API_VERSION, "kind": "Ticket", "metadata": {"name": name}, "spec": {"key": number.to_string()}});
        self.model.borrow_mut().changing(probe);
        self.write(TICKETS, &name, exists.then_some(&ticket)).await?;
        self.model.borrow_mut().changed(probe, exists, if exists { Duration::ZERO } else { BOUND });
        Ok(())
    }
}
