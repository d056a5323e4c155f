use doorward_plan::pruned;
use serde_json::json;

use super::*;
use crate::registration::tests::{Leader, cluster, empty, policy};

const DELAY: u64 = 5;

/// One phase of a cluster in which every write succeeds.
struct Cluster {
    placement: Placement,
    start: Instant,
    stored: Stored,
    entries: Configuration,
    is_paused: bool,
}

impl Cluster {
    fn new() -> Self {
        let (placement, start) = (Placement::new(Duration::from_secs(DELAY)), Instant::now());
        Self { placement, start, stored: Stored::default(), entries: empty(), is_paused: false }
    }

    /// Reconciles at a second, in the reconciler's order, and returns how far each policy is.
    fn reconcile(&mut self, second: u64, policies: &[&Arc<PolicyVersion>]) -> Vec<Loading> {
        self.list_again();
        let (now, placement) = (self.start + Duration::from_secs(second), &mut self.placement);
        let policies = Vec::from_iter(policies.iter().copied().cloned());
        let all = Assignment::all(&policies, Phase::Validate, &cluster(), &Default::default());
        let write_for = |it: &Assignment<'_>| self.stored.write_for(it.placed()?, &json!("switch"));
        let placed = all.iter().filter(|it| it.placed().is_some());
        let (unchanged, changed): (Vec<_>, Vec<_>) = placed.partition(|it| write_for(it).is_none());
        let writes = Vec::from_iter(changed.iter().map(|it| (it, write_for(it).unwrap())));
        placement.observe_placed(unchanged.into_iter().filter(|_| !self.is_paused), now);
        for (it, write) in writes {
            let name = &it.placed().unwrap().name;
            self.stored.policies.extend(write.policy.map(|it| (name.clone(), it)));
            self.stored.bindings.extend(write.bindings.into_iter().map(|it| (name.clone(), it)));
            placement.record_placed(it, now);
        }
        let before = Registered::of(&self.entries);
        placement.observe_entries(&all, &before, now);
        let candidate = |it| placement.candidate(it, &before, false, now);
        let candidates = Vec::from_iter(all.iter().filter_map(candidate));
        self.entries = Leader::at("a").write(&self.entries, &candidates, &[]);
        placement.observe_entries(&all, &Registered::of(&self.entries), now);
        for name in Vec::from_iter(
            placement
                .removals(&all, &self.stored, &Instance::default(), now)
                .into_iter()
                .map(String::from),
        ) {
            self.stored.policies.remove(&name);
            self.stored.bindings.remove(&name);
        }
        let loading =
            all.iter().filter_map(|it| placement.loading(it, now).into_iter().flatten().min());
        let loading = loading.collect();
        self.list_again();
        loading
    }

    fn list_again(&mut self) {
        let [policies, bindings] =
            [&self.stored.policies, &self.stored.bindings].map(|it| it.values().cloned().collect());
        self.stored = Stored::new(policies, bindings, String::new());
    }

    /// Whether anything is in the webhook's entries, and whether anything is in the API server.
    fn locations(&self) -> (bool, bool) {
        (self.entries.members().next().is_some(), !self.stored.policies.is_empty())
    }
}

#[test]
fn a_new_policy_is_loading_for_the_delay_wherever_it_runs() {
    for (placement, locations) in [("Auto", (false, true)), ("Webhook", (true, false))] {
        let (mut it, new) = (Cluster::new(), policy("a", placement));
        assert_eq!(it.reconcile(0, &[&new]), [Loading::Recent]);
        assert_eq!(it.placement.next_due(it.start), Some(Duration::from_secs(DELAY)));
        assert_eq!(it.reconcile(DELAY, &[&new]), [Loading::Done]);
        assert_eq!(it.locations(), locations);
    }
}

#[test]
fn a_policy_that_moves_either_way_runs_in_both_locations_for_the_delay() {
    for (from, to, after) in
        [("Webhook", "Auto", (false, true)), ("Auto", "Webhook", (true, false))]
    {
        let (mut it, to) = (Cluster::new(), policy("a", to));
        it.reconcile(0, &[&policy("a", from)]);
        for second in [100, 100 + DELAY - 1] {
            it.reconcile(second, &[&to]);
            assert_eq!(it.locations(), (true, true), "from {from}, at {second}");
        }
        it.reconcile(100 + DELAY, &[&to]);
        assert_eq!(it.locations(), after, "from {from}");
    }
}

#[test]
fn a_new_leader_starts_the_wait_again() {
    let (mut it, placed) = (Cluster::new(), policy("a", "Auto"));
    it.reconcile(0, &[&policy("a", "Webhook")]);
    it.reconcile(100, &[&placed]);
    it.placement = Placement::new(Duration::from_secs(DELAY));
    assert_eq!(it.reconcile(104, &[&placed]), [Loading::Inherited]);
    it.reconcile(104 + DELAY - 1, &[&placed]);
    assert_eq!(it.locations(), (true, true));
    it.reconcile(104 + DELAY, &[&placed]);
    assert_eq!(it.locations(), (false, true));
}

#[test]
fn a_placed_policy_is_not_removed_before_its_entry_is_registered() {
    let (mut it, called) = (Cluster::new(), [policy("a", "Webhook")]);
    it.reconcile(0, &[&policy("a", "Auto")]);
    let all = Assignment::all(&called, Phase::Validate, &cluster(), &Default::default());
    let much_later = it.start + Duration::from_secs(3600);
    assert_eq!(it.placement.removals(&all, &it.stored, &Instance::default(), much_later), [""; 0]);
}

#[test]
fn a_removed_policy_waits_for_what_may_be_its_successor_but_not_for_one_after_another() {
    let (mut it, [b, c]) = (Cluster::new(), ["b", "c"].map(|name| policy(name, "Auto")));
    it.reconcile(0, &[&policy("a", "Auto")]);
    it.reconcile(100, &[&b]);
    assert!(it.stored.names().eq(["doorward-a", "doorward-b"]));
    it.reconcile(100 + DELAY, &[&b, &c]);
    assert!(it.stored.names().eq(["doorward-b", "doorward-c"]));
}

#[test]
fn an_edited_or_deleted_object_is_put_back_and_is_loading_again() {
    let (mut it, placed) = (Cluster::new(), policy("a", "Auto"));
    it.reconcile(0, &[&placed]);
    let before = pruned(&json!([it.stored.policies, it.stored.bindings]));
    it.stored.policies.get_mut("doorward-a").unwrap()["spec"]["failurePolicy"] = "Ignore".into();
    it.stored.bindings.clear();
    assert_eq!(it.reconcile(100, &[&placed]), [Loading::Recent]);
    assert_eq!(pruned(&json!([it.stored.policies, it.stored.bindings])), before);
}

#[test]
fn time_under_break_glass_does_not_count_towards_a_handover() {
    let (mut it, placed) = (Cluster::new(), policy("a", "Auto"));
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
