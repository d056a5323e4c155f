//! Cost, depth and memory: each ends in an error, on a test thread's 2 MiB stack.

use doorward_cel::{Program, Scope, with_compiler_stack};

use crate::support::{World, compile, doorward, variables};

const ENDLESS: &str = "lists.range(2000).all(a, lists.range(2000).all(b, object != null))";

#[test]
fn limits_are_never_absorbed() {
    let source = format!("{ENDLESS} || true");
    assert_eq!(World::default().eval(&source), "CostLimit");
    assert_eq!(World { budget: 5_000, ..World::default() }.eval(&source), "BudgetExhausted");
    assert_eq!(World { interrupt: true, ..World::default() }.eval(&source), "Interrupted");
}

#[test]
fn each_variable_has_a_cost_limit_of_its_own() {
    let check = "authorizer.path('/').check('get').allowed()";
    let declared = variables([("a", check), ("b", check), ("c", check)]);
    let program = compile(
        "variables.a && variables.b && variables.c",
        &Scope { variables: &declared, ..doorward() },
    );
    assert_eq!(World::default().run(&program, &declared), "true");
    assert_eq!(
        World { budget: 1_000_000, ..World::default() }.run(&program, &declared),
        "BudgetExhausted"
    );
    assert_eq!(World::default().eval(&[check; 3].join(" && ")), "CostLimit");
}

/// Ways to nest, as the text before and after the inner expression.
const SHAPES: [(&str, &str); 8] = [
    ("[", "][0]"),
    ("{'k': ", "}.k"),
    ("dyn(", ")"),
    ("", " + 0"),
    ("object == null ? 0 : ", ""),
    ("[1].map(x, ", ")[0]"),
    ("cel.bind(x, 1, ", ")"),
    ("{1: 1}.transformMap(k, v, ", ")[1]"),
];

fn nested((before, after): (&str, &str), inner: &str, depth: usize) -> String {
    format!("{}{inner}{}", before.repeat(depth), after.repeat(depth))
}

#[test]
fn the_deepest_expressions_run_even_at_the_end_of_a_chain_of_variables() {
    for shape in SHAPES {
        let accepted = |depth: &usize| {
            Program::compile(&nested(shape, "object.spec.replicas", *depth), &doorward()).is_ok()
        };
        let depth = [247, 146, 122].into_iter().find(accepted).unwrap();
        let first = nested(shape, "object.spec.replicas", depth);
        assert_eq!(World::default().eval(&first), "3", "{shape:?}");

        let next = nested(shape, "variables.v", depth);
        let declared = variables([("v", &*first)].into_iter().chain([("v", &*next); 4]));
        let program = compile("variables.v", &Scope { variables: &declared, ..doorward() });
        let result = World::default().run(&program, &declared);
        assert!(result == "3" || result.ends_with("too deeply"), "{result}");
    }
}

#[test]
fn deeper_or_longer_expressions_are_refused() {
    for shape in SHAPES {
        let error = Program::compile(&nested(shape, "1", 400), &doorward()).unwrap_err();
        assert!(error.message.contains("levels deep"), "{shape:?}: {error}");
    }
    let error = Program::compile(&format!("'{}'", "é".repeat(100_000)), &doorward()).unwrap_err();
    assert_eq!(error.message, "the expression is longer than 100000 characters");
}

/// The result of `last`, after `step` has been applied to the variable `v` many times.
fn after_chain(first: &str, step: &str, steps: usize, last: &str) -> String {
    let sources = [("v", first)].into_iter().chain(vec![("v", step); steps]);
    let declared = with_compiler_stack(|| variables(sources)).unwrap();
    let program = compile(last, &Scope { variables: &declared, ..doorward() });
    World { budget: 100_000, ..World::default() }.run(&program, &declared)
}

#[test]
fn a_long_chain_of_variables_is_an_error() {
    assert!(
        after_chain("object", "[variables.v][0]", 1_500, "variables.v").ends_with("too deeply")
    );
}

#[test]
fn doubling_ends_at_the_memory_limit() {
    let result = after_chain(
        "dyn(object.metadata.name)",
        "variables.v + variables.v",
        40,
        "size(variables.v)",
    );
    assert!(result.ends_with("more than 256 MiB of memory") || result == "CostLimit", "{result}");
}

#[test]
fn a_value_that_shares_its_parts_cannot_be_walked_for_ever() {
    let doubled = |last| after_chain("object", "[variables.v, variables.v]", 60, last);
    assert_eq!(doubled("variables.v == variables.v"), "CostLimit");
    assert_eq!(doubled("'%s'.format([variables.v])"), "CostLimit");
    assert_eq!(doubled("variables.v"), "error: the value is too large for JSON");
}

#[test]
fn a_deep_value_is_an_error() {
    let deep = |last| after_chain("object", &nested(("[", "]"), "variables.v", 40), 8, last);
    for last in ["variables.v == variables.v", "variables.v", "variables.v.flatten(999)"] {
        assert!(deep(last).ends_with("too deeply"), "{last}");
    }
}
