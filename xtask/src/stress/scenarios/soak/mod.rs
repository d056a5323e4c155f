//! Two registered replicas and two API servers go through one fault after another, while policies and
//! looked-up objects change. Every answer is checked against a model.

mod faults;
mod load;
mod model;
mod replicas;
mod writes;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Balancer, CHART, Client, ControlPlane};
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use self::faults::FAULTS;
use self::model::Model;
use self::replicas::Replicas;
use super::{API_VERSION, Run, define};

/// The replicas' `--max-staleness`.
const BOUND: Duration = Duration::from_secs(3);

/// How long a soak lasts, and what makes up its load.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// The soak goes on until it has had each fault, this many requests and this much time.
    pub requests: usize,
    pub time: Duration,
    /// The most that calls straight to the replicas may make up.
    pub direct_percent: usize,
    /// Decides the policy changes.
    pub seed: u64,
}

struct Soak<'s> {
    plane: &'s ControlPlane,
    balancer: &'s Balancer,
    clients: [Client; 2],
    direct_percent: usize,
    began: Instant,
    model: RefCell<Model>,
    random: RefCell<Rng>,
    /// The API server that takes the soak's own writes.
    healthy: Cell<usize>,
    /// Held for each write of a Ticket, so that a snapshot falls between two.
    writing: Mutex<()>,
    /// How many Tickets have been created.
    tickets: Cell<usize>,
    /// How often the policies have changed. A new rule forbids this number.
    edition: Cell<usize>,
    rules: RefCell<BTreeMap<usize, writes::Rule>>,
    entry: RefCell<load::Entry>,
    /// How many answers were wrong since the last fault began.
    shown: Cell<usize>,
}

pub async fn soak(run: &Run, load: Load) -> Result<()> {
    let plane = ControlPlane::builder().two_api_servers().start().await?;
    plane.apply(&std::fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?).await?;
    define(&plane, "Ticket").await?;
    let balancer = Balancer::start(&[])?;
    let mut replicas = Replicas::start(&plane, &balancer, run.binary.display().to_string()).await?;
    let soak = Soak {
        plane: &plane,
        balancer: &balancer,
        clients: [plane.api_server(0).client()?, plane.api_server(1).client()?],
        direct_percent: load.direct_percent,
        began: Instant::now(),
        model: RefCell::default(),
        random: RefCell::new(Rng::with_seed(load.seed)),
        healthy: Cell::default(),
        writing: Mutex::default(),
        tickets: Cell::default(),
        edition: Cell::default(),
        rules: RefCell::default(),
        entry: RefCell::default(),
        shown: Cell::default(),
    };
    soak.add_first_policies().await?;
    soak.read_entry().await?;
    soak.recovery(&replicas).await?;

    let servers = [Some(0), Some(1), None, None].into_iter().cycle().take(run.size(4, 48));
    let outcome = tokio::select! {
        outcome = soak.disturb(run, load, &mut replicas) => outcome,
        Err(error) = try_join_all(servers.zip(0..).map(|(server, seed)| soak.call(server, seed))) => Err(error),
        Err(error) = soak.write_tickets() => Err(error),
        Err(error) = soak.follow_entry() => Err(error),
    };
    let Model { through_api_servers, direct, .. } = &*soak.model.borrow();
    println!("  through the API servers: {through_api_servers}\n  direct: {direct}");
    let logs = || {
        replicas.all().iter().map(|it| it.server.process.log_tail()).collect::<Vec<_>>().join("\n")
    };
    outcome.with_context(logs)?;
    for tally in [through_api_servers, direct] {
        ensure!(tally.wrong_verdicts + tally.wrong_failures == 0, "some answers were wrong");
    }
    ensure!(
        through_api_servers.allowed > 0 && through_api_servers.denied > 0,
        "nothing was decided"
    );
    Ok(())
}

impl Soak<'_> {
    async fn disturb(&self, run: &Run, load: Load, replicas: &mut Replicas<'_>) -> Result<()> {
        let kinds = run.size(2, FAULTS.len());
        for (count, &fault) in (1..).zip(FAULTS.iter().take(kinds).cycle()) {
            self.shown.set(0);
            self.suffer(fault, replicas).await.with_context(|| format!("{fault:?}"))?;
            if run.is_full {
                // With nothing out, no request may fail.
                self.change_policies().await?;
                sleep(BOUND).await;
            }
            let (model, time) = (self.model.borrow(), self.began.elapsed());
            let tallies = [&model.through_api_servers, &model.direct];
            let verdicts: usize = tallies.iter().map(|it| it.wrong_verdicts).sum();
            let failures: usize = tallies.iter().map(|it| it.wrong_failures).sum();
            println!(
                "  {time:.0?}, after fault {count} ({fault:?}): {} requests, {verdicts} wrong verdicts, \
                 {failures} wrong failures",
                model.requests(),
            );
            if count >= kinds && model.requests() >= load.requests && time >= load.time {
                break;
            }
        }
        Ok(())
    }

    async fn follow_entry(&self) -> Result<Infallible> {
        loop {
            sleep(Duration::from_secs(1)).await;
            // During a fault, the last one stays.
            drop(timeout(BOUND, self.read_entry()).await);
        }
    }
}
