use doorward_plan::ActivePolicy;
use serde_json::json;

use super::*;
use crate::registration::tests::{cluster, policy, registered};

const DELAY: u64 = 5;
const NONE: [&str; 0] = [];

/// One phase of a cluster in which every write succeeds, unless `refusal` is set.
struct Simulation {
    placement: Placement,
    start: Instant,
    stored: Stored,
    entries: Configuration,
    runs_policies: bool,
    is_paused: bool,
    refusal: Option<&'static str>,
    /// The canaries and writes that were sent in the last reconcile.
    sent: Vec<String>,
    is_moving: bool,
}

impl Simulation {
    fn new() -> Self {
        Self {
            placement: Placement::new(Duration::from_secs(DELAY)),
            start: Instant::now(),
            stored: Stored::default(),
            entries: registered(&[]),
            runs_policies: true,
            is_paused: false,
            refusal: None,
            sent: Vec::new(),
            is_moving: false,
        }
    }

    /// Reconciles at a second, in the reconciler's order, and returns where each policy runs.
    fn reconcile(&mut self, second: u64, policies: &[&Arc<ActivePolicy>]) -> Vec<Actual> {
        let (now, placement) = (self.start + Duration::from_secs(second), &mut self.placement);
        let desired: Vec<_> = policies
            .iter()
            .map(|it| (&it.member.id, it.phases()[0].location(&cluster())))
            .collect();
        self.sent.clear();
        placement.observe_entries(&self.entries, now);
        placement.observe_stored(&self.stored, now);
        if placement.needs_canary(&desired) {
            self.sent.push("canary".to_owned());
            let answer = self.refusal.map_or(Ok(self.runs_policies), |it| Err(it.to_owned()));
            placement.record_canary(&desired, answer, now);
        }
        for (placed, write) in placement.writes(&desired, &self.stored, &json!({"uid": "switch"})) {
            self.sent.push(placed.name.clone());
            placement.record_write(
                placed,
                self.refusal.map_or(Ok(()), |it| Err(it.to_owned())),
                now,
            );
            if self.refusal.is_none() {
                self.stored.policies.extend(write.policy.map(|it| (placed.name.clone(), it)));
                self.stored.bindings.extend(write.binding.map(|it| (placed.name.clone(), it)));
            }
        }
        let actual = placement.resolve(&desired, self.is_paused, now);
        let called =
            policies.iter().zip(&actual).filter(|(_, (id, it))| placement.needs_entry(id, it, now));
        self.entries = registered(&called.map(|(policy, _)| *policy).collect::<Vec<_>>());
        placement.observe_entries(&self.entries, now);
        let (removals, is_moving) = placement.removals(&actual, &self.stored, now);
        for name in removals.into_iter().map(str::to_owned).collect::<Vec<_>>() {
            self.stored.policies.remove(&name);
            self.stored.bindings.remove(&name);
        }
        self.is_moving = is_moving;
        actual.into_iter().map(|(_, actual)| actual).collect()
    }

    /// Whether anything is in the webhook's entries, and whether anything is in the API server.
    fn locations(&self) -> (bool, bool) {
        (!self.entries.webhooks().is_empty(), self.stored.names().next().is_some())
    }

    fn change_leader(&mut self) {
        self.placement = Placement::new(Duration::from_secs(DELAY));
    }
}

#[test]
fn a_new_policy_is_written_once_and_is_fresh_for_the_delay() {
    let (mut it, placed) = (Simulation::new(), policy("a", "Auto"));
    assert_eq!(it.reconcile(0, &[&placed]), [Actual::ApiServer { is_fresh: true }]);
    assert_eq!(it.sent, ["canary", "doorward-a"]);
    assert!(it.is_moving && it.locations() == (false, true));
    assert_eq!(it.reconcile(DELAY, &[&placed]), [Actual::ApiServer { is_fresh: false }]);
    assert!(it.sent.is_empty() && !it.is_moving);
}

#[test]
fn a_policy_that_moves_either_way_runs_in_both_locations_for_the_delay() {
    for (from, to, after) in
        [("Webhook", "Auto", (false, true)), ("Auto", "Webhook", (true, false))]
    {
        let (mut it, to) = (Simulation::new(), policy("a", to));
        it.reconcile(0, &[&policy("a", from)]);
        for second in [100, 100 + DELAY - 1] {
            it.reconcile(second, &[&to]);
            assert!(it.locations() == (true, true) && it.is_moving, "from {from}, at {second}");
        }
        it.reconcile(100 + DELAY, &[&to]);
        assert!(it.locations() == after && !it.is_moving, "from {from}");
    }
}

