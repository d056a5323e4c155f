//! Generated expressions go to both a real kube-apiserver and Doorward, and the answers must agree.
//!
//! `DOORWARD_DIFFERENTIAL_ROUNDS` runs more rounds, and `DOORWARD_DIFFERENTIAL_SEED` other ones.

mod cost;
mod generator;
mod leaves;
mod server;

use doorward_cel::{Error, Global, Program, Scope, with_compiler_stack};
use doorward_testbed::ControlPlane;
use serde_json::json;

use self::generator::Generator;
use self::server::Answer;
use crate::support::{World, kubernetes};

const EXPRESSIONS_PER_POLICY: usize = 100;

/// A round waits for the server to notice new policies only once, as these go in together.
const POLICIES_PER_ROUND: u64 = 8;

/// The errors that users meet most, which must match word for word.
const COMMON_ERRORS: [&str; 8] = [
    "no such key",
    "no such overload",
    "index out of",
    "division by",
    "modulus by",
    "integer overflow",
    "optional.none()",
    "operation cancelled",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn scope() -> Scope<'static> {
    Scope { globals: &[Global::Object, Global::OldObject, Global::Request], ..kubernetes() }
}

/// Doorward's answer, and whether it holds the expression to be portable.
fn ours(source: &str) -> (Answer, bool) {
    let program = match Program::compile(source, &scope()) {
        Ok(program) => program,
        Err(error) => return (Answer::Rejected(error.message), false),
    };
    let request = json!({"operation": "CREATE", "kind": {"group": ""}});
    let result = World::new(&json!({"object": server::object("", 0), "request": request}))
        .run(&program, &[]);
    let answer = match result.strip_prefix("error: ") {
        Some(error) => Answer::Error(error.into()),
        None if result == "CostLimit" => Answer::Error(Error::CostLimit.to_string()),
        None => Answer::Text(serde_json::from_str(&result).unwrap()),
    };
    (answer, program.is_portable())
}

/// Whether Doorward says that kube-apiserver refuses the expression: surely, perhaps, or not.
fn foreseen_refusal(source: &str) -> Option<bool> {
    let program = Program::compile(source, &scope());
    program.map_or(Some(true), |program| program.refusal().map(|it| it.is_certain))
}

/// The accidents of kube-apiserver that `docs/cel.md` lists, and that Doorward does not copy.
fn is_known_difference(source: &str, theirs: &Answer, portable: bool) -> bool {
    let error = if let Answer::Error(error) = theirs { error } else { "" };
    let guessed_a_type = error.starts_with("no such overload: ")
        || source.contains("[]") && source.contains(".sum()");
    (guessed_a_type && !portable)
        || error.starts_with("unsupported conversion to ref.Val")
        || error.ends_with("hash of unhashable type types.Bytes")
}

fn disagreement(source: &str, theirs: &Answer) -> Option<String> {
    let (ours, portable) = ours(source);
    let is_common = |error: &str| COMMON_ERRORS.iter().any(|start| error.starts_with(start));
    let agree = match (theirs, &ours) {
        (Answer::Rejected(_), _) => !portable && foreseen_refusal(source).is_some(),
        _ if foreseen_refusal(source) == Some(true) => false,
        _ if is_known_difference(source, theirs, portable) => true,
        // To Go, a zone's name is a path among the machine's files.
        (_, Answer::Error(error))
            if error.starts_with("unknown time zone") && error.contains("//") =>
        {
            true
        }
        (Answer::Error(a), Answer::Error(b)) => a == b || !(is_common(a) || is_common(b)),
        _ => *theirs == ours,
    };
    let refusal = foreseen_refusal(source);
    (!agree).then(|| {
        format!("{source}\n  kube-apiserver: {theirs:?}\n  Doorward:       {ours:?} {refusal:?}")
    })
}

async fn compare(client: kube::Client, name: String, sources: Vec<String>) -> Vec<String> {
    let answers = server::evaluate(&client, &name, &sources).await;
    let values = answers.iter().filter(|answer| matches!(answer, Answer::Text(_))).count();
    assert!(values > sources.len() / 4, "only {values} of the expressions had a value");
    let pairs = sources.iter().zip(&answers);
    with_compiler_stack(|| {
        pairs.filter_map(|(source, answer)| disagreement(source, answer)).collect()
    })
    .unwrap()
}

#[test]
fn an_expression_means_the_same_once_its_syntax_is_written_out() {
    let mut generator = Generator::new(doorward_testbed::seed());
    let check = || {
        for source in (0..2000).map(|_| generator.next()) {
            let Ok(program) = Program::compile(&source, &scope()) else { continue };
            let written = program.syntax().unwrap().to_string();
            assert_eq!(ours(&written).0, ours(&source).0, "{source}\n{written}");
        }
    };
    with_compiler_stack(check).unwrap();
}

#[tokio::test]
async fn generated_expressions_agree_with_kube_apiserver() {
    let control_plane = ControlPlane::start().await.unwrap();
    let mut generator = Generator::new(doorward_testbed::seed());
    let mut disagreements = cost::disagreements(&control_plane.client().unwrap()).await;
    for round in 0..setting("DOORWARD_DIFFERENTIAL_ROUNDS", 1) {
        let mut policies = tokio::task::JoinSet::new();
        for policy in 0..POLICIES_PER_ROUND {
            let sources = (0..EXPRESSIONS_PER_POLICY).map(|_| generator.next()).collect();
            policies.spawn(compare(
                control_plane.client().unwrap(),
                format!("p{round}-{policy}"),
                sources,
            ));
        }
        disagreements.extend(policies.join_all().await.into_iter().flatten());
    }
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
}
