//! What both phases do first: find out whether a binding applies, and with which parameters.

use std::borrow::Cow;
use std::cell::Cell;
use std::slice;
use std::sync::{Arc, LazyLock};

use bumpalo::Bump;
use doorward_cel::{Error, Evaluator, Program, Unknown, Value, Variable};
use doorward_json::{Document, Json};

use super::Evaluation;
use super::exceptions::Skips;
use super::host::PolicyHost;
use super::reads::{ReadState, Reads};
use super::report::RunResult;
use crate::cluster::{LookupError, Query, Scope};
use crate::policy::{ErrorHandling, NotFoundAction, ParamRef};
use crate::review::{Request, Resource};
use crate::spec::{Consistency, MatchResources};
use crate::{
    Binding, BoundPolicy, Detail, Exception, Failure, Fault, FaultKind, Policy, Validation,
};

/// Kubernetes' cost budgets: for a policy's `matchConditions`, and for the rest of it.
pub(super) const CONDITIONS_BUDGET: u64 = 2_500_000;
pub(super) const POLICY_BUDGET: u64 = 10_000_000;

/// A larger arena is not passed on to the next policy, against whose memory limit it would count.
pub(super) const KEPT_ARENA_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Applies {
    Yes,
    /// It depends on a lookup, which is made only if the policy's result matters.
    Unknown(Unknown),
}

/// Why a policy does not apply.
#[derive(Clone, Copy)]
pub(super) enum Mismatch {
    Exempt,
    Resources,
    NamespaceSelector,
    /// The condition at this position is false.
    Condition(usize),
}

impl Mismatch {
    pub(super) fn describe(self, policy: &Policy) -> String {
        match self {
            Self::Exempt => "the request is exempt from it".to_owned(),
            Self::Resources => "its rules or its objectSelector do not match".to_owned(),
            Self::NamespaceSelector => "its namespaceSelector does not match".to_owned(),
            Self::Condition(index) => {
                let name = policy.conditions.get(index).map_or("", |condition| &condition.name);
                format!("its matchCondition {name} is false")
            }
        }
    }
}

static NO_PARAMS: LazyLock<Arc<Document>> = LazyLock::new(Arc::default);

impl<'p> Evaluation<'p> {
    /// Whether a binding applies, and the values of `params` for which it runs its policy. If there
    /// are none, the reason has been reported.
    pub(super) fn bind(
        &mut self,
        bound: &'p BoundPolicy,
        binding: &Arc<Binding>,
        request: &Request<'_>,
    ) -> (Applies, &'p [Arc<Document>]) {
        let policy = &bound.policy;
        match self.selects(policy, binding, request).map(|it| (it, self.params(policy, binding))) {
            Ok((applies, Ok(params))) => return (applies, params),
            Ok((applies, Err(failure))) => {
                self.fail_to_bind(bound, binding, request, applies, failure)
            }
            Err(mismatch) if self.report.detail == Detail::Explained => {
                self.explain_mismatch(policy, binding, request, mismatch);
            }
            Err(mismatch) => self.report.unmatched(policy, mismatch),
        }
        (Applies::Yes, &[])
    }

    #[cold]
    fn fail_to_bind(
        &mut self,
        bound: &'p BoundPolicy,
        binding: &Arc<Binding>,
        request: &Request<'_>,
        applies: Applies,
        failure: Failure,
    ) {
        let arena = Bump::new();
        let host = self.host(&arena, &bound.policy, request, Json::null());
        let skips = host.skips(&bound.exceptions);
        let found = match skips.of_policy(&host) {
            Some(why) => RunResult::skipped(why),
            None => skips.settle(&host, RunResult::only(failure, self.reads)),
        };
        self.conclude(bound, binding, request, found.if_applicable(applies, self.reads));
    }

    /// Whether the rules and selectors of the policy and the binding match.
    pub(super) fn selects(
        &self,
        policy: &Policy,
        binding: &Binding,
        request: &Request<'_>,
    ) -> Result<Applies, Mismatch> {
        let (ours, theirs, semantics) = (&policy.constraints, &binding.resources, policy.semantics);
        if semantics.spares_cleanups && self.is_exempt_cleanup
            || semantics.exempts_policies_and_reviews && is_policy_or_review(request)
        {
            return Err(Mismatch::Exempt);
        }
        let catalog = self.reads.cluster.catalog();
        if !(ours.admits(request, catalog) && theirs.admits(request, catalog)) {
            return Err(Mismatch::Resources);
        }
        let selects = |it: &MatchResources| {
            let applies = self.reads.selects_namespace(
                &it.namespace_selector,
                request,
                semantics.trusts_name_label,
            );
            applies.ok_or(Mismatch::NamespaceSelector)
        };
        let (first, second) = (selects(ours)?, selects(theirs)?);
        Ok(if matches!(first, Applies::Yes) { second } else { first })
    }

