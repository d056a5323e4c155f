//! Whether an admission policy that is stored also takes effect.
//!
//! A cluster can serve the API with its feature gate or its admission plugin off, and a policy placed
//! there would silently not be enforced. A canary policy shows which it is, by refusing a probe.

use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::RequestError;
use doorward_telemetry::redact;

/// An API server compiles new policies once a second.
const CANARY_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a check that has failed stands.
const RETRY_FAILED: Duration = Duration::from_secs(300);

const NOT_RUN: &str = "the API server stores admission policies but does not run them; is its \
    feature gate or admission plugin off?";

/// What became of one probe.
pub(crate) enum SupportProbe {
    RefusedByPolicy,
    Admitted,
    /// Something else refused it, perhaps before the canary's turn.
    RefusedByOther(String),
    NotSent,
}

impl SupportProbe {
    pub(crate) fn of<T>(result: Result<T, RequestError>, phase: Phase, canary: &str) -> Self {
        let Err(RequestError { cause, .. }) = result else { return Self::Admitted };
        let message = cause.message();
        // The API server names only one of the policies that refuse.
        let is_by_any = phase == Phase::Validate && message.contains("ValidatingAdmissionPolicy '");
        if is_by_any || message.contains(canary) {
            Self::RefusedByPolicy
        } else if cause.is(&[400, 403, 404, 422, 500]) {
            Self::RefusedByOther(redact(&message))
        } else {
            Self::NotSent
        }
    }
}

/// What is known of one phase's admission policies. The last verdict stands while a check runs.
#[derive(Default)]
pub(crate) struct Support {
    verdict: Option<Result<(), String>>,
    check: Check,
}

#[derive(Clone, Copy, Default)]
enum Check {
    #[default]
    Due,
    /// The canary was stored then.
    Running(Instant),
    Done(Instant),
}

impl Support {
    pub(crate) fn runs_policies(&self) -> bool {
        self.verdict == Some(Ok(()))
    }

    /// Why nothing may be placed.
    pub(crate) fn obstacle(&self) -> Option<&str> {
        self.verdict.as_ref()?.as_ref().err().map(String::as_str)
    }

    /// An earlier leader's check stands until this one's has ended.
    pub(crate) fn inherit(&mut self) {
        self.verdict.get_or_insert(Ok(()));
    }

    /// The API server may have come back with other flags, or the canary has gone.
    pub(crate) fn check_again(&mut self) {
        self.check = Check::Due;
    }

    pub(crate) fn is_due(&self, now: Instant) -> bool {
        match self.check {
            Check::Due => true,
            Check::Running(_) => false,
            Check::Done(ended) => !self.runs_policies() && now - ended >= RETRY_FAILED,
        }
    }

    pub(crate) fn is_checking(&self) -> bool {
        matches!(self.check, Check::Running(_))
    }

    pub(crate) fn record_stored(&mut self, now: Instant) {
        self.check = Check::Running(now);
    }

    pub(crate) fn record_refused(&mut self, reason: String, now: Instant) {
        self.end(Err(reason), now);
    }

    pub(crate) fn record_probe(&mut self, probe: SupportProbe, now: Instant) {
        let Check::Running(since) = self.check else { return };
        let verdict = match probe {
            SupportProbe::RefusedByPolicy => Ok(()),
            SupportProbe::NotSent => return,
            _ if now - since < CANARY_TIMEOUT => return,
            SupportProbe::Admitted => Err(NOT_RUN.to_owned()),
            SupportProbe::RefusedByOther(_) if self.runs_policies() => Ok(()),
            SupportProbe::RefusedByOther(message) => Err(format!(
                "nothing shows that the API server runs admission policies, since something else \
                 refuses the probe, a dry run: {message}"
            )),
        };
        self.end(verdict, now);
    }

    fn end(&mut self, verdict: Result<(), String>, now: Instant) {
        (self.verdict, self.check) = (Some(verdict), Check::Done(now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The state after a check in which every probe ends alike.
    fn checked(mut support: Support, probe: fn() -> SupportProbe, start: Instant) -> Support {
        support.record_stored(start);
        support.record_probe(probe(), start);
        support.record_probe(probe(), start + CANARY_TIMEOUT);
        support
    }

    #[test]
    fn only_a_policys_refusal_shows_that_policies_run() {
        let verdicts = |probe| {
            [None, Some(Ok(()))].map(|verdict| {
                let support = Support { verdict, check: Check::Due };
                checked(support, probe, Instant::now()).verdict.map(|it| it.is_ok())
            })
        };
        assert_eq!(verdicts(|| SupportProbe::RefusedByPolicy), [Some(true); 2]);
        assert_eq!(verdicts(|| SupportProbe::Admitted), [Some(false); 2]);
        let by_quota = || SupportProbe::RefusedByOther("quota".to_owned());
        assert_eq!(verdicts(by_quota), [Some(false), Some(true)]);
        assert_eq!(verdicts(|| SupportProbe::NotSent), [None, Some(true)]);
    }

    #[test]
    fn a_failed_check_stands_until_the_next_has_ended() {
        let start = Instant::now();
        let mut support = checked(Support::default(), || SupportProbe::Admitted, start);
        let later = start + CANARY_TIMEOUT + RETRY_FAILED;
        assert!(!support.is_due(start + RETRY_FAILED) && support.is_due(later));
        support.inherit();
        support.record_stored(later);
        assert_eq!(support.obstacle(), Some(NOT_RUN));
        support.record_probe(SupportProbe::RefusedByPolicy, later);
        assert!(support.runs_policies() && !support.is_due(later + RETRY_FAILED));
    }
}
