//! What lint reports.

use std::fmt;
use std::sync::Arc;

pub use doorward_manifest::Severity;
use doorward_manifest::{Diagnostic, Manifest};
use serde::{Serialize, Serializer};
use serde_json::json;

/// The sorts of finding. `docs/lint.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "`describe` has the meaning of each")]
pub enum Id {
    Invalid,
    UnknownResource,
    UnknownKind,
    UnknownField,
    TypeMismatch,
    RefusedByKubernetes,
    MayBeAbsent,
    MatchesNothing,
    Unused,
    MutatesWithoutDenying,
    MutatesReplicaSets,
    BreaksMirrorPods,
    SkipsCollectionDelete,
    UnknownPolicy,
    Expired,
    NoSchema,
}

impl Id {
    /// Its name, its usual severity, and what it finds.
    pub fn describe(self) -> (&'static str, Severity, &'static str) {
        use Severity::{Error, Info, Warning};
        match self {
            Self::Invalid => ("invalid", Error, "A document does not load"),
            Self::UnknownResource => {
                ("unknown-resource", Error, "A rule names a resource that is not served")
            }
            Self::UnknownKind => ("unknown-kind", Error, "A kind is not served"),
            Self::UnknownField => ("unknown-field", Error, "No matched kind has a field"),
            Self::TypeMismatch => ("type-mismatch", Error, "A comparison or a call cannot work"),
            Self::RefusedByKubernetes => (
                "refused-by-kubernetes",
                Error,
                "An API server would not accept its own kind of policy",
            ),
            Self::MayBeAbsent => {
                ("may-be-absent", Warning, "An optional field is read with no guard")
            }
            Self::MatchesNothing => {
                ("matches-nothing", Warning, "No request can reach a policy, or one of its rules")
            }
            Self::Unused => (
                "unused",
                Warning,
                "Nothing reads a variable, a lookup, an index, an import or a function",
            ),
            Self::MutatesWithoutDenying => (
                "mutates-without-denying",
                Warning,
                "A policy that only warns or audits still mutates",
            ),
            Self::MutatesReplicaSets => (
                "mutates-replicasets",
                Warning,
                "A ReplicaSet gets a change that its Deployment does not",
            ),
            Self::BreaksMirrorPods => (
                "breaks-mirror-pods",
                Warning,
                "A mirror pod would be given a Secret or an account",
            ),
            Self::SkipsCollectionDelete => (
                "skips-collection-delete",
                Warning,
                "A guard on deletion goes by the request's name",
            ),
            Self::UnknownPolicy => (
                "unknown-policy",
                Warning,
                "A binding or an exception names a policy or a rule that is not loaded",
            ),
            Self::Expired => ("expired", Warning, "An exception has run out"),
            Self::NoSchema => ("no-schema", Info, "A kind is not checked, for lack of its schema"),
        }
    }

    /// Such as `unknown-field`.
    pub fn as_str(self) -> &'static str {
        self.describe().0
    }
}

/// One thing that is wrong with a policy, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What sort of thing.
    pub id: Id,
    /// That of its id, or lower if the finding is in doubt.
    pub severity: Severity,
    /// The policy that it is about, if it is about one.
    pub policy: Option<Arc<str>>,
    /// The place, the message and the help.
    pub diagnostic: Diagnostic,
}

impl Finding {
    /// A finding of the usual severity that is about no policy.
    pub fn new(id: Id, diagnostic: Diagnostic) -> Self {
        Self { id, severity: id.describe().1, policy: None, diagnostic }
    }

    /// The finding for a document that does not load. The compiler knows some types, such as that of
    /// `request`, and words an error in them as Kubernetes does.
    pub fn of_load_error(error: Diagnostic) -> Self {
        let id = match error.message() {
            message if message.starts_with("undefined field") => Id::UnknownField,
            message if message.starts_with("found no matching overload") => Id::TypeMismatch,
            _ => Id::Invalid,
        };
        Self::new(id, error)
    }

    /// Whether the other commands warn of it.
    pub fn is_above_info(&self) -> bool {
        self.severity > Severity::Info
    }

    /// The line in the file, from 1.
    pub fn line(&self) -> Option<usize> {
        self.diagnostic.position().map(|(line, _)| line)
    }
}

/// One line, with the id.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.diagnostic, self.id.as_str())
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([
            ("id", json!(self.id.as_str())),
            ("severity", json!(self.severity.as_str())),
            ("policy", json!(self.policy)),
            ("file", json!(self.diagnostic.file())),
            ("line", json!(self.line())),
            ("column", json!(self.diagnostic.position().map(|(_, column)| column))),
            ("message", json!(self.diagnostic.message())),
            ("help", json!(self.diagnostic.help())),
        ])
    }
}

/// The findings in one manifest.
pub(crate) struct Findings<'m> {
    pub(crate) manifest: &'m Manifest,
    policy: Arc<str>,
    found: Vec<Finding>,
}

impl<'m> Findings<'m> {
    pub(crate) fn new(manifest: &'m Manifest, policy: &Arc<str>) -> Self {
        Self { manifest, policy: Arc::clone(policy), found: Vec::new() }
    }

    pub(crate) fn add(&mut self, id: Id, diagnostic: Diagnostic) {
        self.add_as(id, id.describe().1, diagnostic);
    }

    pub(crate) fn add_as(&mut self, id: Id, severity: Severity, diagnostic: Diagnostic) {
        self.found.push(Finding {
            id,
            severity,
            policy: Some(Arc::clone(&self.policy)),
            diagnostic,
        });
    }

    /// A finding in the value at `path`.
    pub(crate) fn at(
        &mut self,
        id: Id,
        path: &str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.add(id, self.manifest.error_at(&path.into(), message).with_help(help));
    }

    /// In the order of the file.
    pub(crate) fn finish(mut self) -> Vec<Finding> {
        self.found.sort_by_key(|finding| finding.diagnostic.position());
        self.found.dedup();
        self.found
    }
}

/// `a`, `a and b`, or `a, b and c`. A long list is cut short.
pub(crate) fn listed(
    names: impl IntoIterator<Item = impl fmt::Display>,
    last_word: &str,
) -> String {
    const MAX_LISTED: usize = 8;
    let mut names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() > MAX_LISTED {
        let others = names.split_off(MAX_LISTED - 1).len();
        names.push(format!("{others} more"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {last_word} {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

pub(crate) fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}
