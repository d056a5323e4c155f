//! The stages of a rotation. Each step is one write, and the stored CAs alone say which comes next.
//!
//! ```text
//!            introduce                promote                  retire
//! current ─────────────► current ─────────────► previous ─────────────►
//!                        next                   current                 current
//! ```

use std::time::{Duration, SystemTime};

use doorward_x509::CaBundle;

use super::Timing;
use super::authority::Authority;

/// The CAs in the Secret.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Authorities {
    /// Replicas serve under this one.
    pub(super) current: Authority,
    /// Not served under until the API server trusts it.
    pub(super) next: Option<Authority>,
    /// Trusted until no replica can be serving under them. Their keys are gone.
    pub(super) previous: CaBundle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Introduce,
    Promote,
    Retire,
}

pub(super) struct RotationInputs {
    pub(super) now: SystemTime,
    pub(super) is_requested: bool,
    /// For how long the CAs have been as they are, with all of them in the registered `caBundle`.
    pub(super) published_for: Option<Duration>,
}

impl Authorities {
    pub(super) fn bundle(&self) -> CaBundle {
        let next = self.next.as_ref().map(Authority::bundle).unwrap_or_default();
        self.current.bundle().with(&next).with(&self.previous)
    }

    pub(super) fn is_rotating(&self) -> bool {
        self.next.is_some() || !self.previous.is_empty()
    }

    pub(super) fn step(&self, inputs: &RotationInputs, timing: &Timing) -> Option<Step> {
        let has_waited = |wait| inputs.published_for.is_some_and(|time| time >= wait);
        if self.next.is_some() {
            has_waited(timing.settle).then_some(Step::Promote)
        } else if inputs.is_requested || self.current.is_due(inputs.now) {
            Some(Step::Introduce)
        } else {
            // A replica may itself wait for the `caBundle` to settle before it changes over.
            let is_over = has_waited(timing.settle.saturating_add(timing.overlap));
            (is_over && !self.previous.is_empty()).then_some(Step::Retire)
        }
    }

    pub(super) fn after(mut self, step: Step, now: SystemTime) -> Result<Self, rcgen::Error> {
        match step {
            Step::Introduce => self.next = Some(Authority::generate(now)?),
            Step::Promote => {
                if let Some(next) = self.next.take() {
                    self.previous = self.previous.with(&self.current.bundle());
                    self.current = next;
                }
            }
            Step::Retire => self.previous = CaBundle::default(),
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_waits_for_the_bundle_to_have_been_published() {
        let (now, timing) = (SystemTime::now(), Timing::with_overlap(Duration::from_secs(3600)));
        let step = |cas: &Authorities, is_requested, seconds: Option<u64>| {
            let published_for = seconds.map(Duration::from_secs);
            cas.step(&RotationInputs { now, is_requested, published_for }, &timing)
        };
        let current = Authority::generate(now).unwrap();
        let stable = Authorities { current, next: None, previous: CaBundle::default() };
        assert_eq!(step(&stable, false, Some(9999)), None);
        assert_eq!(step(&stable, true, None), Some(Step::Introduce));

        let introduced = stable.clone().after(Step::Introduce, now).unwrap();
        let steps = [None, Some(29), Some(30)].map(|time| step(&introduced, true, time));
        assert_eq!(steps, [None, None, Some(Step::Promote)]);

        let promoted = introduced.clone().after(Step::Promote, now).unwrap();
        assert_eq!(promoted.bundle().to_pem(), introduced.bundle().to_pem());
        let steps = [None, Some(3629), Some(3630)].map(|time| step(&promoted, false, time));
        assert_eq!(steps, [None, None, Some(Step::Retire)]);

        let retired = promoted.after(Step::Retire, now).unwrap();
        assert_eq!(retired.bundle(), introduced.next.unwrap().bundle());
    }

    #[test]
    fn an_old_ca_is_replaced_unasked() {
        let now = SystemTime::now();
        let current = Authority::generate(now - Duration::from_secs(800 * 86_400)).unwrap();
        let old = Authorities { current, next: None, previous: CaBundle::default() };
        let inputs = RotationInputs { now, is_requested: false, published_for: None };
        assert_eq!(old.step(&inputs, &Timing::with_overlap(Duration::ZERO)), Some(Step::Introduce));
    }
}
