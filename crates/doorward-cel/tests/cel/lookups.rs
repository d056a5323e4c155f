//! Lookups and access checks: unavailable is never absent.

use doorward_cel::{AccessCheck, AccessTarget, Principal, ResourceAttributes};
use doorward_json::Projection;

use crate::support::World;

const UNKNOWN: &str = "Unknown(Unknown(7))";

#[test]
fn calls_reach_the_host_as_written() {
    for (call, asked) in [
        ("get('a')", r#"Get { namespace: "", name: "a" }"#),
        ("get('n', 'a')", r#"Get { namespace: "n", name: "a" }"#),
        ("list()", r#"List { namespace: "", labels: [] }"#),
        (
            "list('n', object.metadata.labels)",
            r#"List { namespace: "n", labels: [("app", "shop")] }"#,
        ),
        ("by('host', 'h')", r#"By { index: 1, key: "h" }"#),
    ] {
        let world = World::default();
        world.eval(&format!("lookups.things.{call}"));
        assert_eq!(*world.asked.borrow(), [asked]);
    }
    assert_eq!(World::default().eval("lookups.things.get('absent').hasValue()"), "false");
}

#[test]
fn only_a_certain_result_stands_without_an_unknown() {
    for (source, expected) in [
        ("U.hasValue() || true", "true"),
        ("U.hasValue() && false", "false"),
        ("['down', 'up'].exists(n, lookups.things.get(n).hasValue())", "true"),
        ("['down', 'absent'].all(n, lookups.things.get(n).hasValue())", "false"),
        ("U.hasValue() || false", UNKNOWN),
        ("object.none || U.hasValue()", UNKNOWN),
        ("U.hasValue() && object.none", UNKNOWN),
        ("U.orValue(1)", UNKNOWN),
        ("U.or(optional.of(1))", UNKNOWN),
        ("has(U.spec)", UNKNOWN),
        ("U.?spec[?'a'].hasValue()", UNKNOWN),
        ("U.optMap(x, 1)", UNKNOWN),
        ("[?U]", UNKNOWN),
        ("U.value() in [1]", UNKNOWN),
        ("U == optional.none()", UNKNOWN),
        ("U.hasValue() ? 1 : 1", UNKNOWN),
        ("cel.bind(x, U, x.hasValue())", UNKNOWN),
        ("[1].exists_one(x, U.hasValue())", UNKNOWN),
        ("[1].filter(x, U.hasValue()).size()", UNKNOWN),
        ("authorizer.path('/').check('down').errored()", UNKNOWN),
    ] {
        assert_eq!(
            World::default().eval(&source.replace('U', "lookups.things.get('down')")),
            expected,
            "{source}"
        );
    }
}

#[test]
fn one_round_asks_for_every_lookup() {
    for source in [
        "['down1', 'down2', 'down3'].map(n, G(n))",
        "['down1', 'down2', 'down3'].filter(n, G(n).hasValue())",
        "['down1', 'down2', 'down3'].all(n, G(n).hasValue())",
        "[G('down1'), G('down2'), G('down3')]",
        "{G('down1').value(): G('down2'), 'k': G('down3')}",
        "G('down1').value().replace(G('down2').value() + G('down3').value(), '')",
    ] {
        let world = World::default();
        assert_eq!(world.eval(&source.replace('G', "lookups.things.get")), UNKNOWN);
        assert_eq!(world.asked.borrow().len(), 3, "{source}");
    }
}

#[test]
fn a_field_that_was_left_out_is_an_error_and_never_absent() {
    let mut kept = Projection::default();
    for path in [&["metadata"][..], &["spec", "ports", "port"], &["spec", "paused"]] {
        kept.keep(path);
    }
    let world = World { kept: Some(kept), ..World::default() };
    let eval =
        |source: &str| world.eval(&format!("cel.bind(t, lookups.things.list()[0], {source})"));
    assert_eq!(
        eval("[t.spec.ports.map(p, p.port), has(t.spec.paused), size(t.metadata)]"),
        "[[80,443],false,2]"
    );
    for source in [
        "t.spec.replicas",
        "has(t.spec.replicas)",
        "t.?spec.?replicas",
        "'replicas' in t.spec",
        "t.spec[?'replicas']",
    ] {
        assert_eq!(
            eval(source),
            "error: the field `replicas` is not kept: add it to the lookup's `fields`"
        );
    }
    for source in [
        "t",
        "size(t.spec)",
        "t.spec.all(k, true)",
        "t.spec == {}",
        "t.spec != {}",
        "{} in t.spec.ports",
        "'%s'.format([t])",
    ] {
        assert!(eval(source).contains("only part of this object is kept"), "{source}");
    }
}

#[test]
fn access_checks_reach_the_host_as_built() {
    let pods = ResourceAttributes {
        group: Some(""),
        resource: Some("pods"),
        label_selector: Some("a=b"),
        ..Default::default()
    };
    let status = ResourceAttributes { subresource: Some("status"), ..Default::default() };
    let account = Principal::ServiceAccount { namespace: "ci", name: "bot" };
    for (builder, principal, target) in [
        ("path('/healthz')", Principal::Requester, AccessTarget::Path("/healthz")),
        (
            "requestResource.subresource('status')",
            Principal::Requester,
            AccessTarget::RequestResource(status),
        ),
        (
            "serviceAccount('ci', 'bot').group('').resource('pods').labelSelector('a=b')",
            account,
            AccessTarget::Resource(pods),
        ),
    ] {
        let world = World::default();
        let source = format!(
            "cel.bind(d, authorizer.{builder}.check('get'), [d.allowed(), d.reason(), d.errored()])"
        );
        assert_eq!(world.eval(&source), r#"[true,"by the rules",false]"#);
        assert_eq!(
            *world.asked.borrow(),
            [format!("{:?}", AccessCheck { principal, verb: "get", target })]
        );
    }
}
