//! Ports for programs that must be told where to listen.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};
use parking_lot::Mutex;

/// Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
const PORTS: Range<u16> = 12_000..32_000;

/// A test may count on a port staying closed, so none is given out twice.
static GIVEN_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// A port that nothing listens on at the moment.
pub fn free_port() -> Result<u16> {
    let random = RandomState::new();
    (0..1000)
        .map(|attempt| PORTS.start + (random.hash_one(attempt) % PORTS.len() as u64) as u16)
        .filter(|&port| GIVEN_OUT.lock().insert(port))
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no free port on loopback")
}
