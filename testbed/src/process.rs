//! Child processes that cannot outlive the test.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fmt, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::wait::{WAIT_LIMIT, eventually};

/// A signal for [`Process::signal`]: `TERM`, `KILL`, `STOP`, `CONT` and so on.
pub type Signal = rustix::process::Signal;

/// A shell that runs a script once this process is gone, however it went: the pipe it reads closes.
#[derive(Debug)]
struct Watchdog(Child);

impl Watchdog {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Result<Self> {
        Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "watchdog"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // Out of reach of Ctrl-C.
            .spawn()
            .map(Self)
            .context("starting a watchdog")
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary directory that is removed even if the test process is killed.
#[derive(Debug)]
pub(crate) struct Scratch {
    dir: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let dir = TempDir::with_prefix("doorward-testbed-")?;
        // The pause lets the other watchdogs stop whatever still writes here.
        let watchdog = Watchdog::new(r#"sleep 1; rm -rf "$1""#, dir.path())?;
        Ok(Self { dir, _watchdog: watchdog })
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, contents).with_context(|| format!("writing {}", path.display()))?;
        Ok(path)
    }
}

#[derive(Debug)]
enum State {
    Running { child: Child, _watchdog: Watchdog },
    Exited(ExitStatus),
}

/// A running program, killed when this is dropped. If the test panics, the end of its log is shown.
#[derive(Debug)]
pub struct Process {
    name: String,
    id: u32,
    state: Mutex<State>,
    scratch: Scratch,
}

impl Process {
    /// Starts `command`, with its standard output and error going to one log.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let scratch = Scratch::new()?;
        let log = File::create(scratch.path().join("log"))?;
        let child = isolate(command)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("starting {name}"))?;
        let id = child.id();
        let watchdog = Watchdog::new(r#"kill -KILL "$1""#, id.to_string())?;
        let state = Mutex::new(State::Running { child, _watchdog: watchdog });
        Ok(Self { name, id, state, scratch })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// All that the program has written so far.
    pub fn logs(&self) -> String {
        let bytes = fs::read(self.scratch.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Sends a signal. Fails if the program has already exited.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        match &*self.state.lock() {
            State::Running { child, .. } => Ok(kill_process(Pid::from_child(child), signal)?),
            State::Exited(status) => bail!("{} has already ended: {status}", self.name),
        }
    }

    /// How the program ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        let mut state = self.state.lock();
        let status = match &mut *state {
            State::Running { child, .. } => child.try_wait().ok()??,
            State::Exited(status) => *status,
        };
        // This dismisses the watchdog: the id may now be given to another process.
        *state = State::Exited(status);
        Some(status)
    }

    /// Waits for the program to end.
    pub async fn wait(&self) -> Result<ExitStatus> {
        let what = format!("{} to end", self.name);
        eventually(&what, || async { self.exit_status().context("it still runs") }).await
    }

    /// Waits for a line of the log that holds `text`, and returns it.
    pub async fn wait_for_log(&self, text: &str) -> Result<String> {
        self.wait_until(&format!("{text:?} in the log"), || async {
            let logs = self.logs();
            let line = logs.lines().find(|line| line.contains(text));
            line.map(str::to_owned).context("not logged")
        })
        .await
    }

    /// Like [`eventually`], but gives up as soon as the program ends, and shows its log.
    pub async fn wait_until<T, F>(&self, what: &str, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let outcome = eventually(what, || async {
            let ended = self.exit_status();
            match (attempt().await, ended) {
                (Err(_), Some(status)) => Ok(Err(anyhow!("it ended before {what}: {status}"))),
                (outcome, _) => outcome.map(Ok),
            }
        });
        outcome.await.flatten().with_context(|| self.log_tail())
    }

    /// The last lines of the log, under a heading.
    pub fn log_tail(&self) -> String {
        let logs = self.logs();
        let skipped = logs.lines().count().saturating_sub(25);
        let tail: Vec<_> = logs.lines().skip(skipped).collect();
        format!("the log of {} ends:\n{}", self.name, tail.join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let State::Running { child, .. } = self.state.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
        if thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
    }
}

/// Keeps a child away from the user's own cluster, unless the caller named a kubeconfig.
fn isolate(command: &mut Command) -> &mut Command {
    for (name, value) in [("KUBECONFIG", Some("/dev/null")), ("KUBERNETES_SERVICE_HOST", None)] {
        if command.get_envs().all(|(set, _)| set != name) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
    command
}

/// What a finished program left behind.
#[derive(Debug, Clone)]
pub struct Output {
    /// The exit code, or `None` after a signal.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Runs a quick command to its end, outside of any async runtime.
    pub fn of(command: &mut Command) -> Result<Self> {
        let std::process::Output { status, stdout, stderr } = command.output()?;
        let (stdout, stderr) = (String::from_utf8(stdout)?, String::from_utf8(stderr)?);
        Ok(Self { code: status.code(), stdout, stderr })
    }

    /// Asserts the exit code and all of standard output, with nothing on standard error.
    #[track_caller]
    pub fn printed(&self, code: i32, stdout: &str) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (Some(code), stdout, ""));
    }

    /// Asserts the exit code, and that standard error has each of `parts`.
    #[track_caller]
    pub fn complained(&self, code: i32, parts: &[&str]) {
        let has_all = parts.iter().all(|part| self.stderr.contains(part));
        assert!(self.code == Some(code) && has_all, "no {parts:?} in exit {:?}: {self}", self.code);
    }

    /// Each line of standard output as JSON. Standard error must be empty.
    pub fn json_lines(&self) -> Result<Vec<serde_json::Value>> {
        ensure!(self.stderr.is_empty(), "{}", self.stderr);
        self.stdout.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// Whether the exit code was 0.
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// Standard output if the program succeeded, and otherwise an error with all that it said.
    pub fn ok(self) -> Result<String> {
        ensure!(self.success(), "exit code {:?}: {self}", self.code);
        Ok(self.stdout)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.stdout, self.stderr)
    }
}

/// Runs a short command, and returns its standard output if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("starting {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {stderr}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs `command` to its end with `stdin` as its input. A failing exit code is not an error.
pub async fn run(mut command: Command, stdin: &str) -> Result<Output> {
    let name = command.get_program().to_string_lossy().into_owned();
    isolate(&mut command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("starting {name}"))?;
    let id = child.id().context("the child has no id")?;
    let _watchdog = Watchdog::new(r#"kill -KILL "$1""#, id.to_string())?;
    let mut pipe = child.stdin.take().context("the child has no input")?;
    // A program may exit without reading its input; its exit code tells the story then.
    let feed = async move { pipe.write_all(stdin.as_bytes()).await.ok() };
    let finished = async { tokio::join!(feed, child.wait_with_output()).1 };
    let output = tokio::time::timeout(WAIT_LIMIT, finished)
        .await
        .with_context(|| format!("{name} did not end"))??;
    Ok(Output {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}
