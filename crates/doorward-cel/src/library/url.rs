//! URLs, read as Go's `net/url` reads them, which is neither RFC 3986 nor what browsers do.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use super::{Function, arguments, cut};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::OpaqueType;
use crate::value::text::{excerpt, quoted};

/// Its parts are the scheme, the host, the escaped path, the raw query and the whole in normal form.
static URL: OpaqueType = OpaqueType::textual("kubernetes.URL");

pub(super) const FUNCTIONS: &[Function] = &[
    Function::linear(&["url(string) -> URL"], url),
    Function::new(&["isURL(string) -> bool"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        cx.work(text.len() / 4)?;
        Ok(Value::Bool(check_request_uri(text).is_ok()))
    }),
    Function::new(&["URL.getScheme() -> string"], |_, args| part(args, 0).map(Value::String)),
    Function::new(&["URL.getHost() -> string"], |_, args| part(args, 1).map(Value::String)),
    Function::new(&["URL.getHostname() -> string"], |_, args| {
        let (host, _) = split_port(part(args, 1)?);
        let unbracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        Ok(Value::String(unbracketed.unwrap_or(host)))
    }),
    Function::new(&["URL.getPort() -> string"], |_, args| {
        Ok(Value::String(split_port(part(args, 1)?).1))
    }),
    Function::new(&["URL.getEscapedPath() -> string"], |_, args| part(args, 2).map(Value::String)),
    Function::new(&["URL.getQuery() -> map<string,list<string>>"], query),
];

fn part<'a>(args: &[Value<'a>], index: usize) -> Outcome<'a, &'a str> {
    arguments!(args => [url]);
    URL.parts(&url)?.get(index).and_then(|part| part.as_str()).ok_or(NO_OVERLOAD)
}

fn url<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [Value::String(text)]);
    let url = check_request_uri(text).and_then(|()| Url::with_fragment(text)).map_err(|error| {
        let message = format_args!("URL parse error during conversion from string: {error}");
        cx.error("invalid URL", message)
    })?;
    let parts =
        [&url.scheme, &url.host, &url.path, url.query.unwrap_or_default(), &url.normal_form()];
    let parts = parts.into_iter().map(|part| cx.string(part)).collect::<Outcome<'a, Vec<_>>>()?;
    Ok(URL.wrap(cx.arena, &parts))
}

fn query<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    let decoded = |text: &str| unescape(&text.replace('+', " "), Mode::Other).ok();
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for pair in part(args, 3)?.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        cx.work(8 + pair.len() / 4)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let Some((key, value)) = decoded(key).zip(decoded(value)) {
            let value = cx.string(&String::from_utf8_lossy(&value))?;
            grouped.entry(String::from_utf8_lossy(&key).into_owned()).or_default().push(value);
        }
    }
    let mut entries = cx.vec(grouped.len())?;
    for (key, values) in grouped {
        entries.push((cx.string(&key)?, cx.list(values)?));
    }
    Ok(Value::Map(entries.into_bump_slice()))
}

/// Go's `ParseRequestURI`: an absolute URL or an absolute path.
pub(super) fn check_request_uri(text: &str) -> Result<(), String> {
    Url::parse(text, true).map(drop).map_err(|problem| failure(text, &problem))
}

fn failure(text: &str, problem: &str) -> String {
    format!("parse {}: {problem}", excerpt(text))
}

#[derive(Default)]
struct Url<'t> {
    scheme: String,
    /// What follows the scheme when it does not start with a slash.
    opaque: &'t str,
    has_authority: bool,
    user: String,
    host: String,
    path: String,
    query: Option<&'t str>,
    fragment: String,
}

impl<'t> Url<'t> {
    fn with_fragment(text: &'t str) -> Result<Self, String> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        let url = Self::parse(rest, false).map_err(|problem| failure(rest, &problem))?;
        let fragment = normal_escapes(fragment, "$&+,/:;=?@!()*")
            .map_err(|problem| failure(text, &problem))?;
        Ok(Self { fragment, ..url })
    }

