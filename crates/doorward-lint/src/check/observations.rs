//! What the scenarios have shown of each subexpression, and the findings that follow from all of them.

use std::ops::Range;
use std::rc::Rc;

use doorward_cel::{Form, Syntax};
use doorward_manifest::nearest;
use foldhash::{HashMap, HashSet};

use super::{ValueId, Write, brief};
use crate::Id;
use crate::finding::Findings;
use crate::types::{Absence, Class, Site, Ty, explain_unknown_field};

/// One of the things that can be wrong with a subexpression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Aspect {
    /// The field that it selects.
    Field,
    /// The types of its operands.
    Operation,
    /// Its own type, where it stands.
    Class,
    /// The string that it is, for what it is compared with.
    Choice,
    /// Whether a rule can be broken at all, or a match condition met.
    Verdict,
    /// The items of an index's list.
    Keys,
    /// The step of a mutation's path at this position.
    Step(usize),
    Assignment {
        is_list: bool,
    },
}

pub(super) enum Problem<'s> {
    /// `owner` is the subexpression that has the type `within`, unless that is a mutation's destination.
    Field {
        owner: Option<&'s Syntax>,
        name: Rc<str>,
        within: Ty<'s>,
    },
    Mismatch {
        message: String,
        help: Option<String>,
    },
    /// A field is tested for in a value that is null, for this reason.
    AlwaysNull(&'static str),
    /// A rule holds for every request, by its kind and operation alone.
    AlwaysTrue,
    /// A match condition holds for none.
    AlwaysFalse,
    /// A rule only tests for fields that every object has.
    AlwaysThere,
}

impl Problem<'_> {
    pub(super) fn mismatch(message: String, help: Option<&str>) -> Self {
        Self::Mismatch { message, help: help.map(str::to_owned) }
    }
}

/// A read that fails unless the field is present.
#[derive(Clone)]
pub(super) struct Need<'s> {
    pub(super) site: Site<'s>,
    pub(super) id: ValueId,
    pub(super) parent: ValueId,
    pub(super) reason: Reason<'s>,
}

/// Why a field may not be there.
#[derive(Clone)]
pub(super) enum Reason<'s> {
    Absent(Absence),
    /// It is the value of an optional that may have none.
    Empty,
    /// What it is read from is null.
    Null(&'static str),
    /// Some of the matched kinds have it, and this one does not.
    OtherKind(&'s str),
    /// It is optional, and a patch's path leads through it.
    Parent(Rc<str>),
}

impl Need<'_> {
    pub(super) fn is_met_by(&self, guards: &[ValueId]) -> bool {
        let is_of_scenario = !matches!(
            self.reason,
            Reason::Absent(Absence::Optional) | Reason::Parent(_) | Reason::Empty
        );
        let any_member = self.parent.any_member();
        guards.iter().any(|it| {
            *it == self.id || *it == any_member || is_of_scenario && *it == ValueId::SCENARIO
        })
    }
}

struct Observed<'s> {
    site: Site<'s>,
    /// Whether it was right in some scenario, and in one that gets to it.
    is_right: bool,
    is_right_where_reached: bool,
    /// Each with whether the scenario gets to it.
    problems: Vec<(Problem<'s>, bool)>,
}

#[derive(Default)]
pub(crate) struct Observations<'s> {
    observed: HashMap<(*const Syntax, Aspect), Observed<'s>>,
    pub(super) unguarded: Vec<Need<'s>>,
    pub(crate) writes: Vec<Write<'s>>,
    /// A measure of the work so far.
    pub(super) steps: usize,
}

impl<'s> Observations<'s> {
    pub(super) fn record(
        &mut self,
        site: Site<'s>,
        aspect: Aspect,
        problem: Option<Problem<'s>>,
        is_reached: bool,
    ) {
        let new = || Observed {
            site,
            is_right: false,
            is_right_where_reached: false,
            problems: Vec::new(),
        };
        let observed = self.observed.entry((site.syntax, aspect)).or_insert_with(new);
        match problem {
            Some(_) if observed.is_right_where_reached => {}
            Some(problem) => observed.problems.push((problem, is_reached)),
            None => {
                observed.is_right = true;
                observed.is_right_where_reached |= is_reached;
            }
        }
    }

    /// A subexpression is wrong if it is so in all the scenarios that get to it.
    pub(crate) fn report(&self, findings: &mut Findings<'_>) {
        let mut wrong: Vec<_> = self.observed.values().filter_map(Observed::finding).collect();
        wrong.sort_by_key(|it| (std::ptr::from_ref(it.site.expression), it.span.start));
        // An unknown field can be why a rule always holds.
        let has_errors = wrong.iter().any(|it| it.id != Id::MatchesNothing);
        wrong.retain(|it| !has_errors || it.id != Id::MatchesNothing);
        let mut said = HashSet::default();
        for it in &wrong {
            if said.insert((std::ptr::from_ref(it.site.expression), &it.message)) {
                it.add_to(findings);
            }
        }
        let is_wrong: HashSet<_> =
            wrong.iter().map(|it| std::ptr::from_ref(it.site.syntax)).collect();
        let (mut fields, mut sites) = (HashSet::default(), HashSet::default());
        for need in self
            .unguarded
            .iter()
            .filter(|it| !is_wrong.contains(&std::ptr::from_ref(it.site.syntax)))
        {
            // Guarding the first step of a path with `?` guards the rest of it.
            let is_first = !fields.contains(&need.parent);
            let id = if matches!(need.reason, Reason::Null(_)) { need.parent } else { need.id };
            if fields.insert(id) && is_first && sites.insert(std::ptr::from_ref(need.site.syntax)) {
                need.finding().add_to(findings);
            }
        }
    }
}

