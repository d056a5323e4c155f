//! Runs the commands of `docs/operators.md`, and compares its excerpts with the example.

use anyhow::{Result, bail, ensure};
use doorward_testbed::manual::{Step, steps};
use walkdir::WalkDir;

use super::Cluster;
use crate::{ROOT, project_file};

const GUIDE: &str = "docs/operators.md";
const RENDERED: &str = "examples/operator/files/address-pools.yaml";

#[tokio::test]
async fn the_guide_does_what_it_says() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    let Some(_controllers) = cluster.controllers()? else { return Ok(()) };
    cluster.install_doorward().await?;
    cluster.ok(&format!("rm {RENDERED}")).await?;
    for step in steps(GUIDE)? {
        match step {
            Step::Script(script) => drop(cluster.ok(&script).await?),
            Step::Example { command, shown } => {
                cluster.kubelet.during(cluster.shell.prints(&command, &shown)).await?;
            }
            Step::File { name, .. } => bail!("nothing checks {name}"),
            Step::Listing(_) => {}
        }
    }
    let rendered = cluster.ok(&format!("cat {RENDERED}")).await?;
    ensure!(rendered == project_file(RENDERED), "render the pack again, as {GUIDE} does");
    Ok(())
}

#[test]
fn each_excerpt_in_the_guide_is_from_the_example() {
    let trimmed = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let files = WalkDir::new(format!("{ROOT}/examples/operator")).into_iter();
    let files = files.filter_map(|it| std::fs::read_to_string(it.unwrap().path()).ok());
    let (files, guide) = (Vec::from_iter(files.map(|it| trimmed(&it))), project_file(GUIDE));
    let excerpts = guide.split("```yaml\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let excerpts = Vec::from_iter(excerpts.map(trimmed));
    assert!(excerpts.len() > 5);
    for excerpt in excerpts {
        assert!(files.iter().any(|it| it.contains(&excerpt)), "{excerpt}");
    }
}
