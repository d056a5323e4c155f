//! The certificate resolver: decides which certificate a replica serves, and when it changes.

use std::collections::BTreeSet;
use std::error::Error;
use std::time::Duration;

use doorward_telemetry::{ThrottledLogger, register};
use doorward_x509::{
    CaBundle, ServingCertificate, TlsError, TrustError, Validity, certificates, parse,
};
use futures::FutureExt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::{ApiServer, RegisteredBundle, Timing};

type Install = Box<dyn Fn(&ServingCertificate) -> Result<(), TlsError> + Send + Sync>;

/// The `caBundle` that a replica would register, and as of when that is known to be the right one.
#[derive(Clone)]
pub struct BundleToRegister {
    pub(crate) bundle: watch::Receiver<Option<CaBundle>>,
    pub(crate) as_of: watch::Receiver<Option<std::time::Instant>>,
}

/// Serves a new certificate only when that can fail no call.
pub struct Resolver {
    /// The `caBundle` to register, once it is known.
    pub bundle: watch::Sender<Option<CaBundle>>,
    /// When the read began that last confirmed `bundle`.
    bundle_as_of: watch::Sender<Option<std::time::Instant>>,
    /// Whether a certificate is served and the API server would accept it.
    pub trusted: watch::Sender<bool>,
    pub(super) timing: Timing,
    install: Install,
    api_server: Option<ApiServer>,
    registered: RegisteredBundle,
    registered_since: Instant,
    served: Option<ServingCertificate>,
    metrics: Metrics,
    log: ThrottledLogger,
}

impl Resolver {
    /// `install` hands a certificate to the server. `api_server` is given if this replica registers.
    pub fn new(
        install: Install,
        api_server: Option<ApiServer>,
        timing: Timing,
        registry: &mut Registry,
    ) -> Self {
        let registered = if api_server.is_some() {
            RegisteredBundle::Unknown
        } else {
            RegisteredBundle::Nothing
        };
        Self {
            bundle: watch::Sender::new(None),
            bundle_as_of: watch::Sender::new(None),
            trusted: watch::Sender::new(false),
            timing,
            install,
            registered,
            api_server,
            registered_since: Instant::now(),
            served: None,
            metrics: Metrics::register(registry),
            log: ThrottledLogger::default(),
        }
    }

    /// What the reconciler needs of it.
    pub fn bundle_to_register(&self) -> BundleToRegister {
        BundleToRegister { bundle: self.bundle.subscribe(), as_of: self.bundle_as_of.subscribe() }
    }

    pub(super) fn registers(&self) -> bool {
        self.api_server.is_some()
    }

    fn host(&self) -> &str {
        self.api_server.as_ref().map_or("localhost", |api_server| &api_server.host)
    }

    /// All that the API server may call.
    pub(super) fn hosts(&self) -> BTreeSet<String> {
        let others = self.api_server.iter().flat_map(|it| it.other_hosts.borrow().clone());
        others.chain([self.host().to_owned()]).collect()
    }

    /// Reads the registered `caBundle`, and records when it changed.
    pub(super) fn observe(&mut self) {
        let Some(api_server) = &mut self.api_server else { return };
        let registered = api_server.registered.borrow_and_update();
        if *registered != self.registered {
            (self.registered, self.registered_since) = (registered.clone(), Instant::now());
        }
    }

    /// Waits, but not past a change in what is registered.
    pub(super) async fn wait(&mut self, time: Duration) {
        let changed = async {
            let ApiServer { registered, other_hosts, .. } = self.api_server.as_mut()?;
            let has_changed = |registered: &RegisteredBundle| *registered != self.registered;
            tokio::select! {
                is_open = registered.wait_for(has_changed).map(|it| it.is_ok()) => is_open.then_some(()),
                Ok(()) = other_hosts.changed() => Some(()),
            }
        };
        tokio::select! {
            () = sleep(time) => {}
            Some(()) = changed => {}
        }
        self.observe();
    }

