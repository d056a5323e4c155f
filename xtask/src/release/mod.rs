//! `cargo xtask release`: the steps of the release workflow. See docs/releasing.md.

mod sbom;

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Binaries, output_of};

use crate::dist;
use crate::image::{self, Image};
use crate::workspace::{self, VERSION, root, sha256};

const ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
const CHECKSUMS: &str = "SHA256SUMS";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: Step,

    /// The folder of the release's files
    #[arg(long, global = true, value_name = "DIR", default_value = "target/assets")]
    assets: PathBuf,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Fail unless the tag names the version of the crates and of the chart
    Check { tag: String },
    /// Build this machine's binary archive, image and bill of materials
    Build,
    /// Join the images of both architectures, package the chart, and write the checksums
    Assemble(Registry),
    /// Push the image with skopeo, and the chart with Helm. Log in with both first
    Push {
        #[command(flatten)]
        registry: Registry,
        /// Speak plain HTTP, to rehearse with a registry on this machine
        #[arg(long)]
        plain_http: bool,
    },
}

#[derive(clap::Args)]
struct Registry {
    /// The image's repository, such as registry.example.com/team/doorward. The chart goes to `charts` below it
    #[arg(value_parser = |text: &str| anyhow::Ok(text.to_lowercase()))]
    repository: String,
}

pub async fn run(Args { step, assets }: Args) -> Result<()> {
    match step {
        Step::Check { tag } => check(&tag),
        Step::Build => build(&assets),
        Step::Assemble(registry) => assemble(&assets, &registry.repository).await,
        Step::Push { registry, plain_http } => {
            push(&assets, &registry.repository, plain_http).await
        }
    }
}

fn check(tag: &str) -> Result<()> {
    ensure!(tag == format!("v{VERSION}"), "the tag is {tag}, but Cargo.toml has {VERSION}");
    let chart = fs::read_to_string(root().join("chart/Chart.yaml"))?;
    for line in ["version", "appVersion"].map(|key| format!("{key}: {VERSION}")) {
        ensure!(chart.lines().any(|it| it == line), "chart/Chart.yaml lacks `{line}`");
    }
    Ok(())
}

fn build(assets: &Path) -> Result<()> {
    fs::create_dir_all(assets)?;
    let name = format!("doorward-{VERSION}-{OS}-{ARCH}");
    fs::copy(dist::build()?, assets.join(format!("{name}.tar.gz")))?;
    fs::copy(image::build()?, image_path(assets, image::architecture()?))?;
    fs::write(assets.join(format!("{name}.cdx.json")), format!("{:#}\n", sbom::of_binary()?))?;
    Ok(())
}

async fn assemble(assets: &Path, repository: &str) -> Result<()> {
    let read = |architecture| {
        let image = Image::from_archive(File::open(image_path(assets, architecture))?)?;
        ensure!(image.architecture() == Some(architecture), "it is for another architecture");
        Ok(image)
    };
    let images =
        ARCHITECTURES.map(|it| read(it).with_context(|| format!("reading the {it} image")));
    let index = Image::index_of(images.into_iter().collect::<Result<_>>()?);
    fs::write(image_path(assets, "all"), index.to_archive(image::NAME, VERSION)?)?;
    package_chart(assets, repository).await?;
    write_checksums(assets)?;
    println!("{repository}:{VERSION} will have the digest {}", index.digest());
    Ok(())
}

/// The packaged chart names the release's image, so it installs with no value set.
async fn package_chart(assets: &Path, repository: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    workspace::copy_tree("chart", scratch.path())?;
    let (chart, default) =
        (scratch.path().join("chart"), format!("  repository: {}\n", image::NAME));
    let values = fs::read_to_string(chart.join("values.yaml"))?;
    ensure!(values.matches(&default).count() == 1, "the chart has another default image");
    let values = values.replace(&default, &format!("  repository: {repository}\n"));
    fs::write(chart.join("values.yaml"), values)?;
    let mut helm = Command::new(Binaries::helm().await?);
    output_of(helm.arg("package").arg(chart).arg("--destination").arg(assets)).map(drop)
}

/// In the form that `sha256sum --check` reads.
fn write_checksums(assets: &Path) -> Result<()> {
    let mut names =
        fs::read_dir(assets)?.map(|it| Ok(it?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    let lines = names
        .iter()
        .filter(|name| *name != CHECKSUMS)
        .map(|name| Ok(format!("{}  {}\n", sha256(&fs::read(assets.join(name))?), name.display())));
    Ok(fs::write(assets.join(CHECKSUMS), lines.collect::<Result<String>>()?)?)
}

/// The image goes first, so that no published chart names an image that is not there.
async fn push(assets: &Path, repository: &str, plain_http: bool) -> Result<()> {
    let mut skopeo = Command::new("skopeo");
    skopeo.args(["copy", "--all", "--preserve-digests", "--insecure-policy"]);
    skopeo.args(plain_http.then_some("--dest-tls-verify=false"));
    skopeo.arg(format!("oci-archive:{}", image_path(assets, "all").display()));
    workspace::run(skopeo.arg(format!("docker://{repository}:{VERSION}")))?;

    let mut helm = Command::new(Binaries::helm().await?);
    helm.arg("push").arg(assets.join(format!("doorward-{VERSION}.tgz")));
    workspace::run(
        helm.arg(format!("oci://{repository}/charts")).args(plain_http.then_some("--plain-http")),
    )
}

fn image_path(assets: &Path, architecture: &str) -> PathBuf {
    assets.join(format!("doorward-{VERSION}-image-{architecture}.tar"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_tag_of_this_version_is_released() {
        check(&format!("v{VERSION}")).unwrap();
        assert!(check("v99.0.0").unwrap_err().to_string().contains("Cargo.toml has"));
    }

    #[tokio::test]
    async fn a_release_needs_both_images_and_its_chart_names_the_repository() -> Result<()> {
        let (scratch, repository) = (tempfile::tempdir()?, "registry.example.com/team/doorward");
        let assets = scratch.path();
        for architecture in ARCHITECTURES {
            let refusal = assemble(assets, repository).await.unwrap_err().to_string();
            assert_eq!(refusal, format!("reading the {architecture} image"));
            let image = Image::new(architecture, &image::Files::default(), &json!({}))?;
            fs::write(image_path(assets, architecture), image.to_archive(image::NAME, VERSION)?)?;
        }
        assemble(assets, repository).await?;

        let mut verify = Command::new("sha256sum");
        let verified = output_of(verify.args(["--check", CHECKSUMS]).current_dir(assets))?;
        assert_eq!(verified.lines().count(), 4, "{verified}");
        let mut helm = Command::new(Binaries::helm().await?);
        helm.env("KUBECONFIG", "/dev/null").current_dir(assets);
        let rendered = output_of(helm.arg("template").arg(format!("doorward-{VERSION}.tgz")))?;
        assert!(rendered.contains(&format!("image: \"{repository}:{VERSION}\"")));
        Ok(())
    }
}
