//! A compiled expression, and what is known about it.

use std::sync::{Arc, OnceLock};

use crate::identity::Identity;
use crate::inline::GlobalRead;
use crate::node::Node;
use crate::types::Type;
use crate::{Function, Global, Refusal, Syntax};

/// A compiled expression. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) nodes: Arc<[Node]>,
    /// How many local names are alive at once, at most.
    pub(crate) slots: usize,
    pub(crate) info: Arc<Info>,
    /// Is found when it is first read as a variable that may be shared.
    pub(crate) identity: OnceLock<Option<Identity>>,
}

/// The part of a program that evaluation does not need.
#[derive(Debug)]
pub(crate) struct Info {
    pub source: Box<str>,
    /// `None` if it calls no imported function.
    pub expansion: Option<Box<Expansion>>,
    pub result: Type,
    pub usage: Usage,
    pub global_reads: Vec<GlobalRead>,
    pub refusal: Option<Box<Refusal>>,
    /// Only if there is an expansion, or under [`keeping_syntax`](crate::keeping_syntax).
    pub syntax: Option<Arc<Syntax>>,
}

/// What was compiled in place of a source that calls imported functions.
#[derive(Debug)]
pub(crate) struct Expansion {
    pub source: Box<str>,
    pub calls: Vec<Arc<Function>>,
}

/// What an expression uses, itself or through variables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    globals: u8,
    pub lookups: bool,
    pub authorizer: bool,
    pub variables: bool,
    /// Something that kube-apiserver would refuse, or might answer differently.
    pub unportable: bool,
    /// Something that kube-apiserver can fail on with an error that quotes a value.
    pub quotes_values: bool,
    pub builds_objects: bool,
    /// A list that was made from a constant map when it was compiled.
    pub fixes_an_order: bool,
}

impl Usage {
    pub fn read(&mut self, global: Global) {
        self.globals |= 1 << global as u8;
    }

    pub fn read_variable(&mut self, variable: Self) {
        self.variables = true;
        self.globals |= variable.globals;
        self.lookups |= variable.lookups;
        self.authorizer |= variable.authorizer;
        self.unportable |= variable.unportable;
        self.builds_objects |= variable.builds_objects;
        self.fixes_an_order |= variable.fixes_an_order;
        self.quotes_values |= variable.quotes_values;
    }
}

impl Program {
    /// The text as it was written.
    pub fn source(&self) -> &str {
        &self.info.source
    }

    /// The text with each call of an imported function replaced by its body.
    pub fn expanded_source(&self) -> &str {
        self.info.expansion.as_ref().map_or(&self.info.source, |it| &it.source)
    }

    /// The imported functions that its own text calls.
    pub fn calls(&self) -> &[Arc<Function>] {
        self.info.expansion.as_ref().map_or(&[], |it| &it.calls)
    }

    /// Whether kube-apiserver 1.34 would accept this, and the variables that it reads, in a new
    /// policy and give the same result. In doubt, false.
    pub fn is_portable(&self) -> bool {
        !self.info.usage.unportable
    }

    /// Whether the expression names this global, itself or through variables.
    pub fn reads(&self, global: Global) -> bool {
        self.info.usage.globals & (1 << global as u8) != 0
    }

    /// Whether it calls a lookup, itself or through variables.
    pub fn uses_lookups(&self) -> bool {
        self.info.usage.lookups
    }

    /// Whether it names `authorizer`, itself or through variables.
    pub fn uses_authorizer(&self) -> bool {
        self.info.usage.authorizer
    }

    /// Whether it has an `Object{}` literal, itself or through variables.
    pub fn builds_objects(&self) -> bool {
        self.info.usage.builds_objects
    }

    /// Whether it reads a variable.
    pub fn uses_variables(&self) -> bool {
        self.info.usage.variables
    }

    /// Whether an error of kube-apiserver's evaluator may quote a value of this global. In doubt, true.
    pub fn may_quote_in_kubernetes(&self, global: Global) -> bool {
        self.info.usage.quotes_values && self.reads(global)
    }

    /// Whether its result depends on nothing but `request.namespace` and `params`.
    pub fn reads_only_the_namespace(&self) -> bool {
        let Usage { globals, lookups, authorizer, variables, .. } = self.info.usage;
        let mut allowed = Usage::default();
        [Global::Params, Global::Request].into_iter().for_each(|it| allowed.read(it));
        let mut of_request =
            self.info.global_reads.iter().filter(|it| it.global == Global::Request);
        globals & !allowed.globals == 0
            && !(lookups || authorizer || variables)
            && of_request.all(|read| read.is_request_field("namespace"))
    }

    /// Whether its own source uses `request` other than by selecting a field.
    pub fn reads_whole_request(&self) -> bool {
        let mut reads = self.info.global_reads.iter();
        reads.any(|read| read.global == Global::Request && read.steps.is_empty())
    }
}