    fn parse(text: &'t str, is_request: bool) -> Result<Self, String> {
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return Err("net/url: invalid control character in URL".into());
        }
        match text {
            "" => return Err("empty url".into()),
            "*" => return Ok(Self { path: text.into(), ..Self::default() }),
            _ if text.starts_with(':') => return Err("missing protocol scheme".into()),
            _ => {}
        }
        let (scheme, rest) =
            text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (mut rest, query) = cut(rest, '?');
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query, ..Self::default() };
        if !rest.starts_with('/') {
            if scheme.is_empty() {
                return Err("invalid URI for request".into());
            }
            return Ok(Self { opaque: rest, ..url });
        }
        if let Some(after) = rest.strip_prefix("//")
            && (!scheme.is_empty() || !is_request && !after.starts_with('/'))
        {
            let authority;
            (authority, rest) =
                after.split_at_checked(after.find('/').unwrap_or(after.len())).unwrap_or_default();
            url.set_authority(authority)?;
        }
        url.path = normal_escapes(rest, "$&+,/:;=@")?;
        Ok(url)
    }

    fn set_authority(&mut self, authority: &str) -> Result<(), String> {
        let (user, host) =
            authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
        self.has_authority = true;
        self.host = String::from_utf8_lossy(&parse_host(host)?).into_owned();
        let Some(user) = user else { return Ok(()) };
        if !user.bytes().all(|byte| is_plain(byte, ":!$&'()*+,;=%@")) {
            return Err("net/url: invalid userinfo".into());
        }
        let parts =
            user.splitn(2, ':').map(|part| Ok(escape(&unescape(part, Mode::Other)?, "$&+,;=")));
        self.user = parts.collect::<Result<Vec<_>, String>>()?.join(":") + "@";
        Ok(())
    }

    fn normal_form(&self) -> String {
        let Self { scheme, opaque, user, host, path, fragment, .. } = self;
        let colon = if scheme.is_empty() { "" } else { ":" };
        let has_rest =
            !(user.is_empty() && host.is_empty() && (path.is_empty() || scheme.is_empty()));
        let slashes = if self.has_authority && has_rest { "//" } else { "" };
        let query = self.query.map(|query| format!("?{query}")).unwrap_or_default();
        let hash = if fragment.is_empty() { "" } else { "#" };
        format!("{scheme}{colon}{opaque}{slashes}{user}{host}{path}{query}{hash}{fragment}")
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((host, ""))
}

fn parse_host(host: &str) -> Result<Vec<u8>, String> {
    let check_port = |port: &str| match split_port(port) {
        ("", _) => Ok(()),
        _ => Err(format!("invalid port {} after host", excerpt(port))),
    };
    let Some((_, bracketed)) = host.rsplit_once('[') else {
        check_port(host.rfind(':').and_then(|at| host.get(at..)).unwrap_or_default())?;
        return unescape(host, Mode::Host);
    };
    let (name, port) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
    check_port(port)?;
    let (address, zone) =
        name.split_at_checked(name.find("%25").unwrap_or(name.len())).unwrap_or_default();
    let (address, zone) = (unescape(address, Mode::Host)?, unescape(zone, Mode::Zone)?);
    if zone == b"%" || String::from_utf8_lossy(&address).parse::<Ipv6Addr>().is_err() {
        return Err("invalid host: not an IPv6 address".into());
    }
    Ok([b"[", &address[..], &zone, b"]", port.as_bytes()].concat())
}

/// The part of a URL that some text is in, which decides what may be escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Host,
    Zone,
    Other,
}

const PLAIN_IN_HOST: &str = "!$&'()*+,;=:[]<>\"";

fn is_plain(byte: u8, also: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || also.as_bytes().contains(&byte)
}

fn unescape(text: &str, mode: Mode) -> Result<Vec<u8>, String> {
    let mut out = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [byte, after @ ..] = rest {
        if *byte != b'%' {
            if mode != Mode::Other && byte.is_ascii() && !is_plain(*byte, PLAIN_IN_HOST) {
                let character = quoted(&char::from(*byte).to_string());
                return Err(format!("invalid character {character} in host name"));
            }
            out.push(*byte);
            rest = after;
            continue;
        }
        let (escape, after) = rest.split_at_checked(3).unwrap_or((rest, &[]));
        let digit = |at: usize| char::from(*escape.get(at)?).to_digit(16);
        let decoded = digit(1).zip(digit(2)).map(|(high, low)| (high * 16 + low) as u8);
        let decoded = decoded.filter(|byte| match mode {
            Mode::Host => *byte == b'%' || !byte.is_ascii(),
            Mode::Zone => matches!(byte, b'%' | b' ') || is_plain(*byte, PLAIN_IN_HOST),
            Mode::Other => true,
        });
        out.push(decoded.ok_or_else(|| {
            format!("invalid URL escape {}", quoted(&String::from_utf8_lossy(escape)))
        })?);
        rest = after;
    }
    Ok(out)
}

fn escape(bytes: &[u8], plain: &str) -> String {
    let written = |&byte: &u8| {
        if is_plain(byte, plain) { char::from(byte).to_string() } else { format!("%{byte:02X}") }
    };
    bytes.iter().map(written).collect()
}

/// `text` as it is if it is validly escaped, and else escaped anew.
fn normal_escapes(text: &str, plain: &str) -> Result<String, String> {
    let decoded = unescape(text, Mode::Other)?;
    let is_valid = text.bytes().all(|byte| is_plain(byte, plain) || b"!'()*[]%".contains(&byte));
    Ok(if is_valid { text.to_owned() } else { escape(&decoded, plain) })
}
