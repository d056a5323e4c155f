//! Where one evaluation gets its objects: from this request's live reads, else from the cluster's cache.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::sync::Arc;

use doorward_cel::Unknown;
use doorward_json::{Document, Json, Projection};
use doorward_schema::Schema;
use foldhash::HashMap;
use typed_arena::Arena;

use super::copies::Copies;
use crate::KindRef;
use crate::cluster::{
    Access, AccessReview, Cluster, Fetched, LookupError, Need, Objects, Origin, Query, Reading,
    Select, Target,
};
use crate::kind::NAMESPACE;
use crate::policy::NAMESPACE_DELETION;
use crate::review::{Operation, Request, User};
use crate::serializable::Footprint;
use crate::spec::Consistency;

/// The most live reads for one request.
const MAX_READS: usize = 1000;

/// The longest chain of live reads in which each depends on the one before.
const MAX_ROUNDS: usize = 64;

/// The live reads made for one request.
#[derive(Default)]
pub(super) struct Answers {
    objects: HashMap<Query<'static>, Result<Objects, LookupError>>,
    access: HashMap<AccessReview, Result<Access, LookupError>>,
    schemas: HashMap<KindRef, Result<Schema, LookupError>>,
    pub(super) rounds: usize,
}

impl Answers {
    pub(super) fn record(&mut self, fetched: Fetched) {
        match fetched {
            Fetched::Objects(query, result) => drop(self.objects.insert(query, result)),
            Fetched::Access(review, result) => drop(self.access.insert(review, result)),
            Fetched::Schema(kind, result) => drop(self.schemas.insert(kind, result)),
        }
    }

    fn len(&self) -> usize {
        self.objects.len() + self.access.len() + self.schemas.len()
    }
}

/// The state of the read behind an [`Unknown`].
#[derive(Clone)]
pub(super) enum ReadState {
    /// A read that has not been made yet.
    Pending,
    /// A read that failed, and why.
    Failed(Box<Need>, LookupError),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sensitivity {
    Public,
    /// The user may not be allowed to see it, so no error quotes it.
    Confidential,
    /// It may be a Secret's data, so no report quotes it either.
    Secret,
}

pub(super) struct Reads<'r> {
    pub(super) cluster: &'r dyn Cluster,
    answers: &'r Answers,
    /// Keeps objects alive while expressions refer into them, whatever the cache does meanwhile.
    held: Arena<Arc<Document>>,
    copies: Copies,
    /// An `Unknown` is a position in this list.
    states: RefCell<Vec<ReadState>>,
    tokens: RefCell<HashMap<Need, Unknown>>,
    /// Whether some result depends on an `Unknown`. `true || …` does not, and waits for nothing.
    has_unknown: Cell<bool>,
    live: Cell<bool>,
    read_cache: Cell<bool>,
    /// Whether any policy has read the cache since this was last reset.
    pub(super) any_read_cache: Cell<bool>,
    /// The most sensitive data that the running policy has had.
    sensitivity: Cell<Sensitivity>,
    /// That of the object, with which every policy begins.
    object_sensitivity: Cell<Sensitivity>,
    /// For a DELETE, the object's namespace, or the Namespace itself.
    deleting_in: Option<&'r str>,
    pub(super) is_serialized: bool,
    pub(super) footprint: RefCell<Footprint>,
}

impl<'r> Reads<'r> {
    pub(super) fn new(
        cluster: &'r dyn Cluster,
        answers: &'r Answers,
        request: &Request<'r>,
        is_serialized: bool,
    ) -> Self {
        Self {
            is_serialized,
            footprint: RefCell::default(),
            cluster,
            answers,
            held: Arena::with_capacity(16),
            copies: Copies::default(),
            states: RefCell::default(),
            tokens: RefCell::default(),
            has_unknown: Cell::new(false),
            live: Cell::new(false),
            read_cache: Cell::new(false),
            any_read_cache: Cell::new(false),
            sensitivity: Cell::new(Sensitivity::Public),
            object_sensitivity: Cell::new(match request.is_confidential() {
                true => Sensitivity::Secret,
                false => Sensitivity::Public,
            }),
            deleting_in: Some(request.namespace)
                .filter(|name| request.operation == Operation::Delete && !name.is_empty()),
        }
    }

