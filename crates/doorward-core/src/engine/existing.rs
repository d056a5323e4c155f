//! *Existing violations*: those that the old object has too, when it is judged as an update to itself.
//!
//! A violation is a rule, a check and an item, and each of the old object's excuses one of the new
//! object's. A check that ends in an error counts as violated. One that loops by itself counts once for
//! each item that breaks it, so that one bad container does not excuse a second.

use doorward_cel::{Error, Evaluator, Program, Unknown, Value};
use doorward_json::{Json, View};
use foldhash::HashMap;
use serde_json::Value as JsonValue;

use super::exceptions::Skips;
use super::host::PolicyHost;
use super::merge_keys::MergeKeys;
use super::run::POLICY_BUDGET;
use crate::review::is_empty_value;
use crate::{CLEANUP_KEYS, Policy, Validation};

/// Where in a policy the running check is.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) rule: usize,
    /// `None` is the rule's `forEach` itself.
    pub(super) check: Option<usize>,
    /// The map key or the list item. Never a position, which a removal would shift.
    pub(super) item: Value<'a>,
    /// How many violations the failure stands for.
    pub(super) count: u64,
}

impl Place<'_> {
    /// A rule as a whole.
    pub(super) fn of(rule: usize) -> Self {
        Self { rule, check: None, item: Value::Null, count: 1 }
    }
}

/// What the old object says of a failure of the new one.
pub(super) enum Verdict {
    Existing,
    New,
    /// It depends on this lookup.
    Unknown(Unknown),
    /// Time ran out.
    Interrupted,
}

/// How the two objects are compared.
#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Cleanup {
        /// Whether rules about the change or the user have existing violations too.
        is_terminating: bool,
        /// Whether items that differ only in empty members are the same.
        ignores_empty_values: bool,
    },
    /// Any update. An object's being deleted makes no difference, since its owner can bring that about.
    Update,
}

/// What makes two failures the same.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    rule: usize,
    check: Option<usize>,
    item: String,
    /// An object on which a rule only errors can be stored under `failurePolicy: Ignore`. That must not
    /// let an update store what the rule denies.
    is_error: bool,
}

/// The old object's failures that have not excused one yet.
pub(super) struct ExistingViolations {
    comparison: Comparison,
    merge_keys: MergeKeys,
    counts: HashMap<Key, u64>,
    /// The rules that are not decided, for lack of a lookup.
    unknown: HashMap<usize, Unknown>,
    is_interrupted: bool,
    has_violation: bool,
}

impl Comparison {
    pub(super) fn covers(self, validation: &Validation) -> bool {
        matches!(self, Self::Cleanup { is_terminating: true, .. })
            || validation.subject.is_the_object
    }

    /// An item without what a cleanup may change in it. It can be the whole object.
    fn identity(self, item: Json<'_>) -> JsonValue {
        match item.view() {
            View::Array(items) => items.iter().map(|it| self.identity(it)).collect(),
            View::Object(members) => {
                let may_change = |key: &str, member| {
                    CLEANUP_KEYS.contains(&key)
                        || matches!(self, Self::Cleanup { ignores_empty_values: true, .. })
                            && is_empty_value(member)
                };
                let kept = members.iter().filter(|(key, member)| !may_change(key, *member));
                kept.map(|(key, member)| (key, self.identity(member))).collect()
            }
            _ => item.to_value(),
        }
    }
}

impl ExistingViolations {
    /// Those of an old object that the policy does not match.
    pub(super) fn none(comparison: Comparison) -> Self {
        let (merge_keys, counts, unknown) = Default::default();
        Self {
            comparison,
            merge_keys,
            counts,
            unknown,
            is_interrupted: false,
            has_violation: false,
        }
    }

    /// Whether the client is warned of them.
    pub(super) fn are_reported(&self) -> bool {
        matches!(self.comparison, Comparison::Update)
    }

    /// Lets an item that the request changes be known by its merge key. A cleanup changes none.
    pub(super) fn learn_merge_keys(&mut self, host: &PolicyHost<'_>) {
        let looping =
            || host.policy.validations.iter().enumerate().filter(|(_, it)| it.for_each.is_some());
        if matches!(self.comparison, Comparison::Update) && looping().next().is_some() {
            match host.merge_keys() {
                Ok(keys) => self.merge_keys = keys,
                Err(unknown) => self.unknown.extend(looping().map(|(rule, _)| (rule, unknown))),
            }
        }
    }

