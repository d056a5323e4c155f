//! A cluster made of files, which may be laid over a real one.

use std::sync::{Arc, LazyLock};

use doorward_json::{Document, Projection};
use doorward_schema::{Catalog, Schema};
use foldhash::HashMap;

use super::rbac::Rbac;
use super::{
    Access, AccessReview, CacheSpec, Cluster, LookupError, Objects, Origin, Query, Reading, Scope,
    Select, State, Store, identity,
};
use crate::review::Request;
use crate::{BUILT_IN_GROUPS, KindRef};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The objects of one [`State`] that policies look up, with each kind's scope if anything tells it.
type Layer = HashMap<KindRef, (Vec<Arc<Store>>, Option<Scope>)>;

/// Answers every lookup at once. Clones share the objects.
#[derive(Clone)]
pub struct MemoryCluster {
    state: Arc<Layer>,
    /// Objects that are being checked together. They hide those of the same name in the state.
    inputs: Option<Arc<Layer>>,
    /// The group, kind, namespace and name of the input under review, which is not stored yet.
    under_review: Option<[String; 4]>,
    /// Few policies use `authorizer`, and the roles may be many.
    rbac: Arc<LazyLock<Rbac, Box<dyn FnOnce() -> Rbac + Send>>>,
    catalog: Catalog,
    unavailable: Vec<String>,
    origin: Origin,
}

impl MemoryCluster {
    /// Prepares the state, and any inputs that join it, for policies with these cache specs.
    pub fn new(state: &State, inputs: Option<&State>, specs: &[CacheSpec]) -> Self {
        let catalog = &inputs.unwrap_or(state).catalog;
        let specs =
            CacheSpec::merged(specs.iter().map(|it| CacheSpec { namespace: None, ..it.clone() }));
        let layer = |state: &State| {
            let store = |it: &CacheSpec| (it.kind.clone(), state.stores(it, catalog));
            Arc::new(specs.iter().map(store).collect())
        };
        let states = (state.clone(), inputs.cloned(), catalog.clone());
        let rbac = move || {
            let (state, inputs, catalog) = states;
            Rbac::new(|kind| {
                let kind = CacheSpec::whole(KindRef::new(RBAC, kind));
                // Of two with one name, the first is taken.
                let stores =
                    [&state].into_iter().chain(&inputs).flat_map(|it| it.stores(&kind, &catalog).0);
                Vec::from_iter(stores).iter().rev().flat_map(|it| it.iter()).collect()
            })
        };
        Self {
            state: layer(state),
            inputs: inputs.map(layer),
            under_review: None,
            rbac: Arc::new(LazyLock::new(Box::new(rbac))),
            catalog: catalog.clone(),
            unavailable: Vec::new(),
            origin: Origin::ServedFiles,
        }
    }

    /// Makes every lookup of these kinds fail, as in an outage.
    #[must_use]
    pub fn with_unavailable(self, kinds: Vec<String>) -> Self {
        Self { unavailable: kinds, ..self }
    }

    /// Lets errors quote values, since the files are those of the user who gets the answers.
    #[must_use]
    pub fn showing_values(self) -> Self {
        Self { origin: Origin::OwnFiles, ..self }
    }

    /// The cluster before `request` is stored: an input does not find itself.
    #[must_use]
    pub fn before(&self, request: &Request<'_>) -> Self {
        let ((group, _, kind), text) =
            (request.kind(), |key| request.object.text_at(&["metadata", key]));
        let under_review = Some([group, kind, text("namespace"), text("name")].map(str::to_owned));
        Self { under_review, ..self.clone() }
    }

    /// See [`Store::unindexed`].
    pub fn unindexed(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (kind, (stores, _)) in
            self.inputs.iter().chain([&self.state]).flat_map(|layer| &**layer)
        {
            all.extend(
                stores.iter().flat_map(|it| it.unindexed()).map(|it| format!("{kind}: {it}")),
            );
        }
        all.sort();
        all
    }

    /// The answer to a query of a real cluster, if it does not depend on that cluster.
    pub fn answer_alone(&self, query: &Query<'_>) -> Option<Result<Objects, LookupError>> {
        if let Err(error) = self.check_available(query.kind.kind()) {
            return Some(Err(error));
        }
        let is_by_name = matches!(query.select, Select::Name(_)) && !query.kind.is_discovery();
        is_by_name
            .then(|| self.select(query))
            .filter(|found| found.as_ref().is_ok_and(|it| !it.is_empty()))
    }

