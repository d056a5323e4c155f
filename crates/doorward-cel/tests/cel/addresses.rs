//! Ranges of addresses, and the tests for durations and timestamps.

use std::net::Ipv4Addr;

use doorward_cel::Program;
use serde_json::json;

use crate::support::{World, compile, doorward, kubernetes};

#[test]
fn each_of_these_holds() {
    let world = World::default();
    for source in [
        "['1h30m', '-5s', '0', '1.5ms'].all(it, isDuration(it))",
        "!['', '1d', '5', '1h ', '9999999h'].exists(it, isDuration(it))",
        "['2026-01-31T12:00:00Z', '2026-01-31T12:00:00.5+01:00'].all(it, isTimestamp(it))",
        "!['', '2026-01-31', '2026-02-30T12:00:00Z', '0000-12-31T00:00:00Z'].exists(it, isTimestamp(it))",
        "ip('10.0.0.9').compareTo(ip('10.0.0.10')) == -1 && ip('::1').compareTo(ip('::1')) == 0",
        "ip('::').compareTo(ip('255.255.255.255')) == 1",
        "cidr('10.0.0.7/8').overlaps(cidr('10.9.0.0/16')) && cidr('10.9.0.0/16').overlaps('10.0.0.0/8')",
        "!cidr('10.0.0.0/25').overlaps('10.0.0.128/25') && !cidr('0.0.0.0/0').overlaps('::/0')",
        "['10.0.0.1-10.0.0.1', '10.0.0.1 - 10.0.0.9', 'fd00::1-fd00::f', '10.0.0.7/24'].all(it, isIPRange(it))",
        "!['', '-', '10.0.0.1', '10.0.0.2-10.0.0.1', '10.0.0.1-::1', '10.0.0.1-9', '10.0.0.0/8-11.0.0.0', \
          '::ffff:1.2.3.4-::ffff:1.2.3.5'].exists(it, isIPRange(it))",
        "ipRange('10.0.0.7/24') == ipRange('10.0.0.0-10.0.0.255')",
        "string(ipRange('fd00::/120')) == 'fd00::-fd00::ff'",
        "ipRange('10.0.0.5-10.0.0.9').containsIP('10.0.0.9') && !ipRange('::/0').containsIP(ip('10.0.0.9'))",
        "ipRange('10.0.0.5-10.0.0.9').overlaps(cidr('10.0.0.9/32'))",
        "ipRange('::/0').cidrs() == [cidr('::/0')] && ipRange('0.0.0.0/0').cidrs() == [cidr('0.0.0.0/0')]",
        "size(ipRange('::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe').cidrs()) == 254",
        "dyn(ip('10.0.0.1')).compareTo(dyn(ip('10.0.0.2'))) == -1",
    ] {
        assert_eq!(world.eval(source), "true", "{source}");
    }
    assert!(world.eval("ipRange(object.metadata.name)").contains("neither FIRST-LAST"));
    assert!(world.eval("cidr('10.0.0.0/8').overlaps(object.metadata.name)").starts_with("error"));
}

#[test]
fn ranges_agree_with_sets_of_addresses() {
    let (world, mut random) = (World::default(), fastrand::Rng::with_seed(18));
    for _ in 0..300 {
        let base = [0, 0x0a00_00e0, u32::MAX - 63][random.usize(..3)];
        let [ours, theirs] = [(); 2].map(|()| {
            let (one, other) = (base + random.u32(..64), base + random.u32(..64));
            one.min(other)..=one.max(other)
        });
        let [a, b] = [&ours, &theirs].map(|it| {
            format!("ipRange('{}-{}')", Ipv4Addr::from(*it.start()), Ipv4Addr::from(*it.end()))
        });
        let is_shared = ours.clone().any(|it| theirs.contains(&it));
        assert_eq!(world.eval(&format!("{a}.overlaps({b})")), is_shared.to_string(), "{a} {b}");

        let cidrs: Vec<String> =
            serde_json::from_str(&world.eval(&format!("{a}.cidrs().map(it, string(it))"))).unwrap();
        let blocks = Vec::from_iter(cidrs.iter().map(|cidr| {
            let (address, length) = cidr.split_once('/').unwrap();
            (
                address.parse::<Ipv4Addr>().unwrap().to_bits(),
                1_u32 << (32 - length.parse::<u32>().unwrap()),
            )
        }));
        assert!(
            blocks.iter().flat_map(|&(first, size)| first..=first + (size - 1)).eq(ours),
            "{a}"
        );
        assert!(blocks.iter().all(|(first, size)| first % size == 0), "{cidrs:?}");
        let could_merge =
            |pair: &[(u32, u32)]| pair[0].1 == pair[1].1 && pair[0].0.is_multiple_of(2 * pair[0].1);
        assert!(!blocks.windows(2).any(could_merge), "{cidrs:?}");
    }
}

#[test]
fn ten_thousand_pools_are_compared_within_the_cost_limit() {
    let pool = |n: u32| json!({"addresses": [format!("fd00:{n:x}::1-fd00:{n:x}::ffff"), format!("fd01:{n:x}::/64")]});
    let pools = Vec::from_iter((0..10_000).map(pool));
    let world = World::new(&json!({"object": pool(10_000), "params": pools}));
    let source = "params.all(p, p.addresses.all(a, object.addresses.all(b, !ipRange(a).overlaps(ipRange(b)))))";
    let (result, cost) = world.measure(&compile(source, &doorward()), &[]);
    assert_eq!((&*result, cost), ("true", 540_002));
}

#[test]
fn the_api_server_is_never_given_them() {
    let unknown = "dyn(ip('10.0.0.1')).compareTo(dyn(ip('10.0.0.2'))) == -1";
    assert!(
        World::default().run(&compile(unknown, &kubernetes()), &[]).contains("no such overload")
    );
    assert!(!compile(unknown, &doorward()).is_portable());
    for source in
        ["ip('::1').compareTo(ip('::2')) == 0", "cidr('::/0').overlaps('::/0')", "isDuration('1s')"]
    {
        assert!(Program::compile(source, &kubernetes()).is_err(), "{source}");
        assert!(!compile(source, &doorward()).is_portable(), "{source}");
    }
}
