//! What one replica runs for each member of an entry. There is no I/O here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_plan::{Member, PolicyId};

use crate::{Policies, PolicyVersion};

/// How long an API server may still call an entry that has been removed.
pub(crate) const GRACE_PERIOD: Duration = Duration::from_secs(30);

/// How long a superseded version is kept once no entry names it. Its caches stay for as long.
const KEEP_SUPERSEDED: Duration = Duration::from_secs(5);

/// Remembers policies for as long as an entry may name them.
#[derive(Default)]
pub struct Inventory {
    known: BTreeMap<PolicyId, Remembered>,
    /// The members of the entries, and when each was first seen there.
    registered: BTreeMap<Member, Instant>,
    /// The objects' versions that were in force at the last update.
    in_force: Vec<Arc<PolicyVersion>>,
    superseded: BTreeMap<Member, Superseded>,
}

/// A version of an object that has been edited or deleted.
struct Superseded {
    version: Arc<PolicyVersion>,
    unregistered_since: Option<Instant>,
}

struct Remembered {
    /// The last version that was loaded, if one was.
    version: Option<Arc<PolicyVersion>>,
    /// The latest generation that is known to be no newer than what this replica has seen.
    seen: u64,
    /// When it was last loaded or named by an entry.
    used: Instant,
}

/// What to run for each policy that an entry may name.
#[derive(Clone, Default)]
pub struct Answers {
    /// The latest generation that has been seen, and what is in force.
    latest: BTreeMap<PolicyId, (u64, Option<Arc<PolicyVersion>>)>,
    superseded: BTreeMap<Member, Arc<PolicyVersion>>,
}

/// What to run for one member.
#[derive(Clone, Copy)]
pub enum Answer<'a> {
    /// The version that it names.
    Exact(&'a PolicyVersion),
    /// That version has been edited or deleted. A restore of etcd may have undone this.
    Superseded {
        /// What has become of it, which holds while the replica's copy of the policies is current.
        by: Option<&'a PolicyVersion>,
        /// The version that the member names, which holds otherwise, if the replica still has it.
        named: Option<&'a PolicyVersion>,
    },
    /// It has not reached this replica.
    Unknown,
}

impl Answer<'_> {
    /// The answer of a replica that cannot be sure that its copy of the policies is current.
    #[must_use]
    pub fn if_stale(self) -> Self {
        match self {
            Self::Superseded { named, .. } => named.map_or(Self::Unknown, Self::Exact),
            other => other,
        }
    }
}

impl Inventory {
    /// Takes in what is loaded and what is registered. `policies` holds every write from before `as_of`.
    pub fn update(
        &mut self,
        policies: &Policies,
        as_of: Option<Instant>,
        registered: &BTreeSet<Member>,
        now: Instant,
    ) -> Answers {
        let since = |it: &Member| (it.clone(), self.registered.get(it).copied().unwrap_or(now));
        self.registered = registered.iter().map(since).collect();
        self.remember(policies.versions(), now);
        // One that does not compile runs as an earlier generation, and has been seen all the same.
        for object in policies.objects.values().filter(|it| it.good.is_some()) {
            let seen = object.observed.generation.saturating_sub(object.held.is_some().into());
            self.known
                .entry(object.id.clone())
                .and_modify(|known| known.seen = known.seen.max(seen));
        }
        for (Member { id, generation, .. }, since) in &self.registered {
            let is_uncompiled =
                policies.objects.get(&*id.name).is_some_and(|it| it.id == *id && it.good.is_none());
            // An object is stored before it is registered, so a copy that is later than both has seen it.
            if id.is_object() && Some(*since) <= as_of && !is_uncompiled {
                let unloaded = Remembered { version: None, seen: 0, used: now };
                let known = self.known.entry(id.clone()).or_insert(unloaded);
                known.seen = known.seen.max(*generation);
            }
            self.known.entry(id.clone()).and_modify(|known| known.used = now);
        }
        self.known.retain(|_, known| now - known.used < GRACE_PERIOD);
        self.keep_superseded(policies, now);
        self.answers(policies)
    }

