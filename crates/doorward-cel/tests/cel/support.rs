//! A host to evaluate against, and short ways to compile and run.

use std::cell::RefCell;

use bumpalo::Bump;
use doorward_cel::{
    AccessCheck, AccessDecision, Dialect, Error, Evaluator, Global, Host, LookupCall,
    LookupSignature, Program, Scope, SharedVariables, Unknown, Value, Variable,
};
use doorward_json::{Document, Projection};
use serde_json::json;

pub const GLOBALS: &[Global] =
    &[Global::Object, Global::Request, Global::Params, Global::NamespaceObject];

pub fn kubernetes() -> Scope<'static> {
    Scope { globals: GLOBALS, authorizer: true, ..Scope::default() }
}

pub fn doorward() -> Scope<'static> {
    let things =
        LookupSignature { name: "things".into(), indexes: vec!["owner".into(), "host".into()] };
    Scope { dialect: Dialect::Doorward, lookups: vec![things].leak(), ..kubernetes() }
}

/// What the expressions of a test see.
pub struct World {
    /// An object with a member for each global.
    pub globals: Document,
    /// The fields that lookups keep of the one thing that they find.
    pub kept: Option<Projection>,
    pub budget: u64,
    pub interrupt: bool,
    /// The lookups and access checks that were asked for.
    pub asked: RefCell<Vec<String>>,
}

impl World {
    pub fn new(globals: &serde_json::Value) -> Self {
        let globals = Document::from_value(globals).unwrap();
        Self {
            globals,
            kept: None,
            budget: 10_000_000,
            interrupt: false,
            asked: RefCell::default(),
        }
    }

    /// A value as JSON, `error: …`, or the name of another failure.
    pub fn run(&self, program: &Program, variables: &[Variable]) -> String {
        self.measure(program, variables).0
    }

    pub fn measure(&self, program: &Program, variables: &[Variable]) -> (String, u64) {
        self.measure_in(&Bump::new(), None, program, variables)
    }

    pub fn measure_in<'a>(
        &'a self,
        arena: &'a Bump,
        shared: Option<&SharedVariables<'a>>,
        program: &'a Program,
        variables: &'a [Variable],
    ) -> (String, u64) {
        let host = TestHost { world: self, arena };
        let mut evaluator = Evaluator::new(arena, &host, variables, self.budget);
        evaluator.share(shared);
        let shown = match evaluator.eval(program).and_then(Value::to_draft) {
            Ok(draft) => draft.freeze().unwrap().root().to_string(),
            Err(Error::Runtime(fault)) => format!("error: {fault}"),
            Err(other) => format!("{other:?}"),
        };
        (shown, evaluator.cost())
    }

    /// Compiles in Doorward's dialect, and runs.
    pub fn eval(&self, source: &str) -> String {
        self.run(&compile(source, &doorward()), &[])
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new(&json!({"object": {
            "metadata": {"name": "web", "labels": {"app": "shop"}},
            "spec": {"replicas": 3, "ports": [{"port": 80, "name": "http"}, {"port": 443}]},
        }}))
    }
}

pub fn compile(source: &str, scope: &Scope<'_>) -> Program {
    Program::compile(source, scope).unwrap_or_else(|error| panic!("{source:.200}: {error}"))
}

pub fn variables<'s>(sources: impl IntoIterator<Item = (&'s str, &'s str)>) -> Vec<Variable> {
    let mut variables = Vec::new();
    for (name, source) in sources {
        let program = compile(source, &Scope { variables: &variables, ..doorward() });
        variables.push(Variable { name: name.into(), program });
    }
    variables
}

/// A lookup finds `object`. It finds nothing for a name `absent`, and fails for names like `down`.
struct TestHost<'a> {
    world: &'a World,
    arena: &'a Bump,
}

impl<'a> Host<'a> for TestHost<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        Ok(self.world.globals.root().get(global.name()).map_or(Value::Null, Value::from_json))
    }

    fn lookup(&self, _: usize, call: LookupCall<'a>) -> Result<&'a [Value<'a>], Unknown> {
        self.world.asked.borrow_mut().push(format!("{call:?}"));
        let thing = self.world.globals.root().get("object").unwrap();
        match (call, &self.world.kept) {
            (LookupCall::Get { name, .. }, _) if name.starts_with("down") => Err(Unknown(7)),
            (LookupCall::Get { name: "absent", .. }, _) => Ok(&[]),
            (_, Some(kept)) => Ok(self.arena.alloc([Value::projected(self.arena, thing, kept)])),
            (_, None) => Ok(self.arena.alloc([Value::from_json(thing)])),
        }
    }

    fn authorize(&self, check: &AccessCheck<'a>) -> Result<AccessDecision<'a>, Unknown> {
        self.world.asked.borrow_mut().push(format!("{check:?}"));
        match check.verb {
            "down" => Err(Unknown(7)),
            verb => {
                Ok(AccessDecision { allowed: verb == "get", reason: "by the rules", error: None })
            }
        }
    }

    fn interrupted(&self, _: u64) -> bool {
        self.world.interrupt
    }
}
