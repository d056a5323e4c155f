//! How one rule of one policy came out. A broken rule, an outage and a faulty policy are three
//! variants, so that one cannot be reported as another.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::Outcome;
use crate::spec::{Reason, ValidationAction};
use crate::{Binding, Exception, Policy};

/// How one rule of one policy came out for one object.
#[derive(Debug)]
pub struct RuleResult {
    /// The policy.
    pub policy: Arc<Policy>,
    /// The binding under which it ran.
    pub binding: Arc<Binding>,
    /// The position of the validation, unless the result is of another part of the policy.
    pub validation: Option<usize>,
    /// What was found.
    pub finding: Finding,
    pub(crate) effect: Effect,
    /// The actions that hold for this request, if the effect is to act on them.
    pub(crate) actions: Vec<ValidationAction>,
}

/// What running a rule found.
#[derive(Debug)]
pub enum Finding {
    /// The object meets the rule.
    Pass,
    /// A mutation ran, with this warning for the client.
    Notice(Cow<'static, str>),
    /// The rule was not decided.
    Skip(Skipped),
    /// The object breaks the rule, or it could not be evaluated.
    Failure(Failure),
}

/// Why a rule was not decided.
#[derive(Clone, Debug)]
pub enum Skipped {
    /// Something before it failed.
    AfterFailure,
    /// The object is spared from it.
    Excepted(Arc<Exception>),
    /// It depends on the user, whom neither an audit nor a pod template knows.
    NeedsUser,
    /// It depends on the pod's name, which a template does not have.
    NeedsName,
}

/// Why a rule did not pass.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The object breaks it.
    Violation(Violation),
    /// A needed lookup failed, or time ran out. The text follows the policy's name.
    Unavailable(String),
    /// The policy is at fault.
    Fault(Fault),
}

/// What a finding leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Refuse,
    /// Whatever the `validationActions` say.
    Act,
    /// The same with a warning in place of a denial, since the old object has the violation too.
    Tolerate,
    /// The request goes on, with a warning.
    Warn,
    /// The request goes on without a warning.
    None,
}

/// The object breaks a rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The reason, and so the code.
    pub reason: Reason,
    /// The invalid field.
    pub field: Option<String>,
    /// What to tell the user.
    pub message: String,
}

/// The policy is at fault.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// Where in the spec, such as `validations[0]`.
    pub place: String,
    /// What went wrong. It may quote the request, so it is for the user and not for logs.
    pub message: String,
}

/// The sorts of [`Fault`]. kube-apiserver answers each differently for its own kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An expression failed, or a patch does not apply.
    Evaluation,
    /// An audit annotation's expression failed.
    Annotation,
    /// A binding's parameters are missing or misplaced.
    Binding,
    /// A mutation made an object that the API server could not decode.
    Undecodable,
    /// A lookup cannot work as it is written, or passes a limit.
    Lookup,
    /// Doorward lacks the RBAC permission for a lookup.
    Forbidden,
}

impl Failure {
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Fault(Fault { kind: FaultKind::Forbidden, .. }))
    }
}

impl RuleResult {
    /// The validation's name or position, or else the part of the policy that is at fault.
    pub fn rule(&self) -> Option<&str> {
        let validation = self.validation.and_then(|index| self.policy.validations.get(index));
        validation.map(|it| &*it.name).or(self.fault().map(|fault| &*fault.place))
    }