    /// A policy that would begin after the deadline is stopped here.
    fn params(
        &self,
        policy: &'p Policy,
        binding: &Binding,
    ) -> Result<&'p [Arc<Document>], Failure> {
        if self.clock.should_stop() {
            return Err(out_of_time());
        }
        let (Some(kind), Some(ParamRef { namespace, select, not_found })) =
            (&policy.param_kind, &binding.param_ref)
        else {
            return Ok(slice::from_ref(policy.params.as_ref().unwrap_or(&NO_PARAMS)));
        };
        let (namespace, assumes) = match (namespace.as_str(), self.request.namespace) {
            ("", "") => ("", Some(Scope::Cluster)),
            ("", of_request) => (of_request, None),
            (given, _) => (given, Some(Scope::Namespaced)),
        };
        let query = Query {
            kind: Cow::Borrowed(kind),
            namespace: namespace.into(),
            is_limited: false,
            select: select.borrowed(),
            assumes,
            consistency: Consistency::Cached,
        };
        let misconfigured = |message: &str| {
            fault(FaultKind::Binding, "paramRef", format!("failed to configure binding: {message}"))
        };
        match self.reads.objects(&query, None, false) {
            Ok([]) if *not_found == NotFoundAction::Deny => Err(misconfigured(
                "no params found for policy binding with `Deny` parameterNotFoundAction",
            )),
            Ok(objects) => Ok(objects),
            Err(unknown) => Err(match self.reads.depend_on(unknown) {
                ReadState::Failed(_, LookupError::WrongScope(Scope::Namespaced)) => misconfigured(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                ),
                ReadState::Failed(_, LookupError::WrongScope(Scope::Cluster)) => misconfigured(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`",
                ),
                _ => self.reads.failure(unknown),
            }),
        }
    }

    pub(super) fn host<'a>(
        &self,
        arena: &'a Bump,
        policy: &'a Policy,
        request: &'a Request<'a>,
        params: Json<'a>,
    ) -> PolicyHost<'a>
    where
        'p: 'a,
    {
        let (object, entry) = (Cell::new(request.object), Cell::new((Value::Null, Value::Null)));
        let (reads, clock, hides_namespace) = (self.reads, self.clock, Cell::new(false));
        let Self { purpose, judged, .. } = *self;
        PolicyHost {
            arena,
            policy,
            request,
            purpose,
            judged,
            reads,
            clock,
            params,
            object,
            entry,
            hides_namespace,
        }
    }
}

impl<'a> PolicyHost<'a> {
    /// Runs `body` if the `matchConditions` hold, and the policy is not to be skipped. It gets the failure
    /// of a condition, if there is one.
    #[inline]
    pub(super) fn run(
        &self,
        applies: Applies,
        exceptions: &'a [Arc<Exception>],
        body: impl FnOnce(Option<Failure>, &Skips<'a>) -> RunResult,
    ) -> Result<RunResult, Mismatch> {
        let (applies, failure) = self.conditions(applies)?;
        let skips = self.skips(exceptions);
        let found = match skips.of_policy(self) {
            Some(why) => RunResult::skipped(why),
            // An exception's condition may have been cut short.
            None if self.clock.is_late() => RunResult::only(out_of_time(), self.reads),
            None => skips.settle(self, body(failure, &skips)),
        };
        Ok(found.if_applicable(applies, self.reads))
    }

    /// Evaluates the `matchConditions`. A false one wins over the errors of the others.
    #[inline]
    pub(super) fn conditions(
        &self,
        mut applies: Applies,
    ) -> Result<(Applies, Option<Failure>), Mismatch> {
        let mut failures = Vec::new();
        if !self.policy.conditions.is_empty() {
            self.hides_namespace.set(!self.policy.semantics.conditions_see_namespace);
            let mut evaluator = Evaluator::new(self.arena, self, &[], CONDITIONS_BUDGET);
            for (index, Variable { program, .. }) in self.policy.conditions.iter().enumerate() {
                if self
                    .policy
                    .condition_subjects
                    .get(index)
                    .is_some_and(|it| self.lacks(*it).is_some())
                {
                    continue;
                }
                match self.test(&mut evaluator, program) {
                    Ok(true) => {}
                    Ok(false) => return Err(Mismatch::Condition(index)),
                    Err(Error::Unknown(unknown)) => applies = Applies::Unknown(unknown),
                    Err(error) => {
                        failures.push(self.failure(error, program, "matchConditions", index))
                    }
                }
            }
            self.hides_namespace.set(false);
        }
        let failure = match self.policy.semantics.errors {
            ErrorHandling::FirstIsFault => failures.into_iter().next(),
            ErrorHandling::EachIsViolation => joined(failures),
        };
        Ok((applies, failure))
    }

    /// Evaluates an expression that must be true or false.
    pub(super) fn test(
        &self,
        evaluator: &mut Evaluator<'a, '_>,
        program: &'a Program,
    ) -> Result<bool, Error<'a>> {
        let value = evaluator.eval(program)?;
        value.as_bool().ok_or_else(|| self.wrong_type(value, "bool"))
    }

    /// Binds `index` and `item` to each entry of a rule's `forEach` in turn, and yields what tells
    /// the entry apart. A rule without `forEach` has one entry.
    pub(super) fn entries<'h>(
        &'h self,
        evaluator: &mut Evaluator<'a, '_>,
        validation: &'a Validation,
    ) -> Result<impl Iterator<Item = Value<'a>> + use<'a, 'h>, Error<'a>> {
        let entries = match &validation.for_each {
            Some(for_each) => evaluator.eval(for_each)?,
            None => Value::List(&[Value::Null]),
        };
        let (list, map) = (entries.as_list(), entries.as_map());
        if list.is_none() && map.is_none() {
            return Err(self.wrong_type(entries, "list or a map"));
        }
        let numbered = list.into_iter().flat_map(|list| (0..).map(Value::Int).zip(list.iter()));
        let entries = numbered.chain(map.into_iter().flat_map(|map| map.iter()));
        Ok(entries.map(move |(index, item)| {
            self.entry.set((index, item));
            if list.is_some() { item } else { index }
        }))
    }

    pub(super) fn wrong_type(&self, value: Value<'_>, expected: &'static str) -> Error<'a> {
        Error::wrong_result(self.arena, expected, value)
    }

    /// The failure for an error in entry `index` of the spec's `list`.
    pub(super) fn failure(
        &self,
        error: Error<'_>,
        program: &Program,
        list: &str,
        index: usize,
    ) -> Failure {
        let message = match error {
            Error::Unknown(unknown) => return self.reads.failure(unknown),
            Error::Interrupted => return out_of_time(),
            Error::BudgetExhausted => error.to_string(),
            Error::Runtime(_) | Error::CostLimit => {
                let error = self.reads.describe(error, error.summary());
                format!("expression '{}' resulted in error: {error}", program.source())
            }
        };
        let kind =
            if list == "auditAnnotations" { FaultKind::Annotation } else { FaultKind::Evaluation };
        fault(kind, &format!("{list}[{index}]"), message)
    }
}

impl Reads<'_> {
    /// The failure of a result that depends on `unknown`. It never means that an object is absent.
    pub(super) fn failure(&self, unknown: Unknown) -> Failure {
        let ReadState::Failed(need, error) = self.depend_on(unknown) else {
            // Nobody sees this: the evaluation is run again once the read is made.
            return Failure::Unavailable(String::new());
        };
        let message = self.describe(
            format_args!("could not {need}: {error}"),
            format_args!("could not {}: {}", need.summary(), error.summary()),
        );
        match error {
            _ if error.is_outage() => Failure::Unavailable(message),
            LookupError::Forbidden(_) => fault(FaultKind::Forbidden, "lookups", message),
            _ => fault(FaultKind::Lookup, "lookups", message),
        }
    }
}

pub(super) fn fault(kind: FaultKind, place: &str, message: String) -> Failure {
    Failure::Fault(Fault { kind, place: place.to_owned(), message })
}

/// The first failure. If that is a fault, it lists every fault's message, as kube-apiserver does.
fn joined(failures: Vec<Failure>) -> Option<Failure> {
    let mut failures = failures.into_iter();
    let mut first = failures.next()?;
    if let Failure::Fault(Fault { message, .. }) = &mut first {
        let mut all = vec![message.clone()];
        for failure in failures {
            if let Failure::Fault(fault) = failure
                && !all.contains(&fault.message)
            {
                all.push(fault.message);
            }
        }
        if all.len() > 1 {
            *message = format!("[{}]", all.join(", "));
        }
    }
    Some(first)
}

pub(super) fn out_of_time() -> Failure {
    Failure::Unavailable("could not be evaluated before the request's deadline".to_owned())
}

/// kube-apiserver never shows its policies the policies themselves, nor the reviews.
fn is_policy_or_review(request: &Request<'_>) -> bool {
    let Resource { group, resource, .. } = request.resource;
    match group {
        "admissionregistration.k8s.io" => resource.contains("admissionpolic"),
        "authentication.k8s.io" | "authorization.k8s.io" => resource.ends_with("reviews"),
        _ => false,
    }
}

/// Empties the arena for the next policy. A reset keeps its last chunk.
pub(super) fn recycle(arena: &mut Bump) {
    if arena.allocated_bytes() > KEPT_ARENA_BYTES { *arena = Bump::new() } else { arena.reset() }
}
