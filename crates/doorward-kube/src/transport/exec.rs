//! Runs a kubeconfig's credential plugin.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;
use tokio::time::timeout;

use super::ConnectError;

/// Long enough for somebody to log in with a browser.
const TIMEOUT: Duration = Duration::from_secs(300);

/// The `status` of an `ExecCredential`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) token: Option<String>,
    pub(super) client_certificate_data: Option<String>,
    pub(super) client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Status {
    pub(super) fn time_left(&self) -> Option<Duration> {
        let left = self.expiration_timestamp?.duration_since(Timestamp::now());
        Some(left.try_into().unwrap_or_default())
    }
}

pub(super) async fn run(plugin: &ExecConfig) -> Result<Status, ConnectError> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failed = |why: String| ConnectError::Plugin(program.to_owned(), why);
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    let mut spec = serde_json::Map::from_iter([("interactive".to_owned(), interactive.into())]);
    spec.extend(plugin.cluster.as_ref().map(|cluster| ("cluster".to_owned(), json!(cluster))));
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let env = plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let child = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(env)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let hint = plugin.install_hint.as_ref().map(|hint| format!(". {hint}")).unwrap_or_default();
    let child = child.map_err(|error| failed(format!("{error}{hint}")))?;
    let output = timeout(TIMEOUT, child.wait_with_output()).await;
    let output = output.map_err(|_| failed("it did not end in time".into()))?;
    let output = output.map_err(|error| failed(error.to_string()))?;
    if !output.status.success() {
        return Err(failed(output.status.to_string()));
    }
    status_in(&output.stdout)
        .ok_or_else(|| failed("it printed no ExecCredential with a status".into()))
}

/// Plugins print JSON or YAML. A parser's own message might quote the secret.
fn status_in(printed: &[u8]) -> Option<Status> {
    #[derive(Deserialize)]
    struct ExecCredential {
        status: Status,
    }
    serde_saphyr::from_slice::<ExecCredential>(printed).ok().map(|it| it.status)
}