    /// `pass`, `fail`, `skip` or `error`. A broken rule is `fail` whatever its actions.
    pub fn result(&self) -> &'static str {
        match self.finding {
            Finding::Pass | Finding::Notice(_) => "pass",
            Finding::Skip(_) => "skip",
            Finding::Failure(Failure::Violation(_)) => "fail",
            Finding::Failure(_) => "error",
        }
    }

    /// What is done about it.
    pub fn actions(&self) -> &[ValidationAction] {
        match self.effect {
            Effect::Refuse => &[ValidationAction::Deny],
            Effect::Act | Effect::Tolerate => &self.actions,
            Effect::Warn => &[ValidationAction::Warn],
            Effect::None => &[],
        }
    }

    /// The broken rule, if that is what was found.
    pub fn violation(&self) -> Option<&Violation> {
        if let Finding::Failure(Failure::Violation(it)) = &self.finding { Some(it) } else { None }
    }

    /// The policy's fault, if that is what was found.
    pub fn fault(&self) -> Option<&Fault> {
        if let Finding::Failure(Failure::Fault(it)) = &self.finding { Some(it) } else { None }
    }

    /// The exception that spares the object, if that is what was found.
    pub fn exception(&self) -> Option<&Arc<Exception>> {
        if let Finding::Skip(Skipped::Excepted(it)) = &self.finding { Some(it) } else { None }
    }

    /// What to tell the user. It may quote the request, so it is not for logs.
    pub fn message(&self) -> Option<String> {
        let title = &self.binding.title;
        Some(match &self.finding {
            Finding::Pass | Finding::Skip(Skipped::AfterFailure) => return None,
            Finding::Skip(Skipped::Excepted(it)) => {
                format!("excepted by {}: {}", it.name, it.reason)
            }
            Finding::Skip(Skipped::NeedsUser) => {
                "it depends on the user, who is not known".to_owned()
            }
            Finding::Skip(Skipped::NeedsName) => {
                "it depends on the pod's name, which is not known".to_owned()
            }
            Finding::Notice(text) => format!("{title} {text}"),
            Finding::Failure(Failure::Violation(violation)) => violation.message.clone(),
            Finding::Failure(Failure::Unavailable(text)) => format!("{title} {text}"),
            Finding::Failure(Failure::Fault(Fault { place, message, .. })) => {
                format!("{title} is at fault, in {place}: {message}")
            }
        })
    }

    /// Like [`message`](Self::message), and it always names the policy.
    pub fn describe(&self) -> Option<String> {
        let lacks_title = self.violation().is_some() || matches!(self.finding, Finding::Skip(_));
        let message = self.message()?;
        Some(if lacks_title { format!("{message} ({})", self.binding.title) } else { message })
    }

    /// The field that a broken rule blames.
    pub fn field(&self) -> Option<&str> {
        self.violation()?.field.as_deref()
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let refused = match self.finding {
            Finding::Failure(Failure::Violation(_)) => Outcome::Denied,
            Finding::Failure(Failure::Unavailable(_)) => Outcome::Unavailable,
            Finding::Failure(Failure::Fault(_)) => Outcome::Fault,
            _ => return Outcome::Allowed,
        };
        match self.effect {
            _ if self.refuses() => refused,
            Effect::Act if self.actions().contains(&ValidationAction::Warn) => Outcome::Warned,
            Effect::Act => Outcome::Audited,
            Effect::Tolerate => Outcome::Warned,
            _ => Outcome::FailedOpen,
        }
    }

    /// Whether the request is refused for it.
    pub fn refuses(&self) -> bool {
        self.actions().contains(&ValidationAction::Deny)
    }

    /// Whether the rule was not decided for lack of a lookup, or of time.
    pub fn depends_on_a_failed_lookup(&self) -> bool {
        self.met_an_outage() || self.fault().is_some_and(|fault| fault.kind == FaultKind::Lookup)
    }

    /// Whether the cluster did not answer, or refused to. The same object may then be decided later.
    pub fn met_an_outage(&self) -> bool {
        matches!(&self.finding, Finding::Failure(failure) if failure.is_outage())
    }
}

/// A [`RuleResult`] as it is written in JSON, which holds on to no policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[expect(missing_docs, reason = "each is what the method of that name gives")]
pub struct ResultRecord {
    pub policy: Arc<str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub binding: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Box<str>>,
    pub result: &'static str,
    pub actions: Box<[ValidationAction]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Arc<str>>,
    #[serde(skip)]
    pub met_an_outage: bool,
}

impl From<&RuleResult> for ResultRecord {
    fn from(it: &RuleResult) -> Self {
        Self {
            policy: Arc::clone(&it.policy.name),
            binding: Arc::clone(&it.binding.name),
            rule: it.rule().map(Box::from),
            result: it.result(),
            actions: it.actions().into(),
            field: it.field().map(Box::from),
            message: it.message().map(Box::from),
            exception: it.exception().map(|exception| Arc::clone(&exception.name)),
            met_an_outage: it.met_an_outage(),
        }
    }
}

impl Serialize for RuleResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ResultRecord::from(self).serialize(serializer)
    }
}