    fn keep_superseded(&mut self, policies: &Policies, now: Instant) {
        let is_in_force = |version: &PolicyVersion| {
            let object = policies.objects.get(&*version.id().name);
            object.and_then(|it| it.good.as_ref()).is_some_and(|it| it.key == version.key)
        };
        let in_force = policies.objects.values().filter_map(|it| it.good.clone()).collect();
        let earlier = std::mem::replace(&mut self.in_force, in_force);
        for version in earlier.into_iter().filter(|it| !is_in_force(it)) {
            let member = version.active.member.clone();
            self.superseded.insert(member, Superseded { version, unregistered_since: None });
        }
        self.superseded.retain(|member, Superseded { unregistered_since: since, .. }| {
            *since = (!self.registered.contains_key(member)).then(|| since.unwrap_or(now));
            since.is_none_or(|since| now - since < KEEP_SUPERSEDED)
        });
    }

    /// When the newest member was first seen in an entry. A copy that is current as of then has seen
    /// every member's object.
    pub fn last_registration(&self) -> Option<Instant> {
        self.registered.values().copied().max()
    }

    /// Keeps policies from other replicas' files for as long as entries name them.
    pub fn adopt(&mut self, stored: &[Arc<PolicyVersion>], now: Instant) {
        let lacking = Vec::from_iter(stored.iter().filter(|it| !self.known.contains_key(it.id())));
        self.remember(lacking, now);
    }

    fn remember<'v>(
        &mut self,
        all: impl IntoIterator<Item = &'v Arc<PolicyVersion>>,
        now: Instant,
    ) {
        for version in all {
            let is_same = |it: &&Remembered| it.version.iter().any(|it| it.key == version.key);
            let seen = self.known.get(version.id()).filter(is_same).map(|known| known.seen);
            let seen = seen.unwrap_or(version.active.member.generation);
            let known = Remembered { version: Some(Arc::clone(version)), seen, used: now };
            self.known.insert(version.id().clone(), known);
        }
    }

    /// A deleted object is gone at once, and whatever has its name now runs in its place. A file's
    /// policy holds until its entry has gone, as other replicas may still have it.
    fn answers(&self, policies: &Policies) -> Answers {
        let in_force = policies.in_force();
        let standalone = in_force.iter().filter(|it| it.id().is_standalone());
        let by_name: BTreeMap<_, _> = standalone.map(|it| (&it.id().name, it)).collect();
        let answer = |(id, known): (&PolicyId, &Remembered)| {
            let is_stored = policies.objects.get(&*id.name).is_some_and(|it| it.id == *id);
            if is_stored || !id.is_object() {
                return (id.clone(), (known.seen, known.version.clone()));
            }
            (id.clone(), (u64::MAX, by_name.get(&id.name).copied().cloned()))
        };
        let superseded = self.superseded.iter();
        Answers {
            latest: self.known.iter().map(answer).collect(),
            superseded: superseded
                .map(|(key, it)| (key.clone(), Arc::clone(&it.version)))
                .collect(),
        }
    }
}

impl Answers {
    /// What to run for a member of an entry.
    pub fn resolve(&self, member: &Member) -> Answer<'_> {
        match self.latest.get(&member.id) {
            Some((_, Some(version))) if member.names(&version.active.member) => {
                Answer::Exact(version)
            }
            Some((seen, version)) if *seen >= member.generation => Answer::Superseded {
                by: version.as_deref(),
                named: self.superseded.get(member).map(|it| &**it),
            },
            _ => Answer::Unknown,
        }
    }

    /// The policies among `members` that have not reached this replica.
    pub fn unknown<'m>(&self, members: &'m BTreeSet<Member>) -> Vec<&'m PolicyId> {
        let unknown = members.iter().filter(|it| matches!(self.resolve(it), Answer::Unknown));
        unknown.map(|member| &member.id).collect()
    }

    /// Every version that may be run.
    pub fn versions(&self) -> impl Iterator<Item = &Arc<PolicyVersion>> {
        let latest = self.latest.values().filter_map(|(_, version)| version.as_ref());
        latest.chain(self.superseded.values())
    }
}

impl PartialEq for Answers {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|answers| {
            answers.latest.iter().map(|(id, (seen, it))| (id, seen, it.as_ref().map(Arc::as_ptr)))
        });
        ours.eq(theirs) && self.superseded.keys().eq(other.superseded.keys())
    }
}
