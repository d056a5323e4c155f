//! A policy's validations as one condition, which is false only for requests that surely pass them all.

use super::logic::Test;
use super::tables::Tables;
use super::variables::Declarations;
use super::{Code, LIMITS, Limits, Requests, Snapshot, Translator};
use crate::{Global, Program, Variable};

/// What the condition may cost. Kubernetes allows one expression 1,000,000.
const BUDGET: u64 = 950_000;
/// The most that may be checks and not data. After each change of the configuration, the first request
/// waits while the API server compiles them: 0.2 s for 18,000 bytes, and 2.6 s for 90,000.
const MAX_CHECK_BYTES: usize = 32_000;

/// A validation.
pub struct Rule<'p> {
    /// Its `forEach`.
    pub for_each: Option<&'p Program>,
    /// What must be true, for each entry.
    pub checks: Vec<&'p Program>,
}

/// What decides whether a request passes a policy.
pub struct Precheck<'p> {
    /// The `matchConditions`.
    pub conditions: Vec<&'p Program>,
    /// Those that the expressions were compiled with.
    pub variables: &'p [Variable],
    /// The validations.
    pub rules: Vec<Rule<'p>>,
    /// One for each lookup.
    pub snapshots: &'p [Snapshot],
    /// The requests.
    pub requests: &'p dyn Requests,
    /// Whether an expression may have parts that cannot be translated. A request that depends on one then
    /// needs the webhook.
    pub may_be_partial: bool,
}

/// Why there is no precheck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrecheckError {
    /// The `matchCondition` at this position cannot be written so that it never fails.
    Condition(usize),
    /// Nor can the validation at this position.
    Rule(usize),
    /// It would be too long, or cost too much.
    TooLarge,
}

/// One condition or rule, with the largest limits that have not been given up.
struct Part<'p> {
    source: Source<'p>,
    limits: std::slice::Iter<'static, Limits>,
    test: Test,
}

#[derive(Clone, Copy)]
enum Source<'p> {
    Condition(usize, &'p Program),
    Rule(usize, &'p Rule<'p>),
}

impl Precheck<'_> {
    /// True for the requests that need the webhook. It cannot fail.
    ///
    /// The costliest part has its limits on sizes lowered, until the whole fits the budget.
    pub fn condition(&self) -> Result<Code, PrecheckError> {
        let (tables, declarations) = (Tables::new(self.snapshots), Declarations::default());
        let conditions =
            self.conditions.iter().enumerate().map(|(index, it)| Source::Condition(index, it));
        let rules = self.rules.iter().enumerate().map(|(index, it)| Source::Rule(index, it));
        let part = |source| {
            let [largest, smaller @ ..] = &LIMITS;
            Ok(Part {
                source,
                limits: smaller.iter(),
                test: self.translate(source, *largest, &tables, &declarations)?,
            })
        };
        let mut parts = conditions.chain(rules).map(part).collect::<Result<Vec<_>, _>>()?;
        loop {
            let is_false = Code::any(parts.iter().map(Part::is_false));
            let passes = Code::any([is_false, Code::all(parts.iter().map(Part::passes))]);
            let passes =
                Some(declarations.declare(passes)).filter(|it| it.text().len() <= MAX_CHECK_BYTES);
            let passes = passes
                .and_then(|it| tables.declare(it))
                .filter(|it| it.text().chars().count() < crate::compile::parse::MAX_SOURCE_CHARS);
            let passes = passes.ok_or(PrecheckError::TooLarge)?;
            if passes.cost() <= BUDGET {
                return Ok(passes.not());
            }
            let reducible = parts.iter_mut().filter(|it| it.limits.len() > 0);
            let costliest = reducible.max_by_key(|it| it.passes().cost());
            let (limits, part) = costliest
                .and_then(|it| Some((it.limits.next()?, it)))
                .ok_or(PrecheckError::TooLarge)?;
            part.test = self.translate(part.source, *limits, &tables, &declarations)?;
        }
    }

    fn translate(
        &self,
        source: Source<'_>,
        limits: Limits,
        tables: &Tables<'_>,
        declarations: &Declarations,
    ) -> Result<Test, PrecheckError> {
        let (first, error) = match source {
            Source::Condition(index, program) => (Some(program), PrecheckError::Condition(index)),
            Source::Rule(index, rule) => (rule.checks.first().copied(), PrecheckError::Rule(index)),
        };
        let mut translator =
            Translator::new(first.ok_or(error)?, self.variables, self.requests, limits);
        (translator.tables, translator.declarations) = (Some(tables), Some(declarations));
        let test = match source {
            Source::Condition(..) => Some(translator.test(translator.nodes.root())),
            Source::Rule(_, rule) => translator.rule(rule),
        };
        let is_of_use = |it: &Test| self.may_be_partial && !it.decided().is_false();
        test.filter(|it| translator.is_complete || is_of_use(it)).ok_or(error)
    }
}

impl Part<'_> {
    /// True where it neither fails the request nor ends in an error.
    fn passes(&self) -> Code {
        match self.source {
            Source::Condition(..) => self.test.decided(),
            Source::Rule(..) => self.test.holds.clone(),
        }
    }

    /// True where the policy does not apply. An entry has the conditions that read no lookup as they are.
    fn is_false(&self) -> Code {
        match self.source {
            Source::Condition(_, program) if program.uses_lookups() => self.test.fails.clone(),
            _ => Code::new("false"),
        }
    }
}

impl<'p> Translator<'p> {
    /// Only where it holds is known.
    fn rule(&mut self, Rule { for_each, checks }: &Rule<'p>) -> Option<Test> {
        let all = |this: &mut Self| {
            let holds =
                checks.iter().map(|it| this.in_program(it, |this, root| this.test(root).holds));
            let holds = Code::all(Vec::from_iter(holds));
            Test { fails: Code::new("false"), is_total: false, ..Test::total(holds) }
        };
        let Some(for_each) = for_each else { return Some(all(self)) };
        let (test, guards) = self.assuming(&[], |this| {
            let range = this.in_program(for_each, Self::json_or_partial)?;
            let reads_key = checks.iter().any(|it| it.reads(Global::Index));
            this.for_all_entries(&range, reads_key, |this, entry| {
                this.entry = Some(entry);
                Some(all(this))
            })
        });
        test.map(|test| Test { holds: Code::all([guards, test.holds]), ..test })
    }
}
