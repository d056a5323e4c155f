//! What the soak knows of the cluster, and so which answers are wrong.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::time::{Duration, Instant};

/// A request whose verdict depends on one fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Probe {
    /// Allowed only while the Ticket with this number exists.
    Ticket(usize),
    /// Denied only while the policy with this number forbids this value.
    Rule { policy: usize, value: usize },
}

pub enum Outcome {
    Allowed,
    Denied,
    /// No verdict, and nothing that blames the user or a policy.
    Unavailable(String),
    /// A refusal that no outage excuses.
    Blamed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Allowed => "an approval",
            Self::Denied => "a denial",
            Self::Unavailable(why) | Self::Blamed(why) => why,
        })
    }
}

/// What may fail during a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outage {
    #[default]
    None,
    Lookups,
    /// The requests to this API server, and lookups.
    ApiServer(usize),
    Everything,
}

/// One request. `server` is the API server that it went to, if it did not go straight to a replica.
#[derive(Debug)]
pub struct Call {
    pub probe: Probe,
    pub server: Option<usize>,
    pub sent: Instant,
}

impl Outage {
    fn covers(self, call: &Call) -> bool {
        let needs_lookup = matches!(call.probe, Probe::Ticket(_));
        match self {
            Self::None => false,
            Self::Lookups => needs_lookup,
            Self::ApiServer(index) => needs_lookup || call.server == Some(index),
            Self::Everything => true,
        }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub requests: usize,
    /// Verdicts that had to be so.
    pub allowed: usize,
    pub denied: usize,
    /// Verdicts about a fact that was changing, so that either was right.
    either: usize,
    /// Failures while something that the request needed was out.
    outages: usize,
    pub wrong_verdicts: usize,
    /// Failures with nothing out, or that blamed the user.
    pub wrong_failures: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requests, allowed, denied, either, outages, wrong_verdicts, wrong_failures } =
            self;
        write!(
            formatter,
            "{requests} requests: {allowed} rightly allowed, {denied} rightly denied, {either} during a \
             change, {outages} failed in an outage; {wrong_verdicts} wrong verdicts, {wrong_failures} \
             wrong failures"
        )
    }
}

#[derive(Default)]
pub struct Model {
    /// The Tickets that exist, and the rules that are in force.
    pub facts: BTreeSet<Probe>,
    /// From when requests must reflect a fact that has changed. `None` while it changes.
    binding_from: HashMap<Probe, Option<Instant>>,
    outage: Outage,
    /// Earlier outages, with the time at which each ended.
    past_outages: Vec<(Outage, Instant)>,
    pub through_api_servers: Tally,
    pub direct: Tally,
}

impl Model {
    /// Call this before sending a write, which may take effect at any moment from then on.
    pub fn changing(&mut self, probe: Probe) {
        self.binding_from.insert(probe, None);
    }

    /// The change is made. Requests that are sent more than `lag` from now must see it.
    pub fn changed(&mut self, probe: Probe, holds: bool, lag: Duration) {
        self.binding_from.insert(probe, Some(Instant::now() + lag));
        if holds {
            self.facts.insert(probe)
        } else {
            self.facts.remove(&probe)
        };
    }

    pub fn set_outage(&mut self, outage: Outage) {
        self.past_outages.push((std::mem::replace(&mut self.outage, outage), Instant::now()));
    }

    pub fn requests(&self) -> usize {
        self.through_api_servers.requests + self.direct.requests
    }

    /// Counts the answer that has just come, and says whether it is right.
    pub fn judge(&mut self, call: &Call, outcome: &Outcome) -> bool {
        let from = self.binding_from.get(&call.probe);
        let is_binding = from.is_none_or(|from| from.is_some_and(|from| from <= call.sent));
        let must_allow = self.facts.contains(&call.probe) == matches!(call.probe, Probe::Ticket(_));
        let overlapping = self.past_outages.iter().rev().take_while(|(_, end)| *end >= call.sent);
        let is_excused =
            overlapping.map(|&(it, _)| it).chain([self.outage]).any(|it| it.covers(call));
        let tally =
            if call.server.is_some() { &mut self.through_api_servers } else { &mut self.direct };
        let (count, is_right) = match outcome {
            Outcome::Allowed | Outcome::Denied if !is_binding => (&mut tally.either, true),
            Outcome::Allowed if must_allow => (&mut tally.allowed, true),
            Outcome::Denied if !must_allow => (&mut tally.denied, true),
            Outcome::Allowed | Outcome::Denied => (&mut tally.wrong_verdicts, false),
            Outcome::Unavailable(_) if is_excused => (&mut tally.outages, true),
            Outcome::Unavailable(_) | Outcome::Blamed(_) => (&mut tally.wrong_failures, false),
        };
        *count += 1;
        tally.requests += 1;
        is_right
    }
}
