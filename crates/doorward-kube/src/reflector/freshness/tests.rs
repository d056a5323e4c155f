use std::net::SocketAddr;

use super::*;

#[derive(Clone, Copy)]
enum Seen {
    /// The millisecond at which it was sent, and the cluster's version.
    Beat(u64, u64),
    /// The same for the kind's version.
    Kind(u64, u64),
    Version(u64),
    Bookmark(u64),
    /// The milliseconds at which a 3 s watch was requested, opened, last changed and ended.
    End([u64; 4]),
    /// A silent 1 s watch that began at this millisecond.
    Short(u64),
    /// What follows goes over the HTTP/2 connection with this port.
    Connection(u16),
}
use Seen::{Beat, Bookmark, Connection, End, Kind, Short, Version};

const IDLE: Seen = End([0, 5, 5, 3005]);

struct Outcome {
    /// The millisecond as of which the cache is current.
    as_of: Option<u128>,
    needs_bookmark: bool,
    is_server_lagging: bool,
}

/// What a cache at version 10 makes of these observations.
fn after(storage: Storage, observations: &[Seen]) -> Outcome {
    let (start, mut check) = (Instant::now(), FreshnessCheck::new(Some(10), storage));
    let at = |millis| start + Duration::from_millis(millis);
    let (mut as_of, mut connection, mut is_server_lagging) = (None, None, false);
    for &seen in observations {
        let sample = |sent, version| Sample { sent: at(sent), version: Some(version), connection };
        let mut end = |seconds, times: [u64; 4]| {
            let [requested, opened, last_change, ended] = times.map(at);
            let (length, last_change) = (Duration::from_secs(seconds), Some(last_change));
            let watch = Watch { length, connection, requested, opened, last_change, ended };
            is_server_lagging = check.shows_lagging_server(&watch);
            check.watch_ended(&watch)
        };
        as_of = as_of.max(match seen {
            End(times) => end(3, times),
            Short(began) => end(1, [began, began, began, began + 1000]),
            Beat(sent, version) => check.heartbeat_answered(sample(sent, version)),
            Kind(sent, version) => check.kind_version_read(sample(sent, version)),
            Version(version) => check.version_reached(Some(version)),
            Bookmark(version) => check.bookmark_reached(Some(version)),
            Connection(port) => {
                connection = Some(SocketAddr::from(([127, 0, 0, 1], port)));
                None
            }
        });
    }
    let as_of = as_of.map(|as_of| (as_of - start).as_millis());
    Outcome { as_of, needs_bookmark: check.needs_bookmark(connection), is_server_lagging }
}

fn proves(observations: &[Seen]) -> Option<u128> {
    after(Storage::Cached, observations).as_of
}

#[test]
fn the_clusters_version_is_proof() {
    assert_eq!(proves(&[Beat(1500, 10)]), Some(1500));
    assert_eq!(proves(&[Beat(1500, 90), Version(89)]), None);
    assert_eq!(proves(&[Beat(1500, 90), Beat(4500, 190), Version(180)]), Some(1500));
}

#[test]
fn the_kinds_version_is_proof_after_a_heartbeat_and_an_idle_watch() {
    assert_eq!(proves(&[Beat(1500, 90), IDLE, Kind(3010, 10)]), Some(1500));
    assert_eq!(proves(&[Beat(1500, 90), IDLE, Kind(3010, 50), Version(50)]), Some(1500));
    assert_eq!(proves(&[Beat(1500, 90), IDLE]), None);
    assert_eq!(proves(&[IDLE, Kind(3010, 10)]), None);
    assert_eq!(proves(&[Connection(1), Beat(1500, 90), IDLE, Connection(2), Kind(3010, 10)]), None);
}

#[test]
fn a_heartbeat_late_in_a_watch_waits_for_the_next() {
    assert_eq!(proves(&[Beat(1900, 90), Beat(2100, 91), IDLE, Kind(3010, 10)]), Some(1900));
}

#[test]
fn a_slow_link_makes_the_cache_older() {
    let seen = [Beat(1500, 90), Beat(4500, 91), End([0, 4000, 4000, 7000]), Kind(7000, 10)];
    assert_eq!(proves(&seen), Some(1500));
}

#[test]
fn a_backlog_or_an_early_end_is_no_proof() {
    for end in [End([0, 5, 6000, 6001]), End([0, 3000, 3000, 4000])] {
        assert_eq!(proves(&[Beat(1500, 90), end, Kind(6010, 10)]), None);
    }
}

#[test]
fn a_watch_that_misses_an_event_is_never_current_and_is_given_up() {
    let missed = [Connection(1), Beat(300, 90), Short(0), Kind(1010, 50), Short(1000)];
    let outcome = after(Storage::Cached, &missed);
    assert!(outcome.as_of.is_none() && outcome.needs_bookmark && !outcome.is_server_lagging);
    let outcome = after(Storage::Cached, &[&missed[..], &[End([2000, 2000, 2000, 5000])]].concat());
    assert!(outcome.as_of.is_none() && outcome.is_server_lagging);
}

#[test]
fn where_versions_advance_by_themselves_a_long_watch_needs_its_bookmark() {
    let quiet = [Connection(1), Bookmark(20), Beat(1500, 90), IDLE, Kind(3010, 90)];
    assert_eq!(proves(&quiet), None);
    assert!(!after(Storage::Cached, &quiet).needs_bookmark);
    assert_eq!(proves(&[&quiet[..], &[Bookmark(90)]].concat()), Some(1500));
}

#[test]
fn silence_stands_in_for_a_bookmark_only_on_the_heartbeats_connection() {
    assert_eq!(proves(&[Bookmark(20), Connection(1), Beat(300, 90), Short(0)]), Some(300));
    assert_eq!(
        proves(&[Bookmark(20), Connection(1), Beat(300, 90), Connection(2), Short(0)]),
        None
    );
    assert_eq!(proves(&[Bookmark(20), Beat(300, 90), Short(0)]), None);
}

#[test]
fn without_a_watch_cache_there_is_only_silence() {
    assert_eq!(after(Storage::Uncached, &[Beat(1500, 90), IDLE]).as_of, Some(1500));
}

#[test]
fn a_restored_cluster_is_noticed() {
    let heartbeat = Sample { sent: Instant::now(), version: Some(50), connection: None };
    assert!(heartbeat.is_behind(Some(51)));
    assert!(!heartbeat.is_behind(Some(50)) && !heartbeat.is_behind(None));
}
