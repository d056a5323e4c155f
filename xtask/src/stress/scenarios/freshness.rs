//! Writes, policy edits, restarts and link faults, with every answer checked against a model.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Relay, eventually};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::calls::{Answer, Line, review};
use super::model::Model;
use super::server::{Cluster, PROMPT, Server};
use super::{API_VERSION, Run, define, median, policy};

const TIMEOUT: Duration = Duration::from_secs(3);
const WRITE_PAUSE: Duration = Duration::from_millis(100);
const CALL_PAUSE: Duration = Duration::from_millis(40);
const COLLECTION: &str = "/apis/stress.example.com/v1/namespaces/default/tickets";

/// How many objects exist at a time. Calls are about four times as many, so most are gone.
const ALIVE: usize = 20;

#[derive(Clone, Copy)]
enum Fault {
    LateWatches,
    FrozenLink,
    CutLink,
    SlowLink,
    FrozenEtcd,
    Restart,
    ExpiredWatches,
}

const FAULTS: [Fault; 7] = [
    Fault::LateWatches,
    Fault::FrozenLink,
    Fault::CutLink,
    Fault::SlowLink,
    Fault::FrozenEtcd,
    Fault::Restart,
    Fault::ExpiredWatches,
];

/// Two policies that demand an object, by name and by index. Every second edition needs a new cache.
fn policies(edition: usize) -> [Value; 2] {
    let fields = ["spec.key".to_owned(), format!("spec.unused{}", edition / 2)];
    let lookup = json!({"name": "l", "apiVersion": API_VERSION, "kind": "Ticket", "fields": fields, "indexes": {"key": "[object.spec.key]"}});
    let demanding = |name, expression| {
        let rule = json!({"expression": expression, "message": format!("edition {edition}.")});
        policy(name, json!({"lookups": [lookup], "validations": [rule]}))
    };
    [
        demanding("by-name", "lookups.l.get('default', object.spec.key).hasValue()"),
        demanding("by-index", "lookups.l.by('key', object.spec.key).size() == 1"),
    ]
}

fn key(number: usize) -> String {
    format!("ticket-{number}")
}

struct Trial<'s> {
    plane: &'s ControlPlane,
    link: &'s Relay,
    server: &'s Server,
    bound: Duration,
    model: RefCell<Model>,
    times: RefCell<Vec<Duration>>,
    rss: RefCell<Vec<u64>>,
    edition: Cell<usize>,
}

pub async fn freshness(run: &Run, plane: &ControlPlane, length: Duration) -> Result<()> {
    define(plane, "Ticket").await?;
    let (link, bound) = (plane.relay()?, Duration::from_secs(run.size(2, 3)));
    let cluster = Cluster::Behind { plane, link: &link, max_staleness: bound };
    let server = Server::start(run, cluster, &policies(0)).await?;
    let (model, times, rss, edition) = Default::default();
    let trial = Trial { plane, link: &link, server: &server, bound, model, times, rss, edition };
    let stress = async {
        let callers = try_join_all((0..run.size(4, 16)).map(|seed| trial.call(seed)));
        tokio::select! {
            faults = trial.disturb(length) => faults,
            Err(error) = callers => Err(error),
            Err(error) = trial.write() => Err(error),
            Err(error) = trial.edit_and_weigh() => Err(error),
        }
    };
    let faults = server.endure(run, 128, PROMPT, stress).await?;

    let (model, edits) = (trial.model.take(), trial.edition.get());
    println!("  faults: {faults}; policy edits: {edits}; objects: {}", model.created());
    println!("  {:?}", model.tally);
    run.in_time("answers", trial.times.take(), TIMEOUT)?;
    if run.is_full { stayed_level(&trial.rss.take()) } else { Ok(()) }
}

/// The first quarter is left out, as the allocator warms up in it.
fn stayed_level(rss: &[u64]) -> Result<()> {
    let quarters = rss.chunks(rss.len().div_ceil(4).max(1));
    let kib: Vec<_> = quarters.map(|quarter| median(quarter.to_vec()) >> 10).collect();
    println!("  median RSS in each quarter: {kib:?} KiB");
    ensure!(matches!(kib[..], [_, second, _, last] if last <= second + second / 10), "memory grew");
    Ok(())
}

