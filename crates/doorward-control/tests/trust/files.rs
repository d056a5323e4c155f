use std::fs;
use std::path::Path;

use anyhow::Result;
use doorward_control::certificates::{FileReloader, TlsFiles};
use doorward_testbed::Authority;
use doorward_x509::CaBundle;
use tempfile::TempDir;

use crate::replica::{HOST, QUICK, Registration, Replica, dawdle};
use crate::until;

/// Writes a pair under a new CA as cert-manager names them, and returns the CA.
fn issue(dir: &Path, host: &str) -> Result<String> {
    let authority = Authority::new()?;
    let certificate = authority.issue(&[host])?;
    fs::write(dir.join("tls.crt"), certificate.pem)?;
    fs::write(dir.join("tls.key"), certificate.key)?;
    Ok(authority.pem())
}

async fn start(dir: &Path, registration: &Registration) -> Result<Replica> {
    let files = TlsFiles { certificate: dir.join("tls.crt"), key: dir.join("tls.key"), ca: None };
    Replica::start(registration, QUICK, |resolver| {
        let mut reloader = FileReloader::new(files, resolver)?;
        Ok(Box::pin(async move { reloader.run().await }))
    })
    .await
}

#[tokio::test]
async fn files_under_a_new_ca_are_served_only_once_it_is_registered() -> Result<()> {
    let (dir, registration) = (TempDir::new()?, Registration::default());
    let (dir, ca) = (dir.path(), dir.path().join("ca.crt"));
    fs::write(&ca, issue(dir, HOST)?)?;
    let replica = start(dir, &registration).await?;
    let old = replica.bundle_of(1).await?;
    assert_eq!(old, CaBundle::from_pem(&fs::read(&ca)?));
    registration.set(&old).await;
    let scenario = async {
        let new = issue(dir, HOST)?;
        replica.reports_an_error().await?;
        fs::write(&ca, &new)?;
        let (new, both) = (CaBundle::from_pem(new.as_bytes()), replica.bundle_of(2).await?);
        dawdle().await;
        assert!(replica.is_under(&old).await);
        assert_eq!(replica.bundle_of(2).await?, both);

        registration.set(&both).await;
        assert_eq!(replica.bundle_of(1).await?, new);
        registration.set(&new).await;
        Ok(())
    };
    registration.calling(&replica, scenario).await
}

#[tokio::test]
async fn a_ca_that_another_replica_has_registered_is_kept_for_the_overlap() -> Result<()> {
    let (dir, registration) = (TempDir::new()?, Registration::default());
    fs::write(dir.path().join("ca.crt"), issue(dir.path(), HOST)?)?;
    let replica = start(dir.path(), &registration).await?;
    let own = replica.bundle_of(1).await?;
    registration.set(&own).await;
    dawdle().await;

    let both = own.with(&CaBundle::from_pem(Authority::new()?.pem().as_bytes()));
    registration.set(&both).await;
    assert_eq!(replica.bundle_of(2).await?, both);
    assert_eq!(replica.bundle_of(1).await?, own);
    Ok(())
}

#[tokio::test]
async fn without_a_ca_the_chain_vouches_for_itself_but_only_for_its_host() -> Result<()> {
    let (dir, registration) = (TempDir::new()?, Registration::default());
    issue(dir.path(), "another.doorward.svc")?;
    fs::write(dir.path().join("ca.crt"), "")?;
    let replica = start(dir.path(), &registration).await?;
    let bundle = replica.bundle_of(1).await?;
    assert_eq!(bundle, CaBundle::from_pem(&fs::read(dir.path().join("tls.crt"))?));
    registration.set(&bundle).await;
    dawdle().await;
    assert!(!*replica.trusted.borrow());

    issue(dir.path(), HOST)?;
    registration.set(&replica.bundle_of(2).await?).await;
    until("trust", &replica.trusted, |trusted| *trusted).await.map(drop)
}