    /// Runs every check on every item. The host's `object` is the old object.
    pub(super) fn collect(&mut self, host: &PolicyHost<'_>, skips: &Skips<'_>) {
        let policy = host.policy;
        let mut evaluator = Evaluator::new(host.arena, host, &policy.variables, POLICY_BUDGET);
        let mut run = |(rule, validation): (usize, _)| {
            let entries = match host.entries(&mut evaluator, validation) {
                Ok(entries) => entries,
                Err(error) => return self.record(validation, Place::of(rule), Some(error)),
            };
            for item in entries {
                for (check, it) in validation.checks.iter().enumerate() {
                    let result = host.test(&mut evaluator, &it.expression);
                    if !matches!(result, Ok(true)) {
                        let (count, error) =
                            self.count(&mut evaluator, &it.expression, result.err());
                        self.record(
                            validation,
                            Place { rule, check: Some(check), item, count },
                            error,
                        )?;
                    }
                }
            }
            Some(())
        };
        policy
            .validations
            .iter()
            .enumerate()
            .filter(|(rule, _)| !skips.may_cover(host, *rule))
            .try_for_each(&mut run);
    }

    /// How many violations a failed check stands for, and its error or that of counting them.
    pub(super) fn count<'a>(
        &self,
        evaluator: &mut Evaluator<'a, '_>,
        check: &'a Program,
        error: Option<Error<'a>>,
    ) -> (u64, Option<Error<'a>>) {
        let counted = match (self.comparison, error) {
            (Comparison::Cleanup { .. }, _) => Ok(1),
            (Comparison::Update, None | Some(Error::Runtime(_))) => {
                evaluator.counterexamples(check)
            }
            (Comparison::Update, Some(error)) => Err(error),
        };
        match counted {
            Ok(count) => (count.max(1), error),
            // A user can pad an object until the limit is passed, so only the same failure excuses that.
            Err(Error::CostLimit) => (u32::MAX.into(), error),
            Err(other) => (1, Some(other)),
        }
    }

    /// Makes every answer depend on `unknown`, which decides whether the old object matches.
    pub(super) fn depend_on(&mut self, unknown: Unknown, policy: &Policy) {
        self.unknown = (0..policy.validations.len()).map(|rule| (rule, unknown)).collect();
    }

    /// Gives `None` if evaluation cannot go on.
    fn record(
        &mut self,
        validation: &Validation,
        place: Place<'_>,
        error: Option<Error<'_>>,
    ) -> Option<()> {
        match error {
            Some(Error::BudgetExhausted) => return None,
            Some(Error::Interrupted) => {
                self.is_interrupted = true;
                return None;
            }
            Some(Error::Unknown(unknown)) => drop(self.unknown.insert(place.rule, unknown)),
            // Any rule may take the earlier ones for granted, and so fail with an error after them.
            _ if self.comparison.covers(validation) || error.is_some() && self.has_violation => {
                self.has_violation |= error.is_none();
                *self.counts.entry(self.key(place, error.is_some())).or_default() += place.count;
            }
            _ => {}
        }
        Some(())
    }

    /// Judges a failure of the new object, and uses up the old one that excuses it.
    pub(super) fn take(
        &mut self,
        validation: &Validation,
        place: Place<'_>,
        is_error: bool,
    ) -> Verdict {
        if !(is_error || self.comparison.covers(validation)) {
            return Verdict::New;
        }
        let key = self.key(place, is_error);
        if let Some(count) = self.counts.get_mut(&key).filter(|count| **count >= place.count) {
            *count -= place.count;
            return Verdict::Existing;
        }
        match self.unknown.get(&place.rule) {
            Some(&unknown) => Verdict::Unknown(unknown),
            None if self.is_interrupted => Verdict::Interrupted,
            None => Verdict::New,
        }
    }

    fn key(&self, Place { rule, check, item, .. }: Place<'_>, is_error: bool) -> Key {
        let item = match item.to_draft().ok().and_then(|draft| draft.freeze().ok()) {
            Some(it) => self
                .merge_keys
                .of(it.root())
                .unwrap_or_else(|| self.comparison.identity(it.root()).to_string()),
            None => format!("{item:?}"),
        };
        let is_error = is_error && matches!(self.comparison, Comparison::Update);
        Key { rule, check, item, is_error }
    }
}