    pub(super) fn registered_bundle(&self) -> Option<&CaBundle> {
        if let RegisteredBundle::Bundle(bundle) = &self.registered { Some(bundle) } else { None }
    }

    /// For how long, at least, the API server has trusted these CAs.
    pub(super) fn registered_for(&self, wanted: &CaBundle) -> Option<Duration> {
        let is_registered = match &self.registered {
            RegisteredBundle::Unknown => false,
            RegisteredBundle::Nothing => true,
            RegisteredBundle::Bundle(bundle) => bundle.includes(wanted),
        };
        is_registered.then(|| self.registered_since.elapsed())
    }

    pub(super) fn publish(&self, bundle: CaBundle, is_rotating: bool) {
        self.metrics.rotating.set(is_rotating.into());
        self.bundle.send_if_modified(|was| was.replace(bundle.clone()) != Some(bundle));
    }

    /// Records that the published bundle is what a read found that was `sent` then.
    pub(super) fn confirm(&self, sent: Instant) {
        self.bundle_as_of.send_replace(Some(sent.into_std()));
    }

    /// Serves the certificate unless that could fail a call. Says whether it is being served.
    pub fn offer(&mut self, certificate: &ServingCertificate) -> Result<bool, TlsError> {
        if self.served.as_ref() != Some(certificate) && self.may_change_to(certificate) {
            (self.install)(certificate)?;
            let chain = certificates(&certificate.chain);
            let expires = chain.first().and_then(|leaf| Some(Validity::of(&parse(leaf)?).until));
            let expires = expires.unwrap_or_default();
            self.metrics.expiry.set(expires.as_second());
            tracing::info!(%expires, "serving a new certificate");
            self.served = Some(certificate.clone());
        }
        self.update_trusted();
        Ok(self.served.as_ref() == Some(certificate))
    }

    pub(super) fn failed(&self, problem: &str, error: &(dyn Error + 'static)) {
        self.metrics.errors.inc();
        self.log.warn(problem, error);
    }

    fn may_change_to(&self, candidate: &ServingCertificate) -> bool {
        let Some(served) = &self.served else { return true };
        let Some(bundle) = self.registered_bundle() else {
            return self.registered == RegisteredBundle::Nothing;
        };
        if self.verify(served).is_err() {
            return true;
        }
        match bundle.verify(&candidate.chain, self.host()) {
            // With a single CA registered, the one that is trusted already signed both.
            Ok(()) => bundle.len() == 1 || self.registered_since.elapsed() >= self.timing.settle,
            Err(error) => {
                self.log.warn("not serving the new certificate yet", &error);
                false
            }
        }
    }

    fn verify(&self, certificate: &ServingCertificate) -> Result<(), TrustError> {
        self.registered_bundle()
            .map_or(Ok(()), |bundle| bundle.verify(&certificate.chain, self.host()))
    }

    fn update_trusted(&self) {
        let verified = self.served.as_ref().map(|served| self.verify(served));
        if let Some(Err(error)) = &verified {
            self.log.warn("the API server would refuse this replica's certificate", error);
        }
        let trusted = verified == Some(Ok(())) && self.registered != RegisteredBundle::Unknown;
        self.metrics.trusted.set(trusted.into());
        self.trusted.send_if_modified(|was| std::mem::replace(was, trusted) != trusted);
    }
}

struct Metrics {
    expiry: Gauge,
    trusted: Gauge,
    rotating: Gauge,
    errors: Counter,
}

impl Metrics {
    fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("certificate");
        let expiry = Gauge::default();
        let help = "When the served certificate expires; 0 until there is one";
        registry.register_with_unit("expiry_timestamp", help, Unit::Seconds, expiry.clone());
        let trusted = "1 if the registered caBundle vouches for the served certificate, or none is registered";
        let errors = "Failures to keep the CA's Secret or to load the certificate's files";
        Self {
            expiry,
            trusted: register(registry, "trusted", trusted),
            rotating: register(registry, "rotating", "1 while one CA is taking over from another"),
            errors: register(registry, "errors", errors),
        }
    }
}
