//! Keeps the replicas' CA in the Secret. Any replica makes or repairs it; only the leader rotates it.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use doorward_kube::{Client, Mode, RequestError};
use doorward_plan::Instance;
use doorward_x509::{CaBundle, ServingCertificate, TlsError};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::authority::Authority;
use super::resolver::Resolver;
use super::rotation::{Authorities, RotationInputs, Step};
use super::secret::{self, ROTATE_ANNOTATION};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// A replica without a certificate is of no use, so it tries again sooner.
const FIRST_RETRY: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("a later release wrote it, so this one leaves it as it is")]
    Newer,
    #[error("cannot make a certificate")]
    Generate(#[from] rcgen::Error),
    #[error(transparent)]
    Serve(#[from] TlsError),
}

/// Serves under the CA in the Secret, and makes it if need be. Failures are logged and retried.
pub struct SharedCa {
    client: Client,
    instance: Instance,
    secrets: String,
    leader: watch::Receiver<bool>,
    resolver: Resolver,
    /// What the Secret last held, to repair it from.
    known: Option<Authorities>,
    /// Since when that has been read without a change or a failure.
    known_since: Instant,
    /// This replica's certificate, with the CA and the hosts that it was issued for.
    issued: Option<((Authority, BTreeSet<String>), ServingCertificate)>,
    /// The CA of the certificate that is being served.
    served_under: CaBundle,
}

impl SharedCa {
    /// `leader` tells whether this replica is the one that rotates.
    pub fn new(
        client: Client,
        instance: &Instance,
        leader: watch::Receiver<bool>,
        resolver: Resolver,
    ) -> Self {
        let secrets = format!("/api/v1/namespaces/{}/secrets", instance.namespace);
        let (instance, known_since) = (instance.clone(), Instant::now());
        let (known, issued, served_under) = Default::default();
        Self {
            client,
            instance,
            secrets,
            leader,
            resolver,
            known,
            known_since,
            issued,
            served_under,
        }
    }

    /// Runs until it is dropped.
    pub async fn run(&mut self) {
        loop {
            let sent = Instant::now();
            let synced = timeout(CALL_TIMEOUT, self.sync()).await.unwrap_or(Err(Error::TimedOut));
            let synced = synced.inspect(|()| self.resolver.confirm(sent));
            match synced.and(self.present()) {
                Ok(()) => {}
                // Another replica wrote first. The next read brings what it wrote.
                Err(Error::Request(error)) if error.cause.is(&[409]) => {}
                Err(error) => {
                    // The other replicas may be failing too, so the time does not count as overlap.
                    self.known_since = Instant::now();
                    let secret = self.instance.ca_secret();
                    self.resolver
                        .failed(&format!("cannot keep the CA in the Secret {secret}"), &error);
                }
            }
            let poll = self.resolver.timing.poll;
            let delay = if self.known.is_some() { poll } else { poll.min(FIRST_RETRY) };
            self.resolver.wait(delay).await;
        }
    }

    async fn sync(&mut self) -> Result<(), Error> {
        let path = format!("{}/{}", self.secrets, self.instance.ca_secret());
        let stored: Secret = self.client.get_opt(&path).await?.unwrap_or_default();
        self.resolver.observe();
        let Some(mut found) = secret::read(&stored) else {
            let restored = "restored the CA's Secret, which was deleted or damaged";
            return match self.known.clone() {
                Some(known) => self.store(stored, known, restored).await,
                None => self.store(stored, self.first_authorities()?, "made a CA").await,
            };
        };
        if self.is_untrusted_replacement(&found) && !secret::is_newer(&stored) {
            found.previous = found.previous.with(&self.served_under);
            let message = "the CA was replaced; keeping the old one trusted";
            return self.store(stored, found, message).await;
        }
        self.set_known(found.clone());
        if *self.leader.borrow() { self.rotate(stored, found).await } else { Ok(()) }
    }

    /// Other replicas may be serving under whatever is registered.
    fn first_authorities(&self) -> Result<Authorities, Error> {
        let previous = self.resolver.registered_bundle().cloned().unwrap_or_default();
        Ok(Authorities { current: Authority::generate(SystemTime::now())?, next: None, previous })
    }

    /// Whether somebody swapped the CA, with no rotation, for one that the API server does not know.
    fn is_untrusted_replacement(&self, found: &Authorities) -> bool {
        let Some(registered) = self.resolver.registered_bundle() else { return false };
        !found.bundle().includes(&self.served_under)
            && registered.includes(&self.served_under)
            && !registered.includes(&found.current.bundle())
    }

    async fn rotate(&mut self, mut stored: Secret, found: Authorities) -> Result<(), Error> {
        let registered_for = self.resolver.registered_for(&found.bundle());
        let inputs = RotationInputs {
            now: SystemTime::now(),
            is_requested: stored.annotations().contains_key(ROTATE_ANNOTATION),
            published_for: registered_for.map(|time| time.min(self.known_since.elapsed())),
        };
        let Some(step) = found.step(&inputs, &self.resolver.timing) else { return Ok(()) };
        let message = match step {
            Step::Introduce => {
                stored.annotations_mut().remove(ROTATE_ANNOTATION);
                "rotating the CA: introduced the next one"
            }
            Step::Promote => {
                "rotating the CA: the API server trusts the next one, which is now current"
            }
            Step::Retire => "rotated the CA: retired the previous one",
        };
        self.store(stored, found.after(step, inputs.now)?, message).await
    }

    /// The write has the resourceVersion that was read, so only one of several racing writers wins.
    async fn store(
        &mut self,
        mut stored: Secret,
        authorities: Authorities,
        message: &str,
    ) -> Result<(), Error> {
        if secret::is_newer(&stored) {
            return Err(Error::Newer);
        }
        secret::write(&mut stored, &authorities);
        stored.metadata.name = Some(self.instance.ca_secret());
        stored.labels_mut().extend(self.instance.labels());
        self.client.write(&self.secrets, &json!(stored), Mode::Store).await?;
        tracing::info!(authorities = ?authorities.bundle(), "{message}");
        self.set_known(authorities);
        Ok(())
    }

    fn set_known(&mut self, authorities: Authorities) {
        if self.known.as_ref() != Some(&authorities) {
            self.resolver.publish(authorities.bundle(), authorities.is_rotating());
            (self.known, self.known_since) = (Some(authorities), Instant::now());
        }
    }

    fn present(&mut self) -> Result<(), Error> {
        let Some(Authorities { current, .. }) = &self.known else { return Ok(()) };
        let wanted = (current.clone(), self.resolver.hosts());
        let certificate = match &mut self.issued {
            Some((issued_for, certificate)) if *issued_for == wanted => certificate,
            issued => {
                let certificate = current.issue(wanted.1.iter().map(String::as_str))?;
                &issued.insert((wanted, certificate)).1
            }
        };
        if self.resolver.offer(certificate)? {
            self.served_under = current.bundle();
        }
        Ok(())
    }
}
