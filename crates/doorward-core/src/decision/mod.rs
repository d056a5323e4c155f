//! What the engine decides: a [`RuleResult`] for each rule. The admission reply is one view of them.

mod annotations;
mod explanation;
mod response;
mod result;
mod status;

use std::sync::Arc;

use doorward_json::Document;

pub use self::annotations::EXCEPTIONS_KEY;
pub(crate) use self::annotations::annotation_key;
pub use self::explanation::{Explanation, Named, Trace};
pub use self::response::Response;
pub(crate) use self::result::Effect;
pub use self::result::{
    Failure, Fault, FaultKind, Finding, ResultRecord, RuleResult, Skipped, Violation,
};
pub use self::status::{Cause, Details, Status};
use crate::Policy;
use crate::serializable::Footprint;

/// The results of one phase of admission.
#[derive(Debug, Default)]
pub struct Decision {
    /// In the order in which the rules ran. Those that passed or were not decided are here only [on request](Detail::Rules).
    pub results: Vec<RuleResult>,
    /// The keys and values of the policies' `auditAnnotations`.
    pub annotations: Vec<(String, String)>,
    /// The object after mutation, if it is allowed and changed.
    pub object: Option<Document>,
    /// How each policy that applied came out, by its position in the [set](crate::PolicySet::policies).
    pub outcomes: Vec<(usize, Outcome)>,
    /// On request, why each other policy with a rule for the resource did not apply.
    pub unmatched: Vec<(Arc<Policy>, String)>,
    /// On request, an explanation of each policy.
    pub explanations: Vec<Explanation>,
    /// What it has read of the Serializable lookups.
    pub footprint: Footprint,
}

/// How much a [`Decision`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// What a reply needs: the rules that failed or were excepted.
    Failures,
    /// Also the rules that passed or were not decided.
    Rules,
    /// Also the policies that did not apply.
    Full,
    /// Also the [`Decision::explanations`].
    Explained,
}

impl Decision {
    /// The result for which the request is refused. It is the first that does not depend on a failed
    /// lookup. Failing that, a fault comes before an outage, since a retry would not help.
    pub fn refusal(&self) -> Option<&RuleResult> {
        let refusals = self.results.iter().filter(|result| result.refuses());
        refusals.min_by_key(|it| {
            (it.depends_on_a_failed_lookup(), it.outcome() == Outcome::Unavailable)
        })
    }

    /// `Allowed`, or else the cause of the refusal: `Denied`, `Unavailable` or `Fault`.
    pub fn verdict(&self) -> Outcome {
        self.refusal().map_or(Outcome::Allowed, RuleResult::outcome)
    }
}

/// How one policy came out, from the least to the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// No rule failed.
    Allowed,
    /// It changed the object.
    Mutated,
    /// A rule is broken, and only the audit event says so.
    Audited,
    /// A rule is broken, and the client is warned.
    Warned,
    /// It could not decide, and let the request through.
    FailedOpen,
    /// It could not decide because of an outage, and refused.
    Unavailable,
    /// It is at fault, and refused.
    Fault,
    /// A rule is broken, and it refused.
    Denied,
}

impl Outcome {
    /// How many outcomes there are.
    pub const COUNT: usize = Self::Denied as usize + 1;

    /// The value of the `outcome` label in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Mutated => "mutated",
            Self::Audited => "audited",
            Self::Warned => "warned",
            Self::FailedOpen => "failed_open",
            Self::Unavailable => "unavailable",
            Self::Fault => "fault",
            Self::Denied => "denied",
        }
    }
}