    /// With `live`, the policy that runs next may not read the cache.
    pub(super) fn begin_policy(&self, live: bool) {
        self.live.set(live);
        self.read_cache.set(false);
        self.sensitivity.set(self.object_sensitivity.get());
    }

    /// From now on the running policy's errors quote no value.
    pub(super) fn mark_confidential(&self) {
        self.sensitivity.update(|it| it.max(Sensitivity::Confidential));
    }

    /// Whether the running policy may have had a Secret's data.
    pub(super) fn has_had_secrets(&self) -> bool {
        self.sensitivity.get() == Sensitivity::Secret
    }

    /// The running policy changed the object, and may have put what it read into it.
    pub(super) fn object_changed(&self) {
        self.object_sensitivity.set(self.sensitivity.get());
    }

    /// An error in full, or else its summary if it might quote what the user may not see. Every error
    /// that depends on data is formatted here.
    pub(super) fn describe(&self, full: impl Display, summary: impl Display) -> String {
        if self.sensitivity.get() != Sensitivity::Public
            && self.cluster.origin() != Origin::OwnFiles
        {
            summary.to_string()
        } else {
            full.to_string()
        }
    }

    /// Whether the running policy has read the cache so far.
    pub(super) fn read_cache(&self) -> bool {
        self.read_cache.get()
    }

