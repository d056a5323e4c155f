use std::time::Duration;

use anyhow::Result;
use doorward_kube::{Client, LeaderElector};
use doorward_plan::Instance;
use doorward_testbed::{Identity, WAIT_LIMIT};
use futures::FutureExt;
use futures::future::{join_all, select_all};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use crate::{client, plane_with, until};

struct Candidate {
    elector: LeaderElector,
    leave: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Candidate {
    fn start(client: Client, namespace: &str, duration: Duration) -> Self {
        let elector = LeaderElector::new(
            client,
            (namespace, "doorward"),
            Instance::default().labels(),
            duration,
        );
        let (running, (leave, left)) = (elector.clone(), oneshot::channel());
        let task = tokio::spawn(async move { running.run(left.map(drop)).await });
        Self { elector, leave, task }
    }

    fn subscribe(&self) -> watch::Receiver<bool> {
        self.elector.subscribe()
    }

    async fn release(self) {
        self.leave.send(()).unwrap();
        self.task.await.unwrap();
    }

    async fn kill(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

/// Takes the first to lead out of the candidates.
async fn winner(candidates: &mut Vec<Candidate>) -> Result<Candidate> {
    let leads = |candidate: &Candidate| {
        let leading = candidate.subscribe();
        Box::pin(async move { until("a leader", &leading, |leading| *leading).await })
    };
    let (won, index, _) = select_all(candidates.iter().map(leads)).await;
    won.map(|_| candidates.remove(index))
}

#[tokio::test]
async fn one_of_many_leads_and_a_released_lease_passes_on_at_once() -> Result<()> {
    let (plane, path) =
        (plane_with("race").await?, "/apis/coordination.k8s.io/v1/namespaces/race/leases/doorward");
    // A Lease that outlasts the test's longest wait, so that only a release can pass it on.
    let client = client(plane).await?;
    let start = || Candidate::start(client.clone(), "race", WAIT_LIMIT * 100);
    let mut candidates: Vec<_> = (0..5).map(|_| start()).collect();
    let leader = winner(&mut candidates).await?;
    let lease = plane.get(path).await?;
    assert_eq!(lease["spec"]["holderIdentity"], leader.elector.identity);
    assert_eq!(lease["metadata"]["labels"]["app.kubernetes.io/managed-by"], "doorward");
    assert!(candidates.iter().all(|candidate| !*candidate.subscribe().borrow()));

    join_all(candidates.into_iter().map(Candidate::release)).await;
    assert_eq!(plane.get(path).await?, lease, "only the holder may release");

    let leading = leader.subscribe();
    leader.release().await;
    assert!(!*leading.borrow());
    let successor = winner(&mut vec![start()]).await?;
    let lease = plane.get(path).await?;
    assert_eq!(lease["spec"]["holderIdentity"], successor.elector.identity);
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_is_cut_off_steps_down_before_another_steps_up() -> Result<()> {
    let (plane, duration) = (plane_with("cut-off").await?, Duration::from_secs(3));
    let relay = plane.relay()?;
    let kubeconfig = plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let client = Client::connect(Some(&kubeconfig), None).await?;
    let first = winner(&mut vec![Candidate::start(client, "cut-off", duration)]).await?;
    let second = Candidate::start(crate::client(plane).await?, "cut-off", duration);

    relay.freeze();
    let second = winner(&mut vec![second]).await?;
    assert!(!*first.subscribe().borrow());

    // Killed, the second releases nothing.
    relay.restore()?;
    let leading = second.subscribe();
    second.kill().await;
    assert!(!*leading.borrow());
    winner(&mut vec![first]).await.map(drop)
}
