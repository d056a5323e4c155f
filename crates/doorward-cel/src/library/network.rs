//! IP addresses and CIDR ranges. Kubernetes refuses zones, and IPv4 addresses mapped into IPv6.

use std::net::IpAddr;

use super::conversions::parse_digits;
use super::{Function, arguments};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::OpaqueType;
use crate::value::text::excerpt;

/// The parts of either type are the address's bytes and the prefix length.
pub(super) static IP: OpaqueType = OpaqueType {
    name: "net.IP",
    equal: |a, b| (Prefix::load(a) == Prefix::load(b)).into(),
    text: |parts| Prefix::load(parts).map(|range| range.address.to_string()),
};
pub(super) static CIDR: OpaqueType = OpaqueType {
    name: "net.CIDR",
    equal: |a, b| (Prefix::load(a) == Prefix::load(b)).into(),
    text: |parts| Prefix::load(parts).map(|range| format!("{}/{}", range.address, range.length)),
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::linear(&["ip(string) -> IP"], |cx, args| parsed(cx, args, parse_ip)?.store(cx, &IP)),
    Function::linear(&["cidr(string) -> CIDR"], |cx, args| {
        parsed(cx, args, parse_cidr)?.store(cx, &CIDR)
    }),
    Function::linear(&["isIP(string) -> bool"], |_, args| parses(args, parse_ip)),
    Function::linear(&["isCIDR(string) -> bool"], |_, args| parses(args, parse_cidr)),
    Function::new(&["ip::isCanonical(string) -> bool"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(parsed(cx, args, parse_ip)?.address.to_string() == text))
    })
    .passes(2),
    Function::new(&["string(IP) -> string", "string(CIDR) -> string"], |cx, args| {
        arguments!(args => [value]);
        let text = [&IP, &CIDR].into_iter().find_map(|kind| (kind.text)(kind.parts(&value).ok()?));
        cx.string(&text.ok_or(NO_OVERLOAD)?)
    }),
    Function::new(&["IP.family() -> int"], |_, args| {
        Ok(Value::Int(if receiver(args, &IP)?.address.is_ipv4() { 4 } else { 6 }))
    }),
    Function::new(&["IP.isUnspecified() -> bool"], |_, args| test(args, |ip| ip.is_unspecified())),
    Function::new(&["IP.isLoopback() -> bool"], |_, args| test(args, |ip| ip.is_loopback())),
    Function::new(&["IP.isLinkLocalUnicast() -> bool"], |_, args| test(args, is_link_local)),
    Function::new(&["IP.isLinkLocalMulticast() -> bool"], |_, args| {
        test(args, |ip| match ip {
            IpAddr::V4(ip) => matches!(ip.octets(), [224, 0, 0, _]),
            IpAddr::V6(ip) => matches!(ip.octets(), [0xff, scope, ..] if scope & 0x0f == 2),
        })
    }),
    Function::new(&["IP.isGlobalUnicast() -> bool"], |_, args| {
        test(args, |ip| {
            let is_broadcast = matches!(ip, IpAddr::V4(ip) if ip.is_broadcast());
            let is_local = ip.is_loopback() || is_link_local(ip);
            !(is_broadcast || is_local || ip.is_unspecified() || ip.is_multicast())
        })
    }),
    Function::new(&["CIDR.ip() -> IP"], |cx, args| {
        Prefix::single(receiver(args, &CIDR)?.address).store(cx, &IP)
    }),
    Function::new(&["CIDR.masked() -> CIDR"], |cx, args| {
        receiver(args, &CIDR)?.masked().store(cx, &CIDR)
    }),
    Function::new(&["CIDR.prefixLength() -> int"], |_, args| {
        Ok(Value::Int(receiver(args, &CIDR)?.length.into()))
    }),
    Function::new(
        &["CIDR.containsIP(IP) -> bool", "CIDR.containsIP(string) -> bool"],
        // Kubernetes drops the reason why the string is not an address.
        |cx, args| {
            contains(cx, args, &IP, |text| parse_ip(text).map_err(|_| NO_OVERLOAD.to_string()))
        },
    ),
    Function::new(
        &["CIDR.containsCIDR(CIDR) -> bool", "CIDR.containsCIDR(string) -> bool"],
        |cx, args| contains(cx, args, &CIDR, parse_cidr),
    ),
];