    /// Keeps a document for the rest of the evaluation.
    pub(super) fn hold(&self, document: Document) -> Json<'_> {
        self.held.alloc(Arc::new(document)).root()
    }

    /// Objects for expressions to read, with at least these `fields`. An optional kind need not be served.
    pub(super) fn objects(
        &self,
        query: &Query<'_>,
        fields: Option<&Projection>,
        is_optional: bool,
    ) -> Result<&[Arc<Document>], Unknown> {
        let objects = match self.objects_if(query, fields, |_| true) {
            Err(unknown) if is_optional && self.is_not_served(unknown) => &[],
            // A CRD is often removed before a namespace, whose deletion a lookup would then block.
            Err(unknown) if self.is_not_served(unknown) && self.is_emptying_a_namespace()? => &[],
            result => result?,
        };
        match objects {
            [] => {}
            _ if query.kind.is_secret() => self.sensitivity.set(Sensitivity::Secret),
            _ => self.mark_confidential(),
        }
        Ok(objects)
    }

    /// The result of a query that must not be made.
    pub(super) fn refuse(&self, query: &Query<'_>, error: LookupError) -> Unknown {
        // Another lookup may make the same query, and must not share this one's state.
        let query = Query { is_limited: true, assumes: None, ..query.to_static() };
        self.token(Need::Objects(query), Some(error))
    }

    /// A Namespace that the cache lacks is read live, as the request shows that it exists.
    pub(super) fn namespace(
        &self,
        name: &str,
        fields: &Projection,
        consistency: Consistency,
    ) -> Result<Option<Json<'_>>, Unknown> {
        let (kind, select) = (Cow::Borrowed(&*NAMESPACE), Select::Name(name.into()));
        let query = Query {
            kind,
            namespace: "".into(),
            is_limited: false,
            select,
            assumes: None,
            consistency,
        };
        let found = self.objects_if(&query, Some(fields), |cached| !cached.is_empty())?;
        Ok(found.first().map(|namespace| namespace.root()))
    }

    fn is_not_served(&self, unknown: Unknown) -> bool {
        matches!(self.state(unknown), ReadState::Failed(_, LookupError::NotServed))
    }

    fn is_emptying_a_namespace(&self) -> Result<bool, Unknown> {
        let Some(name) = self.deleting_in else { return Ok(false) };
        let namespace = self.namespace(name, &NAMESPACE_DELETION, Consistency::Strong)?;
        Ok(namespace.is_some_and(|it| !it.text_at(&["metadata", "deletionTimestamp"]).is_empty()))
    }

    fn objects_if(
        &self,
        query: &Query<'_>,
        fields: Option<&Projection>,
        accept_cached: fn(&Objects) -> bool,
    ) -> Result<&[Arc<Document>], Unknown> {
        if query.is_impossible() {
            return Ok(&[]);
        }
        let fetched = self.answers.objects.get(query).cloned();
        let reading =
            match fetched.map_or_else(|| self.cluster.objects(query, fields), Reading::Exact) {
                Reading::Cached(objects) if !accept_cached(&objects) => Reading::MustFetch,
                reading => reading,
            };
        let objects = self.resolve(reading, || Need::Objects(query.to_static()))?;
        Ok(self.held.alloc_extend(objects.into_iter().map(|it| self.copies.intern(it))))
    }

    pub(super) fn review_access(
        &self,
        user: User,
        verb: &str,
        target: Target,
    ) -> Result<Access, Unknown> {
        let (User { username: user, uid, groups, extra }, verb) = (user, verb.to_owned());
        let review = AccessReview { user, uid, groups, extra, verb, target };
        let fetched = self.answers.access.get(&review).cloned();
        let reading = fetched.map_or_else(|| self.cluster.access(&review), Reading::Exact);
        self.resolve(reading, || Need::Access(review))
    }

    /// The cluster's own schema of a kind.
    pub(super) fn schema(&self, kind: KindRef) -> Result<Schema, Unknown> {
        let fetched = self.answers.schemas.get(&kind).cloned();
        let reading = fetched.map_or_else(|| self.cluster.schema(&kind), Reading::Exact);
        self.resolve(reading, || Need::Schema(kind))
    }

    fn resolve<T>(&self, reading: Reading<T>, need: impl FnOnce() -> Need) -> Result<T, Unknown> {
        match reading {
            Reading::Exact(result) => result.map_err(|error| self.token(need(), Some(error))),
            Reading::Cached(answer) if !self.live.get() => {
                self.read_cache.set(true);
                self.any_read_cache.set(true);
                Ok(answer)
            }
            Reading::Cached(_) | Reading::MustFetch => Err(self.token(need(), None)),
        }
    }

    fn token(&self, need: Need, error: Option<LookupError>) -> Unknown {
        let (mut tokens, mut states) = (self.tokens.borrow_mut(), self.states.borrow_mut());
        if let Some(&token) = tokens.get(&need) {
            return token;
        }
        let exhausted =
            self.answers.len() + states.len() >= MAX_READS || self.answers.rounds >= MAX_ROUNDS;
        let too_many = LookupError::TooMany { reads: MAX_READS, rounds: MAX_ROUNDS };
        let token = Unknown(u32::try_from(states.len()).unwrap_or(u32::MAX));
        states.push(match error.or(exhausted.then_some(too_many)) {
            Some(error) => ReadState::Failed(Box::new(need.clone()), error),
            None => ReadState::Pending,
        });
        tokens.insert(need, token);
        token
    }

    /// Notes that a result depends on `unknown`, and returns the state of its read.
    pub(super) fn depend_on(&self, unknown: Unknown) -> ReadState {
        self.has_unknown.set(true);
        self.state(unknown)
    }

    pub(super) fn state(&self, unknown: Unknown) -> ReadState {
        self.states.borrow().get(unknown.0 as usize).cloned().unwrap_or(ReadState::Pending)
    }

    /// Whether some result waits for a read, so that this evaluation is not the last.
    pub(super) fn is_waiting(&self) -> bool {
        self.has_unknown.get()
            && self.states.borrow().iter().any(|it| matches!(it, ReadState::Pending))
    }

    /// The reads to make before the next evaluation. If there are none, this evaluation is the last.
    pub(super) fn into_needs(self) -> Vec<Need> {
        if !self.has_unknown.get() {
            return Vec::new();
        }
        let states = self.states.into_inner();
        let is_pending =
            |token: &Unknown| matches!(states.get(token.0 as usize), Some(ReadState::Pending));
        let tokens = self.tokens.into_inner().into_iter();
        tokens.filter(|(_, token)| is_pending(token)).map(|(need, _)| need).collect()
    }
}
