//! Rewrites a condition into CEL on which kube-apiserver cannot fail.
//!
//! CEL cannot catch an error, and the API server refuses or skips a request whose `matchCondition` has
//! one. So a condition becomes two expressions, one that is true where it surely holds and one where it
//! surely does not. Both test every field, type and size before they use it, and where a test fails
//! both are false. They keep to what Kubernetes 1.28 has, so no optionals.

mod calls;
mod code;
mod conversions;
mod entries;
mod fields;
mod logic;
mod lookups;
mod precheck;
mod snapshot;
mod tables;
mod terms;
mod variables;

pub use self::code::Code;
pub use self::precheck::{Precheck, PrecheckError, Rule};
pub use self::snapshot::Snapshot;
use self::tables::Tables;
use self::terms::Term;
use self::variables::Declarations;
use crate::layout::Nodes;
use crate::node::Node;
use crate::{Global, Program, Variable};

/// The limits on strings and on collections that are tried, until the cost fits the budget.
static LIMITS: [Limits; 8] = [
    Limits { chars: 4096, items: 1024, nested_items: 1024 },
    Limits { chars: 1024, items: 256, nested_items: 256 },
    Limits { chars: 1024, items: 128, nested_items: 128 },
    Limits { chars: 1024, items: 32, nested_items: 256 },
    Limits { chars: 256, items: 32, nested_items: 128 },
    Limits { chars: 256, items: 32, nested_items: 32 },
    Limits { chars: 256, items: 8, nested_items: 32 },
    Limits { chars: 256, items: 8, nested_items: 8 },
];

/// Variables are translated at each use, which can multiply the nodes to visit.
const MAX_NODES: usize = 4000;
const MAX_DEPTH: usize = 40;

/// A step in a path that stands for any item or key.
const ANY_KEY: &str = "*";

/// A condition that cannot fail.
#[derive(Clone, Debug)]
pub struct Guarded {
    /// True only where the condition is true.
    pub holds: Code,
    /// True only where the condition is false.
    pub fails: Code,
    /// Whether one of the two is true for every request.
    pub is_total: bool,
    /// Whether every part was translated, so that only an error or a large value makes both false.
    pub is_complete: bool,
}

impl Guarded {
    /// True where the condition is surely true or surely false.
    pub fn decided(&self) -> Code {
        Code::any([self.holds.clone(), self.fails.clone()])
    }
}

/// The types that a guard can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of CEL's types")]
pub enum ValueType {
    Bool,
    Number,
    String,
    List,
    Map,
    /// A type of a library, such as a quantity.
    Opaque(&'static str),
}

/// What is known of a field in every request in which its parent is a map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownField {
    /// Its type, if it is there and not null.
    pub ty: Option<ValueType>,
    /// Whether it is always there.
    pub is_present: bool,
    /// Whether it can be null in spite of its type.
    pub is_nullable: bool,
    /// The most characters or items that it has.
    pub max_size: Option<u64>,
}

/// The requests on which a condition is evaluated.
pub trait Requests {
    /// What they have at a path, in which `*` stands for any item or key. It is `None` if the API
    /// server's conditions cannot read that.
    fn field(&self, global: Global, path: &[String]) -> Option<KnownField>;

    /// Their operations in which this global is null.
    fn operations_without(&self, global: Global) -> Vec<&'static str>;

    /// An expression, in parentheses, to select `name` from in place of `request`.
    fn holder_of_name(&self) -> Option<&str>;
}

#[derive(Clone, Copy)]
struct Limits {
    chars: u64,
    items: u64,
    /// Within a loop. A pod has few containers, and those have many variables.
    nested_items: u64,
}

struct Translator<'p> {
    requests: &'p dyn Requests,
    variables: &'p [Variable],
    limits: Limits,
    nodes: Nodes<'p>,
    /// The loop variables of the running program, by slot.
    locals: Vec<Term>,
    /// `index` and `item`, inside `forEach`.
    entry: Option<[Term; 2]>,
    /// How many loops the current term is in.
    loops: usize,
    /// The objects that lookups read, if they are to be written out.
    tables: Option<&'p Tables<'p>>,
    /// Where variables go, if they are not to be written out.
    declarations: Option<&'p Declarations>,
    /// What must hold, in this order, before the current term is evaluated.
    guards: Vec<Code>,
    /// The expressions that are true wherever the current term is evaluated.
    facts: Vec<String>,
    is_complete: bool,
    nodes_left: usize,
    depth: usize,
}