impl Trial<'_> {
    /// Brings on one fault after another for `length`, and returns how many there were.
    async fn disturb(&self, length: Duration) -> Result<usize> {
        let (began, mut faults) = (Instant::now(), 0);
        for fault in FAULTS.iter().cycle().take_while(|_| began.elapsed() < length) {
            sleep(self.bound).await;
            match fault {
                Fault::LateWatches => self.link.delay_watches(2 * self.bound),
                Fault::FrozenLink => self.link.freeze(),
                Fault::CutLink => self.link.cut().await,
                Fault::SlowLink => self.link.delay(Duration::from_millis(300)),
                Fault::FrozenEtcd => self.plane.freeze_etcd()?,
                Fault::Restart => self.plane.restart_api_server().await?,
                Fault::ExpiredWatches => self.plane.expire_watches().await?,
            }
            sleep(2 * self.bound).await;
            self.link.restore()?;
            self.plane.thaw_etcd()?;
            self.recovery().await?;
            faults += 1;
        }
        eventually("calls of both decisive sorts", || async {
            let tally = &self.model.borrow().tally;
            ensure!(tally.could_not_be_allowed > 0 && tally.could_not_be_denied > 0, "{tally:?}");
            Ok(faults)
        })
        .await
    }

    /// Waits until the cache is current, and the latest edit, or a later one, gives verdicts.
    async fn recovery(&self) -> Result<()> {
        let (webhook, wanted) = (&*self.server.webhook, self.edition.get());
        eventually("the server to recover", || async {
            let absent = review("by-name", json!({"key": "absent"}));
            let Answer { message, .. } = Line::http1(webhook).await?.ask(absent, TIMEOUT).await?;
            let is_in_force = |edition| message.contains(&format!("edition {edition}."));
            ensure!((wanted..=self.edition.get()).any(is_in_force), "{message}");
            let age = webhook.metric("doorward_cache_age_seconds", &["Ticket"]).await?;
            ensure!(age < self.bound.as_secs_f64(), "the cache is {age} s old");
            Ok(())
        })
        .await
    }

    /// Asks, one time in three, about the object that was created last, which the cache may yet lack.
    async fn call(&self, seed: u64) -> Result<Infallible> {
        let (mut line, mut random) =
            (Line::http1(&self.server.webhook).await?, fastrand::Rng::with_seed(seed));
        loop {
            sleep(CALL_PAUSE).await;
            let age = if random.u8(..3) == 0 { 0 } else { random.usize(..4 * ALIVE) };
            let number = self.model.borrow().created().saturating_sub(age + 1);
            let policy = if random.bool() { "by-name" } else { "by-index" };
            let (review, asked) = (review(policy, json!({"key": key(number)})), Instant::now());
            let answer = line.ask(review, TIMEOUT).await?;
            let mut model = self.model.borrow_mut();
            if number < model.created() {
                model.judge(number, asked, &answer, self.bound)?;
                self.times.borrow_mut().push(answer.took);
            }
        }
    }

    /// Writes straight to the API server, so the cluster moves on while the link is down.
    async fn write(&self) -> Result<Infallible> {
        let client = self.plane.client()?;
        // A write that failed may have taken effect. Then repeating it gets `done_before`.
        let send = async |method: &str, path: &str, body: String, done_before: u16| {
            eventually("a write to succeed", || async {
                let request = http::Request::builder().method(method).uri(path);
                let request = request.header("content-type", "application/json");
                match client.request_text(request.body(body.clone().into_bytes())?).await {
                    // While it starts, an API server also answers 404 for the whole kind.
                    Err(kube::Error::Api(status))
                        if status.code == done_before && status.message.contains("ticket-") =>
                    {
                        Ok(())
                    }
                    outcome => Ok(outcome.map(drop)?),
                }
            })
            .await
        };
        loop {
            let number = self.model.borrow().created();
            let ticket = json!({"apiVersion": API_VERSION, "kind": "Ticket", "metadata": {"name": key(number)}, "spec": {"key": key(number)}});
            send("POST", COLLECTION, ticket.to_string(), 409).await?;
            self.model.borrow_mut().note_created();
            if let Some(oldest) = number.checked_sub(ALIVE) {
                self.model.borrow_mut().note_deleting(oldest);
                send("DELETE", &format!("{COLLECTION}/{}", key(oldest)), String::new(), 404)
                    .await?;
                self.model.borrow_mut().note_deleted(oldest);
            }
            sleep(WRITE_PAUSE).await;
        }
    }

    /// Edits are further apart than the bound, so that some caches live long enough to grow old.
    async fn edit_and_weigh(&self) -> Result<Infallible> {
        loop {
            sleep(self.bound * 5 / 2).await;
            self.rss.borrow_mut().push(self.server.webhook.process.usage()?.rss);
            self.edition.set(self.edition.get() + 1);
            self.server.edit(&policies(self.edition.get()))?;
        }
    }
}
