//! Keeps text from the cluster from acting on a terminal or a shell.

use doorward_telemetry::redact;
use serde_json::Value;

use crate::Options;

/// The most characters in one line of a report.
const MAX_LINE: usize = 600;

/// One bounded line, in which control and invisible characters are spelled out. The token in the URL
/// of a Doorward entry is left out, since reports end up in tickets.
pub fn printable(text: &str) -> String {
    let mut line = String::new();
    let text = text.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    for (count, c) in redact(&text).chars().enumerate() {
        match c {
            _ if count == MAX_LINE => return line + "...",
            '"' | '\'' | '\\' => line.push(c),
            _ => line.extend(c.escape_debug()),
        }
    }
    line
}

/// A name for use in a command. No real object's name needs quoting, so any other is left out.
pub fn word(text: &str) -> &str {
    if is_plain(text) && !text.starts_with('-') { text } else { "INVALID_NAME" }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:/@".contains(c))
}

/// JSON as one shell word. What a shell or terminal might act on is written as a JSON escape.
pub fn json_argument(json: &Value) -> String {
    let mut quoted = String::from('\'');
    for unit in json.to_string().encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(c @ ' '..='~') if !"'`$".contains(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{unit:04x}")),
        }
    }
    quoted + "'"
}

/// A pasted fix must go to the cluster that was examined, not to the current one.
pub fn kubectl_for(options: &Options) -> String {
    let kubeconfig = options.kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned());
    let mut command = "kubectl".to_owned();
    for (flag, value) in [("kubeconfig", &kubeconfig), ("context", &options.context)] {
        let Some(value) = value else { continue };
        let quoted = format!("'{}'", printable(value).replace('\'', r"'\''"));
        command += &format!(" --{flag}={}", if is_plain(value) { value } else { &quoted });
    }
    command
}

#[test]
fn commands_address_the_cluster_that_was_examined() {
    let (kubeconfig, context) = (Some("/etc/admin.conf".into()), Some("ada's lab".into()));
    let command = kubectl_for(&Options { kubeconfig, context, ..Options::default() });
    assert_eq!(command, r"kubectl --kubeconfig=/etc/admin.conf --context='ada'\''s lab'");
}