#[test]
fn a_new_leader_starts_the_wait_again_and_rewrites_nothing() {
    let (mut it, placed) = (Simulation::new(), policy("a", "Auto"));
    it.reconcile(0, &[&policy("a", "Webhook")]);
    it.reconcile(100, &[&placed]);
    it.change_leader();
    it.reconcile(104, &[&placed]);
    assert_eq!(it.sent, NONE);
    it.reconcile(104 + DELAY - 1, &[&placed]);
    assert_eq!(it.locations(), (true, true));
    it.reconcile(104 + DELAY, &[&placed]);
    assert_eq!(it.locations(), (false, true));
}

#[test]
fn a_placed_policy_is_not_removed_before_its_entry_is_registered() {
    let (mut it, called) = (Simulation::new(), policy("a", "Webhook"));
    it.reconcile(0, &[&policy("a", "Auto")]);
    let actual = [(&called.member.id, Actual::Webhook(String::new()))];
    let much_later = it.start + Duration::from_secs(3600);
    assert_eq!(it.placement.removals(&actual, &it.stored, much_later).0, NONE);
}

#[test]
fn a_renamed_policy_is_removed_only_once_its_successor_has_settled() {
    let (mut it, renamed) = (Simulation::new(), policy("b", "Auto"));
    it.reconcile(0, &[&policy("a", "Auto")]);
    it.reconcile(100, &[&renamed]);
    assert!(it.stored.names().eq(["doorward-a", "doorward-b"]));
    it.reconcile(100 + DELAY, &[&renamed]);
    assert!(it.stored.names().eq(["doorward-b"]));
}

#[test]
fn an_edited_or_deleted_object_is_put_back() {
    let (mut it, placed) = (Simulation::new(), policy("a", "Auto"));
    it.reconcile(0, &[&placed]);
    let (policies, bindings) = (it.stored.policies.clone(), it.stored.bindings.clone());
    it.stored.policies.get_mut("doorward-a").unwrap()["spec"]["failurePolicy"] = "Ignore".into();
    it.stored.bindings.clear();
    it.reconcile(100, &[&placed]);
    assert_eq!((it.stored.policies, it.stored.bindings), (policies, bindings));
}

#[test]
fn a_refused_policy_runs_in_the_webhook_and_is_tried_again_much_later() {
    let refused = Simulation { refusal: Some("refused"), ..Simulation::new() };
    let not_run = Simulation { runs_policies: false, ..Simulation::new() };
    for (mut it, reason) in [(refused, "refused"), (not_run, NOT_RUN)] {
        let placed = policy("a", "Auto");
        assert_eq!(it.reconcile(0, &[&placed]), [Actual::Webhook(reason.to_owned())]);
        (it.refusal, it.runs_policies) = (None, true);
        it.reconcile(REFUSAL_TTL.as_secs() - 1, &[&placed]);
        assert!(it.sent.is_empty() && it.locations() == (true, false), "{reason}");
        it.reconcile(REFUSAL_TTL.as_secs(), &[&placed]);
        assert_eq!(it.locations(), (true, true), "{reason}");
    }
}

#[test]
fn a_refusal_holds_back_only_the_policies_that_met_it() {
    let [a, b, c] = ["a", "b", "c"].map(|name| policy(name, "Auto"));
    let mut it = Simulation { refusal: Some("refused"), ..Simulation::new() };
    it.reconcile(0, &[&a]);
    assert_eq!(it.sent, ["canary"]);
    it.refusal = None;
    it.reconcile(1, &[&a, &b]);
    assert_eq!(it.sent, ["canary", "doorward-b"]);
    it.refusal = Some("refused");
    let actual = it.reconcile(10, &[&b, &c]);
    assert_eq!(actual, [Actual::ApiServer { is_fresh: false }, Actual::Webhook("refused".into())]);
}

#[test]
fn time_under_break_glass_does_not_count_towards_a_handover() {
    let (mut it, placed) = (Simulation::new(), policy("a", "Auto"));
    it.reconcile(0, &[&policy("a", "Webhook")]);
    it.is_paused = true;
    it.reconcile(100, &[&placed]);
    it.reconcile(200, &[&placed]);
    it.is_paused = false;
    it.reconcile(300, &[&placed]);
    assert_eq!(it.locations(), (true, true));
    it.reconcile(300 + DELAY, &[&placed]);
    assert_eq!(it.locations(), (false, true));
}