/// An address, and how many of its bits count. For an IP, all do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Prefix {
    pub address: IpAddr,
    pub length: u32,
}

impl Prefix {
    pub fn single(address: IpAddr) -> Self {
        Self { address, length: if address.is_ipv4() { 32 } else { 128 } }
    }

    fn load(parts: &[Value<'_>]) -> Option<Self> {
        let [address, Value::Uint(length)] = *parts else { return None };
        Some(Self { address: load_address(address)?, length: length.try_into().ok()? })
    }

    pub fn store<'a>(self, cx: &mut Context<'a, '_>, kind: &'static OpaqueType) -> Outcome<'a> {
        let address = store_address(cx, self.address)?;
        Ok(kind.wrap(cx.arena, &[address, Value::Uint(self.length.into())]))
    }

    pub fn masked(self) -> Self {
        let Self { address, length } = self;
        let address = match address {
            IpAddr::V4(ip) => IpAddr::V4((ip.to_bits() & !u32::MAX.unbounded_shr(length)).into()),
            IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() & !u128::MAX.unbounded_shr(length)).into()),
        };
        Self { address, length }
    }
}

pub(super) fn load_address(part: Value<'_>) -> Option<IpAddr> {
    let Value::Bytes(bytes) = part else { return None };
    let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    address.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

pub(super) fn store_address<'a>(cx: &mut Context<'a, '_>, address: IpAddr) -> Outcome<'a> {
    cx.reserve(16)?;
    Ok(Value::Bytes(match address {
        IpAddr::V4(ip) => cx.arena.alloc(ip.octets()),
        IpAddr::V6(ip) => cx.arena.alloc(ip.octets()),
    }))
}

type Parser = fn(&str) -> Result<Prefix, String>;

pub(super) fn parse_ip(text: &str) -> Result<Prefix, String> {
    let shown = || excerpt(text);
    match text.parse() {
        Ok(IpAddr::V6(ip)) if ip.to_ipv4_mapped().is_some() => {
            Err(format!("IPv4-mapped IPv6 address {} is not allowed", shown()))
        }
        Ok(address) => Ok(Prefix::single(address)),
        Err(_) => Err(format!("IP Address {} parse error during conversion from string", shown())),
    }
}

pub(super) fn parse_cidr(text: &str) -> Result<Prefix, String> {
    let range = text.rsplit_once('/').and_then(|(address, length)| {
        let single = parse_ip(address).ok()?;
        let length = parse_digits(length).filter(|_| length == "0" || !length.starts_with('0'))?;
        (length <= single.length).then_some(Prefix { length, ..single })
    });
    range.ok_or_else(|| {
        format!("network address parse error during conversion from string: {}", excerpt(text))
    })
}

pub(super) fn parsed<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    parse: Parser,
) -> Outcome<'a, Prefix> {
    arguments!(args => [Value::String(text)]);
    parse(text).map_err(|problem| cx.error("invalid IP address or CIDR range", problem))
}

fn parses(args: &[Value<'_>], parse: Parser) -> Outcome<'static> {
    arguments!(args => [Value::String(text)]);
    Ok(Value::Bool(parse(text).is_ok()))
}

pub(super) fn receiver<'a>(args: &[Value<'a>], kind: &'static OpaqueType) -> Outcome<'a, Prefix> {
    Prefix::load(kind.parts(args.first().ok_or(NO_OVERLOAD)?)?).ok_or(NO_OVERLOAD)
}

fn test<'a>(args: &[Value<'a>], holds: fn(IpAddr) -> bool) -> Outcome<'a> {
    Ok(Value::Bool(holds(receiver(args, &IP)?.address)))
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

fn contains<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    kind: &'static OpaqueType,
    parse: Parser,
) -> Outcome<'a> {
    arguments!(args => [_, other]);
    let outer = receiver(args, &CIDR)?;
    let inner = receiver(&[other], kind).or_else(|_| parsed(cx, &[other], parse))?;
    let inside = inner.length >= outer.length
        && Prefix { length: outer.length, ..inner }.masked() == outer.masked();
    Ok(Value::Bool(inside))
}
