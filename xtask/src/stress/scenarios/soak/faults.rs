//! The faults, and what each may put out of service.

use std::time::Duration;

use anyhow::Result;
use doorward_testbed::{Signal, WAIT_LIMIT};
use tokio::time::sleep;

use super::model::{Outage, Probe};
use super::writes::REMOVAL_LAG;
use super::{BOUND, Replicas, Soak};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Rollout,
    EtcdRestore,
    ApiServerRestart(usize),
    /// The replicas' watches go to the one that has lost it, and their other requests do not.
    EtcdLoss(usize),
    Throttling,
    LeaderKill,
    LeaderFreeze,
    /// A follower misses changes, and then takes the Lease.
    StaleSuccessor,
}

pub const FAULTS: [Fault; 10] = [
    Fault::Rollout,
    Fault::EtcdRestore,
    Fault::ApiServerRestart(0),
    Fault::Throttling,
    Fault::EtcdLoss(1),
    Fault::LeaderKill,
    Fault::ApiServerRestart(1),
    Fault::StaleSuccessor,
    Fault::EtcdLoss(0),
    Fault::LeaderFreeze,
];

impl Soak<'_> {
    /// Brings on a fault, and returns once the cluster has recovered.
    pub(super) async fn suffer(&self, fault: Fault, replicas: &mut Replicas<'_>) -> Result<()> {
        match fault {
            Fault::Rollout => {
                return tokio::try_join!(roll_out(replicas), self.change_policies()).map(drop);
            }
            Fault::EtcdRestore => self.restore_etcd().await?,
            Fault::ApiServerRestart(index) => {
                self.lose_api_server(index);
                tokio::try_join!(self.plane.api_server(index).restart(), self.change_policies())?;
            }
            Fault::EtcdLoss(index) => self.lose_etcd(index, replicas).await?,
            Fault::Throttling => {
                self.outage(Outage::Lookups);
                let throttled = replicas.all().iter().take(1);
                throttled.for_each(|it| it.link.throttle_every(4, Duration::from_secs(1)));
                self.change_policies().await?;
                replicas.all().iter().try_for_each(|it| it.link.restore())?;
            }
            Fault::LeaderKill => {
                let leader = replicas.take(true).await?;
                self.outage(Outage::Everything);
                drop(leader);
                self.recover(replicas).await?;
                tokio::try_join!(replicas.add(), self.change_policies())?;
            }
            Fault::LeaderFreeze => self.freeze_leader(replicas).await?,
            Fault::StaleSuccessor => self.hand_over_to_stale_follower(replicas).await?,
        }
        self.recover(replicas).await
    }

    fn outage(&self, outage: Outage) {
        self.model.borrow_mut().set_outage(outage);
    }

    async fn recover(&self, replicas: &Replicas<'_>) -> Result<()> {
        self.recovery(replicas).await?;
        self.outage(Outage::None);
        Ok(())
    }

    fn lose_api_server(&self, index: usize) {
        self.healthy.set(1 - index);
        self.outage(Outage::ApiServer(index));
    }

    /// No policy changes meanwhile, since nothing can make that API server learn of it.
    async fn lose_etcd(&self, index: usize, replicas: &Replicas<'_>) -> Result<()> {
        let (lost, other) = (self.plane.api_server(index), self.plane.api_server(1 - index));
        self.lose_api_server(index);
        for replica in replicas.all() {
            replica.link.split(lost, other);
            replica.link.cut().await;
            replica.link.restore()?;
        }
        self.recovery(replicas).await?;
        lost.etcd_link()?.freeze();
        sleep(3 * BOUND).await;
        replicas.all().iter().for_each(|it| it.link.balance(self.plane.api_servers()));
        lost.etcd_link()?.restore()
    }

    /// The leader wakes after another has taken the Lease and changed the registration.
    async fn freeze_leader(&self, replicas: &mut Replicas<'_>) -> Result<()> {
        let leader = replicas.take(true).await?;
        self.outage(Outage::Everything);
        leader.server.process.signal(Signal::STOP)?;
        sleep(BOUND).await;
        // Otherwise the API servers would go on calling it, and no request would get a verdict.
        self.balancer.cut().await;
        self.balancer.restore()?;
        self.recover(replicas).await?;
        self.change_policies().await?;
        leader.server.process.signal(Signal::CONT)?;
        sleep(BOUND).await;
        self.outage(Outage::Lookups);
        replicas.put_back(leader);
        Ok(())
    }

    /// The follower can take the Lease, but cannot learn of policies until some time after that.
    async fn hand_over_to_stale_follower(&self, replicas: &mut Replicas<'_>) -> Result<()> {
        let follower = replicas.take(false).await?;
        self.outage(Outage::Everything);
        follower.link.delay_watches(WAIT_LIMIT);
        follower
            .link
            .throttle(Duration::from_secs(1), |it| it.path.ends_with("/admissionpolicies"));
        replicas.put_back(follower);
        self.change_policies().await?;
        replicas.take_at(0).shut_down().await?;
        sleep(2 * BOUND).await;
        replicas.all().iter().try_for_each(|it| it.link.restore())?;
        replicas.add().await
    }

    /// The restore undoes changes to policies and to Tickets.
    async fn restore_etcd(&self) -> Result<()> {
        let turn = self.writing.lock().await;
        let snapshot = self.plane.snapshot_etcd()?;
        let (facts, rules) = (self.model.borrow().facts.clone(), self.rules.borrow().clone());
        drop(turn);
        self.change_policies().await?;

        let _turn = self.writing.lock().await;
        let undone = &facts ^ &self.model.borrow().facts;
        undone.iter().for_each(|&probe| self.model.borrow_mut().changing(probe));
        self.outage(Outage::Everything);
        self.plane.restore_etcd(&snapshot).await?;
        self.rules.replace(rules);
        for probe in undone {
            let holds = facts.contains(&probe);
            let lag = match probe {
                _ if holds => Duration::ZERO,
                Probe::Ticket(_) => BOUND,
                Probe::Rule { .. } => REMOVAL_LAG,
            };
            self.model.borrow_mut().changed(probe, holds, lag);
        }
        Ok(())
    }
}

async fn roll_out(replicas: &mut Replicas<'_>) -> Result<()> {
    for _ in 0..replicas.all().len() {
        replicas.add().await?;
        replicas.take_at(0).shut_down().await?;
    }
    Ok(())
}
