//! Certificates that somebody else writes to files, such as cert-manager through a mounted Secret.
//!
//! The files are polled by content: the kubelet swaps symbolic links, which defeats times and inotify.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use doorward_telemetry::ThrottledLogger;
use doorward_x509::{CaBundle, ServingCertificate, TlsError};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::resolver::Resolver;

const POLL: Duration = Duration::from_millis(500);

/// As much as a Secret holds.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where the certificate is.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The chain, leaf first.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
    /// The `caBundle`. Without it, a `ca.crt` beside the chain, or else the chain's last certificate.
    pub ca: Option<PathBuf>,
}

/// Why files cannot be served.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FileError {
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("cannot serve {} with {}", .0.display(), .1.display())]
    Pair(PathBuf, PathBuf, #[source] TlsError),
    #[error("no CA in {} signed {}", .0.display(), .1.display())]
    Foreign(PathBuf, PathBuf),
    #[error("cannot check callers against {}", .0.display())]
    ClientCa(PathBuf, #[source] TlsError),
}

#[derive(Clone, PartialEq, Eq)]
struct Contents {
    pair: ServingCertificate,
    ca: CaBundle,
}

impl TlsFiles {
    /// The CA is of use only to a replica that registers. Checking a key takes milliseconds, so the
    /// pair that was `checked` before is not checked again.
    fn load(
        &self,
        needs_ca: bool,
        checked: Option<&ServingCertificate>,
    ) -> Result<Contents, FileError> {
        let pair = ServingCertificate { chain: read(&self.certificate)?, key: read(&self.key)? };
        if checked != Some(&pair) {
            pair.parse().map_err(|error| self.pair_error(error))?;
        }
        let default_ca = || {
            let path = self.certificate.with_file_name("ca.crt");
            // cert-manager leaves it empty when the issuer does not tell its CA.
            path.metadata().is_ok_and(|file| file.len() > 0).then_some(path)
        };
        let ca = match self.ca.clone().or_else(default_ca).filter(|_| needs_ca) {
            None => CaBundle::top_of(&pair.chain),
            Some(path) => Some(CaBundle::from_pem(&read(&path)?))
                .filter(|ca| ca.signed(&pair.chain))
                .ok_or_else(|| FileError::Foreign(path, self.certificate.clone()))?,
        };
        Ok(Contents { pair, ca })
    }

    fn pair_error(&self, error: TlsError) -> FileError {
        FileError::Pair(self.certificate.clone(), self.key.clone(), error)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    let read = || {
        let mut bytes = Vec::new();
        let length = File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than 1 MiB"));
        }
        Ok(if bytes.starts_with("\u{feff}".as_bytes()) { bytes.split_off(3) } else { bytes })
    };
    read().map_err(|error| FileError::Read(path.to_owned(), error))
}

/// Yields a value once two reads in a row agree, since a file in mid-write can look complete.
struct Debouncer<T>(Option<T>);

impl<T: Clone + PartialEq> Debouncer<T> {
    fn confirm(&mut self, read: T) -> Option<T> {
        self.0.replace(read.clone()).filter(|last| *last == read)
    }
}

/// Serves a certificate from files, and reloads them as they change.
pub struct FileReloader {
    files: TlsFiles,
    resolver: Resolver,
    last_good: Contents,
    /// CAs that other replicas may still serve under: each pod's files change at its own time.
    previous: CaBundle,
    changed: Instant,
    /// The `caBundle` that was last seen to be registered.
    registered: CaBundle,
}

impl FileReloader {
    /// The files must be usable now.
    pub fn new(files: TlsFiles, resolver: Resolver) -> Result<Self, FileError> {
        let last_good = files.load(resolver.registers(), None)?;
        let ((previous, registered), changed) = (Default::default(), Instant::now());
        let mut reloader = Self { files, resolver, last_good, previous, changed, registered };
        reloader.present()?;
        Ok(reloader)
    }

    /// Runs until it is dropped.
    pub async fn run(&mut self) {
        let mut debouncer = Debouncer(None);
        loop {
            self.resolver.wait(POLL.min(self.resolver.timing.poll)).await;
            let (files, needs_ca) = (self.files.clone(), self.resolver.registers());
            let checked = self.last_good.pair.clone();
            let load = move || files.load(needs_ca, Some(&checked));
            let Ok(loaded) = spawn_blocking(load).await else { continue };
            let reloaded = loaded.map(|contents| self.update(debouncer.confirm(contents)));
            if let Err(error) = self.present().and(reloaded) {
                let problem = "cannot reload the certificate; keeping the last good one";
                self.resolver.failed(problem, &error);
            }
        }
    }

    fn update(&mut self, contents: Option<Contents>) {
        let Some(contents) = contents else { return };
        if contents.ca != self.last_good.ca && self.resolver.registers() {
            (self.previous, self.changed) =
                (self.previous.with(&self.last_good.ca), Instant::now());
        }
        self.last_good = contents;
    }

    fn present(&mut self) -> Result<(), FileError> {
        self.resolver.observe();
        if let Some(registered) = self.resolver.registered_bundle() {
            // A leader whose files changed first has added a CA. It must stay if this replica takes over.
            if !self.registered.includes(registered) {
                (self.previous, self.changed) = (self.previous.with(registered), Instant::now());
            }
            self.registered.clone_from(registered);
        }
        let is_served = self
            .resolver
            .offer(&self.last_good.pair)
            .map_err(|error| self.files.pair_error(error))?;
        if !is_served || self.resolver.registered_for(&self.last_good.ca).is_none() {
            self.changed = Instant::now();
        } else if self.changed.elapsed() >= self.resolver.timing.overlap {
            self.previous = CaBundle::default();
        }
        let is_rotating = !self.last_good.ca.includes(&self.previous);
        self.resolver.publish(self.last_good.ca.with(&self.previous), is_rotating);
        self.resolver.confirm(Instant::now());
        Ok(())
    }
}

type RequireClients = Box<dyn Fn(&[u8]) -> Result<(), TlsError> + Send + Sync>;

/// Keeps the server checking its callers against the CAs in a file.
pub struct ClientCaReloader {
    path: PathBuf,
    require: RequireClients,
    applied: Vec<u8>,
}

impl ClientCaReloader {
    /// `require` hands the CAs to the server. The file must be usable now.
    pub fn new(path: PathBuf, require: RequireClients) -> Result<Self, FileError> {
        let mut reloader = Self { path, require, applied: Vec::new() };
        reloader.apply(read(&reloader.path)?).map(|()| reloader)
    }

    /// Runs until it is dropped.
    pub async fn run(&mut self) {
        let (mut debouncer, log) = (Debouncer(None), ThrottledLogger::default());
        loop {
            sleep(POLL).await;
            let path = self.path.clone();
            let Ok(pem) = spawn_blocking(move || read(&path)).await else { continue };
            let changed = pem.map(|pem| debouncer.confirm(pem).filter(|pem| *pem != self.applied));
            match changed.transpose().map(|pem| self.apply(pem?)) {
                None => {}
                Some(Ok(())) => tracing::info!("reloaded the client CA"),
                Some(Err(error)) => {
                    log.warn("cannot reload the client CA; keeping the last good one", &error)
                }
            }
        }
    }

    fn apply(&mut self, pem: Vec<u8>) -> Result<(), FileError> {
        (self.require)(&pem).map_err(|error| FileError::ClientCa(self.path.clone(), error))?;
        self.applied = pem;
        Ok(())
    }
}
