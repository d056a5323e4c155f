//! A webhook's `matchConditions`, evaluated without the cluster.

use bumpalo::Bump;
use doorward_cel::{Error, Evaluator, Expected, Global, Host, Program, Scope, Value};
use doorward_json::{Document, Json};

use crate::matching::{Match, Request};

/// What kube-apiserver lets one webhook's conditions cost.
const COST_BUDGET: u64 = 2_500_000;

/// Each condition's program, or `None` where it uses CEL that is newer than ours.
pub struct Conditions(Vec<Option<Program>>);

impl Conditions {
    pub fn compile(sources: impl Iterator<Item = String>) -> Self {
        let scope = Scope {
            globals: &[Global::Object, Global::OldObject, Global::Request],
            authorizer: true,
            expected: Expected::Bool,
            ..Scope::default()
        };
        Self(sources.map(|source| Program::compile(&source, &scope).ok()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the outcome may depend on the user.
    pub fn uses_user_info(&self) -> bool {
        self.0.iter().flatten().any(|program| program.source().contains("userInfo"))
    }

    /// One false condition decides, as in kube-apiserver. Our sample object may cause an error, and
    /// `authorizer` needs the cluster, so both give `Maybe`.
    pub fn evaluate(&self, request: &Request) -> Match {
        if self.is_empty() {
            return Match::Yes;
        }
        let Ok(request) = Document::from_value(&request.to_json("")) else { return Match::Maybe };
        let arena = Bump::new();
        let host = Review(request.root());
        let mut evaluator = Evaluator::new(&arena, &host, &[], COST_BUDGET);
        let outcomes = self.0.iter().map(|program| {
            let value = program.as_ref().and_then(|program| evaluator.eval(program).ok());
            value.and_then(Value::as_bool).map_or(Match::Maybe, Match::from)
        });
        outcomes.min().unwrap_or(Match::Yes)
    }
}

struct Review<'a>(Json<'a>);

impl<'a> Host<'a> for Review<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        let json = if global == Global::Request { Some(self.0) } else { self.0.get(global.name()) };
        Ok(json.map_or(Value::Null, Value::from_json))
    }
}
