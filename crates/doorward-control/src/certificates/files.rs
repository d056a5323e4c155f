//! Certificates that somebody else writes to files, such as cert-manager through a mounted Secret.
//!
//! The files are polled by content: the kubelet swaps symbolic links, which defeats times and inotify.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use doorward_server::{ServingCertificate, Tls, TlsError};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::bundle::CaBundle;
use super::presenter::Presenter;
use crate::home::Complaints;

const POLL: Duration = Duration::from_millis(500);

/// As much as a Secret holds.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where the certificate is.
#[derive(Clone, Debug)]
pub struct Files {
    /// The chain, leaf first.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
    /// The `caBundle`. Without it, a `ca.crt` beside the chain, or else the chain's last certificate.
    pub ca: Option<PathBuf>,
}

/// Why files cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// One cannot be read.
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    /// The chain or the key is damaged, or they are not a pair.
    #[error("cannot serve {} with {}", .0.display(), .1.display())]
    Pair(PathBuf, PathBuf, #[source] TlsError),
    /// The chain is not the CA's.
    #[error("no CA in {} signed {}", .0.display(), .1.display())]
    Foreign(PathBuf, PathBuf),
    /// The callers' CA is damaged.
    #[error("cannot check callers against {}", .0.display())]
    ClientCa(PathBuf, #[source] TlsError),
}

/// What the files held at one time.
#[derive(Clone, PartialEq, Eq)]
struct Contents {
    pair: ServingCertificate,
    ca: CaBundle,
}

impl Files {
    /// The CA is of use only to a replica that registers. Checking a key takes milliseconds, so the
    /// pair that was `checked` before is not checked again.
    fn load(
        &self,
        needs_ca: bool,
        checked: Option<&ServingCertificate>,
    ) -> Result<Contents, FileError> {
        let pair = ServingCertificate { chain: read(&self.certificate)?, key: read(&self.key)? };
        if checked != Some(&pair) {
            pair.check().map_err(|error| self.unusable(error))?;
        }
        let beside = || {
            let path = self.certificate.with_file_name("ca.crt");
            // cert-manager leaves it empty when the issuer does not tell its CA.
            path.metadata().is_ok_and(|file| file.len() > 0).then_some(path)
        };
        let ca = match self.ca.clone().or_else(beside).filter(|_| needs_ca) {
            None => CaBundle::top_of(&pair.chain),
            Some(path) => Some(CaBundle::from_pem(&read(&path)?))
                .filter(|ca| ca.signed(&pair.chain))
                .ok_or_else(|| FileError::Foreign(path, self.certificate.clone()))?,
        };
        Ok(Contents { pair, ca })
    }

    fn unusable(&self, error: TlsError) -> FileError {
        FileError::Pair(self.certificate.clone(), self.key.clone(), error)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    let read = || {
        let mut bytes = Vec::new();
        if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64
            > MAX_FILE_BYTES
        {
            return Err(io::Error::other("it is larger than 1 MiB"));
        }
        Ok(if bytes.starts_with("\u{feff}".as_bytes()) { bytes.split_off(3) } else { bytes })
    };
    read().map_err(|error| FileError::Read(path.to_owned(), error))
}

/// Lets a value through once two reads in a row agree, since a file in mid-write can look whole.
struct Steady<T>(Option<T>);

impl<T: Clone + PartialEq> Steady<T> {
    fn confirm(&mut self, read: T) -> Option<T> {
        self.0.replace(read.clone()).filter(|last| *last == read)
    }
}

pub(super) struct Follower {
    files: Files,
    presenter: Presenter,
    good: Contents,
    /// CAs that other replicas may still serve under: each pod's files change at its own time.
    previous: CaBundle,
    changed: Instant,
    has_inherited: bool,
}

impl Follower {
    pub(super) fn start(files: Files, presenter: Presenter) -> Result<Self, FileError> {
        let good = files.load(presenter.has_audience(), None)?;
        let (previous, changed) = (CaBundle::default(), Instant::now());
        let mut follower = Self { files, presenter, good, previous, changed, has_inherited: false };
        follower.present()?;
        Ok(follower)
    }

    pub(super) async fn follow(mut self) {
        let mut steady = Steady(None);
        loop {
            self.presenter.rest(POLL.min(self.presenter.timing.poll)).await;
            let (files, needs_ca) = (self.files.clone(), self.presenter.has_audience());
            let checked = self.good.pair.clone();
            let load = move || files.load(needs_ca, Some(&checked));
            let Ok(loaded) = spawn_blocking(load).await else { return };
            let reloaded = loaded.map(|contents| self.adopt(steady.confirm(contents)));
            if let Err(error) = self.present().and(reloaded) {
                self.presenter
                    .failed("cannot reload the certificate; keeping the last good one", &error);
            }
        }
    }

    fn adopt(&mut self, contents: Option<Contents>) {
        let Some(contents) = contents else { return };
        if contents.ca != self.good.ca && self.presenter.has_audience() {
            (self.previous, self.changed) = (self.previous.with(&self.good.ca), Instant::now());
        }
        self.good = contents;
    }

    fn present(&mut self) -> Result<(), FileError> {
        self.presenter.look();
        if let Some(registered) = self.presenter.registered_bundle().filter(|_| !self.has_inherited)
        {
            (self.previous, self.has_inherited) = (self.previous.with(registered), true);
        }
        let is_served =
            self.presenter.offer(&self.good.pair).map_err(|error| self.files.unusable(error))?;
        if !is_served || self.presenter.registered_for(&self.good.ca).is_none() {
            self.changed = Instant::now();
        } else if self.changed.elapsed() >= self.presenter.timing.overlap {
            self.previous = CaBundle::default();
        }
        let is_rotating = !self.good.ca.includes(&self.previous);
        self.presenter.publish(self.good.ca.with(&self.previous), is_rotating);
        Ok(())
    }
}

/// Admits only callers with a certificate from a CA in the file. The future reloads it as it changes.
pub fn follow_client_ca(
    path: PathBuf,
    tls: Arc<Tls>,
) -> Result<impl Future<Output = ()>, FileError> {
    let mut applied = read(&path)?;
    let apply = move |path: &Path, pem: &[u8]| {
        tls.require_clients(pem).map_err(|error| FileError::ClientCa(path.to_owned(), error))
    };
    apply(&path, &applied)?;
    Ok(async move {
        let (mut steady, complaints) = (Steady(None), Complaints::default());
        loop {
            sleep(POLL).await;
            let file = path.clone();
            let Ok(pem) = spawn_blocking(move || read(&file)).await else { return };
            let reloaded = pem.and_then(|pem| {
                if let Some(pem) = steady.confirm(pem).filter(|pem| *pem != applied) {
                    apply(&path, &pem)?;
                    tracing::info!("reloaded the client CA");
                    applied = pem;
                }
                Ok(())
            });
            if let Err(error) = reloaded {
                complaints.warn("cannot reload the client CA; keeping the last good one", &error);
            }
        }
    })
}