impl Program {
    /// This condition in a form that cannot fail. `variables` are those that it was compiled with.
    ///
    /// The larger the `budget` for its cost, the larger the values that it decides. It may cost more.
    pub fn guarded(&self, variables: &[Variable], requests: &dyn Requests, budget: u64) -> Guarded {
        let within = |limits| {
            let mut translator = Translator::new(self, variables, requests, limits);
            let logic::Test { holds, fails, is_total, .. } =
                translator.test(translator.nodes.root());
            Guarded { holds, fails, is_total, is_complete: translator.is_complete }
        };
        let [larger @ .., smallest] = LIMITS;
        let fits = |it: &Guarded| it.holds.cost().max(it.fails.cost()) <= budget;
        larger.into_iter().map(within).find(fits).unwrap_or_else(|| within(smallest))
    }

    /// Whether this expression, of any type, is known to end in no error on these requests.
    pub fn cannot_fail(&self, variables: &[Variable], requests: &dyn Requests) -> bool {
        let [largest, ..] = LIMITS;
        let mut translator = Translator::new(self, variables, requests, largest);
        translator.json(translator.nodes.root()).is_some() && translator.guards.is_empty()
    }
}

impl<'p> Translator<'p> {
    fn new(
        program: &'p Program,
        variables: &'p [Variable],
        requests: &'p dyn Requests,
        limits: Limits,
    ) -> Self {
        Self {
            requests,
            variables,
            limits,
            nodes: Nodes(&program.nodes),
            locals: Vec::new(),
            entry: None,
            loops: 0,
            tables: None,
            declarations: None,
            guards: Vec::new(),
            facts: Vec::new(),
            is_complete: true,
            nodes_left: MAX_NODES,
            depth: 0,
        }
    }

    /// Runs `work` one level deeper, unless the expression is too large.
    fn descend<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.nodes_left = self.nodes_left.checked_sub(1).filter(|_| self.depth < MAX_DEPTH)?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Runs `work` on the root of a variable's program.
    fn in_variable<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Self, &Node) -> Option<T>,
    ) -> Option<T> {
        self.in_program(&self.variables.get(index)?.program, work)
    }

    /// Runs `work` on the root of another program.
    fn in_program<T>(
        &mut self,
        program: &'p Program,
        work: impl FnOnce(&mut Self, &Node) -> T,
    ) -> T {
        let nodes = Nodes(&program.nodes);
        let outer = (std::mem::replace(&mut self.nodes, nodes), std::mem::take(&mut self.locals));
        let result = work(self, nodes.root());
        (self.nodes, self.locals) = outer;
        result
    }

    /// Runs `work` with more local names, of which the first has this slot.
    fn with_locals<T>(
        &mut self,
        slot: usize,
        locals: impl IntoIterator<Item = Term>,
        work: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if slot != self.locals.len() {
            return None;
        }
        self.locals.extend(locals);
        let result = work(self);
        self.locals.truncate(slot);
        result
    }

    fn in_loop<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.loops += 1;
        let result = work(self);
        self.loops -= 1;
        result
    }

    fn knows(&self, fact: &str) -> bool {
        fact == "true" || self.facts.iter().any(|known| known == fact)
    }

    fn guard(&mut self, guard: Code) {
        if !self.knows(guard.text()) {
            self.facts.push(guard.text().to_owned());
            self.guards.push(guard);
        }
    }

    /// Runs `work` knowing `facts`, and gives the guards that it needs apart.
    fn assuming<T>(&mut self, facts: &[String], work: impl FnOnce(&mut Self) -> T) -> (T, Code) {
        let (known, outer) = (self.facts.len(), std::mem::take(&mut self.guards));
        self.facts.extend_from_slice(facts);
        let result = work(self);
        self.facts.truncate(known);
        (result, Code::all(std::mem::replace(&mut self.guards, outer)))
    }

    /// Runs `work` for a term that is evaluated only if `condition` is true.
    fn given<T>(
        &mut self,
        condition: &Code,
        facts: &[String],
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if condition.is_true() {
            return work(self);
        }
        let (result, guards) = self.assuming(facts, work);
        self.guard(Code::any([condition.not(), guards]));
        result
    }
}
