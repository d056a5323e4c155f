//! A policy's exceptions, as CEL for the API server that cannot fail.
//!
//! Expiry is not in it, since that CEL has no clock: the leader places the policy again without an
//! exception that has expired.

use std::sync::Arc;

use doorward_cel::{Code, Guarded, string_literal};
use doorward_core::spec::{
    FailurePolicy, LabelSelector, NamedExpression, Placement, SelectorOperator, SelectorTerm,
};
use doorward_core::{EXCEPTIONS_KEY, Exception, Phase, Policy};
use serde_json::{Value, json};

use crate::conditions::{self, IS_NAMESPACE, NAMESPACE, SUBRESOURCE, enclose, named, one_of};
use crate::fallback::{VARIABLE_PREFIX, guarded_checks};
use crate::match_conditions::is_accepted;
use crate::phase::terms;
use crate::requests::MatchedRequests;

/// Each is evaluated for every request, and named in every rule that it is for.
const MAX_EXCEPTIONS: usize = 200;
/// What the conditions of all of a policy's exceptions may cost together.
const CONDITIONS_BUDGET: u64 = 200_000;

/// The exceptions of a policy that is to be placed.
pub(crate) struct Exceptions<'p> {
    policy: &'p Policy,
    each: Vec<Translated<'p>>,
    /// True for the requests that the placed policy passes unchecked.
    deferred: Code,
    /// True for those of them that the webhook must judge.
    pub(crate) for_webhook: Code,
}

struct Translated<'p> {
    exception: &'p Exception,
    /// True where its names and its `objectSelector` match.
    selects: Code,
    conditions: Vec<Guarded>,
}