/// A finding, before it has its position in a file.
struct Located<'s> {
    id: Id,
    site: Site<'s>,
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

impl<'s> Located<'s> {
    fn new(id: Id, site: Site<'s>, (message, help): (String, Option<String>)) -> Self {
        Self { id, site, span: site.syntax.span.clone(), message, help }
    }

    fn add_to(&self, findings: &mut Findings<'_>) {
        let diagnostic =
            self.site.expression.diagnostic(findings.manifest, &self.span, &self.message);
        findings.add(self.id, self.help.iter().fold(diagnostic, |it, help| it.with_help(help)));
    }
}

impl<'s> Observed<'s> {
    fn finding(&self) -> Option<Located<'s>> {
        // Code that no matched request gets to may be shared with a policy for other kinds.
        let is_misspelt = |problem: &Problem<'s>| matches!(problem, Problem::Field { name, within, .. } if nearest(name, within.field_names()).is_some());
        let counts = |(problem, is_reached): &&(Problem<'s>, bool)| match is_reached {
            true => !self.is_right_where_reached,
            false => !self.is_right && is_misspelt(problem),
        };
        let problems: Vec<_> =
            self.problems.iter().filter(counts).map(|(problem, _)| problem).collect();
        Some(match problems.first()? {
            Problem::Mismatch { message, help } => {
                Located::new(Id::TypeMismatch, self.site, (message.clone(), help.clone()))
            }
            Problem::AlwaysTrue => {
                self.constant("this rule holds for every request that the policy matches")
            }
            Problem::AlwaysFalse => self
                .constant("this condition is false for every request, so the policy does nothing"),
            Problem::AlwaysThere => Located {
                help: Some("test for a field inside it".to_owned()),
                ..self.constant(
                    "this rule always holds, as the API server fills in what it tests for",
                )
            },
            Problem::AlwaysNull(why) => Located::new(
                Id::MayBeAbsent,
                self.site,
                (format!("{why}, so this is never there"), None),
            ),
            Problem::Field { owner, name, .. } => {
                let types = problems.iter().filter_map(|it| {
                    if let Problem::Field { within, .. } = it { Some(within) } else { None }
                });
                let is_written_to = owner.is_none();
                let owner = owner.map_or("the place that is written to".to_owned(), |it| {
                    format!("`{}`", brief(it))
                });
                let types: Vec<_> = types.collect();
                let mut explained = explain_unknown_field(&owner, name, &types);
                match types.first().map(|ty| ty.class()).filter(|_| is_written_to) {
                    Some(Class::LIST) => {
                        explained.1 = Some("give a position in it, or `-` for its end".into())
                    }
                    Some(Class::STRING) => {
                        explained.1 = Some("write a slash in a key as `~1`".into())
                    }
                    _ => {}
                }
                Located {
                    span: self.span_of(name),
                    ..Located::new(Id::UnknownField, self.site, explained)
                }
            }
        })
    }

    fn constant(&self, message: &str) -> Located<'s> {
        let help = "match the kinds and operations that it is about, or remove it".to_owned();
        let span = 0..self.site.expression.program.source().trim_end().len();
        Located {
            span,
            ..Located::new(Id::MatchesNothing, self.site, (message.to_owned(), Some(help)))
        }
    }

    /// In a path, the name is a part of a string literal, or of one of several that are added.
    fn span_of(&self, name: &str) -> Range<usize> {
        let (source, mut pending) = (self.site.expression.program.source(), vec![self.site.syntax]);
        while let Some(part) = pending.pop() {
            let text = source.get(part.span.clone()).filter(|_| part.as_str().is_some());
            if let Some(at) = text.and_then(|text| text.find(&format!("/{name}"))) {
                return part.span.start + at + 1..part.span.start + at + 1 + name.len();
            }
            pending.extend(
                part.children().into_iter().filter(|_| matches!(part.form, Form::Binary(..))),
            );
        }
        self.site.syntax.span.clone()
    }
}

impl<'s> Need<'s> {
    fn finding(&self) -> Located<'s> {
        let syntax = self.site.syntax;
        let (read, optional) = match &syntax.form {
            Form::Field { operand, name, .. } => {
                (format!("`{}`", brief(syntax)), format!("{}.?{name}", brief(operand)))
            }
            Form::Literal(_) => (format!("the key {syntax}"), format!("[?{syntax}]")),
            _ => (format!("`{}`", brief(syntax)), "[?key]".to_owned()),
        };
        let guard = format!("test for it first, or write `{optional}` and end with `.orValue(…)`");
        let (message, help) = match &self.reason {
            Reason::Absent(Absence::Optional) => (format!("{read} may be absent"), guard),
            Reason::Absent(Absence::Always(when)) => (format!("{read} is absent {when}"), guard),
            Reason::Empty => (
                format!("{read} fails if the optional is empty"),
                "test `.hasValue()` first, or use `.orValue(…)`".to_owned(),
            ),
            Reason::OtherKind(kind) => (
                format!("{kind} has no {read}"),
                "test `object.kind` first, or narrow the rules".to_owned(),
            ),
            Reason::Null(why) => {
                ((*why).to_owned(), "compare it with null first, or narrow the rules".to_owned())
            }
            Reason::Parent(path) => {
                let path = path.replace(crate::types::ANY_STEP, "…");
                let help = "test for it first, or use an `applyConfiguration`, which makes what is missing";
                (format!("`{path}` may be absent, and the patch then fails"), help.to_owned())
            }
        };
        Located::new(Id::MayBeAbsent, self.site, (message, Some(help)))
    }
}
