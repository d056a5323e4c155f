//! CEL, and the parsers behind its functions.

use std::sync::{Arc, LazyLock};

use bumpalo::Bump;
use doorward_cel::{Dialect, Evaluator, Global, Program, Scope, Value};
use doorward_core::ObjectHost;
use doorward_json::Document;
use serde_json::json;

/// A tenth of an expression's limit, for more runs in the same time.
const BUDGET: u64 = 100_000;

fn scope() -> Scope<'static> {
    let globals = &[Global::Object, Global::Params];
    Scope { dialect: Dialect::Doorward, mutation: true, globals, ..Scope::default() }
}

/// The result as JSON, unless it is an error. `data` is both `object` and `params`.
fn evaluate(program: &Program, data: &Document) -> Option<Document> {
    let (arena, data) = (Bump::new(), Value::from_json(data.root()));
    let host = ObjectHost { object: data, params: data, now: Value::Null };
    let result = Evaluator::new(&arena, &host, &[], BUDGET).eval(program);
    result.and_then(Value::to_draft).ok()?.freeze().ok()
}

/// Folding `params`, when compiling or afterwards, changes no result.
pub fn cel(source: &str) {
    static DATA: LazyLock<Arc<Document>> = LazyLock::new(|| {
        let data =
            json!({"s": "a,é", "n": -3, "f": 0.5, "l": [2, 1, "x", null], "m": {"k": {"b": true}}});
        Arc::new(Document::from_value(&data).unwrap())
    });
    let results = doorward_cel::with_compiler_stack(|| {
        let plain = Program::compile(source, &scope()).ok()?;
        let folded = Program::compile(source, &Scope { params: Some(&DATA), ..scope() }).ok()?;
        Some([plain.specialized(&DATA, &[]), plain, folded])
    });
    let Some(programs) = results.unwrap() else { return };
    let results: Vec<_> = programs.iter().filter_map(|program| evaluate(program, &DATA)).collect();
    assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "{results:?}");
}

/// Laws about the strings `object.a` and `object.b`. Each may be an error, but never false.
struct Laws(Vec<Program>);

impl Laws {
    fn new(laws: &[&str]) -> Self {
        Self(laws.iter().map(|law| Program::compile(law, &scope()).unwrap()).collect())
    }

    fn check(&self, input: &str) {
        let (a, b) = input.split_once('\t').unwrap_or((input, input));
        let object = Document::from_value(&json!({"a": a, "b": b})).unwrap();
        for law in &self.0 {
            let holds = evaluate(law, &object).and_then(|result| result.root().as_bool());
            assert_ne!(holds, Some(false), "{}", law.source());
        }
    }
}

pub fn quantity(input: &str) {
    static LAWS: LazyLock<Laws> = LazyLock::new(|| {
        Laws::new(&[
            "sign(quantity(object.a)) in [-1, 0, 1] ? isQuantity(object.a) : false",
            "quantity(object.a).compareTo(quantity(object.b)) == -quantity(object.b).compareTo(quantity(object.a))",
            "quantity(object.a).compareTo(quantity(object.b)) == sign(quantity(object.a).sub(quantity(object.b)))",
            "quantity(object.a).add(quantity(object.b)).sub(quantity(object.b)).compareTo(quantity(object.a)) == 0",
            "sign(quantity(object.a).sub(quantity(object.a).asInteger())) == 0",
            "!(quantity(object.a).asApproximateFloat() * double(sign(quantity(object.a))) < 0.0)",
        ])
    });
    LAWS.check(input);
}

pub fn regex(input: &str) {
    static LAWS: LazyLock<Laws> = LazyLock::new(|| {
        Laws::new(&[
            "object.b.matches(object.a) == (object.b.findAll(object.a).size() > 0)",
            "object.b.find(object.a) == object.b.findAll(object.a)[?0].orValue('')",
            r"object.b.contains('\\E') || object.b.matches('^\\Q' + object.b + '\\E$')",
        ])
    });
    LAWS.check(input);
}

pub fn selector(input: &str) {
    static LAWS: LazyLock<Laws> = LazyLock::new(|| {
        Laws::new(&[
            "isLabelSelector(object.a) != labelSelectorError(object.a).hasValue()",
            "labelSelector(object.a).operators().size() > 0 ? true : labelSelector(object.a).selects({})",
            "[{'a': 'b', 'n': '5'}, {'a': '', 'x.io/in': 'in'}].all(labels,
               !(false in [labelSelector(object.a).selects(labels), labelSelector(object.b).selects(labels)])
               == labelSelector(object.a + ',' + object.b).selects(labels))",
        ])
    });
    LAWS.check(input);
}
