use super::*;

const PATH: &str = "/validate/fail/a/vap-0011aabb";
const ISSUED: i64 = 1_767_000_000;

fn key() -> TokenKey {
    TokenKey::new(b"shared")
}

fn seeing(earlier: &Paths, path: &str, now: Instant) -> Paths {
    earlier.after([path].into_iter(), (now, Timestamp::from_second(ISSUED).unwrap()))
}

#[test]
fn a_token_opens_only_its_own_path_and_only_under_the_shared_key() {
    let (now, registered) = (Instant::now(), key().sign("/canary", ISSUED));
    let paths = seeing(&Paths::default(), &registered, now);
    let check = |path: &str| paths.accepts(path, Some(&key()), now);
    assert_eq!(split(&key().sign(PATH, ISSUED)), (PATH, Some(ISSUED)));
    assert_eq!([check(&registered), check(&key().sign(PATH, ISSUED))], [true; 2]);
    assert!(check(&key().sign(PATH, ISSUED + 10 * LIFETIME)));
    assert_eq!([check(PATH), check("/validate"), check("/canary")], [false; 3]);
    for forged in [
        registered.replace("/canary", PATH),
        registered.replace(&ISSUED.to_string(), &(ISSUED + 1).to_string()),
        TokenKey::new(b"guessed").sign(PATH, ISSUED),
    ] {
        assert!(!check(&forged), "{forged}");
    }
}

#[test]
fn a_replaced_path_is_accepted_for_the_grace_period_and_never_again() {
    let (start, new) = (Instant::now(), key().sign(PATH, ISSUED + LIFETIME));
    let just_inside = start + GRACE_PERIOD - Duration::from_secs(1);
    for old in [key().sign(PATH, ISSUED), PATH.to_owned()] {
        let paths = seeing(&seeing(&Paths::default(), &old, start), &new, start);
        let paths = seeing(&paths, &new, just_inside);
        assert!(paths.accepts(&old, Some(&key()), just_inside));
        assert!(!paths.accepts(&old, Some(&key()), start + GRACE_PERIOD));
    }
}

#[test]
fn a_replica_that_has_just_started_accepts_the_token_before_and_no_older_one() {
    let now = Instant::now();
    let paths = seeing(&Paths::default(), &key().sign(PATH, ISSUED), now);
    let check = |age| paths.accepts(&key().sign(PATH, ISSUED - age), Some(&key()), now);
    assert_eq!([check(LIFETIME + 5), check(2 * LIFETIME)], [true, false]);
}

#[test]
fn a_replica_that_has_seen_no_token_yet_accepts_a_new_one() {
    let start = Instant::now();
    let paths = seeing(&Paths::default(), PATH, start);
    let check =
        |issued| paths.accepts(&key().sign(PATH, issued), Some(&key()), start + GRACE_PERIOD);
    assert_eq!([check(ISSUED + 5), check(ISSUED - LIFETIME)], [true, false]);
}

#[test]
fn the_last_token_expires_while_nothing_is_registered() {
    let (start, last) = (Instant::now(), key().sign(PATH, ISSUED));
    let clock = (start, Timestamp::from_second(ISSUED).unwrap());
    let paths = seeing(&Paths::default(), &last, start).after([].into_iter(), clock);
    let later = start + Duration::from_secs(2 * LIFETIME.unsigned_abs());
    let check = |path: &str| paths.accepts(path, Some(&key()), later);
    assert_eq!([check(&last), check(&key().sign(PATH, ISSUED + 2 * LIFETIME))], [false, true]);
}

#[test]
fn a_token_is_replaced_after_ten_minutes_or_if_it_is_from_the_future() {
    let now = Timestamp::from_second(ISSUED).unwrap();
    let after = |age| issue_time(Some(ISSUED - age), now);
    assert_eq!([after(599), after(600), after(-3600)], [ISSUED - 599, ISSUED, ISSUED]);
}

#[test]
fn a_message_keeps_all_but_the_secret() {
    let message = format!("\"{}\" is refused", key().sign(PATH, ISSUED));
    assert_eq!(doorward_telemetry::redact(&message), format!("\"{PATH}/{ISSUED}-…\" is refused"));
}
