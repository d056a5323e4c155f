//! A webhook's `matchConditions`, evaluated without the cluster.

use bumpalo::Bump;
use doorward_cel::{Error, Evaluator, Expected, Global, Host, Program, Scope, Value, Variable};
use doorward_json::{Document, Json};
use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use crate::matching::Match;

/// What kube-apiserver lets one webhook's conditions cost.
const COST_BUDGET: u64 = 2_500_000;

pub struct Condition {
    pub name: String,
    pub expression: String,
    /// `None` where it uses CEL that is newer than ours.
    pub program: Option<Program>,
}

impl From<MatchCondition> for Condition {
    fn from(MatchCondition { name, expression }: MatchCondition) -> Self {
        let scope = Scope {
            globals: &[Global::Object, Global::OldObject, Global::Request],
            authorizer: true,
            expected: Expected::Bool,
            ..Scope::default()
        };
        Self { program: Program::compile(&expression, &scope).ok(), name, expression }
    }
}

impl Condition {
    /// Whether the API server's error, from the first expression on, is about this condition.
    pub fn is_quoted_in(&self, error: &str) -> bool {
        let squeezed = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\\', "");
        let (error, own) = (squeezed(error), squeezed(&self.expression) + "'resulted");
        error.starts_with(&own) || error.contains(&format!("expression'{own}"))
    }

    /// Its value for the `request` of a review, or the error that kube-apiserver would meet too.
    /// `authorizer` needs the cluster, and gives `Maybe`.
    pub fn evaluate(&self, request: &serde_json::Value) -> Result<Match, String> {
        let (Some(program), Ok(request)) = (&self.program, Document::from_value(request)) else {
            return Ok(Match::Maybe);
        };
        let (arena, host) = (Bump::new(), Review(request.root()));
        match Evaluator::new(&arena, &host, &[], COST_BUDGET).eval(program) {
            Err(Error::Runtime(error)) => Err(error.to_string()),
            value => Ok(value.ok().and_then(Value::as_bool).map_or(Match::Maybe, Match::from)),
        }
    }
}

#[derive(Default)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the outcome may depend on the user.
    pub fn uses_user_info(&self) -> bool {
        self.0.iter().any(|condition| condition.expression.contains("userInfo"))
    }

    /// One false condition decides, as in kube-apiserver. An error may be the fault of our sample
    /// object, and so gives `Maybe`.
    pub fn evaluate(&self, request: &serde_json::Value) -> Match {
        let outcomes = self.0.iter().map(|it| it.evaluate(request).unwrap_or(Match::Maybe));
        outcomes.min().unwrap_or(Match::Yes)
    }

    /// The conditions that fail, with their errors, if all the others are known to be true.
    pub fn failures(&self, request: &serde_json::Value) -> Vec<(&Condition, String)> {
        let outcomes: Vec<_> = self.0.iter().map(|it| (it, it.evaluate(request))).collect();
        if outcomes.iter().any(|(_, outcome)| matches!(outcome, Ok(Match::No | Match::Maybe))) {
            return Vec::new();
        }
        outcomes.into_iter().filter_map(|(it, outcome)| Some((it, outcome.err()?))).collect()
    }
}

/// Whether a program reads nothing of an object that a made-up one might lack unlike a real one.
pub fn reads_only_metadata(program: &Program, variables: &[Variable]) -> bool {
    program.field_reads(variables).iter().all(|read| {
        let is_in_metadata = matches!(
            read.path.first().map(String::as_str),
            Some("metadata" | "kind" | "apiVersion")
        );
        is_in_metadata || !matches!(read.global, Global::Object | Global::OldObject)
    })
}

struct Review<'a>(Json<'a>);

impl<'a> Host<'a> for Review<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        let json = if global == Global::Request { Some(self.0) } else { self.0.get(global.name()) };
        Ok(json.map_or(Value::Null, Value::from_json))
    }
}
