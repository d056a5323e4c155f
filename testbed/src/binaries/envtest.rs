//! The archives of etcd, kube-apiserver and kubectl that the Kubernetes project publishes.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA512, digest};
use serde_json::Value;

use crate::output_of;

/// Lists every archive with its address and SHA-512. `setup-envtest` reads the same file.
pub(super) const INDEX: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

/// Downloads the newest archive of Kubernetes 1.`minor`, verifies it and unpacks it into `bin`.
pub(super) fn install(index_url: &str, minor: u32, bin: &Path) -> Result<()> {
    let index: Value = serde_saphyr::from_str(&output_of(&mut curl(index_url))?)?;
    let (url, expected) = newest_archive(&index, minor)
        .with_context(|| format!("{index_url} lists no 1.{minor} for {}", platform()))?;

    let archive = tempfile::NamedTempFile::new()?;
    output_of(curl(url).arg("--output").arg(archive.path()))?;
    let actual = sha512(&fs::read(archive.path())?);
    ensure!(actual == expected, "{url} has the SHA-512 {actual}, but the index says {expected}");

    fs::create_dir_all(bin)?;
    let mut tar = Command::new("tar");
    // The programs lie in controller-tools/envtest/.
    tar.args(["--strip-components=2", "-xzf"]).arg(archive.path()).arg("-C").arg(bin);
    output_of(&mut tar)?;
    ensure!(bin.join("kube-apiserver").is_file(), "{url} holds no kube-apiserver");
    Ok(())
}

fn newest_archive(index: &Value, minor: u32) -> Option<(&str, &str)> {
    let series = format!("v1.{minor}.");
    let releases = index.get("releases")?.as_object()?;
    let archives = releases.iter().filter_map(|(version, archives)| {
        let patch: u32 = version.strip_prefix(&series)?.parse().ok()?;
        Some((patch, archives.get(format!("envtest-{version}-{}.tar.gz", platform()))?))
    });
    let (_, archive) = archives.max_by_key(|&(patch, _)| patch)?;
    Some((archive.get("selfLink")?.as_str()?, archive.get("hash")?.as_str()?))
}

/// This machine in Go's words.
fn platform() -> String {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}-{arch}")
}

fn curl(url: &str) -> Command {
    let mut command = Command::new("curl");
    command.args(["--fail", "--silent", "--show-error", "--location", "--noproxy", "127.0.0.1"]);
    command.args(["--url", url]);
    command
}

fn sha512(bytes: &[u8]) -> String {
    digest(&SHA512, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    fn archive() -> Vec<u8> {
        let dir = tempfile::tempdir().unwrap();
        let programs = dir.path().join("controller-tools/envtest");
        fs::create_dir_all(&programs).unwrap();
        fs::write(programs.join("kube-apiserver"), "the server").unwrap();
        let mut tar = Command::new("tar");
        tar.args(["-czf", "-", "controller-tools"]).current_dir(&dir).output().unwrap().stdout
    }

    /// Serves an index, in which only the newest 1.34 has `hash`, and then the archive.
    fn publish(archive: Vec<u8>, hash: &str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut index = "releases:\n".to_owned();
        for (version, hash) in [("v1.34.9", "old"), ("v1.34.10", hash), ("v1.35.0", "new")] {
            index += &format!("  {version}:\n    envtest-{version}-{}.tar.gz:\n", platform());
            index += &format!("      hash: {hash}\n      selfLink: {url}/{version}\n");
        }
        std::thread::spawn(move || {
            for body in [index.into_bytes(), archive] {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.0 200 OK\r\n\r\n").unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        url
    }

    #[test]
    fn the_newest_patch_release_is_verified_and_unpacked() {
        let (archive, bin) = (archive(), tempfile::tempdir().unwrap());
        let hash = sha512(&archive);
        install(&publish(archive, &hash), 34, bin.path()).unwrap();
        assert_eq!(fs::read(bin.path().join("kube-apiserver")).unwrap(), b"the server");
    }

    #[test]
    fn an_archive_with_another_checksum_is_not_unpacked() {
        let bin = tempfile::tempdir().unwrap();
        let error = install(&publish(archive(), &sha512(b"other")), 34, bin.path()).unwrap_err();
        assert!(error.to_string().contains("but the index says"), "{error}");
        assert_eq!(fs::read_dir(bin.path()).unwrap().count(), 0);
    }
}
