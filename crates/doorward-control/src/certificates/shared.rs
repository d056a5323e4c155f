//! Keeps the replicas' CA in the Secret. Any replica makes or mends it; only the leader rotates it.

use std::time::{Duration, SystemTime};

use doorward_server::{ServingCertificate, TlsError};
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::authority::Authority;
use super::presenter::Presenter;
use super::rotation::{Authorities, Situation, Step};
use super::secret::{self, NAME, ROTATE_ANNOTATION};
use super::{CaBundle, SharedCa};
use crate::home::Home;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// A replica without a certificate is of no use, so it tries again sooner.
const FIRST_RETRY: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read it")]
    Read(#[source] kube::Error),
    #[error("cannot write it")]
    Write(#[source] kube::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("a later release wrote it, so this one leaves it as it is")]
    Newer,
    #[error("cannot make a certificate")]
    Generate(#[from] rcgen::Error),
    #[error(transparent)]
    Serve(#[from] TlsError),
}

struct Keeper {
    api: Api<Secret>,
    home: Home,
    leader: watch::Receiver<bool>,
    presenter: Presenter,
    /// What the Secret last held, to mend it from.
    known: Option<Authorities>,
    /// Since when that has been read without a change or a failure.
    known_since: Instant,
    /// This replica's certificate under the current CA.
    issued: Option<(Authority, ServingCertificate)>,
    /// The CA of the certificate that is being served.
    served_under: CaBundle,
}

pub(super) async fn keep(ca: SharedCa, presenter: Presenter) {
    let SharedCa { client, namespace, owner, leader } = ca;
    let mut keeper = Keeper {
        api: Api::namespaced(client, &namespace),
        home: Home { namespace, owner },
        leader,
        presenter,
        known: None,
        known_since: Instant::now(),
        issued: None,
        served_under: CaBundle::default(),
    };
    loop {
        let synced = timeout(CALL_TIMEOUT, keeper.sync()).await.unwrap_or(Err(Error::TimedOut));
        let presented = keeper.present();
        match synced.and(presented) {
            Ok(()) => {}
            // Another replica wrote first. The next read brings what it wrote.
            Err(Error::Write(kube::Error::Api(status))) if status.code == 409 => {}
            Err(error) => {
                // The other replicas may be just as blind, so the time does not count as overlap.
                keeper.known_since = Instant::now();
                keeper.presenter.failed("cannot keep the CA in the Secret doorward-ca", &error);
            }
        }
        let poll = keeper.presenter.timing.poll;
        keeper
            .presenter
            .rest(if keeper.known.is_some() { poll } else { poll.min(FIRST_RETRY) })
            .await;
    }
}

impl Keeper {
    async fn sync(&mut self) -> Result<(), Error> {
        let stored = self.api.get_opt(NAME).await.map_err(Error::Read)?.unwrap_or_default();
        self.presenter.look();
        let Some(mut found) = secret::read(&stored) else {
            let (authorities, what) = match &self.known {
                Some(known) => {
                    (known.clone(), "restored the CA's Secret, which was deleted or damaged")
                }
                None => (self.first_authorities()?, "made a CA"),
            };
            return self.store(stored, authorities, what).await;
        };
        if self.would_be_stranded(&found) && !secret::is_newer(&stored) {
            found.previous = found.previous.with(&self.served_under);
            return self
                .store(stored, found, "the CA was replaced; keeping the old one trusted")
                .await;
        }
        self.learn(found.clone());
        if *self.leader.borrow() { self.rotate(stored, found).await } else { Ok(()) }
    }

    /// Other replicas may be serving under whatever is registered.
    fn first_authorities(&self) -> Result<Authorities, Error> {
        let previous = self.presenter.registered_bundle().cloned().unwrap_or_default();
        Ok(Authorities { current: Authority::generate(SystemTime::now())?, next: None, previous })
    }

    /// Whether somebody swapped the CA, with no rotation, for one that the API server does not know.
    fn would_be_stranded(&self, found: &Authorities) -> bool {
        !found.bundle().includes(&self.served_under)
            && self.presenter.registered_bundle().is_some_and(|registered| {
                registered.includes(&self.served_under)
                    && !registered.includes(&found.current.bundle())
            })
    }

    async fn rotate(&mut self, mut stored: Secret, found: Authorities) -> Result<(), Error> {
        let registered_for = self.presenter.registered_for(&found.bundle());
        let situation = Situation {
            now: SystemTime::now(),
            is_requested: stored.annotations().contains_key(ROTATE_ANNOTATION),
            published_for: registered_for.map(|time| time.min(self.known_since.elapsed())),
        };
        let Some(step) = found.step(&situation, &self.presenter.timing) else { return Ok(()) };
        let what = match step {
            Step::Introduce => {
                stored.annotations_mut().remove(ROTATE_ANNOTATION);
                "rotating the CA: introduced the next one"
            }
            Step::Promote => {
                "rotating the CA: the API server trusts the next one, which is now current"
            }
            Step::Retire => "rotated the CA: retired the previous one",
        };
        self.store(stored, found.after(step, situation.now)?, what).await
    }

    /// The write names the version that was read, so only one of a race wins.
    async fn store(
        &mut self,
        mut stored: Secret,
        authorities: Authorities,
        what: &str,
    ) -> Result<(), Error> {
        if secret::is_newer(&stored) {
            return Err(Error::Newer);
        }
        secret::write(&mut stored, &authorities);
        stored.metadata = self.home.stamp(NAME, Some(stored.metadata));
        let written = match stored.metadata.resource_version {
            Some(_) => self.api.replace(NAME, &PostParams::default(), &stored).await,
            None => self.api.create(&PostParams::default(), &stored).await,
        };
        written.map_err(Error::Write)?;
        tracing::info!(authorities = ?authorities.bundle(), "{what}");
        self.learn(authorities);
        Ok(())
    }

    fn learn(&mut self, authorities: Authorities) {
        if self.known.as_ref() != Some(&authorities) {
            self.presenter.publish(authorities.bundle(), authorities.is_rotating());
            (self.known, self.known_since) = (Some(authorities), Instant::now());
        }
    }

    fn present(&mut self) -> Result<(), Error> {
        let Some(Authorities { current, .. }) = &self.known else { return Ok(()) };
        let certificate = match &mut self.issued {
            Some((issuer, certificate)) if issuer == current => certificate,
            issued => &issued.insert((current.clone(), current.issue(self.presenter.host())?)).1,
        };
        if self.presenter.offer(certificate)? {
            self.served_under = current.bundle();
        }
        Ok(())
    }
}
