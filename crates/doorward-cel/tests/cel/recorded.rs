//! Expressions over every library, with the results that kube-apiserver 1.34.3 gave.

use doorward_cel::{Expected, Program, Scope, with_compiler_stack};

use crate::support::World;

fn agrees(case: &serde_json::Value) -> bool {
    let scope = Scope { expected: Expected::Bool, ..Scope::default() };
    match (
        Program::compile(case["expr"].as_str().unwrap(), &scope),
        case["result"].as_str().unwrap(),
    ) {
        (Err(_), recorded) => recorded == "rejected",
        (Ok(program), "rejected") => case["why"] != "syntax" && !program.is_portable(),
        (Ok(program), "error") => {
            !matches!(World::default().run(&program, &[]).as_str(), "true" | "false")
        }
        (Ok(program), recorded) => World::default().run(&program, &[]) == recorded,
    }
}

#[test]
fn every_recorded_result_is_reproduced() {
    let cases = include_str!("kubernetes.jsonl").lines();
    let disagree = |line: &&str| !agrees(&serde_json::from_str(line).unwrap());
    let disagreeing: Vec<_> = with_compiler_stack(|| cases.filter(disagree).collect()).unwrap();
    assert!(disagreeing.is_empty(), "{disagreeing:#?}");
}
