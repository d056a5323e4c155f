//! Runs the commands on a page of the manual as its reader would, and compares what they print.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::process::Scratch;
use crate::{Binaries, ControlPlane, Output, eventually, run, workspace};

/// The commands of the tutorial that need kind or a release build.
const NOT_RUN: [&str; 5] = [
    "cargo install --locked --path crates/doorward",
    "cargo xtask image",
    "kind create cluster --name doorward-tutorial",
    "kind load image-archive target/dist/doorward-image.tar --name doorward-tutorial",
    "kind delete cluster --name doorward-tutorial",
];

/// What a page shows its reader.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// A `yaml` block.
    File {
        /// The last `NAME.yaml` in backticks in the paragraph before the block.
        name: String,
        /// The block.
        text: String,
    },
    /// An `sh` block, which must succeed.
    Script(String),
    /// One command of a `console` block.
    Example {
        /// What follows `$ `, with the next line too after a final backslash.
        command: String,
        /// The lines up to the next command.
        shown: String,
    },
    /// Any other block, such as YAML that is given no file name.
    Listing(String),
}

/// The steps of a page such as `docs/rollout.md`, in order.
pub fn steps(page: &str) -> Result<Vec<Step>> {
    split(&fs::read_to_string(workspace::root().join(page)).context(page.to_owned())?)
}

fn split(page: &str) -> Result<Vec<Step>> {
    let (mut parts, mut steps) = (page.split("```"), Vec::new());
    while let (Some(prose), Some(block)) = (parts.next(), parts.next()) {
        let (language, text) = block.split_once('\n').context("a block of one line")?;
        match (language, file_name(prose)) {
            ("yaml", Some(name)) => steps.push(Step::File { name: name.into(), text: text.into() }),
            ("sh", _) => steps.push(Step::Script(text.into())),
            ("console", _) => {
                let session = text.strip_prefix("$ ").context("output before any command")?;
                steps.extend(session.split("\n$ ").map(example));
            }
            _ => steps.push(Step::Listing(text.into())),
        }
    }
    Ok(steps)
}

fn file_name(prose: &str) -> Option<&str> {
    let paragraph = prose.trim_end().rsplit("\n\n").next()?;
    paragraph.split('`').skip(1).step_by(2).filter(|code| code.ends_with(".yaml")).last()
}

fn example(text: &str) -> Step {
    let lines = 1 + text.lines().take_while(|line| line.ends_with('\\')).count();
    Step::Example {
        command: Vec::from_iter(text.lines().take(lines)).join("\n"),
        shown: Vec::from_iter(text.lines().skip(lines)).join("\n"),
    }
}

/// `sh` with the testbed's kubectl, Helm and kubeconfig, a `doorward`, and nothing of the user's.
#[derive(Debug)]
pub struct Shell {
    home: Scratch,
    folder: PathBuf,
    kubeconfig: PathBuf,
}

impl Shell {
    /// Works in a new folder, with links to these folders of the project, such as `chart`.
    pub async fn new(plane: &ControlPlane, doorward: &str, links: &[&str]) -> Result<Self> {
        let home = Scratch::new()?;
        let (bin, folder) = (home.path().join("bin"), home.path().join("work"));
        fs::create_dir(&bin)?;
        fs::create_dir(&folder)?;
        symlink(doorward, bin.join("doorward"))?;
        symlink(plane.binaries().path("kubectl"), bin.join("kubectl"))?;
        symlink(Binaries::helm().await?, bin.join("helm"))?;
        for link in links {
            symlink(workspace::root().join(link), folder.join(link))?;
        }
        Ok(Self { home, folder, kubeconfig: plane.kubeconfig() })
    }

    /// The working directory of every command.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Saves a file in the working directory.
    pub fn save(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        let parent = path.parent().context("no folder")?;
        fs::create_dir_all(parent)?;
        let is_ours = parent.canonicalize()?.starts_with(self.folder.canonicalize()?);
        ensure!(is_ours, "{name} would be written into the project");
        Ok(fs::write(path, text)?)
    }

    /// Runs a script up to the first command that fails. What it prints is all in `stdout`.
    pub async fn run(&self, script: &str) -> Result<Output> {
        let mut sh = Command::new("/bin/sh");
        sh.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(&self.folder);
        sh.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", &self.kubeconfig);
        sh.env("PATH", format!("{}/bin:/usr/bin:/bin", self.home.path().display()));
        run(sh, "").await.with_context(|| script.to_owned())
    }

    /// Runs a command once. It must print what is shown, apart from spacing and ages such as `5s`.
    /// `…` stands for any text.
    pub async fn prints(&self, command: &str, shown: &str) -> Result<()> {
        let printed = self.run(command).await?.stdout;
        ensure!(is_shown(&printed, shown), "$ {command}\n{printed}\nand not\n{shown}");
        Ok(())
    }

    /// Runs `docs/tutorial.md`. No command is repeated, so the page's own waits must be enough.
    pub async fn follow_tutorial(&self) -> Result<()> {
        let mut not_run = Vec::new();
        for step in steps("docs/tutorial.md")? {
            match step {
                Step::File { name, text } => self.save(&name, &text)?,
                Step::Script(script) if script.lines().all(|line| NOT_RUN.contains(&line)) => {
                    not_run.extend(script.lines().map(str::to_owned));
                }
                Step::Script(script) => drop(self.run(&script).await?.ok()?),
                Step::Example { command, shown } => self.prints(&command, &shown).await?,
                Step::Listing(text) => bail!("nothing checks\n{text}"),
            }
        }
        ensure!(not_run == NOT_RUN, "the page no longer has all of {NOT_RUN:?}");
        Ok(())
    }

    /// Repeats a command that changes nothing until it prints what is shown.
    pub async fn until_prints(&self, command: &str, shown: &str) -> Result<()> {
        eventually(command, || self.prints(command, shown)).await
    }
}

fn is_shown(printed: &str, shown: &str) -> bool {
    let (printed, shown) = (words(printed), words(shown));
    let Some((first, others)) = shown.split_once('…') else { return printed == shown };
    let (middle, last) = others.rsplit_once('…').unwrap_or(("", others));
    let rest = printed.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip = |rest, part| str::split_once(rest, part).map(|(_, after)| after);
    rest.and_then(|rest| middle.split('…').try_fold(rest, skip)).is_some()
}

fn words(text: &str) -> String {
    let is_age = |word: &str| word.strip_suffix('s').is_some_and(|it| it.parse::<u8>().is_ok());
    Vec::from_iter(text.split_whitespace().filter(|word| !is_age(word))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::is_shown;

    #[test]
    fn only_spacing_ages_and_elided_text_may_differ() {
        for shown in ["a b c d", "a  b\nc d 5s", "a … d", "a … c…", "…"] {
            assert!(is_shown("a b c d 12s\n", shown), "{shown}");
        }
        for shown in ["", "a b c", "b …", "… c", "a …c…b… d", "a b c…c d"] {
            assert!(!is_shown("a b c d 12s\n", shown), "{shown}");
        }
    }
}