impl<'p> Exceptions<'p> {
    /// `None` if no exception is for this phase. The error is why the policy stays in the webhook.
    pub(crate) fn new(
        policy: &'p Policy,
        all: &'p [Arc<Exception>],
        requests: &MatchedRequests<'_>,
    ) -> Result<Option<Self>, String> {
        let is_mutation = requests.phase == Phase::Mutate;
        let all: Vec<_> = all.iter().filter(|it| !is_mutation || it.covers_whole(policy)).collect();
        if all.len() > MAX_EXCEPTIONS {
            return Err(format!("it has more than {MAX_EXCEPTIONS} exceptions"));
        }
        let budget =
            CONDITIONS_BUDGET / all.iter().map(|it| it.conditions.len() as u64).sum::<u64>().max(1);
        let translate = |it: &'p Arc<Exception>| {
            Translated::new(it, requests, budget)
                .map_err(|problem| format!("the exception {} {problem}", it.name))
        };
        let each = all.into_iter().map(translate).collect::<Result<Vec<_>, _>>()?;
        let mut this =
            Self { policy, each, deferred: Code::new("false"), for_webhook: Code::new("false") };
        if !(is_mutation || this.each.is_empty()) {
            this.find_undecided(requests)?;
        }
        Ok(Some(this).filter(|it| !it.each.is_empty()))
    }

    /// CEL cannot catch an error. So the webhook gets the requests on which a condition may end in one, and
    /// those on which a rule may after an excepted one: the engine drops that error if the first rule failed.
    fn find_undecided(&mut self, requests: &MatchedRequests<'_>) -> Result<(), String> {
        let (policy, checks) = (self.policy, guarded_checks(self.policy, requests));
        if policy.annotations.iter().any(|it| it.name == EXCEPTIONS_KEY) {
            return Err(format!(
                "its audit annotation `{EXCEPTIONS_KEY}` has the key of Doorward's own"
            ));
        }
        let can_annotations_fail = !policy
            .annotations
            .iter()
            .all(|it| it.program.cannot_fail(&policy.variables, requests));
        let mut undecided = Vec::new();
        for it in &self.each {
            let partial =
                it.conditions.iter().filter(|it| !it.is_total).map(|it| it.decided().not());
            let mut doubts: Vec<_> = partial.collect();
            if policy.failure_policy == FailurePolicy::Fail && !it.exception.covers_whole(policy) {
                let is_covered = |(rule, _): &(usize, _)| it.exception.covers(policy, *rule);
                let later = checks
                    .iter()
                    .enumerate()
                    .skip_while(|it| !is_covered(it))
                    .filter(|it| !is_covered(it));
                let partial = later.flat_map(|(_, checks)| checks).filter(|check| !check.is_total);
                doubts.extend(partial.map(|check| check.decided().not()));
                if can_annotations_fail {
                    return Err(format!(
                        "an audit annotation can fail after a rule that {} excepts",
                        it.exception.name
                    ));
                }
            }
            let may_hold = it.conditions.iter().map(|it| it.fails.not());
            undecided.push(Code::all(
                [it.selects.clone()].into_iter().chain(may_hold).chain([Code::any(doubts)]),
            ));
        }
        self.deferred = Code::any(undecided);
        let passes = Code::all(checks.iter().flatten().map(|it| it.holds.clone()));
        self.for_webhook = Code::all([self.deferred.clone(), passes.not()]);
        let is_complete = checks.iter().flatten().all(|it| it.is_complete);
        match self.deferred.is_false() || is_complete || policy.placement == Placement::ApiServer {
            true => Ok(()),
            false => Err("the API server could not tell which requests pass beside its exceptions, so those \
                would wait for the webhook; placement APIServer accepts that".to_owned()),
        }
    }

    /// For a mutation: false where an exception holds.
    pub(crate) fn none_holds(&self) -> NamedExpression {
        named(
            "doorward.dev/not-excepted",
            Code::any(self.each.iter().map(Translated::holds)).not().text(),
        )
    }

    /// The variables that the other expressions read.
    pub(crate) fn variables(&self) -> Vec<Value> {
        let names = self.each.iter().enumerate().map(|(index, it)| {
            format!(r#"{} ? {} : """#, variable(index).text(), string_literal(&it.exception.name))
        });
        let names = format!(
            r#"[{}].filter(name, name != "").join(", ")"#,
            Vec::from_iter(names).join(", ")
        );
        let each = self
            .each
            .iter()
            .enumerate()
            .map(|(index, it)| (format!("exception_{index}"), it.holds()));
        let deferred =
            Some(("undecided".to_owned(), self.deferred.clone())).filter(|(_, it)| !it.is_false());
        let all = each.chain(deferred).chain([("exceptions".to_owned(), Code::new(names))]);
        all.map(|(name, code)| json!({"name": format!("{VARIABLE_PREFIX}{name}"), "expression": code.text()})).collect()
    }

    /// The audit annotation that names those which hold.
    pub(crate) fn annotation(&self) -> Value {
        json!({"key": EXCEPTIONS_KEY, "valueExpression": format!("variables.{VARIABLE_PREFIX}exceptions")})
    }

    /// A check of the validation at this position that also passes what is excepted, or left to the webhook.
    pub(crate) fn excused(&self, rule: usize, check: &str) -> String {
        let deferred = (!self.deferred.is_false())
            .then(|| Code::new(format!("variables.{VARIABLE_PREFIX}undecided")));
        let excepted = self.any(|it| it.covers(self.policy, rule));
        Code::any([excepted].into_iter().chain(deferred).chain([Code::new(enclose(check))]))
            .text()
            .to_owned()
    }

    /// One of the policy's own audit annotations, which is left out where all of the policy is excepted.
    pub(crate) fn unless_excepted(&self, value: String) -> String {
        match self.any(|it| it.covers_whole(self.policy)) {
            excepted if excepted.is_false() => value,
            excepted => format!(r#"{} ? "" : {}"#, excepted.text(), enclose(&value)),
        }
    }

    fn any(&self, is_wanted: impl Fn(&Exception) -> bool) -> Code {
        let wanted = self.each.iter().enumerate().filter(|(_, it)| is_wanted(it.exception));
        Code::any(wanted.map(|(index, _)| variable(index)))
    }
}

fn variable(index: usize) -> Code {
    Code::new(format!("variables.{VARIABLE_PREFIX}exception_{index}"))
}

impl<'p> Translated<'p> {
    fn new(
        exception: &'p Exception,
        requests: &MatchedRequests<'_>,
        budget: u64,
    ) -> Result<Self, &'static str> {
        let Exception {
            namespaces, names, namespace_selector, object_selector, conditions, ..
        } = exception;
        let goes_by_names =
            namespace_selector.is_none() && object_selector.is_empty() && conditions.is_empty();
        // Its conditions see no namespace, and see the object before other mutations have changed it.
        if requests.phase == Phase::Mutate && !goes_by_names {
            return Err(
                "has a selector or a matchCondition, which a placed mutation cannot follow",
            );
        }
        let conditions =
            Vec::from_iter(conditions.iter().map(|it| it.program.guarded(&[], requests, budget)));
        if !conditions
            .iter()
            .all(|it| it.is_complete && is_accepted(&it.holds) && is_accepted(&it.fails))
        {
            return Err(
                "has a matchCondition that cannot be written so that it never fails in the API server",
            );
        }
        let listed = |field: String, list: &[String]| {
            (!list.is_empty()).then(|| Code::new(enclose(&one_of(&field, list))))
        };
        let labelled = (!object_selector.is_empty())
            .then(|| selects(object_selector, "(object != null ? object : oldObject)"));
        let all = [
            listed(conditions::own_namespace(), namespaces),
            listed(conditions::given_name(), names),
            labelled,
        ];
        Ok(Self { exception, selects: Code::all(all.into_iter().flatten()), conditions })
    }

    /// True only where it holds. It may read `namespaceObject`, and so is not for a condition.
    fn holds(&self) -> Code {
        let in_namespace = self.exception.namespace_selector.iter().flat_map(|selector| {
            let itself = format!(r#"{SUBRESOURCE} == "" && object != null ? object : oldObject"#);
            let namespace = format!("({IS_NAMESPACE} ? ({itself}) : dyn(namespaceObject))");
            [
                Code::new(format!(r#"({NAMESPACE} != "" || {IS_NAMESPACE})"#)),
                selects(selector, &namespace),
            ]
        });
        let conditions = self.conditions.iter().map(|it| it.holds.clone());
        Code::all([self.selects.clone()].into_iter().chain(in_namespace).chain(conditions))
    }
}

/// True if `object`, which is not null, has metadata with labels that the selector matches.
fn selects(selector: &LabelSelector, object: &str) -> Code {
    let term = |SelectorTerm { key, operator, values }| {
        let (labels, key) = (format!("{object}.metadata.labels"), string_literal(&key));
        let has_key = Code::new(format!("(has({labels}) && {key} in {labels})"));
        let is_listed = Code::new(enclose(&one_of(&format!("{labels}[{key}]"), &values)));
        match operator {
            SelectorOperator::In => Code::all([has_key, is_listed]),
            SelectorOperator::NotIn => Code::all([has_key, is_listed]).not(),
            SelectorOperator::Exists => has_key,
            SelectorOperator::DoesNotExist => has_key.not(),
        }
    };
    Code::all(
        [Code::new(format!("has({object}.metadata)"))].into_iter().chain(terms(selector).map(term)),
    )
}
