//! Decides when a replica changes its certificate, and tells the others how things stand.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use doorward_server::{ServingCertificate, Tls, TlsError};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::bundle::{self, CaBundle, Distrust};
use super::{Audience, Registered, Timing};
use crate::home::Complaints;

pub(super) struct Presenter {
    pub(super) timing: Timing,
    tls: Arc<Tls>,
    audience: Option<Audience>,
    registered: Registered,
    registered_since: Instant,
    served: Option<ServingCertificate>,
    bundle: watch::Sender<Option<CaBundle>>,
    trusted: watch::Sender<bool>,
    metrics: Metrics,
    complaints: Complaints,
}

impl Presenter {
    pub(super) fn new(
        tls: Arc<Tls>,
        audience: Option<Audience>,
        timing: Timing,
        registry: &mut Registry,
    ) -> Self {
        Self {
            timing,
            tls,
            registered: if audience.is_some() { Registered::Unknown } else { Registered::Nothing },
            audience,
            registered_since: Instant::now(),
            served: None,
            bundle: watch::Sender::new(None),
            trusted: watch::Sender::new(false),
            metrics: Metrics::register(registry),
            complaints: Complaints::default(),
        }
    }

    pub(super) fn subscribe(&self) -> (watch::Receiver<Option<CaBundle>>, watch::Receiver<bool>) {
        (self.bundle.subscribe(), self.trusted.subscribe())
    }

    pub(super) fn has_audience(&self) -> bool {
        self.audience.is_some()
    }

    pub(super) fn host(&self) -> &str {
        self.audience.as_ref().map_or("localhost", |audience| &audience.host)
    }

    /// Takes note of what is registered.
    pub(super) fn look(&mut self) {
        let Some(audience) = &mut self.audience else { return };
        let registered = audience.registered.borrow_and_update();
        if *registered != self.registered {
            (self.registered, self.registered_since) = (registered.clone(), Instant::now());
        }
    }

    /// Waits, but not past a change in what is registered.
    pub(super) async fn rest(&mut self, time: Duration) {
        let changed = async {
            let registered = &mut self.audience.as_mut()?.registered;
            registered.wait_for(|registered| *registered != self.registered).await.ok().map(drop)
        };
        tokio::select! {
            () = sleep(time) => {}
            Some(()) = changed => {}
        }
        self.look();
    }

    pub(super) fn registered_bundle(&self) -> Option<&CaBundle> {
        match &self.registered {
            Registered::Bundle(bundle) => Some(bundle),
            Registered::Unknown | Registered::Nothing => None,
        }
    }

    /// For how long, at least, no call can have failed for want of these CAs.
    pub(super) fn registered_for(&self, wanted: &CaBundle) -> Option<Duration> {
        let is_registered = match &self.registered {
            Registered::Unknown => false,
            Registered::Nothing => true,
            Registered::Bundle(bundle) => bundle.includes(wanted),
        };
        is_registered.then(|| self.registered_since.elapsed())
    }

    pub(super) fn publish(&self, bundle: CaBundle, is_rotating: bool) {
        self.metrics.rotating.set(is_rotating.into());
        self.bundle.send_if_modified(|was| was.replace(bundle.clone()) != Some(bundle));
    }

    /// Serves the certificate unless that could fail a call. Says whether it is being served.
    pub(super) fn offer(&mut self, certificate: &ServingCertificate) -> Result<bool, TlsError> {
        if self.served.as_ref() != Some(certificate) && self.may_change_to(certificate) {
            self.tls.present(certificate)?;
            let expiry = bundle::expiry(&certificate.chain).unwrap_or_default();
            self.metrics.expiry.set(expiry);
            let expires = k8s_openapi::jiff::Timestamp::from_second(expiry).unwrap_or_default();
            tracing::info!(%expires, "serving a new certificate");
            self.served = Some(certificate.clone());
        }
        self.assess();
        Ok(self.served.as_ref() == Some(certificate))
    }

    pub(super) fn failed(&self, problem: &str, error: &(dyn Error + 'static)) {
        self.metrics.errors.inc();
        self.complaints.warn(problem, error);
    }

    fn may_change_to(&self, candidate: &ServingCertificate) -> bool {
        let Some(served) = &self.served else { return true };
        let Some(bundle) = self.registered_bundle() else {
            return self.registered == Registered::Nothing;
        };
        if self.verdict(served).is_err() {
            return true;
        }
        match bundle.verify(&candidate.chain, self.host()) {
            // With a single CA registered, the one that is trusted already signed both.
            Ok(()) => bundle.len() == 1 || self.registered_since.elapsed() >= self.timing.settle,
            Err(distrust) => {
                self.complaints.warn("not serving the new certificate yet", &distrust);
                false
            }
        }
    }

    fn verdict(&self, certificate: &ServingCertificate) -> Result<(), Distrust> {
        self.registered_bundle()
            .map_or(Ok(()), |bundle| bundle.verify(&certificate.chain, self.host()))
    }

    fn assess(&self) {
        let verdict = self.served.as_ref().map(|served| self.verdict(served));
        if let Some(Err(distrust)) = &verdict {
            self.complaints
                .warn("the API server would refuse this replica's certificate", distrust);
        }
        let trusted = verdict == Some(Ok(())) && self.registered != Registered::Unknown;
        self.metrics.trusted.set(trusted.into());
        self.trusted.send_if_modified(|was| std::mem::replace(was, trusted) != trusted);
    }
}

#[derive(Default)]
struct Metrics {
    expiry: Gauge,
    trusted: Gauge,
    rotating: Gauge,
    errors: Counter,
}

impl Metrics {
    fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("certificate");
        registry.register_with_unit(
            "expiry_timestamp",
            "When the served certificate expires; 0 until there is one",
            Unit::Seconds,
            metrics.expiry.clone(),
        );
        registry.register(
            "trusted",
            "1 if the registered caBundle vouches for the served certificate, or none is registered",
            metrics.trusted.clone(),
        );
        registry.register(
            "rotating",
            "1 while one CA is taking over from another",
            metrics.rotating.clone(),
        );
        registry.register(
            "errors",
            "Failures to keep the CA's Secret or to load the certificate's files",
            metrics.errors.clone(),
        );
        metrics
    }
}