    /// What a real cluster found, with these objects in place of those of the same names.
    pub fn lay_over(
        &self,
        query: &Query<'_>,
        found: Result<Objects, LookupError>,
    ) -> Result<Objects, LookupError> {
        let kind = &*query.kind;
        let has_objects =
            |layer: &Arc<Layer>| layer.get(kind).is_some_and(|(stores, _)| !stores.is_empty());
        let has_crd = !BUILT_IN_GROUPS.contains(kind.group())
            && self.catalog.kind(kind.group(), kind.version(), kind.kind()).is_some();
        let found = match found {
            _ if kind.is_discovery() => return found,
            Err(LookupError::NotServed)
                if has_crd || self.inputs.iter().chain([&self.state]).any(has_objects) =>
            {
                Objects::new()
            }
            found => found?,
        };
        self.with_inputs(query, overlay(&self.state, query, found, |_| false)?)
    }

    /// Whether lookups of a kind are to fail.
    pub fn check_available(&self, kind: &str) -> Result<(), LookupError> {
        if self.unavailable.iter().any(|unavailable| unavailable == kind) {
            let reason = "the test case makes this kind unavailable";
            return Err(LookupError::Unreachable(reason.into()));
        }
        Ok(())
    }

    fn select(&self, query: &Query<'_>) -> Result<Objects, LookupError> {
        let found = match self.state.get(&*query.kind) {
            Some((stores, Some(scope))) => select(stores, query, *scope)?,
            _ => Objects::new(),
        };
        self.with_inputs(query, found)
    }

    fn with_inputs(&self, query: &Query<'_>, found: Objects) -> Result<Objects, LookupError> {
        let Some(inputs) = &self.inputs else { return Ok(found) };
        overlay(inputs, query, found, |object| {
            let ((namespace, name), kind) = (identity(object), &query.kind);
            self.under_review
                .as_ref()
                .is_some_and(|it| *it == [kind.group(), kind.kind(), namespace, name])
        })
    }
}

/// What the stores of one state have together.
fn select(stores: &[Arc<Store>], query: &Query<'_>, scope: Scope) -> Result<Objects, LookupError> {
    if let [only] = stores {
        return only.select(query, scope);
    }
    let (mut all, mut broken) = (Objects::new(), Vec::new());
    for store in stores {
        all.retain(|object| {
            let (namespace, name) = identity(object);
            store.get(namespace, name).is_none()
        });
        match store.select(query, scope) {
            Err(error @ LookupError::BrokenIndex(_)) => broken.push(error),
            found => all.extend(found?),
        }
    }
    // An index is at fault only if it fails on every object.
    let is_broken = broken.len() == stores.len();
    broken.pop().filter(|_| is_broken).map_or_else(|| query.filter(scope, all), Err)
}

fn overlay(
    layer: &Layer,
    query: &Query<'_>,
    mut below: Objects,
    is_hidden: impl Fn(&Document) -> bool,
) -> Result<Objects, LookupError> {
    let Some((stores, Some(scope))) = layer.get(&*query.kind).filter(|(it, _)| !it.is_empty())
    else {
        return Ok(below);
    };
    below.retain(|object| {
        let (namespace, name) = identity(object);
        stores.iter().all(|it| it.get(namespace, name).is_none()) || is_hidden(object)
    });
    below.extend(select(stores, query, *scope)?.into_iter().filter(|object| !is_hidden(object)));
    below.sort_by(|left, right| identity(left).cmp(&identity(right)));
    Ok(below)
}

impl Cluster for MemoryCluster {
    fn objects(&self, query: &Query<'_>, _: Option<&Projection>) -> Reading<Objects> {
        Reading::Exact(self.check_available(query.kind.kind()).and_then(|()| self.select(query)))
    }

    fn access(&self, review: &AccessReview) -> Reading<Access> {
        Reading::Exact(
            self.check_available("SubjectAccessReview").map(|()| self.rbac.decide(review)),
        )
    }

    fn schema(&self, kind: &KindRef) -> Reading<Schema> {
        let schema = self.catalog.schema(kind.group(), kind.version(), kind.kind());
        Reading::Exact(Ok(schema.unwrap_or_else(Schema::untyped)))
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn origin(&self) -> Origin {
        self.origin
    }
}
