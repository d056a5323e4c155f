//! `cargo xtask image`: the container image, made with no container engine. See docs/image.md.

mod binary;
#[expect(clippy::indexing_slicing, reason = "a JSON object takes any key")]
mod oci;

use std::env::consts::ARCH;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::{Value, json};

pub use self::binary::glibc_version;
pub use self::oci::{Files, Image};
use crate::workspace::{self, VERSION, root};

/// The image's name in the archive, which is also the chart's default.
pub const NAME: &str = "doorward";

/// Where the binary lies in the image.
pub const PROGRAM: &str = "usr/local/bin/doorward";

const MAX_BYTES: usize = 25_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Write the image's files into this folder, and no archive. The Dockerfile uses this
    #[arg(long, value_name = "DIR")]
    rootfs: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    match &args.rootfs {
        Some(folder) => files()?.unpack(folder)?,
        None => println!("{}", build()?.display()),
    }
    Ok(())
}

/// Writes the archive for this machine's architecture, and returns its path.
pub fn build() -> Result<PathBuf> {
    let image = Image::new(architecture()?, &files()?, &config())?;
    let archive = image.to_archive(NAME, VERSION)?;
    let size = archive.len();
    ensure!(size <= MAX_BYTES, "the image has {size} bytes, and may have {MAX_BYTES}");
    let path = archive_path()?;
    fs::write(&path, archive).with_context(|| format!("writing {}", path.display()))?;
    eprintln!(
        "{NAME}:{VERSION} is {:.1} MB, with the digest {}",
        size as f64 / 1e6,
        image.digest()
    );
    Ok(path)
}

pub fn archive_path() -> Result<PathBuf> {
    Ok(workspace::dist()?.join("doorward-image.tar"))
}

/// This machine's architecture, by the name that images use.
pub fn architecture() -> Result<&'static str> {
    match ARCH {
        "x86_64" => Ok("amd64"),
        "aarch64" => Ok("arm64"),
        other => bail!("there is no image for {other}"),
    }
}

/// How a container runs. The user is a number, so that the kubelet can check `runAsNonRoot`.
fn config() -> Value {
    json!({
        "User": "65532:65532",
        "Entrypoint": [format!("/{PROGRAM}")],
        "Env": ["PATH=/usr/local/bin"],
        "ExposedPorts": {"9443/tcp": {}, "9444/tcp": {}},
        "Labels": {
            "org.opencontainers.image.title": "Doorward",
            "org.opencontainers.image.licenses": "Apache-2.0",
        },
    })
}

fn files() -> Result<Files> {
    let packages = workspace::packages()?;
    let mut files = Files::default();
    files.add_program(PROGRAM, fs::read(binary::build(&packages)?)?);
    files.add("usr/share/doc/doorward/LICENSE", fs::read(root().join("LICENSE"))?);
    files.add("usr/share/doc/glibc/LICENSE", include_str!("LGPL-2.1"));
    files.add("etc/passwd", "nonroot:x:65532:65532::/:/sbin/nologin\n");
    files.add("etc/group", "nonroot:x:65532:\n");

    // For a kubeconfig that names no CA. This machine's own roots may include private ones.
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let roots = Vec::from_iter(roots.map(|it| Pem::new("CERTIFICATE", it.to_vec())));
    let unix = EncodeConfig::new().set_line_ending(LineEnding::LF);
    files.add("etc/ssl/certs/ca-certificates.crt", pem::encode_many_config(&roots, unix));
    let source = packages.iter().find(|it| it.name == "webpki-root-certs");
    let licence = source.context("webpki-root-certs is no dependency")?.folder().join("LICENSE");
    files.add("usr/share/doc/ca-certificates/LICENSE", fs::read(licence)?);
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dockerfile_gives_the_same_files_and_configuration() {
        let dockerfile = fs::read_to_string(root().join("Dockerfile")).unwrap();
        let (build, image) = dockerfile.split_once("\nFROM scratch\n").unwrap();
        assert!(build.contains("\nRUN cargo xtask image --rootfs /rootfs\n"));
        let (mut found, mut copies) = (json!({}), Vec::new());
        for line in image.lines().filter(|line| !line.starts_with('#')) {
            match line.split_once(' ').unwrap() {
                ("COPY", what) => copies.push(what),
                ("USER", user) => found["User"] = user.into(),
                ("ENV", variable) => found["Env"] = json!([variable]),
                ("ENTRYPOINT", list) => found["Entrypoint"] = serde_json::from_str(list).unwrap(),
                ("EXPOSE", ports) => {
                    found["ExposedPorts"] =
                        ports.split(' ').map(|it| (format!("{it}/tcp"), json!({}))).collect();
                }
                ("LABEL", label) => {
                    let (key, value) = label.split_once('=').unwrap();
                    found["Labels"][key] = value.into();
                }
                _ => panic!("the archive has nothing like `{line}`"),
            }
        }
        assert_eq!((found, copies), (config(), vec!["--from=build /rootfs /"]));
    }
}
