//! The token at the end of each registered path, which only the API server knows.
//!
//! ```text
//! /validate/fail/no-host-paths/file/1767084161-9f2c…
//!                                   └ issued   └ HMAC of the time and the rest of the path
//! ```
//!
//! The API server quotes a path to users when a call fails, so tokens expire. Replicas share the key,
//! so one that has not yet seen a new token can verify it.

mod secret;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::Timestamp;
use ring::hmac;

pub use self::secret::keep_token_key;
use crate::inventory::GRACE_PERIOD;

/// How long a token is used, in seconds.
const LIFETIME: i64 = 600;

/// How late, in seconds, a leader that is running can be with the next one, and how far its
/// clock may be behind.
const LATENESS: i64 = 60;

/// Makes and verifies tokens.
#[derive(Clone)]
pub struct TokenKey(hmac::Key);

impl TokenKey {
    pub(crate) fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// `path` with its token.
    pub(crate) fn sign(&self, path: &str, issued: i64) -> String {
        let signed = format!("{path}/{issued}");
        let tag = hmac::sign(&self.0, signed.as_bytes());
        let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{signed}-{digits}")
    }

    fn verifies(&self, path: &str) -> bool {
        let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let Some((signed, digits)) = path.rsplit_once('-') else { return false };
        let tag: Option<Vec<u8>> = digits.as_bytes().chunks(2).map(byte).collect();
        tag.is_some_and(|tag| hmac::verify(&self.0, signed.as_bytes(), &tag).is_ok())
    }
}

/// A path without its token, and when that was issued.
pub(crate) fn split(path: &str) -> (&str, Option<i64>) {
    let token = path.rsplit_once('/').and_then(|(rest, token)| {
        let (issued, digits) = token.split_once('-')?;
        Some((rest, issued.parse().ok().filter(|_| digits.len() == 64)?))
    });
    token.map_or((path, None), |(rest, issued)| (rest, Some(issued)))
}

/// A path without its token.
pub fn without_token(path: &str) -> &str {
    split(path).0
}

/// The time to put in tokens now, given the newest that is registered. One that is far ahead came
/// from a wrong clock.
pub(crate) fn issue_time(registered: Option<i64>, now: Timestamp) -> i64 {
    let now = now.as_second();
    registered.filter(|issued| issued.abs_diff(now) < LIFETIME.unsigned_abs()).unwrap_or(now)
}

/// The paths that are registered, or were a moment ago.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    /// Each with the time at which it was found to be gone.
    seen: HashMap<Box<str>, Option<Instant>>,
    /// When the newest token was issued, and when it was first seen.
    newest: Option<(i64, Instant)>,
    /// While no token is registered, as under break-glass: the wall clock at one moment.
    clock: Option<(i64, Instant)>,
}

impl Paths {
    pub(crate) fn after<'p>(
        &self,
        registered: impl Iterator<Item = &'p str>,
        (now, timestamp): (Instant, Timestamp),
    ) -> Self {
        let mut seen: HashMap<Box<str>, _> = registered.map(|path| (path.into(), None)).collect();
        let issued = seen.keys().filter_map(|path| split(path).1).max();
        let newest = match (issued, self.newest) {
            (Some(issued), known) => known.filter(|it| it.0 == issued).or(Some((issued, now))),
            // Whatever is registered next is issued after this replica's first look.
            (None, known) => known.or(Some((timestamp.as_second() - LATENESS, now))),
        };
        for (path, gone) in self.seen.iter().filter(|(_, gone)| is_recent(**gone, now)) {
            seen.entry(path.clone()).or_insert(gone.or(Some(now)));
        }
        Self { seen, newest, clock: issued.is_none().then_some((timestamp.as_second(), now)) }
    }

    pub(crate) fn accepts(&self, path: &str, key: Option<&TokenKey>, now: Instant) -> bool {
        if self.seen.get(path).is_some_and(|gone| is_recent(*gone, now)) {
            return true;
        }
        let Some((newest, since)) = self.newest else { return false };
        // A replica that has just started has not seen the tokens that an API server may still use.
        let oldest =
            if is_recent(Some(since), now) { newest - LIFETIME - LATENESS } else { newest };
        // With no later token to end it, the last one ends when it would have been replaced.
        let expired = self.clock.map(|(second, then)| {
            let passed = now.saturating_duration_since(then).as_secs();
            second.saturating_add_unsigned(passed) - LIFETIME - LATENESS
        });
        split(path).1 >= expired.max(Some(oldest)) && key.is_some_and(|key| key.verifies(path))
    }
}

fn is_recent(moment: Option<Instant>, now: Instant) -> bool {
    moment.map_or(Duration::ZERO, |moment| now.saturating_duration_since(moment)) < GRACE_PERIOD
}
