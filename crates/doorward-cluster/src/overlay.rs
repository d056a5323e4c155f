//! Files that are laid over a real cluster, for one step of one request.

use doorward_core::KindRef;
use doorward_core::cluster::{
    Access, AccessReview, Cluster, MemoryCluster, Objects, Origin, Query, Reading,
};
use doorward_json::Projection;
use doorward_schema::{Catalog, Schema};

pub(crate) struct Overlay<'c> {
    pub(crate) files: &'c MemoryCluster,
    pub(crate) live: &'c dyn Cluster,
}

impl Cluster for Overlay<'_> {
    /// The files are laid over the result once it has been fetched.
    fn objects(&self, query: &Query<'_>, _: Option<&Projection>) -> Reading<Objects> {
        self.files.answer_alone(query).map_or(Reading::MustFetch, Reading::Exact)
    }

    fn access(&self, review: &AccessReview) -> Reading<Access> {
        match self.files.check_available("SubjectAccessReview") {
            Ok(()) => self.live.access(review),
            Err(error) => Reading::Exact(Err(error)),
        }
    }

    fn schema(&self, kind: &KindRef) -> Reading<Schema> {
        let known = self.catalog().schema(kind.group(), kind.version(), kind.kind());
        let of_crd = known.filter(|schema| !schema.is_go_struct());
        of_crd.map_or_else(|| self.live.schema(kind), |schema| Reading::Exact(Ok(schema)))
    }

    fn catalog(&self) -> &Catalog {
        self.files.catalog()
    }

    fn origin(&self) -> Origin {
        Origin::ApiServer
    }
}
