//! Ranges of addresses, as address pools write them: `10.0.0.5-10.0.0.20`, or a CIDR.

use std::net::IpAddr;

use super::network::{self, CIDR, IP, Prefix};
use super::{Function, arguments};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::OpaqueType;
use crate::value::text::excerpt;

/// Its parts are the bytes of the first address and of the last.
static IP_RANGE: OpaqueType = OpaqueType {
    name: "doorward.IPRange",
    equal: |a, b| (IpRange::load(a) == IpRange::load(b)).into(),
    text: |parts| IpRange::load(parts).map(|it| format!("{}-{}", it.first, it.last)),
};

/// A valid range is short, so each call costs one unit, and a rule can compare many thousands.
pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(&["ipRange(string) -> IPRange"], |cx, args| {
        arguments!(args => [text @ Value::String(_)]);
        let IpRange { first, last } = range_of(cx, text)?;
        let parts = [network::store_address(cx, first)?, network::store_address(cx, last)?];
        Ok(IP_RANGE.wrap(cx.arena, &parts))
    }),
    Function::new(&["isIPRange(string) -> bool"], |_, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(IpRange::parse(text).is_some()))
    }),
    Function::new(&["string(IPRange) -> string"], |cx, args| {
        arguments!(args => [range]);
        cx.string(&(IP_RANGE.text)(IP_RANGE.parts(&range)?).ok_or(NO_OVERLOAD)?)
    }),
    Function::new(
        &["IPRange.containsIP(IP) -> bool", "IPRange.containsIP(string) -> bool"],
        |cx, args| {
            arguments!(args => [range, address]);
            let IpRange { first, last } = receiver(range)?;
            let address = network::receiver(&[address], &IP)
                .or_else(|_| network::parsed(cx, &[address], network::parse_ip))?;
            Ok(Value::Bool((first..=last).contains(&address.address)))
        },
    ),
    Function::new(
        &[
            "CIDR.overlaps(CIDR) -> bool",
            "CIDR.overlaps(IPRange) -> bool",
            "CIDR.overlaps(string) -> bool",
            "IPRange.overlaps(CIDR) -> bool",
            "IPRange.overlaps(IPRange) -> bool",
            "IPRange.overlaps(string) -> bool",
        ],
        |cx, args| {
            arguments!(args => [ours, theirs]);
            let (ours, theirs) = (typed_range(ours)?, range_of(cx, theirs)?);
            // Every IPv4 address sorts before every IPv6 address, so the families never overlap.
            Ok(Value::Bool(ours.first <= theirs.last && theirs.first <= ours.last))
        },
    ),
    Function::new(&["IPRange.cidrs() -> list<CIDR>"], |cx, args| {
        arguments!(args => [range]);
        let prefixes = receiver(range)?.prefixes();
        cx.charge(prefixes.len() as u64)?;
        let cidrs = prefixes.into_iter().map(|it| it.store(cx, &CIDR));
        let cidrs = cidrs.collect::<Outcome<'_, Vec<_>>>()?;
        cx.list(cidrs)
    }),
    Function::new(&["IP.compareTo(IP) -> int"], |_, args| {
        arguments!(args => [ours, theirs]);
        let address = |value| network::receiver(&[value], &IP).map(|it| it.address);
        Ok(Value::Int(address(ours)?.cmp(&address(theirs)?) as i64))
    }),
];

/// The addresses of one family from `first` to `last`, both included.
#[derive(Clone, Copy, PartialEq, Eq)]
struct IpRange {
    first: IpAddr,
    last: IpAddr,
}

impl From<Prefix> for IpRange {
    fn from(prefix: Prefix) -> Self {
        let first = prefix.masked().address;
        let host_bits = Prefix::single(first).length - prefix.length;
        Self { first, last: with_bits(first, bits(first) | low_bits(host_bits)) }
    }
}

impl IpRange {
    fn parse(text: &str) -> Option<Self> {
        let Some((first, last)) = text.split_once('-') else {
            return network::parse_cidr(text).ok().map(Self::from);
        };
        let address = |text: &str| network::parse_ip(text).ok().map(|it| it.address);
        let (first, last) =
            (address(first.trim_end_matches(' '))?, address(last.trim_start_matches(' '))?);
        (first.is_ipv4() == last.is_ipv4() && first <= last).then_some(Self { first, last })
    }

    fn load(parts: &[Value<'_>]) -> Option<Self> {
        let [first, last] = *parts else { return None };
        Some(Self { first: network::load_address(first)?, last: network::load_address(last)? })
    }

    /// The fewest CIDRs that hold exactly these addresses, in order.
    fn prefixes(self) -> Vec<Prefix> {
        let (width, last) = (Prefix::single(self.first).length, bits(self.last));
        let (mut prefixes, mut next) = (Vec::new(), Some(bits(self.first)));
        while let Some(start) = next.filter(|it| *it <= last) {
            let mut aligned = (0..=start.trailing_zeros().min(width)).rev();
            let host_bits = aligned.find(|it| start | low_bits(*it) <= last).unwrap_or(0);
            prefixes
                .push(Prefix { address: with_bits(self.first, start), length: width - host_bits });
            next = (start | low_bits(host_bits)).checked_add(1);
        }
        prefixes
    }
}

fn low_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// The address with these bits, in the same family as `like`.
fn with_bits(like: IpAddr, bits: u128) -> IpAddr {
    if like.is_ipv4() { IpAddr::V4((bits as u32).into()) } else { IpAddr::V6(bits.into()) }
}

fn receiver(value: Value<'_>) -> Outcome<'_, IpRange> {
    IpRange::load(IP_RANGE.parts(&value)?).ok_or(NO_OVERLOAD)
}

fn typed_range(value: Value<'_>) -> Outcome<'_, IpRange> {
    receiver(value).or_else(|_| network::receiver(&[value], &CIDR).map(IpRange::from))
}

fn range_of<'a>(cx: &mut Context<'a, '_>, value: Value<'a>) -> Outcome<'a, IpRange> {
    let Value::String(text) = value else { return typed_range(value) };
    cx.scan(text.len())?;
    IpRange::parse(text).ok_or_else(|| {
        let problem = format!("{} is neither FIRST-LAST, in order, nor a CIDR", excerpt(text));
        cx.error("invalid range of IP addresses", problem)
    })
}
