//! What becomes of findings: causes, the summary, `--ignore`, `--watch` and the page.

use serde_json::json;

use super::{cluster, hook, namespaces, only_in_default, run};
use crate::Options;
use crate::facts::Facts;
use crate::report::{Ignored, Impact, Watch};

/// So many webhooks behind one Service that does not exist.
fn behind_one_dead_service(count: usize) -> Facts {
    let service = json!({"clientConfig": {"service": {"namespace": "dead"}}});
    let hooks: Vec<_> =
        (0..count).map(|n| only_in_default(&format!("hook-{n}"), service.clone())).collect();
    let mut facts = cluster(&hooks);
    facts.services.values_mut().for_each(|service| *service = Ok(None));
    facts
}

#[test]
fn text_from_the_cluster_stays_text() {
    let hostile = "\u{1b}]0;x\u{7}\u{9b}\u{202e}\n$(id)`id`'; id; '";
    let mut facts = cluster(&[hook(hostile, json!({}))]);
    hostile.clone_into(&mut facts.webhooks[0].configuration);
    let report = run(&facts);
    assert!(report.to_string().chars().all(|c| c == '\n' || c.is_ascii_graphic() || c == ' '));
    assert!(!report.findings.is_empty());
    for line in report.findings.iter().flat_map(|finding| finding.fix.commands()) {
        assert!(!line.contains(['$', '`']) && line.matches('\'').count() <= 2, "{line}");
    }
}

#[test]
fn the_json_report_has_the_promised_fields() {
    let mut facts =
        cluster(&[hook("own", json!({"namespaceSelector": namespaces("In", &["default"])}))]);
    facts.services.values_mut().for_each(|service| *service = Ok(None));
    let report = json!(run(&facts));
    let finding = json!({
        "id": "service-missing", "severity": "error", "configuration": "configuration", "webhook": "own",
        "impact": "blocked", "affects": [{"configuration": "configuration", "webhook": "own", "type": "mutating"}],
        "message": "Its Service does not exist, so every request that it matches fails.",
        "evidence": "there is no Service own/webhook",
        "fix": "# If its product was uninstalled, remove what it left behind:\n\
                kubectl delete mutatingwebhookconfiguration configuration",
    });
    assert_eq!(report["findings"], json!([finding]));
    assert_eq!(report["webhooks"][0]["ifDown"], "blocks CREATE of pods in 1 of 4 namespaces");
}

#[test]
fn one_dead_service_is_one_finding_with_one_command() {
    let mut facts = behind_one_dead_service(31);
    facts.webhooks[0].fails_closed = false;
    facts.webhooks[30].configuration = "another".into();
    let report = run(&facts);
    let [finding] = &*report.findings else { panic!("{report}") };
    assert_eq!((finding.affects.len(), finding.impact), (31, Impact::Blocked));
    assert!(finding.message.ends_with("every request that it matches fails."));
    assert!(
        finding
            .fix
            .to_string()
            .ends_with("delete mutatingwebhookconfiguration configuration another")
    );
    assert!(report.to_string().contains("    configuration/hook-29\n"));
}

#[test]
fn the_summary_of_many_faults_fits_a_screen_and_begins_with_what_is_blocked() {
    let name = |n| format!("a-webhook-with-quite-a-long-name-{n}");
    let hooks: Vec<_> = (0..71).map(|n| hook(&name(n), json!({}))).collect();
    let mut facts = cluster(&hooks);
    *facts.services.values_mut().next_back().unwrap() = Ok(None);
    let report = run(&facts);
    assert!(report.findings.len() > 71 && report.to_string().lines().count() > 1000);
    let summary = report.summary();
    let rows: usize = summary.lines().map(|line| line.chars().count().div_ceil(120).max(1)).sum();
    assert!(rows <= 40, "{summary}");
    assert!(summary.contains("Writes that fail now:\nerror[service-missing]"), "{summary}");
    assert!(summary.contains(r#"patch":"delete""#), "{summary}");
    assert!(summary.contains("Not shown: ") && summary.contains("add --probe"), "{summary}");

    let small = run(&behind_one_dead_service(1));
    assert_eq!(small.summary(), small.to_string());
}

#[test]
fn an_ignored_finding_stays_for_the_webhooks_that_are_not_named() {
    let facts = behind_one_dead_service(2);
    let with = |text: &str| {
        let options = Options { ignored: vec![text.parse().unwrap()], ..Options::default() };
        let report = crate::checks::run(&facts, &options, &|_| true);
        [report.findings, report.ignored]
            .map(|all| all.iter().map(|it| it.affects.len()).sum::<usize>())
    };
    assert_eq!(with("service-missing"), [0, 2]);
    assert_eq!(with("service-missing:configuration"), [0, 2]);
    assert_eq!(with("service-missing:hook-1"), [1, 1]);
    assert_eq!(with("service-missing:configuration/hook-1"), [1, 1]);
    assert_eq!(with("service-missing:hook"), [2, 0]);
    assert_eq!(with("slow:hook-1"), [2, 0]);
    assert!("service-mising".parse::<Ignored>().unwrap_err().contains("unknown finding"));
}

#[test]
fn a_watch_reports_each_change_once_and_a_failed_read_as_none() {
    let (mut watch, mut facts) = (Watch::default(), behind_one_dead_service(2));
    let mut events = |facts: &Facts| -> Vec<String> {
        let events = watch.update(&run(facts));
        events.iter().map(|it| it.to_string().lines().next().unwrap().to_owned()).collect()
    };
    assert_eq!(events(&facts), ["found error[service-missing]: configuration/hook-0 and 1 more"]);
    assert_eq!(events(&facts), [""; 0]);
    facts.services.values_mut().for_each(|service| *service = Err("429".into()));
    assert_eq!([events(&facts), events(&facts), events(&facts)].concat(), [""; 0]);
    assert_eq!(
        events(&behind_one_dead_service(3)),
        ["found error[service-missing]: configuration/hook-2"]
    );
    assert_eq!(
        events(&behind_one_dead_service(2)),
        ["resolved error[service-missing]: configuration/hook-2"]
    );
}

#[test]
fn a_page_holds_no_markup_of_the_cluster_and_no_token() {
    let token = "9f2c".repeat(16);
    let name = format!("</title><script src=//example.com>\"'&{token}");
    let mut facts = cluster(&[hook(&name, json!({}))]);
    name.clone_into(&mut facts.webhooks[0].configuration);
    name.clone_into(&mut facts.version);
    let report = run(&facts);
    let page = report.html();
    assert!(
        page.contains("&lt;script") && page.contains("<svg") && page.contains("default-src 'none'")
    );
    assert!(!page.contains("<script") && !page.contains("href") && !page.contains("url("));
    assert!(report.findings.iter().all(|it| !it.evidence.contains(&token)));
}

#[test]
fn the_manual_has_every_finding() {
    let manual = include_str!("../../../../../docs/findings.md");
    let error = "none".parse::<Ignored>().unwrap_err();
    let ids: Vec<_> = error.split('`').skip(3).step_by(2).collect();
    assert!(ids.len() > 30, "{error}");
    for id in ids {
        assert!(manual.contains(&format!("| `{id}` |")), "{id}");
    }
}
